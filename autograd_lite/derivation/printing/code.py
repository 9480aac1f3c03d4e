"""Terms as NumPy."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ops import Op, elementwise
from ...reading.pieces import is_round
from ..terms.rows import SOURCES, tiled
from ..terms.tree import NUMBER, Name, Shape, Term, symbol, verbatim
from .forms import CODE
from .writer import Writer, Written, axes_of, shortest, turns_of

_IN_LINALG = ("solve", "inv", "cholesky", "det", "eigh", "svd", "qr", "pinv")
_SETTINGS = ("size", "stride", "dilation", "shape", "lower")  # what a reader wants to see in a call


class Code(Writer):
    """Without `ties`, the code is for this graph's numbers alone, of which none lies on a step.
    `like` is the data whose gradient is being written, and lends it its shape.
    """

    ties = True
    like: Term | None = None
    FORMS = CODE

    @property
    def sources(self) -> list[str]:
        """The functions that it has called, and has to define."""
        names = {row: self._helper(row, row) for row in self.used if row in SOURCES}
        return [SOURCES[row].replace(row, self.name(x).text, 1) for row, x in names.items()]

    def _helper(self, key: Any, text: str) -> Name:
        return self.identifiers.helpers.setdefault(key, Name(text))

    def scope(self) -> dict[str, Any]:
        """Copies, so that the code cannot reach the graph. NumPy's floats may be divided by 0."""
        return {"np": np} | {self.identifiers.code(x): _copy(y) for x, y in self.read.items()}

    def name(self, name: Name) -> Written:
        return Written(self.at(self.identifiers.code(name.variable), name))

    def called(self, term: Term, *args: Term) -> Written:
        """NumPy's function or method, or one that the code defines, or else one in the scope."""
        row, params = term.row, dict(term.params)
        if "axis" in params and hasattr(np.ndarray, row):
            return self.fill(f"<0.>.{row}(<1>)", self.as_array(*args), ", ".join(_keywords(term)))
        if row in _IN_LINALG:
            function = f"np.linalg.{row}"
        elif row == "einsum" or (isinstance(getattr(np, row, None), np.ufunc) and not params):
            function = f"np.{row}"
        elif row in SOURCES:
            function = self.name(self._helper(row, row)).text
        else:
            hidden = {key: params.pop(key) for key in term.params if key not in _SETTINGS}
            name = self._helper((term.op, repr(hidden)), term.op.name)
            function = self(symbol(name, functools.partial(_run, term.op, **hidden))).text
        letters = [f'"{params.pop("letters")}"'] if "letters" in params else []
        parts: Any = (*letters, *args) if row == "einsum" else (*args, *letters)
        return self.call(function, *parts, *(f"{key}={x!r}" for key, x in params.items()))

    def settings(self, term: Term) -> str:
        """A function's axis must always be given."""
        if "axis" not in term.params:
            return super().settings(term)
        every = "axis=0" if term.args[0].ndim == 1 else "axis=None"
        return ", ".join([every, *_keywords(term)] if axes_of(term) is None else _keywords(term))

    def shape(self, shape: Shape) -> str:
        if self.like is not None and self.like.shape == shape != ():
            return f"{self(self.like).text}.shape"
        return str(shape)

    def digits(self, number: float) -> Written:
        return Written(self.trimmed(repr(number)) if math.isfinite(number) else f"np.{number}")

    def as_float(self, term: Term) -> Written:
        """`term`, with 2.0 for 2 where the code would otherwise make integers."""
        written = self(term)
        is_whole = isinstance(term.data, float) and written.text.lstrip("-").isdigit()
        return written._replace(text=f"{written.text}.0") if is_whole else written

    def as_array(self, x: Term) -> Written:
        """One number may be a Python float, which has no methods."""
        return self(x) if x.shape else self.call("np.asarray", x)

    def operands(self, term: Term) -> Sequence[Written]:
        """In arithmetic beside floats, booleans and integers need no cast."""
        if not term.is_a("add", "subtract", "multiply", "divide", "matmul"):
            return super().operands(term)
        x, y = (self._meant(x) if self.is_inline(x, "step") else x for x in term.args)
        if x.dtype.kind == y.dtype.kind == "f":
            if self.is_inline(y, "astype"):
                return self.as_float(x), self(*y.args)
            # On the left of a product, they might find themselves behind a minus sign.
            is_sum = term.is_a("add", "subtract")
            if self.is_inline(x, "astype") and (is_sum or x.args[0].dtype == np.int64):
                return self(*x.args), self.as_float(y)
        return self(x), self(y)

    def _meant(self, step: Term) -> Term:
        """Only the code for other numbers needs the half at a step's edge."""
        return step if self.ties else (step.args[0] > 0.0).in_floats

    def on_step(self, term: Term, x: Term) -> Written:
        return self.call("np.heaviside", x, "0.5") if self.ties else self(self._meant(term))

    def on_astype(self, term: Term, x: Term) -> Written:
        if term.dtype == np.float64:
            return self.fill("<0.>.astype(float)" if x.shape else "float(<0>)", x)
        return self.fill(f"np.asarray(<0>).astype(np.{term.dtype})", x)

    def on_multiply(self, term: Term, x: Term, y: Term) -> Written:
        return self.product(term, " * ", *self.operands(term))

    def on_power(self, term: Term, x: Term, y: Term) -> Written:
        base, exponent = self(x), self(y)
        is_bare = y.op is NUMBER and is_round(y.data)
        is_tight = base.text.isidentifier() and (is_bare or exponent.text.isidentifier())
        template = f"<0.>{'**' if is_tight else ' ** '}{'<1>' if is_bare else '<1.>'}"
        return self.fill(template, base, exponent)

    def on_sigmoid(self, term: Term, x: Term) -> Written:
        negated = verbatim(elementwise.negative, (x,))
        exponent = self(*x.args) if self.is_inline(x, "negative") else self.spelled(negated)
        return self.fill("1 / (1 + np.exp(<0>))", exponent)

    def on_where(self, term: Term, condition: Term, x: Term, y: Term) -> Written:
        return self.call("np.where", condition, self.as_float(x).text if y.op is NUMBER else x, y)

    def transposed(self, x: Term) -> Written:
        return self.fill("<0.>.T" if x.ndim == 2 else "<0.>.mT", x)

    def permuted(self, x: Term, axes: Shape) -> Written:
        return self.fill(f"<0.>.transpose{axes}", x)

    def on_index(self, term: Term, x: Term, *arrays: Term) -> Written:
        return self.fill("<0.>[<1>]", self.as_array(x), self.settings(term))

    def reshaped(self, term: Term, x: Term) -> Written:
        is_data = x.is_read and not x.name.variable.of  # whose shape is a gradient's only by chance
        sizes = str(term.shape) if is_data else self.shape(term.shape)
        if not x.shape:
            return self.call("np.reshape", x, sizes)
        return self.fill(
            "<0.>.reshape(<1>)" if term.shape else "<0.>.item()", x, sizes.strip("(,)")
        )

    def repeated(self, term: Term, x: Term) -> Written:
        if x.is_number(0) and x.dtype.kind == "f":
            return self.call("np.zeros", self.shape(term.shape))
        return self.call("np.full", self.shape(term.shape), self.as_float(x).text)

    def on_stack(self, term: Term, *parts: Term) -> Written:
        listed = self.listed(*parts)
        if turns := turns_of(parts):
            span = f"range({min(turns)}, {max(turns) + 1})".replace("(0, ", "(")
            whole = self.name(parts[0].name.variable).text
            t = "k" if whole == "t" else "t"
            listed = f"{whole}[{t}] for {t} in {f'reversed({span})' if turns.step < 0 else span}"
        return Written(f"np.{term.row}([{listed}], axis={term.params['axis']})")

    def on_pad(self, term: Term, x: Term) -> Written:
        return self.call("np.pad", x, str(shortest(term.params["widths"], term.params["widths"])))

    def on_norm(self, term: Term, x: Term) -> Written:
        function = "vector_norm" if len(axes_of(term) or ()) > 2 else "norm"
        return self.call(f"np.linalg.{function}", x, *_keywords(term))

    def on_onehot(self, term: Term, labels: Term) -> Written:
        column = ("<0+>", "<0.>[:, None]", "<0.>[..., None]")[min(labels.ndim, 2)]
        return self.fill(f"{column} == <1>", labels, f"np.arange({term.params['count']})")

    def on_pool(self, term: Term, x: Term) -> Written:
        shape, axes = tiled(x.shape, term.params["size"])
        return self.fill(f"<0.>.reshape{tuple(shape)}.{term.params['how']}(axis={axes})", x)

    def on_upsample(self, term: Term, x: Term) -> Written:
        repeats = (f".repeat({n}, axis={i})" for i, n in enumerate(term.params["size"]) if n > 1)
        return self.fill(f"<0.>{''.join(repeats)}", x)

    def on_store(self, term: Term, *first: Term) -> Written:
        return self.fill("{-1: <0>}" if first else "{}", *first)

    def on_literal(self, term: Term) -> Written:
        return self.call("np.array", repr(np.asarray(term.data).tolist()))

    def on_word(self, term: Term, *args: Term) -> Written:
        return self.call(term.params["text"], *args) if args else Written(term.params["text"])


def _keywords(term: Term) -> list[str]:
    axes = axes_of(term)
    found = [] if axes is None else [f"axis={axes[0] if len(axes) == 1 else axes}"]
    return found + [f"{k}={term.params[k]}" for k in ("ddof", "keepdims") if term.params.get(k)]


def _copy(x: Any) -> Any:
    if isinstance(x, dict):
        items = {key: _copy(x[key]) for key in sorted(x)}
        return list(items.values()) if list(items) == list(range(len(items))) else items
    return x if callable(x) else np.array(x)[()]


def _run(op: Op, /, *args: Any, **params: Any) -> Any:
    return op.compute([x.item() if type(x) is np.float64 else x for x in args], params)
