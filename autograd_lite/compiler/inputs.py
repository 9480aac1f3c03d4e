"""What flows into a program: live data, and stand-ins for the nodes and cells that hold some."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..engine.markers import Marker
from ..engine.modes import paused
from ..engine.state import Cell
from ..engine.tensors import Tensor
from ..engine.variable import Variable
from ..tracing import Step
from ..tracing.live import Live
from ..tracing.tracer import Borrowed, Tracer, refusal
from .guards.source import Source

OUTSIDE = Marker(
    "outside",
    lambda: refusal(
        "jit cannot differentiate through a node that was computed outside the function. Compute "
        "it inside, or pass node.detach() to treat it as a constant."
    ),
)


class Loan(NamedTuple):
    """`fetch` is the expression for what was borrowed, and `place` that for its node.

    `before` holds the fields of the stand-in's node, as they began.
    """

    borrowed: Borrowed
    fetch: str
    place: str
    before: dict[str, Any]


class Inputs:
    def __init__(self, tracer: Tracer, source: Source) -> None:
        self.tracer = tracer
        self.source = source
        self.fetches: dict[Step, str] = {}
        self.loans: dict[int, Loan] = {}
        self._passed: dict[int, str] = {}
        self._arrays: list[str] = []

    def data(self, data: Any, fetch: str, name: str) -> Live:
        """A number or an array that may be another one in each call."""
        constant = self.source.constant
        self.source.check(f"type({fetch}) is {constant(type(data))}", f"the type of {name}")
        if isinstance(data, np.ndarray):
            self._check_layout(data, fetch, name)
            self._arrays.append(fetch)
        if type(data) not in (float, np.ndarray):
            fetch = f"{constant(np.asarray)}({fetch})"
        if isinstance(data, np.ndarray):
            data = np.asarray(data, data.dtype.newbyteorder("="))
        live = self._live(data, fetch)
        live.shared = True
        return live

    def passed_node(self, node: Variable, fetch: str, name: str) -> Any:
        """The stand-in for an argument, which may be another node in each call."""
        kind = self.source.constant(type(node))
        self.source.check(f"type({fetch}) is {kind}", f"the type of {name}")
        self._passed[id(node)] = fetch
        stand_in = self._borrow(node, fetch, name)
        if isinstance(node, Tensor):
            self._check_layout(node, f"{self.loans[id(node)].place}.data", name)
        return stand_in

    def captured_state(self, state: Variable | Cell) -> Any:
        """The stand-in for a node or cell that the function reached by itself."""
        if fetch := self._passed.pop(id(state), None):
            known = self.source.constant(state)
            self.source.check(f"{fetch} is {known}", "which of the arguments are also captured")
        if loan := self.loans.get(id(state)):
            return loan.borrowed.stand_in
        name = getattr(state, "label", None) or "a captured node"
        return self._borrow(state, self.source.constant(state), name)

    def check_aliasing(self, named: Iterable[int]) -> None:
        """Inputs that were different objects must stay so. `named` are the captured nodes' ids."""
        cause = "which of the inputs are the same object"
        for group in (self._arrays, list(self._passed.values())):
            if len(group) == 2:
                self.source.check(f"{group[0]} is not {group[1]}", cause)
            elif len(group) > 2:
                self.source.check(f"len(set(map(id, ({', '.join(group)})))) == {len(group)}", cause)
        if self._passed:
            captured = self.source.constant(frozenset({*self.loans, *named} - self._passed.keys()))
            passed = ", ".join(self._passed.values())
            self.source.check(f"{captured}.isdisjoint(map(id, ({passed},)))", cause)

    def _check_layout(self, array: Any, fetch: str, name: str) -> None:
        self.source.check(f"{fetch}.shape == {array.shape}", f"the shape of {name}")
        dtype = self.source.constant(array.dtype)
        same_dtype = f"{fetch}.dtype is {dtype} or {fetch}.dtype == {dtype}"
        self.source.check(same_dtype, f"the dtype of {name}")

    def _live(self, data: Any, fetch: str) -> Live:
        live = self.tracer.input(data)
        self.fetches[live.step] = fetch
        return live

    def _borrow(self, real: Any, fetch: str, name: str) -> Any:
        borrowed, source, place = self.tracer.stand_in(real), self.source, fetch
        if isinstance(real, Tensor):
            settled = f"{fetch}._node if {fetch}._alias is None else {fetch}._settled()"
            place = source.variable(settled)
            if not real.shape:
                source.check(f"{fetch}._is_array is {real._is_array}", f"the type of {name}")
        elif isinstance(real, Variable):  # a `Value` keeps its node
            is_captured = source.is_constant(fetch, real)
            place = (
                source.constant(real._node) if is_captured else source.variable(f"{fetch}._node")
            )
        self.fetches[borrowed.step] = f"{place}.data"
        before = {}
        if isinstance(real, Variable):
            with paused():
                node, own = real._settled(), borrowed.own
            own.op = OUTSIDE if node.inputs else node.op
            source.check(
                f"{place}.op is {source.constant(node.op)} "
                f"and {place}.requires_grad is {node.requires_grad}",
                f"requires_grad of {name}",
            )
            if node.no_gradient is None:
                test = "is" if node.grad is None else "is not"
                source.check(f"{place}.grad {test} None", f"whether {name} has a .grad")
            if node.grad is not None:
                own.grad = self._live(node.grad, f"{place}.grad")
            before = {key: getattr(own, key) for key in ("op", "requires_grad", "born", "label")}
            before["grad"] = None if node.grad is None else own.grad.step
        self.loans[id(real)] = Loan(borrowed, fetch, place, before)
        return borrowed.stand_in
