"""How numbers, sums and products are written, where one template will not do."""

from __future__ import annotations

import math
import re

import numpy as np

from ...ops import elementwise, linalg
from ...reading.pieces import is_round
from ..terms import LITERAL, NUMBER, Term, as_quantity, term_of, verbatim
from ..terms.numbers import closed_form
from ..terms.rows import STEP
from .writer import ATOM, MATMUL, POWER, PRODUCT, SUM, TEST, Writer, Written

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# What cannot follow a number with nothing between them, in any notation.
_LIKE_A_NUMBER = re.compile(r"\d|\\mathbf|\\frac|(<m\w+>)*<m(n|frac)>")


def _digits(w: Writer, text: str) -> Written:
    level = SUM if text[0] in "-−" else PRODUCT if "e" in text and w.typeset else ATOM
    return Written(w.typeset.number(text) if w.typeset else text, level)


def number(w: Writer, term: Term) -> Written:
    x = term.data
    if x < 0:
        return w.fill(w.pick("-<0@>", "−<0@>"), term_of(-x), level=SUM)
    if not isinstance(x, float):
        return _digits(w, str(x if w.is_code else int(x)))
    if not math.isfinite(x):
        return w.fill(w.pick(f"np.{x}", "∞" if x > 0 else "NaN"))
    if not is_round(x) and (form := closed_form(x)) is not None:
        return w(form)
    digits = w.pick(repr(abs(x)), f"{abs(x):.9g}").removesuffix(".0")
    mantissa, _, exponent = digits.partition("e")
    return _digits(w, f"{mantissa}e{int(exponent)}" if exponent else digits)


def literal(w: Writer, term: Term) -> Written:
    """The digits of a number or the rows of a matrix, as the caller gave them, or a shape."""
    if w.is_code:
        return w.call("np.array", repr(np.asarray(term.data).tolist()))
    if (shown := term.params["shown"]) is None:
        return (
            w.fill(f"⟨{'×'.join(map(str, term.shape))}⟩") if term.shape else w(term_of(term.data))
        )
    if isinstance(shown, str):
        written = _digits(w, shown)
        return written._replace(level=min(written.level, POWER)) if "e" in shown else written
    return Written(w.notation.matrix([[_digits(w, x).text for x in row] for row in shown]))


def as_float(w: Writer, term: Term) -> Written:
    """`term`, with 2.0 for 2 where the code would otherwise make integers."""
    written = w(term)
    is_whole = term.op is NUMBER and written.text.lstrip("-").isdigit()
    if is_whole and w.is_code and isinstance(term.data, float):
        return Written(f"{written.text}.0", written.level)
    return written


def _is_cast(w: Writer, term: Term) -> bool:
    return term.is_a("astype") and term.dtype.kind == "f" and w.is_inline(term)


def _meant(w: Writer, term: Term) -> Term:
    """Only the code for other numbers needs the half at a step's edge."""
    is_plain = term.op is STEP and w.is_inline(term) and not (w.is_code and w.glossary.ties)
    return as_quantity(term.args[0] > 0.0) if is_plain else term


def step(w: Writer, term: Term) -> Written:
    if w.is_code and w.glossary.ties:
        return w.fill("np.heaviside(<0>, 0.5)", *term.args)
    return w(as_quantity(term.args[0] > 0.0))


def _operands(w: Writer, term: Term) -> tuple[Written, Written]:
    """Beside floats, booleans and integers need no cast."""
    x, y = (_meant(w, x) for x in term.args)
    if w.is_code and _is_cast(w, y) and x.dtype.kind == "f":
        return as_float(w, x), w(y.args[0])
    # On the left of a product, they might find themselves behind a minus sign.
    is_safe = _is_cast(w, x) and (term.is_a("add", "subtract") or x.args[0].dtype == np.int64)
    if w.is_code and is_safe and y.dtype.kind == "f":
        return w(x.args[0]), as_float(w, y)
    return w(x), w(y)


def indicator(w: Writer, test: Written) -> Written:
    """1 where a test holds, and 0 elsewhere."""
    return w.fill("𝟏[<0>]" if w.typeset else "[<0>]", test) if test.level < SUM else test


def astype(w: Writer, term: Term) -> Written:
    [x] = term.args
    if not w.is_code:
        return indicator(w, w(x)) if x.dtype.kind == "b" else w(x)
    if term.dtype == np.float64:
        return w.fill("<0.>.astype(float)" if x.shape else "float(<0>)", x)
    return w.fill(f"np.asarray(<0>).astype(np.{term.dtype})", x)


def add(w: Writer, term: Term) -> Written:
    return w.fill("<0+> + <1@>", *_operands(w, term), level=SUM)


def subtract(w: Writer, term: Term) -> Written:
    return w.fill(w.pick("<0+> - <1@>", "<0+> − <1@>"), *_operands(w, term), level=SUM)


def _has_digits(term: Term) -> bool:
    return term.op is LITERAL or (0 < term.weight < 20 and any(map(_has_digits, term.args[:2])))


def _times(w: Writer, x: Term, y: Term, right: Written) -> str:
    if w.is_code:
        return " * "
    if x.shape and y.shape:
        return " ⊙ "
    if _has_digits(x) or _has_digits(y):
        return " × "
    is_bare = x.op is NUMBER and y.op is not NUMBER and not _LIKE_A_NUMBER.match(right.text)
    return " " if is_bare else " · "


