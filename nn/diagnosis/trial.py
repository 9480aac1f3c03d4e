"""One forward and backward pass as `fit` would take it, which leaves no mark on the model."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autograd_lite import engine, objects
from autograd_lite.core.graph import Node, births
from autograd_lite.engine.variable import node_of

from ..arguments import NODES
from ..datasets.labels import one_hot
from ..losses import cross_entropy, mse_loss
from ..modules.inputs import Inputs
from ..modules.modes import evaluating
from ..modules.module import Module, listener
from ..modules.state import listing
from ..optimizers.parameters import gradients_behind
from ..runs.inventory import Inventory
from ..runs.snapshot import Snapshot
from ..training.data import Array, Loss, Samples, checked_samples, ends_in_sigmoid, output_shape
from ..training.trials import Trials

MOST_SAMPLES = 512


class Call(NamedTuple):
    """One call of a module, or of a Sequential's function. `span` holds its nodes' births."""

    name: str
    kind: str
    outputs: list[Node]
    span: range


class Trial(NamedTuple):
    """`calls` are in the order of their ends, so the model's own is last."""

    samples: Samples
    loss_name: str
    calls: list[Call]
    order: list[Node]
    gradients: dict[Node, Any]
    parameters: dict[Node, str]
    mixes_samples: bool

    def named(self, picks: Callable[[Any, Any], Any]) -> str:
        """A list of the parameters that are picked by their data and their gradient, if any."""
        found = (x for x in self.parameters if picks(x.data, self.gradients.get(x)))
        return listing(dict.fromkeys(self.parameters[x] for x in found))


def run(model: Module, x: Any, y: Any, loss: Loss | None) -> Trial:
    held = Inventory(model, loss or mse_loss)
    with held.sparing_iterators(), Snapshot(held).undoing(), np.errstate(all="ignore"):
        loss, samples = _prepared(Trials(held, MOST_SAMPLES), x, y, loss)
        with (held := held.current()).as_in_a_step():
            output, calls = _listened_to(held, samples.x)
            error = loss(output, samples.y)
        order = list(gradients := gradients_behind(error))
        mixes = _mixes_samples(model, samples.x, [x for x in order if x.born in calls[-1].span])
    name = getattr(getattr(loss, "func", loss), "__name__", type(loss).__name__)
    keys = {leaf: x.name for x in reversed(held.inside) for leaf in x.nodes}
    parameters = {node_of(leaf): keys[leaf] for leaf in held.leaves if leaf.requires_grad}
    return Trial(samples, name, calls, order or [node_of(error)], gradients, parameters, mixes)


def _mixes_samples(model: Module, x: Inputs, forward: list[Node]) -> bool:
    """Whether a prediction depends on other samples, in another way than batch norm's does."""

    def predicted(order: Any) -> Array:
        with evaluating():
            outputs = _outputs(x[order].given_to(model))
        is_by_sample = len(outputs) == 1 and np.shape(outputs[0].data)[:1] == (count,)
        return np.asarray(outputs[0].data) if is_by_sample else np.full(count, np.nan)

    def differ(a: Array, b: Array) -> bool:
        return bool(np.abs(a - b).max(initial=0) > 1e-4 * np.abs(a).max(initial=0))

    if (count := len(x)) < 2 or not forward or not np.ndim(forward[-1].data):
        return False
    usual, places = predicted(np.arange(count)), np.arange(count)
    if not np.array_equal(usual, predicted(places)):  # it draws random numbers
        return False
    # One half of the samples stays, and one of them takes the others' places.
    halves = (places < count // 2, 0), (places >= count // 2, -1)
    if not any(differ(usual[x], predicted(np.where(x, places, one))[x]) for x, one in halves):
        return False
    sums = (x for x in forward if x.op.name == "sum" and 0 in x.params["axis"])  # type: ignore[attr-defined]
    has_statistics = any(x.inputs[0].op.name != "exp" for x in sums)
    return not has_statistics or differ(np.roll(usual, 1, 0), predicted(np.roll(places, 1)))


def _prepared(trials: Trials, x: Any, y: Any, loss: Loss | None) -> tuple[Loss, Samples]:
    """The loss that the targets call for, and samples from all over the data."""
    if loss is None:
        loss, (x, y) = mse_loss, checked_samples(trials, mse_loss, x, y)
        *places, classes = output_shape(trials, x) or (1,)
        if classes > 1 and y.shape[1:] in (tuple(places), (*places, 1)):
            x, y = checked_samples(trials, cross_entropy, x, y)
            if ends_in_sigmoid(trials.run.model):
                y = one_hot(y.reshape(-1).astype(int), classes).reshape(*y.shape, classes)
            else:
                loss = cross_entropy
    samples = checked_samples(trials, loss, x, y)
    step = math.ceil(len(samples.x) / MOST_SAMPLES)
    return loss, Samples(samples.x[::step], samples.y[::step])


def _listened_to(held: Inventory, x: Inputs) -> tuple[Any, list[Call]]:
    """The model's output, and the calls that led to it."""
    names = {id(module): name for name, module in held.modules.items()}
    calls: list[Call] = []

    def listen(module: Any, position: int | None, call: Callable[[], Any]) -> Any:
        start, result = next(births), call()
        if (name := names.get(id(module))) is not None and not engine.is_tracing():
            kind = type(module).__name__
            if position is not None:
                function = getattr(module[position], "func", module[position])
                name = f"{name}.layers.{position}".lstrip(".")
                kind = getattr(function, "__name__", type(function).__name__)
            calls.append(Call(name, kind, _outputs(result), range(start, next(births))))
        return result

    token = listener.set(listen)
    try:
        return x.given_to(held.model), calls
    finally:
        listener.reset(token)


def _outputs(result: Any) -> list[Node]:
    found = (x for x in objects.leaves(result) if isinstance(x, (*NODES, np.ndarray)))
    return [node_of(x if isinstance(x, NODES) else engine.Tensor(x)) for x in found]


def joined(parts: Any) -> Array:
    """All the numbers of some arrays and floats, in one float64 vector."""
    return np.concatenate([np.zeros(0), *map(np.ravel, parts)], dtype=np.float64)
