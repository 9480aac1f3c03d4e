"""`diagnose` measures truly, names each planted fault, is silent otherwise, and leaves no mark."""

import functools
import itertools
import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

X = np.random.default_rng(0).normal(size=(64, 10))
LABELS = (X[:, 0] > 0) + 2 * (X[:, 1] > 0)


def faults(model, x=X, y=LABELS, **options):
    """The opening words of each finding."""
    findings = nn.diagnose(model, x, y, **options).findings
    return [" ".join(re.findall(r"\w+", text)[:2]) for text in findings]


def mlp(hidden, activation, gain=1, kind=nn.MLP):
    model = kind([10, *hidden, 4], activation=activation, output="linear", seed=0)
    state = model.state_dict()
    model.load_state_dict({name: gain * array for name, array in state.items()})
    return model


class Written(nn.Module):
    """Two layers, and between them whatever `forward` was written with."""

    def __init__(self, between):
        self.first, self.last = nn.Linear(10, 32, seed=0), nn.Linear(32, 4, seed=1)
        self.between = between

    def forward(self, x):
        return self.last(self.between(self.first(x)))


@pytest.mark.parametrize(
    "mixing",
    [lambda h: h.reshape(32, -1).T, lambda h: ag.softmax(h, axis=0), lambda h: h.cumsum(0) / 9],
)
def test_samples_that_mix_are_named(mixing):
    assert faults(Written(mixing))[0] == "Samples mix"


def test_neither_statistics_of_the_batch_nor_noise_are_taken_for_mixing():
    assert faults(Written(lambda h: (h - h.mean(0)) / h.std(0))) == []
    assert faults(Written(lambda h: h + np.random.default_rng().normal(0, 0.1, h.shape))) == []


@pytest.mark.parametrize("last", [ag.relu, lambda z: np.maximum(0, z), ag.softmax, ag.tanh])
@pytest.mark.filterwarnings("ignore:cross_entropy takes logits")
def test_logits_that_are_squashed_are_named(last):
    model = nn.Sequential(nn.Linear(10, 4, seed=0), last)
    assert faults(model, loss=nn.cross_entropy) == ["Squashed logits"]
    assert faults(model, y=np.eye(4)[LABELS]) == []


def test_log_probabilities_serve_as_logits():
    assert faults(nn.Sequential(nn.Linear(10, 4, seed=0), ag.log_softmax)) == []


def test_the_rows_hold_the_sizes_of_a_pass_worked_out_by_hand():
    model = nn.Sequential(nn.Linear(10, 6, seed=0), ag.tanh, nn.Linear(6, 1, seed=1))
    w1, _, w2, _ = (p.data for p in model.parameters())
    x, y = 2 * X, X[:, :1]
    z = x @ w1.T
    a = np.tanh(z)
    d_out = 2 * (a @ w2.T - y) / 64
    d_z = d_out @ w2 * (1 - a * a)
    first, middle, last = nn.diagnose(model, x, y).rows
    assert [row[:2] for row in (first, middle, last)] == [
        ("layers.0", "Linear"),
        ("layers.1", "tanh"),
        ("layers.2", "Linear"),
    ]
    by_hand = z, d_z, np.append(d_z.T @ x, d_z.sum(0)), a, d_out @ w2, d_out
    found = *first[2:5], *middle[2:4], last.gradient
    assert_allclose(found, [np.sqrt(np.mean(array**2)) for array in by_hand])
    assert 0 < middle.saturated == pytest.approx(np.mean(abs(a) > 0.97), abs=0.005)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_a_scalar_network_measures_as_its_twin_with_arrays(activation):
    twins = [mlp([5, 5], activation, 3, kind) for kind in (nn.MLP, nn.ScalarMLP)]
    for twin in twins:
        twin.load_state_dict(twin.state_dict() | {"layers.0.bias": [-99, -99, 0, 0, 0]})
    arrays, scalars = (nn.diagnose(twin, X[:20], X[:20, :4]).rows for twin in twins)
    assert arrays[1].dead == (0.4 if activation == "relu" else None)
    for one, other in zip(arrays, scalars, strict=True):
        assert one.name == other.name
        assert one[2:] == pytest.approx(other[2:])


