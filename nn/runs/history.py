"""What a run has measured, epoch by epoch."""

from dataclasses import dataclass, field
from typing import Any

from ..reports import Target, plotting


@dataclass
class History:
    """One number an epoch in each list. `loss` averages the batches, and `lr` is the rate used.

    `val_loss` is empty without validation data. `val_accuracy` also needs targets that are classes.
    """

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)
    lr: list[float] = field(default_factory=list)

    def latest(self) -> str:
        measures = {"loss": self.loss, "val_loss": self.val_loss, "val_accuracy": self.val_accuracy}
        return ", ".join(f"{name} {row[-1]:.4g}" for name, row in measures.items() if row)

    def __repr__(self) -> str:
        return f"<History of {len(self.loss)} epochs: {self.latest()}>"

    def plot(self, path: Target = None) -> Any:
        """A matplotlib figure of the curves. It is also saved, if there is a `path`."""
        panels = {"loss": {"training": self.loss, "validation": self.val_loss}}
        if self.val_accuracy:
            panels["validation accuracy"] = {"validation": self.val_accuracy}
        if len(set(self.lr)) > 1:
            panels["learning rate"] = {"training": self.lr}
        with plotting(path, len(panels), (4.2 * len(panels), 3.2)) as figure:
            for axes, (title, curves) in zip(figure.axes, panels.items(), strict=True):
                for name, curve in curves.items():
                    look = "C0" if name == "training" else "C1--"
                    marker = "." if len(curve) <= 30 else ""
                    if curve:
                        axes.plot(range(1, len(curve) + 1), curve, look, marker=marker, label=name)
                axes.set(xlabel="epoch", ylabel=title)
                axes.xaxis.get_major_locator().set_params(integer=True)
            if self.loss and 0 < 10 * min(self.loss + self.val_loss) < max(self.loss):
                figure.axes[0].set_yscale("log")
            if self.val_loss:
                figure.axes[0].legend()
        return figure
