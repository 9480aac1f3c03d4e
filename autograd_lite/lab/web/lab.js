// The lab: which program is open, when it runs, and where each part of the answer goes.

import { Descent } from "./descent.js";
import { download, make, ui } from "./dom.js";
import { Editor } from "./editor.js";
import { Graph } from "./graph.js";
import { Notes } from "./notes.js";
import { Python } from "./python.js";
import * as shelf from "./shelf.js";
import { Verdict } from "./verdict.js";

const PAUSE = 250; // milliseconds without a key, after which the program runs
const FROM_A_LINK = "This program came from a link. Read it, and press Run if you trust it. Your own work is kept apart.";
const NOT_SAVED = "This browser is not saving your work. Download the program before you leave.";
const NO_GRAPH = "There is no graph yet. Compute a loss `E` from an `ag.Value` or an `ag.Tensor`.";

const { programs, first, downloads, worked } = JSON.parse(ui.contents.textContent);
let program = null; // the open one. That of a link has the id of its `home`, whose task it shares
let mayRun = false;
let hasRunALink = false;
let isInSync = false; // whether the worker holds the graph that is shown
let timer = null;
let reminder = null;

const editor = new Editor(ui.editor, { onEdit, onLine: (line) => graph.pointAt(line), onRun: runOnRequest });
const graph = new Graph(editor, changeLeaf);
const verdict = new Verdict(editor, () => run());
const notes = new Notes();
const descent = new Descent((rate) => askOfGraph("descend", { rate }), () => run());
const python = new Python(downloads, { onLoading, onChange: showState, onLost });

// Programs

function links() {
  return (shelf.load("links") ?? []).map(({ id, home, text }, i) => {
    const own = programs.find((x) => x.id === home) ?? programs.find((x) => x.id === "blank");
    return { ...own, id, home: own.id, text, title: `Link ${i + 1}: ${own.title}` };
  });
}

const find = (id) => [...programs, ...links()].find((x) => x.id === id);
const isExercise = ({ exercise }) => Object.keys(exercise).length > 0;
const savedText = () => shelf.load(`text ${program.id}`) ?? program.text;

function open(chosen) {
  program = chosen;
  mayRun = !program.home;
  shelf.save("open", program.id);
  history.replaceState(null, "", program.home ? location.href.split("#")[0] : shelf.linkToProgram(program.id));
  document.title = `${program.title} · autograd_lite lab`;
  fillPicker();
  cancel("edit");
  // A stranger's code may have changed anything in its worker.
  if (hasRunALink) python.restart();
  hasRunALink = isInSync = false;

  editor.open(savedText());
  ui.reset.hidden = editor.text === program.text;
  notify(mayRun ? "" : FROM_A_LINK);
  notes.open(program.about, isExercise(program));
  descent.show(null);
  graph.say(mayRun ? "The graph comes once Python has run the program." : "Press Run to see its graph.");
  verdict.clear(mayRun ? "The verdict comes once the program has run." : "Nothing has run yet.");
  if (program.id === programs[0].id && editor.text === program.text) worked.forEach(listener());
  run();
}

function fillPicker() {
  const groups = { Examples: programs.filter((x) => !isExercise(x)), Exercises: programs.filter(isExercise), "From links": links() };
  ui.picker.replaceChildren(...Object.entries(groups).filter(([, own]) => own.length).map(([label, own]) =>
    make("optgroup", { label }, ...own.map(({ id, title }, i) => new Option(label === "Exercises" ? `Exercise ${i + 1}: ${title}` : title, id)))));
  ui.picker.value = program.id;
}

// A link's program gets a place of its own, so that it overwrites nothing.
function openAddress() {
  let trouble = "";
  try {
    let { id, text } = shelf.linked();
    if (text !== undefined) {
      const known = shelf.load("links") ?? [];
      const link = known.find((x) => x.text === text && x.home === id) ?? { id: `link/${known.length}`, home: id, text };
      if (!known.includes(link)) shelf.save("links", [...known, link]);
      id = link.id;
    }
    if (find(id)) return open(find(id));
    if (id) trouble = "This lab has no such program as the link names.";
  } catch (error) {
    trouble = error.message;
  }
  open(find(shelf.load("open")) ?? find(first));
  if (trouble) notify(mayRun ? trouble : `${trouble} ${FROM_A_LINK}`);
}

function onEdit() {
  const { text } = editor;
  const isSaved = text === savedText() || shelf.save(`text ${program.id}`, text === program.text ? null : text);
  if (!isSaved || mayRun) notify(isSaved ? "" : NOT_SAVED);
  ui.reset.hidden = text === program.text;
  isInSync = false;
  graph.forgetLines();
  cancel("edit");
  timer = mayRun ? setTimeout(run, PAUSE) : null;
  showState();
}

// Running

function cancel(reason) {
  clearTimeout(timer);
  timer = null;
  python.cancel(reason);
}

function run(edited = null) {
  cancel("edit");
  if (!mayRun) return;
  hasRunALink ||= Boolean(program.home);
  isInSync = true;
  python.ask("run", { text: editor.text, exercise: program.exercise, question: verdict.question, edited }, listener());
}

function runOnRequest() {
  if (!mayRun) notify("");
  mayRun = true;
  run();
}

