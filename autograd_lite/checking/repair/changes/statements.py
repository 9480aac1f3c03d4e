"""Changes to a statement as a whole: its operator, its target, its place, a loop's direction."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from ..flow import SIMPLE, names_in, own_parts, written
from ..scene import INDICES, UNKNOWN, Change, Scene, shape_of, sort_of
from ..source import Splice
from .syntax import SIGNS, called

_INSTEAD = {
    "=": {"+=": (0.8, "overwritten"), "-=": (2.2, "overwritten"), "*=": (2.2, "factor")},
    "+=": {"-=": (1.0, "sign"), "=": (1.5, "kept"), "*=": (2.8, "operator")},
    "-=": {"+=": (1.0, "sign"), "=": (2.2, "kept"), "*=": (3.0, "operator")},
    "*=": {"/=": (1.3, "scale"), "=": (2.2, "kept"), "+=": (2.2, "operator")},
    "/=": {"*=": (1.3, "scale")},
}


def changes(scene: Scene) -> Iterator[Change]:
    statement = scene.statement
    if isinstance(statement, ast.Assign | ast.AugAssign):
        target = statement.targets[-1] if isinstance(statement, ast.Assign) else statement.target
        yield from _targets(scene, target)
        yield from _operators(scene, target)
    if isinstance(statement, ast.For):
        yield from _directions(scene, statement.iter)
        yield from _targets(scene, statement.target)
    if isinstance(statement, ast.If):
        yield scene.change(2.5, "condition", statement.test, f"not {scene.text(statement.test)}")
        yield scene.change(3.0, "condition", statement.test, "True")
    if isinstance(statement, SIMPLE):
        yield from _places(scene)
        if any(name in scene.variables for name in written(statement)):
            yield Change(2.8, "needless", (scene.source.put(statement, "pass"),), "pass")


def _operators(scene: Scene, target: Any) -> Iterator[Change]:
    source, statement = scene.source, scene.statement
    sign = SIGNS.get(type(getattr(statement, "op", None)), "") + "="
    start = source.text.find(sign, source.span(target)[1])
    if isinstance(target, ast.Tuple) or start < 0 or scene.value(target) is UNKNOWN:
        return
    is_repeated = scene.turns > 1
    for other, (cost, kind) in _INSTEAD.get(sign, {}).items():
        if kind == "overwritten" and is_repeated and _has_slice(scene, target):
            kind = "windows"
        splice = Splice(start, start + len(sign), other)
        yield Change(cost, kind, (splice,), (sign, other, is_repeated))
    value = source[statement.value]
    if sign != "=" and isinstance(target, ast.Name):
        text = f"{target.id} = {target.id} {sign[:-1]} {scene.text(statement.value)}"
        yield Change(1.8, "shared", (source.put(statement, text),), "not in place")
        for x in scene.sizes if sign == "+=" and not is_repeated else ():
            text = f"{target.id} = {target.id} / {x.text} + {scene.text(statement.value)}"
            yield Change(1.9 + x.cost, "mean", (source.put(statement, text),))
    if isinstance(target, ast.Subscript) and isinstance(statement.value, ast.Constant):
        for x in (x for x in scene.reals if not x.shape):
            text = f"{source[target]} *= {x.text}"
            yield Change(2.2 + x.cost, "wrong slope", (source.put(statement, text),))
    if isinstance(target, ast.Subscript) and sign in ("=", "+=", "-="):
        parts = getattr(target.slice, "elts", [target.slice])
        values = [scene.value(x) for x in parts]
        if any(sort_of(x) == INDICES or isinstance(x, list | tuple) for x in values):
            keys = [_as_value(scene, x) for x in parts]
            while keys[-1] == "slice(None)":
                keys.pop()
            key = keys[0] if len(keys) == 1 else f"({', '.join(keys)})"
            name = "subtract" if sign == "-=" else "add"
            text = f"{scene.np}.{name}.at({source[target.value]}, {key}, {value})"
            yield Change(1.1, "repeated", (source.put(statement, text),), "at")


def _has_slice(scene: Scene, target: Any) -> bool:
    return any(
        (x.lower or x.upper) if isinstance(x, ast.Slice) else isinstance(scene.value(x), slice)
        for x in ast.walk(target)
        if isinstance(x, ast.Slice | ast.Name)
    )


def _as_value(scene: Scene, index: Any) -> str:
    if not isinstance(index, ast.Slice):
        return scene.source[index]
    parts = [scene.source[x] if x else "None" for x in (index.lower, index.upper, index.step)]
    return f"slice({', '.join(parts)})".replace("None, None, None", "None")


def _targets(scene: Scene, target: Any) -> Iterator[Change]:
    source = scene.source
    for group in (x for x in ast.walk(target) if isinstance(x, ast.Tuple | ast.List)):
        for a, b in combinations(group.elts if isinstance(group.ctx, ast.Store) else (), 2):
            yield Change(1.7, "order", (source.put(a, source[b]), source.put(b, source[a])))
    if isinstance(target, ast.Name) and not isinstance(scene.statement, ast.For):
        is_update = isinstance(scene.statement, ast.AugAssign)
        shape = shape_of(scene.value(target if is_update else scene.statement.value))
        for x in scene.reals:
            if x.shape == shape and x.text.isidentifier() and x.text != target.id:
                yield Change(3.2 - is_update, "name", (source.put(target, x.text),))


def _directions(scene: Scene, items: Any) -> Iterator[Change]:
    source, name = scene.source, called(items)
    if name == "reversed":
        yield scene.change(1.5, "direction", items, source[items.args[0]])
    elif name in ("zip", "enumerate"):
        yield scene.change(1.5, "direction", items, f"reversed(list({source[items]}))")
        for x in items.args:
            yield scene.change(1.8, "direction", x, f"reversed({source[x]})", "reversed")
    else:
        yield scene.change(1.2, "direction", items, f"reversed({source[items]})")
    if name == "range" and len(items.args) > 1:
        yield scene.change(2.0, "range", items, f"range({source[items.args[1]]})")


def _places(scene: Scene) -> Iterator[Change]:
    """The statement out of its block, into the block before it, or among its neighbours."""
    source, statement = scene.source, scene.statement
    parent = scene.parent(statement)
    block = next(x for _, x in ast.iter_fields(parent) if isinstance(x, list) and statement in x)
    index, start = block.index(statement), source.span(statement)[0]
    margin = source.text.rfind("\n", 0, start) + 1
    if not source.text[margin:start].isspace():
        return

    def indented_as(other: Any) -> Splice:
        line = source.text[source.text.rfind("\n", 0, source.span(other)[0]) + 1 :]
        return Splice(margin, start, re.split(r"\S", line, maxsplit=1)[0])

    if index == len(block) - 1 and index and parent is not source.tree:
        yield Change(2.2, "indentation", (indented_as(parent),))
    if index and isinstance(block[index - 1], ast.For | ast.If | ast.While):
        yield Change(2.2, "indentation", (indented_as(block[index - 1].body[-1]),))
    for step in (1, -1):
        passed: list[Any] = []
        for other in block[index + 1 :][:5] if step == 1 else block[:index][::-1][:5]:
            if not isinstance(other, SIMPLE):
                break
            passed.append(other)
            is_linked = written(statement) & names_in(*own_parts(other))
            if is_linked or written(other) & scene.mentioned:
                old = [statement, *passed]
                pairs = zip(old, [*passed, statement], strict=True)
                splices = tuple(source.put(a, source[b]) for a, b in pairs)
                yield Change(2.3 + 0.1 * len(passed), "sequence", splices)
