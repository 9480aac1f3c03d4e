"""Functions that were written out by hand, known by their values and not by their spelling."""

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.graph import Node
from ..engine.nodes import array_node
from ..ops import Kind, elementwise
from ..ops.joint import Joint
from ..ops.table import CONSTANT, quietly, shape_of
from ..reading import Graph
from . import wholes
from .convolutions import Layout, convolution, pooling
from .probes import TOLERANCE, agree, is_guard, is_passable, probed
from .shadow import Whole
from .terms.tree import Name, symbol

Nodes = Container[Node]
_LONGEST = 32  # operations of a softmax or its like
_MOST_NAMES = 8  # that its loops leave behind, among the steps of a convolution
_CURVED = {"exp", "expm1", "power", "sqrt", "tanh", "sinh", "sigmoid", "logaddexp"}
_LONGEST_STRIDE = 4
_CUTTING = ("index", "windows", "reshape", "concatenate")
# The usual orders of axes, with _ for those along which the filters slide.
_OF_INPUTS = ("_", "c_", "n_", "_c", "nc_", "n_c")
_OF_FILTERS = ("_", "c_", "f_", "_c", "_f", "fc_", "_cf", "f_c")


class Found(NamedTuple):
    """The function `name` is `make(*sources)`, times the `gain` if there is one.

    The sources are nodes or plain arrays. `steps` are the nodes that spell it, the result last.
    """

    name: str
    make: Callable[..., Whole]
    sources: Sequence[Any]
    steps: Sequence[Node] = ()
    gain: Node | None = None


def _regions(
    out: Node, is_open: Callable[[Node], bool], most: int, longest: float = math.inf
) -> Iterator[tuple[set[Node], list[Node]]]:
    """Ever more steps behind `out`, youngest first and up to the `longest`, whenever at `most` so
    many tracked nodes lead to them. Those are their sources."""
    sources: set[Node] = set()
    steps: list[Node] = []
    seen, waiting, closed = {out}, [(-out.born, id(out), out)], 0
    while waiting and closed <= most and len(steps) < longest:
        steps.append(node := heapq.heappop(waiting)[2])
        sources.discard(node)
        for x in (x for x in node.inputs if x not in seen):
            seen.add(x)
            sources.update([x] * x.requires_grad)
            if x.inputs and is_open(x):
                heapq.heappush(waiting, (-x.born, id(x), x))
            else:
                closed += x.requires_grad
        # The node that holds several results is no one array to put numbers into.
        if 0 < len(sources) <= most and not any(isinstance(x.op, Joint) for x in sources):
            yield sources, steps


def _gives(found: Found, numbers: dict[Node, Any]) -> Any:
    given = (numbers.get(x, x.data) if isinstance(x, Node) else x for x in found.sources)
    return quietly(found.make, *(symbol(Name(""), x) for x in given)).data.data


def _holds(found: Found, steps: Sequence[Node], free: Sequence[Node]) -> bool:
    """Whether it gives what the `steps` do: now, and for random numbers in the `free` nodes."""

    def draw(rng: np.random.Generator) -> dict[Node, Any]:
        numbers: dict[Any, Any] = {}
        for x in free:
            drawn = rng.normal(size=shape_of(x.data))
            numbers[x] = drawn > 0 if np.result_type(x.data).kind == "b" else drawn
            plain = (y for y in numbers if not (x.requires_grad or y.requires_grad))
            # Two copies of one shift must stay equal.
            numbers[x] = numbers[next((y for y in plain if np.array_equal(x.data, y.data)), x)]
        return numbers

    if not agree(_gives(found, {}), (out := steps[-1]).data):
        return False
    runs = probed(steps, lambda x: x.inputs, draw, np.size(out.data))
    return bool(runs) and all(agree(_gives(found, run), run[out], TOLERANCE) for run in runs)


def activation(out: Node, graph: Graph, within: Nodes, named: Nodes) -> Found | None:
    """`out` as a sigmoid, a softmax, a normalisation or one of their kin, by steps `within`."""
    if not out.requires_grad or not is_passable(out.op) or not np.size(out.data):
        return None
    for last, gain in _regrouped(out, named):
        found = None
        for [z], steps in _regions(last, lambda x: x in within and is_passable(x.op), 1, _LONGEST):
            if found is not None and found.sources[0] in named:
                break
            if len(steps) > 1 and not _CURVED.isdisjoint([x.op.name for x in steps]):
                found = _of_one(z, steps[::-1], named) or found
        if found is not None and (gain is None or found.name == "standardise"):
            return found._replace(gain=gain, steps=[out] if gain else found.steps)
    return None


