// A sheet's graph, showing what is known at one step.

import { fromMarkup } from "./elements.js";

export class Picture {
  constructor(stage, sheet) {
    const svg = fromMarkup(sheet.svg);
    for (const side of ["width", "height"]) svg.setAttribute(side, svg.viewBox.baseVal[side]);
    svg.setAttribute("role", "img");
    svg.setAttribute("aria-label", `The graph: ${sheet.title}`);
    stage.replaceChildren(svg);
    this.sheet = sheet;
    this.parts = new Map([...svg.querySelectorAll(".node, .edge")].map((x) => [x.dataset.id, x]));
  }

  // What the first `count` steps have found, with `step` lit, and the paths from the `chosen` node.
  show(count, step, chosen) {
    if (step.phase === "Picture") return;
    const past = this.sheet.steps.slice(0, count);
    const [values, gradients, crossed] = ["values", "gradients", "arrows"].map(
      (key) => new Set(past.flatMap((earlier) => earlier[key])),
    );
    const lit = new Set(step.phase === "Start" ? [] : [step.nodes[0], ...step.arrows]);
    const giver = step.phase === "Backward" && step.nodes[1];
    const paths = new Set(chosen ? [chosen] : []);
    for (const id of paths) this.sheet.nodes[id]?.next.forEach((next) => paths.add(next));
    for (const [id, part] of this.parts) {
      const hide = (selector, known) =>
        part.querySelectorAll(selector).forEach((x) => x.classList.toggle("unknown", !known.has(id)));
      hide("[data-role=value]", values);
      hide("[data-role=gradient]", gradients);
      hide(".edge text", crossed);
      part.classList.toggle("waiting", id in this.sheet.nodes && !values.has(id));
      part.classList.toggle("lit", lit.has(id));
      part.classList.toggle("on-path", (paths.has(id) || id === giver) && !lit.has(id));
      part.classList.toggle("aside", paths.size > 0 && !paths.has(id) && !lit.has(id));
    }
  }

  highlight(ids) {
    for (const [id, part] of this.parts) part.classList.toggle("highlighted", ids.includes(id));
  }
}
