"""What will hinder training, and the usual remedy. In doubt, nothing is said."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograd_lite.core.graph import Node
from autograd_lite.ops import Kind

from ..modules.state import listing
from .activations import SATURATES_AT, Activation, function_behind
from .chance import Standing, standing_of
from .rows import Part, gradient_at, size_of
from .trial import Trial, joined

VANISHED, EXPLODED = 2e-3, 300  # the gradient at the first layer, over that before the last
_SQUASHING = {
    "relu": "Where a logit is negative it gets no gradient, so its class may never be learned",
    **dict.fromkeys(("softmax", "sigmoid", "tanh"), "As it is, the model can never become sure"),
}
FEW_SAMPLES = 16  # on which a sound unit may well be off throughout


def findings_of(trial: Trial, parts: list[Part]) -> list[str]:
    if broken := list(_not_finite(trial, parts)):
        return broken  # every other measure is spoilt
    standing = standing_of(trial)
    # A model that has learned its task is often sure of itself, and has units to spare.
    has_learned = standing is not None and standing.has_learned
    found = [*_mixed(trial), *_squashed(standing), *_first_loss(standing)]
    found += [*_alike(trial), *_dead(trial, parts, has_learned)]
    if not has_learned:
        found += [*_saturated(trial, parts), *_flow(trial, parts)]
    return [*found, *_unreached(trial), *(() if found else _blocked(trial, parts))]


def _not_finite(trial: Trial, parts: list[Part]) -> Iterator[str]:
    def is_broken(numbers: Any) -> bool:
        return not np.isfinite(joined(numbers)).all()

    remedy = "Run one batch under ag.detect_anomaly(), which names the line."
    if weights := trial.named(lambda data, _: is_broken([data])):
        yield (
            f"NaN or infinite weights, in {weights}: training has diverged. Start from "
            "fresh weights, with a lower learning rate or with nn.clip_grad_norm."
        )
    elif is_broken([trial.order[-1].data]):
        spoilt = (part.name for part in parts if is_broken(x.data for x in part.outputs))
        yield (
            f"NaN or infinite numbers, first in the output of {next(spoilt, 'the loss')}. The "
            f"usual causes are an overflow, and a log or a root of a negative number. {remedy}"
        )
    elif names := trial.named(lambda _, g: g is not None and is_broken([g])):
        yield (
            f"NaN or infinite gradients, for {names}, although the loss is finite. The "
            f"usual causes are an overflow, and a root or a power at 0. {remedy}"
        )


def _mixed(trial: Trial) -> Iterator[str]:
    if trial.mixes_samples:
        yield (
            "Samples mix: one sample's output changes with the others in its batch. The usual "
            "causes are a reshape where a transpose is meant, and a softmax, an attention or a "
            "recurrence along axis 0. Keep the samples on axis 0, as x.reshape(len(x), -1) does."
        )


def _squashed(standing: Standing | None) -> Iterator[str]:
    node = standing and standing.logits
    while isinstance(node, Node) and node.op.kind in (Kind.COPY, Kind.REARRANGE) and not node.box:
        node = node.inputs[0]
    if isinstance(node, Node) and (kind := function_behind(node)) in _SQUASHING:
        yield (
            f"Squashed logits: the model ends in {kind}, but the loss takes logits, which must be "
            f"free to have any sign and size. {_SQUASHING[kind]}. Leave out the last {kind}."
        )


def _first_loss(standing: Standing | None) -> Iterator[str]:
    if standing is None or not standing.loss > standing.limit:
        return
    if standing.logits is not None:
        guess, cause = "equal odds for every class", "The model is confidently wrong"
        remedy = "Scale the inputs to about 1, and start the last layer with smaller weights"
    else:
        guess, cause = "the mean of the targets", "Outputs and targets are on different scales"
        remedy = "Standardise the inputs and the targets, and start with smaller weights"
    yield (
        f"The loss is far above chance: its mean is {standing.loss:.3g}, where {guess} would give "
        f"{standing.chance:.3g}. {cause}, and the first steps will go to undoing that. {remedy}."
    )


def _where(parts: list[Part], share_of: Callable[[Activation], float | None]) -> str:
    """The parts that have an activation with a share, as in "layers.1 (relu, 90%)"."""
    places = {
        part.name: f"{part.name} ({activation.kind}, {share:.0%})"
        for part in parts
        for activation in part.activations
        if (share := share_of(activation))
    }
    return listing(places.values())


def _dead(trial: Trial, parts: list[Part], has_learned: bool) -> Iterator[str]:
    count = len(trial.samples.x)
    least = 0.95 if count < FEW_SAMPLES else 0.8 if has_learned else 0.5

    def share_of(activation: Activation) -> float | None:
        if (share := activation.dead()) is None or share < least or _is_output(activation, trial):
            return None
        # Where the samples look alike, chance leaves as many units always on as always off.
        width = activation.z.shape[1]
        off, on = share * width, np.sum(activation.z.min(axis=0) > 0)
        is_all = share == 1 and (count >= FEW_SAMPLES or activation.z.max() < -1)
        return share if is_all or off - on > 3.5 * math.sqrt(off + on) else None

    if places := _where(parts, share_of):
        yield (
            f"Dead units: {places}. They are off for every sample, so no gradient passes them and "
            "they cannot recover. Start the biases at 0 with init='he', lower the learning rate "
            "if training killed them, or use leaky_relu."
        )


def _is_output(activation: Activation, trial: Trial) -> bool:
    return activation.nodes[-1] in trial.calls[-1].outputs


def _saturated(trial: Trial, parts: list[Part]) -> Iterator[str]:
    def share_of(activation: Activation) -> float | None:
        if (share := activation.saturated()) is None or not _is_output(activation, trial):
            return share if share and share > 0.5 else None
        # An output may be sure, if it is right.
        outputs, y = joined(x.data for x in activation.nodes), trial.samples.y
        if outputs.size != y.size:
            return share if share > 0.5 else None
        is_flat = np.abs(joined(z.data for z in activation.inputs)) > SATURATES_AT[activation.kind]
        is_stuck = is_flat & (np.abs(outputs - y.ravel()) > 0.5)
        return share if is_stuck.reshape(len(y), -1).any(axis=1).mean() > 0.25 else None

    if places := _where(parts, share_of):
        yield (
            f"Saturated units: {places}. Their inputs are so large that they lie on the flat ends, "
            "where the slope is near 0 and little gradient passes. Scale the inputs to about 1, "
            "start with smaller weights (init='xavier'), or normalise before the activation."
        )


def _alike(trial: Trial) -> Iterator[str]:
    def rows_are_equal(x: Any) -> bool:
        return bool(np.ndim(x) > 1 and len(x) > 1 and (x == x[0]).all())

    if names := trial.named(lambda data, g: rows_are_equal(data) and rows_are_equal(g)):
        yield (
            f"Identical units: {names}. Each unit has the same weights as the others and "
            "gets the same gradient, so they will never come to differ. Start with random weights."
        )


def _flow(trial: Trial, parts: list[Part]) -> Iterator[str]:
    """Compare the gradient at the first layer with the one that the last layer passes back."""
    layers = [part for part in parts if part.parameters or part.activations]
    layers = [part for part in layers if gradient_at(part.outputs, trial).any()]
    weighted = [i for i, part in enumerate(layers) if part.parameters]
    if not weighted or weighted[-1] < 2:
        return
    ends = layers[0], layers[weighted[-1] - 1], layers[weighted[-1]]
    first, last, head = (gradient_at(part.outputs, trial) for part in ends)
    course = (
        f"on the way back, their size goes from {size_of(last):.2g} ({ends[1].name}) to "
        f"{size_of(first):.2g} ({ends[0].name})"
    )
    # Totals, since pooling spreads a gradient thin without losing any of it.
    if np.abs(first).sum() < VANISHED * np.abs(last).sum():
        kinds = [activation.kind for part in layers for activation in part.activations]
        cause = "Each layer multiplies them by its weights and its activation's slope"
        remedy = "Use init='he' for ReLU or 'xavier' for tanh"
        if kinds.count("sigmoid") > len(kinds) / 2:
            cause = "Each sigmoid multiplies them by its slope, which is at most 0.25"
            remedy = "Use ReLU with init='he'"
        elif any(part.kind in ("Conv1d", "Conv2d") for part in layers):  # which take no `init`
            remedy = "Multiply the convolutions' starting weights by √6, which gives He's variance"
        yield (
            f"Vanishing gradients: {course}. {cause}, so the first layers will hardly learn. "
            f"{remedy}, or add residual connections or normalisation."
        )
    elif np.linalg.norm(first) > EXPLODED * max(np.linalg.norm(last), np.linalg.norm(head)):
        yield (
            f"Exploding gradients: {course}. Each layer's weights enlarge them, so no learning "
            "rate suits all the layers. Start with smaller weights (init='he' or 'xavier'), add "
            "normalisation, or use nn.clip_grad_norm."
        )


def _unreached(trial: Trial) -> Iterator[str]:
    if names := trial.named(lambda _, g: g is None):
        yield (
            f"No gradient reaches {names}, which will never change. Either forward does "
            "not use them, or .data, .detach() or no_grad cuts the path. Mend the path, or set "
            "requires_grad = False if they are meant to stay."
        )


def _blocked(trial: Trial, parts: list[Part]) -> Iterator[str]:
    """Layers on the path whose gradient is exactly 0, for no reason that was found above."""
    gradients = {part.name: gradient_at(part.parameters, trial) for part in parts}
    names = [name for name, g in gradients.items() if g.size and not g.any()]
    # A weight that starts at 0 holds the gradient back for the first step alone.
    will_open = any(
        not np.any(leaf.data) and np.any(trial.gradients.get(leaf, 0.0))
        for leaf, name in trial.parameters.items()
        if not name.endswith("bias")
    )
    is_off = any(activation.dead() == 1 for part in parts for activation in part.activations)
    if names and trial.order[-1].data and not (will_open or is_off) and len(trial.samples.x) > 1:
        yield (
            f"No gradient reaches the parameters of {listing(names)}: it is exactly 0. Something "
            "after them is flat, such as sign, floor or a clip. Replace it with a function "
            "that has a slope."
        )