@pytest.mark.parametrize("kind", [nn.MLP, nn.ScalarMLP])
def test_a_deep_sigmoid_stack_has_vanishing_gradients(kind):
    [text] = nn.diagnose(kind([10, *[4] * 7, 4], seed=0), X[:8], LABELS[:8]).findings
    assert re.match("Vanishing gradients.*layers.0.*sigmoid.*0.25.*ReLU.*residual", text)


@pytest.mark.parametrize("between", [ag.relu, ag.gelu, ag.silu, lambda z: np.maximum(z, 0)])
def test_dead_units_are_found_inside_forward(between):
    model = Written(between)
    assert faults(model) == []
    model.first.bias.data = np.repeat([-20.0, 0.0], [24, 8])
    [text] = nn.diagnose(model, X, LABELS).findings
    assert re.match(r"Dead units: after first \(\w+, 75%\).*leaky_relu", text)


def test_a_wholly_dead_layer_is_found_on_four_samples():
    model = Written(ag.relu)
    model.first.bias.data -= 10
    assert faults(model, X[:4], LABELS[:4]) == ["Dead units"]


def test_large_inputs_saturate_tanh():
    assert faults(mlp([32], "tanh"), 10 * X) == ["Saturated units"]


def test_a_saturated_output_is_a_fault_only_if_it_is_wrong():
    model = nn.Sequential(nn.Linear(1, 1), ag.sigmoid)
    model[0].weight.data = [[100.0]]
    options = {"loss": lambda a, y: abs(a - y).mean()}
    assert faults(model, X[:, :1], X[:, :1] > 0, **options) == []
    assert faults(model, X[:, :1], X[:, :1] < 0, **options) == ["Saturated units"]


@pytest.mark.parametrize("loss", [None, lambda z, y: 5 * nn.cross_entropy(z, y, reduction="sum")])
def test_a_first_loss_far_above_chance_is_set_beside_the_log_of_the_classes(loss):
    model = mlp([32], "relu")
    assert faults(model, loss=loss) == []
    model.layers[1].weight.data *= 20
    [text] = nn.diagnose(model, X, LABELS, loss=loss).findings
    assert re.match(f"The loss is far above chance.*{np.log(4):.2f}.*smaller weights", text)


def test_targets_on_another_scale_give_a_loss_far_above_chance():
    assert faults(mlp([32], "tanh"), y=1000 + X[:, :4]) == ["The loss"]


def test_large_weights_make_gradients_explode_and_small_ones_vanish():
    assert "Exploding gradients" in faults(mlp([32] * 8, "relu", 3))
    assert faults(mlp([32] * 8, "relu", 0.2)) == ["Vanishing gradients"]


def test_weights_that_start_equal_are_found_but_a_last_layer_of_zeros_is_sound():
    assert faults(mlp([8], "sigmoid", 0)) == ["Identical units"]
    model = mlp([8, 8], "tanh")
    model.layers[2].weight.data *= 0
    assert faults(model) == []


def test_nan_is_traced_to_an_output_a_gradient_or_a_weight():
    chain = nn.Sequential(nn.Linear(10, 4, seed=0), ag.log, nn.Linear(4, 4))
    assert "first in the output of layers.1" in nn.diagnose(chain, X, LABELS).findings[0]
    kinked = Written(lambda z: ag.sqrt(z * 0))
    assert "gradients, for first.weight" in nn.diagnose(kinked, X, LABELS).findings[0]
    kinked.last.bias.data = [0, np.nan, 0, 0]
    assert "weights, in last.bias" in nn.diagnose(kinked, X, LABELS).findings[0]


@pytest.mark.parametrize("between", [ag.Tensor.detach, ag.sign])
def test_parameters_that_get_no_gradient_are_named(between):
    [text] = nn.diagnose(Written(between), X, LABELS).findings
    assert re.match("No gradient reaches .*first", text)


def test_frozen_and_unused_layers_have_rows_and_only_the_unused_one_is_a_fault():
    model = Written(ag.tanh)
    model.first.weight.requires_grad = model.first.bias.requires_grad = False
    assert faults(model) == []
    model.spare = nn.Linear(2, 2)
    diagnosis = nn.diagnose(model, X, LABELS)
    frozen, _, spare = diagnosis.rows
    assert (frozen.output > 0, frozen.gradient, spare.output) == (True, None, None)
    assert "spare.weight, spare.bias" in diagnosis.findings[0]


