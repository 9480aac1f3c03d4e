"""The layers on numbers that can be checked by eye, and on what they must refuse."""

import re
from functools import partial
from itertools import product

import numpy as np
import pytest
from numpy import ones
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn


def test_a_filter_is_not_flipped_and_bytes_do_not_wrap_around():
    x, weight = np.uint8([[200, 100, 50]]), np.uint8([[[2, 1]]])
    assert ag.conv1d(x, weight, [0.5], padding=1).tolist() == [[200.5, 500.5, 250.5, 100.5]]


def test_tied_winners_of_a_pool_share_its_gradient():
    gradient = ag.grad(lambda x: ag.max_pool2d(x, 2).sum())(np.array([[[5.0, 1], [0, 5]]]))
    assert gradient.tolist() == [[[0.5, 0], [0, 0.5]]]


def test_batch_norm_divides_by_the_biased_variance_and_remembers_the_unbiased_one():
    norm = nn.BatchNorm1d(1, eps=0)
    assert norm([[1.0], [5.0]]).data.tolist() == [[-1], [1]]
    assert_allclose([norm.running_mean.item(), norm.running_var.item()], [0.3, 0.9 + 0.8])
    assert_allclose(norm.predict([[2.0]]), 1.7 / 1.7**0.5)
    assert norm.num_batches_tracked.item() == 1


def test_attention_averages_what_both_masks_allow_and_gives_zeros_for_nothing():
    same, values, mask = ones((3, 2)), [[1.0], [2.0], [6.0]], [False, True, True]
    found = ag.scaled_dot_product_attention(same, same, values, mask, is_causal=True)
    assert found.tolist() == [[0], [2], [4]]


def test_activations_take_lists_of_values():
    model = nn.Sequential(nn.ScalarMLP([1, 2], output="linear", seed=0), nn.Sigmoid())
    z, a = model[0]([1.0]), model([1.0])
    assert_allclose([x.data for x in a], [1 / (1 + np.exp(-x.data)) for x in z])


ATTENTION, TOKENS = nn.MultiheadAttention(4, 2), ones((3, 2, 4))


@pytest.mark.parametrize(
    ("call", "parts"),
    [
        (
            lambda: nn.Conv2d(3, 4, 3)(ones((2, 8, 8, 3))),
            "Conv2d|(4, 3, 3, 3)|(2, 8, 8, 3)|moveaxis",
        ),
        (lambda: nn.Conv2d(1, 4, 3)(ones((2, 8, 8))), "Conv2d|(batch, 1, h|(2, 8, 8)|x[:, None]"),
        (lambda: nn.Conv1d(1, 4, 3, dilation=2)(ones((2, 1, 4))), "Conv1d|(5,)|(2, 1, 4)"),
        (lambda: ag.conv1d(ones((1, 5)), ones((2, 1, 3)), ones(1)), "conv1d|(1,)|(2,)"),
        (lambda: ag.conv2d(ones((1, 5, 5)), ones((3, 3))), "conv2d|(3, 3)|(1, 5, 5)"),
        (lambda: nn.MaxPool2d(3)(ones((1, 2, 2))), "MaxPool2d|(3, 3)|(1, 2, 2)"),
        (lambda: nn.AvgPool2d(2)(ones((4, 4))), "AvgPool2d|height, width)|(4, 4)"),
        (lambda: nn.BatchNorm1d(3)(ones((5, 4))), "BatchNorm1d|(batch, 3)|(5, 4)"),
        (lambda: nn.BatchNorm1d(3)(ones((1, 3))), "BatchNorm1d|(1, 3)|batch_size"),
        (lambda: nn.BatchNorm2d(3)(ones((5, 3))), "BatchNorm2d|(batch, 3, height|(5, 3)"),
        (lambda: nn.LSTM(3, 5)(TOKENS), "LSTM|(length, batch, 3)|(3, 2, 4)"),
        (lambda: nn.GRU(4, 5)(TOKENS, ones((2, 5))), "GRU|(1, 2, 5)|(2, 5)"),
        (lambda: ATTENTION(TOKENS, TOKENS, TOKENS[:2]), "MultiheadAttention|(3, 2, 4)|(2, 2, 4)"),
        (lambda: ATTENTION(TOKENS[:, :1], TOKENS, TOKENS), "MultiheadAttention|(3, 1, 4)"),
        (lambda: ATTENTION(*[TOKENS] * 3, ones((3, 2), bool)), "key_padding_mask|(2, 3)|(3, 2)"),
        (lambda: ag.scaled_dot_product_attention(*[TOKENS] * 3, ones(3, bool)), "(3,)|(3, 2, 2)"),
        (lambda: ag.scaled_dot_product_attention(TOKENS, ones(4), TOKENS), "(3, 2, 4)|(4,)"),
        (lambda: nn.Linear(8, 1)(TOKENS), "Linear(8, 1)|(3, 2, 4)|nn.Flatten()"),
        (lambda: nn.Flatten()(ones(3)), "Flatten|(3,)"),
        (lambda: nn.Conv2d(1, 1, 3, stride=0), "stride|0"),
        (lambda: nn.Conv2d(1, 1, (3, 3, 3)), "kernel_size|(3, 3, 3)"),
        (lambda: nn.Conv2d(1, 1, 3, 2, "same"), "'same'|(2, 2)"),
        (lambda: nn.MaxPool2d(2, padding=2), "padding|half"),
        (lambda: nn.MultiheadAttention(5, 2), "num_heads must divide"),
    ],
)
def test_what_does_not_fit_is_named_with_both_shapes(call, parts):
    with pytest.raises(
        ValueError, match="".join(f"(?=.*{re.escape(x)})" for x in parts.split("|"))
    ):
        call()


