// A page that is a file of its own keeps its place in the address, and Back closes a box.

import { mount } from "./page.js";

export function mountAlone(element, data) {
  const start = location.hash;
  let isReading = true;

  function write({ box, step }, isNewSheet) {
    // A frame shares its host's history, and with `srcdoc` has no address at all.
    if (self !== top) return;
    const address = `${location.href.split("#")[0]}#${box ? `box=${box}&` : ""}step=${step}`;
    try {
      history[isNewSheet && !isReading ? "pushState" : "replaceState"](null, "", address);
    } catch { /* Safari refuses when a held key steps too quickly */ }
  }

  function read(hash) {
    const address = new URLSearchParams(hash.slice(1));
    const [box, step] = ["box", "step"].map((key) => parseInt(address.get(key)) || 0);
    isReading = true;
    page.go(step, box in data.sheets ? box : 0);
    if (address.get("node")) page.find(address.get("node"));
    isReading = false;
  }

  const page = mount(element, data, { keys: document, onPlace: write });
  addEventListener("hashchange", () => read(location.hash));
  read(start);
}
