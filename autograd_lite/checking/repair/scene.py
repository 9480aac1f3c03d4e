"""What is at hand at one statement: its expressions' values, and what could stand in for them."""

from __future__ import annotations

import ast
import functools
import opcode
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from ... import objects
from .bench import Visit
from .flow import names_in, own_parts, targets_of
from .limits import Limits, Runaway
from .source import CLOSE, OPEN, Source, Splice, bracketed

UNKNOWN = object()
REAL, WHOLE, INDICES, OTHER = "real", "whole", "indices", "other"


class Change(NamedTuple):
    """The lower its `cost`, the likelier. Changes of one `habit` may be one slip made again."""

    cost: float
    kind: str
    splices: tuple[Splice, ...]
    habit: Any = None


class Thing(NamedTuple):
    """An expression that can be brought in, and what that adds to a change's cost."""

    text: str
    value: Any
    cost: float

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.value)


def sort_of(x: Any) -> str:
    """Masks count as real, since they are multiplied in."""
    if isinstance(x, np.ndarray) and x.ndim:
        return REAL if x.dtype.kind in "fb" else INDICES if x.dtype.kind in "iu" else OTHER
    if isinstance(x, float | np.floating | np.bool_ | np.ndarray):
        return REAL
    return WHOLE if isinstance(x, int | np.integer) and not isinstance(x, bool) else OTHER


def shape_of(x: Any) -> tuple[int, ...]:
    return x.shape if isinstance(x, np.ndarray) else ()


@functools.lru_cache(maxsize=4096)
def fits_in(shape: tuple[int, ...], room: tuple[int, ...]) -> bool:
    pairs = zip(shape[::-1], room[::-1], strict=False)
    return len(shape) <= len(room) and all(n in (1, full) for n, full in pairs)


@functools.lru_cache(maxsize=4096)
def _compiled(text: str) -> CodeType:
    return compile(f"({bracketed(text)})", "<repair>", "eval", dont_inherit=True)


def tokens(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s()]", text)


