"""The function that takes one training step, and its compiled form, kept from call to call."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from autograd_lite.compiler import compiled_or_refused

from ..modules.inputs import Several, applied, with_arrays
from ..modules.module import Module, clear_gradients
from ..optimizers.optimizer import Optimizer, alias_of, leaves_of
from ..optimizers.parameters import checked_loss
from .data import Loss

Step = Callable[..., Any]  # from a batch's inputs and then its targets, to its loss


def eager_step(model: Module, loss: Loss, optimizer: Optimizer, form: Several | None) -> Step:
    """`form` says how the model takes its inputs, if they are several."""
    others = tuple(set(model.parameters()).difference(leaves_of(optimizer)))

    def step(*batch: Any) -> Any:
        error = checked_loss(loss(applied(model, with_arrays(form, batch[:-1])), batch[-1]))
        error.backward()
        optimizer.step()
        optimizer.zero_grad()
        clear_gradients(others)
        return error

    return step


class _Kept(NamedTuple):
    step: Step
    made_for: tuple[Any, ...]
    form: Several | None
    optimizer: weakref.ref[Optimizer]  # whose death removes the entry


# By the optimizer's id, latest last. A model that holds its own optimizer keeps its entry alive,
# and so their number is limited.
_kept: dict[int, _Kept] = {}
_MOST_KEPT = 8


def compiled_step(model: Module, loss: Loss, optimizer: Optimizer, form: Several | None) -> Step:
    """The optimizer's last compiled step if it still fits, or else a new one."""
    key, parts = id(optimizer), (model, loss, *model.parameters())
    kept = _kept.pop(key, None)
    if kept is None or kept.form != form or list(map(id, parts)) != list(map(id, kept.made_for)):
        step = compiled_or_refused(eager_step(model, loss, alias_of(optimizer), form))
        kept = _Kept(step, parts, form, weakref.ref(optimizer, lambda _: _kept.pop(key, None)))
    _kept[key] = kept
    for oldest in list(_kept)[:-_MOST_KEPT]:
        _kept.pop(oldest, None)
    return kept.step
