"""On PyTorch's weights, each layer gives its outputs, its gradients and its running statistics."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

torch = pytest.importorskip("torch")
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape)


def flat(nest):
    if isinstance(nest, tuple | list):
        return [x for part in nest for x in flat(part)]
    return [] if nest is None else [nest]


def each(function, nest):
    return tuple(each(function, x) for x in nest) if isinstance(nest, tuple) else function(nest)


def compare(ours, theirs, inputs, options=None):
    """Outputs, and the inputs' gradients of a sum with random weights."""
    results = []
    for function, kind, constant in ((ours, ag.Tensor, np.array), (theirs, *[torch.tensor] * 2)):
        leaves = each(partial(kind, requires_grad=True), tuple(inputs))
        given = {k: constant(x) if np.ndim(x) else x for k, x in (options or {}).items()}
        outputs, weigh = flat(function(*leaves, **given)), np.random.default_rng(1).normal
        sum((x * constant(weigh(size=x.shape))).sum() for x in outputs).backward()
        results.append([x.data for x in outputs] + [x.grad for x in flat(leaves)])
    for found, expected in zip(*results, strict=True):
        assert_allclose(found, expected.numpy(), atol=1e-11, strict=True)


SELF = [normal(5, 2, 6)] * 3
CROSS = [normal(2, 3, 6), normal(2, 4, 6), normal(2, 4, 6)]
PADDING = np.array([[False, False, True, True], [False] * 4])
LATER = ~np.tri(5, dtype=bool)
FIRST, BOTH = {"batch_first": True}, {"bidirectional": True}
# The class, its arguments and options, and the inputs and options of a call.
CASES = [
    ("Conv1d", (2, 3, 3), {}, [normal(4, 2, 9)], {}),
    ("Conv1d", (2, 3, 2, 2, 3, 2, 1, False), {}, [normal(2, 9)], {}),
    ("Conv2d", (2, 3, 3), {"padding": 1}, [normal(4, 2, 5, 6)], {}),
    ("Conv2d", (1, 1, 1), {"padding": "valid"}, [normal(1, 1, 1, 1)], {}),
    ("Conv2d", (2, 3, (2, 3), (2, 1), (0, 2), (1, 2)), {}, [normal(2, 7, 6)], {}),
    ("Conv2d", (2, 3, (4, 3)), {"padding": "same", "dilation": (1, 2)}, [normal(2, 2, 5, 6)], {}),
    ("MaxPool2d", (2,), {}, [normal(2, 3, 5, 7)], {}),
    ("MaxPool2d", ((3, 2), (2, 1), 1), {}, [normal(3, 5, 6) - 9], {}),
    ("AvgPool2d", (2,), {}, [normal(2, 3, 5, 7)], {}),
    ("AvgPool2d", (3, 2, (1, 0)), {}, [normal(3, 5, 6)], {}),
    ("BatchNorm1d", (3,), {}, [3 * normal(5, 3) + 1], {}),
    ("BatchNorm1d", (3, 0.1, None, False), {}, [normal(1, 3, 4)], {}),
    ("BatchNorm2d", (3,), {"momentum": 0.3}, [normal(2, 3, 4, 3) + 2], {}),
    ("BatchNorm2d", (3,), {"track_running_stats": False}, [normal(2, 3, 4, 2)], {}),
    ("RNN", (3, 4), {}, [normal(5, 2, 3)], {}),
    ("RNN", (3, 4, 2, "relu", False, True), {}, [normal(2, 5, 3), normal(2, 2, 4)], {}),
    ("GRU", (3, 4), {}, [normal(1, 2, 3)], {}),
    ("GRU", (3, 4, 3), FIRST, [normal(5, 3), normal(3, 4)], {}),
    ("LSTM", (3, 4), {"bias": False}, [normal(5, 3)], {}),
    ("LSTM", (3, 4, 2), FIRST, [normal(3, 5, 3), (normal(2, 3, 4), normal(2, 3, 4))], {}),
    ("MultiheadAttention", (6, 2), {}, SELF, {}),
    ("MultiheadAttention", (6, 3), {}, SELF, {"attn_mask": LATER, "is_causal": True}),
    ("MultiheadAttention", (6, 2), {"bias": False}, SELF, {"need_weights": False}),
    ("MultiheadAttention", (6, 2), FIRST, CROSS, {"key_padding_mask": PADDING}),
    (
        "MultiheadAttention",
        (6, 3),
        FIRST,
        CROSS,
        {"attn_mask": normal(6, 3, 4), "key_padding_mask": normal(2, 4)},
    ),
    (
        "MultiheadAttention",
        (6, 2),
        FIRST,
        [x[0] for x in CROSS],
        {"key_padding_mask": PADDING[0], "average_attn_weights": False},
    ),
    ("Conv1d", (4, 4, 3), {"groups": 4}, [normal(4, 6)], {}),
    ("Conv2d", (4, 6, 3, 2, 1, 1, 2), {}, [normal(2, 4, 5, 6)], {}),
    ("ConvTranspose2d", (2, 3, 4, 2, 1), {}, [normal(2, 2, 3, 4)], {}),
    ("ConvTranspose2d", (2, 3, 2, 3, 0, 2), {}, [normal(2, 3, 4)], {}),
    (
        "ConvTranspose2d",
        (4, 6, (3, 2), (2, 1), (1, 0), 1, 2, False, 2),
        {},
        [normal(2, 4, 3, 2)],
        {},
    ),
    ("Upsample", (), {"scale_factor": 2}, [normal(2, 3, 3, 4)], {}),
    ("Upsample", ((7, 3),), {}, [normal(2, 3, 3, 4)], {}),
    ("Upsample", (None, 1.7, "nearest-exact"), {}, [normal(2, 3, 7)], {}),
    ("Upsample", (None, (2.5, 0.6), "bilinear"), {}, [normal(2, 3, 3, 4)], {}),
    ("Upsample", ((5, 1), None, "bilinear", True), {}, [normal(2, 3, 3, 4)], {}),
    ("Upsample", (5, None, "linear"), {}, [normal(2, 3, 1)], {}),
    ("Upsample", (None, 2, "trilinear"), {}, [normal(1, 2, 2, 3, 2)], {}),
    ("AdaptiveAvgPool2d", (1,), {}, [normal(2, 3, 5, 4)], {}),
    ("AdaptiveAvgPool2d", ((3, 7),), {}, [normal(2, 3, 5, 4)], {}),
    ("AdaptiveAvgPool2d", ((None, 2),), {}, [normal(3, 5, 4)], {}),
    ("RNN", (3, 4), BOTH, [normal(5, 3)], {}),
    ("GRU", (3, 4, 2, False), BOTH, [normal(5, 2, 3), normal(4, 2, 4)], {}),
    ("LSTM", (3, 2, 2), FIRST | BOTH, [normal(3, 5, 3), (normal(4, 3, 2), normal(4, 3, 2))], {}),
    ("LeakyReLU", (0.2,), {}, [normal(2, 3)], {}),
    ("Softmax", (1,), {}, [normal(2, 3, 4)], {}),
    ("LogSoftmax", (), {"dim": 0}, [normal(2, 3)], {}),
    ("Identity", (54,), {"unused": 0.1}, [normal(2, 3)], {}),
    ("Flatten", (), {}, [normal(2, 3, 4)], {}),
    ("Flatten", (0, -2), {}, [normal(2, 3, 4)], {}),
    *((name, (), {}, [normal(2, 3)], {}) for name in ("ReLU", "Tanh", "Sigmoid", "GELU")),
]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("name", "args", "options", "inputs", "given"), CASES)
def test_a_layer_equals_pytorchs_in_training_and_then_in_eval(name, args, options, inputs, given):
    theirs = getattr(torch.nn, name)(*args, **options).double()
    for parameter in theirs.parameters():
        parameter.data = torch.tensor(normal(*parameter.shape) / 2)
    ours = getattr(nn, name)(*args, **options)
    ours.load_state_dict(theirs.state_dict())
    for is_training in (True, True, False):
        compare(ours.train(is_training), theirs.train(is_training), inputs, given)
    pairs = zip(ours.named_parameters(), theirs.named_parameters(), strict=True)
    for (our_name, found), (their_name, expected) in pairs:
        assert our_name == their_name
        assert_allclose(found.grad, expected.grad, atol=1e-10)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for key, expected in theirs.state_dict().items():
        assert_allclose(ours.state_dict()[key], expected)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("Conv2d", (8, 64, 3, 1, 0, 1, 4)),
        ("ConvTranspose2d", (8, 64, 3)),
        ("LSTM", (32, 64)),
        ("MultiheadAttention", (64, 2)),
    ],
)
def test_weights_start_within_pytorchs_bounds(name, args):
    torch.manual_seed(0)
    ours, theirs = getattr(nn, name)(*args, seed=0), getattr(torch.nn, name)(*args)
    for key, expected in theirs.state_dict().items():
        assert_allclose(abs(ours.state_dict()[key]).max(), expected.abs().max(), rtol=0.1)