@pytest.mark.parametrize("activation", ["tanh", "relu", "gelu", "sigmoid"])
def test_healthy_networks_get_no_finding(activation):
    shapes = [[4], [8, 8], [100]] + [[32] * 6] * (activation != "sigmoid")
    for seed, hidden, count in itertools.product(range(3), shapes, (1, 4, 64)):
        model = nn.MLP([10, *hidden, 4], activation=activation, seed=seed)
        assert faults(model, X[:count], LABELS[:count]) == [], (seed, hidden, count)


@functools.cache
def digits_in(folder):
    return nn.load_mnist(folder)[1]


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_a_network_on_mnist_gets_no_finding_before_or_after_training(mnist_dir, activation):
    x, labels = digits_in(mnist_dir)
    model = nn.MLP([784, 64, 32, 10], activation=activation, output="linear", seed=0)
    options = {"optimizer": nn.Adam(model.parameters(), 0.01), "loss": nn.cross_entropy, "seed": 0}
    for epochs in (0, 1):
        nn.fit(model, x[:4000], labels[:4000], epochs=epochs, jit=False, **options)
        assert not any(faults(model, x[:count], labels[:count]) for count in (2, 32, 10_000))


class Stateful(nn.Module):
    def __init__(self):
        self.linear, self.dropout = nn.Linear(10, 4, seed=0), nn.Dropout(seed=0)
        self.mean, self.sums, self.calls, self.seen = ag.zeros(4), np.zeros(4), 0, []

    def forward(self, x):
        z = self.linear(x)
        self.mean.data = z.data.mean(0)
        self.sums += z.data.sum(0)
        self.calls += 1
        self.seen.append(len(x))
        return self.dropout(z)


def test_the_model_is_left_untouched_even_by_an_error():
    model = Stateful().eval()
    pending = (model.linear(X) ** 2).sum()
    model.linear.bias.grad = np.ones(4)
    before = pickle.dumps(model)
    with ag.no_grad():
        linear, dropout = nn.diagnose(model, X, LABELS).rows
    assert dropout.output > 1.2 * linear.output  # it was tried in training mode
    with pytest.raises(ValueError, match="one number"):
        nn.diagnose(model, X, LABELS, loss=lambda z, y: z)
    assert pickle.dumps(model) == before
    pending.backward()


def test_names_stay_text_in_the_table_the_page_and_the_plot(tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    name, model = r"</td><b> & $\frac$", Written(ag.tanh)
    model.extra = {name: nn.Linear(1, 1)}
    diagnosis = nn.diagnose(model, X, LABELS)
    assert name in str(diagnosis)
    page = ElementTree.fromstring(diagnosis._repr_html_())
    assert f"extra.{name}" in [cell.text for cell in page.iter("td")]
    assert name in page.find("ul/li").text
    figure = diagnosis.plot(tmp_path / "plot.png")
    assert name in figure.axes[0].get_yticklabels()[-1].get_text()
    assert (tmp_path / "plot.png").stat().st_size > 5000
    pyplot.close(figure)


def test_bad_input_is_refused_with_its_cure():
    with pytest.raises(TypeError, match=r"nn\.Sequential"):
        nn.diagnose(ag.relu, X, LABELS)
    with pytest.raises(ValueError, match="no parameters"):
        nn.diagnose(nn.Sequential(ag.relu), X, LABELS)
    with pytest.raises(ValueError, match="64 rows and y has 3"):
        nn.diagnose(Written(ag.relu), X, LABELS[:3])
    with pytest.raises(ValueError, match="no class from 0 to 3"):
        nn.diagnose(Written(ag.relu), X, LABELS + 1)


def test_one_activation_on_an_array_and_on_a_number_gives_two_rows():
    class Gated(nn.Module):
        def __init__(self):
            self.w = nn.Parameter(np.full(10, 0.1))

        def forward(self, x):
            h = ag.tanh(x @ self.w)
            return h * ag.tanh(h.mean())

    assert len(re.findall(r"after w +tanh", str(nn.diagnose(Gated(), X, X[:, 0])))) == 2