class Phrases:
    """What the person writes anywhere. A right expression often stands in the forward pass."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.expressions: dict[str, Any] = {}
        self.functions = {x.function for x in sources}
        self.numbers: dict[str, float] = {}
        self.uses: set[tuple[type, str]] = set()  # such as (Mult, "stride")
        for source in sources:
            for node in (x for statement in source.tree.body for x in ast.walk(statement)):
                if isinstance(node, ast.BinOp):
                    self.uses |= {(type(node.op), source[x]) for x in (node.left, node.right)}
                if isinstance(node, ast.Constant) and isinstance(node.value, float):
                    self.numbers[source[node]] = node.value
                kinds = (ast.BinOp, ast.Subscript, ast.Call, ast.Compare, ast.Slice, ast.Attribute)
                if isinstance(node, kinds) and len(text := source[node]) < 90 and "\n" not in text:
                    self.expressions.setdefault(text, node)
        self.expressions = {text: x for text, x in self.expressions.items() if _is_pure(x)}


def _is_pure(node: Any) -> bool:
    """Whether it may be evaluated where the person did not write it."""
    calls = (x.func for x in ast.walk(node) if isinstance(x, ast.Call))
    return all(getattr(x, "attr", getattr(x, "id", "")) in FORMULA for x in calls)


class Scene:
    def __init__(self, visit: Visit, phrases: Phrases, limits: Limits) -> None:
        self.source, self.statement, self.turns = visit.source, visit.statement, visit.turns
        self.visit, self.phrases, self._limits = visit, phrases, limits
        self.variables = visit.scopes[-1]
        namespace = self.source.function.__globals__
        read = names_in(self.source.tree) | {"np"}
        self._globals = {name: namespace[name] for name in read if name in namespace}
        self._globals |= {name: x for name, x in namespace.items() if type(x) is FunctionType}
        self._globals |= dict.fromkeys(("print", "input", "open"))  # only values are wanted here
        self._values: dict[str, Any] = {}
        self.np = next((name for name, x in namespace.items() if x is np), "np")
        self.scope = {self.np: np} | self._globals | self.variables
        self._inner = [
            x
            for part in own_parts(self.statement)
            for x in ast.walk(part)
            if isinstance(x, ast.comprehension)
        ]
        for loop in self._inner:  # its variables are taken at its last turn too
            pairs = ", ".join(f"{name!r}: {name}" for name in names_in(loop.target))
            turn = f"for {self.source[loop.target]} in {self.source[loop.iter]}"
            if (last := self._evaluate(f"[{{{pairs}}} {turn}][-1]")) is not UNKNOWN:
                self.variables = self.variables | last
                self.scope |= last

    def at_first_turn(self) -> Scene:
        if self.turns == 1:
            return self
        first = Scene(self.visit._replace(scopes=self.visit.scopes[:1]), self.phrases, self._limits)
        first.turns = 1
        return first

    def _evaluate(self, text: str) -> Any:
        self._limits.begin()
        try:
            return eval(_compiled(text), self.scope)
        except (Exception, Runaway):
            return UNKNOWN

    def value(self, node: Any) -> Any:
        """At a late turn, since a loop's first has many zeros."""
        if not isinstance(node, str | ast.expr):
            return UNKNOWN
        text = node if isinstance(node, str) else self.source[node]
        if text not in self._values:
            self._values[text] = self._evaluate(text)
        return self._values[text]

    def text(self, node: Any) -> str:
        """As an operand."""
        text = self.source[node]
        return (
            text if isinstance(node, ast.Name | ast.Subscript | ast.Call) else OPEN + text + CLOSE
        )

    def change(self, cost: float, kind: str, node: Any, text: str, habit: Any = None) -> Change:
        """`text` in place of the expression `node`."""
        text = text if isinstance(node, ast.Slice | ast.keyword) else OPEN + text + CLOSE
        return Change(
            cost, kind, (self.source.put(node, text),), habit or (self.source[node], text)
        )

    @cached_property
    def quote(self) -> str:
        """The person's own, for a dict's keys."""
        return max("'\"", key=lambda mark: self.source.text.count(f"[{mark}"))

    def axis(self, axis: Any, ndim: int) -> Any:
        """The last axis is -1 for a person who writes it so."""
        return -1 if axis == ndim - 1 and (ndim > 2 or "axis=-1" in self.source.text) else axis

    def room(self, node: Any) -> tuple[int, ...]:
        """The shape of `node`, or for a number in `np.where` or `a[key] = ...`, that it fills."""
        shape, parent = shape_of(self.value(node)), self.parent(node)
        if shape or self.turns > 1:
            return shape
        if isinstance(parent, ast.Assign | ast.AugAssign):
            target = targets_of(parent)[0]
            return shape_of(self.value(target)) if isinstance(target, ast.Subscript) else ()
        is_choice = getattr(getattr(parent, "func", None), "attr", None) == "where"
        return shape_of(self.value(parent)) if is_choice else ()

    def parent(self, node: Any) -> Any:
        return self.source.parents[node]

    @cached_property
    def nodes(self) -> list[Any]:
        """The expressions that are read, less the names of what is called."""
        found, pending = [], own_parts(self.statement)
        while pending:
            node = pending.pop(0)
            if isinstance(node, ast.JoinedStr):
                continue
            pending += ast.iter_child_nodes(node)
            is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            is_called = getattr(self.parent(node), "func", None) is node
            if isinstance(node, ast.expr) and is_read and not is_called:
                found += [node] * (not isinstance(node, ast.Starred))
        return found

    @cached_property
    def mentioned(self) -> set[str]:
        return names_in(*own_parts(self.statement))

    @cached_property
    def counters(self) -> set[str]:
        """The variables of the loops around the statement."""
        loops = [x for x in self.source.ancestors(self.statement) if isinstance(x, ast.For)]
        return names_in(*(target for loop in loops + self._inner for target in targets_of(loop)))

    @cached_property
    def things(self) -> list[Thing]:
        """A variable that the function never reads is the likeliest to be missing somewhere."""
        reads = Counter(
            x.id
            for x in ast.walk(self.source.tree)
            if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)
        )
        loops = [x for x in self.source.statements if isinstance(x, ast.For)]
        left_over = names_in(*(x.target for x in loops)) - self.counters  # from loops that ended
        found = [
            Thing(name, x, 0.0 if reads[name] else -0.5)
            for name, x in self.variables.items()
            if name.isidentifier() and name != "_" and name not in left_over
        ]
        found += [Thing(name, x, 0.3) for name, x in self._globals.items()]
        known = {id(x.value) for x in found if isinstance(x.value, np.ndarray)}
        found += [x for x in self._members() if id(x.value) not in known]
        found += self._elements()
        texts = {x.text.replace('"', "'") for x in found}
        for text, node in self.phrases.expressions.items():
            if isinstance(node, ast.Subscript) and text.replace('"', "'") not in texts:
                found.append(Thing(text, self.value(text), 0.2))
        return [
            x
            for x in found
            if sort_of(x.value) != OTHER
            and (sort_of(x.value) != WHOLE or self._limits.allows(x.value))
        ]

    def _elements(self) -> Iterator[Thing]:
        """This turn's part of each argument, such as `dout[i, j]`."""
        loops = [x for x in self.source.ancestors(self.statement) if isinstance(x, ast.For)]
        counters = [self.source[x] for loop in loops[::-1] for x in targets_of(loop)]
        for argument in self.source.tree.args.args:
            ndim = len(shape_of(self.variables.get(argument.arg)))
            for key in sorted({*counters[:ndim], ", ".join(counters[:ndim])} - {""}):
                text = f"{argument.arg}[{key}]"
                if np.isscalar(value := self.value(text)):
                    yield Thing(text, value, 0.3)

    def _members(self) -> Iterator[Thing]:
        pending = list(self.variables.items())
        for depth in (0.1, 0.5):
            holders, pending = pending, []
            for name, holder in holders:
                held = (
                    {} if isinstance(holder, np.ndarray | FunctionType) else objects.parts(holder)
                )
                for place, x in held.items() if len(held) < 30 else ():
                    is_named = isinstance(place[1], str) or hasattr(type(holder), "_fields")
                    if is_named or (type(holder) is tuple and isinstance(x, np.ndarray | float)):
                        text = name + objects.spelled(holder, place).replace("'", self.quote)
                        pending.append((text, x))
                        yield Thing(text, x, depth + 0.4 * (not is_named))

    def of_sort(self, sort: str) -> list[Thing]:
        return [x for x in self.things if sort_of(x.value) == sort]

    @cached_property
    def reals(self) -> list[Thing]:
        return self.of_sort(REAL)

    @cached_property
    def wholes(self) -> list[Thing]:
        return self.of_sort(WHOLE)

    @cached_property
    def sizes(self) -> list[Thing]:
        """Whole numbers that could be the count in a mean."""
        found = [x for x in self.wholes if x.text not in self.counters and x.value > 0]
        named = Counter(x.value for x in found)
        arrays = [x for x in self.things if x.shape and "[" not in x.text]
        for x in sorted(arrays, key=lambda x: x.text not in self.mentioned):
            lengths = {f"{x.text}.shape[{axis}]": n for axis, n in enumerate(x.shape)}
            for text, n in (lengths | {f"{x.text}.size": x.value.size}).items():
                if n > 1 and named[n] < 3:
                    found.append(Thing(text, n, 0.3 + 0.7 * named[n]))
                    named[n] += 1
        return found

    @cached_property
    def helpers(self) -> list[str]:
        """The person's own functions of one array, such as `sigmoid_prime`."""
        found = []
        own = self.source.function
        candidates = {name: x for name, x in self.scope.items() if type(x) is FunctionType}
        for name, member in vars(type(self.variables.get("self"))).items():
            candidates[f"self.{name}"] = getattr(member, "__func__", member)
        for name, function in candidates.items():
            if type(function) is FunctionType and function is not own and is_formula(function):
                count = function.__code__.co_argcount - len(function.__defaults__ or ())
                found += [name] * (count - ("self" in function.__code__.co_varnames[:1]) == 1)
        return found


FORMULA = {
    *("np", "numpy", "math", "exp", "log", "log1p", "tanh", "sqrt", "square", "power", "abs"),
    *("maximum", "minimum", "where", "clip", "sum", "max", "mean", "astype", "float", "sign"),
    *("zeros_like", "ones_like", "empty_like", "copy", "shape", "reshape", "ndim", "dtype", "cosh"),
    *("multiply", "divide", "T", "len", "pi", "float64", "array", "asarray", "int"),
    *("dot", "matmul", "outer", "transpose", "arange", "range", "argmax", "var", "std", "sigmoid"),
}


def is_formula(function: FunctionType, depth: int = 3) -> bool:
    """Only what is plainly arithmetic is ever called on our own initiative."""
    code = function.__code__
    others = [function.__globals__.get(name) for name in set(code.co_names) - FORMULA]
    has_loop = not _BACKWARD_JUMPS.isdisjoint(code.co_code[::2])
    return not has_loop and all(
        depth and type(x) is FunctionType and is_formula(x, depth - 1) for x in others
    )


_BACKWARD_JUMPS = {code for name, code in opcode.opmap.items() if "BACKWARD" in name}
