"""A draw from a NumPy generator, as a step that a program takes anew each time that it runs."""

from collections.abc import Sequence
from typing import Any

from .. import objects
from ..ops import Op
from ..ops.table import Params

# The methods of `Generator` and `RandomState` that give new numbers, and do nothing else.
DISTRIBUTIONS = frozenset(
    """
    beta binomial chisquare choice dirichlet exponential f gamma geometric gumbel hypergeometric
    integers laplace logistic lognormal logseries multinomial multivariate_hypergeometric
    multivariate_normal negative_binomial noncentral_chisquare noncentral_f normal pareto
    permutation permuted poisson power rand randint randn random random_sample rayleigh
    standard_cauchy standard_exponential standard_gamma standard_normal standard_t triangular
    uniform vonmises wald weibull zipf""".split()  # noqa: SIM905
)
OPERAND = object()  # stands among the arguments of a draw for the step's next operand


def _draw(*operands: Any, generator: Any, method: str, call: tuple[Sequence[Any], Any]) -> Any:
    if operands:
        remaining = iter(operands)
        leaves = (next(remaining) if x is OPERAND else x for x in objects.leaves(call))
        call = objects.rebuild(call, leaves)
    return getattr(generator, method)(*call[0], **call[1])


class _Draw(Op):
    is_pure = False

    def compute(self, args: Sequence[Any], params: Params) -> Any:
        return _draw(*args, **params)  # no arithmetic of ours needs quieting


DRAW = _Draw("draw", _draw, listed=False)
