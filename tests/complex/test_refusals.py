"""No imaginary part is lost in silence: a call gives NumPy's number, or says why it cannot."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import autograd_lite as ag
import nn

from ..engine.calls import CALLS, arguments_for

Z = np.array([1 + 2j, 3 - 1j])


@pytest.mark.parametrize("text", [x for x in CALLS if x.count("special.") < 2])
def test_every_real_function_gives_numpys_complex_number_or_refuses(text):
    f, args = arguments_for(text)
    oracle, others = arguments_for(text, oracle=True, seed=1)
    for i in range(len(args)):
        plain = [*args[:i], args[i] + 1j * others[i], *args[i + 1 :]]
        nodes = list(map(ag.Tensor, plain))
        for given in (nodes, [*nodes[:i], plain[i], *nodes[i + 1 :]])[: len(args)]:
            try:
                found = f(*given)
            except TypeError as error:
                assert "complex" in str(error).lower()
            else:
                assert_allclose(np.asarray(found), oracle(*plain), 1e-9, 1e-12)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("t += 1j", "imaginary part would be lost"),
        ("t[0] = z[0]", "imaginary part would be lost"),
        ("t.data = Z", "imaginary part would be lost"),
        ("np.zeros(2)[:] = z.detach()", "imaginary part would be lost"),
        ("z.astype(float)", "imaginary part would be lost"),
        ("z.sum(dtype=float)", "imaginary part would be lost"),
        ("z.mean(0, float)", "imaginary part would be lost"),
        ("float(z[0])", "imaginary part would be lost"),
        ("ag.Value(1j)", "imaginary part would be lost"),
        ("ag.Tensor(Z, dtype=float)", "imaginary part would be lost"),
        ("ag.jvp(np.exp, (Z.real,), (Z,))", "imaginary part would be lost"),
        ("ag.primitive(lambda x: 1j * x, lambda g, out, x: g)(t)", "imaginary part would be lost"),
        ("nn.mse_loss(z, Z)", "imaginary part would be lost"),
        ("np.zeros(2, complex)[0] = z[0]", r"off from its gradient.*ag.zeros\(shape, complex\)"),
        ("np.asarray(z)", "off from its gradient"),
        ("z.sum().backward()", "needs a real loss"),
        ("ag.grad(np.exp)(1j)", "grad needs a real result"),
        ("ag.elementwise_grad(np.exp)(Z)", "elementwise_grad needs a real result"),
        ("np.linalg.eigh(np.outer(z, z))", "eigh needs a factorisation"),
        ("ag.svd(np.outer(t, Z))", "svd needs a factorisation"),
        ("np.linalg.norm(np.outer(z, z), 2)", "svd needs a factorisation"),
        ("np.linalg.trace(z[:, None, None])", "numpy.linalg.trace takes no complex"),
        ("ag.scipy.signal.correlate(t, Z)", "scipy.signal.correlate takes no complex"),
        ("np.fft.rfft(z)", "rfft"),
        ("ag.derive(z * z)", "derive takes a real result"),
        ("ag.draw(z * z)", "draw takes a real result"),
        ("ag.check_loss(lambda w: (abs(w).sum(), w), Z)", "Complex arguments cannot be marked"),
        ("z @ sparse.csr_array(np.diag(Z))", "sparse matrix must be real"),
        ("z.max()", "max takes no complex"),
        ("z < 1", "less takes no complex"),
        ("ag.relu(z)", "relu takes no complex"),
    ],
)
def test_what_would_lose_something_is_refused_by_name(text, reason):
    t, z = ag.Tensor(Z.real), ag.Tensor(Z, requires_grad=True)
    with pytest.raises(TypeError, match=reason):
        exec(text, {"np": np, "ag": ag, "nn": nn, "sparse": sparse, "Z": Z, "t": t, "z": z})
    assert_allclose(t.data, Z.real)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"s": (0, 2)}, "at least 1 point"),
        ({"s": (2,), "axes": (0, 1)}, "1 lengths for 2 axes"),
        ({"norm": "unit"}, "norm must be"),
        ({"axes": (2,)}, "out of bounds"),
    ],
)
def test_a_transform_names_the_argument_that_is_wrong(options, reason):
    with pytest.raises(ValueError, match=reason):
        np.fft.fftn(ag.ones((2, 3)), **options)
