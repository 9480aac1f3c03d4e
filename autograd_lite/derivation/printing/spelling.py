"""How each operation is written, as NumPy and as mathematics.

A row with no entry is a call by its name: of NumPy's function, or else of one in the scope.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..terms import ARRAY, LITERAL, NUMBER, STORE, Term, rows, term_of
from ..terms.numbers import PI
from . import arithmetic, arrays
from .arithmetic import exponential, raised
from .writer import ATOM, SPELLINGS, SUM, TEST, Spelling, Writer, Written, by_helper


def forms(code: str, mathematics: str, level: int = ATOM) -> Spelling:
    """A template for each. The `level` is not that of a call of NumPy."""

    def spelling(w: Writer, term: Term) -> Written:
        own = ATOM if w.is_code and code.startswith("np.") else level
        return w.fill(w.pick(code, mathematics), *term.args, level=own)

    return spelling


def numpy(code: str, mathematics: Spelling) -> Spelling:
    return lambda w, term: w.fill(code, *term.args) if w.is_code else mathematics(w, term)


def called(word: str) -> Spelling:
    return lambda w, term: w.call(word, *term.args)


def between(ends: str) -> Spelling:
    return lambda w, term: Written(w.notation.fenced(w(*term.args).text, ends))


def function(code: str, word: str | None = None, legend: str = "") -> Spelling:
    """A call, whose settings are keywords in the code. Without a dot, the code defines it."""

    def spelling(w: Writer, term: Term) -> Written:
        if not w.is_code:
            if legend:
                w.explain(legend)
            return w.call(word or term.op.name, *term.args)
        settings = (f"{key}={x!r}" for key, x in term.params.items())
        return w.call(code if "." in code else w.glossary.function(code), *term.args, *settings)

    return spelling


def test(code: str, sign: str) -> Spelling:
    return forms(f"<0+> {code} <1+>", f"<0+> {sign} <1+>", TEST)


def logic(code: str, word: str) -> Spelling:
    return forms(code, f"<0.>' {word} '<1.>", TEST)


def _logaddexp(w: Writer, term: Term) -> Written:
    x, y = (w(term_of(1.0)) if x.is_number(0) else exponential(w, x) for x in term.args)
    return w.call("log", w.fill("<0> + <1>", x, y).text)


def _when(w: Writer, term: Term) -> Written:
    template = w.pick("<1+> if <2> == <3> else <0+>", "<1+>' if '<2> = <3>', else '<0+>")
    turns = map(w.integer, (*term.params["key"], term.params["turn"]))
    return w.fill(template, *term.args, *turns, level=TEST)


def _absorbing_multiply(w: Writer, term: Term) -> Written:
    if w.is_code:
        return by_helper(w, term)
    if not all(np.isfinite(x.data).all() for x in term.args):
        w.explain("Here 0 times anything is 0, even times ∞.")
    return arithmetic.multiply(w, term)


def _fourier(w: Writer, term: Term) -> Written:
    if w.is_code:
        return function("fourier")(w, term)
    w.explain("fft and ifft are NumPy's. A last axis holds the real and the imaginary part.")
    axes, norm = term.params["axes"], term.params["norm"]
    settings = [] if axes == (-1,) else [f"axes {' '.join(map(str, axes))}"]
    settings += [] if norm == "backward" else [f"norm {norm}"]
    below = ", ".join(settings) and w.notation.word(", ".join(settings))
    return w.call("ifft" if term.params["inverse"] else "fft", *term.args, below=below)


def _store(w: Writer, term: Term) -> Written:
    return w.fill("{-1: <0>}" if term.args else "{}", *term.args)


_IN_LINALG = ("solve", "cholesky", "det", "eigh", "svd", "qr", "pinv")
_REDUCTIONS = ("max", "min", "any", "all", "argmax", "argmin", "cumsum")

_TABLE: dict[Any, Spelling] = {
    **{name: function(f"np.linalg.{name}") for name in _IN_LINALG},
    **dict.fromkeys(("copy", "detach", "tip"), lambda w, term: w(term.args[-1])),
    NUMBER: arithmetic.number,
    LITERAL: arithmetic.literal,
    STORE: _store,
    rows.PARTIAL: lambda w, term: arithmetic.partial(w, *map(w, term.args)),
    rows.WORD: lambda w, x: (
        w.call(x.params["text"], *x.args) if x.args else Written(x.params["text"])
    ),
    rows.WHEN: _when,
    PI: forms("np.pi", "π"),
    "add": arithmetic.add,
    "subtract": arithmetic.subtract,
    "multiply": arithmetic.multiply,
    "absorbing_multiply": _absorbing_multiply,
    "divide": arithmetic.divide,
    "power": arithmetic.power,
    "astype": arithmetic.astype,
    "where": arithmetic.where,
    "blanked": forms("np.where(<0>, <1>, 0.0)", "<1+>' if '<0>', else 0'", TEST),
    "matmul": arithmetic.matmul,
    "negative": forms("-<0@>", "−<0@>", SUM),
    "floor_divide": forms("np.floor_divide(<0>, <1>)", "⌊<0*> / <1^>⌋"),
    "floor": numpy("np.floor(<0>)", between("⌊⌋")),
    "ceil": numpy("np.ceil(<0>)", between("⌈⌉")),
    "abs": numpy("np.abs(<0>)", between("||")),
    "sqrt": arithmetic.sqrt,
    "exp": lambda w, term: exponential(w, *term.args),
    "exp2": numpy("np.exp2(<0>)", lambda w, term: raised(w, term_of(2.0), w(*term.args))),
    "expm1": numpy(
        "np.expm1(<0>)", lambda w, term: w.fill("<0> − 1", exponential(w, *term.args), level=SUM)
    ),
    "log1p": numpy("np.log1p(<0>)", lambda w, x: w.call("log", w.fill("1 + <0@>", *x.args).text)),
    "logaddexp": numpy("np.logaddexp(<0>, <1>)", _logaddexp),
    "sigmoid": arithmetic.sigmoid,
    "relu": numpy("np.maximum(<0>, 0)", called("relu")),
    rows.STEP: arithmetic.step,
    "maximum": function("np.maximum", "max"),
    "minimum": function("np.minimum", "min"),
    "item": forms("np.sum(<0>)", "<0.>"),
    "less": test("<", "<"),
    "less_equal": test("<=", "≤"),
    "greater": test(">", ">"),
    "greater_equal": test(">=", "≥"),
    "equal": test("==", "="),
    "not_equal": test("!=", "≠"),
    "logical_and": logic("np.logical_and(<0>, <1>)", "and"),
    "logical_or": logic("np.logical_or(<0>, <1>)", "or"),
    "bitwise_and": logic("<0.> & <1.>", "and"),
    "bitwise_or": logic("<0.> | <1.>", "or"),
    "bitwise_xor": logic("<0.> ^ <1.>", "xor"),
    "logical_not": forms("np.logical_not(<0>)", "'not '<0.>", TEST),
    "invert": forms("np.invert(<0>)", "'not '<0.>", TEST),
    "inner": arithmetic.layer,
    "affine": arithmetic.layer,
    rows.OUTER: arithmetic.outer,
    rows.EINSUM: arrays.einsum,
    "inv": numpy("np.linalg.inv(<0>)", lambda w, term: raised(w, term.args[0], w(term_of(-1.0)))),
    "det_sign": forms("np.linalg.slogdet(<0>)[0]", "sign(det(<0>))"),
    "logabsdet": forms("np.linalg.slogdet(<0>)[1]", "log|det(<0>)|"),
    "fourier": _fourier,
    "part": arrays.part,
    ARRAY: arrays.array,
    "reshape": arrays.reshape,
    "transpose": arrays.transpose,
    "broadcast_to": arrays.broadcast_to,
    "index": arrays.index,
    "scatter": arrays.scatter,
    "assigned": arrays.assigned,
    "stack": arrays.joined,
    "concatenate": arrays.joined,
    "sum": arrays.total,
    **dict.fromkeys((*_REDUCTIONS, rows.MEAN, rows.PROD, rows.VAR, rows.STD), arrays.reduction),
    "argsort": arrays.along("np.argsort(<0>, <1>, kind='stable')"),
    rows.LOGSUMEXP: arrays.along("np.logaddexp.reduce(<0>, <1>)"),
    rows.SOFTMAX: arrays.along("np.exp(<0+> - np.logaddexp.reduce(<0>, <1>, keepdims=True))"),
    rows.LOG_SOFTMAX: arrays.along("(<0+> - np.logaddexp.reduce(<0>, <1>, keepdims=True))"),
    rows.NORM: arrays.norm,
    rows.ONEHOT: arrays.onehot,
    rows.CORRELATE: arrays.correlate,
    rows.POOL: arrays.pool,
    rows.UPSAMPLE: arrays.upsample,
    rows.PAD: lambda w, term: arrays.padded(w, term.args[0], term.params["widths"]),
    rows.FLIP: function("np.flip", legend="flip reverses each filter, along each of its axes."),
    rows.DILATE: function("dilate", legend="dilate puts zeros between neighbouring numbers."),
    "windows": function("windows", legend="windows lists the patches that a window slides over."),
    "overlap_add": function(
        "overlap_add", "put back", "put back adds each patch to the place that it was taken from."
    ),
}
SPELLINGS.update(_TABLE)
