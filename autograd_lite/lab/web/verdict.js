// The verdict's card: an error, the marks of a program, or an exercise's questions and hints.

import { aside, make, prose, ui } from "./dom.js";

const SIGNS = { right: "✓", wrong: "✗", follows: "↳", undecided: "?", waiting: "…", unwritten: "○" };
const HINTS = ["Hint: where?", "Hint: why?", "Show the answer"];

// A student has lines, and no file.
const withoutFile = (text) => text.replaceAll("program.py, line", "line");

function chip(tag, name, mark, properties = {}) {
  const element = make(tag, { className: "chip", title: mark, ...properties }, `${SIGNS[mark] ?? "?"} ${name}`);
  element.dataset.mark = mark;
  element.ariaLabel = `${name}: ${mark}`;
  return element;
}

// The checker's text: sentences at the margin, and details and code set in from it.
function paragraphs(text) {
  return withoutFile(text).split("\n").map((line, i) => {
    const kind = /^ {4}/.test(line) ? { "-": "code old", "+": "code new" }[line.match(/^ +([-+]) {2}/)?.[1]] ?? "code" : line[0] === " " ? "detail" : "";
    const [, first, rest] = i ? [, "", line] : line.match(/^(.*?(?:\.(?= )|$))(.*)$/s);
    return make("p", { className: kind }, ...(first ? [make("strong", {}, first)] : []), first ? rest : rest.replace(/^ {2,4}/, ""));
  });
}

export class Verdict {
  question = 0;
  #questions = [];
  #results = [];
  #hints = new Map(); // how many were taken, for each mistake

  constructor(editor, onQuestion) {
    Object.assign(this, { editor, onQuestion });
  }

  clear(text) {
    this.question = 0;
    this.#questions = [];
    this.#results = [];
    this.#hints.clear();
    this.say(text);
  }

  say(text, mood = "") {
    this.#fill(mood, [aside(...prose(text))]);
    this.#showQuestions();
    this.editor.remark();
  }

  showError({ text, lines, isStop }) {
    const line = lines.at(-1);
    const title = `${isStop ? "Stopped" : "Error"}${line ? ` at line ${line}` : ""}`;
    const told = isStop ? "Your work is kept. Edit it, or press Run." : withoutFile(text);
    const link = (number, label) => make("button", { className: "link", onclick: () => this.editor.goTo(number) }, label);
    const callers = lines.slice(0, -1).slice(-5).reverse().map((x) => make("p", { className: "detail" }, "called from ", link(x, `line ${x}`)));
    const heading = make("p", {}, make("strong", {}, line ? link(line, title) : title));
    this.#fill(isStop ? "" : "wrong", [heading, make("p", {}, told), ...callers]);
    this.#results = [];
    this.#showQuestions();
    this.editor.remark(line, isStop ? null : make("div", { className: "error-note" }, told.split("\n")[0]));
  }

  // Of a program that is no exercise, all is told at once.
  show(verdict) {
    if (!verdict) return this.say("Write your own gradients, and they are marked here. For a node `w`, write a line `dw = …`.");
    if (verdict.trouble) return this.say(verdict.trouble);
    this.#fill(verdict.ok ? "right" : "wrong", paragraphs(verdict.text));
    ui.marks.replaceChildren(...Object.entries(verdict.marks).map(([name, mark]) => chip("span", name, mark)));
    this.#markLine(verdict.line, verdict.repair);
  }

  showQuestions(names) {
    this.#questions = names;
    this.#results = [];
  }

  // With `isQuiet` the card keeps its text, which is an error that says more.
  showResult(result, isQuiet) {
    this.#results[result.question] = result;
    this.#showQuestions();
    if (result.question === this.question && !isQuiet) this.#showHints();
  }

  #showQuestions() {
    const hadFocus = ui.marks.contains(document.activeElement);
    ui.marks.replaceChildren(...this.#questions.map((name, i) => {
      const result = this.#results[i];
      const mark = !result ? "waiting" : result.ok ? "right" : result.unwritten ? "unwritten" : "wrong";
      const onclick = () => {
        this.question = i;
        this.#showQuestions();
        this.onQuestion();
      };
      return chip("button", name, mark, { onclick, ariaPressed: i === this.question });
    }));
    if (hadFocus) ui.marks.children[this.question]?.focus();
  }

  #showHints() {
    const { ok, text, hints, line, repair, cause, unwritten } = this.#results[this.question];
    if (unwritten) return this.say(`Read the task, and write \`${unwritten}\`. It is marked as you type.`);
    if (ok || !hints.length || cause === "crash") {
      this.#fill(ok ? "right" : "wrong", paragraphs(text));
      return this.#markLine(line, repair);
    }
    // Another mistake begins again at the first hint. Lines may move, and numbers change.
    const mistake = `${this.question} ${hints[1].replace(/\d+/g, "")}`;
    const taken = this.#hints.get(mistake) ?? 0;
    const onclick = () => {
      this.#hints.set(mistake, taken + 1);
      this.#showHints();
      if (line) this.editor.reveal(line);
      (ui.judgement.querySelector("#hint") ?? ui.judgement).focus();
    };
    const more = make("p", { className: "more" }, make("button", { id: "hint", onclick }, HINTS[taken]), make("small", {}, `${taken + 1} of 3`));
    this.#fill("wrong", [...paragraphs(taken ? hints[taken - 1] : "Not right yet."), ...(taken < 3 ? [more] : [])]);
    this.#markLine(taken ? line : null, taken === 3 ? repair : null);
  }

  #markLine(number, repair) {
    const old = number ? this.editor.line(number).text : "";
    if (!repair || repair === old.trim() && old === old.trim()) return this.editor.remark(number);
    // A repair has no margin, unless the margin is what it mends.
    const margin = repair.trim() === old.trim() && repair !== repair.trim() ? "" : old.match(/^\s*/)[0];
    const [mended, text] = [repair.replace(/^/gm, margin), this.editor.text];
    const onclick = () => {
      if (this.editor.text === text) this.editor.replace(mended, [number, 0, old.length]);
      this.editor.goTo(number);
    };
    const button = make("button", { onclick, ariaLabel: `Use this repair of line ${number}` }, "Use");
    this.editor.remark(number, mended === old ? null : make("div", { className: "repair-note" }, make("code", {}, mended), button));
  }

  #fill(mood, elements) {
    ui.verdict.dataset.mood = mood;
    ui.verdict.classList.remove("stale");
    ui.judgement.replaceChildren(...elements);
  }
}
