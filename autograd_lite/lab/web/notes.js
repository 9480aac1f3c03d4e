// The tabs under the graph: the task, the formulas, the same as NumPy, and what was printed.

import temml from "temml";
import { aside, make, prose, ui } from "./dom.js";

const tabs = [...ui.tabs.children];

// A task's prose may have a list, `code`, and $mathematics$.
function paragraph(text) {
  const pieces = (words) => words.split(/\$\$?(\S(?:[^$]*\S)?)\$\$?/).flatMap((part, i) => {
    if (i % 2 === 0) return prose(part);
    const span = make("span");
    temml.render(part, span, { throwOnError: false });
    return span;
  });
  const [start, ...items] = text.split(/^(?=(?:[-*]|\d+\.) )/m);
  return make("p", {}, ...pieces(start), ...items.flatMap((item) => [make("br"), ...pieces(item)]));
}

export class Notes {
  latex = null;

  constructor() {
    ui.spread.onclick = () => {
      ui.spread.textContent = ui.notes.classList.toggle("spread") ? "Shrink" : "Enlarge";
    };
    new ResizeObserver(() => requestAnimationFrame(() => this.#typeset())).observe(ui.formulas, { box: "border-box" });
    for (const tab of tabs) tab.onclick = () => this.#select(tab);
    ui.tabs.onkeydown = ({ key, target }) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[key];
      if (step) this.#select(tabs.at((tabs.indexOf(target) + step) % tabs.length)).focus();
    };
  }

  // An exercise opens on its task, since the formulas give its answer away.
  open(about, isExercise) {
    ui["about-tab"].textContent = isExercise ? "Task" : "About";
    ui.notes.classList.toggle("is-task", isExercise);
    ui.about.replaceChildren(...about.split(/\n\s*\n/).map((text) =>
      /^\s/.test(text) ? make("pre", {}, text.replace(/^ {1,4}/gm, "")) : paragraph(text)));
    this.showFormulas(null);
    this.showOutput("");
    this.#select(ui[isExercise && about ? "about-tab" : isExercise ? "output-tab" : "formulas-tab"]);
  }

  showFormulas(formulas) {
    ui.notes.classList.remove("stale");
    if (formulas?.latex && formulas.latex === this.latex && formulas.code === ui.code.textContent) return;
    this.latex = formulas?.latex ?? null;
    ui["save-latex"].disabled = !this.latex;
    if (!this.latex) {
      const text = formulas?.trouble ?? "The backward pass is written out here, once there is a graph.";
      return [ui.formulas, ui.code].forEach((panel) => panel.replaceChildren(aside(text)));
    }
    ui.code.replaceChildren(make("pre", {}, formulas.code));
    this.#typeset();
  }

  // In two columns, if one is too long and two show it all.
  #typeset() {
    const panel = ui.formulas;
    if (!this.latex || panel.hidden) return;
    const { scrollTop } = panel;
    try {
      temml.render(this.latex, panel, { displayMode: true, throwOnError: true });
    } catch {
      return panel.replaceChildren(make("pre", {}, this.latex));
    }
    const [left, length] = [panel.querySelector("math"), panel.scrollHeight / panel.clientHeight];
    if (length > 1 && length < 2.2 && !this.latex.includes("end for") && 2.4 * left.getBoundingClientRect().width < panel.clientWidth) {
      const right = panel.appendChild(left.cloneNode(true));
      const [upper, lower] = [left, right].map((math) => [...math.querySelector("mtable").children]);
      upper.forEach((row, i) => (i < upper.length / 2 ? lower[i] : row).remove());
    }
    panel.scrollTop = scrollTop;
  }

  showOutput(text) {
    ui.output.textContent = text;
    ui["output-tab"].classList.toggle("has-news", Boolean(text));
  }

  #select(chosen) {
    for (const tab of tabs) {
      Object.assign(tab, { ariaSelected: tab === chosen, tabIndex: tab === chosen ? 0 : -1 });
      ui[tab.getAttribute("aria-controls")].hidden = tab !== chosen;
    }
    return chosen;
  }
}
