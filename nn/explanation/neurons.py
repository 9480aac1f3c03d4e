"""A small network as neurons and weighted arrows."""

from __future__ import annotations

from itertools import product

import numpy as np

from autograd_lite.drawing import style
from autograd_lite.drawing.style import BACKWARD, FORWARD, MUTED, number, span, table

from ..notation import label
from .signals import Array, Signals

MOST_NEURONS = 8  # of a layer
MOST_LABELLED_ARROWS = 12  # between two layers


def _first(array: Array) -> list[float]:
    return np.atleast_2d(array)[0, :MOST_NEURONS].tolist()  # type: ignore[no-any-return]


def dot(signals: Signals) -> str:
    graph = style.digraph(ranksep="0.5", nodesep="0.25", labelloc="b", ordering="out")
    graph.attr("node", shape="circle", style="filled", margin="0", fillcolor=style.PAPER)
    for k, x in enumerate(_first(signals.x), start=1):
        rows = [span(label("x", None, k), size=16, bold=True), span(number(x), FORWARD, 13)]
        graph.node(f"n0_{k}", table(rows), fillcolor=style.INPUT_FILL)

    notes = []
    for layer, (found, weight) in enumerate(zip(signals.layers, signals.weights, strict=True), 1):
        box, bias = style.layer_box(layer), signals.biases[layer - 1]
        for j, (a, delta) in enumerate(zip(_first(found.a), _first(found.delta), strict=True), 1):
            rows = [
                span(f"{label('a', layer, j)} {number(a)}", FORWARD, 13),
                span(f"{label('δ', layer, j)} {number(delta)}", BACKWARD, 13),
                *([] if bias is None else [span(f"bias {number(float(bias[j - 1]))}", MUTED, 11)]),
            ]
            box.node(f"n{layer}_{j}", table(rows))
        graph.subgraph(box)

        shown = weight[:MOST_NEURONS, :MOST_NEURONS]
        scale = np.abs(shown[np.isfinite(shown)]).max(initial=0) or 1
        for k, j in product(*map(range, shown.T.shape)):
            w = float(shown[j, k])
            graph.edge(
                f"n{layer - 1}_{k + 1}",
                f"n{layer}_{j + 1}",
                table([span(f" {number(w)} ")]) if shown.size <= MOST_LABELLED_ARROWS else None,
                penwidth=f"{0.5 + 2.5 * np.fmin(abs(w) / scale, 1):.2f}",
                style="dashed" if w < 0 else "solid",
                minlen="1" if shown.size <= MOST_LABELLED_ARROWS else "3",
            )

    if max(max(weight.shape) for weight in signals.weights) > MOST_NEURONS:
        sizes = [signals.weights[0].shape[1], *map(len, signals.weights)]
        notes.append(
            f"Only {MOST_NEURONS} neurons a layer are shown, of {'-'.join(map(str, sizes))}."
        )
    if signals.x.ndim == 2 and len(signals.x) > 1:
        notes.append(f"This is the first of {len(signals.x)} samples.")
    key = f"E = {number(signals.loss)}. A thick arrow is a large weight, a dashed one a negative."
    notices = [span(note, style.ALERT, 13, bold=True) for note in notes]
    graph.attr(label=table([span(" ", size=6), span(key, MUTED, 13), *notices]))
    return str(graph.source)
