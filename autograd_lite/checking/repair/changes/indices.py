"""Indices, slices and ranges: off by one, without their stride, or without their padding."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from ..scene import REAL, UNKNOWN, WHOLE, Change, Scene, shape_of, sort_of
from .syntax import called, is_op


def offsets(scene: Scene, node: Any) -> Iterator[Change]:
    if sort_of(scene.value(node)) != WHOLE or isinstance(node, ast.Constant | ast.UnaryOp):
        return
    source, parent, text = scene.source, scene.parent(node), scene.text(node)
    is_counter = source[node] in scene.counters
    in_slice = any(isinstance(x, ast.Slice) for x in source.ancestors(node))
    role = in_slice, is_counter, isinstance(scene.statement, ast.Assign) and _is_whole(scene)
    is_outermost = not is_op(parent, ast.Add, ast.Sub)
    if is_outermost:
        is_count = is_op(parent, ast.Mult, ast.Div) and sort_of(scene.value(parent)) == REAL
        kind = "range" if called(parent) == "range" else "count" if is_count else "index"
        for step in ("+ 1", "- 1"):
            yield scene.change(1.7, kind, node, f"{text} {step}", (step, role))
    if is_counter:
        yield scene.change(3.0, "index", node, f"-{text}")
    for x in scene.wholes:
        if x.text == source[node] or not x.value:
            continue
        extra = x.cost + 0.8 * (x.text in scene.counters)

        def usual(op: type, x: Any = x) -> float:
            return -0.9 * ((op, x.text) in scene.phrases.uses)

        if x.value > 1 and x.text not in scene.counters:
            cost = (2.3 if is_counter else 3.8) + extra + usual(ast.Mult)
            yield scene.change(cost, "stride", node, f"{text} * {x.text}", ("*", x.text, role))
            cost = 3.8 + extra + usual(ast.FloorDiv)
            yield scene.change(cost, "stride", node, f"{text} // {x.text}", ("//", x.text, role))
        for sign, op in (("+", ast.Add), ("-", ast.Sub)) if is_outermost else ():
            new = f"{text} {sign} {x.text}"
            yield scene.change(3.3 + extra + usual(op), "index", node, new, (sign, x.text, role))
        if is_counter and x.text not in scene.counters:
            new = f"{x.text} - 1 - {text}"
            yield scene.change(3.6 + extra, "flip", node, new, ("flip", x.text))
    if isinstance(parent, ast.Subscript | ast.Tuple) and sort_of(scene.value(parent)) == REAL:
        for x in scene.of_sort("indices"):
            if len(x.shape) == 1:
                yield scene.change(2.6, "index", node, f"{x.text}[{source[node]}]")


def _is_whole(scene: Scene) -> bool:
    value = scene.value(scene.statement.value)
    return all(sort_of(x) == WHOLE for x in (value if isinstance(value, tuple) else [value]))


def subscripts(scene: Scene, node: Any) -> Iterator[Change]:
    source, value = scene.source, scene.value(node)
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        keys = getattr(node.slice, "elts", [node.slice])
        is_flip = {source[x] for x in keys} - {":", "..."} == {"::-1"}
        yield scene.change(*(1.5, "flip") if is_flip else (2.4, "index"), node, source[node.value])
    if isinstance(node, ast.Subscript) and isinstance(inner := node.value, ast.Subscript):
        a, b = node.slice, inner.slice
        yield Change(1.5, "order", (source.put(a, source[b]), source.put(b, source[a])))
    if isinstance(node, ast.Slice):
        yield from _slices(scene, node)
    shape = shape_of(value)
    if not shape or isinstance(node, ast.Constant):
        return
    if isinstance(scene.parent(node), ast.stmt | ast.Tuple):
        yield from _crops(scene, node, shape)
    if isinstance(node, ast.Name) and not isinstance(scene.parent(node), ast.Subscript):
        keys = {source_text.partition("[")[2] for source_text in scene.phrases.expressions}
        for key in sorted(keys | {f"{name}]" for name in scene.counters}):
            if key.endswith("]") and sort_of(scene.value(new := f"{node.id}[{key}")) == REAL:
                yield scene.change(3.2, "index", node, new)


def keys(scene: Scene, node: Any) -> Iterator[Change]:
    """The index that another array is given, or places counted from the start of its window."""
    source, parent = scene.source, scene.parent(node)
    if not isinstance(parent, ast.Subscript) or node is not parent.slice:
        return
    ours = getattr(node, "elts", [node])
    for text, other in scene.phrases.expressions.items():
        theirs = getattr(other.slice, "elts", [other.slice]) if type(other) is ast.Subscript else []
        if len(theirs) != len(ours) or scene.value(text) is UNKNOWN:
            continue
        yield Change(2.6, "borrowed", (source.put(node, ", ".join(map(ast.unparse, theirs))),))
        starts = [
            source.put(x, f"{ast.unparse(window.lower)} + {scene.text(x)}")
            for x, window in zip(ours, theirs, strict=True)
            if isinstance(window, ast.Slice) and window.lower and not isinstance(x, ast.Slice)
        ]
        if starts:
            yield Change(2.0, "index", tuple(starts))
            yield from (Change(2.3, "index", (x,)) for x in starts)


def _pads(scene: Scene) -> list[Any]:
    found = [x for x in scene.wholes if x.text not in scene.counters and 0 < x.value < 8]
    return [x._replace(cost=x.cost + 1.0 * ("pad" not in x.text.lower())) for x in found]


def _slices(scene: Scene, node: Any) -> Iterator[Change]:
    source = scene.source
    lower, upper = (source[x] if x else "" for x in (node.lower, node.upper))
    if node.step is not None:
        yield scene.change(1.8, "flip", node, f"{lower}:{upper}", "no step")
    if not (lower or upper):
        yield scene.change(2.6, "flip", node, "::-1", "step")
        for name in sorted(scene.counters):
            yield scene.change(3.2, "index", node, name)
        for x in scene.of_sort("indices"):
            yield scene.change(2.6, "index", node, f"{scene.np}.arange(len({x.text}))")
        return
    yield scene.change(2.8, "index", node, ":", "all")
    if bool(lower) != bool(upper):
        yield scene.change(1.8, "index", node, f"{upper}:{lower}", "other end")
    for x in scene.wholes:
        if x.value > 1 and x.text not in scene.counters:
            cost = 3.6 + x.cost - 0.9 * ((ast.Mult, x.text) in scene.phrases.uses)
            yield scene.change(cost, "stride", node, f"{lower}:{upper}:{x.text}", ("step", x.text))
            if is_op(node.upper, ast.Add):
                stop = f"{source[node.upper.left]} + {x.text} * {scene.text(node.upper.right)}"
                new = f"{lower}:{stop}:{x.text}"
                yield scene.change(cost - 0.3, "stride", node, new, ("steps", x.text))
    for x in _pads(scene):
        pad, is_start = x.text, lower in ("", "0")
        start = pad if is_start else f"{lower} + {pad}"
        stop = f"{upper} + {pad}" if upper else ""
        cost = 2.0 + x.cost
        yield scene.change(cost, "padding", node, f"{start}:{stop}", ("shift", pad, is_start))
        yield scene.change(cost + 0.2, "padding", node, f"{pad}:-{pad}", ("crop", pad, is_start))


def _crops(scene: Scene, node: Any, shape: tuple[int, ...]) -> Iterator[Change]:
    """Padding that is not taken off again."""
    shapes = {x.shape for x in scene.things}
    for x in _pads(scene):
        for first in range(len(shape)):
            for count in (1, 2)[: len(shape) - first]:
                cropped = [
                    n - 2 * x.value * (first <= i < first + count) for i, n in enumerate(shape)
                ]
                key = ", ".join([":"] * first + [f"{x.text}:-{x.text}"] * count)
                if min(cropped) > 0:
                    cost = 1.9 + x.cost + 1.2 * (tuple(cropped) not in shapes)
                    yield scene.change(cost, "padding", node, f"{scene.text(node)}[{key}]")
