"""How numbers, sums and products are written, where one template will not do."""

from __future__ import annotations

import math
import re

import numpy as np

from ..ops import elementwise, linalg
from .numbers import closed_form, is_round
from .terms import NUMBER, Term, term_of, verbatim
from .writing import ATOM, CODE, LATEX, MATMUL, POWER, PRODUCT, SUM, TEST, TEXT, Writer, Written

INDICATOR = ("<0>", "[<0>]", r"\mathbf{1}[<0>]")  # 1 where a test holds, and 0 elsewhere
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(w: Writer, term: Term) -> Written:
    x = term.data
    if x < 0:
        return w.fill(w.pick("-<0@>", "−<0@>", "-<0@>"), term_of(-x), level=SUM)
    if not isinstance(x, float):
        return Written(str(x) if w.notation == CODE else str(int(x)))
    if not math.isfinite(x):
        return Written(w.pick(f"np.{x}", "∞", r"\infty ") if x > 0 or w.notation == CODE else "NaN")
    if not is_round(x) and (form := closed_form(x)) is not None:
        return w(form)
    digits = (repr(abs(x)) if w.notation == CODE else f"{abs(x):.9g}").removesuffix(".0")
    mantissa, _, exponent = digits.partition("e")
    if exponent and w.notation == LATEX:
        factor = "" if mantissa == "1" else rf"{mantissa} \cdot "
        return Written(f"{factor}10^{{{int(exponent)}}}", PRODUCT)
    return Written(f"{mantissa}e{int(exponent)}" if exponent else digits)


def as_float(w: Writer, term: Term) -> Written:
    """`term`, with 2.0 for 2 where the code would otherwise make integers."""
    written = w(term)
    is_whole = term.op is NUMBER and written.text.lstrip("-").isdigit()
    if is_whole and w.notation == CODE and isinstance(term.data, float):
        return Written(f"{written.text}.0", written.level)
    return written


def _is_cast(w: Writer, term: Term) -> bool:
    return term.is_a("astype") and term.dtype.kind == "f" and w.is_inline(term)


def _operands(w: Writer, term: Term) -> tuple[Written, Written]:
    """Beside floats, booleans and integers need no cast."""
    x, y = term.args
    if w.notation == CODE and _is_cast(w, y) and x.dtype.kind == "f":
        return as_float(w, x), w(y.args[0])
    # On the left of a product, they might find themselves behind a minus sign.
    is_safe = _is_cast(w, x) and (term.is_a("add", "subtract") or x.args[0].dtype == np.int64)
    if w.notation == CODE and is_safe and y.dtype.kind == "f":
        return w(x.args[0]), as_float(w, y)
    return w(x), w(y)


def astype(w: Writer, term: Term) -> Written:
    [x] = term.args
    if w.notation != CODE:
        is_test = x.dtype.kind == "b" and w(x).level < SUM
        return w.fill(INDICATOR[w.notation], x) if is_test else w(x)
    if term.dtype == np.float64:
        return w.fill("<0.>.astype(float)" if x.shape else "float(<0>)", x)
    return w.fill(f"np.asarray(<0>).astype(np.{term.dtype})", x)


def add(w: Writer, term: Term) -> Written:
    return w.fill("<0+> + <1@>", *_operands(w, term), level=SUM)


def subtract(w: Writer, term: Term) -> Written:
    sign = w.pick("-", "−", "-")
    return w.fill(f"<0+> {sign} <1@>", *_operands(w, term), level=SUM)


def _times(w: Writer, x: Term, y: Term, right: Written) -> str:
    if w.notation == CODE:
        return " * "
    if x.shape and y.shape:
        return w.pick("", " ⊙ ", r" \odot ")
    if x.op is NUMBER and y.op is not NUMBER and not re.match(r"\d|\\mathbf|\\frac", right.text):
        return w.pick("", " ", r"\,")
    return w.pick("", " · ", r" \cdot ")


