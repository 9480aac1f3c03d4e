// The page's state and controls. A sheet is the whole graph, or the inside of one box.

import { Camera } from "./camera.js";
import { endingElements, lineElements, verdictText } from "./caption.js";
import { clamp, make, pieceElement } from "./elements.js";
import { showNumbers } from "./numbers.js";
import { Picture } from "./picture.js";
import { judged, Quiz } from "./quiz.js";

const MARKUP = `
<nav aria-label="Steps">
  <button class="previous">← Back</button>
  <button class="next">Next →</button>
  <input class="slider" type="range" min="0" value="0" aria-label="Step">
  <span class="count"></span>
  <form class="search">
    <input class="find" type="search" placeholder="Find a node" aria-label="Find a node"
           autocomplete="off" autocapitalize="off" spellcheck="false">
    <datalist class="names"></datalist>
  </form>
  <button class="quiz" aria-pressed="false">Quiz</button>
</nav>
<div class="canvas">
  <div class="view"><div class="stage"></div></div>
  <div class="zoom">
    <button class="smaller" aria-label="Zoom out">−</button>
    <button class="larger" aria-label="Zoom in">+</button>
    <button class="fit" title="The whole graph, or the size for reading">Fit</button>
  </div>
</div>
<section class="caption">
  <header>
    <h2 class="phase"></h2>
    <span class="note" role="status"></span>
    <span class="tools">
      <button class="arrays">All numbers</button><button class="open"></button><button class="close"></button>
    </span>
  </header>
  <div class="lines" tabindex="0" role="group" aria-label="This step" aria-live="polite"></div>
  <form class="question" hidden>
    <label><span class="prompt"></span><input class="answer" size="9" autocomplete="off" enterkeyhint="done"></label>
    <button class="check">Check</button>
    <output class="mark"></output>
  </form>
</section>
<dialog class="dialog" aria-label="All numbers"></dialog>`;

const PANS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };
let mounted = 0;

// Shows `data` in `element`, which must have a height. The options, each of which may be left out:
//   step               where to start; Infinity is the end
//   leastScale         how far the whole graph may shrink to fit: at 1 its least text has 12 px
//   keys               the element whose keys are heard, by default the page's own
//   onChoose(node)     the reader chose a node, or null
//   onPoint(node)      the pointer is over a node, or null
//   onPlace(place, isNewSheet)
export function mount(element, data, options = {}) {
  return new Page(element, data, options);
}

class Page {
  box = 0;
  step = 0;
  chosen = null; // the id of a node
  #isEnding = false; // whether the quiz's score is shown
  #left = new Map(); // where each sheet was left, by Open or Close
  #arrival = null; // the step to which that led
  #highlighted = [];

  constructor(element, data, options) {
    this.root = make("div", { className: "ag-page", tabIndex: -1, innerHTML: MARKUP });
    element.replaceChildren(this.root);
    this.ui = Object.fromEntries([...this.root.querySelectorAll("[class]")].map((x) => [x.className, x]));
    this.ui.find.setAttribute("list", this.ui.names.id = `ag-names-${mounted++}`);
    this.options = options;
    this.camera = new Camera(this.ui.view, this.ui.stage, options.leastScale);
    this.#listen();
    this.#load(data);
    this.go(options.step ?? 0);
  }

  get sheet() {
    return this.data.sheets[this.box];
  }

