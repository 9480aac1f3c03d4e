"""The pieces of a person's statement with their values, and the changes that are made to them."""

from __future__ import annotations

import ast
import re
from functools import cached_property, lru_cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from .owners import is_arithmetic
from .source import CLOSE, OPEN, Splice

UNKNOWN = object()
REAL, WHOLE, INDICES, OTHER = "real", "whole", "indices", "other"
SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.MatMult: "@", ast.Pow: "**"},
    **{ast.FloorDiv: "//", ast.Mod: "%", ast.BitAnd: "&", ast.BitOr: "|"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}


class Change(NamedTuple):
    """The lower its `cost`, the likelier. Changes of one `habit` may be one slip made again."""

    cost: float
    kind: str
    splices: tuple[Splice, ...]
    habit: Any = None
    site: Site | None = None  # what it replaces whole, if it does

    def dearer(self, extra: float) -> Change:
        return Change(self.cost + extra, *self[1:])

    @property
    def habits(self) -> list[Any]:
        """The very same replacement is a habit too."""
        return [x for x in (self.habit, self.site and (self.site.text, self.splices[0].text)) if x]


class Thing:
    """An expression that can be brought in, and what that adds to a change's `cost`.

    Its `sort` is that of its `data`. Masks count as real, since they are multiplied in.
    """

    def __init__(self, text: str, data: Any, cost: float = 0.0) -> None:
        self.text, self.data, self.cost = text, data, cost
        self.shape: tuple[int, ...] = data.shape if isinstance(data, np.ndarray) else ()
        self.ndim = len(self.shape)
        if self.shape:
            kind = data.dtype.kind
            self.sort = REAL if kind in "fb" else INDICES if kind in "iu" else OTHER
        elif isinstance(data, float | np.floating | np.bool_ | np.ndarray):
            self.sort = REAL
        else:
            self.sort = WHOLE if isinstance(data, np.integer) or type(data) is int else OTHER

    def __str__(self) -> str:
        return self.text


class Site(Thing):
    """A `node` of the statement's tree. Its fields, as `site.left`, are sites too, or else None."""

    def __init__(self, scene: Any, node: Any) -> None:
        self.scene, self.node = scene, node
        self.start, self.end = scene.source.span(node)
        text = scene.source.text[self.start : self.end]
        is_value = isinstance(node, ast.expr) and not isinstance(node, ast.Slice)
        super().__init__(text, scene.thing(text).data if is_value else UNKNOWN)

    def __getattr__(self, field: str) -> Any:
        found = vars(self)[field] = self.scene.site(getattr(self.node, field, None))
        return found

    def __str__(self) -> str:
        """As an operand."""
        return self.text if self.is_a(ast.Name, ast.Subscript, ast.Call) else self._safe(self.text)

    def _safe(self, text: str) -> str:
        return text if self._takes_no_brackets else OPEN + text + CLOSE

    @cached_property
    def _takes_no_brackets(self) -> bool:
        is_key = self.is_a(ast.Tuple) and self.parent.slice is self
        return is_key or self.is_a(ast.Slice, ast.stmt)

    def is_a(self, *kinds: type) -> bool:
        """Of an operation on two operands, its operator counts too: `x.is_a(ast.Add)`."""
        node = self.node
        return isinstance(node, kinds) or (type(node) is ast.BinOp and isinstance(node.op, kinds))

    def put(self, text: str) -> Splice:
        return Splice(self.start, self.end, text)

    def change(self, cost: float, kind: str, text: str, habit: Any = None) -> Change:
        return Change(cost, kind, (self.put(self._safe(text)),), habit, self)

    def is_futile(self, text: str) -> bool:
        """Whether `text` in its place is seen to break what works, or to change nothing."""
        if self.data is UNKNOWN or not self._is_arithmetic:
            return False
        old, new = self.data, self.scene.evaluate(text)
        if self.sort == OTHER or Thing(text, new).sort == OTHER:
            return new is UNKNOWN
        is_same = np.result_type(old) == np.result_type(new) and np.array_equal(old, new)
        is_idle = is_same and self.scene.is_seen_whole and "copy" not in text
        return is_idle or bool(np.isfinite(old).all() and not np.isfinite(new).all())

    @cached_property
    def _is_arithmetic(self) -> bool:
        return is_arithmetic(self.node)

    @cached_property
    def parent(self) -> Any:
        return self.scene.site(self.scene.source.parents[self.node])

    @cached_property
    def around(self) -> list[Site]:
        """What it lies in, as far as its statement."""
        return [] if self.is_a(ast.stmt) else [self.parent, *self.parent.around]

    @cached_property
    def depth(self) -> float:
        """A change to a line's whole value reads better than the same change deep inside it."""
        is_returned = self.is_a(ast.Name) and self.around[-1].is_a(ast.Return)
        return 0.12 * min(len(self.around) - 1, 4) + 0.2 * is_returned

    @property
    def parts(self) -> list[Site]:
        """The items of a tuple, or else itself."""
        return self.elts or [self]

    @property
    def assigned(self) -> Any:
        """The target of an assignment or a loop."""
        return self.targets[-1] if self.targets else self.target

    @property
    def sign(self) -> str:
        op = getattr(self.node, "ops", [getattr(self.node, "op", None)])[0]
        return SIGNS.get(type(op), "") + "=" * self.is_a(ast.Assign, ast.AugAssign)

    @cached_property
    def called(self) -> str | None:
        """The last name of what a call calls."""
        is_plain = self.is_a(ast.Call) and not any(x.is_a(ast.Starred) for x in self.args)
        return self.func.attr or self.func.id if is_plain else None

    @cached_property
    def operands(self) -> list[Site]:
        """Those of `x.sum(0)` are those of `np.sum(x, 0)`."""
        if not self.called:
            return [self.left, self.right] if self.is_a(ast.BinOp) else []
        owner: Any = self.func.value if self.func.attr else None
        is_method = owner and not isinstance(owner.data, ModuleType) and not callable(owner.data)
        return [owner, *self.args] if is_method else list(self.args)

    @property
    def is_name(self) -> bool:
        return self.is_a(ast.Name, ast.Attribute, ast.Subscript)

    @property
    def is_whole_product(self) -> bool:
        """Whether a factor would naturally be added here, and not to something around it."""
        is_inner = self.parent.is_a(ast.Subscript, ast.Mult, ast.Div, ast.UnaryOp, ast.Compare)
        return not (is_inner or self.is_a(ast.Constant) or (self.id and self.parent.attr))

    @property
    def is_index(self) -> bool:
        """Whether a whole number goes into an index or a shape, and not into real arithmetic."""
        for outer in self.around:
            if outer.is_a(ast.Subscript, ast.Slice, ast.Tuple, ast.For) or outer.sort == REAL:
                return outer.is_a(ast.Subscript, ast.Slice, ast.Tuple, ast.For)
        return bool(self.scene.counters)

    @property
    def untransposed(self) -> Any:
        if self.called == "transpose" and len(self.operands) == 1:
            return self.operands[0]
        return self.value if self.attr == "T" else self


@lru_cache(maxsize=4096)
def tokens(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s()]", text)
