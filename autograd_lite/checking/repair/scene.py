"""What is at hand at one statement: its expressions' values, and what could stand in for them."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from ... import objects
from .bench import Visit
from .flow import names_in, own_parts, targets_of
from .hook import Hook, Runaway
from .owners import is_arithmetic, is_formula
from .sites import INDICES, OTHER, REAL, UNKNOWN, WHOLE, Site, Thing
from .source import Source, bracketed

_PHRASES = (ast.BinOp, ast.Subscript, ast.Call, ast.Compare, ast.Slice, ast.Attribute)


@lru_cache(maxsize=4096)
def _compiled(text: str) -> CodeType:
    return compile(f"({bracketed(text)})", "<repair>", "eval", dont_inherit=True)


class Phrases:
    """What the person writes anywhere. A right expression often stands in the forward pass."""

    def __init__(self, sources: Sequence[Source]) -> None:
        found = [(x[node], node) for x in sources for node in x.expressions]
        self.functions = {x.function for x in sources}
        self.numbers = [text for text, x in found if type(getattr(x, "value", None)) is float]
        self.expressions = {
            text: x
            for text, x in found
            if isinstance(x, _PHRASES) and len(text) < 90 and "\n" not in text and is_arithmetic(x)
        }
        sums = ((x, node) for x in sources for node in x.expressions if isinstance(node, ast.BinOp))
        self._uses = {(type(y.op), x[side]) for x, y in sums for side in (y.left, y.right)}

    def is_usual(self, thing: Thing, *operators: type) -> bool:
        """Whether they have it beside one of these operators, as in `i * stride`."""
        return any((operator, thing.text) in self._uses for operator in operators)


class Scene:
    """The values are those of a late turn, since a loop's first has many zeros."""

    def __init__(self, visit: Visit, phrases: Phrases, hook: Hook) -> None:
        self.source, self.turns, self.variables = visit.source, visit.turns, visit.scopes[-1]
        self.visit, self.phrases, self._hook = visit, phrases, hook
        self._things, self._sites = dict[str, Thing](), dict[Any, Site]()
        namespace, read = self.source.function.__globals__, names_in(self.source.tree) | {"np"}
        self._globals = {k: x for k, x in namespace.items() if k in read or type(x) is FunctionType}
        self._globals |= dict.fromkeys(("print", "input", "open"))  # only values are wanted here
        self.np = next((name for name, x in namespace.items() if x is np), "np")
        self.scope = {self.np: np} | self._globals | self.variables
        self.quote = max("'\"", key=lambda mark: self.source.text.count(f"[{mark}"))  # for keys
        self._loops = [x for x in self.source.ancestors(visit.statement) if isinstance(x, ast.For)]
        self._nodes = [x for part in own_parts(visit.statement) for x in ast.walk(part)]
        inner: list[Any] = [x for x in self._nodes if isinstance(x, ast.comprehension)]
        for loop in inner:  # its variables are taken at its last turn too
            pairs = ", ".join(f"{name!r}: {name}" for name in names_in(loop.target))
            turn = f"for {self.source[loop.target]} in {self.source[loop.iter]}"
            if (last := self.evaluate(f"[{{{pairs}}} {turn}][-1]")) is not UNKNOWN:
                self.variables, self.scope = self.variables | last, self.scope | last
        self.counters = names_in(*(loop.target for loop in (*self._loops, *inner)))
        self.mentioned = names_in(*own_parts(visit.statement))
        self.is_seen_whole = self.turns == 1 and not inner

    def at_first_turn(self) -> "Scene":
        first = self.visit._replace(scopes=self.visit.scopes[:1])
        return self if self.turns == 1 else Scene(first, self.phrases, self._hook)

    def evaluate(self, text: str) -> Any:
        self._hook.begin()
        try:
            return eval(_compiled(text), self.scope)
        except (Exception, Runaway):
            return UNKNOWN

    def thing(self, text: str) -> Thing:
        if text not in self._things:
            self._things[text] = Thing(text, self.evaluate(text))
        return self._things[text]

    def site(self, node: Any) -> Any:
        """The site of a node, or those of a list of them. Anything else stays as it is."""
        if hasattr(node, "lineno") and node not in self._sites:
            self._sites[node] = Site(self, node)
        elif isinstance(node, ast.comprehension):
            return self.site(self.source.parents[node])
        return list(map(self.site, node)) if isinstance(node, list) else self._sites.get(node, node)

    @property
    def statement(self) -> Any:
        return self.site(self.visit.statement)

    @cached_property
    def sites(self) -> list[Site]:
        """The expressions that are read, outermost first, less the names of what is called."""
        skipped = {y for x in self._nodes if isinstance(x, ast.JoinedStr) for y in ast.walk(x)}
        skipped.update(x.func for x in self._nodes if isinstance(x, ast.Call))
        read = (x for x in self._nodes if not isinstance(getattr(x, "ctx", None), ast.Store))
        own = (x for x in read if isinstance(x, ast.expr) and not isinstance(x, ast.Starred))
        return [self.site(x) for x in own if x not in skipped]

    def axis(self, axis: Any, ndim: int) -> Any:
        """The last axis is -1 for a person who writes it so."""
        return -1 if axis == ndim - 1 and (ndim > 2 or "axis=-1" in self.source.text) else axis

    @cached_property
    def things(self) -> list[Thing]:
        """A variable that the function never reads is the likeliest to be missing somewhere."""
        names = (x for x in self.source.expressions if isinstance(x, ast.Name))
        read = {x.id for x in names if isinstance(x.ctx, ast.Load)}
        loops = [x for x in self.source.statements if isinstance(x, ast.For)]
        left_over = names_in(*(x.target for x in loops)) - self.counters  # from loops that ended
        found = [
            Thing(name, x, 0.0 if name in read else -0.5)
            for name, x in self.variables.items()
            if name.isidentifier() and name != "_" and name not in left_over
        ]
        found += [Thing(name, x, 0.3) for name, x in self._globals.items()]
        known = {id(x.data) for x in found if isinstance(x.data, np.ndarray)}
        found += [*(x for x in self._members() if id(x.data) not in known), *self._elements()]
        texts = {x.text.replace('"', "'") for x in found}
        for text, node in self.phrases.expressions.items():
            if isinstance(node, ast.Subscript) and text.replace('"', "'") not in texts:
                found.append(Thing(text, self.thing(text).data, 0.2))
        usable = (x for x in found if x.sort != OTHER)
        return [x for x in usable if x.sort != WHOLE or self._hook.allows(x.data)]

    def _elements(self) -> Iterator[Thing]:
        """This turn's part of each argument, such as `dout[i, j]`."""
        counters = [self.source[x] for loop in self._loops[::-1] for x in targets_of(loop)]
        for name in (x.arg for x in self.source.tree.args.args):
            own = counters[: self.thing(name).ndim]
            parts = (self.thing(f"{name}[{key}]") for key in sorted({*own, ", ".join(own)}))
            yield from (Thing(x.text, x.data, 0.3) for x in parts if np.isscalar(x.data))

    def _members(self) -> Iterator[Thing]:
        pending = list(self.variables.items())
        for depth in (0.1, 0.5):
            holders, pending = pending, []
            for name, holder in (x for x in holders if not isinstance(x[1], FunctionType)):
                for place, x in held.items() if len(held := objects.parts(holder)) < 30 else ():
                    is_named = isinstance(place[1], str) or hasattr(type(holder), "_fields")
                    if is_named or (type(holder) is tuple and isinstance(x, np.ndarray | float)):
                        text = name + objects.spelled(holder, place).replace("'", self.quote)
                        pending.append((text, x))
                        yield Thing(text, x, depth + 0.4 * (not is_named))

    def of_sort(self, sort: str) -> list[Thing]:
        return [x for x in self.things if x.sort == sort]

    @cached_property
    def settings(self) -> list[Thing]:
        return [x for x in self.of_sort(REAL) if not x.shape]

    @cached_property
    def labels(self) -> list[Thing]:
        return self.of_sort(INDICES)

    @cached_property
    def lengths(self) -> list[Thing]:
        return [x for x in self.of_sort(WHOLE) if x.text not in self.counters and x.data > 0]

    @cached_property
    def sizes(self) -> list[Thing]:
        """Whole numbers that could be the count in a mean."""
        found, named = list(self.lengths), Counter(x.data for x in self.lengths)
        arrays = [x for x in self.things if x.shape and "[" not in x.text]
        for x in sorted(arrays, key=lambda x: x.text not in self.mentioned):
            lengths = {f"{x}.shape[{axis}]": n for axis, n in enumerate(x.shape)}
            for text, n in (lengths | {f"{x}.size": x.data.size}).items():
                if n > 1 and named[n] < 3:
                    found.append(Thing(text, n, 0.3 + 0.7 * named[n]))
                    named[n] += 1
        return found

    @cached_property
    def helpers(self) -> list[str]:
        """The person's own functions of one array, such as `sigmoid_prime`."""
        members = vars(type(self.variables.get("self"))).items()
        methods = {f"self.{name}": getattr(x, "__func__", x) for name, x in members}
        return [
            name
            for name, x in (self.scope | methods).items()
            if x is not self.source.function and is_formula(x)
            if x.__code__.co_argcount - len(x.__defaults__ or ()) == 1 + _is_method(x)
        ]


def _is_method(function: Any) -> bool:
    return "self" in function.__code__.co_varnames[:1]
