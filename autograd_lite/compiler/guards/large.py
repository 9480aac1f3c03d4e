"""A large container is guarded as it is read: a call pays only for the items that it uses."""

from __future__ import annotations

import functools
import operator
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from itertools import islice
from typing import Any, NoReturn

from ...objects import MISSING
from ...tracing.reach import safe
from ...tracing.reach.survey import MANY, StandIn
from ...tracing.tracer import giving_up

_FEW_ITEMS = 16  # such a container is cheap, and each item may be large by itself
_INERT_ITEMS_PER_CHECK = 16  # a run of them is compared in one call
_OPERATORS = (
    *("getitem", "setitem", "delitem", "contains", "iter", "reversed", "repr", "hash"),
    *("eq", "ne", "lt", "le", "gt", "ge", "add", "iadd", "mul", "rmul", "imul", "or", "ror", "ior"),
)


def is_large(thing: Any, is_inert: Callable[[Any], bool]) -> bool:
    """Whether to guard all the items of `thing` would take `MANY` checks."""
    if type(thing) not in _LAZY or len(thing) <= _FEW_ITEMS:
        return False
    checks, unseen = 0, [thing]
    while unseen and checks <= MANY:
        if type(part := unseen.pop()) in _LAZY:
            items = list(islice(part.values() if isinstance(part, dict) else part, MANY))
            is_flat = not isinstance(part, dict) and all(map(is_inert, items))
            checks += len(part) // _INERT_ITEMS_PER_CHECK if is_flat else len(part)
            unseen += [] if is_flat else items
    return checks > MANY


class Reader:
    """Asks for the items of `real` one by one, until all of them are needed.

    `item` guards one and gives it, or MISSING. `whole` guards all, and gives a container of them.
    """

    def __init__(self, real: Any, item: Callable[[Any], Any], whole: Callable[[], Any]) -> None:
        self._real, self._item, self.whole = real, functools.cache(item), functools.cache(whole)
        base: Any = type(real)
        unread = [_Unread()] * len(real)
        self.stand_in = lazy = base.__new__(_LAZY[base], *([unread] if base is tuple else []))
        if isinstance(real, dict):
            dict.update(lazy, zip(real, unread, strict=False))
        elif base is not tuple:
            base.extend(lazy, unread)
        object.__setattr__(lazy, "reader", self)

    def is_whole(self) -> bool:
        return self.whole.cache_info().currsize > 0

    def length(self) -> int:
        return len(self.whole() if self.is_whole() else self._real)

    def was_bypassed(self) -> bool:
        """C code may add or remove items past the methods, as `heapq` does."""
        base = dict if isinstance(self._real, dict) else type(self._real)
        return bool(base.__len__(self.stand_in) != len(self._real))

    def call(self, method: str, *args: Any, **options: Any) -> Any:
        real = self._real
        key: Any = args[0] if args else slice
        is_mostly_unread = self._item.cache_info().currsize < max(len(real) // 4, MANY)
        if is_mostly_unread and not self.is_whole() and not options:
            if isinstance(real, dict):
                if method in ("__getitem__", "get", "__contains__") and safe.is_plain(key):
                    if (item := self._item(key)) is not MISSING:
                        return getattr({key: item}, method)(*args)
                    if method != "__getitem__":
                        return getattr({}, method)(*args)
            elif method == "__getitem__" and safe.is_plain(key):
                return self._item(range(len(real))[operator.index(key)])
            elif method == "__getitem__" and type(key) is slice and type(real) is not deque:
                return type(real)(map(self._item, range(len(real))[key]))
        return getattr(self.whole(), method)(*args, **options)


class _Unread:
    """Fills a lazy container, so that C code which reads past its methods cannot go unnoticed."""

    def _give_up(self, *args: Any, **options: Any) -> NoReturn:
        raise giving_up("which items of a large container a library reads")

    __float__ = __index__ = __bool__ = __array__ = __iter__ = __eq__ = __lt__ = __gt__ = _give_up


def _lazy_class(base: Any) -> type:
    def reader_of(lazy: Any) -> Reader:
        return object.__getattribute__(lazy, "reader")  # type: ignore[no-any-return]

    def forwarding(method: str) -> Any:
        def forward(lazy: Any, *args: Any, **options: Any) -> Any:
            args = tuple(reader_of(x).whole() if type(x) is type(lazy) else x for x in args)
            return reader_of(lazy).call(method, *args, **options)

        return forward

    def attribute(lazy: Any, name: str) -> Any:
        if name == "__class__":
            return base
        if callable(getattr(base, name, None)):
            return functools.partial(forwarding(name), lazy)
        if name.startswith("__") and not hasattr(base, name):
            raise AttributeError(name)
        return getattr(reader_of(lazy).whole(), name)

    operators = [name for name in dir(base) if name.strip("_") in _OPERATORS]
    members = {name: forwarding(name) for name in operators if getattr(base, name) is not None}
    members.update(
        __new__=lambda _, *args: base(*args),  # `type(x)(items)` makes an ordinary one
        __getattribute__=attribute,
        __len__=lambda lazy: reader_of(lazy).length(),
        __radd__=lambda lazy, other: other + reader_of(lazy).whole(),
        __contents__=lambda lazy: reader_of(lazy).whole(),
    )
    return type(base.__name__, (base, StandIn), members)


_LAZY = {base: _lazy_class(base) for base in (list, tuple, deque, dict, OrderedDict, defaultdict)}
