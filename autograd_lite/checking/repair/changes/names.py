"""One name, number or expression in the place of another."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache
from itertools import combinations, permutations
from typing import Any

import numpy as np

from ..scene import FORMULA, OTHER, REAL, UNKNOWN, WHOLE, Change, Scene, shape_of, sort_of, tokens
from ..source import Splice
from .syntax import called, is_op

HARMLESS = FORMULA | {"zeros", "ones", "flatten", "concatenate", "unravel_index", "einsum", "pad"}


@lru_cache(maxsize=4096)
def _likeness(a: str, b: str) -> float:
    return SequenceMatcher(None, a.lower(), b.lower()).ratio()


def others(scene: Scene, node: Any) -> Iterator[Change]:
    value, old = scene.value(node), scene.source[node]
    sort = sort_of(value)
    is_name = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
    if isinstance(node, ast.Name) and value is UNKNOWN:  # it is misspelt
        for name in scene.variables:
            yield scene.change(3.0 - 2 * _likeness(old, name), "spelling", node, name)
    elif isinstance(node, ast.Name) and isinstance(value, list | tuple | dict):
        for name, x in scene.variables.items():
            if type(x) is type(value) and name != old:
                yield scene.change(2.0 - _likeness(old, name), "name", node, name)
    if sort == OTHER or isinstance(node, ast.Constant):
        return
    is_count = sort == WHOLE and not _is_index(scene, node)
    is_looked_at = getattr(scene.parent(node), "attr", None) in ("shape", "size", "dtype")
    for x in scene.sizes if is_count else scene.of_sort(sort):
        if x.text == old or (is_looked_at and x.shape == shape_of(value)):
            continue
        cost = (1.9 if is_name else 2.7) + x.cost - 0.7 * is_name * _likeness(old, x.text)
        if x.shape != shape_of(value):
            cost += 0.8 if len(x.shape) == len(shape_of(value)) else 1.6
        if sort == WHOLE:
            cost += 0.4 + 1.2 * ((x.text in scene.counters) != (old in scene.counters))
        yield scene.change(cost, "count" if is_count else "name", node, x.text)
    if is_count and is_name and is_op(scene.parent(node), ast.Div, ast.Mult):
        for a, b in combinations(scene.sizes[:8], 2):
            yield scene.change(3.4 + a.cost + b.cost, "count", node, f"{a.text} * {b.text}")


def spellings(scene: Scene, node: Any) -> Iterator[Change]:
    """An attribute, a method or a library's function that does not exist."""
    node = node.func if isinstance(node, ast.Call) else node
    if not isinstance(node, ast.Attribute) or (owner := scene.value(node.value)) is UNKNOWN:
        return
    if scene.value(node) is UNKNOWN:
        end, known = scene.source.span(node)[1], dir(owner)
        # Only what is plain arithmetic may be called on our own initiative.
        if isinstance(scene.parent(node), ast.Call) and scene.parent(node).func is node:
            known = [x for x in known if x in HARMLESS]
        for rank, name in enumerate(get_close_matches(node.attr, known)):
            yield Change(0.5 + 0.1 * rank, "spelling", (Splice(end - len(node.attr), end, name),))


def _is_index(scene: Scene, node: Any) -> bool:
    """Whether a whole number goes into an index or a shape, and not into real arithmetic."""
    for outer in scene.source.ancestors(node):
        if isinstance(outer, ast.Subscript | ast.Slice | ast.Tuple | ast.For):
            return True
        if isinstance(outer, ast.stmt):
            break
        if sort_of(scene.value(outer)) == REAL:
            return False
    return bool(scene.counters)


def borrowed(scene: Scene, node: Any) -> Iterator[Change]:
    """A like expression from elsewhere in the program."""
    if isinstance(node, ast.Tuple):
        return
    old, is_slice = scene.source[node], isinstance(node, ast.Slice)
    value, words = scene.value(node), set(tokens(old))
    if not is_slice and sort_of(value) == OTHER and value is not UNKNOWN:
        return
    for text, other in scene.phrases.expressions.items():
        theirs = set(tokens(text))
        likeness = len(words & theirs) / len(words | theirs)
        if text == old or is_slice != isinstance(other, ast.Slice) or not likeness:
            continue
        new = scene.value(f"{scene.np}.s_[{text}]" if is_slice else text)
        is_alike = sort_of(new) == sort_of(value) and shape_of(new) == shape_of(value)
        if new is not UNKNOWN and (is_slice or is_alike or value is UNKNOWN):
            cost = 3.0 if is_slice or sort_of(new) == WHOLE else 4.2
            yield scene.change(cost - 1.8 * likeness, "borrowed", node, text)


