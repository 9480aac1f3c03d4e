// The step-through page, tied to the editor's lines, with a field over the leaf that is chosen.

import { numberIn, prose, ui } from "./dom.js";
import { mount } from "./page.js";

// How far a graph may shrink to be seen whole: at first sight, and while it is stepped through.
const LEAST_SCALE = { overview: 0.6, steps: 0.7 };

export class Graph {
  #page = null;
  #places = {};
  #chosen = null;
  #line = null;
  #leaf = null;

  // `onNumber(place, number)` is called when a leaf is given another number.
  constructor(editor, onNumber) {
    this.editor = editor;
    ui.leaf.onsubmit = (event) => {
      event.preventDefault();
      const [number, place] = [numberIn(ui.number), this.#places[this.#leaf.born[0]]];
      if (Number.isNaN(number)) return;
      this.#page.root.focus({ preventScroll: true });
      if (place) onNumber(place, number);
    };
    ui.number.onblur = () => (ui.leaf.hidden = true);
    ui.number.onkeydown = ({ key }) => {
      if (key === "Escape") this.#page.root.focus({ preventScroll: true });
    };
    ui.walk.onclick = () => {
      ui.walk.focus();
      this.#page.go(0);
      ui.page.querySelector(".next").focus();
      ui.graph.scrollIntoView({ block: "nearest" });
    };
    ui.enlarge.onclick = () => {
      ui.enlarge.textContent = ui.graph.classList.toggle("enlarged") ? "Shrink" : "Enlarge";
    };
  }

  get isShown() {
    return Boolean(this.#page);
  }

  show({ page, places }) {
    ui.blank.hidden = true;
    ui["save-svg"].disabled = false;
    ui.graph.classList.remove("stale");
    this.#places = places;
    this.#chosen = null;
    if (this.#page) this.#page.update(page);
    else {
      ui.graph.classList.add("overview");
      this.#page = mount(ui.page, page, {
        step: Infinity,
        leastScale: LEAST_SCALE.overview,
        onPoint: (node) => this.#light(node ?? this.#chosen),
        onChoose: (node) => this.#choose(node),
        onPlace: () => this.#follow(),
      });
      ui.page.querySelector("nav").prepend(ui.walk);
      ui.page.querySelector("nav").append(ui.enlarge);
    }
    if (ui.graph.matches(".overview")) ui.page.querySelectorAll(".lit, .on-path").forEach((x) => x.classList.remove("lit", "on-path"));
    this.pointAt(this.editor.cursorLine(), true);
  }

  // In place of a graph.
  say(text) {
    this.#page = null;
    this.forgetLines();
    ui.page.replaceChildren();
    ui.graph.classList.remove("stale");
    ui.blank.hidden = false;
    ui["save-svg"].disabled = true;
    ui.blank.replaceChildren(...prose(text));
  }

  // After an edit, the nodes' lines and columns are no longer known.
  forgetLines() {
    this.#places = {};
    this.#line = this.#chosen = null;
    this.#page?.highlight([]);
  }

  // Lights up a line, and the nodes that it made.
  pointAt(line, isNew = false) {
    if (line === this.#line && !isNew) return;
    this.#line = line;
    const births = Object.keys(this.#places).filter((born) => this.#places[born].lines.includes(line)).map(Number);
    if (!births.length) return this.#light(this.#chosen);
    this.#page.highlight(births);
    this.editor.light([line]);
  }

  #linesOf(node) {
    return [...new Set((node?.born ?? []).flatMap((born) => this.#places[born]?.lines ?? []))];
  }

  #light(node, reveals = false) {
    this.#page?.highlight(node?.born ?? []);
    this.editor.light(this.#linesOf(node), reveals);
  }

  // Stepping through the graph steps through the program too.
  #follow() {
    if (!this.#page?.root.contains(document.activeElement)) return;
    const { sheet, step, camera } = this.#page;
    if (ui.graph.matches(".overview")) {
      ui.graph.classList.remove("overview"); // the step's caption comes into view
      camera.leastScale = LEAST_SCALE.steps;
      queueMicrotask(() => camera.reset());
    }
    this.#chosen = null;
    this.editor.light(this.#linesOf(sheet.nodes[sheet.steps[step].nodes[0]]), true);
  }

  #choose(node) {
    this.#light((this.#chosen = node), true);
    const place = this.#places[node?.born[0]];
    if (!place?.literal && !Number.isInteger(place?.turn)) return;
    this.#leaf = node;
    Object.assign(ui.number, { value: Number(node.number.toPrecision(6)), ariaLabel: `The number of ${node.names[0]}` });
    ui.number.setCustomValidity("");
    // After the page has placed the focus itself.
    queueMicrotask(() => {
      ui.leaf.hidden = false;
      this.#placeField();
      ui.number.focus({ preventScroll: true });
      ui.number.select();
    });
  }

  // In every frame, since the picture may be gliding.
  #placeField() {
    const node = this.#page?.elementOf(this.#leaf.born[0]);
    if (!node) ui.leaf.hidden = true;
    if (ui.leaf.hidden) return;
    const box = (node.querySelector("[data-role=value]") ?? node).getBoundingClientRect();
    const card = ui.graph.getBoundingClientRect();
    ui.leaf.style.left = `clamp(3.5rem, ${box.x + box.width / 2 - card.x}px, 100% - 3.5rem)`;
    ui.leaf.style.top = `${box.y + box.height / 2 - card.y}px`;
    requestAnimationFrame(() => this.#placeField());
  }
}
