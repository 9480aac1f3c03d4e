"""What the distributions share: SciPy's arguments, `loc` and `scale`, supports, and freezing."""

import functools
import inspect
import math
import pkgutil
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..engine import boxes, data_of, xp
from ..functions.elementwise import where
from ..functions.special import constant, in_float64, xlog1py, xlogy

Formula = Callable[..., Any]


class Term(NamedTuple):
    """A standard log-density, where it does not apply, and whether its parameters are allowed.

    Two factors are left out of `log`, since they may be 0: xᵃ for `rising`, which is (a, x), and
    (1 − x)ᵇ for `falling`, which is (b, x).
    """

    log: Any
    is_outside: Any = False
    is_valid: Any = True
    rising: tuple[Any, Any] | None = None
    falling: tuple[Any, Any] | None = None

    def log_density(self) -> Any:
        log = self.log + xlogy(*self.rising) if self.rising else self.log
        log = log + xlog1py(self.falling[0], -self.falling[1]) if self.falling else log
        return _finished(log, self.is_outside, self.is_valid)

    def density(self) -> Any:
        """A factor whose base is 0 stays a power: through its logarithm, the slope is 0 · ∞."""
        log, edge = self.log, 1.0
        if self.rising:
            a, x = self.rising
            log = log + where(x == 0, 0.0, xlogy(a, x))
            edge = where(x == 0, xp.power(x, a), edge)
        if self.falling:
            b, x = self.falling
            log = log + where(x == 1, 0.0, xlog1py(b, -x))
            edge = edge * where(x == 1, xp.power(1.0 - x, b), 1.0)
        rest = xp.exp(log)
        is_zero = self.is_outside | ((edge == 0) & xp.isinf(rest))  # as for thousands of trials
        return _finished(edge * rest, is_zero, self.is_valid, outside=0.0)


def method(function: Formula) -> Formula:
    """A method that is one box in a graph, and gives infinities and NaNs with no warning."""

    @functools.wraps(function)
    def entry(self: Any, *args: Any, **options: Any) -> Any:
        name, bound = f"{self.name}.{function.__name__}", functools.partial(function, self)
        with np.errstate(all="ignore"):
            return boxes.call(name, bound, args, options)

    return entry


def _named(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.stats:{name}")


class _Frozen(SimpleNamespace):
    """A record of a distribution's `name` and its `args` and `options`, which a model can hold."""

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):
            raise AttributeError(method)
        unfrozen, args, options = getattr(_named(self.name), method), self.args, self.options
        return lambda *x: unfrozen(*x, *args, **options)


class Distribution:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"ag.scipy.stats.{self.name}"

    def __reduce__(self) -> Any:
        return pkgutil.resolve_name, (f"{__package__}.stats:{self.name}",)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Old pickles hold a distribution's parts. It becomes today's one of that name."""
        present = _named(state["name"])
        self.__class__, self.__dict__ = type(present), vars(present)

    def __getattr__(self, name: str) -> Any:
        methods = ", ".join(x for x in dir(type(self)) if not x.startswith("_"))
        raise AttributeError(
            f"This distribution has {methods}, but no {name}. For plain numbers, use scipy.stats."
        )

    def __call__(self, *args: Any, **options: Any) -> SimpleNamespace:
        """The same methods with these parameters fixed, as in `norm(0, 2).logpdf(x)`."""
        return _Frozen(name=self.name, args=args, options=options)


class Tails(NamedTuple):
    """The probabilities of a standard value up to z and beyond it, as functions of (z, *shapes).

    They serve inside the `support`, and have no derivative by the shapes that are `fixed`. Their
    logarithms are given where those reach further, and their two `inverses` where we have them.
    """

    below: Formula
    above: Formula
    support: tuple[float, float] = (-math.inf, math.inf)
    fixed: tuple[str, ...] = ()
    log_below: Formula | None = None
    log_above: Formula | None = None
    inverses: tuple[Formula, ...] = ()

    def probability(self, z: Any, shapes: list[Any], is_above: bool, is_log: bool) -> Any:
        own, other = (self.above, self.below) if is_above else (self.below, self.above)
        if not is_log:
            return own(z, *shapes)
        if log := self.log_above if is_above else self.log_below:
            return log(z, *shapes)
        share = own(z, *shapes)
        return where(share < 0.5, xp.log(share), xp.log1p(-other(z, *shapes)))


def _with_parameters(formula: Formula) -> Formula:
    """A `method` with SciPy's arguments. Its formula gets them all, in order and in float64."""

    @functools.wraps(formula)
    def computed(self: "Univariate", *args: Any, **options: Any) -> Any:
        options = {"x" if key in ("k", "q") else key: x for key, x in options.items()}
        try:
            call = self._signature.bind(*args, **options)
        except TypeError as error:
            raise TypeError(f"{self.name}'s methods take {self._signature}: {error}.") from None
        call.apply_defaults()
        return in_float64(functools.partial(formula, self))(*call.arguments.values())

    return method(computed)


