// Elements, made so that nothing in a page's data can act as a script, a link or a style.

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const DRAWN = /^(svg|g|a|path|polygon|polyline|ellipse|text)$/;
const TYPESET = /^(math|m(row|i|n|o|text|space|frac|sqrt|root|sub|sup|subsup|over|under|underover|table|tr|td|style|padded))$/;
const HARMLESS = /^(d|points|[cr]?[xy]|viewBox|transform|width|(fill|stroke|font|text)(-[a-z]+)?|xml:space|class|mathvariant|stretchy|fence|separator|form|[lr]space|accent|largeop|movablelimits|displaystyle|linethickness)$/;

// A copy of the shapes and symbols in some SVG or MathML. Ids become `data-id`, so that they
// cannot clash with the host's, and the title of a part of a node becomes `data-role`.
export function fromMarkup(markup) {
  const copy = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (!DRAWN.test(node.localName) && !TYPESET.test(node.localName)) return "";
    const element = document.createElementNS(node.namespaceURI, node.localName === "a" ? "g" : node.localName);
    for (const { name, value, namespaceURI } of node.attributes) {
      if (name === "id") element.dataset.id = value;
      else if (name === "xlink:title") element.dataset.role = value;
      else if (HARMLESS.test(name) && !value.includes("url(")) element.setAttributeNS(namespaceURI, name, value);
    }
    element.append(...[...node.childNodes].map(copy));
    return element;
  };
  return copy(new DOMParser().parseFromString(markup, "text/html").body.firstElementChild);
}

// A piece of a line is plain text, or a formula. Browsers do not break formulas, so each term of
// a sum is one of its own.
export function pieceElement(piece) {
  if (typeof piece === "string") return piece;
  const whole = fromMarkup(`<math displaystyle="true">${piece.mathml}</math>`);
  const terms = [];
  for (const part of [...whole.children]) {
    const isSign = part.localName === "mo" && /^[+−]$/.test(part.textContent) && !part.hasAttribute("form");
    const follows = terms.at(-1)?.lastChild;
    const breaks = isSign && follows && follows.localName !== "mo";
    if (breaks) part.setAttribute("form", "infix");
    if (breaks || !follows) terms.push(whole.cloneNode());
    terms.at(-1).append(part);
  }
  const formula = make("span", { className: "formula" }, ...terms);
  formula.dataset.text = piece.text;
  return formula;
}

export const clamp = (x, least, most) => Math.max(least, Math.min(most, x));
