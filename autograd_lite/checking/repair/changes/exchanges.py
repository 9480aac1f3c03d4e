"""One operator, function, name or number in the place of another."""

import ast
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache
from itertools import combinations, permutations
from types import FunctionType

from ..owners import FORMULA, is_formula
from ..sites import OTHER, REAL, UNKNOWN, WHOLE, Change, Site, tokens
from ..source import Splice
from .words import size_pairs

_OPPOSITES = {"<": ">", "<=": ">", ">": "<", ">=": "<", "==": "!=", "!=": "=="}
_OPERATORS = {
    "+": [(1.1, "sign", "-"), (2.2, "operator", "*")],
    "-": [(1.1, "sign", "+"), (2.8, "operator", "*")],
    "*": [
        (1.5, "operator", "/"),
        (2.2, "operator", "+"),
        (3.0, "operator", "-"),
        (2.4, "operator", "**"),
    ],
    "/": [(1.5, "operator", "*")],
    "//": [(1.5, "operator", "/"), (1.8, "operator", "%"), (2.2, "operator", "*")],
    "%": [(1.8, "operator", "//")],
    "**": [(2.4, "operator", "*")],
    "&": [(1.6, "condition", "|")],
    "|": [(1.6, "condition", "&")],
    "=": [(0.8, "overwritten", "+="), (2.2, "overwritten", "-="), (2.2, "factor", "*=")],
    "+=": [(1.0, "sign", "-="), (1.5, "kept", "="), (2.8, "operator", "*=")],
    "-=": [(1.0, "sign", "+="), (2.2, "kept", "="), (3.0, "operator", "*=")],
    "*=": [(1.3, "scale", "/="), (2.2, "kept", "="), (2.2, "operator", "+=")],
    "/=": [(1.3, "scale", "*=")],
} | {
    old: [(1.2 if new == opposite else 1.7, "condition", new) for new in _OPPOSITES if new != old]
    for old, opposite in _OPPOSITES.items()
}
_ALIKE = (
    *("sum mean", "max min mean sum", "amax amin", "argmax argmin", "maximum minimum", "var std"),
    *("zeros ones empty", "zeros_like ones_like empty_like copy", "add subtract multiply divide"),
    *("sin cos", "sinh cosh tanh tan", "exp log tanh", "sqrt square", "abs sign", "floor ceil"),
    *("hstack vstack", "tile repeat", "tril triu", "fliplr flipud flip", "reshape transpose"),
    *("convolve correlate", "convolve2d correlate2d"),
)
_HARMLESS = FORMULA | {"zeros", "ones", "flatten", "concatenate", "unravel_index", "einsum", "pad"}


@lru_cache(maxsize=4096)
def _likeness(a: str, b: str) -> float:
    return SequenceMatcher(None, a.lower(), b.lower()).ratio()


def operators(x: Site) -> Iterator[Change]:
    first, is_repeated = x.left or x.assigned, x.scene.turns > 1
    if x.sign not in _OPERATORS or (x.is_a(ast.stmt) and (first.elts or first.data is UNKNOWN)):
        return
    start = x.scene.source.text.index(x.sign, first.end)
    for cost, kind, new in _OPERATORS[x.sign]:
        if kind == "overwritten" and is_repeated and _has_window(first):
            kind = "windows"
        habit = x.sign, new, x.right.text if x.right else x.is_a(ast.stmt) and is_repeated
        if new != "**" or x.right.is_a(ast.Constant):
            yield Change(cost, kind, (Splice(start, start + len(x.sign), new),), habit)


def _has_window(target: Site) -> bool:
    parts = target.scene.site([x for x in ast.walk(target.node) if isinstance(x, ast.expr)])
    return any(x.lower or x.upper or isinstance(x.data, slice) for x in parts)


def _renamed(x: Site, old: str, new: str) -> tuple[Splice]:
    return (Splice(x.end - len(old), x.end, new),)


def functions(x: Site) -> Iterator[Change]:
    """Another function, or none."""
    if (name := x.called) is None:
        return
    scene, groups = x.scene, [group.split() for group in _ALIKE[::-1]]
    others = {y: 1.3 + 0.25 * len(group) for group in groups if name in group for y in group}
    for other, y in scene.scope.items() if x.func.id and type(x.func.data) is FunctionType else ():
        # Any function that the program itself calls is safe to call again.
        is_safe = is_formula(y) or any(y is own for own in scene.phrases.functions)
        if is_safe and y.__code__.co_argcount == x.func.data.__code__.co_argcount:
            others[other] = 1.8
    for other, cost in others.items():
        kind = "mean" if other == "mean" else "no mean" if name == "mean" else "function"
        yield Change(cost, kind, _renamed(x.func, name, other), (name, other))
    if [y.shape for y in x.operands] == [x.shape]:
        for other in [*scene.helpers, f"{scene.np}.tanh"]:
            yield x.change(2.1, "function", f"{other}({x.operands[0].text})")
    for i, y in enumerate(x.operands[:3]):
        cost = (1.5 if y.shape == x.shape or x.data is UNKNOWN else 2.4) + 0.8 * bool(i)
        yield x.change(cost, "extra function", y.text, ("without", name))


def spellings(x: Site) -> Iterator[Change]:
    """A variable, an attribute, a method or a library's function that does not exist."""
    for name in x.scene.variables if x.id and x.data is UNKNOWN else ():
        yield x.change(3.0 - 2 * _likeness(x.text, name), "spelling", name)
    if (own := x.func or x).attr and own.data is UNKNOWN and own.value.data is not UNKNOWN:
        # Only what is plain arithmetic may be called on our own initiative.
        known = [name for name in dir(own.value.data) if not x.func or name in _HARMLESS]
        for rank, name in enumerate(get_close_matches(own.attr, known)):
            yield Change(0.5 + 0.1 * rank, "spelling", _renamed(own, own.attr, name))