def test_a_padding_row_starts_at_zero_and_gets_no_gradient():
    ours, theirs = nn.Embedding(4, 3, padding_idx=-1), torch.nn.Embedding(4, 3, -1).double()
    assert not ours.weight.data[3].any()
    theirs.weight.data = torch.tensor(normal(4, 3))
    ours.load_state_dict(theirs.state_dict())
    tokens = np.array([[0, 3, 3], [2, 0, 3]])
    compare(lambda: ours(tokens), lambda: theirs(torch.tensor(tokens)), [])
    assert_allclose(ours.weight.grad, theirs.weight.grad)


def test_a_batch_norm_that_stops_tracking_keeps_its_statistics_as_pytorchs_does():
    ours, theirs = nn.BatchNorm1d(3), torch.nn.BatchNorm1d(3).double()
    for tracks, is_training in ((True, True), (False, True), (False, False)):
        ours.track_running_stats = theirs.track_running_stats = tracks
        compare(ours.train(is_training), theirs.train(is_training), [normal(4, 3) + 2])
    ours.running_mean = ours.running_var = theirs.running_mean = theirs.running_var = None
    compare(ours, theirs, [normal(4, 3)])


def test_resizing_rounds_as_pytorch_does():
    for length, mode in product((3, 10, 14), ("nearest", "nearest-exact", "linear")):
        x = normal(1, 1, length)
        sizes = [{"size": n} for n in range(1, 50)]
        for size in sizes + [{"scale_factor": k / 10} for k in range(4, 40)]:
            expected = torch.nn.functional.interpolate(torch.tensor(x), mode=mode, **size)
            found = ag.interpolate(x, mode=mode, **size)
            assert_allclose(found, expected, atol=1e-12, err_msg=f"{length} {mode} {size}")


