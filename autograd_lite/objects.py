"""The one walk over users' objects: what a thing holds, where, and how to make another like it.

`parts` reads one object, and `walk` all that can be reached from it. Neither runs any of the user's
code, such as a property or a `__getitem__`. Transforms see less: `leaves` and `rebuild` open only
containers, which are lists, tuples, dicts, deques, dataclasses and namespaces. To them a complex
array is a container too, of its real and its imaginary part.
"""

from __future__ import annotations

import builtins
import functools
import threading
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, TypeVar

import numpy as np

# The ways of holding a part. A named tuple has items; a function has cells and defaults.
ITEM, MEMBER, ATTRIBUTE, SLOT = "item", "member", "attribute", "slot"
CELL, DEFAULT = "cell", "default"
MISSING = object()  # what is in an empty place

Place = tuple[str, Any]  # a way of holding, and the index, key or name
Parts = dict[Place, Any]
Fact = TypeVar("Fact")
Test = Callable[[Any], bool]

_SEQUENCES, _NESTS = (list, tuple, deque), (list, tuple, dict)
FIXED_MAPPINGS = (MappingProxyType, getattr(builtins, "frozendict", MappingProxyType))
_SETTINGS = (str, FunctionType, np.ufunc)
_BUILT_IN_SLOTS = {
    MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    defaultdict: ("default_factory",),
    property: ("fget", "fset", "fdel"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


def per_class(fact: Callable[[type], Fact]) -> Callable[[type], Fact]:
    """Work out a fact about a class once."""
    return functools.lru_cache(maxsize=1024)(fact)


class Pair:
    """The base of `Complex`: a complex array whose parts are held apart."""

    __slots__ = ("imag", "real")
    real: Any
    imag: Any
    dtype: Any

    def __init__(self, real: Any, imag: Any) -> None:
        object.__setattr__(self, "real", real)
        object.__setattr__(self, "imag", imag)


# `complex` gives it `join(real, imag)`, and `split(z)`, which takes a real z too.
complex_numbers = SimpleNamespace()
_COMPLEX = (Pair, complex, np.complexfloating)


def is_complex(thing: Any) -> bool:
    """Whether `thing` is a complex number or array: Python's, NumPy's or ours."""
    return (
        thing.dtype.kind == "c" if type(thing) is np.ndarray else issubclass(type(thing), _COMPLEX)
    )


class Path:
    """Where the walk met something: in `holder`, which is at `parent`. A root has no parent."""

    __slots__ = ("depth", "holder", "how", "key", "parent")

    def __init__(self, parent: Path | None, holder: Any, how: str, key: Any) -> None:
        self.parent, self.holder, self.how, self.key = parent, holder, how, key
        self.depth: int = 0 if parent is None else parent.depth + 1

    def steps(self) -> list[Path]:
        """The paths from the root's to this one."""
        found = [self]
        while (parent := found[-1].parent) is not None:
            found.append(parent)
        return found[::-1]

    @property
    def dotted(self) -> str:
        """As in a `state_dict`: `layers.0.weight`."""
        root, *steps = self.steps()
        keys = [str(step.key) for step in steps]
        return ".".join([root.key, *keys] if root.key else keys)

    def __str__(self) -> str:
        """As Python spells it: `layers[0].weight`."""
        root, *steps = self.steps()
        text = "".join(spelled(step.holder, (step.how, step.key)) for step in steps)
        return f"{root.key}{text}" if root.key else text.removeprefix(".")


def spelled(holder: Any, place: Place) -> str:
    """What follows the holder's name in the name of a part: `[0]`, `['w']` or `.weight`."""
    how, key = place
    if how not in (ITEM, MEMBER):
        return f".{key}"
    if issubclass(type(holder), tuple) and hasattr(type(holder), "_fields"):
        return f".{holder._fields[key]}"
    if issubclass(type(holder), np.ndarray):
        return f"[{', '.join(map(str, np.unravel_index(key, holder.shape))) or '()'}]"
    return f"[{key!r}]"


@per_class
def native_base(kind: type) -> Any:
    """The class written in C that lays out the instances of `kind`."""
    return next(
        base
        for base in kind.__mro__
        if base in (OrderedDict, defaultdict)
        or type(vars(base).get("__new__")) is BuiltinFunctionType
    )


@per_class
def slots_of(kind: type) -> dict[str, Any]:
    """The descriptor of each slot. The parts of a method or a partial are slots too."""
    return {
        name: member
        for base in reversed(kind.__mro__)
        for name, member in vars(base).items()
        if name in _BUILT_IN_SLOTS.get(base, ())
        or (type(member) is MemberDescriptorType and "__slots__" in vars(base))
    }


def has_attributes(kind: type) -> bool:
    return bool(kind.__dictoffset__) or issubclass(kind, threading.local)


@per_class
def _dict_reader(kind: type) -> Callable[[Any, str], Any] | None:
    if issubclass(kind, threading.local):
        return threading.local.__getattribute__
    is_own = kind.__dictoffset__ and not issubclass(kind, type | ModuleType)
    return object.__getattribute__ if is_own else None


def attributes_of(thing: Any) -> dict[str, Any]:
    """The `__dict__` of `thing` itself, or else an empty dict."""
    try:
        return read(thing, "__dict__") if (read := _dict_reader(type(thing))) else {}
    except AttributeError:  # a class that is written in C may keep it to itself
        return {}


@per_class
def _items_reader(kind: type) -> Callable[[Any], Parts] | None:
    base = native_base(kind)
    if issubclass(kind, (dict, *FIXED_MAPPINGS)):
        return lambda thing: {(ITEM, key): x for key, x in base.items(thing)}
    if issubclass(kind, (*_SEQUENCES, set, frozenset)):
        how = ITEM if issubclass(kind, _SEQUENCES) else MEMBER
        return lambda thing: {(how, i): x for i, x in enumerate(base.__iter__(thing))}
    if issubclass(kind, np.ndarray):
        return lambda thing: parts([*np.asarray(thing).flat] if thing.dtype == object else [])
    return _variables if kind is FunctionType else None


def _variables(function: FunctionType) -> Parts:
    found: Parts = {}
    for name, cell in cells_of(function).items():
        with suppress(ValueError):  # it is empty
            found[CELL, name] = cell.cell_contents
    defaults = zip(_with_defaults(function), function.__defaults__ or (), strict=False)
    named = (*defaults, *(function.__kwdefaults__ or {}).items())
    return found | {(DEFAULT, name): x for name, x in named}


def parts(thing: Any) -> Parts:
    """All that `thing` holds directly, by place. Classes and Python's modules hold nothing."""
    if type(thing) is list or type(thing) is tuple:
        return {(ITEM, i): x for i, x in enumerate(thing)}
    if type(thing) is dict:
        return {(ITEM, key): x for key, x in thing.items()}
    if read := _items_reader(type(thing)):
        thing = _contents(thing)
    found = read(thing) if read else {}
    for name, slot in slots_of(type(thing)).items():
        with suppress(AttributeError):  # it is empty
            found[SLOT, name] = slot.__get__(thing)
    if (attributes := attributes_of(thing)) is not thing:  # a dict may be its own `__dict__`
        for name, x in list(attributes.items()):
            found[ATTRIBUTE, name] = x
    return found


def _contents(thing: Any) -> Any:
    """Under `jit` a large container is a stand-in, which fetches its items when they are needed."""
    fetch = vars(type(thing)).get("__contents__")
    return thing if fetch is None else fetch(thing)


def cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _with_defaults(function: FunctionType) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[code.co_argcount - len(function.__defaults__ or ()) : code.co_argcount]


def walk(
    root: Any,
    is_leaf: Test | None = None,
    name: str = "",
    *,
    once: bool = False,
    nearest_first: bool = False,
    skip: Callable[[Path, Any], bool] | None = None,
    read: Callable[[Any], Parts] = parts,
) -> Iterator[tuple[Path, Any]]:
    """`root`, which is called `name`, and all that it holds, each holder before its parts.

    A leaf is given and not opened. What `skip` picks is neither. A shared thing is given at every
    path that does not pass through itself, but with `once` it is opened only at the first.
    `nearest_first` implies `once`, and goes breadth first: the first path is a shortest one.
    """
    once = once or nearest_first
    pending = deque([(Path(None, None, ATTRIBUTE, name), root)])
    opened: dict[int, Any] = {}  # with `once` all so far, and otherwise those above this path
    while pending:
        path, thing = met = pending.popleft()
        while not once and len(opened) > path.depth:
            opened.popitem()
        if ((is_open := id(thing) in opened) and not once) or (skip and skip(path, thing)):
            continue
        yield met
        if not (is_open or (is_leaf and is_leaf(thing))):
            opened[id(thing)] = thing
            inner = [(Path(path, thing, how, key), x) for (how, key), x in read(thing).items()]
            if nearest_first:
                pending.extend(inner)
            else:
                pending.extendleft(reversed(inner))


def put(holder: Any, place: Place, part: Any) -> None:
    """Store `part` in `holder` itself, even if that is a frozen dataclass."""
    how, key = place
    if part is MISSING and how == ATTRIBUTE:
        attributes_of(holder).pop(key, None)
    elif part is MISSING and how == SLOT:
        slots_of(type(holder))[key].__delete__(holder)
    elif part is MISSING and how == CELL:
        del cells_of(holder)[key].cell_contents
    elif part is MISSING:  # items go by `refill`
        pass
    elif how == ATTRIBUTE:
        attributes_of(holder)[key] = part
    elif how == SLOT:
        slots_of(type(holder))[key].__set__(holder, part)
    elif how == CELL:
        cells_of(holder)[key].cell_contents = part
    elif how == DEFAULT and key in (holder.__kwdefaults__ or ()):
        holder.__kwdefaults__[key] = part
    elif how == DEFAULT:
        defaults = dict(zip(_with_defaults(holder), holder.__defaults__, strict=True))
        holder.__defaults__ = tuple((defaults | {key: part}).values())
    elif issubclass(type(holder), np.ndarray):
        holder[np.unravel_index(key, holder.shape)] = part
    elif is_fixed(holder) or how == MEMBER:
        raise TypeError(f"A {type(holder).__name__}'s items cannot be replaced. Use a list.")
    else:
        native_base(type(holder)).__setitem__(holder, key, part)


def is_fixed(thing: Any) -> bool:
    """Whether `thing` gets its parts when it is made, and can never be given others."""
    fixed = (tuple, frozenset, MethodType, property, staticmethod, classmethod, functools.partial)
    return issubclass(type(thing), (*fixed, *FIXED_MAPPINGS))


def holds(thing: Any, held: Parts) -> bool:
    """Whether `thing` still has the very objects that `parts` gave, in the same places."""
    now = parts(thing)
    return list(now) == list(held) and list(map(id, now.values())) == list(map(id, held.values()))


def refill(thing: Any, held: Parts) -> None:
    """Change `thing` itself, so that `parts(thing)` gives `held`."""
    base, now = native_base(type(thing)), parts(thing)
    items = {key: x for (how, key), x in held.items() if how in (ITEM, MEMBER)}
    if issubclass(base, dict | list | deque | set):
        base.clear(thing)
        if issubclass(base, dict):
            now = {place: x for place, x in now.items() if place[0] != ITEM}
        else:
            (base.update if base is set else base.extend)(thing, items.values())
            now |= {place: x for place, x in held.items() if place[0] in (ITEM, MEMBER)}
    for place in now.keys() - held.keys():
        put(thing, place, MISSING)
    for place, part in held.items():
        if place not in now or now[place] is not part:
            put(thing, place, part)


def blank(thing: Any) -> Any:
    """A new object of the same class for `refill` to fill. No `__init__` is run."""
    kind, base = type(thing), native_base(type(thing))
    if kind is FunctionType:
        new = function_like(thing, thing.__globals__, [CellType() for _ in cells_of(thing)])
        new.__kwdefaults__ = thing.__kwdefaults__ and dict(thing.__kwdefaults__)
        return new
    if base is np.ndarray:
        return np.empty(thing.shape, object).view(kind)
    new = base.__new__(kind)
    if base is deque:
        deque.__init__(new, (), thing.maxlen)
    elif attributes_of(thing) is thing:
        object.__setattr__(new, "__dict__", new)
    return new


def function_like(function: Any, variables: dict[str, Any], cells: list[CellType]) -> FunctionType:
    """A copy with these global variables and these cells."""
    new = FunctionType(function.__code__, variables, None, function.__defaults__, tuple(cells))
    for name in ("__module__", "__name__", "__qualname__", "__doc__", "__kwdefaults__"):
        setattr(new, name, getattr(function, name))
    vars(new).update(vars(function))
    return new


def like(thing: Any, held: Parts) -> Any:
    """A new object of the same class as `thing`, which holds `held`."""
    if type(thing) is list or type(thing) is tuple:
        return type(thing)(held.values())
    if type(thing) is dict:
        return {key: x for (_, key), x in held.items()}
    thing = _contents(thing)
    kind, base = type(thing), native_base(type(thing))
    items = {key: x for (how, key), x in held.items() if how in (ITEM, MEMBER)}
    if kind is dict or kind in FIXED_MAPPINGS:
        return kind(items)
    if not is_fixed(thing):
        new = blank(thing)
    elif base in (tuple, frozenset):
        new = base.__new__(kind, items.values())
    elif base is functools.partial:
        new = base.__new__(kind, thing.func)
        new.__setstate__((*(held[SLOT, name] for name in _BUILT_IN_SLOTS[base]), None))
    else:
        new = kind(*(held[SLOT, name] for name in _BUILT_IN_SLOTS[base]))
    refill(new, held)
    return new


@per_class
def _is_container_class(kind: type) -> bool:
    containers = (*_SEQUENCES, dict, SimpleNamespace, Pair)
    # A dataclass that can be called is a model or a function, and not a record of numbers.
    is_record = hasattr(kind, "__dataclass_fields__") and "__call__" not in dir(kind)
    return issubclass(kind, containers) or is_record


def is_container(thing: Any) -> bool:
    """Whether transforms open `thing`."""
    return _is_container_class(type(thing))


@per_class
def _is_leaf_class(kind: type) -> bool:
    return not (_is_container_class(kind) or issubclass(kind, _COMPLEX))


def _is_leaf(thing: Any) -> bool:
    return thing.dtype.kind != "c" if type(thing) is np.ndarray else _is_leaf_class(type(thing))


def branches(container: Any) -> Parts:
    """The parts of a container that transforms look at.

    The rest is passed on as it is: a `defaultdict`'s factory, a dataclass's name or activation.
    """
    if type(container) in _NESTS:
        return parts(container)
    if is_complex(container):
        return {(SLOT, "real"): container.real, (SLOT, "imag"): container.imag}
    if issubclass(type(container), (*_SEQUENCES, dict)):
        return {place: x for place, x in parts(container).items() if place[0] == ITEM}
    return {place: x for place, x in parts(container).items() if type(x) not in _SETTINGS}


def named_leaves(tree: Any, name: str = "") -> list[tuple[Path, Any]]:
    """Each of `leaves(tree)` with its path, if the tree were called `name`."""
    found = walk(tree, _is_leaf, name, read=branches)
    return [(path, x) for path, x in found if x is not None and _is_leaf(x)]


def leaf_names(tree: Any, name: str) -> list[str]:
    """How Python would spell each of those paths."""
    return [str(path) for path, _ in named_leaves(tree, name)]


def _leaves_of_nest(tree: Any, depth: int = 4) -> list[Any] | None:
    """The quick way through a few levels of lists, tuples and dicts, or None for anything else."""
    if type(tree) not in _NESTS:
        return ([] if tree is None else [tree]) if _is_leaf(tree) else None
    found = []
    for part in tree.values() if type(tree) is dict else tree:
        if not depth or (inner := _leaves_of_nest(part, depth - 1)) is None:
            return None
        found += inner
    return found


def leaves(tree: Any) -> list[Any]:
    """Everything in `tree` that is not a container, in order. None holds nothing."""
    found = _leaves_of_nest(tree)
    return [leaf for _, leaf in named_leaves(tree)] if found is None else found


def rebuild(tree: Any, new_leaves: Iterable[Any]) -> Any:
    """New containers, shaped like `tree`, that hold `new_leaves`."""
    remaining = iter(new_leaves)
    if _is_leaf(tree):
        return None if tree is None else next(remaining)
    above = {id(tree): tree}  # the containers being rebuilt, or their copies if a cycle needs them
    pending: list[tuple[Any, Iterator[tuple[Place, Any]], Parts, Any]]
    pending = [(tree, iter(branches(tree).items()), {}, None)]
    while True:
        container, unread, held, own_place = pending[-1]
        for place, part in unread:
            if _is_leaf(part):
                held[place] = None if part is None else next(remaining)
            elif id(part) not in above:
                above[id(part)] = part
                pending.append((part, iter(branches(part).items()), {}, place))
                break
            elif is_fixed(part):
                raise ValueError("A tuple that holds itself cannot be rebuilt. Use a list.")
            else:
                if above[id(part)] is part:
                    above[id(part)] = blank(part)
                held[place] = above[id(part)]
        else:
            pending.pop()
            if (new := above.pop(id(container))) is not container:
                refill(new, parts(container) | held)
            elif is_complex(container):
                new = complex_numbers.join(*held.values())
            else:
                new = like(
                    container, held if type(container) in _NESTS else parts(container) | held
                )
            if not pending:
                return new
            pending[-1][2][own_place] = new


def matching_leaves(tree: Any, other: Any, role: str) -> list[Any]:
    """What `other` holds at each leaf of `tree`. A list may stand for an array or a tuple."""
    found = []
    matches: dict[Path, Parts] = {}
    for path, ours in walk(tree, _is_leaf, read=branches):
        theirs = other if path.parent is None else matches[path.parent][path.how, path.key]
        if not _is_leaf(ours):
            matches[path] = _matching_parts(ours, theirs, role)
        elif ours is not None:
            found.append(theirs)
    return found


def _matching_parts(ours: Any, theirs: Any, role: str) -> Parts:
    if is_complex(ours):
        return dict(zip(branches(ours), complex_numbers.split(theirs), strict=True))
    if isinstance(ours, _SEQUENCES):
        is_row = getattr(theirs, "shape", isinstance(theirs, _SEQUENCES))
        held = parts(list(theirs)) if is_row else None
        wanted = f"list or tuple of length {len(ours)}"
    elif isinstance(ours, dict):
        held = branches(theirs) if isinstance(theirs, dict) else None
        wanted = f"dict with the keys {list(ours)}"
    else:
        held, wanted = branches(theirs), f"{type(ours).__name__} with the same fields"
    if held is None or held.keys() != branches(ours).keys():
        raise ValueError(f"The {role} must be a {wanted}.")
    return held
