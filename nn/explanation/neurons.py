"""A small network as neurons and weighted arrows. Places are fixed, so that rows stay in order."""

from itertools import product
from typing import Any

import numpy as np

from autograd_lite.drawing import style
from autograd_lite.drawing.language import Digraph, digraph, span, table
from autograd_lite.drawing.style import BACKWARD, FORWARD, MUTED, number

from ..perceptrons.notation import label
from .signals import Array, Signals

MOST_NEURONS = 8  # of a layer
MOST_LABELLED = 4  # the arrows into a layer with more neurons carry no numbers
PITCH = 1.65  # inches from one neuron to the one below

Point = np.ndarray[Any, Any]


def _first(array: Array) -> list[float]:
    return np.atleast_2d(array)[0, :MOST_NEURONS].tolist()  # type: ignore[no-any-return]


def _column(x: float, count: int) -> list[Point]:
    return [np.array([x, PITCH * ((count - 1) / 2 - i)]) for i in range(count)]


def _add_node(graph: Digraph, name: str, place: Point, rows: list[str], **looks: str) -> None:
    graph.add(name, label=table(rows, padding=1), pos=f"{place[0]:.3f},{place[1]:.3f}!", **looks)


def _add_arrows(
    graph: Digraph, layer: int, weight: Array, starts: list[Point], ends: list[Point]
) -> None:
    scale = np.abs(weight[np.isfinite(weight)]).max(initial=0) or 1
    for (k, start), (j, end) in product(enumerate(starts), enumerate(ends)):
        w = float(weight[j, k])
        width, line = 0.5 + 2.5 * np.fmin(abs(w) / scale, 1), "dashed" if w < 0 else "solid"
        graph.edge(f"n{layer - 1}_{k}", f"n{layer}_{j}", penwidth=f"{width:.2f}", style=line)
        if len(ends) <= MOST_LABELLED:
            # This far along, the arrows are evenly spaced, and none has crossed another.
            place, rows = start + (end - start) / (len(ends) + 1), [span(number(w), size=13)]
            _add_node(graph, f"w{layer}_{j}_{k}", place, rows, shape="plain", width="0", height="0")


def dot(signals: Signals) -> str:
    graph = digraph(layout="neato", outputorder="edgesfirst")
    graph.add("node", shape="circle", style="filled", margin="0", fillcolor=style.PAPER)
    starts = _column(0, len(inputs := _first(signals.x)))
    for k, (x, place) in enumerate(zip(inputs, starts, strict=True)):
        rows = [span(label("x", None, k + 1), size=16, bold=True), span(number(x), FORWARD, 13)]
        _add_node(graph, f"n0_{k}", place, rows, fillcolor=style.INPUT_FILL)

    for layer, (found, bias) in enumerate(zip(signals.layers, signals.biases, strict=True), 1):
        outputs, deltas = _first(found.a), _first(found.delta)
        gap = 1.2 * (min(len(outputs), MOST_LABELLED) + 1) + 0.3
        ends = _column(starts[0][0] + gap, len(outputs))
        title = span(f"layer {layer}", MUTED, 15, bold=True)
        _add_node(graph, f"title{layer}", ends[0] + (0, 1), [title], shape="plain", style="")
        for j, place in enumerate(ends):
            rows = [
                span(f"{label('a', layer, j + 1)} {number(outputs[j])}", FORWARD, 13),
                span(f"{label('δ', layer, j + 1)} {number(deltas[j])}", BACKWARD, 13),
                *([] if bias is None else [span(f"bias {number(float(bias[j]))}", MUTED, 11)]),
            ]
            looks = {"width": "1.45", "fixedsize": "true", "fillcolor": style.LAYER_FILL}
            _add_node(graph, f"n{layer}_{j}", place, rows, **looks)
        _add_arrows(graph, layer, signals.weights[layer - 1], starts, ends)
        starts = ends
    return graph.source(_legend(signals))


def _legend(signals: Signals) -> str:
    sizes, notes = [signals.weights[0].shape[1], *map(len, signals.weights)], []
    if max(sizes) > MOST_NEURONS:
        shape = "-".join(map(str, sizes))
        notes.append(f"Only {MOST_NEURONS} neurons a layer are shown, of {shape}.")
    if signals.x.ndim == 2 and len(signals.x) > 1:
        notes.append(f"This is the first of {len(signals.x)} samples.")
    key = f"E = {number(signals.loss)}. A thick arrow is a large weight, a dashed one a negative."
    notices = [span(note, style.ALERT, 13, bold=True) for note in notes]
    return table([span(" ", size=6), span(key, MUTED, 13), *notices], padding=1)
