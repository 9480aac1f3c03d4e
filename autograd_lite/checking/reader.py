"""Pairs the person's numbers with the nodes that they are meant for."""

import math
import numbers
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..core import graph as core
from ..derivation import identifier
from ..engine import Value
from ..engine.variable import Variable
from .answers import Answer, plain
from .graph import Graph
from .nodes import Array, Node

SPELLINGS = (("d", ""), ("d_", ""), ("grad_", ""), ("nabla_", ""), ("", "_grad"))
LOSSES = ("L", "E", "J", "C", "l", "loss", "Loss", "cost")  # as in dLdW and dE_dW
_LIKE_AN_ANSWER = re.compile(r"(?!data|dtype)(d|g[A-Z_]|[δ∂∇]|nabla).+|.*grad.*")
MOST_ITEMS = 100
_ROWS = (list, tuple, np.ndarray)


class Reader:
    def __init__(self, graph: Graph, names: Mapping[str, Any] | None) -> None:
        self._graph, self._names = graph, names or {}
        self._notes, self._unmatched = list[str](), list[str]()
        self._by_name = {str(x.label): x for x in graph.named.nodes if x.label is not None}
        for node, own in graph.named.names.items():
            self._by_name |= dict.fromkeys(own, node)
        self._by_key: dict[str, set[Any]] = {}
        for name, node in self._by_name.items():
            if (last := re.search(r"(?:\.|\[')(\w+)(?:'\])?$", name)) and node.requires_grad:
                self._by_key.setdefault(last[1], set()).add(node)
        # `derive` spells the gradient of hs[0] as dhs_0.
        self._spelled = {identifier(name): name for name in self._by_name}
        root = graph.named.root
        losses = [x for x in (*LOSSES, *self._by_name) if self._by_name.get(x, root) is root]
        self._spellings = [*SPELLINGS, *((f"d{x}{d}", "") for x in losses for d in ("d", "_d"))]

    def remarks(self, is_ok: bool) -> list[str]:
        """What was passed over. A δ is a mere step, which matters only if all else `is_ok`."""
        keys = [x for x in self._unmatched if is_ok or not x.startswith(("delta", "δ"))]
        unmatched = f"Not judged, since no node has a name to match: {', '.join(keys)}."
        return [*self._notes, *[unmatched] * bool(keys)]

    def read(self, grads: Any) -> list[Answer]:
        """The answers from the root back. Of two with the same numbers for a node, one will do."""
        kept: dict[Node, Answer] = {}
        for answer in self._from_names() if grads is None else self._from_grads(grads):
            if not answer.equals(other := kept.setdefault(answer.nodes[0], answer)):
                raise ValueError(
                    f"{other.title} and {answer.title} are both the gradient of {other.name}, and "
                    "they differ. Delete one of them, or say which is meant with grads=."
                )
        return sorted(kept.values(), key=lambda answer: max(map(_turn, answer.nodes)))

    def _from_grads(self, grads: Any) -> Iterator[Answer]:
        if not isinstance(grads, Mapping):
            raise TypeError(
                f"grads must map nodes or names to numbers, but is a {type(grads).__name__}. "
                'Pass a dict such as {"W": dW}, or leave it out and pass names=locals().'
            )
        for key, given in grads.items():
            name, thing = self._resolved(key)
            title = key if isinstance(key, str) and key != name else None
            if not (found := list(self._paired(name, title, thing, given))):
                raise ValueError(
                    f"{name or 'A key of grads'} has no gradient in this graph: it is plain data, "
                    "or the root was not computed from it. Make it with requires_grad=True before "
                    "the forward pass, or leave it out of grads."
                )
            yield from found

    def _from_names(self) -> list[Answer]:
        answers, blank, others = list[Answer](), [], {}
        for key, given in list(self._names.items()):
            meant = [x for x in self._meant_by(key) if self._lookup(x) is not None]
            name = next((x for x in meant if self._has_gradient(self._lookup(x))), None)
            is_blank = given is None or given is ...
            if self._is_something_else(key, given, self._lookup(name) if name else None):
                continue
            if name is not None and is_blank:
                blank.append(key)
            elif name is not None:
                answers += self._paired(name, key, self._lookup(name), given)
            elif name := next(filter(self._is_node, meant), None):
                if not is_blank:
                    self._notes.append(f"{key} is not judged, since {name} has no gradient here.")
            else:
                others[key] = given
        answers = [x for x in answers if not self._is_left_by_a_loop(x, answers)]
        if blank:
            self._notes.append(f"Left blank: {', '.join(blank)}.")
        self._unmatched += self._like_answers(others, answers)
        return answers

    def _is_something_else(self, key: Any, given: Any, thing: Any) -> bool:
        """Whether it is known to be no answer: it is in the forward pass, as `dt` may be."""
        if callable(given) or (key == "df" and hasattr(given, "columns")):
            return True
        if isinstance(given, numbers.Real):
            is_used = any(x.data is given for x in self._graph.named.nodes if not x.requires_grad)
            is_array = thing is None or np.ndim(getattr(thing, "data", 0)) > 0
            return is_used or is_array if key == "dt" else is_used and is_array
        return key in self._by_name and self._by_name[key] is not thing

    def _like_answers(self, others: dict[Any, Any], answers: list[Answer]) -> Iterator[str]:
        """Those spelled like a gradient, with nearly a node's name or with its size."""
        graph, judged = self._graph, {id(x.source) for x in answers}
        answered = {node for x in answers for node in x.nodes} | {graph.root}
        sizes = {x.size for x in graph.order if x.size > 1 or (x.name and x not in answered)}
        alike = {name.casefold() for name in self._by_name}
        for key, given in others.items():
            if not isinstance(key, str) or not _LIKE_AN_ANSWER.fullmatch(key):
                continue
            is_near = any(stem.casefold() in alike for stem in self._stems(key))
            items = [*given.values()] if isinstance(given, dict) else given
            for item in items[:MOST_ITEMS] if isinstance(items, list | tuple) else [given]:
                is_array = isinstance(item, np.ndarray | Variable) or hasattr(type(item), "detach")
                if not (is_array or isinstance(item, numbers.Real | list)):
                    continue  # to read it might be to load a data set
                size = math.prod(item.shape) if is_array else 1
                size *= len(items) if isinstance(given, list) and not is_array else 1
                size *= len(item) if isinstance(item, list) else 1
                is_sized = size in sizes and type(item) is not int
                if (is_near or is_sized) and id(item) not in judged:
                    yield key
                    break

    def _is_left_by_a_loop(self, answer: Answer, answers: list[Answer]) -> bool:
        """After a forward and a backward loop, `h` is the last state and `dh` is the first's.

        Such an answer is passed over, provided that others would inherit any mistake in it.
        """
        graph, node, direct = self._graph, answer.nodes[0], self._graph.named.direct
        if answer.name not in direct or node not in graph.number or answer.given is None:
            return False
        earlier = [own[:-1] for x in graph.periods if (own := graph.turns(node, x))[-1] is node]
        if not any(own and direct.isdisjoint(x.name for x in own) for own in earlier):
            return False
        if answer.given.shape != node.shape or np.allclose(answer.given, answer.truth, 1e-3, 1e-12):
            return False
        if node not in graph.region(x for y in answers for x in y.nodes if not x.inputs).receivers:
            return False
        self._notes.append(f"{answer.title} is not judged: it seems to be left over from a loop.")
        return True

    def _stems(self, key: Any) -> list[str]:
        """The names of which `key` may spell the gradient."""
        return [
            key.removeprefix(before).removesuffix(after)
            for before, after in self._spellings
            if isinstance(key, str) and key.startswith(before) and key.endswith(after)
        ]

    def _meant_by(self, key: Any) -> list[str]:
        stems = self._stems(key)
        return stems + [self._spelled[stem] for stem in stems if stem in self._spelled]

    def _lookup(self, name: str) -> Any:
        """What `name` stands for: an entry of `names`, a node with that path or label, or the one
        node that is held by that key, as params["W"] is."""
        if name in self._names:
            return self._names[name]
        held = self._by_key.get(name, ())
        return self._by_name.get(name, next(iter(held)) if len(held) == 1 else None)

    def _is_node(self, name: str) -> bool:
        return name in self._by_name or isinstance(self._lookup(name), Variable)

    def _has_gradient(self, thing: Any) -> bool:
        return any(self._paired("any", "any", thing, None))

    def _resolved(self, key: Any) -> tuple[str | None, Any]:
        if not isinstance(key, str):
            if not isinstance(key, Variable | tuple):
                raise TypeError(
                    f"A key of grads must be a node or its name, but one is a {type(key).__name__}."
                )
            return None, key
        found = []
        for name in (key, *self._meant_by(key)):
            if self._has_gradient(thing := self._lookup(name)):
                return name, thing
            if len(held := self._by_key.get(name, ())) == 1:
                return name, next(iter(held))
            found += [(name, thing)] * (thing is not None)
        if found:
            return found[-1]
        known = [x.name for x in reversed(self._graph.order) if x.name]
        listed = ", ".join(known[:20]) + (", …" if len(known) > 20 else "")
        raise ValueError(
            f"grads has an entry for {key!r}, but no node has that name. "
            + (f"The names are {listed}." if known else "Pass names=locals(), or key it by node.")
        )

    def _paired(
        self, name: str | None, title: str | None, thing: Any, given: Any
    ) -> Iterator[Answer]:
        if isinstance(thing, Variable | core.Node):
            if node := self._graph.find(thing):
                name = name or self._graph.christen(node)
                yield _answer(name, title or f"d{name}", [node], node.shape, given)
        elif (grid := self._grid(thing)) is not None:
            name = name or (grid.flat[0].name or "values").split("[")[0]
            yield _answer(name, title or f"d{name}", list(grid.flat), grid.shape, given)
        elif isinstance(thing, dict) or _is_row_of_objects(thing):
            keys = list(thing) if isinstance(thing, dict) else range(len(thing))
            for key, item in self._items(title or name, keys, given, thing).items():
                inner = (None if x is None else f"{x}[{key!r}]" for x in (name, title))
                yield from self._paired(next(inner), next(inner), thing[key], item)

    def _items(self, title: str | None, keys: Any, given: Any, thing: Any) -> dict[Any, Any]:
        """The entries of `given` by the `keys` of the list or dict that it answers."""
        if isinstance(given, Mapping):
            meant = {x: next((y for y in (x, *self._stems(x)) if y in keys), None) for x in given}
            self._unmatched += (f"{title}[{x!r}]" for x, key in meant.items() if key is None)
            return {key: given[x] for x, key in meant.items() if key is not None}
        if given is None or not self._has_gradient(thing):
            return dict.fromkeys(keys)
        given = plain(given)
        if not isinstance(given, _ROWS) or not np.iterable(given) or len(given) > len(keys):
            raise ValueError(
                f"{title or 'An answer'} must be a list with one gradient for each of {len(keys)} "
                "nodes, in their order. Put None for those that take none."
            )
        if len(given) < len(keys):  # it may leave out plain data, such as the first state
            wanted = [key for key in keys if self._has_gradient(thing[key])]
            keys = wanted if len(wanted) == len(given) else keys
        return {key: given[i] if i < len(given) else None for i, key in enumerate(keys)}

    def _grid(self, thing: Any) -> Array | None:
        """The nodes of a rectangular nest of `Value`s, if none is computed from another."""
        shape, level = [], [thing]
        while level and all(map(_is_row_of_objects, level)) and len(set(map(len, level))) == 1:
            shape.append(len(level[0]))
            level = [item for row in level for item in row]
        if not shape or not level or not all(isinstance(item, Value) for item in level):
            return None
        nodes: list[Any] = list(map(self._graph.find, level))
        if None in nodes or len(set(nodes)) < len(nodes):
            return None
        reached = self._graph.region((x for x in nodes if x.inputs), set(nodes)).frontier
        return np.array(nodes, object).reshape(shape) if reached.isdisjoint(nodes) else None


