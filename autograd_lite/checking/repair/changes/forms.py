"""An expression put together in another way: its brackets, slope, product, axes or index."""

import ast
from collections.abc import Iterator
from itertools import pairwise, permutations, product

from ..sites import REAL, UNKNOWN, Change, Site
from ..source import CLOSE, OPEN, Splice
from .words import alike, axes_of, slopes

_REDUCTIONS = (
    *("sum", "mean", "prod", "cumsum", "norm"),
    *("max", "amax", "min", "argmax", "var", "std"),
)
_ALONG_AN_AXIS = ("concatenate", "stack", "split", "flip", "repeat", "softmax")
_ASSOCIATIVE = ("++", "+-", "**", "*/")


def brackets(x: Site) -> Iterator[Change]:
    """Brackets that were left out, or closed in the wrong place."""
    if not x.is_a(ast.BinOp):
        return
    a, b, sign, texts = x.left, x.right, x.sign, []
    if a.is_a(ast.BinOp) and a.sign + sign not in _ASSOCIATIVE:
        texts.append(f"{a.left} {a.sign} {OPEN}{a.right} {sign} {b}{CLOSE}")
    if b.is_a(ast.BinOp) and sign + b.sign not in _ASSOCIATIVE:
        texts.append(f"{OPEN}{a} {sign} {b.left}{CLOSE} {b.sign} {b.right}")
    if x.is_a(ast.Mult, ast.Div) and a.is_a(ast.Add, ast.Sub):
        texts.append(f"{a.left} {sign} {b} {a.sign} {a.right}")
    yield from (x.change(2.2, "brackets", text) for text in texts)
    for call, other in ((a, b), (b, a)):
        if call.called in ("sum", "mean", "sqrt", "exp", "tanh") and call.args:
            inside, whole = call.args[0], x.scene.source.text
            before, after = whole[call.start : inside.start], whole[inside.end : call.end]
            if inside.sort == REAL:
                yield x.change(2.6, "brackets", f"{before}{inside} {sign} {other}{after}")


def _factors(x: Site) -> list[tuple[str, Site]]:
    """Each after its sign."""
    if not x.is_a(ast.Mult, ast.Div):
        return [("*", x)]
    return _factors(x.left) + ([("/", x.right)] if x.is_a(ast.Div) else _factors(x.right))


def wrong_slopes(x: Site) -> Iterator[Change]:
    """Another slope in place of the factors that read a variable, or else of the last ones."""
    factors = _factors(x)
    for y in alike(x) if x.sort == REAL and x.is_whole_product else ():
        rest = [own for own in factors if y.text.replace('"', "'") not in _read_by(own[1])]
        ways = [(factors[:kept], 3.2) for kept in {1, len(factors) - 1} if factors[1:]]
        if len(rest) < len(factors):
            ways = [(rest, 1.8 if rest else 1.9)] if not x.is_name else []
        for (kept, cost), (slope, extra) in product(ways, slopes(x, [y])):
            text = "1" + "".join(f" {sign} {own}" for sign, own in kept) + f" * {slope}"
            yield x.change(cost + extra + x.depth, "wrong slope", text.removeprefix("1 * "))


def _read_by(x: Site) -> set[str]:
    names = (y for y in x.scene.sites if y.is_name and x.start <= y.start and y.end <= x.end)
    return {y.text.replace('"', "'") for y in names}


def products(x: Site) -> Iterator[Change]:
    """Either order, each operand transposed or not, and another kind of product."""
    is_product = x.is_a(ast.MatMult, ast.Mult) or x.called in ("dot", "matmul", "outer", "multiply")
    if not is_product or [y.ndim > 0 for y in x.operands] != [True, True]:
        return
    forms = {"{} @ {}": 1.0, "{} * {}": 1.0}
    if all(y.ndim == 1 for y in x.operands):
        forms[x.scene.np + ".outer({}, {})"] = 1.0
    if x.called:
        forms[x.func.text + "({}, {})" if x.args[1:] else f"{{}}.{x.called}({{}})"] = 0.0
    else:
        forms[f"{{}} {x.sign} {{}}"] = 0.0
    for (form, extra), (a, i), (b, j) in product(forms.items(), *map(_transposes, x.operands)):
        for text, more in ((form.format(a, b), 0.0), (form.format(b, a), 0.25)):
            yield x.change(1.1 + extra + i + j + more, "product" if extra else "transpose", text)


