"""Complex functions against NumPy's numbers and PyTorch's gradients."""

import itertools
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag

# z and w are complex vectors, M and Q complex matrices, v and A real ones. K is a plain constant.
SHAPES = {"z": (4,), "w": (4,), "M": (3, 4), "Q": (4, 4), "v": (4,), "A": (3, 4)}
UNARY = """exp log sqrt sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh
log1p expm1 log2 log10 square reciprocal conj abs angle real imag negative""".split()  # noqa: SIM905
SHARED = """
z + w; z - v; v - z; M * z; M / w; v / z; z / v; 2 / z; v * 1j; (2 - 1j) * v; v / (1 + 2j); v + K
K * v; K / z; z**2; z**5; z**-3; z**0; z**0.3; z**w; 2**z; v**z; z**v; np.exp(1j * v); -z
M @ Q; A @ z; z @ A.T; A @ K; K @ Q; M.sum(); M.sum(0); M.mean(1); M.prod(1); z.cumsum(0)
M.cumprod(1); M.T; M.reshape(2, 6); M[1:, ::2]; M[[0, 0, 2], 1]; np.where(v > 0, z, v * w)
np.where(v > 0, v, 1j); np.stack([z, w]); np.concatenate([z, v, K]); np.outer(z, w); np.vdot(z, w)
np.kron(z, M); np.einsum("ij,jk,k->i", M, Q, z); np.trace(Q); np.diag(z); np.roll(M, 1, 1)
np.linalg.norm(M); np.linalg.norm(z, 1); np.linalg.norm(M, 2, 1); np.linalg.norm(M, np.inf)
np.linalg.solve(Q, z); np.linalg.inv(Q); np.linalg.matrix_power(Q, 3); np.tril(Q); np.diff(M)
np.fft.fft(z); np.fft.fft(v); np.fft.ifft(M, 7, 0); np.fft.fft(M, 3, -1, "ortho"); np.fft.fft2(A)
np.fft.ifft2(M, (2, 5), (1, 0), "forward"); np.fft.fftn(M); np.fft.ifftn(A); np.fft.rfft(v)
np.fft.rfft(A, 5, 0); np.fft.irfft(z); np.fft.irfft(M, 9, 1, "ortho"); np.fft.irfft(z, 3)
np.fft.rfft2(A); np.fft.irfft2(M); np.fft.rfftn(A, (5, 3), (1, 0)); np.fft.hfft(z); np.fft.ihfft(v)
np.fft.irfftn(M, (4, 5), (0, 1), "forward"); np.fft.fftshift(M); np.fft.ifftshift(A, 0)
"""
NUMPYS_OWN = """
np.vdot(v, z); np.vdot(K, v); np.dot(v, K); np.correlate(v, z, "full"); np.convolve(z, w[:2])
np.vecdot(M, z); np.var(M, 0, ddof=1); M.std(); np.sign(z); np.exp2(z); np.polyval(z, M)
np.pad(z, 2, constant_values=1 + 2j); np.pad(z, 1, constant_values=3); np.diff(z, 1, 0, v)
np.block([[M], [v]]); np.append(v, z); np.split(z, 2)[1]; np.trapezoid(z, v); np.tile(z, 2)
np.average(M, 1, v * v); np.multiply.outer(v, z); np.angle(v); v.imag + v; np.angle(z, True) / 90
v.astype(z.dtype) * z; np.linalg.vector_norm(M, axis=0); M.conj().mT; np.stack([v, K]); z * (v > 0)
z.prod(); z[:3].prod(keepdims=True); z * [1, 2j, 3, 4]; np.fft.fftn(M, axes=[1]); z ** np.arange(4)
np.sum(M, 0, M.dtype); np.where(z * (v > 0), v, z); np.tile(A=z, reps=2); np.dot(a=z, b=w)
np.rollaxis(M, 1, start=0); np.linspace(start=v, stop=z, num=3)
"""
SHARED, NUMPYS_OWN = (
    [x.strip() for x in re.split("[;\n]", s.strip())] for s in (SHARED, NUMPYS_OWN)
)
SHARED += [f"np.{name}(2 * M)" for name in UNARY]
CALLS = SHARED + NUMPYS_OWN


