"""Pictures show what the user wrote: names, functions, modules and loops."""

import functools

import numpy as np
import pytest

import autograd_lite as ag
import nn
from tests.drawing import models
from tests.drawing.reading import groups, least_text_on_a_slide


@functools.cache
def drawn(model, **options):
    names = model()
    names["E"].backward()
    return ag.draw(names["E"], names=names, **options)


def headings(picture):
    return [lines[0] for lines in groups(picture, "node")]


def test_variables_name_nodes_and_an_array_used_thrice_is_one_input():
    nodes = [lines[:2] for lines in groups(drawn(models.attention_head), "node")]
    assert all(x in nodes for x in (["parameter", "Wq"], ["matmul", "q"], ["softmax", "p"]))
    assert nodes.count(["input", "x"]) == 1


def test_names_leave_labels_and_gradients_alone():
    w = ag.Value(2.0)
    y = w * w
    assert ["parameter", "w", "2.0000", "grad", "4.0000"] in groups(
        ag.draw(y, names=locals(), grads=True), "node"
    )
    assert (w.label, w.grad) == (None, 0)
    with pytest.raises(TypeError, match="names=locals"):
        ag.draw(y, names=["w"])


def test_a_function_of_ours_is_one_node_unless_expanded():
    loss = nn.cross_entropy(ag.Tensor(np.eye(3) * 2, requires_grad=True), [0, 1, 2])
    assert headings(ag.draw(loss)) == ["parameter", "cross_entropy"]
    expanded = ag.draw(loss, expand=True)
    assert {"exp", "log"} < set(headings(expanded))
    assert ["cross_entropy"] in groups(expanded, "cluster")


def test_a_function_names_the_plain_array_that_left_no_node():
    assert ["cross_entropy", "with y", "E"] in [
        x[:3] for x in groups(drawn(models.classifier), "node")
    ]


def test_a_users_own_function_is_no_box_and_constants_fold_into_their_operations():
    def error(a):
        return (1 - a[0, 1:]) ** 2 / 0.5

    picture = ag.draw(error(ag.Tensor([[1, 2]], requires_grad=True)))
    assert headings(picture) == ["parameter", "(·)[0, 1:]", "1 − (·)", "(·)²", "(·) ÷ 0.5000"]


@pytest.mark.parametrize("kind", [np.array, ag.Tensor])
def test_an_input_that_a_function_works_on_before_any_weight_is_still_drawn(kind):
    images, w = kind(np.full((1, 1, 4, 4), 3.0)), nn.Parameter(np.ones((1, 1, 2, 2)))
    picture = ag.draw(ag.conv2d(images, w), names=locals())
    nodes = groups(picture, "node")
    assert ["input", "images", "shape (1, 1, 4, 4)", "±3.000"] in nodes and len(nodes) == 3
    assert picture.dot.count("->") == 2 and "with images" not in picture.dot


def test_an_assignment_shows_its_place_and_only_a_cast_that_changes_the_type():
    v, t = nn.Parameter([1.0, 2.0]), ag.zeros(3)
    t[1:] = v
    nodes = groups(ag.draw(t.astype(np.float32)), "node")
    assert sorted(lines[0] for lines in nodes) == ["assign", "astype", "input", "parameter"]
    assert ["assign", "at [1:]"] in [lines[:2] for lines in nodes]


def test_a_product_takes_in_its_transpose_unless_a_call_comes_between():
    class Product(nn.Module):
        def forward(self, a, b):
            return ag.tanh(a @ b)

    x, W = np.ones((1, 2)), nn.Parameter(np.ones((3, 2)))
    picture = ag.draw(x @ W.T, names=locals())
    nodes = sorted(lines[:2] for lines in groups(picture, "node"))
    assert nodes == [["input", "x"], ["matmul", "x @ Wᵀ"], ["parameter", "W"]]
    picture = ag.draw(Product()(x, W.T))
    assert {"transpose", "matmul", "tanh"} < set(headings(picture))


def test_a_module_is_a_frame_with_its_attribute_path_and_its_parameters():
    cell = models.Cell()
    picture = ag.draw(cell(np.ones(3), np.ones(8)).sum())
    frames = [["Cell"], ["read", "Linear"], ["recur", "Linear"]]
    assert sorted(groups(picture, "cluster")) == frames
    assert [lines[1] for lines in groups(picture, "node")].count("weight") == 2


def test_a_module_that_is_gone_is_a_frame_with_its_class():
    assert groups(ag.draw(nn.Linear(2, 2)([1.0, 2.0])), "cluster") == [["Linear"]]


def test_the_names_of_modules_stay_text(awkward_labels):
    class Many(nn.Module):
        def __init__(self):
            self.parts = {label: nn.Linear(1, 1) for label in awkward_labels}

        def forward(self, x):
            return ag.stack([part(x) for part in self.parts.values()])

    model = Many()
    titles = [x[0] for x in groups(ag.draw(model([1.0]), expand=True), "cluster")]
    assert sorted(titles) == sorted(["Many", *(f"parts.{x}" for x in awkward_labels)])


@pytest.mark.parametrize(
    "model",
    [
        models.transformer,
        models.encoder,
        models.attention_head,
        models.recurrent_loop,
        models.recurrent_cell,
        models.recurrent_scalars,
        models.two_layers,
    ],
)
def test_a_model_fits_a_slide(model):
    assert least_text_on_a_slide(drawn(model)) >= 14


def test_a_large_network_of_values_shows_each_neuron_and_a_small_one_each_weight():
    E = models.neurons((3, 4, 4, 1))["E"]
    picture = ag.draw(E, grads=True)
    assert headings(picture).count("weighted sum") == 9 and least_text_on_a_slide(picture) >= 14
    assert ag.draw(E, expand=True).dot.count(">parameter<") == 41
    assert headings(drawn(models.neurons)).count("parameter") == 9


def test_a_transformer_block_closes_its_innermost_modules_alone():
    picture = drawn(models.transformer)
    assert {"norm1", "query", "softmax", "gelu"} < set(headings(picture))
    assert {x[0] for x in groups(picture, "cluster")} == {"block", "attention", "mlp"}


def test_a_layer_with_weights_of_its_own_closes_with_the_other_layers():
    picture = drawn(models.encoder)
    assert {"norm1", "attention"} < set(headings(picture)) and "softmax" not in headings(picture)


def test_a_loop_shows_its_first_turn_and_closes_the_others():
    picture = drawn(models.recurrent_loop)
    assert groups(picture, "cluster") == [["iteration 1"]]
    assert {x for x in headings(picture) if "iter" in x} == {f"iteration {t}" for t in range(2, 11)}
    assert headings(drawn(models.recurrent_loop, expand=True)).count("tanh") == 10


def test_a_wrapped_chain_keeps_every_slope_and_names_where_each_row_starts():
    y = ag.Value(0.5)
    for _ in range(30):
        y = ag.sin(y)
    picture = ag.draw(y, grads=True)
    nodes = groups(picture, "node")
    stand_ins = [lines[0] for lines in nodes if len(lines) == 1]
    assert stand_ins and set(stand_ins) == {x[1] for x in nodes if len(x) == 5}
    assert len(groups(picture, "edge")) == 30
