"""`fit`'s own part of a checkpoint: the history, the shuffler, and what must stay the same."""

import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from autograd_lite import objects
from autograd_lite.engine.generators import state_of
from autograd_lite.errors import warn

from ..arguments import PathLike, plain_floats
from ..checkpoints import checkpoint_file, plain, saving, tensors
from ..checkpoints.checkpoint_file import as_json
from ..modules.state import listing
from ..runs.history import History
from ..runs.inventory import Inventory
from ..runs.snapshot import Snapshot
from ..runs.variables import global_sources
from . import settings
from .data import Samples
from .trials import Trials

_ROUNDINGS = 300  # by so many units of the last place, another machine's loss may differ


class Resumption:
    """`helpers` are the optimizer and the scheduler, by role."""

    def __init__(
        self,
        path: PathLike,
        run: Inventory,
        helpers: dict[str, Any],
        shuffler: np.random.Generator,
        data: dict[str, Samples | None],
        options: dict[str, Any],
    ) -> None:
        self.path, self.helpers, self.shuffler = path, helpers, shuffler
        assert data["training"] is not None
        self.batch: Any = [part[: options["batch_size"]] for part in data["training"]]
        self.fixed = settings.of_the_call(options, data)
        self.snapshot = Snapshot(run, helpers["optimizer"])  # which counts the work that is done
        self.first_marks = settings.marks_of(run)
        found = settings.of_the_objects(run, helpers, self.first_marks)
        self.first_settings = json.loads(as_json(self.fixed | found))
        # A global generator is the run's once that has drawn from it, and else is left alone.
        sources = global_sources().items()
        self.unused = {tensors.OTHER + name: (x, as_json(state_of(x))) for name, x in sources}

    def start(self, epochs: int) -> History:
        """Load the file if there is one, or else make sure that it can be written."""
        file = Path(self.path).expanduser()
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=file.parent).close()
            checkpoint_file.remove_drafts(file)
            return History()
        contents, run = checkpoint_file.read(file), self.snapshot.run
        if (saved := contents.details.get("fit")) is None:
            raise self._refusal("it was not written by fit; to start from it, use nn.load")
        first, history = saved["first_settings"], History(**saved["history"])
        now = self.first_settings if "untried" in saved else self._as_tried(first)
        if found := settings.differences(first, saved["settings"], now, run):
            raise self._refusal("; ".join(found[:5]))
        if (done := len(history.loss)) > epochs:
            raise self._refusal(f"it holds {done} epochs, and epochs={epochs} is the total")
        if done < epochs and (names := run.iterators()):
            raise ValueError(
                f"fit cannot resume from {self.path}: no file can hold how far an iterator has "
                f"come, so {listing(names)} is not where it was. Count in a plain integer. To go "
                "on from this file all the same, call nn.load, and give fit a new checkpoint file."
            )
        with Snapshot(run, **self.helpers).undoing(only_errors=True):
            if Trials(run, len(self.batch[1])).settles(*self.batch):
                run.loss_on(*self.batch)  # which makes the places for what the file holds
            self._catch_up(run.current(), saved, contents.arrays)
            saving.restore(file, contents, run.current(), self.helpers)
            self._compare_losses(saved.get("probe"))
        self.shuffler.bit_generator.state = saved["shuffler"]
        self.first_settings = first if "untried" in saved else self.first_settings
        self.first_marks = saved.get("first marks", self.first_marks)
        for name in contents.details.get("generators", ()):
            self.unused.pop(name, None)
        checkpoint_file.remove_drafts(file)
        print(f"Resuming from {self.path}, after epoch {done} of {epochs}.", file=sys.stderr)
        return history

    def _as_tried(self, saved: settings.Settings) -> settings.Settings:
        """Earlier files have the first settings as `fit`'s checks had left them, counters too."""
        with (run := self.snapshot.run).sparing_iterators(), self.snapshot.undoing():
            run.loss_on(*self.batch)
            run.model.predict(self.batch[0])
            later = run.current()
            found = settings.of_the_objects(later, self.helpers, settings.marks_of(later))
        moved = (x for x in found if as_json(found[x]) != as_json(self.first_settings.get(x)))
        return self.first_settings | {name: saved[name] for name in moved if name in saved}  # type: ignore[no-any-return]

    def _catch_up(self, run: Inventory, saved: dict[str, Any], arrays: dict[str, Any]) -> None:
        """Set what the run has changed outside the model, and among its modules' settings."""
        for name, held in settings.of_the_modules(run).items():
            last = saved["settings"].get(name, held.part)
            is_changed = last != saved["first_settings"].get(name, last)
            if (is_changed or name in run.read_by_forward) and as_json(last) != as_json(held.part):
                objects.put(
                    held.holder, held.place, tuple(last) if type(held.part) is tuple else last
                )
        plain.restore(run.loss, saved.get("changed in the loss", ()))
        plain.restore(run.roots, (x for x in saved.get("changed outside", ()) if run.matters(x[0])))
        for name in saved.get("results outside", ()):
            tensors.make_room(run.roots, name, arrays[tensors.OTHER + name], is_cached=True)
        run.variables.assign()

    def _probe(self) -> float:
        """The loss on the first batch, as a step would find it. That leaves no mark."""
        with self.snapshot.undoing():
            loss = self.snapshot.run.loss_on(*self.batch)
            self._note_draws()
            return float(plain_floats(loss).sum())

    def _note_draws(self) -> None:
        for name, (source, state) in list(self.unused.items()):
            if as_json(state_of(source)) != state:
                del self.unused[name]

    def _compare_losses(self, saved: float | None) -> None:
        if saved is None:
            return
        eps = max(float(np.finfo(dtype).eps) for dtype in self.first_settings["dtype"])
        rounding = _ROUNDINGS * eps * (abs(saved) + math.sqrt(abs(saved)) + 0.01)
        if not abs((found := self._probe()) - saved) <= rounding:
            raise self._refusal(
                f"its weights gave a loss of {saved:.10g} on the first batch, and now give "
                f"{found:.10g}. So forward or the loss has been edited, or reads a number that "
                "has changed"
            )

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"fit cannot resume from {self.path}: {reason}. Go back to that run's data and "
            "settings, or choose another checkpoint file."
        )

    def save(self, history: History, *, is_last: bool) -> None:
        # Noise that no generator of the run accounts for would make every loss another.
        run = self.snapshot.run.current()
        probes = [] if run.iterators() else [self._probe(), self._probe()]
        run = self.snapshot.run if probes else run
        contents, marks = saving.gather(run, self.helpers), settings.marks_of(run)
        self._note_draws()
        for name in self.unused:
            contents.details["generators"].pop(name, None)
        changed = {
            x for x, mark in marks.items() if as_json(mark) != as_json(self.first_marks.get(x, ()))
        }
        contents.details["fit"] = {
            "first_settings": self.first_settings,
            "untried": True,
            "settings": self.fixed | settings.of_the_objects(run, self.helpers, marks),
            "history": vars(history),
            "shuffler": self.shuffler.bit_generator.state,
            "first marks": self.first_marks,
            "changed outside": [plain.entry(x) for x in run.outside if x.name in changed],
            "results outside": [
                x.name
                for x in run.outside
                if plain.is_a_result(x.part) and tensors.OTHER + x.name in contents.arrays
            ],
            "probe": probes[0] if probes and probes[0] == probes[1] else None,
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
