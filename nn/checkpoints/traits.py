"""A description of all that `forward` can read in a model, and that a file does not give back.

Each trait has a name of its own, and counts if both sides have it. So a cache that is not filled
yet, or a setting that a library's next release adds, makes no other model.
"""

import copyreg
import dis
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from numbers import Number
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np

from autograd_lite import engine, objects

from ..modules.holdings import Held, is_stateful, package_of
from ..modules.search import is_a_service, is_live
from ..modules.state import is_data
from ..runs.inventory import Inventory
from . import plain
from .checkpoint_file import as_json, checksum

_DEPTH = 12  # how far into a library's object its settings are sought
# A library's attributes that say how it works, and not what it computes.
_OF_NO_ACCOUNT = re.compile(r"__\w+__|.*cache.*|verbose|n_jobs|memory|copy|.*_time_")
_NAMED = (type, FunctionType, MethodType, BuiltinMethodType, np.ufunc, type(np.sum))
AS_COMPILED = ", as Python {}.{} compiles it,".format(*sys.version_info)


def traits(run: Inventory, strangers: Collection[str]) -> dict[str, str]:
    """The `strangers` hold numbers, and count even if `forward` does not name them."""
    found: dict[str, str] = {}
    for held in run.inside[1:]:
        name, part = f"model.{held.name}", held.part
        if held.foreign > 1 or not (name in strangers or name in run.read_by_forward):
            continue
        if _is_our_variable(held) or plain.is_a_time(part) or held.place[0] == objects.MEMBER:
            continue
        if held.place[1] in run.variables.assigned_attributes and not callable(part):
            continue  # `forward` keeps a result there
        if held.foreign:
            found |= _of_a_librarys(part, name)
        elif part is None or not (is_data(part) or held.nodes or _is_described_elsewhere(part)):
            found[name] = _described(part)
        if type(part) is FunctionType and part.__code__.co_name == "<lambda>":
            found[f"{name}{AS_COMPILED}"] = _formula(part)
    return found


def _is_our_variable(held: Held) -> bool:
    """A transform's own may be others in the next release."""
    is_variable = held.place[0] == objects.CELL
    return is_variable and held.holder.__globals__.get("__name__", "").startswith("autograd_lite.")


def _is_described_elsewhere(part: Any) -> bool:
    """It has a state of its own, or its parts say all."""
    is_nest = isinstance(part, list | tuple | dict) or type(part) is np.ndarray
    return is_nest or is_stateful(part) or isinstance(part, engine.Watched)


def _formula(function: FunctionType) -> str:
    """A lambda has no name to go by. What its variables are called does not count."""
    lines = dis.get_instructions(function)
    words = [x.argrepr for x in lines if re.search("CONST|SMALL_INT|_OP$|UNARY", x.opname)]
    # The text of a code object or of a set is another in each process.
    words = [word for word in words if not word.startswith(("<code", "frozenset"))]
    return f"a formula with checksum {_checksum([*function.__code__.co_names, *words])}"


def _of_a_librarys(stranger: Any, name: str) -> dict[str, str]:
    """Nothing for one that has a live part, as a queue or a writer of logs has."""

    def is_passed_over(path: objects.Path, part: Any) -> bool:
        is_noise = is_stateful(part) or hasattr(type(part), "fast_forward")  # as Sobol's points
        return path.depth > _DEPTH or part is None or is_noise or _is_bookkeeping(path, part)

    found = {}
    walk = objects.walk(stranger, is_data, name, once=True, skip=is_passed_over, read=_contents)
    for path, part in walk:
        if is_live(type(part)):
            return {}
        if not is_a_service(type(part)):
            found[path.dotted] = _described(part)
    return found


def _is_bookkeeping(path: objects.Path, part: Any) -> bool:
    """Such as a cache, a private count or id, or the work space of SciPy's splines."""
    if path.parent is None or path.how in (objects.ITEM, objects.MEMBER):
        return False
    is_count = path.key.startswith("_") and isinstance(part, int)
    is_space = path.key == "_data" and package_of(path.holder) == "scipy"
    return is_count or is_space or bool(_OF_NO_ACCOUNT.fullmatch(path.key))


def _contents(thing: Any) -> objects.Parts:
    """Its attributes, or for one that is written in C, what pickle would build it from."""
    if is_a_service(kind := type(thing)) or isinstance(thing, Iterator | type | Number):
        return {}
    if hasattr(kind, "__array__"):
        with suppress(TypeError, ValueError, RuntimeError):
            labels = {key: getattr(thing, key, None) for key in ("axes", "mask", "categories")}
            return _attributes(values=_storable(np.asarray(thing)), **labels)
    if kind is BuiltinMethodType and not isinstance(thing.__self__, type(sys)):
        return {(objects.SLOT, "__self__"): thing.__self__}
    if not (found := objects.parts(thing)) and not isinstance(thing, (bytes, *_NAMED)):
        with suppress(Exception):
            reduce: Any = copyreg.dispatch_table.get(kind, lambda x: x.__reduce_ex__(2))
            _, arguments, *state = reduce(thing)
            # The rest of such a state may be counters and addresses.
            arrays = (x for x in objects.leaves(state) if type(x) is np.ndarray)
            return _attributes(
                arguments=arguments, state=[x for x in arrays if x.dtype.kind == "f"]
            )
    return {place: x for place, x in found.items() if is_data(place[1])}


def _attributes(**parts: Any) -> objects.Parts:
    return {(objects.ATTRIBUTE, key): x for key, x in parts.items()}


def _storable(array: Any) -> Any:
    """Objects and records go by their text, since their bytes hold addresses or padding."""
    is_text = array.dtype.hasobject or array.dtype.names
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(array.tolist())) if is_text else array


def _described(part: Any) -> str:
    """A text goes by its checksum, since it may be a path or a password."""
    if part is None or isinstance(part, Number):
        return str(part)
    if is_data(part) or isinstance(part, bytes | bytearray):
        kind = "an array" if type(part) is np.ndarray else f"a {type(part).__name__}"
        return f"{kind} with checksum {_checksum(part)}"
    name = getattr(part, "__name__", None) if isinstance(part, _NAMED) else None
    return name or f"a {type(part).__name__}"


def _checksum(data: Any) -> str:
    if type(data) is np.ndarray:
        return checksum({}, _storable(data)) if data.dtype.names else checksum({"": data})
    return checksum({}, as_json(plain.encoded(data)))
