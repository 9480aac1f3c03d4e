"""Every function that we dispatch, compiled, on integers and booleans, against NumPy."""

import contextlib
import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite.engine.operands import NUMPY_FUNCTIONS

from .calls import CALLS, SHAPES, arguments_for, names_in

# NumPy widens one byte to float16, two to float32 and more to float64. STRESS adds the rest.
DTYPES = list(map(np.dtype, ["?", "i1", "u1", "i2", "i8", "u8"]))
DTYPES += map(np.dtype, ["u2", "i4", "u4"] if os.environ.get("STRESS") else [])
UFUNCS = {x for x in NUMPY_FUNCTIONS if isinstance(x, np.ufunc) and not x.signature}
MORE = """
np.average(v, weights=v); np.average(A, 0); np.average(A, 1, v, True)[1]; np.median(v); np.mean(T)
np.mean(v, dtype=int); np.round(A); np.around(A, -1); np.amax(A); np.amin(A); np.min(A, 0)
np.any(A, 0); np.all(A, 0); np.argsort(A); np.atleast_1d(c); np.array_split(v, 3)[0]; np.real(A)
np.transpose(A); np.diagonal(A); np.take(A, [1, 2]); np.prod(v); np.astype(A, np.int8)
np.linalg.vector_norm(A); np.linalg.matmul(A, B); np.linalg.outer(v, u); np.vecdot(A, A, axis=0)
np.linalg.vecdot(A, v); np.linalg.tensordot(T, A); np.linalg.cross(v[:3], u[1:]); np.matmul(A, B)
np.multiply.reduce(A); np.maximum.reduce(A); np.minimum.reduce(A); np.add.accumulate(A)
np.add.outer(v, u); np.multiply.outer(v, u); np.divide.outer(v, u); np.maximum.outer(v, u)
np.minimum.outer(v, u); np.pad(A, 1, "mean"); np.pad(A, 1, "maximum"); np.trapezoid(v)
np.clip(A, 1, 100); np.clip(A, -1000, 1000); np.insert(v, 1, 1); np.gradient(v); np.gradient(v, u)
np.where(A, A, 1); np.select([A > 1], [A]); np.linalg.matrix_power(S, 0)
np.interp(c, [0, 1], v[:2]); np.diff(v, prepend=0); np.dot(v, 2); np.inner(v, 100)
np.stack([v[0], 100]); np.polyval([1, 2], v); np.polyval(v, 2); np.multiply.outer(v, 2)
special.betaln(A, v); special.xlogy(A, v); special.gammaln(A); special.psi(A); special.logit(A)
special.gammasgn(A); special.i0(A); special.i0e(A); special.i1(A); special.j0(A); special.j1(A)
special.k0e(A); special.k1(A); special.k1e(A); special.y0(A); special.ive(1, A); special.kv(1, A)
special.kn(1, A); special.yn(1, A); special.yv(1, A); np.fix(A); np.matrix_transpose(A)
np.argpartition(v, 0)[0]; np.unwrap(v); np.angle(A); np.imag(A); np.isreal(A); np.iscomplex(A)
np.fft.fftshift(A); np.fft.ifftshift(A); abs(np.fft.fft(A)); abs(np.fft.ifft(A)); np.fft.hfft(A)
abs(np.fft.fft2(A)); abs(np.fft.ifft2(A)); abs(np.fft.fftn(A)); abs(np.fft.ifftn(A))
abs(np.fft.rfft2(A)); abs(np.fft.rfftn(A)); abs(np.fft.ihfft(A)); np.fft.irfft(A); np.fft.irfft2(A)
np.fft.irfftn(A); np.linalg.matrix_transpose(A); np.unwrap(np.arange(4) * 5 + (v > 0), period=4)
""".strip()
WRITES = [
    "np.add.at(v.copy(), [0, 0], 1)",
    "np.subtract.at(v.copy(), [0, 0], 1)",
    "np.putmask(v.copy(), u > 1, 1)",
    "np.fill_diagonal(S.copy(), 1)",
    "np.put_along_axis(v.copy(), np.array([2]), 1, 0)",
]
# Their results are Python's own or depend on the data, so `jit` reads the numbers or refuses.
ANSWERED_BY_NUMPY = {key for key, f in NUMPY_FUNCTIONS.items() if f.__name__ == "answer"}
TEXTS = [text for text in CALLS if not text.startswith(("x.", "sp."))]
TEXTS += [text.strip() for text in MORE.replace("\n", ";").split(";")]
TEXTS += sorted(f"np.{f.__name__}({'A' if f.nin == 1 else 'A, v'})" for f in UFUNCS)


