"""A small graph of scalars as a SymPy formula."""

import functools
import math
import re
import time
from collections.abc import Callable
from typing import Any

from ..core.graph import Node
from ..derivation import Expression
from ..engine.markers import Marker
from ..extras import import_extra
from ..ops import Kind
from .operations import row_name
from .paths import scalar_graph, symbols_of

MOST_NODES = 200
MOST_TERMS = 5000  # a node that is used twice is written out twice
MOST_LEVELS = 120  # SymPy prints by recursion
MOST_DIGITS = 4000  # SymPy works powers out exactly, and Python prints no longer whole number
TIME_LIMIT = 1.0  # seconds: each tanh around another costs SymPy several times the last

_PLAIN_NAME = re.compile(r"[^\s#$%&{}\\^~<>]+")
_SPELLED_ALIKE = "sqrt exp log sin cos tan sinh cosh tanh erf erfc erfinv erfcinv sign floor gamma"
_SPELLINGS = {
    **{name: name for name in (*_SPELLED_ALIKE.split(), "polygamma")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{f"{kind}v": f"bessel{kind}" for kind in "jyik"},
    **{"remainder": "Mod", "abs": "Abs", "ceil": "ceiling", "maximum": "Max", "minimum": "Min"},
}
# By row: `formula(sympy, *operands)`. Any other row becomes an unknown function of its name.
_FORMULAS: dict[str, Callable[..., Any]] = {
    **{row: lambda s, *xs, name=name: getattr(s, name)(*xs) for row, name in _SPELLINGS.items()},
    "add": lambda s, x, y: x + y,
    "subtract": lambda s, x, y: x - y,
    "multiply": lambda s, x, y: x * y,
    "absorbing_multiply": lambda s, x, y: x * y,
    "divide": lambda s, x, y: x / y,
    "power": lambda s, x, y: x**y,
    "negative": lambda s, x: -x,
    "floor_divide": lambda s, x, y: s.floor(x / y),
    "cbrt": lambda s, x: s.sign(x) * s.cbrt(s.Abs(x)),  # SymPy's own root of −8 is complex
    "sigmoid": lambda s, x: 1 / (1 + s.exp(-x)),
    "exp2": lambda s, x: 2**x,
    "expm1": lambda s, x: s.exp(x) - 1,
    "log2": lambda s, x: s.log(x, 2),
    "log10": lambda s, x: s.log(x, 10),
    "log1p": lambda s, x: s.log(1 + x),
    "logaddexp": lambda s, x, y: s.log(s.exp(x) + s.exp(y)),
    "hypot": lambda s, x, y: s.sqrt(x**2 + y**2),
    "gammaln": lambda s, x: s.log(s.Abs(s.gamma(x))),
    "log_ndtr": lambda s, x: s.log(s.erfc(-x / s.sqrt(2)) / 2),
    "relu": lambda s, x: s.Max(x, 0),
    "rint": lambda s, x: s.floor(x + s.S.Half),
    # The graph holds a condition's outcome, and not its formula.
    "where": lambda s, condition, x, y: y if condition == 0 else x,
    "blanked": lambda s, counts, x: s.S.Zero if counts == 0 else x,
    "tip": lambda s, is_tip, x: x,
    # These leave a single number as it is.
    **dict.fromkeys(("broadcast_to", "sum", "max", "min", "index"), lambda s, x: x),
}


def to_sympy(node: Any) -> Any:
    """`node` as a SymPy expression in the labels of its leaves. The graph may have 200 nodes.

    An untracked leaf with no label becomes its number. `where` becomes the branch that it took.
    """
    nodes = scalar_graph(node, MOST_NODES, "to_sympy").nodes
    sympy = import_extra("sympy", extra="examples", purpose="to_sympy")
    names = symbols_of(
        x for x in nodes if not x.inputs and (x.label is not None or x.requires_grad)
    )
    formulas: dict[Node, Any] = {}
    terms: dict[Node, int] = {}
    for x in nodes:
        terms[x] = 1 + sum(terms[source] for source in x.inputs)
        _check(terms[x], MOST_TERMS, "terms")

    @functools.cache
    def levels(formula: Any) -> int:
        return 1 + max(map(levels, formula.args), default=0)

    deadline = time.thread_time() + TIME_LIMIT
    for x in nodes:
        if time.thread_time() > deadline:
            raise ValueError(
                "This formula is nested too deeply for SymPy. Convert an earlier node."
            )
        if x in names:
            kind = sympy.Symbol if _PLAIN_NAME.fullmatch(names[x]) else _text_symbol(sympy)
            formulas[x] = kind(names[x])
        elif not x.inputs:
            number = float(x.data)
            is_short = abs(number) < 1e15 and (number * 1024).is_integer()
            formulas[x] = sympy.Rational(number) if is_short else sympy.Float(number)
        else:
            formulas[x] = _applied(sympy, x, [formulas[source] for source in x.inputs])
            _check(levels(formulas[x]), MOST_LEVELS, "levels of brackets")
            _check(_digits(sympy, formulas[x]), MOST_DIGITS, "digits in one number")
    return formulas[nodes[-1]]


def _check(count: float, most: int, what: str) -> None:
    if count > most:
        raise ValueError(
            f"Written out, this formula would have more than {most} {what}. "
            "Convert an earlier node."
        )


def _applied(sympy: Any, node: Node, operands: list[Any]) -> Any:
    name = node.op.name
    if node.op.kind in (Kind.COPY, Kind.REARRANGE):
        return operands[0]
    if (formula := _FORMULAS.get(row_name(node.op))) is not None:
        _check(_digits_of_powers(sympy, node, operands), MOST_DIGITS, "digits in one number")
        return formula(sympy, *operands)
    if isinstance(node.op, Marker):
        raise ValueError("A computed node's .data was overwritten. Compute it again.")
    if _PLAIN_NAME.fullmatch(name):
        return sympy.Function(name)(*operands)

    def as_latex(call: Any, printer: Any, exp: str | None = None) -> str:
        inside = ", ".join(map(printer._print, call.args))
        text = rf"{Expression.name(name).latex}\left({inside}\right)"
        return text if exp is None else f"{text}^{{{exp}}}"

    return sympy.Function(name, __dict__={"_latex": as_latex})(*operands)


def _digits(sympy: Any, formula: Any) -> float:
    """The length of the longest exact number in `formula`."""
    numbers = formula.atoms(sympy.Rational)
    return max((math.log10(max(abs(x.p), x.q)) for x in numbers), default=0.0)


def _digits_of_powers(sympy: Any, node: Node, operands: list[Any]) -> float:
    """The length of the numbers that SymPy would work out, were it to apply `node`'s operation."""
    if node.op.name == "power":
        powers = [tuple(operands)]
    elif node.op.name == "exp2":
        powers = [(sympy.Integer(2), operands[0])]
    else:  # it turns exp(c · log u) into uᶜ
        products = (x.as_coeff_Mul() for operand in operands for x in sympy.Add.make_args(operand))
        powers = [(x.args[0], c) for c, x in products if isinstance(x, sympy.log)]
    lengths = (
        _digits(sympy, base.as_independent(sympy.Symbol, as_Add=False)[0]) * abs(exponent)
        for base, exponent in powers
        if exponent.is_Rational
    )
    return float(max(lengths, default=0.0))


@functools.cache
def _text_symbol(sympy: Any) -> Any:
    """A kind of symbol that equals SymPy's own of the same name, but is mere text in LaTeX."""

    class Symbol(sympy.Symbol):  # type: ignore[misc]
        __hash__ = sympy.Symbol.__hash__

        def __eq__(self, other: object) -> bool:
            is_symbol = type(other) in (Symbol, sympy.Symbol)
            return is_symbol and self._hashable_content() == sympy.Symbol._hashable_content(other)

        def __reduce_ex__(self, protocol: Any) -> Any:
            return sympy.Symbol, (self.name,)

        def _eval_subs(self, old: Any, new: Any) -> Any:
            return new if self == old else None

        def _latex(self, printer: Any) -> str:
            return Expression.name(self.name).latex

    return Symbol
