"""`fit`: epoch after epoch of mini-batch steps."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from tqdm import tqdm

from autograd_lite import engine
from autograd_lite.engine.variable import node_of

from ..arguments import PathLike, Seed, generator_from, nodes_behind, one_of, whole_number
from ..layers import Dropout
from ..layers.normalisation import BatchNorm
from ..losses import LOGITS_LOSSES, loss_kind, mse_loss
from ..modules.holdings import of_kind
from ..modules.inputs import columns_of, compare_columns
from ..modules.module import Module, clear_gradients
from ..modules.state import listing
from ..optimizers.optimizer import Optimizer, leaves_of
from ..optimizers.parameters import checked_loss
from ..optimizers.schedulers import ReduceLROnPlateau, Scheduler
from ..runs.history import History
from ..runs.inventory import Inventory
from ..runs.snapshot import Snapshot
from .data import Array, Loss, Samples, checked_samples, ends_in_sigmoid
from .scale import LARGE, warn_if_unscaled
from .stepping import Stepper, deferred_interrupt
from .trials import Trials
from .validation import Validation


def fit(
    model: Module,
    x: Any,
    y: Any,
    *,
    optimizer: Optimizer,
    loss: Loss = mse_loss,
    epochs: int = 1,
    batch_size: int = 32,
    scheduler: Scheduler | None = None,
    validation: tuple[Any, Any] | None = None,
    shuffle: bool = True,
    seed: Seed = None,
    checkpoint: PathLike | None = None,
    progress: bool = True,
    jit: bool | str = "auto",
) -> History:
    """Train `model` on arrays, lists or pandas frames with one sample a row. Returns the history.

    Several inputs are a tuple or a dict of those. `seed` fixes the shuffling and dropout. The
    scheduler steps after each epoch, on the validation loss if there is one. With `checkpoint`,
    each epoch is saved there, and an existing file is resumed: `epochs` is the total. `jit` is
    True, False, or "auto" to compile where that works.
    """
    epochs = whole_number("epochs", epochs, least=0)
    batch_size = whole_number("batch_size", batch_size)
    one_of("jit", jit, ("auto", True, False))
    _check_parts(model, optimizer, loss, scheduler, validation)
    _check_columns(model, x, y, validation)
    with (run := Inventory(model, loss)).sparing_iterators():
        trials = Trials(run, batch_size)
        samples = checked_samples(trials, loss, x, y)
        trials.size = min(batch_size, len(samples.x))
        _refuse_a_stale_optimizer(trials, optimizer, samples)
        warn_if_unscaled(trials, samples.x)
        held_out = checked_samples(trials, loss, *validation, "validation ") if validation else None
        validator = held_out and Validation(trials, held_out, loss)
    del trials  # with its copy of the weights
    watches_accuracy = isinstance(scheduler, ReduceLROnPlateau) and scheduler.mode == "max"
    if watches_accuracy and not (validator and validator.has_classes):
        raise ValueError(
            "A scheduler with mode='max' watches the validation accuracy, but this run has none. "
            "Pass validation data with classes, or leave out mode, to watch the loss."
        )
    shuffler, history, resumption = generator_from(seed), History(), None
    if checkpoint is not None:
        from .resuming import Resumption  # it needs safetensors, which a browser may lack

        data = {"training": samples, "validation": held_out}
        options = {"loss": loss, "batch_size": batch_size, "shuffle": shuffle, "seed": seed}
        helpers = {"optimizer": optimizer} | ({"scheduler": scheduler} if scheduler else {})
        resumption = Resumption(checkpoint, run.current(), helpers, shuffler, data, options)
        history = resumption.start(epochs)
    run = run.current()
    if seed is not None and not history.loss:
        _seed_generators(run, shuffler)
    if (columns := columns_of(x)) and columns != model._fitted_columns:
        vars(model)["_fitted_columns"] = columns

    stepper = Stepper(run, optimizer, samples, jit)
    snapshot = Snapshot(run, optimizer)
    batches = math.ceil(len(samples.x) / batch_size)
    bar = _bar(progress, epochs * batches, len(history.loss) * batches)
    with bar, _training(run, optimizer), deferred_interrupt() as answer_interrupt:
        if len(history.loss) < epochs and 1 in (batch_size, len(samples.x) % batch_size):
            _try_one_sample(run, optimizer, samples)
        for epoch in range(len(history.loss) + 1, epochs + 1):
            bar.set_description(f"epoch {epoch}/{epochs}", refresh=False)
            snapshot.take()
            order = shuffler.permutation(len(samples.x)) if shuffle else None
            sums: list[Array] = []
            rate = optimizer.lr
            for losses, size in stepper.epoch(order, batch_size):
                if not np.isfinite(losses).all():
                    is_first = epoch == 1 and not sums and not np.isfinite(losses[0])
                    raise _divergence(epoch, snapshot, samples, rate, is_first)
                sums.append(losses * (size / len(samples.x)))
                bar.update(len(losses))
                answer_interrupt()
            if not all(_is_finite(engine.data_of(leaf)) for leaf in leaves_of(optimizer)):
                raise _divergence(epoch, snapshot, samples, rate, False)

            # Summed in one go, since the chunks' lengths depend on the clock.
            history.loss.append(float(np.concatenate(sums).sum()))
            history.lr.append(rate)
            if validator:
                val_loss, val_accuracy = validator.measure(model)
                history.val_loss.append(val_loss)
                history.val_accuracy += [] if val_accuracy is None else [val_accuracy]
            if scheduler is not None:
                accuracies = history.val_accuracy if watches_accuracy else []
                scheduler.step((accuracies or history.val_loss or history.loss)[-1])
            if resumption:
                resumption.save(history, is_last=epoch == epochs)
            bar.set_postfix_str(history.latest(), refresh=False)
    return history


def _check_parts(model: Any, optimizer: Any, loss: Any, scheduler: Any, validation: Any) -> None:
    if not isinstance(model, Module) or not isinstance(optimizer, Optimizer):
        raise TypeError(
            f"fit takes an nn.Module and an nn.Optimizer, but got {type(model).__name__} and "
            f"{type(optimizer).__name__}. Pass optimizer=nn.Adam(model.parameters()), say."
        )
    if not callable(loss):
        raise TypeError(f"loss must be a function such as nn.mse_loss, but is {loss!r}.")
    if set(model.parameters()).isdisjoint(leaves_of(optimizer)):
        raise ValueError(
            "The optimizer holds none of this model's parameters, so nothing would be learned. "
            "Make a new optimizer from model.parameters()."
        )
    if scheduler is not None and getattr(scheduler, "optimizer", None) is not optimizer:
        raise ValueError("The scheduler does not belong to this optimizer. Make it from this one.")
    if not (validation is None or (isinstance(validation, tuple | list) and len(validation) == 2)):
        raise TypeError("validation must be a pair (x, y).")
    if ends_in_sigmoid(model) and loss_kind(loss) in LOGITS_LOSSES:
        raise ValueError(
            f"{loss_kind(loss).__name__} takes logits, but this model ends in a sigmoid, which "
            "would squash them twice. Build it with output='linear'."
        )


def _refuse_a_stale_optimizer(trials: Trials, optimizer: Optimizer, samples: Samples) -> None:
    """It may hold a part of the model, but not a layer that has been replaced in its stead."""
    run, stepped = trials.run, set(leaves_of(optimizer))
    lacking = [name for x, name in run.leaves.items() if x.requires_grad and x not in stepped]
    if not lacking or not (strays := stepped.difference(run.every_leaf)):
        return
    with trials.undone():
        error = run.loss_on(samples.x[: trials.size], samples.y[: trials.size])
        used = set(nodes_behind(checked_loss(error)))
    if idle := [x for x in leaves_of(optimizer) if x in strays and node_of(x) not in used]:
        names = [x.label or f"a leaf of shape {x.shape}" for x in idle]
        raise ValueError(
            f"The optimizer lacks {listing(lacking)}, which would not be trained, and holds "
            f"{listing(names)}, which this run does not use. If you have replaced a layer, make a "
            "new optimizer from model.parameters(). To train only a part, make one from that part."
        )


def _check_columns(model: Module, x: Any, y: Any, validation: Any) -> None:
    """A model may go on to train on other columns, but not on its own in another order."""
    columns, earlier = columns_of(x), model._fitted_columns or {}
    same = {name: x for name, x in earlier.items() if set(x) == set(columns.get(name, ()))}
    compare_columns(columns, same, "the model was fitted on")
    if validation is not None:
        for name, ours, theirs in zip("xy", (x, y), validation, strict=True):
            found, wanted = columns_of(theirs, name), columns_of(ours, name)
            compare_columns(found, wanted, "the training data has", "validation ")


def _seed_generators(run: Inventory, shuffler: np.random.Generator) -> None:
    """The model's own, and every `Dropout`'s. Another may serve the rest of the user's program."""
    own = [x.part for x in run.inside if x.is_direct and isinstance(x.part, np.random.Generator)]
    layers = of_kind(run.inside + run.outside, Dropout).values()
    for generator in dict.fromkeys(own + [layer.generator for layer in layers]):
        bits = generator.bit_generator
        bits.state = type(bits)(shuffler.integers(2**63)).state


