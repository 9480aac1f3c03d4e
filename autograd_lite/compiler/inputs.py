"""What flows into a program: live data, and stand-ins for the nodes and cells that hold some."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import objects
from ..engine.markers import Marker
from ..engine.modes import paused
from ..engine.state import Cell
from ..engine.tensors import Tensor
from ..engine.variable import Variable
from ..tracing import Step
from ..tracing.tracer import Borrowed, Tracer, refusal
from .guards.source import Source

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


class Inputs(Tracer):
    """A tracer that writes into `source` how a later call fetches and checks each input."""

    def __init__(self) -> None:
        super().__init__("jit")
        self.source = Source()
        self.fetches: dict[Step, Slot] = {}
        self.layouts: dict[Step, list[str]] = {}  # guards, which native code has as well
        self.passed: dict[int, str] = {}  # the nodes that are only arguments, by `id`

    def data(self, data: Any, fetch: str, name: str) -> Any:
        """The stand-in for a number or an array that may be another one in each call."""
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
        live = self.shared_input(example)
        self.fetches[live.step] = Slot(plain)
        if is_array:
            self._check_layout(live.step, data, fetch, name)
        return live

    def passed_node(self, node: Variable, fetch: str, name: str) -> Any:
        """The stand-in for an argument, which may be another node in each call."""
        self.passed[id(node)] = fetch
        borrowed = self._fetch_state(node, fetch, name)
        if isinstance(node, Tensor):
            self._check_layout(borrowed.step, node, f"{fetch}._node.data", name)
        return borrowed.stand_in

    def _borrow(self, real: Variable | Cell) -> Any:
        """The stand-in for a node or cell that the function reached by itself."""
        known = self.source.constant(real)
        if fetch := self.passed.pop(id(real), None):
            self.source.check(f"{fetch} is {known}", "which of the arguments are also captured")
        if id(real) not in self.borrowed:
            self._fetch_state(real, known, getattr(real, "label", None) or "a captured node")
        return self.borrowed[id(real)].stand_in

    def written(self) -> list[Step]:
        """The inputs that the function has written into, as by `w.data[0] = 1` or `w.grad *= 2`."""
        return [
            step for step, live in self.stand_ins.items() if live.step is not step or live.viewed
        ]

    def _check_layout(self, step: Step, array: Any, fetch: str, name: str) -> None:
        dtype, refusing = self.source.constant(array.dtype), self.source.refusing
        self.layouts[step] = [
            refusing(f"{fetch}.shape == {array.shape}", f"the shape of {name}"),
            refusing(
                f"{fetch}.dtype is {dtype} or {fetch}.dtype == {dtype}", f"the dtype of {name}"
            ),
        ]

    def _fetch_state(self, real: Any, fetch: str, name: str) -> Borrowed:
        self.borrowed[id(real)] = borrowed = self.stand_in(real)
        place, own, source = Slot(fetch, real), borrowed.own, self.source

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
            has_grad = f"whether {name} has a .grad"
            if node.grad is None:
                expect(place.of("grad"), None, has_grad)
            else:
                own.grad = self.input(node.grad)
                self.fetches[own.grad.step] = place.of("grad")
                if node.no_gradient is None:
                    there = source.refusing(f"{place}.grad is not None", has_grad)
                    self.layouts[own.grad.step] = [there]
            for field in ("op", "requires_grad", "born", "label"):
                borrowed.before[field] = getattr(own, field)
            borrowed.before["grad"] = None if node.grad is None else own.grad.step
        self.fetches[borrowed.step] = place.of("data")
        return borrowed
