"""The arrays and numbers that a model keeps outside its tensors, as JSON and back."""

import base64
import io
from collections import defaultdict, deque
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from types import FunctionType
from typing import Any

import numpy as np

import autograd_lite as ag
from autograd_lite import objects

from ..arguments import NODES
from ..layers.common import is_a_setting
from ..modules.holdings import SHARED, Held, holdings, is_stateful, lookup
from ..modules.state import CONTAINERS, is_data
from ..runs.history import History
from ..runs.inventory import Inventory
from .checkpoint_file import as_json, checksum

Entry = list[Any]  # the holder's name, the way of holding, the key and the data

_KINDS = {kind.__name__: kind for kind in CONTAINERS}
_TIMES: dict[str, Any] = {"date": date, "datetime": datetime}
_ZONES = (None, UTC)


def is_a_time(part: Any) -> bool:
    """It may be an origin that `forward` counts from, or only the time when the program began."""
    return type(part) in (date, timedelta) or (type(part) is datetime and part.tzinfo in _ZONES)


def encoded(data: Any) -> Any:
    """`data` in JSON's types, from which `decoded` gives it back exactly."""
    if isinstance(data, np.ndarray | np.generic):
        np.save(file := io.BytesIO(), np.asarray(data, order="C"), allow_pickle=False)
        kind = "array" if isinstance(data, np.ndarray) else "scalar"
        return [kind, base64.b64encode(file.getvalue()).decode()]
    if type(data) is complex:
        return ["complex", repr(data)]
    if type(data) is timedelta:
        return ["timedelta", [data.days, data.seconds, data.microseconds]]
    if is_a_time(data):
        return [type(data).__name__, data.isoformat()]
    if type(data) not in CONTAINERS:
        return data
    items = [encoded(x) for x in (data.items() if type(data) is dict else data)]
    if type(data) is deque:
        return ["deque", items, data.maxlen]
    is_set = isinstance(data, set | frozenset)
    return [type(data).__name__, sorted(items, key=str) if is_set else items]


def decoded(text: Any) -> Any:
    if not isinstance(text, list):
        return text
    kind, content, *options = text
    if kind in _KINDS:
        return _KINDS[kind](map(decoded, content), *options)
    if kind == "complex":
        return complex(content)
    if kind == "timedelta":
        return timedelta(*content)
    if kind in _TIMES:
        return _TIMES[kind].fromisoformat(content)
    array = np.load(io.BytesIO(base64.b64decode(content)), allow_pickle=False)
    return array if kind == "array" else array[()]


def checksum_of(data: Any) -> str:
    if isinstance(data, np.ndarray):
        return checksum({"": data})
    return checksum({}, as_json(encoded(data)))


def is_saved(held: Held) -> bool:
    """The user's own data is. Modes, our layers' settings and a helper's text are not."""
    (how, key), is_own = held.place, held.holder is not None and not held.foreign
    if not (is_own and is_data(held.part) and is_data(key)) or how == objects.MEMBER:
        return False
    return (held.is_direct or type(held.part) is not str) and not is_a_setting(held.holder, key)


def of_the_model(held: list[Held]) -> list[Entry]:
    """With the times that it holds, which belong to a library."""
    times = (x for x in held if x.foreign == 1 and is_a_time(x.part) and is_data(x.place[1]))
    own = [*filter(is_saved, held), *(x for x in times if x.place[0] != objects.MEMBER)]
    return list(map(entry, own))


def entry(held: Held) -> Entry:
    how, key = held.place
    holder = held.name.removesuffix(str(key)).removesuffix(".")
    return [holder, how, encoded(key), encoded(held.part)]


