"""Signs, operators, factors, slopes and terms: dropped, added or mistaken."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from ..flow import names_in
from ..scene import REAL, WHOLE, Change, Scene, Thing, fits_in, shape_of, sort_of
from ..source import CLOSE, OPEN, Splice
from .syntax import SIGNS, called, chain, depth_cost, is_op, is_whole_product, product

_OPERATORS: dict[type, dict[str, float]] = {
    ast.Add: {"-": 1.1, "*": 2.2},
    ast.Sub: {"+": 1.1, "*": 2.8},
    ast.Mult: {"/": 1.5, "+": 2.2, "-": 3.0, "**": 2.4},
    ast.Div: {"*": 1.5},
    ast.FloorDiv: {"/": 1.5, "%": 1.8, "*": 2.2},
    ast.Mod: {"//": 1.8},
    ast.Pow: {"*": 2.4},
}
_COMPARISONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
# The slopes of the usual activations, from their outputs and then from their inputs.
SLOPES = {
    "(1 - {x} ** 2)": 0.0,
    "{x} * (1 - {x})": 0.0,
    "({x} > 0)": 0.0,
    "(1 - {np}.tanh({x}) ** 2)": 0.3,
    "(1 - {x})": 0.5,
    "{np}.tanh({x})": 0.9,
    "{np}.sign({x})": 1.0,
    "{np}.exp({x})": 1.2,
}


def operators(scene: Scene, node: Any) -> Iterator[Change]:
    source, sort = scene.source, sort_of(scene.value(node))
    if isinstance(node, ast.UnaryOp) and not isinstance(node.operand, ast.Constant):
        yield scene.change(1.0, "sign", node, source[node.operand], "no minus")
    elif isinstance(node, ast.UnaryOp) and not _is_place(scene, node):
        yield scene.change(1.1, "sign", node, source[node.operand], "no minus")
    elif sort == REAL and is_whole_product(scene, node) and not source[node].startswith("-"):
        text = source[node] if is_op(node, ast.Mult, ast.Div) else scene.text(node)
        yield scene.change(1.5 + depth_cost(scene, node), "sign", node, f"-{text}", "minus")
    if not isinstance(node, ast.BinOp) or type(node.op) not in SIGNS:
        return
    sign, left, right = SIGNS[type(node.op)], scene.text(node.left), scene.text(node.right)
    start = source.text.find(sign, source.span(node.left)[1])
    for other, cost in _OPERATORS.get(type(node.op), {}).items():
        kind = "sign" if {sign, other} == {"+", "-"} else "operator"
        if other != "**" or isinstance(node.right, ast.Constant):
            splice = Splice(start, start + len(sign), other)
            yield Change(cost, kind, (splice,), (sign, other, source[node.right]))
    if sign in ("-", "/"):
        kind = "sign" if sign == "-" else "order"
        yield scene.change(1.05 + (sign == "/"), kind, node, f"{right} {sign} {left}")
    kind = "extra term" if sign in "+-" else "extra factor"
    if sort == WHOLE:
        kind = "range" if called(scene.parent(node)) == "range" else "index"
    yield scene.change(1.6, kind, node, source[node.left], ("drop", sign, source[node.right]))
    if sign != "**":
        cost = 1.7 + (sign in "-/")
        yield scene.change(cost, kind, node, source[node.right], ("drop", source[node.left]))


def _is_place(scene: Scene, node: Any) -> bool:
    """Whether a minus there counts backwards, and is no sign."""
    return isinstance(parent := scene.parent(node), ast.Slice) or called(parent) == "range"


def brackets(scene: Scene, node: Any) -> Iterator[Change]:
    """Brackets that were left out, or closed in the wrong place."""
    if not isinstance(node, ast.BinOp) or type(node.op) not in SIGNS:
        return
    sign, text = SIGNS[type(node.op)], scene.text
    inner: Any
    side: Any
    if isinstance(inner := node.left, ast.BinOp) and (own := SIGNS.get(type(inner.op))):
        a, b, c = text(inner.left), text(inner.right), text(node.right)
        if (own, sign) not in (("+", "+"), ("+", "-"), ("*", "*"), ("*", "/")):
            regrouped = f"{a} {own} {OPEN}{b} {sign} {c}{CLOSE}"
            yield scene.change(2.2, "brackets", node, regrouped)
    if isinstance(inner := node.right, ast.BinOp) and (own := SIGNS.get(type(inner.op))):
        a, b, c = text(node.left), text(inner.left), text(inner.right)
        if (sign, own) not in (("+", "+"), ("+", "-"), ("*", "*"), ("*", "/")):
            yield scene.change(2.2, "brackets", node, f"{OPEN}{a} {sign} {b}{CLOSE} {own} {c}")
    if is_op(node, ast.Mult, ast.Div) and is_op(inner := node.left, ast.Add, ast.Sub):
        a, b, c, own = text(inner.left), text(inner.right), text(node.right), SIGNS[type(inner.op)]
        yield scene.change(2.2, "brackets", node, f"{a} {sign} {c} {own} {b}")
    for side, other in ((node.left, node.right), (node.right, node.left)):
        if called(side) in ("sum", "mean", "sqrt", "exp", "tanh") and side.args:
            inside = side.args[0]
            if sort_of(scene.value(inside)) == REAL:
                moved = f"{text(inside)} {sign} {text(other)}"
                start, end = scene.source.span(side)
                own_start, own_end = scene.source.span(inside)
                whole = scene.source.text
                new = whole[start:own_start] + moved + whole[own_end:end]
                yield scene.change(2.6, "brackets", node, new)


def _is_site(scene: Scene, node: Any) -> bool:
    return sort_of(scene.value(node)) == REAL and is_whole_product(scene, node)


def scales(scene: Scene, node: Any) -> Iterator[Change]:
    """A missing number: a 2, a count, a setting."""
    if not _is_site(scene, node):
        return
    cost, text = 1.8 + depth_cost(scene, node), scene.text(node)
    front = scene.source[node] if is_op(node, ast.Mult, ast.Div) else text

    def times(extra: float, sign: str, number: str, kind: str = "scale") -> Change:
        is_usual = (ast.Div if sign == "/" else ast.Mult, number) in scene.phrases.uses
        new = (
            f"{number} * {front}" if number.isdigit() and sign == "*" else f"{text} {sign} {number}"
        )
        return scene.change(cost + extra - 0.3 * is_usual, kind, node, new, (sign, number))

    yield from (times(0.0, "*", "2", "two"), times(0.3, "/", "2"), times(0.9, "*", "3"))
    for x in scene.sizes:
        yield times(x.cost, "/", x.text, "mean")
        yield times(x.cost + 0.9, "*", x.text)
        yield times(x.cost + 1.2, "/", f"{scene.np}.sqrt({x.text})")
    for a, b in combinations(scene.sizes[:8], 2):
        yield times(1.5 + a.cost + b.cost, "/", f"({a.text} * {b.text})", "mean")
    for x in (x for x in scene.reals if not x.shape):
        yield from (times(x.cost + 0.2, "*", x.text), times(x.cost + 0.3, "/", x.text))
        yield scene.change(cost + x.cost + 1.0, "scale", node, f"2 * {x.text} * {front}")
        if 0 < x.value < 1:
            yield from (times(x.cost + 0.9, sign, f"(1 - {x.text})") for sign in "*/")
    for phrase, other in scene.phrases.expressions.items():
        is_number = isinstance(other, ast.Call | ast.BinOp) and np.isscalar(scene.value(phrase))
        if is_number and names_in(other).isdisjoint(scene.counters):
            yield from (times(1.0, sign, f"{OPEN}{phrase}{CLOSE}") for sign in "/*")
    for number in scene.phrases.numbers:
        yield from (times(1.4, sign, number) for sign in "*/")


def _fitting(scene: Scene, node: Any) -> list[Thing]:
    room = shape_of(scene.value(node))
    return [x for x in scene.reals if (x.shape or not room) and fits_in(x.shape, room)]


def factors(scene: Scene, node: Any) -> Iterator[Change]:
    if not _is_site(scene, node):
        return
    cost, text = 2.2 + depth_cost(scene, node), scene.text(node)
    room = shape_of(scene.value(node))
    for x in _fitting(scene, node):
        yield scene.change(cost + x.cost, "factor", node, f"{text} * {x.text}", ("*", x.text))
        if np.all(x.value):
            yield scene.change(cost + x.cost + 0.6, "factor", node, f"{text} / {x.text}")
    for x in scene.things:
        if x.shape and (x.shape == room[:-1] or (x.shape == room and sort_of(x.value) != REAL)):
            new = x.text + "[..., None]" * (x.shape != room)
            yield scene.change(cost + x.cost + 0.5, "factor", node, f"{text} * {new}")
    for phrase, other in scene.phrases.expressions.items():
        value: Any = (
            scene.value(phrase) if not isinstance(other, ast.Subscript | ast.Slice) else None
        )
        if shape_of(value) and sort_of(value) == REAL and fits_in(value.shape, room):
            for sign in "*/" if value.all() else "*":
                yield scene.change(
                    cost + 1.6, "factor", node, f"{text} {sign} {OPEN}{phrase}{CLOSE}"
                )


def slopes_at(scene: Scene, x: Thing) -> Iterator[tuple[str, float]]:
    """Those that make sense for the numbers of `x`."""
    low, high = np.min(x.value, initial=np.inf), np.max(x.value, initial=-np.inf)
    if np.result_type(x.value).kind == "b":
        yield f"~{x.text}", 0.5
        return
    for form, cost in SLOPES.items():
        if "(1 - {x}" in form and (high > 1 or low < (-1 if "**" in form else 0)):
            cost += 2.5
        yield form.format(x=x.text, np=scene.np), cost + 2.5 * (">" in form and low > 0)
    for helper in scene.helpers:
        yield f"{helper}({x.text})", 0.0
        yield f"(1 - {helper}({x.text}))", 0.5 + ("sig" not in helper)
        yield f"{helper}({x.text}) * (1 - {helper}({x.text}))", 0.3 + ("sig" not in helper)
    for leak in (y for y in scene.reals if not y.shape and 0 < y.value < 1 and low < 0):
        yield f"{scene.np}.where({x.text} > 0, 1, {leak.text})", 0.8


def slopes(scene: Scene, node: Any) -> Iterator[Change]:
    """A slope that is left out, or one in place of the factors that read a variable."""
    if not _is_site(scene, node):
        return
    cost, room = 2.3 + depth_cost(scene, node), shape_of(scene.value(node))
    alike = [x for x in scene.reals if x.shape == room]
    parts = chain(node, ast.Mult, ast.Div)
    for x in alike:
        is_gradient = x.text.removeprefix("self.").startswith(("d", "grad"))
        rest = [part for part in parts if x.text.replace('"', "'") not in _words(scene, part[1])]
        for slope, extra in slopes_at(scene, x):
            extra += x.cost + 1.5 * is_gradient
            new = f"{scene.text(node)} * {slope}"
            yield scene.change(cost + extra, "missing slope", node, new, ("*", slope))
            if rest and len(rest) < len(parts):
                new = f"{product(scene, rest)} * {slope}"
                yield scene.change(cost + extra - 0.5, "wrong slope", node, new)
            elif not rest and not isinstance(node, ast.Name | ast.Subscript | ast.Attribute):
                yield scene.change(cost + extra - 0.4, "wrong slope", node, slope)
            elif len(parts) > 1:
                for kept in {1, len(parts) - 1}:
                    new = f"{product(scene, parts[:kept])} * {slope}"
                    yield scene.change(cost + extra + 0.9, "wrong slope", node, new)


def _words(scene: Scene, node: Any) -> set[str]:
    kinds = (ast.Name, ast.Attribute, ast.Subscript)
    return {scene.source[x].replace('"', "'") for x in ast.walk(node) if isinstance(x, kinds)}


def terms(scene: Scene, node: Any) -> Iterator[Change]:
    value, parent = scene.value(node), scene.parent(node)
    if sort_of(value) != REAL or isinstance(node, ast.Constant):
        return
    if is_op(parent, ast.Add, ast.Sub) or isinstance(parent, ast.Subscript):
        return
    cost = 2.3 + depth_cost(scene, node) + 0.4 * is_op(parent, ast.Mult, ast.Div)
    text, room = scene.text(node), shape_of(value)
    numbers = [x for x in scene.reals if not x.shape]
    is_outermost = isinstance(parent, ast.stmt | ast.Tuple | ast.Dict)
    is_divisor = is_op(parent, ast.Div) and parent.right is node
    is_argument = called(parent) not in (None, "sum", "mean", "dot") or is_op(parent, ast.Pow)
    kind = "part" if is_divisor or is_argument else "term"  # only a share of a sum is a path

    def plus(extra: float, term: str) -> Change:
        return scene.change(cost + extra, kind, node, f"{text} {term}", term)

    for x in _fitting(scene, node):
        extra = x.cost + 0.7 * (x.shape != room)
        yield from (plus(extra, f"+ {x.text}"), plus(extra + 0.6, f"- {x.text}"))
        for number in numbers if x.shape == room and room and is_outermost else ():
            penalty = f"{number.text} * {x.text}"
            extra = x.cost + number.cost - 0.4 * ((ast.Mult, number.text) in scene.phrases.uses)
            yield from (plus(extra + 1.0, f"+ {penalty}"), plus(extra + 1.0, f"+ 2 * {penalty}"))
    for number in numbers if room else ():
        yield plus(number.cost + 0.5 + 0.4 * (number.value > 0.5), f"+ {number.text}")
    yield from (plus(1.2, "- 1"), plus(1.4, "+ 1"))
    yield scene.change(cost + 0.4, "part", node, f"1 - {text}")


def functions(scene: Scene, node: Any) -> Iterator[Change]:
    """A function or a power that is left out."""
    value, parent = scene.value(node), scene.parent(node)
    if sort_of(value) == WHOLE and sort_of(scene.value(parent)) == REAL:
        yield scene.change(2.2, "count", node, f"{scene.np}.sqrt({scene.source[node]})")
        yield scene.change(2.2, "count", node, f"{scene.text(node)} ** 2")
    if sort_of(value) != REAL or isinstance(node, ast.Constant):
        return
    if isinstance(parent, ast.Subscript | ast.Attribute):
        return
    text, operand = scene.source[node], scene.text(node)
    is_name = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
    cost = 2.4 if is_name else 2.9
    forms = {f"{operand} ** 2": -0.2, f"{operand} ** 3": 1.0, f"1 / {operand}": 1.0}
    forms |= {f"{operand} > 0": 0.2, f"{scene.np}.tanh({text})": 0.0}
    forms |= {f"{scene.np}.{name}({text})": 0.8 for name in ("exp", "sign", "abs", "log")}
    forms |= {f"{helper}({text})": 0.1 for helper in scene.helpers}
    if np.all(np.asarray(value) >= 0):
        forms[f"{scene.np}.sqrt({text})"] = 0.0
    if isinstance(parent, ast.Call):
        forms |= {"1": 0.0, "0": 0.0}
    for new, extra in forms.items():
        yield scene.change(cost + extra, "power" if "**" in new[-4:] else "function", node, new)
    if is_name and shape_of(value) and isinstance(parent, ast.Assign | ast.Tuple):
        yield scene.change(2.0, "shared", node, f"{operand}.copy()", "copy")


def comparisons(scene: Scene, node: Any) -> Iterator[Change]:
    if isinstance(node, ast.Compare) and (old := _COMPARISONS.get(type(node.ops[0]))):
        start = scene.source.text.find(old, scene.source.span(node.left)[1])
        opposite = {"<": ">", "<=": ">", ">": "<", ">=": "<", "==": "!=", "!=": "=="}[old]
        for new in [x for x in _COMPARISONS.values() if x != old]:
            splice = Splice(start, start + len(old), new)
            yield Change(1.7 - 0.5 * (new == opposite), "condition", (splice,), (old, new))
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr):
        sign = "|" if isinstance(node.op, ast.BitAnd) else "&"
        new = f"{scene.text(node.left)} {sign} {scene.text(node.right)}"
        yield scene.change(1.6, "condition", node, new)
    if getattr(scene.value(node), "dtype", None) == np.bool_ and isinstance(node, ast.Name):
        yield scene.change(1.8, "condition", node, f"~{node.id}")
    if isinstance(node, ast.IfExp):
        a, b = node.body, node.orelse
        splices = scene.source.put(a, scene.text(b)), scene.source.put(b, scene.text(a))
        yield Change(1.8, "condition", splices)