def _tail(name: str, doc: str) -> Formula:
    is_above, is_log = name.endswith("sf"), name.startswith("log")
    ends = (-math.inf, 0.0) if is_log else (0.0, 1.0)

    def tail(self: "Univariate", *given: Any) -> Any:
        for key, x in zip(self._signature.parameters, given, strict=True):
            if key in self._tails.fixed:
                constant(x, f"{self.name}'s tails", key)
        z, shapes, is_valid = self._standardised(*given)
        found = self._tails.probability(z, shapes, is_above, is_log)
        low, high = self._tails.support
        found = where(z <= low, ends[is_above], where(z >= high, ends[not is_above], found))
        is_valid = is_valid & self._standard(0.5, *shapes).is_valid
        return where(is_valid, found, sum(given) * math.nan)  # so that the gradients are NaN too

    tail.__name__, tail.__doc__ = name, doc
    return _with_parameters(tail)


class Univariate(Distribution):
    """`standard(z, *shapes)` gives its `Term`, and names its shape parameters."""

    _PLACING: tuple[tuple[str, float], ...]
    # From x and the parameters: z, the shape parameters, and whether the others are allowed.
    _standardised: Callable[..., tuple[Any, list[Any], Any]]

    def __init__(self, name: str, standard: Callable[..., Term], tails: Tails) -> None:
        super().__init__(name)
        self._standard, self._tails = standard, tails
        _, *shapes = inspect.signature(standard).parameters
        defaults = dict.fromkeys(["x", *shapes], inspect.Parameter.empty) | dict(self._PLACING)
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self._signature = inspect.Signature(
            [inspect.Parameter(key, kind, default=x) for key, x in defaults.items()]
        )

    cdf = _tail("cdf", "The probability of a value up to `x`.")
    logcdf = _tail("logcdf", "The logarithm of `cdf`.")
    sf = _tail("sf", "The probability of a value above `x`.")
    logsf = _tail("logsf", "The logarithm of `sf`.")


def _finished(x: Any, is_outside: Any, is_valid: Any, outside: float = -math.inf) -> Any:
    supported = x if is_outside is False else where(is_outside, outside, x)
    # Not a bare NaN, whose gradient would be 0.
    return supported if is_valid is True else where(is_valid, supported, x * math.nan)


class Continuous(Univariate):
    _PLACING = (("loc", 0), ("scale", 1))

    def _standardised(self, x: Any, *parameters: Any) -> tuple[Any, list[Any], Any]:
        *shapes, loc, scale = parameters
        return xp.divide(x - loc, scale), shapes, scale > 0

    def _term(self, x: Any, *parameters: Any) -> Term:
        z, shapes, is_valid = self._standardised(x, *parameters)
        term = self._standard(z, *shapes)
        log = term.log - xp.log(parameters[-1])
        return term._replace(log=log, is_valid=term.is_valid & is_valid)

    @_with_parameters
    def logpdf(self, x: Any, *parameters: Any) -> Any:
        """The logarithm of the density. After `x` come the shape parameters, `loc` and `scale`."""
        return self._term(x, *parameters).log_density()

    @_with_parameters
    def pdf(self, x: Any, *parameters: Any) -> Any:
        """The density."""
        term, (*_, loc, scale) = self._term(x, *parameters), parameters
        if term.rising:  # that edge does not move with the scale, however steep it is
            a = term.rising[0]
            term = term._replace(log=term.log - xlogy(a, scale), rising=(a, x - loc))
        return term._replace(is_outside=term.is_outside | xp.isinf(x)).density()


class Invertible(Continuous):
    def _quantile(self, inverse: Formula, q: Any, *parameters: Any) -> Any:
        *shapes, loc, scale = parameters
        is_valid = (q >= 0) & (q <= 1) & (scale > 0) & self._standard(0.5, *shapes).is_valid
        return _finished(loc + scale * inverse(q, *shapes), False, is_valid)

    @_with_parameters
    def ppf(self, q: Any, *parameters: Any) -> Any:
        """The quantile: the inverse of `cdf`."""
        return self._quantile(self._tails.inverses[0], q, *parameters)

    @_with_parameters
    def isf(self, q: Any, *parameters: Any) -> Any:
        """The inverse of `sf`."""
        return self._quantile(self._tails.inverses[1], q, *parameters)


Normal = Invertible  # its name in old pickles


class Discrete(Univariate):
    _PLACING = (("loc", 0),)

    def _standardised(self, x: Any, *parameters: Any) -> tuple[Any, list[Any], Any]:
        *shapes, loc = parameters
        return xp.floor(data_of(x - loc)), shapes, True

    def _term(self, k: Any, *parameters: Any) -> Term:
        *shapes, loc = parameters
        term = self._standard(k := k - loc, *shapes)
        return term._replace(is_outside=term.is_outside | (k < 0) | (xp.floor(k) < k))

    @_with_parameters
    def logpmf(self, k: Any, *parameters: Any) -> Any:
        """The logarithm of the probability of `k`. After it come the parameters and `loc`."""
        return self._term(k, *parameters).log_density()

    @_with_parameters
    def pmf(self, k: Any, *parameters: Any) -> Any:
        """The probability of `k`."""
        return self._term(k, *parameters).density()
