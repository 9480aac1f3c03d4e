"""The words of the rules: what each matches in a pattern, and what fills it in a replacement."""

import ast
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, permutations, product
from typing import Any

import numpy as np

from ...nodes import fits_in
from ..flow import names_in
from ..scene import Scene
from ..sites import REAL, WHOLE, Site, Thing
from ..source import CLOSE, OPEN

Fills = Iterable[tuple[str, float]]  # each text with what it adds to the cost
_STRIDING = (ast.Mult, ast.FloorDiv)


def _is_real(x: Site) -> bool:
    return x.sort == REAL and not x.is_a(ast.Constant) and not x.parent.is_a(ast.Subscript)


def _is_whole(x: Site) -> bool:
    return x.sort == WHOLE and not x.is_a(ast.Constant, ast.UnaryOp)


def _is_array(x: Site) -> bool:
    return x.ndim > 0 and x.parent.attr not in ("shape", "size", "T")


def _counts_backwards(x: Site) -> bool:
    """Whether the minus before it is no sign."""
    outer = x.parent.parent
    return x.is_a(ast.Constant) and (outer.is_a(ast.Slice) or outer.called == "range")


WORDS: dict[str, Callable[[Site], Any]] = {
    **dict.fromkeys("abc", bool),  # anything
    "name": lambda x: x.id,
    "literal": lambda x: x.is_a(ast.Constant),
    "signed": lambda x: not _counts_backwards(x),
    "real": lambda x: _is_real(x) and not x.parent.attr,
    "product": lambda x: x.sort == REAL and x.is_whole_product,
    "share": lambda x: _is_real(x) and not x.parent.is_a(ast.Add, ast.Sub),
    "result": lambda x: x.shape and x.parent.is_a(ast.stmt, ast.Tuple, ast.Dict),
    "total": lambda x: x.id and x.scene.turns == 1,
    "argument": lambda x: _is_real(x) and x.parent.is_a(ast.Call),
    "alias": lambda x: x.is_name and x.shape and x.parent.is_a(ast.Assign, ast.Tuple),
    "mask": lambda x: x.id and getattr(x.data, "dtype", None) == np.bool_,
    "test": lambda x: x.parent.test is x and x.parent.is_a(ast.If),
    "array": _is_array,
    "column": lambda x: _is_array(x) and 1 in x.shape,
    "vector": lambda x: _is_array(x) and x.ndim == 1,
    "matrix": lambda x: _is_array(x) and x.ndim > 1,
    "stack": lambda x: _is_array(x) and x.ndim > 2,
    "kernel": lambda x: _is_real(x) and x.shape and x.parent.attr not in ("shape", "size"),
    "reshaped": lambda x: any(y.called == "reshape" and y.operands[0] is x for y in x.around[:2]),
    "summand": lambda x: _is_real(x) and x.shape,
    "picked": lambda x: x.sort == REAL and x.shape and x.scene.turns == 1,
    "unindexed": lambda x: x.id and x.shape and not x.parent.is_a(ast.Subscript),
    "whole": _is_whole,
    "end": lambda x: _is_whole(x) and not x.parent.is_a(ast.Add, ast.Sub),
    "count": lambda x: x.sort == WHOLE and x.parent.sort == REAL,
    "counter": lambda x: _is_whole(x) and x.text in x.scene.counters,
    "place": lambda x: _is_whole(x) and x.parent.is_a(ast.Subscript) and x.parent.sort == REAL,
    "backwards": lambda x: {part.text for part in x.parts} - {":", "..."} == {"::-1"},
    "series": lambda x: x.id and type(x.data) is list and x.parent.is_a(ast.Call, ast.stmt),
    "items": lambda x: x.parent.iter is x,
    "zipped": lambda x: x.parent.called in ("zip", "enumerate"),
}
# What the place of a word adds to the cost.
EXTRA: dict[str, Callable[[Site], float]] = {
    **dict.fromkeys(("product", "result", "array", "vector", "matrix", "stack"), lambda x: x.depth),
    **dict.fromkeys(("real", "argument"), lambda x: 0.5 * (not x.is_name)),
    "summand": lambda x: 2.5 * x.depth + 2.0 * (not x.data.any()),
    "picked": lambda x: 2.5 * x.parent.depth + 2.0 * (not x.data.any()),
    "share": lambda x: x.depth + 0.4 * x.parent.is_a(ast.Mult, ast.Div),
    "kernel": lambda x: 1.3 * (not x.is_name),
}


