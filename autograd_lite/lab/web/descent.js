// The card of gradient descent: the loss, and its curve over the steps taken.

import { numberIn, ui } from "./dom.js";

const MOST_DOTS = 30;

const written = (x) => (x && (Math.abs(x) < 1e-3 || Math.abs(x) >= 1e5) ? x.toExponential(2) : x.toFixed(4)).replaceAll("-", "−");

function shape(tag, attributes) {
  const element = document.createElementNS(ui.curve.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export class Descent {
  #losses = [];

  constructor(onStep, onRewind) {
    ui.rewind.onclick = () => (onRewind(), ui.descend.focus());
    ui.stepper.onsubmit = (event) => {
      event.preventDefault();
      const rate = numberIn(ui.rate);
      if (!Number.isNaN(rate)) onStep(rate);
    };
  }

  // The loss of `graph`, which continues the curve if it is a step, and otherwise begins one.
  show(graph, isStep = false) {
    const loss = graph?.loss ? Number(graph.loss.replace("inf", "Infinity")) : null;
    const losses = (this.#losses = loss === null ? [] : isStep ? [...this.#losses, loss] : [loss]);
    const steps = losses.length - 1;
    ui.loss.textContent = loss === null ? "No loss yet" : `${graph.name} = ${written(loss)}`;
    ui.loss.classList.toggle("absent", loss === null);
    ui.descend.disabled = loss === null;
    ui.rewind.hidden = !graph?.moved;
    const story = `from ${written(losses[0] ?? 0)}, in ${steps} step${steps > 1 ? "s" : ""}`;
    this.say(loss === null ? "" : !Number.isFinite(loss) && steps ? "Undo, and try a smaller rate." : steps ? story : "A step moves w by −rate × ∂E/∂w.");
    this.#draw(losses.filter(Number.isFinite));
  }

  say(text) {
    ui.steps.textContent = text;
  }

  // One number is no curve.
  #draw(losses) {
    const [low, high] = [Math.min(...losses), Math.max(...losses)];
    const points = losses.map((loss, i) => [`${(100 * i) / Math.max(losses.length - 1, 8)}%`, `${(100 * (high - loss)) / (high - low || 1)}%`]);
    ui.curve.replaceChildren(
      ...points.slice(1).map(([x2, y2], i) => shape("line", { x1: points[i][0], y1: points[i][1], x2, y2 })),
      ...points.slice(points.length > MOST_DOTS ? -1 : points.length > 1 ? 0 : 1).map(([cx, cy]) => shape("circle", { cx, cy, r: 3 })),
    );
  }
}
