"""The samples of a run as arrays. Whatever is wrong with them is found before the first step."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import autograd_lite as ag
from autograd_lite import engine
from autograd_lite.errors import warn

from ..arguments import NODES, nodes_behind, plain_floats, value_grid
from ..layers import Embedding, Linear, MultiheadAttention, Sequential, Sigmoid
from ..layers.recurrent import Recurrent
from ..losses import BINARY_LOSSES, CLASS_LOSSES, ELEMENTWISE_LOSSES, loss_kind, option_of
from ..losses.classes import is_a_distribution, names_a_class
from ..modules.holdings import of_kind
from ..modules.inputs import Inputs, inputs_of
from ..modules.module import Module
from ..perceptrons.mlp import Perceptron
from .trials import Trials

Array = NDArray[Any]
Loss = Callable[[Any, Any], Any]


class Samples(NamedTuple):
    x: Inputs
    y: Array


def ends_in_sigmoid(model: Any) -> bool:
    if isinstance(model, Sequential) and len(model):
        return ends_in_sigmoid(model[-1])
    if isinstance(model, Perceptron):
        return model.output == "sigmoid"
    return model is ag.sigmoid or isinstance(model, Sigmoid)


def checked_samples(trials: Trials, loss: Loss, x: Any, y: Any, prefix: str = "") -> Samples:
    """`prefix` goes before "x" and "y" in messages."""
    run, y = trials.run, _table(y, y_name := f"{prefix}y")
    x = _inputs(run.model, x, len(y))
    tables = {name: _table(part, name) for name, part in x.named(f"{prefix}x").items()}
    for name, table in tables.items():
        if len(table) != len(y):
            lacking = name if len(table) < len(y) else y_name
            raise ValueError(
                f"{name} has {len(table)} rows and {y_name} has {len(y)}, so {lacking} lacks row "
                f"{min(len(table), len(y))} (counting from 0). Give each row of samples a target."
            )
    dtype = np.result_type(*(leaf.dtype for leaf in run.leaves if leaf.requires_grad))
    for name, table in tables.items():
        if table.dtype.kind == "f" or not (x.keys or _takes_indices(trials, table, dtype)):
            tables[name] = table = _cast(table, dtype, name)
            if table.ndim == 1 and not x.keys and of_kind(run.inside, (Linear, Perceptron)):
                tables[name] = table[:, None]
    x = x.holding(tables.values())
    output = output_shape(trials, x)
    _warn_if_samples_mix(trials, x)
    return Samples(x, _targets(trials, loss, y, y_name, output, dtype))


def _inputs(model: Module, x: Any, samples: int) -> Inputs:
    """A tuple may be several inputs, or the rows of one table."""
    if (parts := inputs_of(model, x)).keys and type(x) is tuple and len(x) == samples:
        has_room = parts.spread or len({np.shape(part) for part in x}) > 1
        if not (has_room and all(len(part) == samples for part in x)):
            return Inputs((x,))
    return parts


def _targets(
    trials: Trials, loss: Loss, y: Array, name: str, output: tuple[int, ...], dtype: Any
) -> Array:
    if loss_kind(loss) in CLASS_LOSSES and output:
        axis = option_of(loss, "axis") % (len(output) + 1)
        classes, places = output[axis - 1], output[: axis - 1] + output[axis:]
        if y.ndim == len(output) + 1 and y.shape[axis] == 1:
            y = y.squeeze(axis)
        if y.shape[1:] == places:
            rule = f"is no class from 0 to {classes - 1}. Number the classes from 0"
            is_ignored = y == option_of(loss, "ignore_index")
            _refuse_rows(~(names_a_class(y, classes) | is_ignored), y, name, rule)
        elif y.shape[1:] == output and y.dtype.kind == "f":
            rule = "is the sum of what should be probabilities: none negative, and 1 in all"
            _refuse_rows(~is_a_distribution(np.moveaxis(y, axis, -1)), y.sum(axis), name, rule)
    elif output == (1,) and y.ndim == 1 and _wants_column(trials, loss, y):
        y = y[:, None]
    if y.dtype.kind == "f" or y.shape[1:] == output:
        y = _cast(y, dtype, name)
    if loss_kind(loss) in BINARY_LOSSES:
        _refuse_rows((y < 0) | (y > 1), y, name, "is outside [0, 1]. Write the classes as 0 and 1")
    if ends_in_sigmoid(trials.run.model) and y.shape[1:] == output and (y.min() < 0 or y.max() > 1):
        warn(
            f"{name} runs from {y.min():g} to {y.max():g}, but the model ends in a sigmoid, "
            "which cannot leave (0, 1). Rescale the targets, or build it with output='linear'.",
        )
    return y


def output_shape(trials: Trials, x: Inputs) -> tuple[int, ...]:
    """That of one sample's output. Several outputs have none, and are the loss's business."""
    try:
        return getattr(trials.predict(x), "shape", ())[1:]
    except ValueError as error:
        shapes = " and ".join(str(part.shape) for part in x.arrays)
        error.add_note(f"The model was tried on the first batch of data of shape {shapes}.")
        raise


def _takes_indices(trials: Trials, x: Array, dtype: Any) -> bool:
    """Whether whole numbers pick rows of a table, such as an `Embedding`'s or the model's own."""
    if of_kind(trials.run.inside, Embedding):
        return True
    try:
        trials.predict(Inputs((x[: trials.size].astype(dtype),)))
    except IndexError as error:
        return "integer" in str(error)  # in NumPy's complaint about a float index, and in ours
    except (TypeError, ValueError):  # flat data may need a column, and other faults will come again
        pass
    return False


def _warn_if_samples_mix(trials: Trials, x: Inputs) -> None:
    """PyTorch's default layout runs without complaint along the samples, as if they were time."""
    layers: Any = of_kind(trials.run.inside, (Recurrent, MultiheadAttention)).values()
    if not (suspects := [layer for layer in layers if not layer.batch_first]):
        return
    # It takes two samples to see it, which a model that is made for batches of one may refuse.
    others = [-1] * max(min(trials.size, len(x)) - 1, 1)

    def after(first: int) -> Any:
        with suppress(ValueError), trials.undone():
            return trials.run.model.predict(x[[first, *others]])

    alone, again, after_another = after(-1), after(-1), after(0)
    is_by_sample = isinstance(alone, np.ndarray) and alone.shape[:1] == (len(others) + 1,)
    if not is_by_sample or after_another is None or (alone != again).any():
        return
    if not np.allclose(alone[1], after_another[1], atol=1e-6, equal_nan=True):
        warn(
            f"One sample's output depends on the sample before it, since {suspects[0]!r} takes "
            "its first axis for time, and the data has one sample a row. Build it with "
            "batch_first=True."
        )