def _usual(site: Site, things: Iterable[Thing], gain: float = 0.0, *operators: type) -> Fills:
    """What the person has beside such `operators` elsewhere is likelier."""
    return [(x.text, x.cost - gain * site.scene.phrases.is_usual(x, *operators)) for x in things]


def _phrases(site: Site, *kinds: type) -> list[Thing]:
    found = site.scene.phrases.expressions.items()
    return [site.scene.thing(text) for text, node in found if isinstance(node, kinds)]


def _numbers(site: Site) -> Fills:
    scene = site.scene
    yield from ((f"(1 - {x})", x.cost) for x in scene.settings if 0 < x.data < 1)
    for x in (x for x in _phrases(site, ast.Call, ast.BinOp) if np.isscalar(x.data)):
        if names_in(scene.phrases.expressions[x.text]).isdisjoint(scene.counters):
            yield f"{OPEN}{x}{CLOSE}", 0.1
    yield from ((text, 0.5) for text in scene.phrases.numbers)


def _terms(site: Site) -> Fills:
    for x in (x for x in site.scene.of_sort(REAL) if fits_in(x.shape, site.shape)):
        extra = 0.7 if x.shape else 0.5 + 0.4 * (x.data > 0.5)
        yield x.text, x.cost + extra * (x.shape != site.shape)


def _factors(site: Site) -> Fills:
    room = site.shape
    for x in site.scene.things:
        if x.sort == REAL and (x.shape or not room) and fits_in(x.shape, room):
            yield x.text, x.cost
        if x.shape and (x.shape == room[:-1] or (x.shape == room and x.sort != REAL)):
            yield x.text + "[..., None]" * (x.shape != room), x.cost + 0.5
    for x in _phrases(site, ast.BinOp, ast.Call, ast.Compare, ast.Attribute):
        if x.shape and x.sort == REAL and fits_in(x.shape, room):
            yield f"{OPEN}{x}{CLOSE}", 1.3


def alike(site: Site) -> list[Thing]:
    return [x for x in site.scene.of_sort(REAL) if x.shape == site.shape]


def slopes_at(scene: Scene, x: Thing) -> Fills:
    """Those of the usual activations. One that makes no sense for the numbers of `x` costs more."""
    low, high = np.min(x.data, initial=np.inf), np.max(x.data, initial=-np.inf)
    if np.result_type(x.data).kind == "b":
        yield f"~{x}", 0.5
        return
    yield f"(1 - {x} ** 2)", 2.5 * (high > 1 or low < -1)
    yield f"{x} * (1 - {x})", 2.5 * (high > 1 or low < 0)
    yield f"({x} > 0)", 2.5 * (low > 0)
    yield f"(1 - {scene.np}.tanh({x}) ** 2)", 0.3
    yield f"(1 - {x})", 0.5 + 2.5 * (high > 1 or low < 0)
    for f, cost in (("tanh", 0.9), ("sign", 1.0), ("exp", 1.2)):
        yield f"{scene.np}.{f}({x})", cost
    for f in scene.helpers:
        yield from ((f"{f}({x})", 0.0), (f"(1 - {f}({x}))", 0.5 + ("sig" not in f)))
        yield f"{f}({x}) * (1 - {f}({x}))", 0.3 + ("sig" not in f)
    for leak in (y for y in scene.settings if 0 < y.data < 1 and low < 0):
        yield f"{scene.np}.where({x} > 0, 1, {leak})", 0.8


def slopes(site: Site, things: Iterable[Thing]) -> Fills:
    for x in things:
        extra = x.cost + 1.5 * x.text.removeprefix("self.").startswith(("d", "grad"))
        yield from ((text, cost + extra) for text, cost in slopes_at(site.scene, x))


def _functions(site: Site) -> Fills:
    yield from ((f"{site.scene.np}.{name}", 0.0) for name in ("tanh", "sqrt"))
    yield from ((f"{site.scene.np}.{name}", 0.8) for name in ("exp", "sign", "abs", "log"))
    yield from ((name, 0.1) for name in site.scene.helpers)


