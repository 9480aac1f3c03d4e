"""Complex leaves, writes, transforms and training, as programs use them."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import autograd_lite.numpy as anp
import nn

Z = np.array([1 + 2j, 0.5 - 1j, -2 + 0.3j])
X = np.array([0.3, -1.0, 2.0])


def energy(z):
    return np.sum(abs(z) ** 2)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_a_leaf_has_the_gradient_by_its_real_part_plus_i_times_the_other(dtype):
    z = ag.Tensor(Z.astype(dtype), requires_grad=True)
    assert z.grad is None
    np.sum(3 * z.real - z.imag).backward()
    assert_array_equal(z.grad, np.full(3, 3 - 1j, dtype), strict=True)
    with ag.no_grad():
        z -= 0.5 * z.grad
    assert_allclose(z.data, Z - 1.5 + 0.5j, 1e-6)
    z.grad = None
    z.imag.sum().backward()
    assert_array_equal(z.grad, [1j] * 3)


def test_a_seed_is_a_real_losss_gradient_by_the_result():
    z = ag.Tensor(Z, requires_grad=True)
    (z * z).backward(Z[::-1])
    assert_allclose(z.grad, np.conj(2 * Z) * Z[::-1])


def test_values_make_complex_numbers_too():
    angle = ag.Value(0.7)
    total = 0
    for k in range(3):
        total += np.exp(1j * k * angle)
    total.imag.backward()
    assert angle.grad == pytest.approx(np.cos(0.7) + 2 * np.cos(1.4))


def writes(z, zeros):
    w = zeros((2, 3), complex)
    row, column, first = w[0], w.T[1], z[0]
    row += z
    w[1] = z.real
    column *= 1j
    w /= z
    w.imag[1, 2] = 4.0
    w.real += row.imag
    first += 1  # a scalar, which is rebound
    w[:, 0] -= first
    return np.concatenate([w.ravel(), row, column, z])


def test_writes_are_seen_through_every_view_and_keep_their_gradients():
    assert_allclose(writes(ag.Tensor(Z), ag.zeros).data, writes(Z, np.zeros))
    assert_allclose(ag.jit(lambda z: writes(z, ag.zeros))(Z).data, writes(Z, np.zeros))
    assert ag.gradcheck(lambda z: writes(z, ag.zeros), Z).max_error < 1e-7


def test_a_write_into_the_joined_numbers_is_refused_since_it_would_be_lost():
    z = ag.Tensor(Z)
    with pytest.raises(ValueError, match="read-only"):
        z.data[0] = 0
    z.data = 2 * Z
    assert_array_equal(z.data, 2 * Z)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda z: pickle.loads(pickle.dumps(z))]
)
def test_a_copy_of_a_leaf_is_a_leaf_of_its_own(duplicate):
    z = ag.Tensor(Z, requires_grad=True)
    energy(twin := duplicate(z)).backward()
    assert_allclose(twin.grad, 2 * Z)
    assert z.grad is None


def test_transforms_take_and_give_plain_complex_data():
    gradient = ag.grad(lambda p: energy(p["z"] * p["c"]))({"z": Z.astype(np.complex64), "c": 2j})
    assert_allclose(gradient["z"], 8 * Z.astype(np.complex64), 1e-6, strict=True)
    assert type(gradient["c"]) is complex
    assert gradient["c"] == pytest.approx(4j * energy(Z))
    assert_allclose(ag.jvp(np.sin, (Z,), (X,)), [np.sin(Z), np.cos(Z) * X])
    assert_allclose(ag.vjp(np.sin, Z)[1](Z)[0], np.cos(Z).conj() * Z)
    assert_allclose(ag.hvp(energy, (Z,), (Z[::-1],)), 2 * Z[::-1])
    assert_allclose(ag.jacobian(np.fft.fft)(X), np.fft.fft(np.eye(3)), atol=1e-15)
    assert_allclose(ag.hessian(lambda x: energy(np.fft.fft(x)))(X), 6 * np.eye(3), atol=1e-14)


def test_the_jacobian_of_complex_by_complex_has_a_gradient_for_each_part():
    found = ag.jacobian(np.exp)(Z)
    assert_allclose(found.of_real, np.diag(np.exp(Z).conj()))
    assert_allclose(found.of_imag, np.diag(1j * np.exp(Z).conj()))


def test_a_third_derivative_goes_through_a_transform():
    def f(t):
        return np.fft.ifft(np.fft.fft(np.exp(1j * t * X)))[2].real

    assert ag.grad(ag.grad(ag.grad(f)))(0.4) == pytest.approx(8 * np.sin(0.8))


def test_vmap_maps_and_shares_complex_arrays():
    stack = np.outer(Z, X)
    found = ag.vmap(lambda a, b, c: np.fft.fft(a) * b + c, (1, None, None), 1)(stack, Z, 1j)
    assert_allclose(found, np.fft.fft(stack, axis=0) * Z[:, None] + 1j, strict=True)


def test_scan_carries_a_complex_state():
    def horner(z):
        return ag.scan(lambda total, c: (total * z + c, None), 0j, Z)[0]

    assert horner(1 - 1j) == pytest.approx(np.polyval(Z, 1 - 1j))
    assert ag.jvp(horner, (1 - 1j,), (1.0,))[1] == pytest.approx(np.polyval(np.polyder(Z), 1 - 1j))


def test_jit_follows_complex_arguments_and_captured_arrays(backend):
    kernel = Z.copy()

    def filtered(z, c):
        assert isinstance(z, np.ndarray) and isinstance(c, complex)
        return np.fft.ifft(np.fft.fft(z) * kernel) / c

    compiled = ag.jit(filtered, backend=backend)
    for k in range(12):  # a recording for each would warn
        assert_allclose(compiled(Z + k, k + 1j), filtered(Z + k, k + 1j), strict=True)
    kernel[1] = 5j
    for z in (Z, X, Z.astype(np.complex64)):
        assert_allclose(compiled(z, 1j), filtered(z, 1j), 1e-6, strict=True)


def test_under_jit_numpy_does_the_rest_for_the_spectrum_of_a_captured_array():
    def f(x):
        spectrum = np.fft.fft(X)
        return x * spectrum.argmin() * spectrum.max() * np.sort(spectrum)

    assert_allclose(ag.jit(f, backend="numpy")(X), f(X))


def test_a_solvers_function_may_use_complex_numbers_inside():
    pytest.importorskip("scipy")

    def turned(rate):
        def slope(y, t):
            z = 1j * rate * (y[0] + 1j * y[1])
            return [z.real, z.imag]

        return ag.scipy.integrate.odeint(slope, [1.0, 0.0], [0, 1])[1, 1]

    assert ag.grad(turned)(0.6) == pytest.approx(np.cos(0.6), 1e-5)


def test_our_numpy_makes_arrays_of_complex_nodes():
    def f(x):
        return anp.asarray(anp.array([anp.exp(1j * x[0]), 2j]) * anp.ones(2)).imag.sum()

    assert_allclose(ag.grad(f)(X), [np.cos(X[0]), 0, 0])


def test_branches_that_are_not_taken_are_no_anomalies():
    z = ag.Tensor(Z, requires_grad=True)
    with ag.detect_anomaly():
        np.sum(z**1.5 + np.log1p(1e200 * z) + np.sqrt(z) / z).real.backward()
    assert_allclose(z.grad.conj(), 1.5 * Z**0.5 + 1 / Z - 0.5 * Z**-1.5)


def test_a_derivation_names_each_transform_and_its_code_runs():
    x = ag.Tensor(X, requires_grad=True, label="x")
    found = ag.derive(energy(np.fft.fft(x)))
    assert "∂E/∂x = ifft[norm forward](" in str(found)
    exec(found.code, scope := dict(found.scope))
    assert_allclose(scope["dx"], 6 * X)  # Parseval's theorem


class Filter(nn.Module):
    def __init__(self):
        self.gain = nn.Parameter(np.ones(3, complex))

    def forward(self, x):
        return np.fft.irfft(self.gain * np.fft.rfft(x), 5)


@pytest.mark.parametrize("jit", [False, True])
def test_a_module_learns_a_complex_parameter_and_is_saved(jit, tmp_path):
    x, model = np.random.default_rng(0).normal(size=(16, 5)), Filter()
    optimizer = nn.SGD(model.parameters(), 0.5)
    nn.fit(model, x, np.roll(x, 1, 1), optimizer=optimizer, epochs=60, jit=jit)
    assert_allclose(model.gain.data, np.exp(-2j * np.pi * np.arange(3) / 5), atol=1e-4)
    nn.save(tmp_path / "filter.safetensors", model)
    nn.load(tmp_path / "filter.safetensors", other := Filter())
    assert_array_equal(other.gain.data, model.gain.data)


def test_adam_steps_as_pytorchs_does():
    torch = pytest.importorskip("torch")
    ours, theirs = ag.Tensor(Z, requires_grad=True), torch.tensor(Z, requires_grad=True)
    for z, optimizer in ((ours, nn.Adam([ours], 0.1)), (theirs, torch.optim.Adam([theirs], 0.1))):
        for _ in range(5):
            optimizer.zero_grad()
            abs(z * z - 1j).sum().backward()
            optimizer.step()
    assert_allclose(ours.data, theirs.detach().numpy())
