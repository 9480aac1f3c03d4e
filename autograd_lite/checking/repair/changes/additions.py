"""A statement that is left out, where no change to another could do its work."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from ..flow import SIMPLE, names_in, written
from ..scene import INDICES, REAL, UNKNOWN, Change, Scene, fits_in, shape_of, sort_of
from ..source import Splice


def after(scene: Scene) -> Iterator[Change]:
    source, statement = scene.source, scene.statement
    start, end = source.span(statement)
    margin = source.text[source.text.rfind("\n", 0, start) + 1 : start]
    if not isinstance(statement, SIMPLE) or not margin.isspace():
        return
    end = source.text.index("\n", end)
    for cost, text in (*_at_labels(scene), *_counterparts(scene), *_carries(scene)):
        yield Change(cost, "left out", (Splice(end, end, f"\n{margin}{text}"),))


def _at_labels(scene: Scene) -> Iterator[tuple[float, str]]:
    """A write to the elements that the forward pass picked."""
    statement = scene.statement
    if not isinstance(statement, ast.Assign) or not isinstance(statement.targets[0], ast.Name):
        return
    name, value = statement.targets[0].id, scene.value(statement.value)
    keys = {
        ", ".join(map(ast.unparse, getattr(node.slice, "elts", [node.slice]))): None
        for node in scene.phrases.expressions.values()
        if isinstance(node, ast.Subscript)
    }
    for key in keys if sort_of(value) == REAL and shape_of(value) else ():
        parts = scene.value(f"{scene.np}.index_exp[{key}]")
        if parts is not UNKNOWN and (scene.counters or INDICES in map(sort_of, parts)):
            yield from ((2.8, f"{name}[{key}] -= 1"), (3.0, f"{name}[{key}] = 0"))
            yield 3.2, f"{name}[{key}] -= {scene.np}.sum({name}, axis=-1)"


def _counterparts(scene: Scene) -> Iterator[tuple[float, str]]:
    """The other side of a difference: the same share, with the other sign, at another index."""
    source, statement = scene.source, scene.statement
    if not isinstance(statement, ast.AugAssign) or not isinstance(statement.target, ast.Subscript):
        return
    sign = "-=" if isinstance(statement.op, ast.Add) else "+="
    first, last = source.span(statement.target)
    for index in getattr(statement.target.slice, "elts", [statement.target.slice]):
        start, end = source.span(index)
        for x in scene.wholes if not isinstance(index, ast.Slice) else ():
            target = source.text[first:start] + x.text + source.text[end:last]
            yield 3.2, f"{target} {sign} {source[statement.value]}"


def _carries(scene: Scene) -> Iterator[tuple[float, str]]:
    """What one turn of a loop should hand to the next."""
    loop: Any = scene.parent(scene.statement)
    if not isinstance(loop, ast.For | ast.While) or loop.body[-1] is not scene.statement:
        return
    changed = set().union(*(written(x) for x in ast.walk(loop) if isinstance(x, ast.stmt)))
    arrays = [x for x in scene.reals if x.shape and x.text.isidentifier()]
    fresh = [x for x in arrays if x.text in changed]
    updates = (x for x in loop.body if isinstance(x, ast.Assign | ast.AugAssign))
    carried = {
        name
        for x in updates
        for name in written(x)
        if isinstance(x, ast.AugAssign) or name in names_in(x.value)
    }
    for x in (x for x in fresh if x.text in carried):
        for y in (y for y in scene.reals if fits_in(y.shape, x.shape)):
            yield 3.0 + y.cost, f"{x.text} = {x.text} * {y.text}"
    for x in (x for x in arrays if x.text not in changed and not x.value.any()):
        for y in fresh:
            if y.shape == x.shape:
                yield from ((2.6 + y.cost, f"{x.text} {sign} {y.text}") for sign in ("=", "+="))
            for z in (z for z in arrays if z.text not in changed and len(z.shape) == 2):
                for text in (f"{y.text} @ {z.text}.T", f"{z.text}.T @ {y.text}"):
                    if shape_of(scene.value(text)) == x.shape:
                        yield 3.2, f"{x.text} = {text}"
