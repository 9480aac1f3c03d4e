"""Work out what an expression should have been, and find a formula with that value.

A backward pass is linear in each gradient that it computes. So a few runs, each with one number of
an expression moved, give equations that its right value must meet. Those test a million products
of the arrays at hand with one matrix product, and no further run.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from itertools import chain, combinations, combinations_with_replacement, permutations, repeat
from typing import Any, NamedTuple

import numpy as np

from .bench import Bench, Score, head_of
from .changes.arithmetic import slopes_at
from .changes.layout import axes_of
from .changes.syntax import is_whole_product
from .scene import REAL, WHOLE, Change, Scene, Thing, fits_in, shape_of, sort_of
from .source import CLOSE, OPEN

MOST_NUMBERS, MOST_VARIABLES, MOST_FOUND = 400, 24, 5
EQUATIONS, TOLERANCE = 3, 1e-5
Array = np.ndarray[Any, Any]


def sites(scene: Scene) -> list[Any]:
    """The expressions to solve for, outermost first."""
    if not isinstance(scene.statement, ast.Assign | ast.AugAssign | ast.Return):
        return []
    inside = set(ast.walk(head_of(scene.statement)))
    return [
        node
        for node in scene.nodes
        if node in inside
        and sort_of(value := scene.value(node)) in (REAL, WHOLE)
        and EQUATIONS <= np.prod(scene.room(node)) <= MOST_NUMBERS
        and np.result_type(value).kind != "b"
        and (is_whole_product(scene, node) or isinstance(node, ast.BinOp) or not shape_of(value))
    ]


class Equations(NamedTuple):
    """A change `d` to the expression's value mends every answer only if `rows @ d == gaps`."""

    rows: Array
    gaps: Array


def equations(
    bench: Bench, trial: Callable[[], Score], score: Score, scene: Scene, node: Any
) -> Equations | None:
    """None if no value of `node` mends the answers, or they are not linear in it."""
    shape, code = scene.room(node), bench.altering(scene.source, node)
    is_repeated = scene.visit.turns > 1
    rng, size = np.random.default_rng(0), int(np.prod(shape))

    def gaps_after(step: Array, later: Any = 0.0) -> Any:
        steps = chain([step.reshape(shape)], repeat(later))
        bench.hook.alter = lambda x: x + next(steps)
        return bench.score(trial, code).gaps

    step = rng.normal(size=size)
    once, twice = gaps_after(step), gaps_after(2 * step)
    sizes = {name: np.size(x) for name, x in once.items()}
    if not score.wrong <= sizes.keys() & score.gaps.keys():
        return None

    def joined(gaps: Any) -> Array:
        parts = [np.resize(gaps.get(name, 0.0), n) for name, n in sizes.items()]
        return np.asarray(np.concatenate(parts)[own])

    # In a loop, only the first turn is solved for, on the numbers that no later turn reaches.
    own: Any = slice(None)
    own = joined(gaps_after(step, 0.37)) == joined(once) if is_repeated else own
    gap = joined(score.gaps)
    if not gap.any():
        return None
    if not _is_small(joined(twice) - 2 * joined(once) + gap, joined(once) - gap):
        return None
    if not is_repeated and any(np.array_equal(once[x], score.gaps[x]) for x in score.wrong):
        return None
    effects = np.array([gap - joined(gaps_after(unit)) for unit in np.eye(size)]).T
    if bench.hook.is_late() or not np.isfinite(effects).all():
        return None
    if not _is_small(effects @ np.linalg.lstsq(effects, gap, rcond=1e-9)[0] - gap, gap):
        return None
    mixing = rng.normal(size=(EQUATIONS, len(gap)))
    return Equations(mixing @ effects, mixing @ gap)


def _is_small(error: Array, beside: Array) -> bool:
    return bool(np.linalg.norm(error) < 10 * TOLERANCE * np.linalg.norm(beside))


