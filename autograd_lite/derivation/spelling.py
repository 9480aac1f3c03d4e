"""The one table of how each operation is written: as NumPy, as text and as LaTeX."""

from __future__ import annotations

from typing import Any

from . import arithmetic_forms as arithmetic
from . import array_forms as arrays
from .layout import OUTER
from .numbers import PI
from .terms import ARRAY, NUMBER, Term
from .textbook import STEP
from .wholes import EINSUM, LOG_SOFTMAX, LOGSUMEXP, MEAN, NORM, ONEHOT, PROD, SOFTMAX, STD, VAR
from .writing import ATOM, CODE, POWER, SUM, TEST, Spelling, Writer, Written, by_helper

Form = str | tuple[str, int] | None


def forms(code: Form, text: Form = None, latex: Form = None, level: int = ATOM) -> Spelling:
    """A template for each notation, or one with its own level. None: a call by the row's name."""

    def spelling(w: Writer, term: Term) -> Written:
        if (form := w.pick(code, text, latex)) is None:
            return by_helper(w, term)
        template, own = (form, level) if isinstance(form, str) else form
        return w.fill(template, *term.args, level=own)

    return spelling


def function(code: str, word: str | None = None) -> Spelling:
    """A call, whose settings are keywords in the code."""

    def spelling(w: Writer, term: Term) -> Written:
        if w.notation != CODE:
            return w.call(w.word(word or term.op.name), *term.args)
        return w.call(code, *term.args, *(f"{key}={x!r}" for key, x in term.params.items()))

    return spelling


def test(code: str, text: str, latex: str) -> Spelling:
    return forms(f"<0+> {code} <1+>", f"<0+> {text} <1+>", f"<0+> {latex} <1+>", TEST)


def logic(code: str, text: str, latex: str) -> Spelling:
    return forms(code, f"<0.> {text} <1.>", f"<0.> {latex} <1.>", TEST)


_AS_IN_NUMPY = """
    cbrt log log2 log10 sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh arcsinh
    arccosh arctanh sign rint isnan isinf isfinite remainder
"""
_IN_LINALG = "solve cholesky det eigh svd qr pinv"
_IN_THE_SCOPE = """
    erf erfc gammaln polygamma log_ndtr absorbing_multiply cofactors solve_triangular expm
    sparse_matmul windows overlap_add require uniform
"""

SPELLINGS: dict[Any, Spelling] = {
    **{name: function(f"np.{name}") for name in _AS_IN_NUMPY.split()},
    **{name: function(f"np.linalg.{name}") for name in _IN_LINALG.split()},
    **dict.fromkeys(_IN_THE_SCOPE.split(), by_helper),
    **dict.fromkeys(("copy", "detach"), lambda w, term: w(term.args[0])),
    "tip": lambda w, term: w(term.args[1]),
    NUMBER: arithmetic.number,
    PI: forms("np.pi", "π", r"\pi "),
    "add": arithmetic.add,
    "subtract": arithmetic.subtract,
    "multiply": arithmetic.multiply,
    "divide": arithmetic.divide,
    "power": arithmetic.power,
    "astype": arithmetic.astype,
    "where": arithmetic.where,
    "blanked": forms("np.where(<0>, <1>, 0.0)"),
    "matmul": arithmetic.matmul,
    "negative": forms("-<0@>", "−<0@>", "-<0@>", SUM),
    "floor_divide": forms(
        "np.floor_divide(<0>, <1>)", "⌊<0*> / <1^>⌋", r"\lfloor <0*>/<1^>\rfloor "
    ),
    "floor": forms("np.floor(<0>)", "⌊<0>⌋", r"\lfloor <0>\rfloor "),
    "ceil": forms("np.ceil(<0>)", "⌈<0>⌉", r"\lceil <0>\rceil "),
    "abs": forms("np.abs(<0>)", "|<0>|", r"\left|<0>\right|"),
    "sqrt": forms("np.sqrt(<0>)", ("√<0.>", POWER), (r"\sqrt{<0>}", POWER)),
    "exp": forms("np.exp(<0>)", None, ("e^{<0>}", POWER)),
    "exp2": forms("np.exp2(<0>)", ("2^<0.>", POWER), ("2^{<0>}", POWER)),
    "expm1": forms("np.expm1(<0>)", ("exp(<0>) − 1", SUM), ("e^{<0>} - 1", SUM)),
    "log1p": forms("np.log1p(<0>)", "log(1 + <0@>)", r"\log(1 + <0@>)"),
    "logaddexp": forms(
        "np.logaddexp(<0>, <1>)", "log(exp(<0>) + exp(<1>))", r"\log(e^{<0>} + e^{<1>})"
    ),
    "sigmoid": arithmetic.sigmoid,
    "relu": forms("np.maximum(<0>, 0)"),
    STEP: forms("np.heaviside(<0>, 0.5)", "[<0> > 0]", r"\mathbf{1}[<0> > 0]"),
    "maximum": function("np.maximum", "max"),
    "minimum": function("np.minimum", "min"),
    "item": forms("np.sum(<0>)", "<0.>", "<0.>"),
    "less": test("<", "<", "<"),
    "less_equal": test("<=", "≤", r"\le"),
    "greater": test(">", ">", ">"),
    "greater_equal": test(">=", "≥", r"\ge"),
    "equal": test("==", "=", "="),
    "not_equal": test("!=", "≠", r"\ne"),
    "logical_and": logic("np.logical_and(<0>, <1>)", "and", r"\land"),
    "logical_or": logic("np.logical_or(<0>, <1>)", "or", r"\lor"),
    "bitwise_and": logic("<0.> & <1.>", "and", r"\land"),
    "bitwise_or": logic("<0.> | <1.>", "or", r"\lor"),
    "bitwise_xor": logic("<0.> ^ <1.>", "xor", r"\oplus"),
    "logical_not": forms("np.logical_not(<0>)", ("not <0.>", TEST), (r"\lnot <0.>", TEST)),
    "invert": forms("np.invert(<0>)", ("not <0.>", TEST), (r"\lnot <0.>", TEST)),
    "inner": arithmetic.layer,
    "affine": arithmetic.layer,
    OUTER: arithmetic.outer,
    EINSUM: arrays.einsum,
    "inv": forms("np.linalg.inv(<0>)", ("<0.>⁻¹", POWER), ("<0.>^{-1}", POWER)),
    "det_sign": forms("np.linalg.slogdet(<0>)[0]", "sign(det(<0>))", r"\mathrm{sign}(\det <0.>)"),
    "logabsdet": forms("np.linalg.slogdet(<0>)[1]", "log|det(<0>)|", r"\log|\det <0.>|"),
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
    **dict.fromkeys(("max", "min", "any", "all", "argmax", "argmin", "cumsum"), arrays.reduction),
    **dict.fromkeys((MEAN, PROD, VAR, STD), arrays.reduction),
    "argsort": arrays.along("np.argsort(<0>, <1>, kind='stable')"),
    LOGSUMEXP: arrays.along("np.logaddexp.reduce(<0>, <1>)"),
    SOFTMAX: arrays.along("np.exp(<0+> - np.logaddexp.reduce(<0>, <1>, keepdims=True))"),
    LOG_SOFTMAX: arrays.along("(<0+> - np.logaddexp.reduce(<0>, <1>, keepdims=True))"),
    NORM: arrays.norm,
    ONEHOT: arrays.onehot,
}
