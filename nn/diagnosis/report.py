"""The diagnosis as its reader gets it: text, a notebook's table, or a plot."""

from __future__ import annotations

import html
import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..modules.module import Module
from ..reports import Table, Target, plotting
from ..training.data import Loss
from . import trial
from .findings import findings_of
from .rows import Row, parts_in, row_of

TITLES = "layer", "kind", "output", "gradient", "weight gradient", "saturated", "dead"
_SOUND = "Nothing was found that will hinder training."


def diagnose(model: Module, x: Any, y: Any, *, loss: Loss | None = None) -> Diagnosis:
    """Try one training step on these samples, measure each layer, and say what looks wrong.

    The default `loss` is `cross_entropy` for class numbers, and else `mse_loss`. The model is left
    as it was.
    """
    if not isinstance(model, Module):
        raise TypeError(
            f"diagnose takes an nn.Module, but got a {type(model).__name__}. Wrap a function in "
            "nn.Sequential, or keep its parameters in a subclass of nn.Module."
        )
    if loss is not None and not callable(loss):
        raise TypeError(f"loss must be a function such as nn.mse_loss, but is {loss!r}.")
    if not model.parameters():
        raise ValueError(
            "diagnose found no parameters to train. A module finds its nn.Parameters in all that "
            "its attributes lead to."
        )
    step = trial.run(model, x, y, loss)
    with np.errstate(all="ignore"):
        parts = parts_in(model, step)
        rows, findings = [row_of(part, step) for part in parts], findings_of(step, parts)
    error, count = np.asarray(step.order[-1].data).item(), len(step.samples.x)
    caption = (
        f"Loss {error:.4g} ({step.loss_name}), on {count} sample{'s' * (count > 1)}. "
        "Sizes are root mean squares."
    )
    return Diagnosis(rows, findings, caption)


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """`rows` has the measures of each layer, and `findings` a few sentences for each fault."""

    rows: list[Row]
    findings: list[str]
    _caption: str

    def _table(self) -> Table:
        cells = [list(TITLES)]
        for row in self.rows:
            sizes = ("" if size is None else f"{size:.2e}" for size in row[2:5])
            shares = ("" if share is None else f"{share:.0%}" for share in row[5:])
            cells.append([row.name, row.kind, *sizes, *shares])
        return Table(cells, 2, self._caption)

    def __repr__(self) -> str:
        notes = [textwrap.fill(f"- {text}", 88, subsequent_indent="  ") for text in self.findings]
        return "\n".join([self._table().as_text(gap=2), "", *(notes or [_SOUND])])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(text)}</li>" for text in self.findings)
        notes = f"<ul>{notes}</ul>" if notes else f"<p>{_SOUND}</p>"
        # The classes keep a notebook from reading $…$ in a name as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{self._table().as_html()}{notes}</div>'

    def plot(self, path: Target = None) -> Any:
        """A matplotlib figure of the table. It is also saved, if there is a `path`."""
        with plotting(path, 3, (11, min(1.5 + 0.24 * len(self.rows), 60)), sharey=True) as figure:
            outputs, gradients, stuck = figure.axes
            _plot_sizes(outputs, self.rows, output="C0o-")
            _plot_sizes(gradients, self.rows, gradient="C1o-", weight_gradient="C2s--")
            for name, colour in (("saturated", "C4"), ("dead", "C3")):
                if shares := _column(self.rows, name):
                    bars = stuck.barh(list(shares), list(shares.values()), color=colour, label=name)
                    stuck.bar_label(bars, fmt="{:.0%}", padding=2, fontsize="small")
            stuck.set(xlim=(0, 1.15), xticks=[0, 0.5, 1], xticklabels=["0%", "50%", "100%"])
            names = [f"{row.name} ({row.kind})" for row in self.rows]
            outputs.set_yticks(range(len(names)), names, parse_math=False)
            outputs.set_ylim(len(names) - 0.4, -0.6)
            titles = "size of the output", "size of the gradient", "units that are stuck"
            for axes, title in zip(figure.axes, titles, strict=True):
                axes.set_title(title, fontsize="medium")
                axes.grid(alpha=0.25)
            if any(axes.get_legend_handles_labels()[0] for axes in figure.axes):
                figure.legend(loc="outside lower center", ncols=5, frameon=False)
        return figure


def _column(rows: list[Row], name: str) -> dict[int, float]:
    return {i: x for i, row in enumerate(rows) if (x := getattr(row, name)) is not None}


def _plot_sizes(axes: Any, rows: list[Row], **looks: str) -> None:
    shown: list[float] = []
    for name, look in looks.items():
        sizes = _column(rows, name)
        if plain := {i: size for i, size in sizes.items() if 0 < size < math.inf}:
            axes.plot(list(plain.values()), list(plain), look, label=name.replace("_", " "), ms=4)
            shown += plain.values()
        for i in sizes.keys() - plain.keys():  # a logarithmic axis has no place for these
            place = {"transform": axes.get_yaxis_transform(), "va": "center"}
            axes.text(
                0.02 + 0.1 * list(looks).index(name), i, f"{sizes[i]:g}", color=look[:2], **place
            )
    axes.set_xscale("log")
    axes.set_xlim(min(shown, default=1) / 10, max(shown, default=1) * 10)