def solutions(scene: Scene, node: Any, rows: Array, gaps: Array) -> list[Change]:
    """The simplest products that, added to `node` or in its place, meet the equations."""
    value = np.broadcast_to(scene.value(node), scene.room(node))
    simple, compound = _factors(scene, value.shape)
    fronts = [Thing("", 1.0, 0.0), *simple]
    fronts += [
        Thing(f"{a.text} {b.text}", a.value * b.value, a.cost + b.cost)
        for a, b in combinations_with_replacement(simple, 2)
    ]
    lasts = simple + compound
    left, right = (
        np.array([np.broadcast_to(x.value, value.shape).ravel() for x in things], float)
        for things in (fronts, lasts)
    )
    effects = [(left * row) @ right.T for row in rows] if lasts else []
    own, numbers, found = rows @ value.ravel(), _numbers(scene), []
    for is_added, target in ((True, gaps), (False, gaps + own)) if lasts else ():
        scales = effects[0] / target[0]
        fit = np.abs(scales) > 1e-9
        for effect, wanted in zip(effects[1:], target[1:], strict=True):
            fit &= np.abs(effect / wanted - scales) < 10 * TOLERANCE * np.abs(scales)
        for i, j in np.argwhere(fit)[:200]:
            scale = float(1 / scales[i, j])
            for number in (x for x in numbers if abs(x.value / abs(scale) - 1) < 10 * TOLERANCE):
                text = number.text.format(_product(f"{fronts[i].text} {lasts[j].text}"))
                text = text.replace("* 1 /", "/")
                if is_added:
                    text = f"{scene.text(node)} {'-' if scale < 0 else '+'} {text}"
                cost = fronts[i].cost + lasts[j].cost + number.cost
                cost += 2.4 if is_added else 2.4 + len(scene.source[node]) / 100
                kind, sign = "term" if is_added else "formula", "-" * (scale < 0 and not is_added)
                found.append(scene.change(cost, kind, node, sign + text))
    return sorted(found, key=lambda x: x.cost)[:MOST_FOUND]


def _product(text: str) -> str:
    """`text` has each factor after its sign."""
    text = text.strip()
    return text[2:] if text.startswith("*") else f"1 {text}"


def _numbers(scene: Scene) -> list[Thing]:
    """Constant factors, each as a pattern for the product that it scales."""
    plain = [Thing("{}", 1.0, 0.0), Thing("2 * {}", 2.0, 0.1), Thing("0.5 * {}", 0.5, 0.2)]
    settings = [x for x in scene.reals if not x.shape and x.value]
    scales = [Thing("{}", 1.0, 0.0)]
    for x in scene.sizes + settings:
        scales.append(Thing(f"{{}} / {x.text}", 1 / x.value, 0.2 + abs(x.cost)))
        scales.append(Thing(f"{x.text} * {{}}", x.value, 0.3 + abs(x.cost)))
    for x in scene.sizes:
        scales.append(Thing(f"{{}} / {scene.np}.sqrt({x.text})", x.value**-0.5, 0.6 + abs(x.cost)))
    return [
        Thing(a.text.format(b.text.format(c.text)), a.value * b.value * c.value, cost)
        for a in plain
        for b, c in combinations_with_replacement(scales, 2)
        if (cost := a.cost + b.cost + c.cost) < 2
    ]