def _try_one_sample(run: Inventory, optimizer: Optimizer, samples: Samples) -> None:
    """Batch norm may refuse a batch of one. Let it do so now, and not at the end of an epoch."""
    if of_kind(run.inside, BatchNorm):
        with run.current().sparing_iterators(), Snapshot(run, optimizer).undoing():
            samples.x[:1].given_to(run.model)


def _bar(progress: bool, total: int, done: int) -> Any:
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(total=total, initial=done, unit="step", disable=not (progress and is_watched))


@contextmanager
def _training(run: Inventory, optimizer: Optimizer) -> Iterator[None]:
    """Training mode with clear gradients. Each module gets its own mode back."""
    resting = run.modules_to_wake()
    try:
        for module in resting:
            module.training = True
        clear_gradients(x for x in run.leaves if x.requires_grad)
        optimizer.zero_grad()
        with engine.tracking():
            yield
    finally:
        optimizer.zero_grad()
        for module in resting:
            module.training = False


def _is_finite(x: Any) -> bool:
    """Not by a dot product, which would wake BLAS's threads."""
    return math.isfinite(x) if type(x) is float else bool(np.isfinite(x).all())


def _divergence(
    epoch: int, snapshot: Snapshot, samples: Samples, rate: float, is_first: bool
) -> FloatingPointError:
    snapshot.restore()
    size = max(float(np.abs(part).max()) for part in (*samples.x.arrays, samples.y))
    if is_first:
        cause = (
            "That was before any step, so the model or the loss is at fault, perhaps by a log or a "
            "root of a negative number: run one batch under ag.detect_anomaly() to find the line."
        )
    else:
        cause = f"The likely cause is too high a learning rate: try {rate / 10:g} for {rate:g}."
        cause += " A changed rate needs a new checkpoint file, if you use one."
    if size > LARGE:
        cause += f" The data reaches {size:g}: scaling it to about 1 may help too."
    return FloatingPointError(
        f"The loss or the weights became NaN or infinite in epoch {epoch}. {cause} "
        "The model is back where that epoch began."
    )