def _regrouped(out: Node, named: Nodes) -> Iterator[tuple[Node, Node | None]]:
    """`out`, and the a / b and the gain of `a * (gain / b)` or of `gain * a / b`."""
    yield out, None
    if (out.op, len(out.inputs)) == (elementwise.multiply, 2):
        a, inner = out.inputs
        triples = [(a, *inner.inputs)] if inner.op is elementwise.divide else []
    else:
        inner, b = out.inputs[0], out.inputs[-1]
        is_fit = out.op is elementwise.divide and inner.op is elementwise.multiply
        triples = [(*pair, b) for pair in itertools.permutations(inner.inputs)] if is_fit else []
    for a, gain, b in triples if inner not in named else ():
        if a.requires_grad and b.requires_grad and shape_of(a.data) == shape_of(out.data) != ():
            node = array_node(quietly(np.divide, a.data, b.data), True, elementwise.divide, (a, b))
            yield node, gain


def _of_one(z: Node, steps: Sequence[Node], named: Nodes) -> Found | None:
    inside = {*steps, z}
    data = list(dict.fromkeys(x for node in steps for x in node.inputs if x not in inside))
    # Only a number that was typed is the same for all data. Integers are indices.
    typed = [x for x in data if type(x.data) is float and x.op is CONSTANT and x not in named]
    free = [x for x in data if x not in typed and np.result_type(x.data).kind in "fb"]
    has_names = any(x in named for x in steps[:-1])
    for found in _candidates(z, steps, [x for x in data if not shape_of(x.data)], has_names):
        others = [x for x in data if x not in found.sources]
        if any(is_guard(x.data) for x in others):
            continue
        if _holds(found, steps, [z, *(x for x in free if x in others)]):
            return found._replace(steps=steps)
    return None


def _candidates(
    z: Node, steps: Sequence[Any], numbers: Sequence[Node], has_names: bool
) -> Iterator[Found]:
    """Steps with names keep their own lines, and only the best-known forms pass over them."""
    shape, own = shape_of(z.data), shape_of(steps[-1].data)
    rows = {x.op.name for x in steps}
    sums = {x.params["axis"] for x in steps if x.op.name == "sum" and x.params["axis"]}
    overs = [axes for axes in sorted(sums) if max(axes) < len(shape)]
    if own == shape and not overs:
        for sign in () if "sigmoid" in rows else (1.0, -1.0):  # 1 − σ(z) stays as it is
            yield Found("sigmoid", partial(wholes.sigmoid, sign=sign), [z])
        yield Found("tanh", wholes.tanh, [z])
    for axes in overs:
        if own == shape:
            yield Found("softmax", partial(wholes.softmax, axis=axes), [z])
        if not has_names and "exp" in rows and own == shape:
            yield Found("log_softmax", partial(wholes.log_softmax, axis=axes), [z])
        elif not has_names and "exp" in rows and rows & {"log", "log1p"}:
            make = partial(wholes.WHOLES["logsumexp"], axis=axes, keepdims=len(own) == len(shape))
            yield Found("logsumexp", make, [z])
        if not has_names and own == shape and rows & {"sqrt", "power"}:
            make = partial(wholes.standardised, axes)
            yield from (Found("standardise", make, [z, x]) for x in numbers if 0 < x.data < 1)


def _is_sliding(node: Node) -> bool:
    """Whether it may be a step of a convolution or of pooling."""
    op = node.op
    return op.linear or op.kind is Kind.PRODUCT or op.name in ("multiply", "divide", "max")


def sliding(out: Node, graph: Graph, within: Nodes, named: Nodes) -> Found | None:
    """`out` as a convolution or as pooling, if it has a name or goes into some other function."""
    is_end = out in named or not all(_is_sliding(user) for user, _ in graph.uses[out])
    if not (is_end and out.requires_grad and _is_sliding(out)) or np.size(out.data) < 2:
        return None
    plain = [x.thing for x in graph.given.plain() if x.thing.ndim and x.thing.dtype.kind != "b"]
    has_patches, checked = False, 0
    names = itertools.count()

    def is_open(x: Node) -> bool:
        is_step = x in within and x.requires_grad and _is_sliding(x)
        return is_step and (x not in named or next(names) < _MOST_NAMES)

    for sources, steps in _regions(out, is_open, 3):
        tracked = sorted(sources, key=lambda x: x.born)
        # What is slid over was cut up. The patches of a plain array are data with no name.
        cut = [x for x in tracked if any(y.op.name in _CUTTING for y, _ in graph.uses[x])]
        read = (x for step in steps[checked:] for x in step.inputs if not x.inputs)
        has_patches = has_patches or any(_is_unnamed_array(x, graph) for x in read)
        inputs, checked = [*cut, *(plain if has_patches else ())], len(steps)
        poolings = _poolings(out, tracked, steps) if cut else ()
        for found in itertools.chain(poolings, _convolutions(out, inputs, tracked, plain)):
            if _holds(found, steps[::-1], tracked):
                return found._replace(steps=steps[::-1])
    return None


