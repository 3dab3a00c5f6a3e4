import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["end2end/test-results"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  { files: ["app/assets/*.js"], languageOptions: { globals: globals.browser } },
];
