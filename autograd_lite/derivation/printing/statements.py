"""One line as statements, of which a scatter, an assignment or a long sum takes several."""

import numpy as np

from ...ops.shapes import INDEX_ARRAY
from ..terms.tree import NUMBER, Name, Term
from .code import Code
from .writer import Summand

_WIDTH = 92
# These give a new array, which later statements may add to.
_FRESH = ("add", "subtract", "multiply", "divide", "negative", "matmul", "sum", "where")


def statements(w: Code, name: Name, formula: Term, *, adds: bool) -> list[str]:
    target = w.name(name).text
    start = f"{target} {'+=' if adds else '='} "
    if w.lines.get(formula, name) is not name or (adds and formula.is_a("assigned")):
        return [start + w(formula).text]
    if formula.is_a("assigned"):
        x, value, *_ = formula.args
        is_new = w.is_inline(x, "broadcast_to") and x.unspread.size < x.size
        blank = w(x) if is_new else w.fill("<0.>.copy()" if x.shape else "np.array(<0>)", x)
        return [start + blank.text, f"{target}[{w.settings(formula)}] = {w(value).text}"]
    parts = w.summands(formula)
    scatters = {x for _, x in parts if x.is_a("scatter") and (x not in w.lines or x is formula)}
    is_short = len(parts) < 3 and not scatters
    rows = [] if is_short else w.wrapped([x for x in parts if x[1] not in scatters], _WIDTH)
    if len(rows) < 2 and not scatters:
        return [start + (w.as_float(formula) if formula.op is NUMBER else w.spelled(formula)).text]
    found = [f"{target} += {w.summed(row)}" for row in rows]
    if not adds and rows and _is_new(w, rows[0], formula) and (formula.shape or not scatters):
        found[0] = start + w.summed(rows[0])
    elif not adds and w.like is not None and w.like.shape == formula.shape:
        found.insert(0, start + w.call("np.zeros_like", w.like).text)
    elif not adds:
        found.insert(0, f"{start}np.zeros({formula.shape})")
    return found + [_scattered(w, target, sign, x) for sign, x in parts if x in scatters]


def _is_new(w: Code, row: list[Summand], whole: Term) -> bool:
    """Whether a row is certain to give a new array, in the shape of the whole sum."""
    is_fresh = len(row) > 1 or row[0][0] != "+" or w.is_inline(row[0][1], *_FRESH)
    return is_fresh and np.broadcast_shapes(*(x.shape for _, x in row)) == whole.shape


def _scattered(w: Code, target: str, sign: str, scatter: Term) -> str:
    (x, *arrays), key, place = scatter.args, scatter.params["key"], w.settings(scatter)
    if all(array.dtype.kind == "b" for array in arrays):
        return f"{target}[{place}] {w.plain(sign)}= {w(x).text}"
    if any(part is not INDEX_ARRAY for part in key):
        place = f"np.s_[{place}]"
    elif len(key) > 1:
        place = f"({place})"
    return f"np.{'add' if sign == '+' else 'subtract'}.at({target}, {place}, {w(x).text})"
