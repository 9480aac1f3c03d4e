"""Work out what an expression should have been, and find a formula with that value.

A backward pass is linear in each gradient that it computes. So a few runs, each with one number of
an expression moved, give equations that its right value must meet. Those test a million products
of the arrays at hand with one matrix product, and no further run.
"""

import ast
from collections.abc import Iterator
from itertools import chain, combinations, combinations_with_replacement, permutations, repeat
from typing import Any

import numpy as np

from ..nodes import Array, fits_in
from .bench import Bench
from .changes.words import Fills, axes_of, slopes_at
from .scene import Scene
from .sites import REAL, WHOLE, Change, Site, Thing
from .source import CLOSE, OPEN

MOST_NUMBERS, MOST_VARIABLES, MOST_FOUND = 400, 24, 5
EQUATIONS, TOLERANCE = 3, 1e-4


def _room(x: Site) -> tuple[int, ...]:
    """Its shape, or for a number in `np.where` or `a[key] = ...`, the shape that it fills."""
    filled = x.parent.assigned or x.parent
    fills = filled.called == "where" or (filled.slice and filled is not x.parent)
    return x.shape or (filled.shape if fills else ())


def sites(scene: Scene) -> list[Site]:
    """The expressions to solve for, outermost first."""
    head = scene.statement.is_a(ast.Assign, ast.AugAssign, ast.Return) and scene.statement.value
    return [
        x
        for x in scene.sites
        if head in (x, *x.around) and x.sort in (REAL, WHOLE) and np.result_type(x.data) != np.bool_
        if EQUATIONS <= np.prod(_room(x)) <= MOST_NUMBERS
        if x.is_whole_product or x.is_a(ast.BinOp) or not x.shape
    ]


def solved(bench: Bench, x: Site) -> list[Change]:
    """Nothing, if no value of `x` mends the answers, or they are not linear in it."""
    shape, code, is_repeated = _room(x), bench.altering(x.scene.source, x.node), x.scene.turns > 1
    score, rng, size = bench.score, np.random.default_rng(0), int(np.prod(shape))

    def gaps_after(step: Array, later: Any = 0.0) -> Any:
        steps = chain([step.reshape(shape)], repeat(later))
        bench.hook.alter = lambda value: value + next(steps)
        return bench.run(code).gaps

    def joined(gaps: Any) -> Any:
        return np.concatenate([np.resize(gaps.get(k, 0.0), np.size(y)) for k, y in once.items()])

    once = gaps_after(step := rng.normal(size=size))
    if not score.wrong <= once.keys() & score.gaps.keys():
        return []
    if not is_repeated and any(np.array_equal(once[k], score.gaps[k]) for k in score.wrong):
        return []
    # In a loop, only the first turn is solved for, on the numbers that no later turn reaches.
    own = joined(gaps_after(step, 0.37)) == joined(once) if is_repeated else slice(None)
    gap, after, twice = (joined(y)[own] for y in (score.gaps, once, gaps_after(2 * step)))
    if not gap.any() or not _is_small(twice - 2 * after + gap, after - gap):
        return []
    effects = np.array([gap - joined(gaps_after(unit))[own] for unit in np.eye(size)]).T
    if bench.hook.is_late() or not np.isfinite(effects).all():
        return []
    if not _is_small(effects @ np.linalg.lstsq(effects, gap, rcond=1e-9)[0] - gap, gap):
        return []
    mixing = rng.normal(size=(EQUATIONS, len(gap)))
    found = bench.call(lambda: list(_solutions(x, mixing @ effects, mixing @ gap)))
    return sorted(found, key=lambda change: change.cost)[:MOST_FOUND]


def _is_small(error: Array, beside: Array) -> bool:
    return bool(np.linalg.norm(error) < TOLERANCE * np.linalg.norm(beside))


def _solutions(x: Site, rows: Array, gaps: Array) -> Iterator[Change]:
    """Products that, added to `x` or in its place, change it by a d with `rows @ d == gaps`."""
    simple, compound = _factors(x.scene, room := _room(x))
    fronts, lasts, numbers = [Thing("", 1.0), *simple], simple + compound, _numbers(x.scene)
    for a, b in combinations_with_replacement(simple, 2):
        fronts.append(Thing(f"{a}{b}", a.data * b.data, a.cost + b.cost))
    [own], left, right = (
        np.array([np.broadcast_to(y.data, room).ravel() for y in things], float)
        for things in ([x], fronts, lasts)
    )
    effects = np.array([(left * row) @ right.T for row in rows])
    for is_added, target in ((True, gaps), (False, gaps + rows @ own)):
        scales, *others = effects / target[:, None, None]
        fit = (abs(others - scales) < TOLERANCE * abs(scales)).all(axis=0) & (abs(scales) > 1e-9)
        for i, j in np.argwhere(fit)[:200]:
            scale, product = float(1 / scales[i, j]), f"1{fronts[i]}{lasts[j]}".removeprefix("1 * ")
            for number in (y for y in numbers if abs(y.data / abs(scale) - 1) < TOLERANCE):
                text = number.text.format(product).replace("* 1 /", "/")
                cost = 2.4 + fronts[i].cost + lasts[j].cost + number.cost
                if is_added:
                    yield x.change(cost, "term", f"{x} {'-' if scale < 0 else '+'} {text}")
                else:
                    yield x.change(cost + len(x.text) / 100, "formula", "-" * (scale < 0) + text)