def _turn(node: Node) -> tuple[int, bool, int]:
    """Sorts nodes as a person takes them: from the root back, a layer's weights after its δ."""
    if node.inputs or not node.uses:
        return -node.born, False, 0

    def is_in_layer(x: Node, user: Node) -> bool:
        return x.is_rearranging or user.is_rearranging or user.does("add")

    return -min(x.way_up(is_in_layer)[-1].born for x in node.users), True, node.users[0].born


def _is_row_of_objects(thing: Any) -> bool:
    if isinstance(thing, np.ndarray):
        return thing.dtype == object and thing.ndim > 0
    return isinstance(thing, list | tuple)


def _nested(given: Any) -> Any:
    return list(map(_nested, given)) if _is_row_of_objects(given) else plain(given)


def _answer(name: str, title: str, nodes: list[Node], shape: tuple[int, ...], given: Any) -> Answer:
    if given is None or given is ...:
        return Answer(name, title, nodes, shape)
    try:
        if (array := np.asarray(_nested(given))).dtype.kind not in "fiub":
            raise TypeError(f"It is a {type(given).__name__}.")
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{title} is not an array of numbers. {error} Give an array, a list or a tensor. If it "
            "is not meant as an answer, rename it, or say what is with grads=."
        ) from None
    return Answer(name, title, nodes, shape, array.astype(float), array.dtype == np.float32, given)