def multiply(w: Writer, term: Term) -> Written:
    x, y = term.args
    left, right = _operands(w, term)
    sign = _times(w, x, y, right)
    if w.notation == TEXT and " / " in left.text and not x.is_a("multiply"):
        left = w.fill("<0.>", left)
    if x.op is NUMBER and y.is_a("matmul") and w.is_inline(y):
        return w.fill(f"<0+>{sign}<1@>", left, right, level=min(left.level, MATMUL))
    if left.level == SUM and (x.op is NUMBER or x.is_a("negative")):
        return w.fill(f"<0>{sign}<1^>", left, right, level=SUM)
    return w.fill(f"<0*>{sign}<1^>", left, right, level=PRODUCT)


def divide(w: Writer, term: Term) -> Written:
    x, y = term.args
    left, right = _operands(w, term)
    if w.notation != LATEX:
        if left.level == SUM and (x.op is NUMBER or x.is_a("negative")):
            return w.fill("<0> / <1^>", left, right, level=SUM)
        return w.fill("<0@> / <1^>", left, right, level=MATMUL if left.level == MATMUL else PRODUCT)
    if y.op is not NUMBER or not x.weight or not w.is_inline(x):
        return w.fill(r"\frac{<0>}{<1>}", left, right, level=POWER)
    top, rest = x.args if x.is_a("multiply") and x.args[0].op is NUMBER else (term_of(1.0), x)
    first = rest
    while first.is_a("multiply") and w.is_inline(first):
        first = first.args[0]
    if first.op is NUMBER:
        return w.fill(r"\frac{<0>}{<1>}", left, right, level=POWER)
    return w.fill(r"\frac{<0>}{<1>}\,<2@>", top, right, rest, level=MATMUL)


def power(w: Writer, term: Term) -> Written:
    x, y = term.args
    base, exponent = w(x), w(y)
    if w.notation == CODE:
        is_bare = y.op is NUMBER and is_round(y.data)
        sign = (
            "**"
            if base.text.isidentifier() and (is_bare or exponent.text.isidentifier())
            else " ** "
        )
        return w.fill(f"<0.>{sign}{'<1>' if is_bare else '<1.>'}", base, exponent, level=POWER)
    if w.notation == TEXT and y.op is NUMBER and float(y.data).is_integer():
        is_raised = base.text[-1] in "⁰¹²³⁴⁵⁶⁷⁸⁹⁾ᵀ"
        digits = str(int(y.data)).translate(_RAISED)
        return w.fill("(<0>)<1>" if is_raised else "<0.><1>", base, digits, level=POWER)
    return w.fill(w.pick("", "<0.>^<1.>", "<0.>^{<1>}"), base, exponent, level=POWER)


def sigmoid(w: Writer, term: Term) -> Written:
    if w.notation != CODE:
        return w.call(w.pick("", "σ", r"\sigma"), *term.args)
    [x] = term.args
    is_negated = x.is_a("negative") and w.is_inline(x)
    exponent = x.args[0] if is_negated else verbatim(elementwise.negative, (x,))
    return w.fill(
        "1 / (1 + np.exp(<0>))", w(exponent) if is_negated else w.spelled(exponent), level=PRODUCT
    )


def where(w: Writer, term: Term) -> Written:
    condition, x, y = term.args
    if w.notation == CODE:
        first = as_float(w, x) if y.op is NUMBER else w(x)
        return w.fill("np.where(<0>, <1>, <2>)", condition, first, y)
    cases = r"\begin{cases} <1> & \text{if } <0> \\ <2> & \text{otherwise} \end{cases}"
    return w.fill(w.pick("", "<1+> if <0>, else <2+>", cases), condition, x, y, level=TEST)


def _side_by_side(w: Writer, left: Written, right: Written) -> Written:
    return w.fill(w.pick("<0^> @ <1^>", "<0^> <1^>", r"<0^>\,<1^>"), left, right, level=MATMUL)


def transposed(w: Writer, x: Term) -> Written:
    if w.notation == CODE:
        return w.fill("<0.>.T" if x.ndim == 2 else "<0.>.mT", x)
    return w.fill(w.pick("", "<0.>ᵀ", r"<0.>^{\top}"), x, level=POWER)


def matmul(w: Writer, term: Term) -> Written:
    a, _ = term.args
    left, right = _operands(w, term)
    if a.ndim == 1 and w.notation != CODE:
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
    if w.notation == CODE:
        return w.call("np.outer", a, b)
    return _side_by_side(w, w(a), transposed(w, b))
