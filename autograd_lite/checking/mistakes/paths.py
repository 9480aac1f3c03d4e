"""Mistakes where paths meet: a use is left out, or one share overwrites another."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from ..nodes import Array, Edge, Node
from ..replay import Rules, Step, nothing
from .change import LOOSER, PLAIN, Change
from .factors import is_twice

ADD_UP = "Where paths meet, their gradients add up."
MOST_USES = 12  # of more, only the first and the last are thought to be kept alone
_lost = partial(Change, "missing_path")


def cuts(node: Node) -> Iterator[Change]:
    """Each path into `node` that could be left out. Cut by some amount, it is scaled instead."""
    count = len(node.uses)
    for edge, user in zip(node.uses, node.users, strict=True):
        if count > 1 or len(user.edges) > 1 or user.name or not user.uses:
            cost = PLAIN if is_twice(user) and not node.shape and user.box is None else _cost(user)
            rules = {edge: nothing}
            yield _lost(_left_out(edge), rules, ("cut", count > 1), cost, is_cut=not is_twice(user))
    cost = max(map(_cost, node.users), default=0)
    for i, edge in enumerate(node.uses if count > 1 else ()):
        text = f"{_used(node)}, but only the gradient from its use in {edge.user} is kept, as by = "
        text += f"in place of +=. {ADD_UP}"
        kinds = {"first": i == 0, "last": i == count - 1, "only": count <= MOST_USES}
        for kind in filter(kinds.get, kinds):
            rules = {other: nothing for other in node.uses if other is not edge}
            yield _lost(text, rules, ("keep", kind), cost, place=edge)


def _used(node: Node) -> str:
    return f"{node} is used {'twice' if len(node.uses) == 2 else f'{len(node.uses)} times'}"


def _links(node: Node, way: int, admits: Callable[[Node], Any] = bool) -> list[Node]:
    """From `node` up or down a path that neither forks nor joins, and the node where that ends."""
    found = [node]
    while len(node.edges) == len(node.uses) == 1 and admits(node):
        found.append(node := node.users[0] if way > 0 else node.edges[0].operand)
    return found


def _cost(user: Node) -> int:
    """Half of a square, and one branch of a leaky ReLU, are better told as other mistakes."""
    fork = _links(user, +1, lambda x: not x.name)[-1]
    if fork.does("where", "maximum") and len(fork.edges) == 2:
        first, second = (_links(edge.operand, -1)[-1] for edge in fork.edges)
        if first is second:
            return LOOSER + 1
    return LOOSER if user.does("where") or is_twice(user) else PLAIN


def _left_out(edge: Edge) -> str:
    node, user = edge.operand, edge.user
    if not node.result and len(node.uses) == 1:
        path = f"from {user} back through {node}" if user.name else f"through {node}"
        return f"The path {path} is left out, as if that were a constant."
    if not node.result:
        return f"{_used(node)}, and the gradient from its use in {user} is left out. {ADD_UP}"
    # It lies inside one of our functions, on a branch from a fork to where the paths meet again.
    *below, fork = _links(node, -1, lambda x: x.result)
    branch = [*_links(user, +1, lambda x: x.result)[:-1], *below] if len(fork.uses) > 1 else []
    steps, function = {x.op.name for x in branch}, user.function
    if function == "cross_entropy" and steps & {"exp", "where"}:
        term = "probabilities p are" if "exp" in steps else "one-hot term is"
        return f"The {term} left out: for each sample, cross_entropy's gradient is p − onehot."
    if function in ("softmax", "log_softmax") and "sum" in steps:
        return f"The term from the sum in {function} is left out, as if that sum were a constant."
    return f"One term of the derivative of {user.expression} is left out."


def overwrites(node: Node) -> Iterator[Change]:
    """An element that is read several times gets the gradient of one reading alone."""
    overlap = f"The windows on {node} overlap, and each one's gradient overwrites the last, as by "
    overlap += f"= in place of +=. {ADD_UP}"
    for edge in node.uses:
        if edge.user.does("index") and len(edge.user.inputs) > 1:
            text = (
                f"An index into {node} comes more than once, and only one of its gradients is "
                "kept. d[i] += g adds once for each distinct index: use np.add.at(d, i, g)."
            )
            yield Change("repeated_index", text, {edge: _assigned}, "index")
            if edge.user.shape == node.shape[:-1]:
                text = f"The gradient also goes to the elements of {node} that were not picked."
                rules = {edge: lambda step: nothing(step) + step.g[..., None]}
                yield Change("missing_slope", text, rules, "rows", LOOSER)
        elif edge.user.does("windows"):
            yield _lost(overlap, {edge: _assigned}, "windows")
    if len(reads := [edge for edge in node.uses if edge.user.does("index")]) > 1:
        text = f"Part of {node} is read again, and that gradient overwrites the other. {ADD_UP}"
        text = text if all(len(x.user.shape) < len(node.shape) for x in reads) else overlap
        yield _lost(text, _last_slice(node, reads), "forwards", LOOSER)
        yield _lost(text, _last_slice(node, reads[::-1]), "backwards", LOOSER)


def _places(read: Node) -> Any:
    """Where each of its elements lies in the operand that it reads."""
    whole = read.inputs[0]
    return read.op.compute(
        [np.arange(whole.size).reshape(whole.shape), *read.args[1:]], read.params
    )


def _assigned(step: Step) -> Array:
    """Of windows, one is written after the other, and their places are on the last axes."""
    share, read = nothing(step), step.edge.user
    count = len(read.params["size"]) if read.does("windows") else 0
    places, g = (np.moveaxis(x, range(-count, 0), range(count)) for x in (_places(read), step.g))
    share.flat[places] = g
    return share


def _last_slice(node: Node, written: list[Edge]) -> Rules:
    @cache
    def last_writer() -> Array:
        writer = np.full(node.shape, -1)
        for edge in written:
            writer.flat[_places(edge.user)] = edge.user.born
        return writer

    return dict.fromkeys(written, lambda x: x.usual() * (last_writer() == x.edge.user.born))
