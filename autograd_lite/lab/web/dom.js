// The page's elements by id, and new ones. Text only ever enters the page as text.

export const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((x) => [x.id, x]));

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const aside = (...children) => make("p", { className: "aside-note" }, ...children);

// Prose, with `code` between backticks.
export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? make("code", {}, part) : part));

// The number that a person typed, or else NaN, and then the field says so.
export function numberIn(field) {
  const parts = field.value.replaceAll("−", "-").replaceAll(",", ".").split("/");
  const [top, bottom = 1, extra] = parts.map((x) => (/^\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*$/i.test(x) ? Number(x) : NaN));
  const number = extra === undefined ? top / bottom : NaN;
  if (Number.isFinite(number)) return number;
  field.setCustomValidity("Type a number, such as 0.25, 1/8 or 2e-3.");
  field.reportValidity();
  field.addEventListener("input", () => field.setCustomValidity(""), { once: true });
  return NaN;
}

export function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
