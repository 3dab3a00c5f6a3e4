import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["dist", "src/schema.ts"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  { files: ["test/*.js"], languageOptions: { globals: globals.node } },
];