def _factors(scene: Scene, room: tuple[int, ...]) -> tuple[list[Thing], list[Thing]]:
    """Variables, and what is made from one or two of them. Each text begins with `*` or `/`."""
    arrays = [x for x in scene.reals if x.shape and x.value.size <= 20 * MOST_NUMBERS]
    arrays = sorted(arrays, key=lambda x: x.cost)[: 2 * MOST_VARIABLES]
    fitting = [x for x in arrays if fits_in(x.shape, room)][:MOST_VARIABLES]
    simple = [Thing(f"* {x.text}", x.value, 0.3 + x.cost / 4) for x in fitting]
    positive = [x for x in fitting if np.all(x.value > 0) and x.value.dtype.kind == "f"]
    simple += [Thing(f"/ {x.text}", 1 / x.value, 0.35 + x.cost / 4) for x in positive]
    compound = [Thing(f"/ {x.text} ** {n}", x.value**-n, 0.5) for x in positive for n in (2, 3)]
    texts = [*_compounds(scene, fitting, room), *_matrix_products(scene, arrays, room)]
    texts += _sums(scene, arrays, room)
    texts += [(f"{OPEN}{text}{CLOSE}", 0.6) for text in scene.phrases.expressions]
    for text, cost in texts:
        value = scene.value(text)
        if sort_of(value) == REAL and shape_of(value) and fits_in(value.shape, room):
            compound.append(Thing(f"* {text}", value, cost))
            if np.all(value > 0):
                compound.append(Thing(f"/ {OPEN}{text}{CLOSE}", 1 / value, cost + 0.1))
    return simple, [x for x in compound if np.isfinite(x.value).all()]


def _compounds(
    scene: Scene, fitting: list[Thing], room: tuple[int, ...]
) -> Iterator[tuple[str, float]]:
    for x in fitting:
        yield from ((slope, 0.45 + cost / 4) for slope, cost in slopes_at(scene, x) if cost < 2.5)
    whole = [x.text for x in fitting if x.shape == room and x.value.dtype.kind == "f"]
    for a, b in combinations([x.text for x in fitting], 2):
        yield from ((f"({a} - {b})", 0.7), (f"({a} + {b})", 0.75))
    for axis in axes_of(len(room)) if len(whole) < 14 else (0, -1):
        rest = f", axis={scene.axis(axis, len(room))}, keepdims=True)" if len(room) > 1 else ")"
        for a in whole:
            yield f"{scene.np}.sum({a}{rest}", 0.6
            yield f"{scene.np}.mean({a}{rest}", 0.6
            yield f"({a} - {scene.np}.mean({a}{rest})", 0.9
        for a, b in combinations(whole, 2):
            total = f"{scene.np}.sum({a} * {b}{rest}"
            yield from ((total, 0.9), (f"({a} - {total})", 1.1), (f"({b} - {total})", 1.1))
            yield f"{scene.np}.mean({a} * {b}{rest}", 0.9


def _sums(scene: Scene, arrays: list[Thing], room: tuple[int, ...]) -> Iterator[tuple[str, float]]:
    """Of larger arrays, and of their products."""
    for x in (x for x in arrays if x.value.size > np.prod(room)):
        for axis in axes_of(len(x.shape)):
            for keeps in (False, True):
                if np.sum(x.value, axis, keepdims=keeps).shape == room:
                    rest = f", axis={axis}{', keepdims=True' * keeps})"
                    yield f"{scene.np}.sum({x.text}{rest}", 0.5
                    for y in (y for y in arrays if y.shape == x.shape and y.text > x.text):
                        yield f"{scene.np}.sum({x.text} * {y.text}{rest}", 0.8


def _matrix_products(
    scene: Scene, arrays: list[Thing], room: tuple[int, ...]
) -> Iterator[tuple[str, float]]:
    sides = [(x.text, x.shape, 0.0) for x in arrays]
    for x in (x for x in arrays if len(x.shape) > 1):
        text = f"{x.text}.T" if len(x.shape) == 2 else f"{x.text}.swapaxes(-1, -2)"
        sides.append((text, (*x.shape[:-2], x.shape[-1], x.shape[-2]), 0.05))
    for (a, left, cost), (b, right, more) in permutations(sides, 2):
        inner, outer = (right[0], ()) if len(right) == 1 else (right[-2], right[-1:])
        if left[-1] == inner and left[:-1] + outer == room:
            yield f"{OPEN}{a} @ {b}{CLOSE}", 0.6 + cost + more
        if left + right == room and len(left) == len(right) == 1:
            yield f"{scene.np}.outer({a}, {b})", 0.6