def _orders(site: Site) -> Fills:
    is_short = site.ndim < 5 or any(x.called == "transpose" for x in site.around[:2])
    for order in [*permutations(range(site.ndim))][1:] if 2 < site.ndim < 7 and is_short else ():
        moved = sum(a != b for a, b in enumerate(order))
        yield str(order)[1:-1], 0.05 * moved + 1.3 * max(site.ndim - 4, 0)


def _shapes(site: Site) -> Fills:
    for x in site.scene.things:
        if x.shape not in (site.shape, ()) and x.data.size == site.data.size and "[" not in x.text:
            yield f"{x}.shape", x.cost
    for name, shape in site.scene.variables.items():
        if type(shape) is tuple and set(map(type, shape)) == {int}:
            yield name, 0.0


def axes_of(ndim: int) -> list[Any]:
    counts = range(2, ndim) if ndim < 6 else ()
    return [*range(ndim), *(x for count in counts for x in combinations(range(ndim), count))]


def _axes(site: Site) -> Fills:
    yield "", 0.3
    extra = 0.4 * (site.ndim > 3) * (not site.parent.is_a(ast.stmt))
    for axis in axes_of(site.ndim) if site.ndim > 1 else ():
        yield from ((f"axis={axis}", extra), (f"axis={axis}, keepdims=True", extra + 0.3))


def _runs(site: Site) -> Iterator[tuple[int, int]]:
    """The first of one or two neighbouring axes, and how many."""
    return ((first, count) for first in range(site.ndim) for count in (1, 2)[: site.ndim - first])


def _flips(site: Site) -> Fills:
    for first, count in _runs(site):
        cost = 0.9 * (first + count < site.ndim) + 0.6 * (count == 1 and site.ndim in (2, 4))
        yield ", ".join([":"] * first + ["::-1"] * count), cost


def _pads(site: Site) -> Fills:
    short = (x for x in site.scene.lengths if x.data < 8)
    return [(x.text, x.cost + ("pad" not in x.text.lower())) for x in short]


def _crops(site: Site) -> Fills:
    """Padding that is not taken off again."""
    shapes = {x.shape for x in site.scene.things}
    for (pad, cost), (first, count) in product(_pads(site), _runs(site)):
        key = ", ".join([":"] * first + [f"{pad}:-{pad}"] * count)
        if (cropped := site.scene.thing(f"{site}[{key}]")).data.size:
            yield key, cost + 1.2 * (cropped.shape not in shapes)


def _offsets(site: Site) -> Fills:
    things = (x for x in site.scene.of_sort(WHOLE) if x.data and x.text != site.text)
    found = _usual(site, things, 0.9, ast.Add, ast.Sub)
    return [(text, cost + 0.8 * (text in site.scene.counters)) for text, cost in found]


def _keys(site: Site) -> Fills:
    keys = {x.text.partition("[")[2][:-1] for x in _phrases(site, ast.Subscript)}
    found = sorted(keys | site.scene.counters)
    return [(key, 0.0) for key in found if site.scene.thing(f"{site}[{key}]").sort == REAL]


def size_pairs(site: Site) -> Fills:
    return [(f"{a} * {b}", a.cost + b.cost) for a, b in combinations(site.scene.sizes[:8], 2)]


HOLES: dict[str, Callable[[Site], Fills]] = {
    "SIZE": lambda x: _usual(x, x.scene.sizes, 0.3, ast.Div),
    "SETTING": lambda x: _usual(x, x.scene.settings, 0.3, ast.Mult, ast.Div),
    "STRIDE": lambda x: _usual(x, (n for n in x.scene.lengths if n.data > 1), 0.9, *_STRIDING),
    "LENGTH": lambda x: _usual(x, x.scene.lengths),
    "LABELS": lambda x: [(y.text, 0.0) for y in x.scene.labels],
    "COUNTER": lambda x: [(name, 0.0) for name in sorted(x.scene.counters)],
    "LIKE": lambda x: _usual(x, alike(x)),
    "SLOPE": lambda x: slopes(x, alike(x)),
    **{"SIZES": size_pairs, "NUMBER": _numbers, "TERM": _terms, "FACTOR": _factors},
    **{"FUNCTION": _functions, "ORDER": _orders, "SHAPE": _shapes, "AXES": _axes, "FLIP": _flips},
    **{"PAD": _pads, "CROP": _crops, "OFFSET": _offsets, "KEY": _keys},
}
