import gc
import pickle
import re
import weakref

import numpy as np
import pytest

import autograd_lite as ag
import nn
from autograd_lite.drawing import layout, style
from tests.drawing.reading import groups


def test_the_worked_example_shows_kinds_values_deltas_slopes_and_layers(chain):
    chain.E.backward()
    picture = ag.draw(chain.E)
    nodes = groups(picture, "node")
    assert ["input", "x", "1.0000"] in nodes
    assert ["parameter", "w2", "1.0000", "grad", "−0.1042"] in nodes
    assert ["multiply", "z1", "1.0000", "δ1", "−0.0280"] in nodes
    assert ["0.1966"] in groups(picture, "edge")
    assert sorted(groups(picture, "cluster")) == [["layer 1"], ["layer 2"]]


def test_gradients_show_once_a_sweep_has_run_or_on_request(chain):
    assert "grad" not in ag.draw(chain.E).dot
    assert "−0.0280" in ag.draw(chain.E, grads=True).dot and chain.w1.grad == 0


def test_an_exercise_sheet_keeps_the_givens_and_hides_the_answers(chain, tmp_path):
    chain.E.backward()
    sheet = ag.draw(chain.E, tmp_path / "sheet.html", values=False, grads=False)
    assert ["parameter", "w1", "1.0000", "grad", "______"] in groups(sheet, "node")
    for text in (sheet.dot, (tmp_path / "sheet.html").read_text("utf-8")):
        assert not any(answer in text for answer in ("0.7311", "0.0280", "0.1966"))


def test_a_small_array_shows_its_numbers_and_those_of_its_gradient():
    w = ag.Tensor([[1, 2], [3, 4]], requires_grad=True, label="w")
    [card] = [x for x in groups(ag.draw((w**2).sum(), grads=True), "node") if x[0] == "parameter"]
    assert " ".join(card) == (
        "parameter w shape (2, 2) 1.0000 2.0000 3.0000 4.0000 grad 2.0000 4.0000 6.0000 8.0000"
    )


def test_a_larger_array_shows_its_shape_and_heat_maps():
    data = np.zeros((80, 80))
    data[0, 1], data[79, 79] = 3, -3
    picture = ag.draw((ag.Tensor(data, requires_grad=True) * 2).sum(), grads=True)
    card = ["parameter", "shape (80, 80)", "value", "±3.000", "grad", "±2.000"]
    assert groups(picture, "node")[0] == card
    cells = re.findall(r'bgcolor="(#\w+)"></td>', picture.dot)[:128]
    inks = [style.FORWARD, *[None] * 62, style.INK, *[style.BACKWARD] * 64]
    assert [{"ff": x[:7], "00": None}[x[7:]] for x in cells] == inks


def test_a_network_of_arrays_shows_its_input_and_its_deltas():
    model = nn.MLP([4, 5, 2], seed=0)
    loss = model(np.full((3, 4), 2.0)).sum()
    loss.backward()
    nodes = groups(ag.draw(loss), "node")
    assert ["input", "x", "shape (3, 4)", "±2.000"] in nodes
    assert sum(line.startswith("δ") for lines in nodes for line in lines) == 2


def test_labels_stay_text(awkward_labels):
    root = sum(ag.Value(1.0, label=label) for label in [*awkward_labels, "a\x00b\nc"])
    shown = [lines[1] for lines in groups(ag.draw(root), "node") if lines[0] == "parameter"]
    assert sorted(shown) == sorted([*awkward_labels, "a\\x00b\\nc"])


def test_the_same_graph_gives_the_same_dot():
    def dot():
        loss = nn.mse_loss(nn.ScalarMLP([2, 3, 1], seed=0)([1.0, 2.0]), [1.0])
        loss.backward()
        return ag.draw(loss).dot, ag.draw(loss, max_nodes=12).dot

    assert dot() == dot()


def test_a_picture_is_a_snapshot_and_lets_its_graph_go():
    x = ag.Tensor(3.0, requires_grad=True)
    y = x * x
    picture, alive = ag.draw(y), weakref.ref(y)
    x.data = 5
    with pytest.raises(RuntimeError, match="changed since"):
        ag.draw(y)
    del y
    gc.collect()
    assert alive() is None and "3.0000" in picture.svg


@pytest.mark.parametrize("kind", [nn.MLP, nn.ScalarMLP])
def test_after_an_update_only_a_picture_drawn_before_has_a_page(kind, tmp_path):
    def page(picture):
        picture.save(tmp_path / "page.html")
        return (tmp_path / "page.html").read_text("utf-8")

    model = kind([1, 1], seed=0)
    loss = nn.mse_loss(model([1.0]), [0.0])
    loss.backward()
    before, late = page(ag.draw(loss)), ag.draw(loss)
    nn.SGD(model.parameters(), lr=1.0).step()
    assert page(late) == before == page(pickle.loads(pickle.dumps(late)))
    with pytest.raises(RuntimeError, match="draw before the change, or run the forward pass"):
        ag.draw(loss)


def test_gradients_that_added_up_over_two_sweeps_get_a_notice(chain):
    chain.E.backward()
    assert "not this pass's" not in ag.draw(chain.E).dot.replace("&#x27;", "'")
    chain.E.backward()
    assert "not this pass's" in ag.draw(chain.E).dot.replace("&#x27;", "'")


def test_a_large_network_is_folded_with_a_notice():
    loss = nn.mse_loss(nn.ScalarMLP([30, 20, 2], seed=0)([1.0] * 30), [1.0, 0.0])
    loss.backward()
    picture = ag.draw(loss)
    assert "Folded layers: 1." in picture.svg and len(groups(picture, "node")) <= 500


def test_a_long_graph_is_cut_with_a_notice():
    y = x = ag.Value(1.0, label="x")
    for _ in range(100_000):
        y = y + x
    picture = ag.draw(y)
    assert "99,501 more are hidden" in picture.svg
    assert sum(lines[0] == "add" for lines in groups(picture, "node")) == 499


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.svg", b"<?xml"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph")],
)
def test_the_suffix_picks_the_format(chain, tmp_path, name, start):
    ag.draw(chain.E, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_bad_arguments_name_the_cause(chain):
    with pytest.raises(ValueError, match=r"\.svg, \.png"):
        ag.draw(chain.E, "graph.jpg")
    with pytest.raises(TypeError, match="pass the loss"):
        ag.draw(nn.MLP([1, 1]))
    with pytest.raises(ValueError, match="max_nodes"):
        ag.draw(chain.E, max_nodes=0)


def test_layout_has_a_time_limit(chain, monkeypatch):
    monkeypatch.setattr(layout, "TIME_LIMIT", 1e-4)
    with pytest.raises(TimeoutError, match="max_nodes"):
        ag.draw(chain.E).svg  # noqa: B018


def test_every_ink_is_legible_on_every_fill_in_greyscale():
    def luminance(colour):
        channels = np.array(list(bytes.fromhex(colour[1:]))) / 255
        return np.dot([0.2126, 0.7152, 0.0722], ((channels + 0.055) / 1.055) ** 2.4) + 0.05

    inks = style.INK, style.MUTED, style.FORWARD, style.BACKWARD, style.ALERT
    fills = style.PAPER, style.INPUT_FILL, style.PARAMETER_FILL, style.LAYER_FILL
    assert min(map(luminance, fills)) / max(map(luminance, inks)) >= 4.5
