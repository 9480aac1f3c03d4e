"""Matrix products, transposes, shapes and the axes of sums."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import Any

from ..scene import REAL, UNKNOWN, Change, Scene, shape_of, sort_of
from .syntax import called, depth_cost, is_method, is_op, operands

_REDUCTIONS = (
    "sum",
    "mean",
    "max",
    "amax",
    "min",
    "var",
    "std",
    "argmax",
    "norm",
    "prod",
    "cumsum",
)


def _bare(scene: Scene, node: Any) -> Any:
    """`node` without its transpose."""
    if isinstance(node, ast.Attribute) and node.attr == "T":
        return node.value
    if called(node) == "transpose" and len(own := operands(scene, node)) == 1:
        return own[0]
    return node


def _transposes(scene: Scene, node: Any) -> list[str]:
    bare = _bare(scene, node)
    ndim, text = len(shape_of(scene.value(bare))), scene.text(bare)
    forms = [scene.text(node), text] + [f"{text}.T"] * (ndim == 2)
    forms += [f"{text}.swapaxes(-1, -2)"] * (ndim > 2)
    return list(dict.fromkeys(forms))


def products(scene: Scene, node: Any) -> Iterator[Change]:
    """Either order, each operand transposed or not, and another kind of product."""
    name = called(node)
    pair = operands(scene, node) if name in ("dot", "matmul", "outer", "multiply") else []
    pair = [node.left, node.right] if is_op(node, ast.MatMult, ast.Mult) else pair
    if len(pair) != 2 or not all(shape_of(scene.value(x)) for x in pair):
        return
    forms = dict.fromkeys(["{} @ {}", "{} * {}", f"{scene.np}.outer({{}}, {{}})"], 1.0)
    if name is None:
        forms["{} @ {}" if is_op(node, ast.MatMult) else "{} * {}"] = 0.0
    else:
        own = (
            f"{{}}.{name}({{}})" if is_method(scene, node) else scene.source[node.func] + "({}, {})"
        )
        forms[own] = 0.0
    lefts, rights = _transposes(scene, pair[0]), _transposes(scene, pair[1])
    for form, extra in forms.items():
        if "outer" in form and any(len(shape_of(scene.value(x))) > 1 for x in pair):
            continue
        for i, a in enumerate(lefts):
            for j, b in enumerate(rights):
                cost = 1.1 + extra + 0.2 * (bool(i) + bool(j))
                for new, more in ((form.format(a, b), 0.0), (form.format(b, a), 0.25)):
                    if scene.value(new) is not UNKNOWN:
                        yield scene.change(
                            cost + more, "product" if extra else "transpose", node, new
                        )


def arrangements(scene: Scene, node: Any) -> Iterator[Change]:
    value, text, parent = scene.value(node), scene.text(node), scene.parent(node)
    if (bare := _bare(scene, node)) is not node:
        yield scene.change(1.2, "transpose", node, scene.source[bare], "no transpose")
    shape = shape_of(value)
    if called(node) in ("reshape", "transpose") and (own := operands(scene, node)):
        yield from _reshapes(scene, node, own)
    if not shape or getattr(parent, "attr", None) in ("shape", "size", "T"):
        return
    cost = 1.9 + depth_cost(scene, node)
    forms = {f"{text}.T": -0.2} if len(shape) > 1 and bare is node else {}
    if len(shape) > 2:
        forms[f"{text}.swapaxes(-1, -2)"] = 0.4
        for order in list(permutations(range(len(shape))))[1:] if len(shape) < 5 else ():
            forms[f"{text}.transpose{order}"] = 2.2
        forms[f"{text}.reshape({text}.shape[0], -1)"] = 0.8
        forms[f"{text}.reshape(-1, {text}.shape[-1])"] = 0.9
    for new, extra in forms.items():
        yield scene.change(cost + extra, "transpose", node, new, new.removeprefix(text))
    forms = (
        {f"{text}[:, None]": 0.2, f"{text}[None, :, None, None]": 1.2} if len(shape) == 1 else {}
    )
    forms |= {f"{text}[..., None]": 1.0, f"{text}[:, None]": 1.3} if len(shape) > 1 else {}
    if 1 in shape:
        forms[f"{text}.ravel()"] = 0.8
    for x in scene.things:
        if x.shape not in (shape, ()) and x.value.size == value.size and "[" not in x.text:
            forms[f"{text}.reshape({x.text}.shape)"] = 0.3 + x.cost
    for name, own_shape in scene.variables.items():
        if type(own_shape) is tuple and {type(n) for n in own_shape} == {int}:
            forms[f"{text}.reshape({name})"] = 0.3
    for new, extra in forms.items():
        yield scene.change(cost + extra, "shape", node, new, new.removeprefix(text))
    if sort_of(value) == REAL and not isinstance(parent, ast.Subscript):
        yield from _flips(scene, node, len(shape))


def _flips(scene: Scene, node: Any, ndim: int) -> Iterator[Change]:
    cost = 2.3 if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) else 3.6
    for first in range(ndim):
        for count in (1, 2)[: ndim - first]:
            key = ", ".join([":"] * first + ["::-1"] * count)
            is_last = first + count == ndim
            extra = 0.9 * (not is_last) + 0.6 * (count == 1 and ndim in (2, 4))
            yield scene.change(cost + extra, "flip", node, f"{scene.text(node)}[{key}]", key)
            if (bare := _bare(scene, node)) is not node:
                yield scene.change(cost + extra, "flip", node, f"{scene.text(bare)}[{key}]")


def _reshapes(scene: Scene, node: Any, own: list[Any]) -> Iterator[Change]:
    """A reshape where a transpose is meant, or a transpose to another order."""
    inner, shape = scene.text(own[0]), shape_of(scene.value(own[0]))
    for order in permutations(range(len(shape))) if 2 < len(shape) < 7 else ():
        moved = sum(a != b for a, b in enumerate(order))
        if called(node) == "transpose" or len(shape) < 5:
            cost = 1.9 + 0.05 * moved + 1.3 * max(len(shape) - 4, 0)
            yield scene.change(cost, "transpose", node, f"{inner}.transpose{order}")
    if called(node) == "reshape":
        yield scene.change(2.0, "transpose", node, f"{inner}.T")
        for order in list(permutations(range(len(shape))))[1:] if 2 < len(shape) < 5 else ():
            yield scene.change(2.4, "transpose", own[0], f"{inner}.transpose{order}")
        lengths = own[1].elts if len(own) == 2 and isinstance(own[1], ast.Tuple) else own[1:]
        for order in list(permutations(range(len(lengths))))[1:] if len(lengths) < 5 else ():
            new = ", ".join(scene.source[lengths[order.index(i)]] for i in range(len(order)))
            text = f"{inner}.reshape({new})" + (".T" if len(order) == 2 else f".transpose{order}")
            yield scene.change(2.7, "transpose", node, text)


def axes_of(ndim: int) -> list[Any]:
    counts = range(2, ndim) if ndim < 6 else ()
    return [*range(ndim), *(x for count in counts for x in combinations(range(ndim), count))]


def reductions(scene: Scene, node: Any) -> Iterator[Change]:
    """Other axes for a sum, and whether they are kept."""
    if called(node) not in _REDUCTIONS or not (own := operands(scene, node)):
        return
    source, options = scene.source, {x.arg: scene.source[x.value] for x in node.keywords}
    is_placed = len(own) > 1 and called(node) != "norm"
    old = options.pop("axis", source[own[1]] if is_placed else None)
    kept = options.pop("keepdims", "False") != "False"
    head = [] if is_method(scene, node) else [source[own[0]]]
    start, end = source.span(node)[0], source.span(node.func)[1]
    ndim = len(shape_of(scene.value(own[0])))
    for axis in [None, *(scene.axis(x, ndim) for x in axes_of(ndim))]:
        for keeps in (kept, not kept) if axis is not None else (False,):
            parts = head + [f"{'axis=' * (not is_placed)}{axis}"] * (axis is not None)
            parts += ["keepdims=True"] * keeps + [f"{key}={x}" for key, x in options.items()]
            cost = 1.1 + 0.3 * (keeps != kept) + 0.1 * (str(axis) != old)
            new = f"{source.text[start:end]}({', '.join(parts)})"
            yield scene.change(cost, "axis", node, new, (old, axis, keeps))


def new_reductions(scene: Scene, node: Any) -> Iterator[Change]:
    """A sum that is left out, or one element taken in its place."""
    parent = scene.parent(node)
    inner = node.value if isinstance(node, ast.Subscript) and scene.turns == 1 else node
    for x in {node: 0, inner: 0}:
        value = scene.value(x)
        if sort_of(value) != REAL or not shape_of(value) or isinstance(parent, ast.Subscript):
            continue
        cost = 1.9 + 2.5 * depth_cost(scene, node) + 2.0 * (not value.any())
        for name, extra in (("sum", 0.0), ("mean", 1.0)):
            call = f"{scene.np}.{name}({scene.source[x]}"
            yield scene.change(cost + extra + 0.3, "sum", node, f"{call})")
            for axis in axes_of(value.ndim) if value.ndim > 1 else ():
                for keeps, more in (("", 0.0), (", keepdims=True", 0.3)):
                    rest = f", axis={axis}{keeps})"
                    more += 0.4 * (value.ndim > 3) * (not isinstance(parent, ast.stmt))
                    yield scene.change(cost + extra + more, "sum", node, call + rest, (name, rest))
