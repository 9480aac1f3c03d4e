"""Mistakes in the slope of a function of each element, and in where it is applied."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ...core.tensor import unbroadcast
from ...ops.table import arrays
from ..nodes import Array, Node
from .blocks import SQUASHING, Block, stand_ins
from .change import CLOSER, LOOSER, PLAIN, Change

Slope = Callable[[Array, Array, Array], Any]  # of the argument, the result and the right slope

# What people write for a slope, and the functions that this is tried on. None is for any.
_SQUASHING = (*SQUASHING, None)
_LOOK_ALIKE = ("exp", "logaddexp", "abs", "absolute", *_SQUASHING)
_WRONG: list[tuple[str, Slope, tuple[str | None, ...] | None]] = [
    ("{f} itself stands in for its slope.", lambda z, a, s: a, None),
    ("The slope of {f} is also multiplied by its argument, {z}.", lambda z, a, s: s * z, None),
    ("The slope of {f} is also multiplied by its result, {a}.", lambda z, a, s: s * a, _SQUASHING),
    ("{z} itself stands in for the slope of {f}.", lambda z, a, s: z, _LOOK_ALIKE),
    ("The slope of {f} is applied twice.", lambda z, a, s: s * s, None),
    ("The gradient is divided by the slope of {f}, not multiplied.", lambda z, a, s: 1 / s, None),
    ("The exponent in the slope of {f} is one too low.", lambda z, a, s: s / z, ("power", "sqrt")),
    ("The root is left out of the slope of {f}.", lambda z, a, s: s / a, ("sqrt",)),
    ("The exponent is raised by one, not lowered.", lambda z, a, s: s * z * z, ("power",)),
    ("Sigmoid's slope, {a}(1 − {a}), is used for {f}.", lambda z, a, s: a * (1 - a), _SQUASHING),
    ("Tanh's slope, 1 − {a}², is used for {f}.", lambda z, a, s: 1 - a * a, _SQUASHING),
    ("Sigmoid's slope, σ′({z}), is used for {f}.", lambda z, a, s: _bell(z), _SQUASHING),
    ("Tanh's slope is used for {f}.", lambda z, a, s: 4 * _bell(2 * z), _SQUASHING),
    ("ReLU's slope, {z} > 0, is used for {f}.", lambda z, a, s: z > 0, _SQUASHING),
    ("The mask of {f} is the wrong way round.", lambda z, a, s: 1 - s, ("relu",)),
    ("The slope of {f} is taken as {z}(1 − {z}).", lambda z, a, s: z * (1 - z), ("sigmoid", None)),
    ("The slope of {f} is taken as 1 − {z}².", lambda z, a, s: 1 - z * z, ("tanh", None)),
    ("The slope of {f} is taken as 1 − {a}.", lambda z, a, s: 1 - a, ("sigmoid", "tanh", None)),
    ("The slope of {f} is taken as (1 − {a})².", lambda z, a, s: (1 - a) ** 2, ("tanh",)),
    ("The slope of {f} is taken as 1 + {a}².", lambda z, a, s: 1 + a * a, ("tanh",)),
    ("The slope of {f} is taken as {a}(1 + {a}).", lambda z, a, s: a * (1 + a), ("sigmoid", None)),
    ("The slope of {f} is taken as 1/{z}.", lambda z, a, s: 1 / z, ("log1p", "log2", "log10")),
    ("{f} is taken to have the slope of a logarithm.", lambda z, a, s: np.log(z), ("divide",)),
]
_FROM_THE_RESULT = {"sigmoid": "{a}(1 − {a})", "tanh": "1 − {a}²", "exp": "{a}"}


def _bell(z: Array) -> Any:
    return arrays.sigmoid(z) * arrays.sigmoid(-z)


def _from_the_result(function: str, a: Array) -> Any:
    return a * (1 - a) if function == "sigmoid" else 1 - a * a


def _words(block: Block) -> dict[str, str]:
    spoken = {"power": "the power", "divide": "the reciprocal"}.get(block.function or "")
    f = spoken or block.function or f"the function that gives {block.out}"
    return {"f": f, "z": block.source.name or "z", "a": block.out.name or "a"}


def wrong_slopes(block: Block) -> Iterator[Change]:
    function, source, out, words = block.function, block.source, block.out, _words(block)
    z, a = source.data, out.data

    def change(
        text: str, rule: Any, code: str = "wrong_slope", cost: int = LOOSER, **x: Any
    ) -> Change:
        said = text.format(**words, **x)
        said = f"The function {said}" if text.startswith("{f} ") and " " not in words["f"] else said
        said = said if text.startswith("{z}") else said[0].upper() + said[1:]
        nodes = {"z": source, "a": out}.items()
        if meant := [f"{k} is {node}" for k, node in nodes if f"{{{k}}}" in text and not node.name]:
            said += f" Here {' and '.join(meant)}."
        kind = text, function, x.get("relation")
        return Change(code, said, block.taken_as(rule), kind, cost, block.members[:-1])

    def times(slope: Callable[..., Any], *args: Any) -> Callable[[Array], Any]:
        once = cache(lambda: slope(*args))
        return lambda g: g * once()

    # Leaving out a square's slope often comes to the same as leaving out its path.
    cost = LOOSER if function == "power" else PLAIN
    yield change("The slope of {f} is left out.", lambda g: g, "missing_slope", cost)
    text = "The slope of {f} is taken at its result, in place of its argument."
    if source.name and out.name:
        text = "The slope of {f} is taken at its result {a}, in place of its argument {z}."
    if function in _FROM_THE_RESULT:
        text += f" In terms of the result it is {_FROM_THE_RESULT[function]}."
    # At its result, abs has the slope 1, and a square has its own times the argument.
    cost += function == "power" or any(x.does("abs") for x in block.members)
    yield change(text, times(block.pulled, 1.0, a), "slope_at_activation", cost)
    for text, slope, functions in _WRONG:
        if functions is None or function in functions:
            yield change(text, times(slope, z, a, block.slope))
    text = "The slope of {f} is computed from {x}, in place of its own "
    for x, kind in stand_ins(out, source, broadcast=True).items():
        if x is not out and (function in _SQUASHING or x in source.inputs):
            other, named = x.data + np.zeros(z.shape), partial(change, x=x, relation=kind)
            yield named(text + "argument.", times(block.pulled, 1.0, other))
            if function in ("sigmoid", "tanh"):
                yield named(text + "result.", times(_from_the_result, function, other))
    text = "The slope of {f} is added to the gradient, which it must multiply."
    yield change(text, lambda g: g + block.slope)
    if any(np.allclose(abs(a), np.logaddexp(0, x)) for x in (z, -z)):  # the log of a sigmoid
        text = "In the slope of {f}, σ and 1 − σ are mixed up, as by a lost minus inside σ."
        yield change(text, lambda g: g * (np.sign(block.slope) - block.slope), cost=CLOSER)
    if function == "relu":
        text = "The mask of {f} is taken from the gradient's sign, in place of that of {z}."
        yield change(text, lambda g: np.maximum(g, 0))


def all_left_out(blocks: Sequence[Block]) -> Iterator[Change]:
    """Every layer's and gate's slope, though their functions differ and other slopes are kept."""

    def follows_weights(node: Node) -> bool:
        while node.does("add", "index") and not any(x.is_weighing for x in node.inputs):
            node = node.edges[0].operand
        return node.is_weighing or node.does("add", "index")

    gates = [block for block in blocks[::-1] if follows_weights(block.source)]
    if len({block.out.op for block in gates}) > 1:
        rules = {edge: rule for x in gates for edge, rule in x.taken_as(lambda g: g).items()}
        yield Change("missing_slope", "The activations' slopes are all left out.", rules)


def taken_early(block: Block) -> Iterator[Change]:
    """p − y, which is the gradient of the logits, is taken for that of the probabilities."""
    z, a = block.source, block.out
    if a.uses and a.name and z.name:
        text = f"This is the gradient of {z}, not of {a}: the step from {a} back to {z} is in it."
        rules = dict.fromkeys(a.uses, lambda step: block.pulled(unbroadcast(step.usual(), a.shape)))
        yield Change("wrong_slope", text, rules, "early", LOOSER + 1)


def bypasses(block: Block) -> Iterator[Change]:
    """The layer under an activation uses the gradient of a where it needs that of z."""
    out, graph, stack = block.out, block.out.graph, [block.source]
    used = "d{a} is used where d{z} is needed: the gradient is taken before the slope of {f}."
    raw = "This is Rashid's shortcut: the raw error d{a} is sent back, without the slope of {f}."
    if not (out.name and block.source.name):
        used = "The gradient is taken from before the slope of {f}, where it is needed from after."
        raw = raw.replace(" d{a}", "")
    while stack:
        is_sum = (node := stack.pop()).does("add")
        for edge in node.edges if node.shape == out.shape and (is_sum or node.is_weighing) else ():
            if is_sum and (operand := edge.operand).inputs and len(operand.uses) == 1:
                stack.append(operand)
                if operand.is_weighing or operand.does("add"):
                    continue
            is_sent_back = not is_sum and not edge.operand.is_weight
            is_rashid = is_sent_back and graph.depth[out] == 0 and not graph.periods
            code, text = ("rashid_shortcut", raw) if is_rashid else ("missing_slope", used)
            rules = {edge: lambda step: step.usual(g=step.sent[out])}
            yield Change(code, text.format(**_words(block)), rules, ("bypass", is_sum))
