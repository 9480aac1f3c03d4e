"""Changes to a statement as a whole: its target or its place, one too many, or one left out."""

import ast
import re
from collections.abc import Iterator
from itertools import chain, combinations, product

from ...nodes import fits_in
from ..flow import SIMPLE, names_in, own_parts, written
from ..sites import INDICES, OTHER, REAL, UNKNOWN, WHOLE, Change, Site
from ..source import Splice
from .exchanges import operators, reordered


def targets(x: Site) -> Iterator[Change]:
    if (target := x.assigned) is None:
        return
    stored = (y for y in ast.walk(target.node) if isinstance(getattr(y, "ctx", None), ast.Store))
    for group in x.scene.site(list(stored)):
        for a, b in combinations(group.parts, 2):
            yield Change(1.7, "order", reordered((a, b), (b, a)))
    is_update = x.is_a(ast.AugAssign)
    for y in x.scene.of_sort(REAL) if target.id and x.value else ():
        if y.shape == (target if is_update else x.value).shape and y.text.isidentifier():
            yield Change(3.2 - is_update, "name", (target.put(y.text),))
    keys = target.slice.parts if target.slice and x.sign in ("=", "+=", "-=") else []
    if any(y.sort == INDICES or isinstance(y.data, list | tuple) for y in keys):
        key = ", ".join(map(_as_value, keys))
        key = re.sub(r"(, slice\(None\))+$", "", key)
        key = key if key == _as_value(keys[0]) else f"({key})"
        at = f"{x.scene.np}.{'subtract' if x.sign == '-=' else 'add'}.at"
        yield x.change(1.1, "repeated", f"{at}({target.value.text}, {key}, {x.value.text})", "at")


def _as_value(index: Site) -> str:
    if not index.is_a(ast.Slice):
        return index.text
    parts = [x.text if x else "None" for x in (index.lower, index.upper, index.step)]
    return f"slice({', '.join(parts)})".replace("None, None, None", "None")


def throughout(x: Site) -> Iterator[Change]:
    """Two names in each other's places, all over the statement."""
    uses, counters = [y for y in x.scene.sites if y.id and y.sort != OTHER], x.scene.counters
    for a, b in combinations({y.id: y for y in uses}.values(), 2):
        if a.sort == b.sort and (a.id in counters) == (b.id in counters):
            other = {a.id: b.id, b.id: a.id}
            splices = tuple(y.put(other[y.id]) for y in uses if y.id in other)
            yield Change(2.3, "order", splices, frozenset(other))


def _margin(x: Site) -> str:
    return str(x.scene.source.text[: x.start].rpartition("\n")[2])


def places(x: Site) -> Iterator[Change]:
    """The statement gone, out of its block, into the block before it, or among its neighbours."""
    if x.is_a(*SIMPLE) and not written(x.node).isdisjoint(x.scene.variables):
        yield x.change(2.8, "needless", "pass", "pass")
    if not x.is_a(*SIMPLE) or not _margin(x).isspace():
        return
    block = next(y for y in (x.parent.body, x.parent.orelse, x.parent.finalbody) if x in y)
    before, after = block[: block.index(x)][::-1], block[block.index(x) + 1 :]
    models = [x.parent] if before and not after and x.parent.node is not x.scene.source.tree else []
    models += [y.body[-1] for y in before[:1] if y.is_a(ast.For, ast.If, ast.While)]
    for margin in (re.split(r"\S", _margin(model))[0] for model in models):
        yield Change(2.2, "indentation", (Splice(x.start - len(_margin(x)), x.start, margin),))
    for others in (after, before):
        for count, other in enumerate(others[:5], start=1):
            if not other.is_a(*SIMPLE):
                break
            is_linked = written(x.node) & names_in(*own_parts(other.node))
            if is_linked or written(other.node) & x.scene.mentioned:
                splices = reordered([x, *others[:count]], [*others[:count], x])
                yield Change(2.3 + 0.1 * count, "sequence", splices)


def additions(x: Site) -> Iterator[Change]:
    """A statement that is left out, where no change to another could do its work."""
    if x.is_a(*SIMPLE) and (margin := _margin(x)).isspace():
        end = x.scene.source.text.index("\n", x.end)
        for cost, text in (*_at_labels(x), *_counterparts(x), *_carries(x)):
            yield Change(cost, "left out", (Splice(end, end, f"\n{margin}{text}"),))


def _at_labels(x: Site) -> Iterator[tuple[float, str]]:
    """A write to the elements that the forward pass picked."""
    scene, name = x.scene, x.targets and x.assigned.id
    reads = (y.slice for y in scene.phrases.expressions.values() if isinstance(y, ast.Subscript))
    keys = {(*map(ast.unparse, getattr(key, "elts", [key])),): None for key in reads}
    for parts in keys if name and x.value.sort == REAL and x.value.shape else ():
        is_valid = scene.evaluate(f"{scene.np}.s_[{(key := ', '.join(parts))}]") is not UNKNOWN
        if is_valid and (scene.counters or any(scene.thing(y).sort == INDICES for y in parts)):
            yield from ((2.8, f"{name}[{key}] -= 1"), (3.0, f"{name}[{key}] = 0"))
            yield 3.2, f"{name}[{key}] -= {scene.np}.sum({name}, axis=-1)"


def _counterparts(x: Site) -> Iterator[tuple[float, str]]:
    """The other side of a difference: the same share, with the other sign, at another index."""
    text, sign = x.scene.source.text, "-=" if x.sign == "+=" else "+="
    indices = x.target.slice.parts if x.is_a(ast.AugAssign) and x.target.slice else []
    for index, other in product(indices, x.scene.of_sort(WHOLE)):
        if not index.is_a(ast.Slice):
            target = f"{text[x.start : index.start]}{other}{text[index.end : x.target.end]}"
            yield 3.2, f"{target} {sign} {x.value.text}"


def _carries(last: Site) -> Iterator[tuple[float, str]]:
    """What one turn of a loop should hand to the next."""
    if not (loop := last.parent).is_a(ast.For, ast.While) or loop.body[-1] is not last:
        return
    changed, reals = written(loop.node, within=True), last.scene.of_sort(REAL)
    updates = [(y, name) for y in loop.body if y.sign for name in written(y.node)]
    carried = {name for y, name in updates if y.sign != "=" or name in names_in(y.value.node)}
    arrays = [x for x in reals if x.shape and x.text.isidentifier()]
    fresh, fixed = ([x for x in arrays if (x.text in changed) == way] for way in (True, False))
    for x, y in product(fresh, reals):
        if x.text in carried and fits_in(y.shape, x.shape):
            yield 3.0 + y.cost, f"{x} = {x} * {y}"
    for x, y in product((x for x in fixed if not x.data.any()), fresh):
        if y.shape == x.shape:
            yield from ((2.6 + y.cost, f"{x} {sign} {y}") for sign in ("=", "+="))
        ways = ((f"{y} @ {z}.T", f"{z}.T @ {y}") for z in fixed if z.ndim == 2)
        for text in chain.from_iterable(ways):
            if last.scene.thing(text).shape == x.shape:
                yield 3.2, f"{x} = {text}"


FAMILIES = operators, targets, throughout, places, additions