def _transposes(x: Site) -> list[tuple[str, float]]:
    bare = x.untransposed
    turned = bare if x.ndim == 1 else f"{bare}.T" if x.ndim == 2 else f"{bare}.swapaxes(-1, -2)"
    return list(({str(bare): 0.2, str(turned): 0.2} | {str(x): 0.0}).items())


def reshapes(x: Site) -> Iterator[Change]:
    """A reshape to the axes in another order, and then a transpose."""
    inner, *lengths = x.operands if x.called == "reshape" else [x]
    lengths = lengths[0].parts if len(lengths) == 1 else lengths
    for order in list(permutations(range(len(lengths))))[1:] if len(lengths) < 5 else ():
        new = ", ".join(lengths[order.index(i)].text for i in range(len(order)))
        turned = ".T" if len(order) == 2 else f".transpose{order}"
        yield x.change(2.7, "transpose", f"{inner}.reshape({new}){turned}")


def reductions(x: Site) -> Iterator[Change]:
    """Other axes for a sum, and whether they are kept."""
    if x.called not in _REDUCTIONS or not x.operands:
        return
    (array, *rest), options = x.operands, {y.arg: y.value.text for y in x.keywords}
    is_placed = bool(rest) and x.called != "norm"
    old = options.pop("axis", rest[0].text if is_placed else None)
    kept = options.pop("keepdims", "False") != "False"
    for axis in [None, *(x.scene.axis(y, array.ndim) for y in axes_of(array.ndim))]:
        for keeps in (kept, not kept) if axis is not None else (False,):
            parts = [array.text] * (array in x.args)
            parts += [f"{'axis=' * (not is_placed)}{axis}"] * (axis is not None)
            parts += ["keepdims=True"] * keeps + [f"{key}={y}" for key, y in options.items()]
            cost = 1.1 + 0.3 * (keeps != kept) + 0.1 * (str(axis) != old)
            yield x.change(cost, "axis", f"{x.func.text}({', '.join(parts)})", (old, axis, keeps))


def arguments(x: Site) -> Iterator[Change]:
    """One too many, or an axis too few."""
    items = [*x.args, *x.keywords] if x.called else []
    for before, item in pairwise(items):
        if item.is_a(ast.keyword) or item is items[-1]:
            comma = x.scene.source.text.find(",", before.end)
            yield Change(2.4, "argument", (Splice(comma, item.end, ""),))
    if x.called in _ALONG_AN_AXIS and not x.keywords:
        yield from (x.change(1.8, "axis", f"{x.text[:-1]}, axis={axis})") for axis in (1, 0, -1))


def keys(x: Site) -> Iterator[Change]:
    """The index that another array is given, or places counted from the start of its window."""
    for text, other in x.scene.phrases.expressions.items() if x.parent.slice is x else ():
        theirs = getattr(other.slice, "elts", [other.slice]) if type(other) is ast.Subscript else []
        if len(theirs) != len(x.parts) or x.scene.thing(text).data is UNKNOWN:
            continue
        yield Change(2.6, "borrowed", (x.put(", ".join(map(ast.unparse, theirs))),))
        starts = [
            own.put(f"{ast.unparse(window.lower)} + {own}")
            for own, window in zip(x.parts, theirs, strict=True)
            if getattr(window, "lower", None) and not own.is_a(ast.Slice)
        ]
        yield from (Change(2.0, "index", (*starts,)), *(Change(2.3, "index", (y,)) for y in starts))


FAMILIES = brackets, wrong_slopes, products, reshapes, reductions, arguments, keys