def multiply(w: Writer, term: Term) -> Written:
    x, y = term.args
    left, right = _operands(w, term)
    sign = _times(w, x, y, right)
    if not w.is_code and not w.typeset and " / " in left.text and not x.is_a("multiply"):
        left = w.fill("<0.>", left)
    if x.op is NUMBER and y.is_a("matmul") and w.is_inline(y):
        return w.fill(f"<0+>{sign}<1@>", left, right, level=min(left.level, MATMUL))
    if left.level == SUM and (x.op is NUMBER or x.is_a("negative")):
        return w.fill(f"<0>{sign}<1^>", left, right, level=SUM)
    return w.fill(f"<0*>{sign}<1^>", left, right, level=PRODUCT)


def _over(w: Writer, top: Written, bottom: Written) -> Written:
    return Written(w.notation.fraction(top.text, bottom.text), POWER)


def partial(w: Writer, of: Written, by: Written) -> Written:
    return _over(w, w.fill("∂<0^>", of), w.fill("∂<0^>", by))


def divide(w: Writer, term: Term) -> Written:
    x, y = term.args
    left, right = _operands(w, term)
    if not w.typeset:
        if left.level == SUM and (x.op is NUMBER or x.is_a("negative")):
            return w.fill("<0> / <1^>", left, right, level=SUM)
        return w.fill("<0@> / <1^>", left, right, level=MATMUL if left.level == MATMUL else PRODUCT)
    if y.op is not NUMBER or not x.weight or not w.is_inline(x):
        return _over(w, left, right)
    top, rest = x.args if x.is_a("multiply") and x.args[0].op is NUMBER else (term_of(1.0), x)
    first = rest
    while first.is_a("multiply") and w.is_inline(first):
        first = first.args[0]
    if first.op is NUMBER or _has_digits(rest):
        return _over(w, left, right)
    return w.fill("<0> <1@>", _over(w, w(top), right), rest, level=MATMUL)


def raised(w: Writer, base: Term | Written, exponent: Written) -> Written:
    if w.typeset:
        return Written(w.typeset.raised(w.fill("<0.>", base).text, exponent.text), POWER)
    if not re.fullmatch(r"−?\d+", exponent.text):
        return w.fill("<0.>^<1.>", base, exponent, level=POWER)
    text = w.fill("<0.>", base).text
    text = f"({text})" if text[-1] in "⁰¹²³⁴⁵⁶⁷⁸⁹⁾ᵀ" else text
    return Written(text + exponent.text.replace("−", "-").translate(_RAISED), POWER)


def power(w: Writer, term: Term) -> Written:
    x, y = term.args
    base, exponent = w(x), w(y)
    if not w.is_code:
        return raised(w, base, exponent)
    is_bare = y.op is NUMBER and is_round(y.data)
    is_tight = base.text.isidentifier() and (is_bare or exponent.text.isidentifier())
    template = f"<0.>{'**' if is_tight else ' ** '}{'<1>' if is_bare else '<1.>'}"
    return w.fill(template, base, exponent, level=POWER)


def exponential(w: Writer, x: Term) -> Written:
    if w.typeset:
        return raised(w, Written(w.typeset.letter("e")), w(x))
    return w.call(w.pick("np.exp", "exp"), x)


def sqrt(w: Writer, term: Term) -> Written:
    if w.typeset:
        return Written(w.typeset.root(w(*term.args).text), POWER)
    return w.fill(w.pick("np.sqrt(<0>)", "√<0.>"), *term.args, level=w.pick(ATOM, POWER))


def sigmoid(w: Writer, term: Term) -> Written:
    [x] = term.args
    if not w.is_code:
        return w.fill("σ<0>", w.notation.fenced(w(x).text))
    is_negated = x.is_a("negative") and w.is_inline(x)
    exponent = w(x.args[0]) if is_negated else w.spelled(verbatim(elementwise.negative, (x,)))
    return w.fill("1 / (1 + np.exp(<0>))", exponent, level=PRODUCT)


def where(w: Writer, term: Term) -> Written:
    condition, x, y = term.args
    if w.is_code:
        first = as_float(w, x) if y.op is NUMBER else w(x)
        return w.fill("np.where(<0>, <1>, <2>)", condition, first, y)
    if not w.typeset:
        return w.fill("<1+> if <0>, else <2+>", condition, x, y, level=TEST)
    cases = (x, w.fill("'if '<0>", condition)), (y, w.fill("'otherwise'"))
    return Written(w.typeset.matrix([(w(x).text, when.text) for x, when in cases], "{ "), TEST)


def _side_by_side(w: Writer, left: Written, right: Written) -> Written:
    return w.fill(w.pick("<0^> @ <1^>", "<0^> <1^>"), left, right, level=MATMUL)


def transposed(w: Writer, x: Term) -> Written:
    if w.is_code:
        return w.fill("<0.>.T" if x.ndim == 2 else "<0.>.mT", x)
    return raised(w, x, w.fill("⊤")) if w.typeset else w.fill("<0.>ᵀ", x, level=POWER)


def matmul(w: Writer, term: Term) -> Written:
    a, _ = term.args
    left, right = _operands(w, term)
    if a.ndim == 1 and not w.is_code:
        left = transposed(w, a)
    if a.is_a("matmul") and left.level == MATMUL:
        left = Written(left.text, ATOM)
    return _side_by_side(w, left, right)


def layer(w: Writer, term: Term) -> Written:
    x, weight, *bias = term.args
    if x.ndim == 1:
        product = w.spelled(verbatim(linalg.matmul, (weight, x)))
    else:
        product = _side_by_side(w, w(x), transposed(w, weight))
    return w.fill("<0> + <1@>", product, *bias, level=SUM) if bias else product


def outer(w: Writer, term: Term) -> Written:
    a, b = term.args
    return w.call("np.outer", a, b) if w.is_code else _side_by_side(w, w(a), transposed(w, b))
