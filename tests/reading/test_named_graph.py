"""The copy of a graph that `derive`, `check` and `draw` read: its names, loops and sweep."""

import dataclasses
import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn
from autograd_lite.reading import Graph, Sweep, loss_node

from ..graphs import tracked


def read(root, names=None, **options):
    return Graph(loss_node(root, "a test"), names, **options)


def test_no_later_change_reaches_the_copy_and_it_keeps_no_tensor_alive():
    w = tracked([1.0, 2.0])
    h = ag.softmax(w * w)
    graph, data = read((h * h).sum(), {"w": w, "h": h}), weakref.ref(h._settled().data)
    before = Sweep(graph).gradients[graph.node("w")]
    w.data = [5.0, 6.0]
    del h
    gc.collect()
    assert data() is None and graph.node("w").data.tolist() == [1, 2]
    assert_allclose(Sweep(graph).gradients[graph.node("w")], before)
    assert w.grad is None and graph.copy_of(w) is None


def test_a_graph_that_changed_before_it_was_read_is_not_fresh():
    w = tracked([1.0, 2.0])
    E = (w * w).sum()
    w.data = [0.0, 0.0]
    with pytest.raises(RuntimeError, match="was changed after"):
        read(E).check_fresh()


def test_names_reach_into_containers_records_modules_and_plain_objects():
    @dataclasses.dataclass
    class Record:
        gain: ag.Tensor

    class Net:
        def __init__(self):
            self.W = [tracked(2.0)]

    held = {"b": [tracked(1.0)]}
    record, net, model = Record(tracked(3.0)), Net(), nn.Sequential(nn.Linear(1, 1, bias=False))
    E = (model(np.ones(1)) * held["b"][0] * record.gain * net.W[0]).sum()
    graph = read(E, locals())
    names = {graph.name(x) for x in graph.nodes if x.requires_grad and not x.inputs}
    assert names == {"held['b'][0]", "record.gain", "net.W[0]", "model.layers.0.weight"}
    assert graph.paths[id(model[0])] == "model.layers.0"


def test_an_array_that_is_used_twice_is_one_node():
    x, w = np.array([1.0, 2.0]), tracked([3.0, 4.0])
    graph = read((x * w + x).sum(), locals())
    assert [use.user.op.name for use in graph.uses[graph.node("x")]] == ["multiply", "add"]


@pytest.mark.parametrize("data", [[0.0], [1.0, 2.0]])
def test_a_cast_that_the_user_holds_stays_though_it_has_no_name(data):
    w = tracked(data)
    cast = w.astype(np.float32).astype(np.float32)
    graph = read(cast.sum(), {"w": w})
    assert [x.op.name for x in graph.computed] == ["astype", "astype", "sum"]


@pytest.mark.parametrize("turns", [2, 3, 60])
def test_a_recurrence_is_found_with_its_first_state(turns):
    W, h0, xs = tracked(np.eye(2)), tracked(np.ones(2)), np.arange(2.0 * turns).reshape(-1, 2)
    h = ag.sin(h0)
    start = h
    for x in xs:
        h = ag.tanh(W @ h + x)
    graph = read((h**2).sum(), locals())
    [loop] = graph.loops
    assert len(loop.turns) == turns
    assert [x.op.name for x in loop.turns[0]] == ["matmul", "add", "tanh"]
    assert loop.turns[-1][-1] is graph.copy_of(h)
    assert loop.starts == {graph.copy_of(start): loop.turns[0][-1]}


def test_layers_with_weights_of_their_own_are_no_loop():
    assert not read(nn.MLP([2] * 6, seed=0)(np.ones((3, 2))).sum()).loops


@pytest.mark.parametrize("reverse", [False, True])
def test_an_opened_scan_is_a_loop_with_the_same_gradients(reverse):
    W, xs = tracked([[0.5, -1.0], [0.2, 0.3]]), tracked(np.arange(10.0).reshape(5, 2) / 9)
    h, ys = ag.scan(lambda h, x: (ag.tanh(W @ h + x), h * x), np.ones(2), xs, reverse=reverse)
    E = (h**2).sum() + ag.sin(ys).sum()
    graph = read(E, locals(), scan_steps=1000)
    E.backward()
    assert [len(loop.turns) for loop in graph.loops] == [5]
    for name, x in {"W": W, "xs": xs, "h": h}.items():
        assert_allclose(Sweep(graph).gradients[graph.node(name)], x.grad)


def test_the_sweep_keeps_each_share_and_can_include_plain_inputs():
    x, w = np.array([2.0]), tracked([3.0])
    graph = read((w * w * x).sum(), locals())
    sweep = Sweep(graph, [graph.node("x")], shares=True)
    assert [sweep.share([use]).item() for use in graph.uses[graph.node("w")]] == [6, 6]
    assert sweep.gradients[graph.node("x")].item() == 9 and not graph.node("x").requires_grad


def test_a_deep_graph_needs_no_recursion():
    h = w = ag.Value(0.5)
    for _ in range(5000):
        h = (h * w).tanh()
    assert len(read(h, {"w": w}).loops[0].turns) == 5000