function askOfGraph(action, values, onPart = listener(action === "descend")) {
  if (!isInSync) run();
  if (mayRun) python.ask(action, values, onPart);
}

function changeLeaf({ literal, turn }, number) {
  if (!literal) return askOfGraph("move", { turn, number });
  editor.replace(Number.isInteger(number) && Math.abs(number) < 1e21 ? number.toFixed(1) : String(number), literal);
  run(turn ?? -1);
}

// Shows each part of one answer as it arrives.
function listener(isStep = false) {
  let error = null;
  const show = {
    output: (text) => notes.showOutput(text),
    questions: (names) => verdict.showQuestions(names),
    formulas: (formulas) => notes.showFormulas(formulas),
    verdict: (found) => verdict.show(found),
    result: (result) => verdict.showResult(result, error && !result.unwritten),
    refusal: (text) => descent.say(text),
    error(found) {
      if (!(error = found)) return;
      if (!error.unwritten) verdict.showError(error);
      showNoGraph(error.unwritten && `Write \`${error.unwritten}\`, and its graph appears here.`);
    },
    graph(found) {
      if (found?.page) graph.show(found);
      else graph.say(found?.trouble ?? (isExercise(program) ? "This question has no graph to show." : NO_GRAPH));
      descent.show(found, isStep);
    },
  };
  return (part) => {
    for (const [kind, value] of Object.entries(part)) show[kind]?.(value);
  };
}

// The last graph stays, dimmed, since most errors last only until the next key.
function showNoGraph(text) {
  if (text || !graph.isShown) {
    graph.say(text || "The graph comes once the program runs to its end.");
    notes.showFormulas(null);
    descent.show(null);
  } else for (const card of [ui.graph, ui.notes]) card.classList.add("stale");
}

function onLost(isCrash) {
  isInSync = false;
  showNoGraph();
  verdict.say(`${isCrash ? "Python crashed" : "Stopped"}. Your work is kept. Edit it, or press Run.`, isCrash ? "wrong" : "");
}

// The header

function onLoading({ progress, stage, failure }) {
  const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
  ui.status.textContent = failure ? "Python did not load" : stage ? `${stage}…` : `Loading Python: ${megabytes(progress.done)} of ${megabytes(progress.total)} MB`;
  // The download is the first half of the bar, and each later stage takes half of what is left.
  ui.progress.value = progress ? progress.done / progress.total / 2 : ui.progress.hidden ? 0 : (1 + ui.progress.value) / 2 - 0.08;
  ui.progress.hidden = Boolean(failure);
  if (failure) notify(`Python did not load: ${failure}. Press Run to try again.`);
  showState();
}

function showState() {
  const isBusy = python.isBusy || timer !== null;
  document.body.dataset.state = !python.isReady ? "loading" : isBusy ? "running" : "ready";
  ui.run.classList.toggle("primary", !mayRun);
  ui.stop.ariaDisabled = !isBusy;
  clearTimeout(reminder);
  if (!python.isReady) return;
  ui.progress.hidden = true;
  ui.status.textContent = "";
  if (isBusy) reminder = setTimeout(() => (ui.status.textContent = "Still running. Stop ends it."), 3000);
}

function notify(text) {
  Object.assign(ui.notice, { textContent: text, hidden: !text });
}

const fileName = () => `lab_${(program.home ?? program.id).split("/").pop().replace(/[^\p{L}\p{N}]+/gu, "_")}`;

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme ?? "";
}

ui.picker.onchange = () => open(find(ui.picker.value));
ui.run.onclick = runOnRequest;
ui.stop.onclick = () => {
  if (ui.stop.ariaDisabled === "true") return;
  cancel("stop");
  onLost(false);
};
ui.reset.onclick = () => ui.confirming.showModal();
ui.discard.onclick = () => editor.replace(program.text);
ui.share.onclick = () => {
  ui.link.value = shelf.linkTo(editor.text, program.home ?? program.id);
  ui.copied.value = "";
  ui.sharing.showModal();
  ui.link.select();
  navigator.clipboard?.writeText(ui.link.value).then(() => (ui.copied.value = "Copied."), () => {});
};
ui.menu.onclick = () => ui.menu.hidePopover();
ui["save-svg"].onclick = () => askOfGraph("svg", {}, ({ svg }) => svg && download(`${fileName()}.svg`, svg, "image/svg+xml"));
ui["save-latex"].onclick = () => download(`${fileName()}.tex`, `\\documentclass{article}\n\\usepackage{amsmath, amssymb}\n\\begin{document}\n\\[\n${notes.latex}\n\\]\n\\end{document}\n`, "application/x-tex");
ui["save-program"].onclick = () => download(`${fileName()}.py`, editor.text, "text/x-python");
ui.theme.onclick = () => {
  const isDark = (shelf.load("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  shelf.save("theme", isDark ? "light" : "dark");
  setTheme(shelf.load("theme"));
};
addEventListener("hashchange", openAddress);
addEventListener("beforeunload", (event) => shelf.hasUnsavedWork() && event.preventDefault());
// Two tabs on one program show one text, so that neither saves over the other's work.
shelf.onSavedElsewhere((key) => key === `text ${program.id}` && savedText() !== editor.text && editor.replace(savedText()));

setTheme(shelf.load("theme"));
openAddress();
python.start();