def restore(root: Any, entries: Iterable[Entry], run: Inventory | None = None) -> None:
    """Give `root` the data of `entries`. A `run` comes with a model, and says what that reads.

    The user's program may share an array, a dict or a dataclass of settings with a model. So the
    model gets a new one. Any other root is changed in place.
    """
    in_place, same = run is None, set(map(str, of_the_model(run.inside) if run else ()))
    # Finding a place takes as long as its list is, so those that agree are not sought.
    for name, how, key, text in (x for x in entries if str(x) not in same):
        holder, place = lookup(root, name), (how, decoded(key))
        held, own = objects.parts(holder), f"{name}.{place[1]}".removeprefix(".")
        present: Any = held.get(place)
        if place in held:
            # Such as a cache of activations, which the saved model had not filled yet, gives way.
            leaves = objects.leaves(present)
            gives_way = all(is_a_result(x) or is_data(x) or is_a_time(x) for x in leaves)
            if str(encoded(present)) == str(text) if is_data(present) else not gives_way:
                continue
            is_text = {type(text), type(present)} <= {str, type(None)}
            if run and is_text and f"model.{own}" not in run.read_by_forward:
                continue  # such as the folder that this run writes to
        elif how == objects.ITEM and not isinstance(holder, dict):
            continue
        if not _has_room(holder, place, held):
            if run and not run.matters(f"model.{own}"):
                continue
            raise ValueError(
                f"It holds numbers for {own}, for which this model has no place. Build "
                "the model like the one that was saved, or call nn.load with weights_only=True."
            )
        data = decoded(text)
        if in_place and type(present) is type(data) and type(data) in (list, dict, deque, set):
            objects.refill(present, objects.parts(data))
        elif in_place and _can_take(present, data):
            present[...] = data
        else:
            store(root, holder, place, data, in_place)


def make_histories(run: Inventory, entries: list[Entry]) -> None:
    """Put an empty `History` where the file has one that the code can read, and here is none."""
    keys = defaultdict[str, list[Any]](list)
    for name, _, key, _ in (x for x in entries if x[1] == objects.ATTRIBUTE):
        keys[name].append(key)
    for name in (name for name in keys if keys[name] == list(vars(History()))):
        if is_data(lookup(run.model, name)) and run.matters(f"model.{name}"):
            store_at(run.model, name, History())


def _has_room(holder: Any, place: objects.Place, held: objects.Parts) -> bool:
    if isinstance(holder, tuple):  # one that is written in C, as a `struct_time`, cannot be rebuilt
        return place in held and objects.native_base(type(holder)) is tuple
    if place[0] == objects.ATTRIBUTE:
        return objects.has_attributes(type(holder))
    return place in held or (place[0] not in (objects.CELL, objects.DEFAULT) and holder is not None)


def is_a_result(part: Any) -> bool:
    """Whether an operation made this tensor, and no call of `Tensor` or of `Parameter`."""
    if type(part) is not ag.Tensor:
        return False
    return bool(part.inputs) or not (part.requires_grad or part._is_array)


def _can_take(array: Any, data: Any) -> bool:
    if type(array) is not np.ndarray or type(data) is not np.ndarray:
        return False
    return bool(array.flags.writeable and (array.shape, array.dtype) == (data.shape, data.dtype))


def store(root: Any, holder: Any, place: objects.Place, part: Any, in_place: bool = False) -> None:
    """Put `part` in its place, or in a copy of a holder that is fixed or may be shared."""
    is_copied = not in_place and not isinstance(holder, FunctionType) and _is_record(holder)
    if holder is root or not (is_copied or objects.is_fixed(holder)):
        objects.put(holder, (objects.ATTRIBUTE, place[1]) if place[0] == SHARED else place, part)
        return
    new = objects.like(holder, objects.parts(holder) | {place: part})
    while mention := next((x for x in holdings(root) if x.part is holder), None):
        store(root, mention.holder, mention.place, new, in_place)


def store_at(root: Any, name: str, part: Any) -> None:
    """`store` by a dotted name, which may be new to its holder. With no holder, nothing happens."""
    holder_name, _, key = name.rpartition(".")
    if type(root) is dict and name in root:  # a variable
        holder_name, key = "", name
    holder = lookup(root, holder_name)
    if isinstance(holder, NODES) or is_a_setting(holder, key):
        return
    places = [place for place in objects.parts(holder) if str(place[1]) == key]
    if not places and type(holder) is list and key == str(len(holder)):
        holder.append(None)
        places = [(objects.ITEM, int(key))]
    elif isinstance(holder, dict) or objects.has_attributes(type(holder)):
        places.append((objects.ITEM if isinstance(holder, dict) else objects.ATTRIBUTE, key))
    if places:
        store(root, holder, places[0], part)


def _is_record(part: Any, depth: int = 20) -> bool:
    """Whether `part` leads to nothing but data, as a dataclass of settings does."""
    if not depth or is_stateful(part):
        return False
    return all(is_data(x) or _is_record(x, depth - 1) for x in objects.parts(part).values())
