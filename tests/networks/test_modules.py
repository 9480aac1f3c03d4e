import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn


class Pair(nn.Module):
    def __init__(self):
        self.layers = [nn.Linear(2, 3, seed=0), nn.Linear(3, 1, seed=1)]
        self.again = {"first": self.layers[0]}

    def forward(self, x):
        return self.layers[1](ag.tanh(self.layers[0](x)))


def test_layers_in_a_plain_list_are_found_once_each():
    assert len(Pair().parameters()) == 4
    assert "layers.1.weight" in Pair().state_dict()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("make", [Pair, lambda: nn.ScalarMLP([2, 2, 1], seed=0)])
def test_copies_and_snapshots_are_independent(make, clone):
    model = make()
    twin, snapshot = clone(model), model.state_dict()
    nn.mse_loss(model([1.0, 2.0]), [5.0]).backward()
    nn.SGD(model.parameters(), 0.1).step()
    np.testing.assert_equal([twin.state_dict(), snapshot], [make().state_dict()] * 2)
    assert model.predict([1.0, 2.0]) != twin.predict([1.0, 2.0])


def test_scalar_mlp_is_the_same_network_as_mlp():
    tensors, values = (
        kind([2, 1, 2], activation="relu", seed=3) for kind in (nn.MLP, nn.ScalarMLP)
    )
    np.testing.assert_equal(values.state_dict(), tensors.state_dict())
    assert_allclose([a.data for a in values([1.0, -2.0])], tensors.predict([1.0, -2.0]))


@pytest.mark.parametrize(
    ("init", "variance"), [("lecun", 1 / 400), ("xavier", 2 / 500), ("he", 2 / 400)]
)
def test_each_initialisation_has_its_variance(init, variance):
    weight = nn.Linear(400, 100, init=init, seed=0).weight.data
    assert weight.shape == (100, 400) and weight.var() == pytest.approx(variance, rel=0.03)


def test_the_defaults_follow_the_activation():
    sigmoid, relu = (
        nn.MLP([400, 100, 1], activation=name, seed=0) for name in ("sigmoid", ag.relu)
    )
    assert (sigmoid.output, relu.output) == ("sigmoid", "linear")
    assert_allclose(relu.layers[0].weight.data, 2**0.5 * sigmoid.layers[0].weight.data)


def test_dropout_drops_and_rescales_in_training_only():
    layer = nn.Dropout(0.25, seed=0)
    kept = layer(np.ones(10_000))
    assert set(kept) == {0, 4 / 3} and kept.mean() == pytest.approx(1, abs=0.02)
    assert_array_equal(layer.predict(np.ones(9)), 1)
    assert layer.training


def test_a_small_transformer_matches_pytorch(backend):
    torch = pytest.importorskip("torch")
    table, norm, mix = nn.Embedding(7, 4, seed=0), nn.LayerNorm(4), nn.Linear(4, 7, seed=0)
    tokens, future = np.array([[0, 3, 3], [6, 1, 2]]), np.triu(np.full((3, 3), -np.inf), 1)

    @lambda f: ag.jit(f, backend=backend)
    def sweep(tokens):
        h = norm(table(tokens))
        h = h + ag.softmax(ag.einsum("bid,bjd->bij", h, h) / 2 + future) @ h
        nn.cross_entropy(mix(ag.gelu(h)), tokens[:, ::-1]).backward()

    sweep(tokens)
    ours = [p for module in (table, norm, mix) for p in module.parameters()]
    theirs = e, g, b, w, c = [torch.tensor(p.data, requires_grad=True) for p in ours]
    f, tokens = torch.nn.functional, torch.tensor(tokens)
    h = f.layer_norm(f.embedding(tokens, e), (4,), g, b)
    h = h + f.scaled_dot_product_attention(h, h, h, is_causal=True)
    f.cross_entropy(f.linear(f.gelu(h), w, c).mT, tokens.flip(1)).backward()
    for p, q in zip(ours, theirs, strict=True):
        assert_allclose(p.grad, q.grad, atol=1e-12)


@pytest.mark.parametrize("compiled", [False, True])
def test_logit_losses_are_stable_at_a_thousand(compiled):
    wrap = ag.jit if compiled else lambda f: f
    softmax = wrap(ag.value_and_grad(lambda z: nn.cross_entropy(z, np.array([1]))))
    np.testing.assert_equal(softmax(np.array([[1000.0, -1000]])), (2000, [[1, -1]]))
    logistic = wrap(ag.value_and_grad(nn.binary_cross_entropy_with_logits))
    found = logistic(np.array([1000.0, -1000, 1000, 0]), np.array([0.0, 0, 1, 1]))
    assert_allclose([found[0], *found[1]], [(1000 + np.log(2)) / 4, 0.25, 0, 0, -0.125])


def test_the_reductions_of_the_squared_error():
    a, y = ag.Tensor([[1, 2], [3, 4]]), np.ones((2, 2))
    found = [nn.mse_loss(a, y, reduction=how).data.tolist() for how in ("mean", "sum", "none")]
    assert found == [3.5, 14, [[0, 1], [4, 9]]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.mse_loss(ag.Tensor(np.ones((4, 1))), np.ones(4)), r"\(4, 1\).*\(4,\)"),
        (lambda: nn.MLP([3, 1])([1.0, 2.0]), "takes 3 features a sample, but got 2"),
        (lambda: nn.ScalarMLP([3, 1])([1.0, 2.0]), "takes 3 features a sample, but got 2"),
        (lambda: nn.MLP([3, 1])(["a", "b", "c"]), "text"),
        (lambda: nn.MLP([3]), "sizes"),
        (lambda: nn.MLP([3, 1], activation="sigmod"), "'sigmoid'"),
        (lambda: nn.cross_entropy(np.ones((1, 3)), [-1]), "outside 0…2"),
        (lambda: nn.Embedding(3, 2)(np.array([-1])), "outside 0…2"),
        (
            lambda: nn.MLP([3, 1]).load_state_dict(nn.MLP([2, 1]).state_dict()),
            r"\(1, 2\).*\(1, 3\)",
        ),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_flatten_lets_scipy_train_a_model():
    minimize = pytest.importorskip("scipy.optimize").minimize
    model, x = nn.Linear(2, 1, seed=0), np.random.default_rng(0).random((9, 2))
    theta, f = nn.flatten(model, lambda: nn.mse_loss(model(x), x @ [[2.0], [-1]] + 3))
    assert_allclose(minimize(f, theta, jac=True, tol=1e-12).x, [2, -1, 3], atol=1e-6)
