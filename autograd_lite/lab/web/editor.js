// The editor, and what is shown on its lines: which are lit, an error, or a repair.

import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { bracketMatching, HighlightStyle, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { EditorState, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, highlightSpecialChars, keymap, lineNumbers, WidgetType } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const COLOURS = HighlightStyle.define([
  { tag: [tags.keyword, tags.bool, tags.null], class: "py-keyword" },
  { tag: [tags.number, tags.string], class: "py-literal" },
  { tag: tags.comment, class: "py-comment" },
]);

// Decorations that are replaced as a whole, and meanwhile move with their lines.
function layer() {
  const effect = StateEffect.define();
  const field = StateField.define({
    create: () => Decoration.none,
    update: (old, change) => change.effects.find((x) => x.is(effect))?.value ?? old.map(change.changes),
    provide: (own) => EditorView.decorations.from(own),
  });
  return { field, set: (ranges) => effect.of(Decoration.set(ranges, true)) };
}

// A line that wraps goes on to the right of its own margin, so that blocks stay plain to see.
const HANGING = EditorView.decorations.compute(["doc"], ({ doc }) =>
  Decoration.set(Array.from({ length: doc.lines }, (_, i) => {
    const { text, from } = doc.line(i + 1);
    return Decoration.line({ attributes: { style: `--hang: ${Math.min(text.match(/^ */)[0].length + 3, 24)}ch` } }).range(from);
  })));

class Note extends WidgetType {
  constructor(element) {
    super();
    this.element = element;
  }

  toDOM() {
    return this.element;
  }
}

export class Editor {
  #lit = layer();
  #remark = layer();

  // The listeners: onEdit(), onLine(number or null) and onRun().
  constructor(parent, { onEdit, onLine, onRun }) {
    const cursorLine = ({ state, hasFocus }) => (hasFocus ? state.doc.lineAt(state.selection.main.head).number : null);
    this.extensions = [
      lineNumbers(),
      history(),
      highlightSpecialChars(),
      indentOnInput(),
      bracketMatching(),
      closeBrackets(),
      python(),
      indentUnit.of("    "),
      syntaxHighlighting(COLOURS),
      this.#lit.field,
      this.#remark.field,
      keymap.of([{ key: "Mod-Enter", run: () => (onRun(), true) }, ...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap, indentWithTab]),
      EditorView.lineWrapping, // no code can hide beyond the edge
      HANGING,
      EditorView.contentAttributes.of({ "aria-label": "The program", "aria-describedby": "keys" }),
      EditorView.updateListener.of((update) => {
        if (update.docChanged) onEdit();
        if (update.selectionSet || update.focusChanged) queueMicrotask(() => onLine(cursorLine(this.view)));
      }),
    ];
    this.view = new EditorView({ parent });
    this.cursorLine = () => cursorLine(this.view);
    parent.onpointermove = ({ target }) => {
      const row = target.closest(".cm-line");
      onLine(row ? this.view.state.doc.lineAt(this.view.posAtDOM(row)).number : this.cursorLine());
    };
    parent.onpointerleave = () => onLine(this.cursorLine());
  }

  get text() {
    return this.view.state.doc.toString();
  }

  // Another program, with a history of its own.
  open(doc) {
    this.view.setState(EditorState.create({ doc, extensions: this.extensions }));
    this.view.scrollDOM.scrollTo(0, 0);
  }

  line(number) {
    const { doc } = this.view.state;
    return doc.line(Math.max(1, Math.min(number, doc.lines)));
  }

  // An edit that can be undone: of the whole text, or between two columns of a line.
  replace(insert, place = null) {
    const start = place ? this.line(place[0]).from : 0;
    const [from, to] = place ? [start + place[1], start + place[2]] : [0, this.view.state.doc.length];
    this.view.dispatch({ changes: { from, to, insert } });
  }

  light(numbers, reveals = false) {
    const ranges = numbers.map((x) => Decoration.line({ class: "lit-line" }).range(this.line(x).from));
    this.view.dispatch({ effects: this.#lit.set(ranges) });
    if (reveals && numbers.length) this.reveal(numbers.at(-1));
  }

  // Marks a line as wrong, with `element` under it if there is one. With no line, it clears.
  remark(number = null, element = null) {
    const line = number && this.line(number);
    const ranges = line ? [Decoration.line({ class: "wrong-line" }).range(line.from)] : [];
    if (line && element) ranges.push(Decoration.widget({ widget: new Note(element), block: true, side: 1 }).range(line.to));
    this.view.dispatch({ effects: this.#remark.set(ranges) });
  }

  // Scrolls the editor, and never the page around it.
  reveal(number) {
    const { top, bottom } = this.view.lineBlockAt(this.line(number).from);
    const { scrollTop, clientHeight } = this.view.scrollDOM;
    if (top < scrollTop || bottom + 16 > scrollTop + clientHeight) this.view.scrollDOM.scrollTop = (top + bottom - clientHeight) / 2;
  }

  goTo(number) {
    this.view.dispatch({ selection: { anchor: this.line(number).to }, scrollIntoView: true });
    this.view.focus();
  }
}
