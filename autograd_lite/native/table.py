"""How each row of the table of operations becomes native code.

An elementwise row with a `libm` name needs no entry: it calls that function of the C library.
"""

import math
import operator

from ..ops import Elementwise, Op
from ..transforms.loops import LOOP
from . import arithmetic, indexing, matrices, rounds, rules, vector_maths
from .arithmetic import ANY, BITS, INTEGERS, NUMBERS, as_booleans, as_choice, as_float, library
from .ir import FLOAT32, Vector
from .rules import Arithmetic, Rule, through_numpy

_exp, _log1p = library("exp", vector_maths.exp), library("log1p", vector_maths.log1p)


def _sigmoid(x: Vector) -> Vector:
    return vector_maths.sigmoid(x) if x.lanes > 1 else 1 / (1 + _exp(-x))


def _logaddexp(x: Vector, y: Vector) -> Vector:
    gap = x.test("==", y).choose(0, abs(x - y))  # equal infinities have no gap
    return arithmetic.maximum(x, y) + _log1p(_exp(-gap))


def _absorbing_multiply(x: Vector, y: Vector) -> Vector:
    product = x * y
    return (product.test("!=", product) & x.test("==", x) & y.test("==", y)).choose(0, product)


def _power(x: Vector, y: Vector) -> Vector:
    return library("pow", vector_maths.power if x.dtype == FLOAT32 else None)(x, y)


def _comparison(relation: str) -> Arithmetic:
    return Arithmetic(lambda x, y: x.test(relation, y), arithmetic.as_compared)


ROWS: dict[str, Rule] = {
    "add": Arithmetic(arithmetic.add, ANY),
    "subtract": Arithmetic(operator.sub, NUMBERS),
    "multiply": Arithmetic(arithmetic.multiply, ANY),
    "absorbing_multiply": Arithmetic(_absorbing_multiply),
    "divide": Arithmetic(operator.truediv),
    "negative": Arithmetic(operator.neg, NUMBERS),
    "floor_divide": Arithmetic(arithmetic.floor_divide, INTEGERS),
    "remainder": Arithmetic(arithmetic.remainder, INTEGERS),
    "abs": Arithmetic(abs, NUMBERS),
    "sign": Arithmetic(arithmetic.sign, NUMBERS),
    "relu": Arithmetic(lambda x: x.test("<=", 0).choose(0, x), NUMBERS),
    "maximum": Arithmetic(arithmetic.maximum, ANY),
    "minimum": Arithmetic(arithmetic.minimum, ANY),
    "where": rules.Choice(Vector.choose, as_choice),
    "blanked": Arithmetic(lambda counts, x: counts.choose(x, 0), as_choice),
    "tip": Arithmetic(lambda is_tip, x: x, as_choice),
    "sqrt": Arithmetic(lambda x: x.intrinsic("sqrt")),
    "floor": Arithmetic(lambda x: x.intrinsic("floor")),
    "ceil": Arithmetic(lambda x: x.intrinsic("ceil")),
    "exp": Arithmetic(_exp),
    "expm1": Arithmetic(library("expm1", vector_maths.expm1)),
    "log": Arithmetic(library("log", vector_maths.log)),
    "log1p": Arithmetic(_log1p),
    "tanh": Arithmetic(library("tanh", vector_maths.tanh)),
    "erf": Arithmetic(library("erf", vector_maths.erf)),
    "erfc": Arithmetic(library("erfc", vector_maths.erfc)),
    "power": rules.Power(_power),
    "sigmoid": Arithmetic(_sigmoid),
    "logaddexp": Arithmetic(_logaddexp),
    # Logic
    "less": _comparison("<"),
    "less_equal": _comparison("<="),
    "greater": _comparison(">"),
    "greater_equal": _comparison(">="),
    "equal": _comparison("=="),
    "not_equal": _comparison("!="),
    "isnan": Arithmetic(lambda x: x.test("!=", x), as_float),
    "isinf": Arithmetic(lambda x: abs(x).test("==", math.inf), as_float),
    "isfinite": Arithmetic(lambda x: abs(x).test("<", math.inf), as_float),
    "logical_not": Arithmetic(operator.invert, as_booleans),
    "logical_and": Arithmetic(operator.and_, as_booleans),
    "logical_or": Arithmetic(operator.or_, as_booleans),
    "invert": Arithmetic(operator.invert, BITS),
    "bitwise_and": Arithmetic(operator.and_, BITS),
    "bitwise_or": Arithmetic(operator.or_, BITS),
    "bitwise_xor": Arithmetic(operator.xor, BITS),
    "require": rules.required,
    # Copies and shapes
    **dict.fromkeys(("copy", "detach", "astype", "item"), rules.converted),
    "reshape": lambda builder, step, x: builder.reshaped(x, step.shape),
    "transpose": lambda builder, step, x: x.transposed(step.params["axes"]),
    "broadcast_to": lambda builder, step, x: x.broadcast(step.shape),
    "stack": rules.joined,
    "concatenate": rules.joined,
    "index": indexing.index,
    "scatter": indexing.scatter,
    "windows": indexing.windows,
    "overlap_add": indexing.overlap_add,
    "assigned": indexing.assigned,
    "part": rounds.part,
    # Along axes
    "sum": rules.reduced(arithmetic.add),
    "max": rules.reduced(arithmetic.maximum),
    "min": rules.reduced(arithmetic.minimum),
    "any": rules.reduced(operator.or_),
    "all": rules.reduced(operator.and_),
    "argmax": rules.place_of(arithmetic.maximum),
    "argmin": rules.place_of(arithmetic.minimum),
    # Linear algebra
    "matmul": rules.product,
    "inner": rules.inner,
    "solve": rules.if_small(matrices.solve),
    "inv": rules.if_small(matrices.inv),
    "cholesky": rules.if_small(matrices.cholesky),
    "det_sign": rules.if_small(matrices.det_sign),
    "logabsdet": rules.if_small(matrices.logabsdet),
    "solve_triangular": rules.solve_triangular,
}
# `affine` never comes here, since it is recorded as `inner` and `add`.
LEFT_TO_NUMPY = """
    gamma polygamma betaln log_ndtr stdtr gammainc gammaincc betainc betaincc ndtri erfinv erfcinv
    jv yv iv kv ive kve argsort cumsum fourier
    affine det cofactors eigh svd qr pinv expm sqrtm solve_banded sparse_matmul
"""
ROWS |= dict.fromkeys(LEFT_TO_NUMPY.split(), through_numpy)


def rule_for(op: Op) -> Rule | None:
    """None if `op` is a row that this table has forgotten."""
    if op is LOOP:
        return rounds.loop
    if not op.is_listed:
        return through_numpy  # a user's primitive, whatever its name
    if op.name not in ROWS and isinstance(op, Elementwise) and op.libm:
        return Arithmetic(library(op.libm))
    return ROWS.get(op.name)
