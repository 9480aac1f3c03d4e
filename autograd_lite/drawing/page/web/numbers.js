// A dialog in which every number of a step's arrays can be read, a block at a time.

import { clamp, make } from "./elements.js";

const BLOCK = [50, 20]; // rows and columns

// As the pictures write it.
function numberText(x, digits) {
  const size = Math.abs(x);
  const isPlain = size === 0 || (10 ** -digits <= size && size < 1e6);
  const text = isPlain ? x.toFixed(digits) : x.toExponential(Math.max(digits - 2, 0));
  return text.replace("Infinity", "∞").replace("+", "").replaceAll("-", "−");
}

function decoded({ bytes, isSingle }) {
  const { buffer } = Uint8Array.from(atob(bytes), (character) => character.charCodeAt(0));
  return isSingle ? new Float32Array(buffer) : new Float64Array(buffer);
}

// `offered` lists each array's `name`, and its place among the `arrays`.
export function showNumbers(dialog, offered, arrays, digits) {
  const options = offered.map(({ name, array }) => new Option(`${name}   (${arrays[array].shape.join(" × ")})`));
  const menu = make("select", { ariaLabel: "Array" }, ...options);
  const [axes, sheet] = [make("div", { className: "axes" }), make("div", { className: "cells", tabIndex: 0 })];
  const close = make("button", { onclick: () => dialog.close() }, "Close");

  menu.onchange = () => {
    const array = arrays[offered[menu.selectedIndex].array];
    const numbers = decoded(array);
    const shape = array.shape.length > 1 ? array.shape : [1, ...array.shape];
    const spans = [...shape.slice(2).fill(1), ...BLOCK];
    const fields = shape.map((size) => make("input", { type: "number", min: 0, max: size - 1, value: 0 }));
    const words = [...shape.slice(2).map((_, axis) => `Axis ${axis}`), "From row", "From column"];
    const labels = fields.map((field, i) => make("label", {}, words[i], field, `of 0 to ${shape[i] - 1}`));
    axes.replaceChildren(...labels.filter((_, i) => shape[i] > spans[i]));
    axes.oninput = () => {
      const first = fields.map((field, i) => clamp(parseInt(field.value) || 0, 0, shape[i] - 1));
      sheet.replaceChildren(tableOf(numbers, shape, first, array.isWhole ? 0 : digits));
      const size = shape.reduce((x, y) => x * y);
      if (numbers.length < size) {
        sheet.prepend(make("p", {}, `The page has room for the first ${numbers.length} of these ${size} numbers.`));
      }
    };
    axes.oninput();
  };
  menu.onchange();
  dialog.replaceChildren(make("header", {}, menu, close), axes, sheet);
  dialog.showModal();
}

function tableOf(numbers, shape, first, digits) {
  const [rows, columns] = [-2, -1].map((axis) =>
    Array.from({ length: Math.min(BLOCK.at(axis), shape.at(axis) - first.at(axis)) }, (_, i) => first.at(axis) + i)
  );
  const table = make("table");
  table.insertRow().append(make("td"), ...columns.map((column) => make("th", { scope: "col" }, column)));
  for (const row of rows) {
    const cells = columns.map((column) => {
      const x = numbers[[...first.slice(0, -2), row, column].reduce((at, i, axis) => at * shape[axis] + i)];
      return make("td", { title: x ?? "" }, x === undefined ? "" : numberText(x, digits));
    });
    table.insertRow().append(make("th", { scope: "row" }, row), ...cells);
  }
  return table;
}