def call(text, dtype=np.complex128, module=np, constant=np.asarray):
    rng, numbers = np.random.default_rng(0), {}
    for name, shape in (SHAPES | {"K": (4,)}).items():
        z = (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(dtype) / 2
        numbers[name] = z.real.copy() if name in "vA" else z
    names = [name for name in SHAPES if re.search(rf"(?<![.\w\"]){name}\b", text)]
    f = eval(f"lambda {', '.join(names)}: {text}", {"np": module, "K": constant(numbers["K"])})
    return f, [numbers[name] for name in names]


def loss_of(f):
    def loss(*args):
        y = f(*args)
        return ((y - 0.3) * (y + 0.2j) * (1 + 2j)).real.sum()

    return loss


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("text", CALLS)
def test_values_and_dtypes_are_numpys(text, dtype):
    f, args = call(text, dtype)
    found, expected = f(*map(ag.Tensor, args)), f(*args)
    assert type(found) is (ag.Complex if np.iscomplexobj(expected) else ag.Tensor)
    tolerance = 50 * np.finfo(dtype).eps
    assert_allclose(found.data, expected, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("text", SHARED)
def test_gradients_are_pytorchs(text):
    torch = pytest.importorskip("torch")
    f, args = call(text, module=torch, constant=torch.tensor)
    if text == "A @ z" or text.startswith(("z @ A", "A @ K")):
        f, args = call(text.replace("A", "(A + 0j)"), module=torch, constant=torch.tensor)
    theirs, ours = (
        [kind(x, requires_grad=True) for x in args] for kind in (torch.tensor, ag.Tensor)
    )
    loss_of(f)(*theirs).backward()
    loss_of(call(text)[0])(*ours).backward()
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found.grad, expected.grad.resolve_conj().numpy(), 1e-10, 1e-12, strict=True)


@pytest.mark.parametrize("text", NUMPYS_OWN)
def test_other_gradients_are_central_differences(text):
    f, args = call(text)
    assert ag.gradcheck(loss_of(f), *args).max_error < 1e-5


@pytest.mark.parametrize("name", [*UNARY[:17], "angle"])
def test_second_derivatives_are_central_differences(name):
    points = np.array([0.4 + 0.7j, -1.5 - 0.8j])
    assert ag.gradcheck(ag.grad(loss_of(getattr(np, name))), points).max_error < 1e-5


@pytest.mark.parametrize("text", CALLS[::7])
def test_vmap_and_jit_give_the_eager_gradients(text):
    f, args = call(text)
    both = ag.value_and_grad(loss_of(f), tuple(range(len(args))))
    batch = [np.stack([x, 0.7 * x]) for x in args]
    values, gradients = ag.vmap(both)(*batch)
    compiled = ag.jit(both, backend="numpy")
    for i in range(2):
        sample = [x[i] for x in batch]
        value, gradient = both(*sample)
        for found in (compiled(*sample), (values[i], [g[i] for g in gradients])):
            assert_allclose(
                np.hstack([found[0], *map(np.ravel, found[1])]),
                np.hstack([value, *map(np.ravel, gradient)]),
                1e-10,
                1e-12,
            )


def grid(*numbers):
    signed = [sign * x for x in numbers for sign in (1, -1)]
    return np.array([complex(x, y) for x, y in itertools.product(signed, repeat=2)])


@pytest.mark.parametrize("name", UNARY)
def test_the_side_of_a_branch_cut_is_numpys(name):
    z = grid(0.0, 0.5, 3.0)
    z = z[z != 0]
    assert_allclose(getattr(np, name)(ag.Tensor(z)).data, getattr(np, name)(z), 1e-13, 1e-15)


@pytest.mark.parametrize("text", ["-1 * z", "z - 0j", "z.real - 0j", "z / -2", "z * z", "1 / z"])
def test_arithmetic_leaves_a_number_on_numpys_side_of_a_cut(text):
    z, f = grid(0.0, 2.0), eval(f"lambda z: np.sqrt({text})")
    z = z[z != 0]
    assert_allclose(f(ag.Tensor(z)).data, f(z), 1e-13)


def test_on_a_cut_the_slope_is_that_of_its_side():
    z = np.array([complex(-4, 0.0), complex(-4, -0.0), 2j, 4])
    for direction in (1, 1j):
        _, slope = ag.jvp(np.sqrt, (z,), (np.full(4, direction),))
        assert_allclose(slope, direction / (2 * np.sqrt(z)))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize(
    "text", ["z / z.conj()", "abs(z)", "np.sqrt(z)", "np.log(z)", "np.tanh(z)"]
)
def test_the_largest_and_smallest_numbers_do_not_overflow(text, dtype):
    limits, f = np.finfo(dtype), eval(f"lambda z: {text}")
    z = (np.array([limits.max / 8, limits.tiny * 8], float) * (3 - 4j)).astype(dtype)
    with np.errstate(all="ignore"):
        assert_allclose(f(ag.Tensor(z)).data, f(z), 20 * limits.eps, strict=True)


def test_zero_has_its_powers_and_a_gradient_of_its_length_and_angle():
    zero, exponents = np.zeros(4, complex), np.array([0, 1, 2, 2.5])
    assert_allclose(
        ag.jvp(lambda z: z**exponents, (zero,), (zero + 1,)), [[1, 0, 0, 0], [0, 1, 0, 0]]
    )
    assert not ag.grad(lambda z: np.sum(abs(z) + np.angle(z)))(zero).any()
    assert not np.sqrt(ag.Tensor(zero)).data.any()


def test_a_real_signals_first_and_middle_frequencies_are_exactly_real():
    for n in (6, 106, 2018):
        x = np.random.default_rng(n).normal(size=n) - 1
        assert_allclose(np.angle(np.fft.rfft(ag.Tensor(x))).data, np.angle(np.fft.rfft(x)), 0, 1e-9)