  get #now() {
    return this.sheet.steps[this.step];
  }

  get #last() {
    return this.sheet.steps.length - 1;
  }

  get #isAsking() {
    return this.quiz.isOn && Boolean(this.#now.question) && !this.#isEnding && !this.quiz.answer(this.box, this.step).mark;
  }

  get #results() {
    return this.quiz.results(this.box, this.sheet.steps);
  }

  get #opening() {
    return this.sheet.nodes[this.chosen]?.open ?? this.#now.open;
  }

  // Outside every box, Close is for the frame of the present node.
  get #closing() {
    return this.sheet.close ?? this.sheet.nodes[this.chosen ?? this.#now.nodes[0]]?.close;
  }

  // For a host. A node is known by `born`, the birth number of any graph node that it shows.

  // Other data, at the same place if that is still there.
  update(data) {
    const [old, { key, phase }, wasAtEnd] = [this.sheet, this.#now, this.step === this.#last];
    const wasAsking = this.quiz.isOn;
    this.#load(data);
    this.quiz.isOn ||= wasAsking;
    const box = Math.max(0, data.sheets.findIndex((sheet) => sheet.key === old.key));
    const { steps, nodes } = data.sheets[box];
    const same = steps.findIndex((step) => step.key === key);
    const chosen = Object.keys(nodes).find((id) => nodes[id].names[0] === old.nodes[this.chosen]?.names[0]);
    const step = same >= 0 ? same : chosen ? this.#stepOf(nodes[chosen], phase) : this.step;
    this.go(wasAtEnd && !chosen ? Infinity : step, box, chosen);
    this.camera.reset();
  }

  // Rings these nodes, and leaves the step as it is.
  highlight(births) {
    this.#highlighted = births;
    this.picture.highlight(births.map((born) => this.#idOf(born)));
  }

  choose(born) {
    if (this.#idOf(born)) this.#choose(this.#idOf(born));
  }

  elementOf(born) {
    return this.picture.parts.get(this.#idOf(born)) ?? null;
  }

  go(step, box = this.box, chosen = null) {
    const isNewSheet = box !== this.box || !this.picture;
    Object.assign(this, { box, chosen });
    this.step = clamp(step, 0, this.#last);
    this.#isEnding = false;
    if (this.picture?.sheet !== this.sheet) {
      this.picture = new Picture(this.ui.stage, this.sheet);
      this.highlight(this.#highlighted);
      this.ui.caption.style.minHeight = "";
    }
    this.#show();
    const followed = [chosen ?? [], this.#now.nodes].flat().map((id) => this.picture.parts.get(id));
    if (isNewSheet) this.camera.reset(followed);
    else this.camera.follow(followed, true);
    this.options.onPlace?.({ box, step: this.step }, isNewSheet);
  }

  // A name is found as it is written, or else as it is typed: w⁽¹⁾₂,₁ as w121.
  find(text) {
    const plain = (name) => name.normalize("NFKC").replace(/^(∂.*\/)?∂|[\s,_^(){}]/g, "");
    const loose = (name) => plain(name).toLowerCase();
    const tests = [
      (name) => name === text,
      (name) => plain(name) === plain(text),
      (name) => loose(name) === loose(text),
      (name) => loose(text) && loose(name).includes(loose(text)),
    ];
    for (const matches of tests) {
      for (const box of [this.box, ...this.data.sheets.keys()]) {
        const { nodes } = this.data.sheets[box];
        const id = Object.keys(nodes).find((x) => nodes[x].names.some(matches));
        if (!id) continue;
        if (box !== this.box) this.#left.clear();
        this.go(nodes[id].step, box, id);
        this.options.onChoose?.(nodes[id]);
        return true;
      }
    }
    this.ui.note.textContent = `No node is called ${text}.`;
    return false;
  }

  // Showing a step

  #load(data) {
    Object.assign(this, { data, quiz: new Quiz(data.digest) });
    this.#left.clear();
    this.#highlighted = [];
    const names = new Set(data.sheets.flatMap((x) => Object.values(x.nodes).flatMap((node) => node.names)));
    this.ui.names.replaceChildren(...[...names].map((value) => make("option", { value })));
  }

  #idOf(born) {
    return Object.keys(this.sheet.nodes).find((id) => this.sheet.nodes[id].born.includes(born));
  }

  #show() {
    const hadFocus = this.root.contains(document.activeElement);
    this.picture.show(this.step + (this.#isAsking ? 0 : 1), this.#now, this.chosen);
    this.#showControls();
    this.#showQuestion();
    this.#showCaption();
    const focus = document.activeElement;
    if (hadFocus && (!this.root.contains(focus) || focus.closest("[hidden]"))) this.ui.next.focus();
  }

  #showCaption() {
    const { caption, phase, note, lines } = this.ui;
    const title = this.#isEnding ? "Quiz" : this.#now.phase;
    this.root.dataset.phase = title;
    phase.textContent = this.sheet.close ? `${title}, inside ${this.sheet.title}` : title;
    note.textContent = this.sheet.nodes[this.chosen]?.paths ?? "";
    lines.replaceChildren(
      ...this.#isEnding
        ? endingElements(this.#results, (step) => this.go(step), () => this.#restart())
        : lineElements(this.#now, this.#isAsking),
    );
    lines.scrollTo(0, 0);
    // It grows to its longest text and stays so, or the graph would jump at every step.
    caption.style.minHeight = `min(${caption.offsetHeight}px, var(--tallest))`;
  }

  #showQuestion() {
    const { question: form, prompt, answer: field, check, mark } = this.ui;
    const [{ question }, answer] = [this.#now, this.quiz.answer(this.box, this.step)];
    form.hidden = !this.quiz.isOn || !question || this.#isEnding;
    if (form.hidden) return;
    prompt.replaceChildren(pieceElement(question.name), " = ");
    Object.assign(field, { value: answer.typed ?? "", readOnly: Boolean(answer.mark) });
    check.textContent = answer.mark ? "Go on" : "Check";
    mark.dataset.mark = answer.mark ?? "";
    const hint = question.name.text.includes("[") ? "Indices count from 0." : "";
    mark.textContent = answer.mark ? verdictText(answer, question, this.#results) : hint;
  }

  #showControls() {
    const { count, previous, next, quiz, slider, arrays, open, close } = this.ui;
    count.textContent = `step ${this.step} of ${this.#last}`;
    // A disabled button would lose the focus.
    previous.ariaDisabled = this.step === 0;
    next.ariaDisabled = this.step === this.#last && (this.#isEnding || !this.quiz.isOn);
    quiz.ariaPressed = this.quiz.isOn;
    quiz.hidden = !this.quiz.isOn && !this.#results.length;
    Object.assign(slider, { max: this.#last, value: this.step });
    arrays.hidden = !this.#offered().length;
    for (const [button, verb, link] of [[open, "Open", this.#opening], [close, "Close", this.#closing]]) {
      Object.assign(button, { hidden: !link, textContent: link ? `${verb} ${link.title}` : "" });
    }
  }

  #offered() {
    return this.#now.arrays.filter(({ isAnswer }) => !(isAnswer && this.#isAsking));
  }

  // What the reader can do

  // In a quiz, the first press judges the answer, or shows it, so that a clicker is enough.
  #next() {
    if (this.#isAsking) return this.#judge();
    if (this.step < this.#last || !this.quiz.isOn) return this.go(this.step + 1);
    this.#isEnding = true;
    this.#show();
  }

  #judge() {
    const typed = this.ui.answer.value;
    const mark = judged(typed, this.#now.question);
    this.quiz.note(this.box, this.step, { typed, mark });
    this.#show();
    if (!mark) this.ui.mark.textContent = "Type a number, such as -0.25, 1/8 or 2e-5.";
  }

  #toggleQuiz() {
    this.quiz.isOn = !this.quiz.isOn && this.#results.length > 0;
    this.quiz.save();
    const open = this.#results.filter(({ mark }) => !mark).map(({ step }) => step);
    this.go(this.quiz.isOn ? open.find((step) => step >= this.step) ?? open[0] ?? this.step : this.step);
  }

  #restart() {
    for (const { step } of this.#results) this.quiz.note(this.box, step, {});
    this.go(this.#results[0].step);
  }

  // A node's step in the present pass. At the start, that of its gradient.
  #stepOf(node, phase = this.#now.phase) {
    return phase === "Forward" ? node.forward || node.step : node.step;
  }

  #choose(id) {
    const node = this.sheet.nodes[id];
    const staysForBox = node.open && this.#now.nodes.includes(id) && this.#now.open?.sheet === node.open.sheet;
    this.go(staysForBox ? this.step : this.#stepOf(node), this.box, id);
  }

  // Leaving a box, or undoing the last Open or Close, returns to the very place.
  #follow(link) {
    if (!link) return;
    const { steps, nodes } = this.data.sheets[link.sheet];
    const isReturn = link === this.sheet.close || (link.node && this.step === this.#arrival);
    const left = isReturn && this.#left.get(link.sheet);
    const phase = this.#now.phase === "Start" ? "Forward" : this.#now.phase;
    this.#left.delete(link.sheet);
    if (!left) this.#left.set(this.box, { step: this.step, chosen: this.chosen });
    if (left) this.go(left.step, link.sheet, left.chosen);
    else if (link.node) this.go(this.#now.phase === "Start" && !this.sheet.close ? 0 : this.#stepOf(nodes[link.node], phase), link.sheet);
    else this.go(phase === "Backward" ? steps.findIndex((x) => x.phase === phase) : 0, link.sheet);
    this.#arrival = this.step;
  }

  #click({ target }) {
    if (this.camera.hasDragged) return;
    const id = target.closest(".node")?.dataset.id;
    const node = this.sheet.nodes[id];
    const frame = this.sheet.frames[target.closest(".cluster text")?.closest(".cluster").dataset.id];
    if (frame || (id === this.chosen && node.open)) return this.#follow(frame ?? node.open);
    if (node) this.#choose(id);
    else if (this.chosen) this.go(this.step);
    this.options.onChoose?.(node ?? null);
  }

  #escape() {
    if (this.sheet.close) return this.#follow(this.sheet.close);
    this.go(this.step);
    this.options.onChoose?.(null);
  }

  #listen() {
    const { ui, camera } = this;
    // Each action, under the class of its button if it has one, and with its keys.
    const actions = {
      next: [() => this.#next(), "ArrowRight", "ArrowDown", "PageDown", " "],
      previous: [() => this.go(this.step - (this.#isEnding ? 0 : 1)), "ArrowLeft", "ArrowUp", "PageUp"],
      first: [() => this.go(0), "Home"],
      last: [() => this.go(Infinity), "End"],
      escape: [() => this.#escape(), "Escape"],
      open: [() => this.#follow(this.#opening), "o"],
      close: [() => this.#follow(this.#closing), "c"],
      quiz: [() => this.#toggleQuiz(), "q"],
      arrays: [() => ui.arrays.hidden || showNumbers(ui.dialog, this.#offered(), this.data.arrays, this.data.digits), "n"],
      seek: [() => ui.find.focus(), "/"],
      larger: [() => camera.zoomBy(1.25), "+", "="],
      smaller: [() => camera.zoomBy(0.8), "-"],
      fit: [() => camera.fit(), "f"],
    };
    for (const [name, [action]] of Object.entries(actions)) ui[name]?.addEventListener("click", action);
    const keys = new Map(Object.values(actions).flatMap(([action, ...own]) => own.map((key) => [key, action])));
    (this.options.keys ?? this.root).addEventListener("keydown", (event) => this.#press(event, keys));

    ui.slider.oninput = () => this.go(Number(ui.slider.value));
    ui.answer.oninput = () => this.quiz.note(this.box, this.step, { typed: ui.answer.value });
    const seek = () => ui.find.value.trim() && this.find(ui.find.value.trim()) && ui.next.focus();
    this.root.onsubmit = (event) => {
      event.preventDefault();
      if (event.target === ui.search) seek();
      else this.#next();
    };
    ui.find.onfocus = () => ui.find.select();
    ui.find.oninput = (event) => event.inputType === "insertReplacementText" && seek(); // from the list
    ui.view.onclick = (event) => this.#click(event);
    ui.view.onpointerover = ui.view.onpointerout = ({ type, target }) => {
      const id = type === "pointerover" ? target.closest(".node")?.dataset.id : null;
      this.options.onPoint?.(this.sheet.nodes[id] ?? null);
    };
  }

  #press(event, keys) {
    const [{ key, target }, { find, answer, lines, dialog, next }] = [event, this.ui];
    if (event.altKey || event.ctrlKey || event.metaKey || !key || dialog.open) return;
    const isTyping = target === find || (target === answer && this.#isAsking && answer.value);
    if (isTyping && key === "Escape") {
      find.value = "";
      next.focus();
      return event.preventDefault();
    }
    const isScrolling = target === lines && lines.scrollHeight > lines.clientHeight && /^Arrow(Up|Down)$/.test(key);
    if (isScrolling || (isTyping && !key.startsWith("Page")) || (key === " " && target.tagName === "BUTTON")) return;
    if (this.#isAsking && /^[-−\d.,]$/.test(key)) return answer.focus();
    if (event.shiftKey && key in PANS) this.camera.panBy(...PANS[key]);
    else if (keys.has(key)) keys.get(key)();
    else return;
    event.preventDefault();
  }
}