def _numbers(scene: Scene) -> list[Thing]:
    """Constant factors, each as a pattern for the product that it scales."""
    plain = [Thing("{}", 1.0), Thing("2 * {}", 2.0, 0.1), Thing("0.5 * {}", 0.5, 0.2)]
    scales = [Thing("{}", 1.0)]
    for x in scene.sizes + [x for x in scene.settings if x.data]:
        scales.append(Thing(f"{{}} / {x}", 1 / x.data, 0.2 + abs(x.cost)))
        scales.append(Thing(f"{x} * {{}}", x.data, 0.3 + abs(x.cost)))
    for x in scene.sizes:
        scales.append(Thing(f"{{}} / {scene.np}.sqrt({x})", x.data**-0.5, 0.6 + abs(x.cost)))
    return [
        Thing(a.text.format(b.text.format(c)), a.data * b.data * c.data, cost)
        for a in plain
        for b, c in combinations_with_replacement(scales, 2)
        if (cost := a.cost + b.cost + c.cost) < 2
    ]


def _factors(scene: Scene, room: tuple[int, ...]) -> tuple[list[Thing], list[Thing]]:
    """Variables, and what is made from one or two of them. Each text begins with its sign."""
    arrays = [x for x in scene.of_sort(REAL) if x.shape and x.data.size <= 20 * MOST_NUMBERS]
    arrays = sorted(arrays, key=lambda x: x.cost)[: 2 * MOST_VARIABLES]
    fitting = [x for x in arrays if fits_in(x.shape, room)][:MOST_VARIABLES]
    simple = [Thing(f" * {x}", x.data, 0.3 + x.cost / 4) for x in fitting]
    positive = [x for x in fitting if np.all(x.data > 0) and x.data.dtype.kind == "f"]
    simple += [Thing(f" / {x}", 1 / x.data, 0.35 + x.cost / 4) for x in positive]
    compound = [Thing(f" / {x} ** {n}", x.data**-n, 0.5) for x in positive for n in (2, 3)]
    texts = [*_compounds(scene, fitting, room), *_from_other_shapes(scene, arrays, room)]
    for text, cost in texts + [(f"{OPEN}{text}{CLOSE}", 0.6) for text in scene.phrases.expressions]:
        if (x := scene.thing(text)).sort == REAL and x.shape and fits_in(x.shape, room):
            compound.append(Thing(f" * {x}", x.data, cost))
            if np.all(x.data > 0):
                compound.append(Thing(f" / {OPEN}{x}{CLOSE}", 1 / x.data, cost + 0.1))
    return simple, [x for x in compound if np.isfinite(x.data).all()]


def _compounds(scene: Scene, fitting: list[Thing], room: tuple[int, ...]) -> Fills:
    for x in fitting:
        yield from ((slope, 0.45 + cost / 4) for slope, cost in slopes_at(scene, x) if cost < 2.5)
    for a, b in combinations(fitting, 2):
        yield from ((f"({a} - {b})", 0.7), (f"({a} + {b})", 0.75))
    whole = [x for x in fitting if x.shape == room and x.data.dtype.kind == "f"]
    for axis in axes_of(len(room)) if len(whole) < 14 else (0, -1):
        rest = f", axis={scene.axis(axis, len(room))}, keepdims=True)" if len(room) > 1 else ")"
        for a in whole:
            mean = f"{scene.np}.mean({a}{rest}"
            yield from ((f"{scene.np}.sum({a}{rest}", 0.6), (mean, 0.6), (f"({a} - {mean})", 0.9))
        for a, b in combinations(whole, 2):
            total = f"{scene.np}.sum({a} * {b}{rest}"
            yield from ((total, 0.9), (f"({a} - {total})", 1.1), (f"({b} - {total})", 1.1))
            yield f"{scene.np}.mean({a} * {b}{rest}", 0.9


def _from_other_shapes(scene: Scene, arrays: list[Thing], room: tuple[int, ...]) -> Fills:
    """Matrix products, and sums of larger arrays and of their products."""
    turned = (f"{x}.T" if x.ndim == 2 else f"{x}.swapaxes(-1, -2)" for x in arrays if x.ndim > 1)
    for a, b in permutations([*arrays, *map(scene.thing, turned)], 2):
        inner, outer = (b.shape[0], ()) if b.ndim == 1 else (b.shape[-2], b.shape[-1:])
        if a.shape[-1] == inner and a.shape[:-1] + outer == room:
            yield f"{OPEN}{a} @ {b}{CLOSE}", 0.6 + 0.05 * ((a not in arrays) + (b not in arrays))
        if a.shape + b.shape == room and a.ndim == b.ndim == 1:
            yield f"{scene.np}.outer({a}, {b})", 0.6
    for x in (x for x in arrays if x.data.size > np.prod(room)):
        for axis, keeps in ((axis, keeps) for axis in axes_of(x.ndim) for keeps in (False, True)):
            if np.sum(x.data, axis, keepdims=keeps).shape == room:
                rest = f", axis={axis}{', keepdims=True' * keeps})"
                yield f"{scene.np}.sum({x}{rest}", 0.5
                for y in (y for y in arrays if y.shape == x.shape and y.text > x.text):
                    yield f"{scene.np}.sum({x} * {y}{rest}", 0.8
