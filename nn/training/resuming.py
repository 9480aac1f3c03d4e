"""`fit`'s own part of a checkpoint: the history, the shuffler, and what must stay the same."""

from __future__ import annotations

import dataclasses
import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from autograd_lite import engine
from autograd_lite.errors import warn

from ..arguments import PathLike, plain_floats
from ..checkpoints import checkpoint_file, plain, saving
from ..checkpoints.checkpoint_file import as_json
from ..modules.holdings import Held
from ..modules.inputs import applied
from ..modules.modes import evaluating
from ..modules.module import Module, modules_to_wake, parts_of
from ..modules.state import is_plain
from ..optimizers import Optimizer
from ..optimizers.schedulers import Scheduler
from ..optimizers.snapshot import Snapshot
from . import settings
from .data import Samples
from .history import History

_ROUNDINGS = 300  # by so many units of the last place, another machine's loss may differ


class Resumption:
    def __init__(
        self,
        path: PathLike,
        model: Module,
        optimizer: Optimizer,
        scheduler: Scheduler | None,
        shuffler: np.random.Generator,
        data: dict[str, Samples | None],
        options: dict[str, Any],
    ) -> None:
        self.path, self.model, self.shuffler = path, model, shuffler
        self.optimizer, self.scheduler, self.loss = optimizer, scheduler, options["loss"]
        assert data["training"] is not None
        self.batch = [part[: options["batch_size"]] for part in data["training"]]
        self._before_a_probe = Snapshot(model, self.loss, None)
        self.fixed = settings.of_the_call(options, data)
        self.first_settings = self._settings()
        self.first_data = {name: mark for name, (_, mark) in self._data_of_the_loss().items()}

    def _settings(self) -> dict[str, Any]:
        found = settings.of_the_objects(self.model, self.loss, self.optimizer, self.scheduler)
        return json.loads(as_json(self.fixed | found))  # type: ignore[no-any-return]

    def _data_of_the_loss(self) -> dict[str, tuple[Held, Any]]:
        held = settings.data_of_the_loss(self.model, self.loss)
        return {x.name: (x, as_json(settings.summary(x.part))) for x in held}

    def start(self, epochs: int) -> History:
        """Load the file if there is one, or else make sure that it can be written."""
        file = Path(self.path).expanduser()
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=file.parent).close()
            checkpoint_file.remove_drafts(file)
            return History()
        contents = checkpoint_file.read(file)
        if (run := (contents.details or {}).get("fit")) is None:
            raise self._refusal("it was not written by fit; to start from it, use nn.load")
        if found := settings.differences(
            run["first_settings"], run["settings"], self.first_settings
        ):
            raise self._refusal("; ".join(found[:5]))
        history = History(**run["history"])
        if (done := len(history.loss)) > epochs:
            raise self._refusal(f"it holds {done} epochs, and epochs={epochs} is the total")
        before = Snapshot(self.model, self.loss, self.optimizer, self.scheduler)
        before.take()
        try:
            plain.restore(self.loss, run.get("changed in the loss", ()), in_place=True)
            saving.restore(file, contents, self.model, self.optimizer, self.scheduler, self.loss)
            self._catch_up(run["settings"])
            self._compare_losses(run.get("probe"))
        except BaseException:
            before.restore()
            raise
        self.shuffler.bit_generator.state = run["shuffler"]
        self.first_settings = run["first_settings"]
        self.first_data = run.get("first data of the loss", self.first_data)
        checkpoint_file.remove_drafts(file)
        print(f"Resuming from {self.path}, after epoch {done} of {epochs}.", file=sys.stderr)
        return history

    def _catch_up(self, last: dict[str, Any]) -> None:
        """Set what the run has changed among the settings, such as a dropout's `p`."""
        for path, module in parts_of(self.model, Module).items():
            for key, item in list(vars(module).items()):
                name = ".".join(filter(None, ("model", path, key)))
                if name in last and is_plain(item) and as_json(last[name]) != as_json(item):
                    vars(module)[key] = tuple(last[name]) if type(item) is tuple else last[name]

    def _probe(self) -> float:
        """The loss on the first batch, as a step would find it. That leaves no mark."""
        modes = [(module, module.training) for module in parts_of(self.model, Module).values()]
        modes += [(module, True) for module in modules_to_wake(self.model)]
        self._before_a_probe.take()
        try:
            with evaluating(), engine.tracking(), np.errstate(all="ignore"):
                for module, mode in modes:
                    module.training = mode
                x, y = self.batch
                return float(plain_floats(self.loss(applied(self.model, x), y)).sum())
        finally:
            self._before_a_probe.restore()

    def _compare_losses(self, saved: float | None) -> None:
        if saved is None:
            return
        eps = max(float(np.finfo(leaf.dtype).eps) for leaf in self.model.parameters())
        rounding = _ROUNDINGS * eps * (abs(saved) + math.sqrt(abs(saved)) + 0.01)
        if not abs((found := self._probe()) - saved) <= rounding:
            raise self._refusal(
                f"its weights gave a loss of {saved:.10g} on the first batch, and now give "
                f"{found:.10g}. So forward or the loss has been edited, or reads a number that "
                "has changed, such as a global variable"
            )

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"fit cannot resume from {self.path}: {reason}. Go back to that run's data and "
            "settings, or choose another checkpoint file."
        )

    def save(self, history: History, *, is_last: bool) -> None:
        contents = saving.gather(self.model, self.optimizer, self.scheduler, self.loss)
        assert contents.details is not None
        contents.details["fit"] = {
            "first_settings": self.first_settings,
            "settings": self._settings(),
            "history": dataclasses.asdict(history),
            "shuffler": self.shuffler.bit_generator.state,
            "first data of the loss": self.first_data,
            "changed in the loss": [
                plain.entry(held)
                for name, (held, mark) in self._data_of_the_loss().items()
                if mark != self.first_data.get(name)
            ],
            # Noise that no generator of the run accounts for would make every loss another.
            "probe": probe if (probe := self._probe()) == self._probe() else None,
        }
        try:
            checkpoint_file.write(self.path, contents)
        except PermissionError as error:  # as on Windows, while another program has the file open
            outlook = "Training goes on, and the next epoch will be saved if it can be."
            if is_last:
                outlook = "That was the last epoch: keep the trained model yourself, with nn.save."
            warn(
                f"Epoch {len(history.loss)} was not saved to {self.path}. {error.strerror}. "
                f"Close any program that has the file open, and check its permissions. {outlook}"
            )