@pytest.mark.parametrize(
    ("kind", "args", "options"),
    [
        (nn.Conv2d, (2, 2, 3), {"padding_mode": "reflect", "device": "cuda"}),
        (nn.MaxPool2d, (2,), {"dilation": 2, "return_indices": True, "ceil_mode": True}),
        (nn.AvgPool2d, (2,), {"ceil_mode": True, "count_include_pad": 0, "divisor_override": 1}),
        (nn.LSTM, (2, 2), {"proj_size": 1}),
        (nn.Upsample, (2,), {"recompute_scale_factor": True}),
        (
            nn.MultiheadAttention,
            (2, 1),
            {"kdim": 3, "vdim": 3, "add_bias_kv": 1, "add_zero_attn": 1},
        ),
        (nn.ReLU, (), {"inplace": True}),
        (nn.GELU, (), {"approximate": "tanh"}),
    ],
)
def test_an_argument_of_pytorchs_that_we_lack_is_refused_by_name(kind, args, options):
    for name, value in options.items():
        with pytest.raises((NotImplementedError, TypeError), match=name):
            kind(*args, **{name: value})


def test_pairs_and_masks_of_the_wrong_kind_are_explained():
    for kind, after in product((nn.GRU, nn.LSTM), (nn.Linear(4, 1), nn.ReLU(), nn.Flatten())):
        with pytest.raises(TypeError, match=r"pair\[0\]"):
            nn.Sequential(kind(4, 4), after)(TOKENS)
    with pytest.raises(TypeError, match=r"pair \(h, c\)"):
        nn.LSTM(4, 5)(TOKENS, ones((2, 1, 2, 5)))
    with pytest.raises(TypeError, match="booleans"):
        ATTENTION(*[TOKENS] * 3, attn_mask=ones((3, 3), int))
    with pytest.raises(TypeError, match="dropout_p"):
        ag.scaled_dot_product_attention(*[TOKENS] * 3, None, 0.1)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "transform", [lambda f: f, partial(ag.jit, backend="numpy")], ids=["eager", "jit"]
)
def test_a_boolean_mask_that_became_floats_gets_a_warning_and_other_floats_get_none(transform):
    later, x = ag.Tensor(~np.tri(3, dtype=bool)), TOKENS[:, 0]
    for attend in (
        lambda mask: ATTENTION(x, x, x, attn_mask=mask),
        lambda mask: ATTENTION(x, x, x, key_padding_mask=mask[0]),
        lambda mask: ag.scaled_dot_product_attention(x, x, x, mask),
    ):
        with pytest.warns(UserWarning, match="hide nothing") as caught:
            transform(attend)(later)
        assert len(caught) == 1
        for meant in (later == 1, -1e9 * later, 0 * later, later + 1, nn.Parameter(later.data)):
            transform(attend)(meant)


@pytest.mark.parametrize("build", [partial(nn.LSTM, 4, 4, 2), partial(nn.MultiheadAttention, 4, 2)])
def test_a_layers_dropout_is_a_number_that_may_be_set_later(build):
    def drops(layer):
        inputs = [TOKENS] * (3 if isinstance(layer, nn.MultiheadAttention) else 1)
        return any((layer(*inputs)[0] != layer(*inputs)[0]).any() for _ in range(3))

    for first in (0.0, 0.5):
        layer = build(dropout=first, seed=0)
        for layer.dropout, expected in ((0.0, False), (0.4, True), (0.0, False)):
            assert drops(layer) == expected == (layer.dropout > 0)
    layer = build().eval()
    layer.dropout = 0.5
    assert not drops(layer)


def test_attention_drops_its_weights_and_mixes_the_values_by_what_is_left():
    layer = nn.MultiheadAttention(2, 1, 0.5, bias=False, seed=0)
    layer.in_proj_weight.data, layer.out_proj.weight.data = np.tile(np.eye(2), (3, 1)), np.eye(2)
    values = np.arange(16.0).reshape(8, 2)
    output, weights = layer(ones((8, 2)), ones((8, 2)), values)
    assert set(weights.data.flat) == {0, 0.25}
    assert_allclose(output.data, weights.data @ values)


def test_a_masked_key_may_be_nan():
    x = np.array([[1.0, 2, 3, 4], [np.nan] * 4])
    found = ATTENTION(x[:1], x, x, key_padding_mask=np.array([False, True]))[0]
    assert_allclose(found.data, ATTENTION(x[:1], x[:1], x[:1])[0].data)


def test_init_fills_a_parameter_its_data_or_a_part_in_place():
    layer = nn.Linear(3, 4, dtype=np.float32)
    assert nn.init.ones_(layer.weight) is layer.weight
    nn.init.constant_(layer.bias.data, 2.0)
    nn.init.zeros_(layer.bias[1:3])
    assert layer.predict([1, 1, 1]).tolist() == [5, 3, 3, 5]
    assert layer.parameters() == [layer.weight, layer.bias] and layer.weight.dtype == np.float32
    for shape in ((3, 4), (4, 3)):
        w = nn.init.orthogonal_(np.empty(shape), seed=0)
        assert_allclose(np.linalg.svd(w)[1], 1)
    with pytest.raises(ValueError, match="Fill a bias"):
        nn.init.xavier_uniform_(layer.bias)


def test_manual_seed_covers_all_that_is_given_no_seed():
    def run(seed):
        nn.manual_seed(seed)
        model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Linear(4, 4))
        assert (model[0].weight.data != model[2].weight.data).all()
        nn.init.normal_(model[0].bias)
        optimizer = nn.SGD(model.parameters(), 0.1)
        return nn.fit(model, np.eye(4), np.eye(4), optimizer=optimizer, batch_size=2, jit=False)

    assert run(1) == run(1) != run(2)
    assert run(None) != run(None)
