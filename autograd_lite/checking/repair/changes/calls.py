"""Another function, no function, or other arguments for it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations, pairwise
from types import FunctionType
from typing import Any

from ..scene import UNKNOWN, Change, Scene, is_formula, shape_of
from ..source import Splice
from .syntax import called, operands

_ALIKE = (
    ("sum", "mean"),
    ("max", "min", "mean", "sum"),
    ("amax", "amin"),
    ("argmax", "argmin"),
    ("maximum", "minimum"),
    ("zeros", "ones", "empty"),
    ("zeros_like", "ones_like", "empty_like", "copy"),
    ("var", "std"),
    ("sin", "cos"),
    ("sinh", "cosh", "tanh", "tan"),
    ("exp", "log", "tanh"),
    ("sqrt", "square"),
    ("abs", "sign"),
    ("add", "subtract", "multiply", "divide"),
    ("hstack", "vstack"),
    ("tile", "repeat"),
    ("tril", "triu"),
    ("fliplr", "flipud", "flip"),
    ("convolve", "correlate"),
    ("convolve2d", "correlate2d"),
    ("reshape", "transpose"),
    ("floor", "ceil"),
)


def other_functions(scene: Scene, node: Any) -> Iterator[Change]:
    if (name := called(node)) is None:
        return
    source, end = scene.source, scene.source.span(node.func)[1]
    others = {x: 1.3 + 0.25 * len(group) for group in _ALIKE[::-1] if name in group for x in group}
    function = scene.value(node.func)
    if type(function) is FunctionType and isinstance(node.func, ast.Name):
        # Any function that the program itself calls is safe to call again.
        for other, x in scene.scope.items():
            is_safe = type(x) is FunctionType and (x in scene.phrases.functions or is_formula(x))
            if is_safe and x.__code__.co_argcount == function.__code__.co_argcount:
                others[other] = 1.8
    for other, cost in others.items():
        if other != name:
            kind = "mean" if other == "mean" else "no mean" if name == "mean" else "function"
            yield Change(cost, kind, (Splice(end - len(name), end, other),), (name, other))
    own = operands(scene, node)
    if len(own) == 1 and shape_of(scene.value(own[0])) == shape_of(scene.value(node)):
        for other in [*scene.helpers, f"{scene.np}.tanh"]:
            yield scene.change(2.1, "function", node, f"{other}({source[own[0]]})")
    for x in own[:3]:
        is_alike = shape_of(scene.value(x)) == shape_of(scene.value(node))
        cost = 1.5 if is_alike or scene.value(node) is UNKNOWN else 2.4
        cost += 0.8 * (x is not own[0])
        yield scene.change(cost, "extra function", node, source[x], ("without", name))
    if name in ("zeros_like", "ones_like") and len(own) == 1:
        new = f"{source[node.func].removesuffix('_like')}({scene.text(own[0])}.shape)"
        yield scene.change(2.0, "whole numbers", node, new)


def arguments(scene: Scene, node: Any) -> Iterator[Change]:
    if called(node) is None:
        return
    source, items = scene.source, [*node.args, *node.keywords]
    for before, x in pairwise(items):
        if isinstance(x, ast.keyword) or x is items[-1]:
            comma = source.text.find(",", source.span(before)[1])
            yield Change(2.4, "argument", (Splice(comma, source.span(x)[1], ""),))
    modes = ("full", "valid", "same")
    for x in (getattr(x, "value", x) if isinstance(x, ast.keyword) else x for x in items):
        if isinstance(x, ast.Constant) and x.value in modes:
            yield from (scene.change(1.6, "argument", x, repr(mode)) for mode in modes)
    if called(node) in ("concatenate", "stack", "split", "flip", "repeat", "softmax"):
        end = source.span(node)[1] - 1
        for axis in (1, 0, -1) if not node.keywords else ():
            yield Change(1.8, "axis", (Splice(end, end, f", axis={axis}"),))


def subscripts_of_einsum(scene: Scene, node: Any) -> Iterator[Change]:
    if called(node) != "einsum" or not isinstance(node.args[0], ast.Constant):
        return
    start, text = scene.source.span(node.args[0])[0], scene.source[node.args[0]]
    places = [i for i, x in enumerate(text) if x.isalpha()]

    def letter(i: int, new: str) -> Splice:
        return Splice(start + i, start + i + 1, new)

    for i, j in combinations(places, 2):
        if text[i : j + 1].isalpha():
            yield Change(1.5, "transpose", (letter(i, text[j]), letter(j, text[i])))
    for i in places:
        for new in sorted({text[j] for j in places} - {text[i]}):
            yield Change(2.3, "axis", (letter(i, new),), (text[i], new, text.count(",", 0, i)))
