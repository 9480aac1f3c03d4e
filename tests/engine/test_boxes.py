"""Composed functions and modules leave their names on the graph."""

import gc
import weakref

import numpy as np
import pytest

import autograd_lite as ag
import nn
from autograd_lite.engine.boxes import boxes_of, members
from autograd_lite.engine.variable import node_of


def names(result):
    return [box.name for box in boxes_of(node_of(result))]


@pytest.fixture
def x():
    return ag.Tensor(np.arange(6.0).reshape(2, 3), requires_grad=True) * 1


def test_a_box_holds_the_name_the_arguments_and_what_was_made_inside(x):
    node = node_of(p := ag.softmax(x, axis=0))
    [box] = boxes_of(node)
    assert (box.name, box.args, box.options) == ("softmax", (node_of(x),), {"axis": 0})
    made = [member.op.name for member in members(node, box) if member.inputs]
    assert made == ["subtract", "exp", "sum", "divide"]
    assert p.op == "divide" and p.inputs[0].op == "exp"


def test_numpys_functions_methods_and_losses_have_boxes_and_single_rows_have_none(x):
    assert names(np.var(x)) == names(x.var()) == ["var"]
    assert [names(part) for part in np.split(x, 2)] == [["split", "array_split"]] * 2
    assert names(nn.cross_entropy(x, [0, 1])) == ["cross_entropy", "mean"]
    assert names(ag.Value(1.0).softplus()) == ["softplus"]
    assert names(x.sum()) == names(ag.exp(x)) == names(x[0]) == names(x @ x.T) == []


def test_modules_nest_and_one_that_makes_nothing_leaves_no_box(x):
    model = nn.Sequential(nn.Linear(3, 2), nn.Dropout().eval())
    node = node_of(model(x))
    assert [box.module() for box in boxes_of(node)] == [model, model[0]]
    model[0].weight.data = np.zeros((2, 3))
    assert members(node, boxes_of(node)[0]) == [node]


def test_a_module_that_keeps_its_output_is_freed_with_the_collector_off(x):
    class Keeper(nn.Module):
        def forward(self, xs):
            self.last = xs[0] * 2
            xs.append(self.last)
            return self.last

    gc.disable()
    try:
        alive = weakref.ref(Keeper()([x]))
        assert alive() is None
    finally:
        gc.enable()
