import load, * as islands from "./islands.js";

await load({ module_or_path: new URL("islands_bg.wasm", import.meta.url) });
islands.hydrate();
for (const island of document.querySelectorAll("leptos-island")) {
  islands[island.dataset.component](island);
}
document.documentElement.dataset.hydrated = "";
