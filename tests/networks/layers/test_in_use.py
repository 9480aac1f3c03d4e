"""Whole models of the layers, in `fit`, checkpoints, `jit`, `vmap` and `diagnose`."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn

RANDOM = np.random.default_rng(0)
LABELS = np.arange(24) % 2
SEQUENCES = RANDOM.normal(size=(24, 4, 4)) + LABELS[:, None, None]


class Attending(nn.Module):
    def __init__(self, **start):
        self.attention = nn.MultiheadAttention(4, 2, 0.1, batch_first=True, **start)

    def forward(self, x):
        is_padding = x[..., 0] > 2
        return x + self.attention(x, x, x, is_padding, is_causal=True)[0]


def first(pair):
    return pair[0]


def build(kind, dtype=np.float64, seed=0):
    """A model that tells two classes apart, and its data."""
    start = {"seed": np.random.default_rng(seed), "dtype": dtype}
    x, pools = SEQUENCES, (nn.MaxPool2d(3, 1, 1), nn.AvgPool2d(2))
    if kind == "Conv2d":
        x = SEQUENCES[:, None]
        body = nn.Conv2d(1, 4, 3, padding=1, **start), nn.BatchNorm2d(4, **start), nn.ReLU(), *pools
    elif kind == "Conv1d":
        norm = nn.BatchNorm1d(4, momentum=None, **start)
        body = nn.Conv1d(4, 4, 2, padding="same", **start), norm, nn.Tanh()
    elif kind == "MultiheadAttention":
        body = Attending(**start), nn.GELU()
    else:
        body = getattr(nn, kind)(4, 4, 2, batch_first=True, dropout=0.1, **start), first
    return nn.Sequential(*body, nn.Flatten(), nn.Linear(16, 2, **start)), x.astype(dtype)


def train(model, x, epochs, **options):
    optimizer = nn.Adam(model.parameters(), 0.03, eps=1e-4, weight_decay=1e-3)
    options |= {"loss": nn.cross_entropy, "batch_size": 12, "validation": (x, LABELS), "seed": 0}
    return nn.fit(model, x, LABELS, optimizer=optimizer, epochs=epochs, **options)


@pytest.fixture(params=["Conv1d", "Conv2d", "RNN", "GRU", "LSTM", "MultiheadAttention"])
def kind(request):
    return request.param


def test_compiled_training_learns_and_equals_eager_training(kind):
    (compiled, x), (eager, _) = build(kind), build(kind)
    assert train(compiled, x, 8, jit=True).val_accuracy[-1] > 0.9
    train(eager, x, 8, jit=False)
    for name, expected in eager.state_dict().items():
        assert_allclose(compiled.state_dict()[name], expected, atol=1e-9, err_msg=name)


def test_a_resumed_run_ends_like_an_unbroken_one_and_stays_float32(kind, tmp_path):
    (whole, x), (resumed, _) = build(kind, np.float32), build(kind, np.float32, seed=1)
    options = {"jit": False, "checkpoint": tmp_path / "run.safetensors"}
    train(copy.deepcopy(whole), x, 1, **options)
    train(resumed, x, 2, **options)
    train(whole, x, 2, jit=False)
    for name, expected in whole.state_dict().items():
        assert_array_equal(resumed.state_dict()[name], expected, strict=True)
    assert resumed(x).dtype == np.float32


def test_gradients_match_differences_and_vmap_matches_the_batch(kind):
    model, x = build(kind)
    model.eval()
    assert ag.gradcheck(lambda x: model(x) ** 2, x[:1])
    gradient = ag.grad(lambda x: (model(x) ** 2).sum())
    with ag.no_grad():
        assert_allclose(ag.vmap(gradient)(x[:3, None])[:, 0], gradient(x[:3]), atol=1e-12)


def test_diagnose_has_a_row_for_each_layer_and_finds_no_fault(kind):
    model, x = build(kind)
    before = model.state_dict()
    diagnosis = nn.diagnose(model, x, LABELS)
    assert diagnosis.findings == []
    assert kind in {row.kind for row in diagnosis.rows if row.weight_gradient}
    np.testing.assert_equal(model.state_dict(), before)


def test_diagnose_counts_dead_channels():
    model, x = build("Conv2d")
    model[1].bias.data = [-99, 0, 0, 0]
    assert nn.diagnose(model, x, LABELS).rows[2].dead == 0.25


def test_diagnose_measures_attentions_output_without_its_unused_weights():
    rows = {row.name: row for row in nn.diagnose(*build("MultiheadAttention"), LABELS).rows}
    projected = rows["layers.0.attention.out_proj"].output
    assert rows["layers.0.attention"].output == pytest.approx(projected)


def test_the_remedy_for_a_deep_stack_of_convolutions_works():
    stack = [nn.Conv1d(8 if i else 4, 8, 3, padding=1, seed=i) for i in range(10)]
    body = [layer for convolution in stack for layer in (convolution, nn.ReLU())]
    model = nn.Sequential(*body, nn.Flatten(), nn.Linear(32, 2, seed=0))
    assert "starting weights by √6" in nn.diagnose(model, SEQUENCES, LABELS).findings[-1]
    for convolution in stack:
        convolution.weight.data = 6**0.5 * convolution.weight.data
    assert nn.diagnose(model, SEQUENCES, LABELS).findings == []


def test_diagnose_sees_inside_a_recurrence():
    model = nn.Sequential(nn.RNN(4, 2, batch_first=True, seed=0), first)
    x, y = 30 * SEQUENCES, np.zeros((24, 4, 2))
    states, diagnosis = model.predict(x), nn.diagnose(model, x, y)
    assert diagnosis.rows[0].saturated == pytest.approx(np.mean(abs(states) > 0.97), abs=0.01)
    assert diagnosis.rows[1].output == pytest.approx(np.sqrt(np.mean(states**2)))
    assert diagnosis.findings[0].startswith("Saturated units: layers.0 (tanh")


@pytest.mark.filterwarnings("error::UserWarning")
def test_fit_warns_of_a_forgotten_batch_first_unless_the_model_swaps_the_axes():
    gru, head = nn.GRU(4, 2, seed=0), lambda pair: pair[0][:, -1]
    with pytest.warns(UserWarning, match=r"GRU\(4, 2\).*batch_first=True"):
        train(nn.Sequential(gru, head), SEQUENCES, 0)
    train(nn.Sequential(lambda x: x.swapaxes(0, 1), gru, lambda pair: pair[1][0]), SEQUENCES, 0)


def test_a_model_that_gives_a_pair_predicts_it_and_trains_with_a_loss_that_takes_it():
    model = nn.LSTM(4, 2, batch_first=True, seed=0)
    outputs, (h, _) = model.predict(SEQUENCES)
    assert_array_equal(outputs[:, -1], h[0])
    options = {"loss": lambda pair, y: nn.cross_entropy(pair[0][:, -1], y)}
    assert nn.diagnose(model, SEQUENCES, LABELS, **options).findings == []
    options |= {"validation": (SEQUENCES, LABELS), "epochs": 40, "jit": False}
    history = nn.fit(model, SEQUENCES, LABELS, optimizer=nn.SGD(model.parameters(), 1), **options)
    assert history.val_loss[-1] < 0.8 * history.val_loss[0]


def test_whole_numbers_stay_indices_for_a_table_of_the_models_own():
    class Bigram(nn.Module):
        def __init__(self):
            self.table = nn.Parameter([[0.0, 30.0], [30.0, 0.0]])

        def forward(self, tokens):
            return self.table[tokens]

    assert "far above chance" in nn.diagnose(Bigram(), LABELS, LABELS).findings[0]
    assert train(Bigram(), LABELS, 1, jit=False).loss[0] == pytest.approx(30, abs=0.1)


def backward_pass(kind):
    """A loss, the names of its parameters, and their gradients from `backward`."""
    model, x = build(kind)
    names = {name.replace(".", "_"): leaf for name, leaf in model.named_parameters()}
    loss = nn.cross_entropy(model(x[:3]), LABELS[:3], label_smoothing=0.1)
    loss.backward()
    return loss, names, {name: leaf.grad for name, leaf in names.items()}


def test_the_derived_code_gives_the_gradients(kind):
    loss, names, gradients = backward_pass(kind)
    derivation = ag.derive(loss, names=names)
    exec(derivation.code, scope := dict(derivation.scope))
    for name, expected in gradients.items():
        assert_allclose(scope[f"d{name}"], expected, atol=1e-12, err_msg=name)


def test_a_picture_names_the_layer(kind, tmp_path):
    pytest.importorskip("pygraphviz")
    ag.draw(backward_pass(kind)[0]).save(tmp_path / "model.svg")
    assert kind in (tmp_path / "model.svg").read_text("utf-8")


def test_check_passes_the_right_gradients_and_names_a_wrong_one(kind):
    loss, names, gradients = backward_pass(kind)
    assert ag.check(loss, gradients, names=names)
    name = next(iter(gradients))
    assert ag.check(loss, gradients | {name: -gradients[name]}, names=names).name == name


def test_a_last_batch_that_batch_norm_refuses_is_refused_before_any_step():
    model = nn.Sequential(nn.Linear(4, 3, seed=0), nn.BatchNorm1d(3))
    before, x = model.state_dict(), SEQUENCES[:9, 0]
    with pytest.raises(ValueError, match="last batch of one"):
        nn.fit(model, x, x[:, :3], optimizer=nn.SGD(model.parameters(), 0.1), batch_size=4)
    np.testing.assert_equal(model.state_dict(), before)


def test_a_last_batch_of_one_sequence_counts_once_in_the_running_statistics():
    model, x = nn.BatchNorm1d(4), SEQUENCES[:9]
    nn.fit(model, x, x, optimizer=nn.SGD(model.parameters(), 0.1), batch_size=4, progress=False)
    assert model.num_batches_tracked.item() == 3


def test_a_shape_error_in_fit_gives_the_shape_of_the_data():
    model = nn.Conv2d(1, 2, 3)
    with pytest.raises(ValueError, match=r"data of shape \(24, 4, 4\)"):
        nn.fit(model, SEQUENCES, LABELS, optimizer=nn.SGD(model.parameters(), 0.1))


@pytest.mark.parametrize(
    "f",
    [
        nn.ConvTranspose2d(2, 2, 2, 2, 1, 1, groups=2, seed=0),
        nn.Conv2d(2, 4, 2, groups=2, seed=0),
        nn.Upsample(scale_factor=2),
        nn.Upsample((4, 5), mode="bilinear"),
        nn.AdaptiveAvgPool2d((2, 1)),
        nn.Sequential(lambda x: x[0], nn.GRU(3, 2, bidirectional=True, seed=0), first),
        lambda x: nn.nll_loss(ag.log_softmax(x), LABELS[:6].reshape(1, 2, 3), [1.0, 2.0, 3.0]),
        lambda x: nn.cross_entropy(x, LABELS[:9].reshape(1, 3, 3), [1.0, 2.0], axis=1),
        lambda x: nn.cross_entropy(x, LABELS[:6].reshape(1, 2, 3), axis=2),
        lambda x: nn.binary_cross_entropy_with_logits(x, np.ones(x.shape), pos_weight=[1, 2, 3]),
        lambda x: nn.binary_cross_entropy(ag.sigmoid(x), np.ones(x.shape)),
        lambda x: nn.huber_loss(x, np.ones(x.shape)) + nn.l1_loss(x, np.ones(x.shape)),
    ],
)
def test_layers_and_losses_work_under_the_transforms_and_the_readers(f):
    def loss(x):
        return (f(x) ** 2).sum()

    points = np.random.default_rng(0).normal(size=(2, 1, 2, 3, 3))
    with ag.no_grad():
        slopes = [ag.grad(loss)(x) for x in points]
        assert_allclose(ag.jit(ag.vmap(ag.grad(loss)), backend="numpy")(points), slopes, atol=1e-12)
    x = ag.Tensor(points[0], requires_grad=True, label="x")
    assert ag.gradcheck(ag.grad(loss), points[0])
    derived = ag.derive(loss(x))
    exec(derived.code, derived.scope)
    assert_allclose(derived.scope["dx"], slopes[0], atol=1e-12)
    assert "digraph" in ag.draw(loss(x)).dot