def test_a_file_of_nested_sequentials_loads(tmp_path):
    from safetensors.torch import save_file

    def network(kit):
        block = kit.Sequential(kit.Conv2d(1, 2, 3), kit.BatchNorm2d(2), kit.ReLU())
        return kit.Sequential(block, kit.MaxPool2d(2), kit.Flatten(), kit.Linear(8, 3))

    ours, theirs, x = network(nn), network(torch.nn), normal(4, 1, 6, 6).astype(np.float32)
    theirs(torch.tensor(x))
    save_file(theirs.state_dict(), tmp_path / "theirs.safetensors")
    nn.load(tmp_path / "theirs.safetensors", ours)
    assert ours[0][1].num_batches_tracked.item() == 1
    assert_allclose(ours.predict(x), theirs.eval()(torch.tensor(x)).detach(), atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"is_causal": True},
        {"attn_mask": normal(2, 1, 3, 4)},
        {"attn_mask": np.tri(3, 4, -1, bool)},  # the first query may look nowhere
        {"attn_mask": np.where(np.tri(3, 4, -1), 0, -np.inf)},
    ],
)
def test_attention_equals_pytorchs(options):
    inputs = normal(2, 2, 3, 5), normal(2, 2, 4, 5), normal(2, 2, 4, 6)
    theirs = torch.nn.functional.scaled_dot_product_attention
    compare(ag.scaled_dot_product_attention, theirs, inputs, options)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("smoothing", [0.0, 0.2])
