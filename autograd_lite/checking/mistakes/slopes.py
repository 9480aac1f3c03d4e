"""Mistakes in the slope of a function of each element, and in where it is applied."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ...core.tensor import unbroadcast
from ...ops import Kind
from ...ops.table import arrays
from ..graph import Graph, edges_of, is_weighing, is_weight
from ..replay import Array, Rule, Step
from .blocks import Block, stand_ins
from .change import CLOSER, LOOSER, PLAIN, Change, in_place_of

Slope = Callable[[Array, Array, Array], Any]  # of the argument, the result and the right slope

# What people write for a slope, and the functions that this is tried on. None is for any.
_SQUASHING = ("sigmoid", "tanh", "relu", "leaky_relu", "softplus", "elu", "gelu", "silu", None)
_WRONG: list[tuple[str, Slope, tuple[str | None, ...] | None]] = [
    ("{f} itself stands in for its slope.", lambda z, a, s: a, None),
    ("The slope of {f} is also multiplied by its argument, {z}.", lambda z, a, s: s * z, None),
    ("The slope of {f} is also multiplied by its result, {a}.", lambda z, a, s: s * a, _SQUASHING),
    (
        "{z} itself stands in for the slope of {f}.",
        lambda z, a, s: z,
        ("exp", "logaddexp", "abs", "absolute", *_SQUASHING),
    ),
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


def _function_in(graph: Graph, block: Block) -> str | None:
    """The name of the function, if it has one. `maximum(z, 0)` is a ReLU by any name."""
    z, a = block.source.data, block.out.data
    if block.out.op.name in ("maximum", "where") and np.array_equal(a, np.maximum(z, 0)):
        return "relu"
    if len(block.members) == 1:
        return str(block.out.op.name)
    if block.out.box is not None and block.out.box.module is None:
        return str(block.out.box.name)
    known = (name for name in ("sigmoid", "tanh") if np.allclose(getattr(arrays, name)(z), a))
    return next(known, None)


def is_activation(graph: Graph, block: Block) -> bool:
    """Whether it is a network's usual kind, and no mere power, root or logarithm."""
    chooses = any(x.op.kind in (Kind.EXTREME, Kind.SELECT) for x in block.members)
    return chooses or (_function_in(graph, block) or "") in _SQUASHING


def _is_log_sigmoid(block: Block) -> bool:
    z, size = block.source.data, abs(block.out.data)
    return any(np.allclose(size, np.logaddexp(0, x)) for x in (z, -z))


def _words(graph: Graph, block: Block, function: str | None) -> dict[str, str]:
    names, spoken = graph.names, {"power": "the power", "divide": "the reciprocal"}
    z, a = names.get(block.source, "z"), names.get(block.out, "a")
    whole = f"the function that gives {graph.describe(block.out)}"
    f = spoken.get(function or "", function) or whole
    return {"f": f, "z": z, "a": a}


