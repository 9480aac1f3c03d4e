"""What all optimizers share: their state, and the step that applies their formula."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

import autograd_lite as ag
from autograd_lite import engine
from autograd_lite.engine import Cell
from autograd_lite.engine.tally import TALLY_SIZE, Tally
from autograd_lite.handover import Repeated

from ..arguments import Leaf, non_negative
from ..modules.module import clear_gradients
from ..modules.state import fitted, plain_attributes
from .groups import ParamGroup, Params, groups_in
from .regrouping import Operands, in_blocks, is_elementwise, is_large, joined, lot_of

State = tuple[Any, ...]


class _Slot:
    """One parameter, with its step count and the optimizer's state for it."""

    group = 0

    def __init__(self, leaf: Leaf, group: int) -> None:
        self.leaf, self.group = leaf, group
        self.count = Cell(0.0)
        self.state: tuple[Cell, ...] = ()


class _Memory:
    """All that changes from step to step. It is kept apart, since `jit` guards attributes."""

    is_tried = False  # whether an `update` that claims to be elementwise has shown it
    has_penalty = False  # whether SGD or Adam was given a `weight_decay`
    later_rates: tuple[Cell, ...] = ()  # of the groups after the first
    warm_up: Any = None, None, None  # the latest `LambdaLR`'s count, its first rates, and its η₀s

    def __init__(self, groups: list[tuple[Leaf, ...]]) -> None:
        self.slots = [_Slot(leaf, i) for i, leaves in enumerate(groups) for leaf in leaves]
        self.leaves = tuple(slot.leaf for slot in self.slots)
        self.lr = Cell(0.0)
        self.later_rates = tuple(Cell(0.0) for _ in groups[1:])
        self.t: Any = None
        self.__setstate__({})
        self.tally.claim(self.tensors)

    def __getstate__(self) -> dict[str, Any]:
        return {key: x for key, x in vars(self).items() if key not in ("tensors", "tally", "step")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Compiled code stays behind, and is made again as the counts in `repeats` say."""
        self.repeats = Cell(np.zeros(TALLY_SIZE))
        vars(self).update(state)
        self.tensors = [leaf for leaf in self.leaves if isinstance(leaf, ag.Tensor)]
        self.tally, self.step = Tally(self.repeats), Repeated()
        self.tally.resume(self.tensors)

    @property
    def rates(self) -> tuple[Cell, ...]:
        return self.lr, *self.later_rates


class Optimizer(engine.Watched):
    """The base of all optimizers. A subclass writes `update`, and `init_state` if it keeps any.

    If they treat each element alone, `elementwise = True` beside them makes eager steps quicker.
    """

    elementwise = False
    _group_settings: tuple[dict[str, Any], ...] = ()  # those that each group has of its own
    _group = 0
    _optional: tuple[str, ...] = ()

    def __init__(self, params: Params, lr: float) -> None:
        leaves, settings = zip(*groups_in(params, type(self)), strict=True)
        self._memory = _Memory(list(leaves))
        self.lr = lr
        rates = [own.pop("lr", lr) for own in settings]
        if len(settings) > 1 or settings[0]:
            checked = ({key: self._checked(key, x) for key, x in own.items()} for own in settings)
            self._group_settings = tuple(checked)
        set_rates(self, rates)

    @staticmethod
    def _checked(name: str, setting: Any) -> Any:
        return setting

    def _in_group(self, number: int) -> Self:
        """This optimizer as one group sees it: the same memory, with that group's settings."""
        if not self._group_settings:
            return self
        own, view = self._group_settings[number], copy.copy(self)
        if strays := [name for name in own if name != "name" and not hasattr(self, name)]:
            raise TypeError(
                f"A group sets {strays[0]}, but {type(self).__name__} has no attribute of that "
                f"name for it to replace. Keep the argument as self.{strays[0]}."
            )
        vars(view).update(own, _group_settings=(), _group=number)
        return view

    @property
    def param_groups(self) -> list[ParamGroup]:
        """Each group's "params", "lr" and other settings, as in PyTorch."""
        return [ParamGroup(self, number) for number in range(len(self._memory.rates))]

    def init_state(self, theta: Any) -> State:
        """The state for one parameter before its first step."""
        return ()

    def update(self, theta: Any, grad: Any, *state: Any) -> State:
        """The new `(theta, *state)` from the old. It must change neither its arguments nor self."""
        raise NotImplementedError(
            f"{type(self).__name__} needs a method update(self, theta, grad, *state)."
        )

    @property
    def lr(self) -> float:
        """The learning rate η, of the first group. A compiled step uses a new one at once."""
        return self._memory.rates[self._group].get()  # type: ignore[no-any-return]

    @lr.setter
    def lr(self, lr: float) -> None:
        if len(self._group_settings) > 1:
            raise AttributeError(
                "Each group of this optimizer has a rate of its own. Write "
                '`for group in optimizer.param_groups: group["lr"] = ...`.'
            )
        self._memory.rates[self._group].set(_checked_rate(lr))

    @property
    def t(self) -> float:
        """Inside `update`: the number of this step for this parameter, from 1."""
        if self._memory.t is None:
            raise AttributeError("Each parameter has its own step count t: read it inside update.")
        return self._memory.t  # type: ignore[no-any-return]

    def step(self) -> None:
        """Move each parameter that has a gradient. If that fails or is interrupted, none moves."""
        engine.watch(self)
        memory = self._memory
        if engine.is_tracing():
            return self._move()
        if _claims_elementwise(self):
            parts, has_cores = len(memory.slots), memory.tally.is_native()
            memory.step.run(self._move, lambda: alias_of(self)._move, parts, has_cores)
        else:
            self._move()
        memory.tally.end_step(memory.tensors)

    def _move(self) -> None:
        holders: list[Any] = []
        contents: list[Any] = []
        try:
            for number in range(len(self._group_settings) or 1):
                self._in_group(number)._note_moves(holders, contents)
        finally:
            self._memory.t = None
        engine.store_all(holders, contents)

    @np.errstate(all="ignore")
    def _note_moves(self, holders: list[Any], contents: list[Any]) -> None:
        """Add the leaves and cells that this step changes, and what each will hold."""
        may_regroup = self._may_regroup()
        for t, its_holders, members in self._lots(may_regroup):
            self._memory.t, first = t, members[0]
            if len(members) > 1:
                results = joined(self.update, members)
            elif may_regroup and is_large(*first):
                results = [in_blocks(self.update, *first)]
            else:
                results = [self._checked_update(*first)]
            holders += its_holders
            for new in results:
                contents += (t, *new)

    def _lots(self, may_regroup: bool) -> Iterable[tuple[Any, list[Any], list[Operands]]]:
        """The parameters that can step together: their next step count, holders and operands."""
        lots: dict[Any, tuple[Any, list[Any], list[Operands]]] = {}
        for slot in self._memory.slots:
            if slot.group != self._group or (grad := slot.leaf.grad) is None:
                continue
            t, theta = slot.count.get() + 1.0, engine.data_of(slot.leaf)
            key = (t, lot) if may_regroup and (lot := lot_of(theta)) else slot
            _, holders, members = lots.get(key) or lots.setdefault(key, (t, [], []))
            holders += slot.count, slot.leaf
            operands = [theta, grad]
            for cell in slot.state or self._start(slot):
                holders.append(cell)
                operands.append(cell.get())
            members.append(operands)
        return lots.values()

    def _may_regroup(self) -> bool:
        # The compiler has its own ways, and a rate of 0 would let any formula pass the trial.
        if engine.is_tracing() or not _claims_elementwise(self) or not self.lr:
            return False
        if not self._memory.is_tried:
            self._memory.t = 1.0
            if not is_elementwise(self._checked_update, self._first_state):
                raise TypeError(
                    f"{type(self).__name__} says elementwise = True, but an element's update or "
                    "state depends on the other elements or on the shape. Remove that line."
                )
            self._memory.is_tried = True
        return True

    def zero_grad(self) -> None:
        """Clear each parameter's gradient: to 0.0 on a `Value`, and to None on a `Tensor`."""
        engine.watch(self)
        clear_gradients(self._memory.leaves)

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the settings, the rates, the step counts and each parameter's state."""
        slots, state = self._memory.slots, plain_attributes(self) | rates_by_name(self)
        state["t"] = np.array([slot.count.get() for slot in slots])
        with np.errstate(all="ignore"):
            state["sums"] = np.array([np.sum(engine.data_of(x.leaf), dtype=float) for x in slots])
        if self._memory.later_rates:
            state["groups"] = np.array([slot.group for slot in slots])
        if self._memory.repeats.data.any():
            state["repeats"] = self._memory.repeats.data.copy()
        return state | {name: np.array(cell.get()) for name, cell in self._named_cells().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from `state`. If it does not fit, nothing changes.

        An optimizer knows no names. But once the parameters have the numbers that they had, it
        knows each by its sum, and so their order may differ.
        """
        present = Optimizer.state_dict(self)
        sums, present["repeats"] = present.pop("sums"), np.zeros(TALLY_SIZE)
        if isinstance(state, Mapping):
            state = {"repeats": present["repeats"], **state}
            if np.array_equal(np.sort(saved := state.pop("sums", ())), np.sort(sums)):
                state = rearranged(state, places_among(saved, sums), self)
        state = fitted(state, present, self)
        if not np.array_equal(state.pop("groups", ()), present.get("groups", ())):
            raise ValueError("The state has the parameters in other groups. Group them as it does.")
        set_rates(self, [state.pop("lr"), *state.pop("later_rates", ())])
        for slot, count in zip(self._memory.slots, state.pop("t"), strict=True):
            slot.count.set(count)
        for name, cell in self._named_cells().items():
            cell.set(state.pop(name))
        self._memory.repeats.set(state.pop("repeats"))
        self._memory.tally.resume(self._memory.tensors)
        vars(self).update(state)

    def _named_cells(self) -> dict[str, Cell]:
        return {
            f"state.{i}.{j}": cell
            for i, slot in enumerate(self._memory.slots)
            for j, cell in enumerate(slot.state or self._start(slot))
        }

    def _start(self, slot: _Slot) -> tuple[Cell, ...]:
        """Create the state on first use, when a subclass has set all its attributes."""
        theta, view = engine.data_of(slot.leaf), self._in_group(slot.group)
        if engine.local(slot.count) is slot.count:
            slot.state = tuple(map(Cell, view._first_state(theta)))
        else:  # A recording has captured this optimizer, whose state must outlive it.
            with engine.paused():
                slot.state = tuple(map(Cell, view._first_state(engine.numbers_now(theta))))
        return slot.state

    def _first_state(self, theta: Any) -> State:
        state = self.init_state(theta)
        if not isinstance(state, tuple):
            raise TypeError(
                f"{type(self).__name__}.init_state must return a tuple, but gave a "
                f"{type(state).__name__}. For one array, write `return (array,)`."
            )
        return tuple(
            ag.astype(x, np.result_type(x.dtype, 1.0))
            if getattr(x, "shape", ())
            or (isinstance(x, np.ndarray) and not isinstance(theta, float))
            else engine.as_float(x)
            for x in state
        )

    def _checked_update(self, theta: Any, grad: Any, *state: Any) -> list[Any]:
        """What `update` gives, in the form in which it is stored."""
        stored = old = [theta, *state]
        if isinstance(grad, float):
            # Python's floats raise where IEEE gives infinity or NaN; NumPy's do not.
            grad, *old = (_numpys(x) if x.__class__ is float else x for x in (grad, *old))
        new = self.update(old[0], grad, *old[1:])
        if not isinstance(new, tuple) or len(new) != len(old):
            raise TypeError(
                f"{type(self).__name__}.update must return a tuple of {len(old)}: theta, then one "
                "item for each of init_state's. With no state, write `return (theta,)`."
            )
        taken, results = {id(grad), *map(id, old)}, []
        for before, after in zip(stored, new, strict=True):
            if getattr(after, "shape", ()) != getattr(before, "shape", ()):
                raise ValueError(
                    f"{type(self).__name__}.update turned shape {np.shape(before)} into "
                    f"{np.shape(after)}. Theta and the state keep their shapes: start the state "
                    "with np.zeros_like(theta)."
                )
            if type(after) is np.ndarray and id(after) in taken:
                after = after.copy()  # no two pieces of state share memory
            taken.add(id(after))
            results.append(engine.conformed(after, before))
        return results


def alias_of(optimizer: Optimizer) -> Optimizer:
    """A second object with the very same attributes, which does not keep the first alive."""
    if getattr(optimizer, "__slots__", ()):
        return optimizer  # slots cannot be shared
    alias = object.__new__(type(optimizer))
    alias.__dict__ = vars(optimizer)
    return alias


def leaves_of(optimizer: Optimizer) -> tuple[Leaf, ...]:
    """All that `optimizer` steps, each once."""
    return optimizer._memory.leaves


def cells_of(optimizer: Optimizer) -> list[Cell]:
    """The rates, the step counts and the state of each parameter."""
    memory = optimizer._memory
    counts = [slot.count for slot in memory.slots]
    return [*memory.rates, *counts, memory.repeats, *optimizer._named_cells().values()]


def rearranged(
    state: Mapping[str, Any], order: Sequence[int | None], optimizer: Optimizer
) -> dict[str, Any]:
    """`state` for an `optimizer` whose leaves were at the places `order`. One at None is new."""
    places, moved = {str(old): new for new, old in enumerate(order)}, {}
    for key, item in state.items():
        if key.startswith("state."):
            _, old, rest = key.split(".")
            key = f"state.{places.get(old)}.{rest}"
        elif key in ("t", "groups"):
            item = np.array([0 if place is None else item[place] for place in order])
        moved[key] = item
    fresh = tuple(f"state.{new}." for new, old in enumerate(order) if old is None)
    cells = optimizer._named_cells().items()
    return moved | {key: cell.get() for key, cell in cells if key.startswith(fresh)}


def places_among(saved: Any, present: Any) -> list[int]:
    """Where each item of `present` is in `saved`, which has the same ones."""
    ranks = np.argsort(np.argsort(present, kind="stable"))
    return np.argsort(saved, kind="stable")[ranks].tolist()  # type: ignore[no-any-return]


def rates_by_name(optimizer: Optimizer) -> dict[str, Any]:
    """As the state of an optimizer or of a scheduler holds them."""
    later = [cell.get() for cell in optimizer._memory.later_rates]
    return {"lr": optimizer.lr} | ({"later_rates": np.array(later)} if later else {})


def set_rates(optimizer: Optimizer, rates: Sequence[Any]) -> None:
    """One for each group. If any is refused, none is set."""
    for cell, rate in zip(optimizer._memory.rates, list(map(_checked_rate, rates)), strict=True):
        cell.set(rate)


def _checked_rate(lr: Any) -> Any:
    if engine.is_concrete(lr):
        return non_negative("The learning rate", lr)
    engine.require(
        (lr >= 0) & (lr < math.inf), "The learning rate must be finite and not negative."
    )
    return lr


def _claims_elementwise(optimizer: Optimizer) -> bool:
    """The claim covers the methods beside it and above it, and not those that override them."""
    for holder in (optimizer, *type(optimizer).__mro__):
        names = vars(holder)
        if "elementwise" in names or "update" in names or "init_state" in names:
            return names.get("elementwise") is True
    return False


def _numpys(number: Any) -> Any:
    return np.float64(number) if engine.is_concrete(number) else np.astype(number, np.float64)[()]