def _wants_column(trials: Trials, loss: Loss, y: Array) -> bool:
    """Whether flat targets must become a column, like the one output that they go with.

    A user's loss may be written for either. With the wrong one it fails, or broadcasts to a square.
    """
    n = 61  # samples to try it on: hardly the width of a layer, whose weights it may use

    def suits(targets: Array) -> bool:
        try:
            with trials.undone(), engine.tracking():
                error = loss(ag.Tensor(np.full((n, 1), 0.5), requires_grad=True), targets)
        except (ValueError, TypeError, IndexError, AttributeError):
            return False
        return all(np.shape(node.data) != (n, n) for node in nodes_behind(error))

    if loss_kind(loss) in ELEMENTWISE_LOSSES:
        return True
    return not suits(np.resize(y, n)) and suits(np.resize(y, (n, 1)))


def _cast(table: Array, dtype: Any, name: str) -> Array:
    if table.dtype == dtype:
        return table
    with np.errstate(over="ignore"):
        result = table.astype(dtype)
    _refuse_rows(np.isinf(result), table, name, f"is too large for {dtype}. Rescale the data")
    return result


def _table(data: Any, name: str) -> Array:
    """`data` as a dense array of finite numbers, with at least one row."""
    columns = getattr(data, "columns", None)
    if isinstance(data, NODES) or value_grid(data):
        data = plain_floats(data)
    if hasattr(data, "isna"):  # pandas has its own marks for missing values
        missing = data.isna().to_numpy()
        data = np.where(missing, np.nan, data.to_numpy()) if missing.any() else data.to_numpy()
    elif np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        table = np.asarray(data)
    except ValueError:
        sizes = [len(row) if hasattr(row, "__len__") else 1 for row in data]
        odd = next((i for i, size in enumerate(sizes) if size != sizes[0]), 0)
        raise ValueError(
            f"The rows of {name} differ in shape: row {odd} (counting from 0) has {sizes[odd]} "
            f"items, and row 0 has {sizes[0]}. Give every sample the same features."
        ) from None
    if not table.ndim or not table.size:
        raise ValueError(
            f"{name} must hold at least one sample, one a row, but is a {type(data).__name__} of "
            f"shape {table.shape}. Pass an array, a list or a pandas frame."
        )
    if table.dtype.kind not in "biuf":
        table = np.asarray(data, object)
        is_number = np.vectorize(_is_number_or_missing, [bool])(table)
        _refuse_rows(~is_number, table, name, "is no real number. Encode it as one", columns)
        table = table.astype(np.float64)
    if table.dtype.kind == "f" and not np.isfinite(table).all():
        rule = "is missing or infinite. Drop that row, or fill the value in"
        _refuse_rows(~np.isfinite(table), table, name, rule, columns)
    return np.ascontiguousarray(table)


def _is_number_or_missing(item: Any) -> bool:
    return item is None or isinstance(item, int | float | np.integer | np.floating | np.bool_)


def _refuse_rows(faults: Array, table: Array, name: str, rule: str, columns: Any = None) -> None:
    if faults.any():
        row, *rest = place = np.unravel_index(faults.argmax(), faults.shape)
        where = f"{name}, row {row} (counting from 0)"
        if len(rest) == 1:
            where += f", column {rest[0] if columns is None else repr(list(columns)[rest[0]])}"
        raise ValueError(f"In {where}, {np.asarray(table[place]).item()!r} {rule}.")