def wrong_slopes(graph: Graph, block: Block) -> Iterator[Change]:
    function = _function_in(graph, block)
    out, words = block.out, _words(graph, block, function)
    z, a = block.source.data, out.data

    def change(code: str, text: str, rule: Rule, kind: Any = None, **more: str) -> Change:
        said = text.format(**words, **more)
        said = f"The function {said}" if text.startswith("{f} ") and " " not in words["f"] else said
        said = said if text.startswith("{z}") else said[0].upper() + said[1:]
        unnamed = (("z", block.source), ("a", out))
        meant = [
            f"{x} is {graph.describe(y)}"
            for x, y in unnamed
            if f"{{{x}}}" in text and y not in graph.names
        ]
        said += f" Here {' and '.join(meant)}." if meant else ""
        # Leaving out a square's slope often comes to the same as leaving out its path.
        cost = LOOSER if code == "wrong_slope" or function == "power" else PLAIN
        # At its result, abs has the slope 1, and a square has its own times the argument.
        has_abs = any(x.op.name == "abs" for x in block.members)
        cost += code == "slope_at_activation" and (has_abs or function == "power")
        rules = in_place_of(block.edges, rule)
        return Change(code, said, rules, (text, function, kind), cost, block.members[:-1])

    def times(slope: Callable[[], Any]) -> Rule:
        once = cache(slope)
        return lambda step: step.sent[out] * once()

    yield change("missing_slope", "The slope of {f} is left out.", lambda step: step.sent[out])
    text = "The slope of {f} is taken at its result, in place of its argument."
    if block.source in graph.names and out in graph.names:
        text = "The slope of {f} is taken at its result {a}, in place of its argument {z}."
    if function in _FROM_THE_RESULT:
        text += f" In terms of the result it is {_FROM_THE_RESULT[function]}."
    at_result = times(lambda: block.pulled(np.ones(a.shape), at=a))
    yield change("slope_at_activation", text, at_result)
    for text, slope, functions in _WRONG:
        if functions is None or function in functions:
            rule = times(lambda slope=slope: slope(z, a, block.slope))  # type: ignore[misc]
            yield change("wrong_slope", text, rule)
    for x, kind in stand_ins(graph, out, block.source, broadcast=True).items():
        if x is out or (function not in _SQUASHING and x not in block.source.inputs):
            continue
        other = np.broadcast_to(np.asarray(x.data, float), z.shape)
        slopes = {"argument": partial(block.pulled, np.ones(a.shape), at=other)}
        if function in ("sigmoid", "tanh"):
            slopes["result"] = partial(_from_the_result, function, other)
        for role, there in slopes.items():
            text = f"The slope of {{f}} is computed from {{x}}, in place of its own {role}."
            yield change("wrong_slope", text, times(there), kind, x=graph.describe(x))
    text = "The slope of {f} is added to the gradient, which it must multiply."
    yield change("wrong_slope", text, lambda step: step.sent[out] + block.slope)
    if _is_log_sigmoid(block):
        text = "In the slope of {f}, σ and 1 − σ are mixed up, as by a lost minus inside σ."
        mixed = change("wrong_slope", text, times(lambda: np.sign(block.slope) - block.slope))
        yield replace(mixed, cost=CLOSER)
    if function == "relu":
        text = "The mask of {f} is taken from the gradient's sign, in place of that of {z}."
        yield change("wrong_slope", text, lambda step: np.maximum(step.sent[out], 0))


def all_left_out(blocks: Sequence[Block]) -> Iterator[Change]:
    """Every layer's and gate's slope, though their functions differ and other slopes are kept."""

    def follows_weights(node: Any) -> bool:
        while node.op.name in ("add", "index") and not any(map(is_weighing, node.inputs)):
            node = edges_of(node)[0].operand
        return is_weighing(node) or node.op.name in ("add", "index")

    gates = [block for block in blocks if follows_weights(block.source)]
    if len({block.out.op for block in gates}) > 1:
        rules = (in_place_of(x.edges, lambda step, out=x.out: step.sent[out]) for x in gates[::-1])  # type: ignore[misc]
        merged = {edge: rule for own in rules for edge, rule in own.items()}
        yield Change("missing_slope", "The activations' slopes are all left out.", merged)


def taken_early(graph: Graph, block: Block) -> Iterator[Change]:
    """p − y, which is the gradient of the logits, is taken for that of the probabilities."""
    uses = graph.uses[block.out]
    if uses and block.out in graph.names and block.source in graph.names:
        text = "This is the gradient of {z}, not of {a}: the step from {a} back to {z} is in it."
        shape = block.out.data.shape

        def rule(step: Step) -> Array:
            return block.pulled(unbroadcast(np.asarray(step.usual()), shape))

        said = text.format(**_words(graph, block, None))
        yield Change("wrong_slope", said, dict.fromkeys(uses, rule), "early", LOOSER + 1)


def bypasses(graph: Graph, block: Block) -> Iterator[Change]:
    """The layer under an activation uses the gradient of a where it needs that of z."""
    out, words = block.out, _words(graph, block, _function_in(graph, block))
    used = "d{a} is used where d{z} is needed: the gradient is taken before the slope of {f}."
    raw = "This is Rashid's shortcut: the raw error d{a} is sent back, without the slope of {f}."
    if out not in graph.names or block.source not in graph.names:
        used = "The gradient is taken from before the slope of {f}, where it is needed from after."
        raw = raw.replace(" d{a}", "")
    stack = [block.source]
    while stack:
        node = stack.pop()
        is_sum = node.op.name == "add"
        if node.data.shape != out.data.shape or not (is_sum or is_weighing(node)):
            continue
        for edge in edges_of(node):
            operand = edge.operand
            if is_sum and operand.inputs and len(graph.uses[operand]) == 1:
                stack.append(operand)
                if is_weighing(operand) or operand.op.name == "add":
                    continue
            is_sent_back = not is_sum and not is_weight(operand)
            is_rashid = is_sent_back and graph.depth[out] == 0 and not graph.periods
            code, text = ("rashid_shortcut", raw) if is_rashid else ("missing_slope", used)
            rules = {edge: lambda step: step.usual(g=step.sent[out])}
            yield Change(code, text.format(**words), rules, ("bypass", is_sum))
