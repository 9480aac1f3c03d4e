"""The sweep knows nothing of networks, yet it gives the hand-derived δ's."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

from ..graphs import nodes_behind
from . import oracle

exact = functools.partial(assert_allclose, rtol=0, atol=1e-12)


def gradients_of(nodes):
    return [gradients_of(x) for x in nodes] if isinstance(nodes, list) else nodes.grad


@pytest.mark.parametrize("kind", [nn.MLP, nn.ScalarMLP])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("samples", [None, 3])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(
    ("seed", "how"), [(0, "eager"), (1, "eager"), (2, "eager"), (1, "numpy"), (2, "native")]
)
def test_every_delta_and_gradient_is_the_formulas(seed, bias, samples, reduction, kind, how):
    rng = np.random.default_rng([seed, bias, samples or 0])
    sizes = rng.integers(1, 7, rng.integers(2, 6)).tolist()
    model = kind(sizes, bias=bias)
    state = {name: rng.normal(size=x.shape) for name, x in model.state_dict().items()}
    model.load_state_dict(state)
    x, y = (rng.random((samples, n) if samples else n) for n in (sizes[0], sizes[-1]))

    def sweep(x, y):
        signals = model._signals(x)
        loss = nn.mse_loss(signals[-1][1], y, reduction=reduction)
        loss.backward()
        return loss, [gradients_of(z) for z, _ in signals]

    loss, deltas = (sweep if how == "eager" else ag.jit(sweep, backend=how))(x, y)
    weights, biases = (
        [x for name, x in state.items() if name.endswith(s)] for s in ("weight", "bias")
    )
    columns = (np.atleast_2d(part).T for part in (x, y))
    expected = oracle.backpropagate(weights, biases or None, *columns, reduction=reduction)
    exact(loss.item(), expected.loss)
    for i, layer in enumerate(model.layers):
        exact(np.atleast_2d(deltas[i]).T, expected.delta[i])
        exact(gradients_of(layer.weight), expected.weight_grad[i])
        if bias:
            exact(gradients_of(layer.bias), expected.bias_grad[i])


def worked_example(w1=1.0):
    w1, w2 = ag.Value(w1), ag.Value(1.0)
    a1 = (z1 := w1 * 1.0).sigmoid()
    a2 = (z2 := w2 * a1).sigmoid()
    E = (a2 - 1.0) ** 2
    E.backward()
    return E, [(w1, z1, a1), (w2, z2, a2)]


def test_the_worked_examples_table():
    E, layers = worked_example()
    table = [[z.data, a.data, z.grad / a.grad, z.grad, w.grad] for w, z, a in layers]
    assert np.round(table, 4).tolist() == [
        [1.0000, 0.7311, 0.1966, -0.0280, -0.0280],
        [0.7311, 0.6750, 0.2194, -0.1426, -0.1042],
    ]
    deltas = [z.grad for _, z, _ in layers]
    assert_allclose(deltas, [-0.02803071705708416, -0.14256874745571213], rtol=1e-14)
    assert (round(E.data, 4), round(deltas[1] / deltas[0])) == (0.1056, 5)


def test_the_worked_examples_central_difference():
    above, below = (worked_example(w1)[0].data for w1 in (1.01, 0.99))
    assert (round(above, 6), round(below, 6)) == (0.105321, 0.105882)
    assert round((above - below) / 0.02, 4) == -0.0280


def test_a_gradient_check_of_a_sigmoid_mlp_agrees_to_ten_decimals():
    model, rng = nn.MLP([3, 4, 2], seed=0), np.random.default_rng(0)
    x, y = rng.random((5, 3)), rng.random((5, 2))
    report = ag.gradcheck(lambda: nn.mse_loss(model(x), y), params=model.parameters())
    assert report.max_error < 5e-11


def test_samples_as_columns_give_the_same_gradients_as_rows():
    model, rng = nn.MLP([3, 4, 2], seed=0), np.random.default_rng(0)
    x, y = rng.random((5, 3)), rng.random((5, 2))
    nn.mse_loss(model(x), y).backward()
    by_rows, a = [p.grad for p in model.parameters()], x.T
    model.zero_grad()
    for layer in model.layers:
        a = ag.sigmoid(layer.weight @ a + layer.bias[:, None])
    nn.mse_loss(a, y.T).backward()
    for p, expected in zip(model.parameters(), by_rows, strict=True):
        exact(p.grad, expected)


def test_a_weight_whose_input_is_zero_has_zero_gradient():
    model = nn.MLP([2, 3, 1], seed=0)
    nn.mse_loss(model([0.0, 1.0]), [1.0]).backward()
    assert (model.layers[0].weight.grad == 0).tolist() == [[True, False]] * 3


def test_backward_takes_the_same_order_of_multiplications_as_forward():
    model = nn.MLP([9, 9, 9, 9, 9], seed=0)
    weights = [layer.weight for layer in model.layers]

    def loss(weights, a=np.ones((5, 9))):  # noqa: B008
        for w in weights:
            a = ag.sigmoid(ag.inner(a, w))
        return a.sum()

    def products(*roots):
        return sum(node.op in ("inner", "matmul") for node in nodes_behind(*roots))

    assert (products(loss(weights)), products(*ag.grad(loss)(weights))) == (4, 4 + 7)


def test_ten_sigmoid_layers_leave_at_most_a_millionth():
    slopes = ag.elementwise_grad(ag.sigmoid)(np.linspace(-5, 5, 101))
    assert slopes.max() == 0.25
    ten = ag.grad(lambda x: functools.reduce(lambda a, _: ag.sigmoid(a), range(10), x))
    assert 0 < ten(0.0) <= 0.25**10
