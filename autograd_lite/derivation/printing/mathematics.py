"""Terms as mathematics, in any of its notations."""

import math
import re
from collections.abc import Sequence

from ..terms.tree import NUMBER, Name, Term, term_of
from .forms import MATHEMATICS
from .writer import ATOM, POWER, PRODUCT, SUM, TEST, Writer, Written, axes_of, shortest, turns_of

_RAISED = str.maketrans("−0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# What cannot follow a number with nothing between them, in any notation.
_LIKE_A_NUMBER = re.compile(r"\d|\\mathbf|\\frac|(<m\w+>)*<m(n|frac)>")
_WORDS = {"maximum": "max", "minimum": "min", "overlap_add": "put back"}
_FENCES = {"abs": "||", "floor": "⌊⌋", "ceil": "⌈⌉", "norm": "‖‖"}
_CONVOLUTION = "⋆ is a convolution: it slides its right side over its left, and sums the products."
# What a student may not know, by the row or by the word for it.
_LEGEND = {
    "scatter": "added at [i] means an array of zeros, to which that is added at the place i.",
    "repeat": "repeat copies a number or an array until it fills that shape.",
    "pad": "pad puts so many zeros around an array.",
    "onehot": "onehot gives each label a row of zeros, with a 1 in the label's place.",
    "correlate": _CONVOLUTION,
    "flip": "flip reverses each filter, along each of its axes.",
    "dilate": "dilate puts zeros between neighbouring numbers.",
    "windows": "windows lists the patches that a window slides over.",
    "overlap_add": "put back adds each patch to the place that it was taken from.",
    "maxpool": "maxpool takes the largest number of each window.",
    "meanpool": "meanpool takes the mean of each window.",
    "sumpool": "sumpool takes the sum of each window.",
    "upsample": "upsample repeats each number over its whole window.",
    "fourier": "fft and ifft are NumPy's. A last axis holds the real and the imaginary part.",
    "absorbing": "Here 0 times anything is 0, even times ∞.",
}


class Mathematics(Writer):
    """Its `legend` explains the unusual signs that it has written."""

    FORMS = MATHEMATICS

    @property
    def legend(self) -> list[str]:
        return [_LEGEND[x] for x in self.used if x in _LEGEND]

    def name(self, name: Name) -> Written:
        notation, whole = self.notation, name.variable
        if whole.of is None:
            text = self.at(notation.name(self.identifiers.text(whole)), name)
            return Written(text, POWER if re.search(r"\^|<msu(bsu)?p", text) else ATOM)
        of = self.name(whole.of if name.at is None else whole.of.item(name.at)).text
        return Written(notation.lowered(notation.name("δ"), of) if self.typeset else f"δ{of}")

    def called(self, term: Term, *args: Term) -> Written:
        below = self._axes(axes_of(term)) if term.row else ""
        if term.row in _FENCES:
            text = self.notation.fenced(self(*args).text, _FENCES[term.row])
            return Written(self.notation.lowered(text, below) if below else text)
        word = term.op.name if term.row or term.op.name.isidentifier() else repr(term.op.name)
        ddof = [self.plain(f"ddof={term.params['ddof']}")] if term.params.get("ddof") else []
        return self.call(_WORDS.get(term.row, word), *args, *ddof, below=below)

    def _axes(self, axes: Sequence[int] | None) -> str:
        if axes is None:
            return ""
        words = f"{'axis' if len(axes) == 1 else 'axes'} {', '.join(map(str, axes)) or 'none'}"
        return self.plain(f"'{words}'")

    def digits(self, number: float) -> Written:
        if not math.isfinite(number):
            return self.fill("∞" if number > 0 else "NaN")
        return self._number(
            self.trimmed(f"{number:.9g}" if type(number) is float else f"{number:d}")
        )

    def _number(self, text: str) -> Written:
        level = SUM if text[0] in "-−" else PRODUCT if "e" in text and self.typeset else ATOM
        return Written(self.typeset.number(text) if self.typeset else text, level)

    def on_literal(self, term: Term) -> Written:
        """The digits of a number or the rows of a matrix, as the caller gave them, or a shape."""
        if (shown := term.params["shown"]) is None:
            sizes = "×".join(map(str, term.shape))
            return self.fill(f"⟨{sizes}⟩") if sizes else self(term_of(term.data))
        if isinstance(shown, str):
            written = self._number(shown)
            return written._replace(level=min(written.level, POWER)) if "e" in shown else written
        return Written(self.notation.matrix([[self._number(x).text for x in row] for row in shown]))

    def indicator(self, test: Written) -> Written:
        """1 where a test holds, and 0 elsewhere."""
        return self.fill("𝟏[<0>]" if self.typeset else "[<0>]", test) if test.level < SUM else test

    def on_astype(self, term: Term, x: Term) -> Written:
        return self.indicator(self(x)) if x.dtype.kind == "b" else self(x)

    def on_step(self, term: Term, x: Term) -> Written:
        return self((x > 0.0).in_floats)

    def on_multiply(self, term: Term, x: Term, y: Term) -> Written:
        left, right = self.operands(term)
        if not self.typeset and " / " in left.text and not x.is_a("multiply"):
            left = self.fill("<0.>", left)
        is_bare = x.op is NUMBER and y.op is not NUMBER and not _LIKE_A_NUMBER.match(right.text)
        sign = " × " if _has_digits(x) or _has_digits(y) else " " if is_bare else " · "
        return self.product(term, " ⊙ " if x.shape and y.shape else sign, left, right)

    def on_absorbing_multiply(self, term: Term, x: Term, y: Term) -> Written:
        self.used["" if x.is_finite and y.is_finite else "absorbing"] = None
        return self.on_multiply(term, x, y)

    def over(self, top: Written, bottom: Written) -> Written:
        return Written(self.notation.fraction(top.text, bottom.text), POWER)

    def on_partial(self, term: Term | None, of: Term | Written, by: Term | Written) -> Written:
        return self.over(self.fill("∂<0^>", of), self.fill("∂<0^>", by))

    def on_divide(self, term: Term, x: Term, y: Term) -> Written:
        """Typeset, a long formula over a number is that fraction times the formula."""
        if not self.typeset:
            return super().on_divide(term, x, y)
        top, rest = x.args if x.is_a("multiply") and x.args[0].op is NUMBER else (term_of(1.0), x)
        first = rest
        while self.is_inline(first, "multiply"):
            first = first.args[0]
        is_long = x.weight and x not in self.lines and not _has_digits(rest)
        if y.op is NUMBER and is_long and first.op is not NUMBER:
            return self.fill("<0> <1@>", self.over(self(top), self(y)), rest)
        return self.over(self(x), self(y))

    def raised(self, base: Term | Written, exponent: Written) -> Written:
        text = self.fill("<0.>", base).text
        if self.typeset:
            return Written(self.typeset.scripts(text, exponent.text, ""), POWER)
        if not re.fullmatch(r"−?\d+", exponent.text):
            return self.fill("<0>^<1.>", text, exponent)
        text = f"({text})" if text[-1] in "⁰¹²³⁴⁵⁶⁷⁸⁹⁾ᵀ" else text
        return Written(text + exponent.text.translate(_RAISED), POWER)

    def on_power(self, term: Term, x: Term, y: Term) -> Written:
        return self.raised(x, self(y))

    def on_exp2(self, term: Term, x: Term) -> Written:
        return self.raised(term_of(2.0), self(x))

    def on_inv(self, term: Term, x: Term) -> Written:
        return self.raised(x, self(term_of(-1.0)))

    def on_exp(self, term: Term, x: Term) -> Written:
        if self.typeset:
            return self.raised(Written(self.typeset.italic("e")), self(x))
        return self.call("exp", x)

    def on_expm1(self, term: Term, x: Term) -> Written:
        return self.fill("<0> − 1", self.on_exp(term, x))

    def on_log1p(self, term: Term, x: Term) -> Written:
        return self.call("log", self.fill("1 + <0@>", x).text)

    def on_logaddexp(self, term: Term, *args: Term) -> Written:
        x, y = (self.plain(1) if x.is_number(0) else self.on_exp(term, x) for x in args)
        return self.call("log", self.fill("<0> + <1>", x, y).text)

    def on_sqrt(self, term: Term, x: Term) -> Written:
        if self.typeset:
            return Written(self.typeset.root(self(x).text), POWER)
        return self.fill("√<0.>", x)

    def on_where(self, term: Term, condition: Term, x: Term, y: Term) -> Written:
        if not self.typeset:
            return self.fill("<1+> if <0>, else <2+>", condition, x, y)
        cases = (x, self.fill("'if '<0>", condition)), (y, self.fill("'otherwise'"))
        return Written(self.typeset.matrix([(self(x).text, a.text) for x, a in cases], "{ "), TEST)

    def transposed(self, x: Term) -> Written:
        return self.raised(x, self.fill("⊤")) if self.typeset else self.fill("<0.>ᵀ", x)

    def permuted(self, x: Term, axes: Sequence[int]) -> Written:
        return self.call("transpose", x, self.plain(axes))

    def on_matmul(self, term: Term, a: Term, b: Term) -> Written:
        if a.ndim == 1:
            return self.fill("<0^> <1^>", self.transposed(a), b)
        return super().on_matmul(term, a, b)

    def on_outer(self, term: Term, a: Term, b: Term) -> Written:
        return self.fill("<0^> <1^>", a, self.transposed(b))

    def on_index(self, term: Term, x: Term, *arrays: Term) -> Written:
        return self.fill("<0>[<1>]" if x.is_read else "<0.>[<1>]", x, self.settings(term))

    def reshaped(self, term: Term, x: Term) -> Written:
        return self.call("reshape", x, self.plain(term.shape)) if term.shape else self(x)

    def repeated(self, term: Term, x: Term) -> Written:
        self.used["repeat"] = None
        return self.call("repeat", x, self.plain(str(term.shape).replace(",)", ")")))

    def on_stack(self, term: Term, *parts: Term) -> Written:
        shown = (parts[0], self.plain("…"), parts[-1]) if turns_of(parts) else parts
        return self.call(term.row, *shown, below=self._axes([term.params["axis"]]))

    def on_sum(self, term: Term, x: Term) -> Written:
        sign, below = self.plain("∑" if self.typeset else "Σ"), self._axes(axes_of(term))
        return self.fill("<0> <1^>", self.notation.lowered(sign, below) if below else sign, x)

    def on_einsum(self, term: Term, first: Term, *others: Term) -> Written:
        letters = term.params["letters"].replace("->", "→")
        return self.call("einsum", self.fill(f"{letters}; <0>", first).text, *others)

    def on_pad(self, term: Term, x: Term) -> Written:
        widths = term.params["widths"]
        return self.call("pad", x, self.plain(shortest(widths, [*filter(any, widths)] or widths)))

    def on_pool(self, term: Term, x: Term) -> Written:
        self.used[word := f"{term.params['how']}pool"] = None
        return self.call(word, x)

    def on_fourier(self, term: Term, x: Term) -> Written:
        axes, norm = term.params["axes"], term.params["norm"]
        settings = [] if axes == (-1,) else [f"axes {' '.join(map(str, axes))}"]
        settings += [] if norm == "backward" else [f"norm {norm}"]
        below = self.notation.word(", ".join(settings)) if settings else ""
        return self.call("ifft" if term.params["inverse"] else "fft", x, below=below)


def _has_digits(term: Term) -> bool:
    return term.is_a("literal") or (0 < term.weight < 20 and any(map(_has_digits, term.args[:2])))