@pytest.mark.parametrize(
    ("labels", "options"),
    [([0, 2, 1, 2], {}), ([0, -100, 1, -100], {}), ([0, 2, 1, 2], {"ignore_index": 2}), (None, {})],
)
def test_cross_entropy_equals_pytorchs(labels, options, smoothing, reduction):
    ours, theirs = (
        partial(loss, reduction=reduction, label_smoothing=smoothing, **options)
        for loss in (nn.cross_entropy, torch.nn.functional.cross_entropy)
    )
    if labels is None:
        compare(ours, theirs, [normal(4, 3), np.array([[0.5, 0.5, 0], [0.1, 0.2, 0.7]] * 2)])
    else:
        compare(
            lambda z: ours(z, labels), lambda z: theirs(z, torch.tensor(labels)), [normal(4, 3)]
        )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("weight", [None, np.array([0.5, 2.0, 0.0])])
@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("nll_loss", [[0, 1], [2, 1]], {}),
        ("nll_loss", [[0, 1], [-100, 1]], {}),
        ("cross_entropy", [[0, 1], [2, 1]], {"ignore_index": 0}),
        ("cross_entropy", [[0, 1], [2, -100]], {"label_smoothing": 0.2}),
        ("cross_entropy", ag.softmax(normal(2, 3, 2), 1), {"label_smoothing": 0.2}),
    ],
)
def test_class_losses_equal_pytorchs_in_its_layout(name, target, options, weight, reduction):
    options, target = options | {"reduction": reduction}, np.array(target)
    given = [torch.tensor(x) for x in (target, weight) if x is not None]
    compare(
        lambda z: getattr(nn, name)(z, target, weight, axis=1, **options),
        lambda z: getattr(torch.nn.functional, name)(z, *given, **options),
        [normal(2, 3, 2)],
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("l1_loss", {}),
        ("huber_loss", {}),
        ("huber_loss", {"delta": 0.2}),
        ("binary_cross_entropy", {}),
        ("binary_cross_entropy", {"weight": RANDOM.random((4, 1))}),
        ("binary_cross_entropy_with_logits", {"pos_weight": RANDOM.random(3)}),
        ("binary_cross_entropy_with_logits", {"weight": normal(4, 3), "pos_weight": normal(1)}),
    ],
)
def test_elementwise_losses_equal_pytorchs(name, options, reduction):
    ours, theirs = (getattr(kit, name) for kit in (nn, torch.nn.functional))
    compare(ours, theirs, RANDOM.random((2, 4, 3)), options | {"reduction": reduction})


def test_probabilities_of_zero_and_one_give_pytorchs_loss_and_a_finite_slope():
    p, y = np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1])
    expected = torch.nn.functional.binary_cross_entropy(torch.tensor(p), torch.tensor(y))
    loss, slope = ag.value_and_grad(nn.binary_cross_entropy)(p, y)
    assert loss == expected and np.isfinite(slope).all()


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("normal_", (1.0, 0.5)),
        ("uniform_", (-1.0, 3.0)),
        ("constant_", (0.3,)),
        ("zeros_", ()),
        ("ones_", ()),
        ("xavier_normal_", (2.0,)),
        ("xavier_uniform_", ()),
        ("kaiming_normal_", (0, "fan_out", "tanh")),
        ("kaiming_uniform_", (0.5,)),
        ("kaiming_uniform_", ()),
        ("orthogonal_", (2.0,)),
    ],
)
def test_a_start_has_pytorchs_distribution(name, args):
    torch.manual_seed(0)
    ours = getattr(nn.init, name)(nn.Parameter(np.full((40, 90, 3, 3), 7.0)), *args).data
    theirs = getattr(torch.nn.init, name)(torch.empty(ours.shape), *args).numpy()
    shares = [0.02, 0.25, 0.5, 0.75, 0.98]
    tolerance = 0.12 * theirs.std() + 1e-7
    assert_allclose(np.quantile(ours, shares), np.quantile(theirs, shares), atol=tolerance)


def test_modules_and_apply_go_in_pytorchs_order():
    def orders(kit):
        inner = kit.Sequential(kit.ReLU(), kit.Sequential(kit.Tanh()))
        model, applied = kit.Sequential(inner, kit.Linear(1, 1)), []
        assert model.apply(applied.append) is model
        names = [name.replace("layers.", "") for name, _ in model.named_modules()]
        return names, [list(model.modules()).index(module) for module in applied]

    assert orders(nn) == orders(torch.nn)