def names(x: Site) -> Iterator[Change]:
    scene, parent = x.scene, x.parent
    is_holder = x.id and isinstance(x.data, list | tuple | dict)
    for name, y in scene.variables.items():
        if is_holder and type(y) is type(x.data):
            yield x.change(2.0 - _likeness(x.text, name), "name", name)
    is_key = x.is_a(ast.Constant) and isinstance(x.data, str) and parent.slice is x
    for key in parent.value.data if is_key and len(parent.value.data) < 30 else ():
        text = repr(key).replace("'", scene.quote)
        yield x.change(2.2 - _likeness(x.data, str(key)), "name", text)
    if x.sort == OTHER or x.is_a(ast.Constant):
        return
    is_count = x.sort == WHOLE and not x.is_index
    for y in scene.sizes if is_count else scene.of_sort(x.sort):
        cost = y.cost + (1.9 - 0.7 * _likeness(x.text, y.text) if x.is_name else 2.7)
        cost += 0.8 * (y.shape != x.shape) + 0.8 * (y.ndim != x.ndim)
        if x.sort == WHOLE:
            cost += 0.4 + 1.2 * ((y.text in scene.counters) != (x.text in scene.counters))
        if y.shape != x.shape or parent.attr not in ("shape", "size", "dtype"):
            yield x.change(cost, "count" if is_count else "name", y.text)
    if is_count and x.is_name and parent.is_a(ast.Div, ast.Mult):
        yield from (x.change(3.4 + cost, "count", text) for text, cost in size_pairs(x))


def borrowed(x: Site) -> Iterator[Change]:
    """A like expression from elsewhere in the program."""
    scene, words, is_slice = x.scene, set(tokens(x.text)), x.is_a(ast.Slice)
    is_value = not x.is_a(ast.Tuple) and (x.sort != OTHER or x.data is UNKNOWN)
    for text, other in scene.phrases.expressions.items() if is_value else ():
        theirs = set(tokens(text))
        if words & theirs and is_slice == isinstance(other, ast.Slice):
            new = scene.thing(f"{scene.np}.s_[{text}]" if is_slice else text)
            is_alike = (new.sort, new.shape) == (x.sort, x.shape) or x.data is UNKNOWN
            if new.data is not UNKNOWN and is_alike:
                cost = 3.0 if is_slice or new.sort == WHOLE else 4.2
                cost -= 1.8 * len(words & theirs) / len(words | theirs)
                yield x.change(cost, "borrowed", text)


def reordered(old: Sequence[Site], new: Sequence[Site]) -> tuple[Splice, ...]:
    return tuple(a.put(b.text) for a, b in zip(old, new, strict=True))


def swaps(x: Site) -> Iterator[Change]:
    items = x.elts or x.values or (x.args if x.func else [])
    for a, b in (pairs := list(combinations(items, 2))):
        habit = a.text, b.text, "swap"
        yield Change(1.6 + 0.02 * len(pairs), "order", reordered((a, b), (b, a)), habit)
    for order in permutations(items) if x.elts and 2 < len(items) < 5 else ():
        yield Change(2.9, "order", reordered(items, order))


def numbers(x: Site) -> Iterator[Change]:
    if not x.is_a(ast.Constant) or type(x.data) not in (int, float):
        return
    x = x.parent if x.parent.is_a(ast.UnaryOp) and x.parent.data == -x.data else x
    scene, old, parent = x.scene, x.data, x.parent
    is_index = type(old) is int and (
        parent.is_a(ast.Subscript, ast.Slice, ast.Tuple, ast.keyword)
        or (parent.is_a(ast.Call) and parent.sort != REAL)
        or (parent.is_a(ast.BinOp) and parent.sort == WHOLE and parent.is_index)
    )
    kind = "range" if parent.called == "range" else "index" if is_index else "constant"
    news = {old + 1: 1.5, old - 1: 1.5, -old: 1.6, 0: 2.0, 1: 1.9, 2: 1.9, -1: 2.2, 3: 2.6}
    if not is_index:
        news = {0.5: 2.2, 4: 3.0, 1.5: 3.0, -0.5: 2.8, -1.5: 2.8, 2 * old: 1.9, old / 2: 1.9} | news
    if parent.step is x:
        kind = "flip"
        del news[1]
    texts = dict.fromkeys(() if is_index else scene.phrases.numbers, 2.2)
    for new, cost in news.items():
        if new != old and not (new in (0, 1) and parent.is_a(ast.Mult)):
            texts[str(new) if is_index else f"{new:g}"] = cost
    for y in scene.of_sort(WHOLE) if is_index else scene.sizes + scene.settings:
        texts[y.text] = y.cost + (3.0 if y.sort == WHOLE else 2.0)
    yield from (x.change(cost, kind, text) for text, cost in texts.items())


def subscripts_of_einsum(x: Site) -> Iterator[Change]:
    if x.called != "einsum" or not x.args[0].is_a(ast.Constant):
        return
    start, text = x.args[0].start, x.args[0].text
    places = [i for i, letter in enumerate(text) if letter.isalpha()]

    def letter(i: int, new: str) -> Splice:
        return Splice(start + i, start + i + 1, new)

    for i, j in combinations(places, 2):
        if text[i : j + 1].isalpha():
            yield Change(1.5, "transpose", (letter(i, text[j]), letter(j, text[i])))
    for i in places:
        for new in sorted({text[j] for j in places}):
            yield Change(2.3, "axis", (letter(i, new),), (text[i], new, text.count(",", 0, i)))


FAMILIES = operators, functions, spellings, names, borrowed, swaps, numbers, subscripts_of_einsum