def integers(name, dtype):
    """Numbers so large that the sum of two wraps around, and small ones."""
    if name == "S":
        return np.eye(4, dtype=bool) if dtype.kind == "b" else np.array(np.eye(4) * 99 + 9, dtype)
    rng = np.random.default_rng(ord(name))
    if dtype.kind == "b":
        return np.array(rng.random(SHAPES[name]) < 0.6)
    top = np.iinfo(dtype).max
    large = rng.integers(top // 2, top, SHAPES[name], dtype)
    small = rng.integers(-5 if dtype.kind == "i" else 0, 6, SHAPES[name], dtype)
    return np.where(rng.random(SHAPES[name]) < 0.6, large, small)


def accepted(text):
    """For each dtype that NumPy takes here: the arguments, and its answer."""
    oracle = arguments_for(text, oracle=True)[0]
    for dtype in DTYPES:
        args = [integers(name, dtype) for name in names_in(text)]
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                yield args, np.asarray(oracle(*args))
        except (TypeError, ValueError, OverflowError, IndexError):
            continue


def assert_as_numpy(text, backend):
    f, cases = arguments_for(text)[0], list(accepted(text))
    assert cases
    compiled = ag.jit(lambda calls: [f(*args) for args in calls], backend=backend)
    for found, (args, right) in zip(compiled([x for x, _ in cases]), cases, strict=True):
        found, about = np.asarray(found), f"for {args[0].dtype}"
        if right.dtype.kind != "f":
            assert_array_equal(found, right, about, strict=True)
        else:
            rounding = 100 * np.finfo(right.dtype).eps
            scale = abs(right[np.isfinite(right)]).max(initial=0)
            assert_allclose(found, right, rounding, rounding * scale, err_msg=about, strict=True)


@pytest.mark.parametrize("text", TEXTS)
def test_compiled_integers_and_booleans_give_numpys_answers(text):
    assert_as_numpy(text, "numpy")


@pytest.mark.parametrize(
    "text", ["np.median(v)", "np.gradient(v)", "np.average(v, weights=v)", "np.mean(T)"]
)
def test_native_code_gives_them_too(text):
    pytest.importorskip("llvmlite", minversion="0.44")
    assert_as_numpy(text, "native")


@pytest.mark.parametrize("text", WRITES)
def test_a_compiled_write_into_integers_is_refused(text):
    args = [integers(name, np.dtype(int)) for name in names_in(text)]
    with pytest.raises(ag.JitError, match=r"Start from ag\.zeros"):
        ag.jit(arguments_for(text)[0])(*args)


def test_the_calls_reach_every_function_that_we_dispatch():
    reached = set()

    class Spy(np.ndarray):
        def __array_function__(self, function, types, args, options):
            reached.add(function)
            return getattr(function, "_implementation", function)(*args, **options)

        def __array_ufunc__(self, ufunc, method, *args, **options):
            reached.update([ufunc, ufunc.__name__] if method == "__call__" else [(ufunc, method)])
            options = {key: x for key, x in options.items() if key not in ("out", "where")}
            return np.asarray(getattr(ufunc, method)(*map(np.asarray, args), **options)).view(Spy)

    for text in TEXTS + WRITES:
        f, arrays = arguments_for(text, oracle=True)
        with np.errstate(all="ignore"), contextlib.suppress(TypeError):  # bits of floats
            f(*(x.view(Spy) for x in arrays))
    indexing = {np.ndarray.__getitem__, np.ndarray.__setitem__}
    assert set(NUMPY_FUNCTIONS) - reached - ANSWERED_BY_NUMPY - indexing == set()


SCALARS = """
np.std(v); np.linalg.norm(A); np.linalg.norm(A, 1); np.inner(v, u); np.einsum("ii", S); np.median(v)
np.mean(v, dtype=float); np.sum(v, dtype=float); np.interp(c, [0, 1], v[:2]); np.sinc(v[0])
np.nan_to_num(v[0]); np.vecdot(v, u); v[0].astype(np.int8)
""".strip()


@pytest.mark.parametrize("text", SCALARS.replace("\n", "; ").split("; "))
def test_one_number_is_a_scalar_that_adding_in_place_leaves_alone(text):
    def twice(f, *args):
        total = first = f(*args)
        total += 1
        return first, total

    (f, args), oracle = arguments_for(text), arguments_for(text, oracle=True)[0]
    found = ag.jit(lambda *args: twice(f, *args), backend="numpy")(*args)
    right = twice(oracle, *args)
    assert list(map(type, found)) == list(map(type, right))
    assert_allclose(found, right)


def test_the_mean_of_timestamps_does_not_wrap_around(backend):
    assert ag.jit(np.mean, backend=backend)(np.full(8, 17 * 10**17)) == 1.7e18


def test_the_mean_of_float16_does_not_overflow(backend):
    assert ag.jit(np.mean, backend=backend)(np.full(5000, 100, np.float16)) == 100


@pytest.mark.parametrize("mode", ["wrap", "clip"])
def test_small_integers_take_from_an_axis_that_is_longer_than_they_can_count(mode):
    taken = np.take(ag.Tensor(np.arange(300.0)), np.uint8([3, 255]), mode=mode)
    assert_array_equal(taken.data, [3, 255])


@pytest.mark.parametrize("exponent", [2, 3, 2.0, np.int64(2)], ids=repr)
def test_a_power_of_booleans_has_numpys_dtype(jit, exponent):
    def powers(mask):
        return mask**exponent, mask[0] ** exponent, np.power(mask, exponent)

    mask = np.array([True, False])
    for found, expected in zip(jit(powers)(mask), powers(mask), strict=True):
        assert_array_equal(found, expected, strict=True)