@functools.lru_cache(maxsize=4096)
def _layouts(x: tuple[int, ...], w: tuple[int, ...], out: tuple[int, ...]) -> list[Layout]:
    """Those of the usual orders of axes that fit these shapes, but for i and j."""
    found = []
    for slid, of_x, of_w in itertools.product(("ij", "i"), _OF_INPUTS, _OF_FILTERS):
        of_x, of_w = of_x.replace("_", slid), of_w.replace("_", slid)
        n, f = "n" * ("n" in of_x), "f" * ("f" in of_w)
        for of_out in dict.fromkeys((n + f + slid, n + slid + f)):
            layout = Layout(of_x, of_w, of_out)
            if list(map(len, layout)) == [len(x), len(w), len(out)]:
                pairs = zip("".join(layout), (*x, *w, *out), strict=True)
                sizes = {pair for pair in pairs if pair[0] not in slid}
                is_fit = ("c" in of_x) == ("c" in of_w) and len(dict(sizes)) == len(sizes)
                found += [layout] * is_fit
    return found


def _is_unnamed_array(x: Node, graph: Graph) -> bool:
    is_data = not x.requires_grad and x not in graph.names and x not in graph.pieces
    return is_data and np.size(x.data) > 1 and x.data.dtype.kind == "f"


def _convolutions(
    out: Node, inputs: Sequence[Any], tracked: Sequence[Node], plain: Sequence[Any]
) -> Iterator[Found]:
    """Each tracked source has a part, as the input, the filters or the bias."""
    shape, count = shape_of(out.data), len(tracked)
    for x, w in itertools.product(inputs, [*tracked, *plain]):
        rest = [y for y in tracked if y is not x and y is not w]
        if x is w or len(rest) > 1 or len(rest) == count:
            continue
        given, size = (shape_of(y.data if isinstance(y, Node) else y) for y in (x, w))
        for layout in _layouts(given, size, shape):
            count_of_filters = size[layout.w.index("f")] if "f" in layout.w else 1
            if any(np.size(bias.data) not in (1, count_of_filters) for bias in rest):
                continue
            axes = zip((given, size, shape), layout, strict=True)
            n, k, m = ([own[i] for i in layout.slid(letters)] for own, letters in axes)
            for stride, pad in _geometries(n, k, m) if min(max(k), max(m)) > 1 else ():
                geometry = layout, (stride,) * len(k), [(pad, pad)] * len(k), (1,) * len(k)
                yield Found("convolution", partial(convolution, geometry), [x, w, *rest])


def _geometries(
    given: Sequence[int], size: Sequence[int], found: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Each stride and padding with which windows of this `size` come to so many places."""
    for pad, stride in itertools.product(range(min(size)), range(1, _LONGEST_STRIDE + 1)):
        axes = zip(given, size, found, strict=True)
        if all(n + 2 * pad >= k and (n + 2 * pad - k) // stride + 1 == m for n, k, m in axes):
            yield stride, pad


def _poolings(out: Node, tracked: Sequence[Node], steps: Sequence[Node]) -> Iterator[Found]:
    x, *others = tracked
    given, shape = shape_of(x.data), shape_of(out.data)
    axes = tuple(i for i, (n, m) in enumerate(zip(given, shape, strict=False)) if n != m)
    if others or len(given) != len(shape) or len(axes) not in (1, 2):
        return
    n, m = [given[i] for i in axes], [shape[i] for i in axes]
    how = "max" if any(step.op.name == "max" for step in steps) else "mean"
    for k in range(2, min(*n, 2 * _LONGEST_STRIDE) + 1) if max(m) > 1 else ():
        for stride in (stride for stride, pad in _geometries(n, [k] * len(n), m) if not pad):
            make = partial(pooling, how, axes, (k,) * len(n), (stride,) * len(n))
            yield Found(f"{how} pooling", make, [x])
