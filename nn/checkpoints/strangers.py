"""Short texts for a library's object, such as a scaler, which no file can give back."""

import copyreg
import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from numbers import Number
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from autograd_lite import objects

from ..modules.holdings import is_stateful, package_of
from ..modules.search import is_a_service, is_live
from ..modules.state import is_data
from .checkpoint_file import checksum
from .plain import checksum_of

_DEPTH = 12  # how far into a library's object its settings are sought
# A library's attributes that say how it works, and not what it computes.
_OF_NO_ACCOUNT = re.compile(r"__\w+__|.*cache.*|verbose|n_jobs|memory|copy|.*_time_")
_NAMED = (type, FunctionType, MethodType, BuiltinMethodType, np.ufunc, type(np.sum))


def computes(stranger: Any) -> bool:
    """Whether it is known to work on data, as a normalizer or a spline does, and no plot or run."""
    is_numerical = package_of(stranger) in ("numpy", "scipy", "sklearn")
    return is_numerical or any(hasattr(type(stranger), x) for x in ("transform", "__array__"))


def arrays_of(stranger: Any) -> dict[str, Any]:
    """The numbers of one such as a pandas series, a scaler or a pipeline."""

    def is_leaf(part: Any) -> bool:
        return not (part is stranger or hasattr(type(part), "fit") or objects.is_container(part))

    found = objects.walk(stranger, is_leaf, once=True, skip=lambda at, _: str(at.key)[:1] == "_")
    arrays = {path.dotted: x for path, x in found}
    if hasattr(type(stranger), "rvs"):  # a frozen distribution, whose settings are bare numbers
        arrays |= {name: np.asarray(x) for name, x in arrays.items() if isinstance(x, Number)}
    if type(stranger) in (BuiltinMethodType, MethodWrapperType):  # such as `matrix.dot`
        arrays = {"": stranger.__self__}
    if hasattr(type(stranger), "__array__") or type(stranger) is array:
        with suppress(TypeError, ValueError, RuntimeError):
            arrays = {"": np.asarray(stranger)}
    return {name: x for name, x in arrays.items() if type(x) is np.ndarray and is_data(x)}


def traits_of(stranger: Any, name: str) -> dict[str, str]:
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
            found[path.dotted] = described(part)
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
    if kind is BuiltinMethodType and not isinstance(thing.__self__, ModuleType):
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


def described(part: Any) -> str:
    """A text goes by its checksum, since it may be a path or a password."""
    if part is None or isinstance(part, Number):
        return str(part)
    if is_data(part) or isinstance(part, bytes | bytearray):
        kind = "an array" if type(part) is np.ndarray else f"a {type(part).__name__}"
        if type(part) is np.ndarray and part.dtype.names:
            return f"{kind} with checksum {checksum({}, _storable(part))}"
        return f"{kind} with checksum {checksum_of(part)}"
    name = getattr(part, "__name__", None) if isinstance(part, _NAMED) else None
    return name or f"a {type(part).__name__}"
