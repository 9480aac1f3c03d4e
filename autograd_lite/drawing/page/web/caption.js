// What is written below the graph: a step's lines, its question, and the quiz's ending.

import { make, pieceElement } from "./elements.js";

// A question hides the lines that hold its answer, and has the "givens" in their place.
export function lineElements(step, isAsking) {
  const lines = step.lines.filter(({ kind }) => kind !== (isAsking ? "numbers" : "givens"));
  return lines.map(({ kind, pieces }) => make("p", { className: kind }, ...pieces.map(pieceElement)));
}

export function verdictText({ mark }, question, results) {
  const verdict = { right: "✓ Right. ", wrong: "✗ Wrong. ", shown: "" }[mark];
  const count = (test) => results.filter(test).length;
  return `${verdict}It is ${question.shown}. ${count((x) => x.mark === "right")} of ${count((x) => x.mark)} right.`;
}

export function endingElements(results, go, restart) {
  const missed = results.filter(({ mark }) => mark !== "right");
  const links = missed.map(({ question, step }) => make("button", { onclick: () => go(step) }, pieceElement(question.name)));
  return [
    make("p", { className: "score" }, `You got ${results.length - missed.length} of ${results.length} right.`),
    make("p", { className: "missed" }, missed.length ? "Look again at" : "That is every gradient.", ...links),
    make("p", {}, make("button", { onclick: restart }, "Start again")),
  ];
}
