"""What flows into a program: live data, and stand-ins for the nodes and cells that hold some."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .. import objects
from ..engine.markers import Marker
from ..engine.modes import paused
from ..engine.state import Cell
from ..engine.tensors import Tensor
from ..engine.variable import Variable
from ..tracing import Step
from ..tracing.live import Live
from ..tracing.tracer import Borrowed, Tracer, refusal
from .guards.source import Source, listed

OUTSIDE = Marker(
    "outside",
    lambda: refusal(
        "jit cannot differentiate through a node that was computed outside the function. Compute "
        "it inside, or pass node.detach() to treat it as a constant."
    ),
)


class Slot(NamedTuple):
    """Where something is in each call: behind the `names`, from the object that `root` spells."""

    root: str
    example: Any = None  # of that object
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join([self.root, *self.names])

    def of(self, name: str) -> Slot:
        return self._replace(names=(*self.names, name))


class Loan(NamedTuple):
    """A node or a cell from outside. `before` holds the fields of its stand-in, as they began."""

    borrowed: Borrowed
    place: Slot
    before: dict[str, Any]


class Inputs:
    def __init__(self, tracer: Tracer, source: Source) -> None:
        self.tracer = tracer
        self.source = source
        self.fetches: dict[Step, Slot] = {}
        self.layouts: dict[Step, list[str]] = {}  # guards, which native code has as well
        self.loans: dict[int, Loan] = {}
        self._passed: dict[int, str] = {}
        self._arrays: list[str] = []

    def data(self, data: Any, fetch: str, name: str) -> Any:
        """The stand-in for a number or an array that may be another one in each call."""
        self._check_type(data, fetch, name)
        if objects.is_complex(data):
            if type(data) is np.ndarray:
                self.source.check(f"{fetch}.dtype.kind == 'c'", f"the dtype of {name}")
            parts = (self.data(getattr(data, x), f"{fetch}.{x}", name) for x in ("real", "imag"))
            return objects.rebuild(data, parts)
        is_array, example = isinstance(data, np.ndarray), data
        if is_array:
            example = np.asarray(data, data.dtype.newbyteorder("="))
        is_plain = type(data) in (float, np.ndarray)
        plain = fetch if is_plain else f"{self.source.constant(np.asarray)}({fetch})"
        live = self._live(example, Slot(plain))
        live.shared = True
        if is_array:
            self._check_layout(live.step, data, fetch, name)
            self._arrays.append(fetch)
        return live

    def passed_node(self, node: Variable, fetch: str, name: str) -> Any:
        """The stand-in for an argument, which may be another node in each call."""
        self._check_type(node, fetch, name)
        self._passed[id(node)] = fetch
        borrowed = self._borrow(node, fetch, name)
        if isinstance(node, Tensor):
            self._check_layout(borrowed.step, node, f"{fetch}._node.data", name)
        return borrowed.stand_in

    def captured_state(self, state: Variable | Cell) -> Any:
        """The stand-in for a node or cell that the function reached by itself."""
        if fetch := self._passed.pop(id(state), None):
            known = self.source.constant(state)
            self.source.check(f"{fetch} is {known}", "which of the arguments are also captured")
        if loan := self.loans.get(id(state)):
            return loan.borrowed.stand_in
        name = getattr(state, "label", None) or "a captured node"
        return self._borrow(state, self.source.constant(state), name).stand_in

    def check_aliasing(self, named: Iterable[int], containers: list[str]) -> None:
        """Inputs that were different objects must stay so. `named` are the captured nodes' ids."""
        cause, passed = "which of the inputs are the same object", list(self._passed.values())
        for group in (self._arrays, passed, containers):
            if len(group) == 2:
                self.source.check(f"{group[0]} is not {group[1]}", cause)
            elif len(group) > 2:
                self.source.check(f"len(set(map(id, {listed(group)}))) == {len(group)}", cause)
        if passed:
            captured = self.source.constant(frozenset({*self.loans, *named} - self._passed.keys()))
            self.source.check(f"{captured}.isdisjoint(map(id, {listed(passed)}))", cause)

    def _check_type(self, thing: Any, fetch: str, name: str) -> None:
        kind = self.source.constant(type(thing))
        self.source.check(f"type({fetch}) is {kind}", f"the type of {name}")

    def _check_layout(self, step: Step, array: Any, fetch: str, name: str) -> None:
        dtype, refusing = self.source.constant(array.dtype), self.source.refusing
        self.layouts[step] = [
            refusing(f"{fetch}.shape == {array.shape}", f"the shape of {name}"),
            refusing(
                f"{fetch}.dtype is {dtype} or {fetch}.dtype == {dtype}", f"the dtype of {name}"
            ),
        ]

    def _live(self, data: Any, fetch: Slot) -> Live:
        live = self.tracer.input(data)
        self.fetches[live.step] = fetch
        return live

    def _borrow(self, real: Any, fetch: str, name: str) -> Borrowed:
        borrowed, source = self.tracer.stand_in(real), self.source
        place, own, before = Slot(fetch, real), borrowed.own, {}

        def expect(slot: Slot, thing: Any, cause: str) -> None:
            now = source.read(fetch, "slots", (real, slot.names))
            source.check(f"{now} is {source.constant(thing)}", cause, now)

        if isinstance(real, Tensor):
            alias = source.read(fetch, "slots", (real, ["_alias"]))
            remember = f"; viewed += {fetch}," if source.lasts(alias) else ""
            source.add(f"if {alias} is not None: {fetch}._settled(){remember}", alias)
            if not real.shape:
                expect(place.of("_is_array"), real._is_array, f"the type of {name}")
        if isinstance(real, Variable):
            with paused():
                node, place = real._settled(), place.of("_node")
            own.op = OUTSIDE if node.inputs else node.op
            for field in ("op", "requires_grad"):
                expect(place.of(field), getattr(node, field), f"requires_grad of {name}")
            if node.grad is None:
                expect(place.of("grad"), None, f"whether {name} has a .grad")
            else:
                own.grad = self._live(node.grad, place.of("grad"))
                if node.no_gradient is None:
                    there = source.refusing(
                        f"{place}.grad is not None", f"whether {name} has a .grad"
                    )
                    self.layouts[own.grad.step] = [there]
            before = {key: getattr(own, key) for key in ("op", "requires_grad", "born", "label")}
            before["grad"] = None if node.grad is None else own.grad.step
        self.fetches[borrowed.step] = place.of("data")
        self.loans[id(real)] = Loan(borrowed, place, before)
        return borrowed