def swaps(scene: Scene, node: Any) -> Iterator[Change]:
    source = scene.source
    items = (
        getattr(node, "elts", None) or getattr(node, "values", None) or getattr(node, "args", [])
    )
    pairs = list(combinations(items, 2)) if isinstance(items, list) else []
    for a, b in pairs:
        if source[a] != source[b]:
            splices = source.put(a, source[b]), source.put(b, source[a])
            yield Change(1.6 + 0.02 * len(pairs), "order", splices, (source[a], source[b], "swap"))
    if isinstance(node, ast.Tuple | ast.List) and 2 < len(items) < 5:
        for order in permutations(items):
            splices_ = tuple(source.put(a, source[b]) for a, b in zip(items, order, strict=True))
            yield Change(2.9, "order", splices_)


def throughout(scene: Scene) -> Iterator[Change]:
    """Two names in each other's places, all over the statement."""
    uses: dict[str, list[Any]] = {}
    for node in scene.nodes:
        if isinstance(node, ast.Name) and sort_of(scene.value(node)) != OTHER:
            uses.setdefault(node.id, []).append(node)
    for a, b in combinations(uses, 2):
        is_alike = sort_of(scene.value(a)) == sort_of(scene.value(b))
        if is_alike and (a in scene.counters) == (b in scene.counters):
            splices = [scene.source.put(x, b if x.id == a else a) for x in uses[a] + uses[b]]
            yield Change(2.3, "order", tuple(splices), (frozenset((a, b)), "swap"))


def constants(scene: Scene, node: Any) -> Iterator[Change]:
    if not isinstance(node, ast.Constant):
        return
    old, parent = node.value, scene.parent(node)
    if isinstance(old, bool):
        yield scene.change(1.8, "constant", node, str(not old))
    elif isinstance(old, str) and isinstance(parent, ast.Subscript):
        holder = scene.value(parent.value)
        for key in holder if isinstance(holder, dict) and len(holder) < 30 else ():
            yield scene.change(
                2.2 - _likeness(old, str(key)), "name", node, repr(key).replace("'", scene.quote)
            )
    elif isinstance(old, int | float):
        is_negated = isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.USub)
        site, old = (parent, -old) if is_negated else (node, old)
        yield from _numbers(scene, site, old)


def _numbers(scene: Scene, site: Any, old: Any) -> Iterator[Change]:
    is_index = isinstance(old, int) and _is_place(scene, site)
    kind = "index" if is_index else "constant"
    news = {old + 1: 1.5, old - 1: 1.5, -old: 1.6, 0: 2.0, 1: 1.9, 2: 1.9, -1: 2.2, 3: 2.6}
    if not is_index:
        news = {0.5: 2.2, 4: 3.0, 1.5: 3.0, -0.5: 2.8, -1.5: 2.8, 2 * old: 1.9, old / 2: 1.9} | news
        for text, other in scene.phrases.numbers.items():
            yield scene.change(2.2 + 9 * (other == old), kind, site, text)
    if getattr(scene.parent(site), "step", None) is site:
        kind = "flip"
        del news[1]
    elif called(scene.parent(site)) == "range":
        kind = "range"
    for new, cost in news.items():
        if new != old and not (new in (0, 1) and is_op(scene.parent(site), ast.Mult)):
            yield scene.change(cost, kind, site, str(new) if is_index else f"{new:g}")
    for x in scene.wholes if is_index else scene.sizes + [x for x in scene.reals if not x.shape]:
        is_setting = not is_index and not isinstance(x.value, int | np.integer)
        yield scene.change(3.0 - is_setting + x.cost, kind, site, x.text)


def _is_place(scene: Scene, node: Any) -> bool:
    parent = scene.parent(node)
    if isinstance(parent, ast.BinOp):
        return sort_of(scene.value(parent)) == WHOLE and _is_index(scene, parent)
    return isinstance(parent, ast.Subscript | ast.Slice | ast.Tuple | ast.keyword) or (
        isinstance(parent, ast.Call) and sort_of(scene.value(parent)) != REAL
    )
