"""Mistakes where paths meet: a use is left out, or one share overwrites another."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from ...ops.shapes import filled
from ...reading import Use
from ..graph import Graph, edges_of
from ..replay import Array, Rule, Step, nothing
from .change import LOOSER, PLAIN, Change
from .factors import is_square

ADD_UP = "Where paths meet, their gradients add up."


def cuts(graph: Graph, node: Any) -> Iterator[Change]:
    """Each path into `node` that could be left out. Cut by some amount, it is scaled instead."""
    uses = graph.uses[node]
    for edge in uses:
        user = edge.user
        if len(uses) > 1 or len(edges_of(user)) > 1 or user in graph.names or user is graph.root:
            is_bare = _is_twice(user) and not node.data.shape and user.box is None
            cost = PLAIN if is_bare else _cost(graph, user)
            text, cut = _left_out(graph, edge), ("cut", len(uses) > 1)
            yield Change(
                "missing_path", text, {edge: nothing}, cut, cost, is_cut=not _is_twice(user)
            )
    if len(uses) < 2:
        return
    cost = max(_cost(graph, user) for user, _ in uses)
    for i, edge in enumerate(uses):
        kinds = [*{0: ["first"], len(uses) - 1: ["last"]}.get(i, []), "only"]
        text = (
            f"{graph.describe(node)} is used {_times(len(uses))}, but only the gradient from "
            f"{_use(graph, edge)} is kept, as by = in place of +=. {ADD_UP}"
        )
        rules = {other: nothing for other in uses if other is not edge}
        for kind in kinds if len(uses) <= MOST_USES else kinds[:-1]:
            yield Change("missing_path", text, rules, ("keep", kind), cost, edge=edge)


MOST_USES = 12  # of more, only the first and the last are thought to be kept alone


def _cost(graph: Graph, user: Any) -> int:
    """Half of a square, and one branch of a leaky ReLU, are better told as other mistakes."""
    fork = user
    while len(edges_of(fork)) == len(graph.uses[fork]) == 1 and fork not in graph.names:
        fork = graph.uses[fork][0].user
    if fork.op.name in ("where", "maximum") and len(edges_of(fork)) == 2:
        first, second = (_start_of_branch(graph, edge.operand) for edge in edges_of(fork))
        if first is second:
            return LOOSER + 1
    return LOOSER if user.op.name == "where" or _is_twice(user) else PLAIN


def _start_of_branch(graph: Graph, node: Any) -> Any:
    while len(edges_of(node)) == len(graph.uses[node]) == 1:
        node = edges_of(node)[0].operand
    return node


def _is_twice(user: Any) -> bool:
    return user.op.name == "multiply" and is_square(user)


def _times(count: int) -> str:
    return "twice" if count == 2 else f"{count} times"


def _use(graph: Graph, edge: Use) -> str:
    return f"its use in {graph.describe(edge.user)}"


def _branch(graph: Graph, edge: Use) -> set[str]:
    """The operations on the way through `edge`, from a fork to where the paths meet again."""
    steps, node = set(), edge.user
    while node in graph.hidden and len(edges_of(node)) == len(graph.uses[node]) == 1:
        steps.add(node.op.name)
        node = graph.uses[node][0].user
    node = edge.operand
    while node in graph.hidden and len(edges_of(node)) == len(graph.uses[node]) == 1:
        steps.add(node.op.name)
        node = edges_of(node)[0].operand
    return steps if len(graph.uses[node]) > 1 else set()


def _term_left_out(graph: Graph, edge: Use) -> str:
    """For a path inside one of our functions."""
    function, steps = graph.function_of(edge.user), _branch(graph, edge)
    if function == "cross_entropy" and steps & {"exp", "where"}:
        term = "probabilities p are" if "exp" in steps else "one-hot term is"
        return f"The {term} left out: for each sample, cross_entropy's gradient is p − onehot."
    if function in ("softmax", "log_softmax") and "sum" in steps:
        return f"The term from the sum in {function} is left out, as if that sum were a constant."
    return f"One term of the derivative of {graph.describe_step(edge.user)} is left out."


def _left_out(graph: Graph, edge: Use) -> str:
    node, count = edge.operand, len(graph.uses[edge.operand])
    if node in graph.hidden:
        return _term_left_out(graph, edge)
    if count == 1:
        start, end = graph.describe(edge.user), graph.describe(node)
        path = f"from {start} back through {end}" if edge.user in graph.names else f"through {end}"
        return f"The path {path} is left out, as if that were a constant."
    return (
        f"{graph.describe(node)} is used {_times(count)}, and the gradient from "
        f"{_use(graph, edge)} is left out. {ADD_UP}"
    )


def overwrites(graph: Graph, node: Any) -> Iterator[Change]:
    """An element that is read several times gets the gradient of one reading alone."""
    uses, subject = graph.uses[node], graph.describe(node)
    overlap = (
        f"The windows on {subject} overlap, and each one's gradient overwrites the last, as by = "
        f"in place of +=. {ADD_UP}"
    )
    for edge in uses:
        name = edge.user.op.name
        if name == "index" and len(edge.user.inputs) > 1:
            text = (
                f"An index into {subject} comes more than once, and only one of its gradients is "
                "kept. d[i] += g adds once for each distinct index: use np.add.at(d, i, g)."
            )
            yield Change("repeated_index", text, {edge: _assigned}, "index")
            if edge.user.data.shape == node.data.shape[:-1]:
                text = f"The gradient also goes to the elements of {subject} that were not picked."
                yield Change("missing_slope", text, {edge: _to_whole_rows}, "rows", LOOSER)
        elif name == "windows":
            yield Change("missing_path", overlap, {edge: _last_window}, "windows")
    reads = [edge for edge in uses if edge.user.op.name == "index"]
    if len(reads) > 1:
        is_lookup = all(np.ndim(edge.user.data) < node.data.ndim for edge in reads)
        text = f"Part of {subject} is read again, and that gradient overwrites the other. {ADD_UP}"
        for kind, written in (("forwards", reads), ("backwards", reads[::-1])):
            rules = _last_slice(node, written)
            yield Change("missing_path", text if is_lookup else overlap, rules, kind, LOOSER)


def _key(node: Any) -> Any:
    return filled(node.params["key"], tuple(x.data for x in node.inputs[1:]))


def _assigned(step: Step) -> Array:
    share = nothing(step)
    share[filled(step.params["key"], tuple(step.args[1:]))] = step.g
    return share


def _to_whole_rows(step: Step) -> Any:
    return nothing(step) + step.g[..., None]


def _last_window(step: Step) -> Array:
    share, count = nothing(step), len(step.params["size"])
    places = step.op.forward(np.arange(share.size).reshape(share.shape), **step.params)
    positions, front = range(-count, 0), range(count)
    share.flat[np.moveaxis(places, positions, front)] = np.moveaxis(step.g, positions, front)
    return share


def _last_slice(node: Any, written: list[Use]) -> dict[Use, Rule]:
    @cache
    def last_writer() -> Array:
        writer = np.full(node.data.shape, -1)
        for i, edge in enumerate(written):
            writer[_key(edge.user)] = i
        return writer

    def kept(i: int) -> Rule:
        return lambda step: step.usual() * (last_writer() == i)

    return {edge: kept(i) for i, edge in enumerate(written)}
