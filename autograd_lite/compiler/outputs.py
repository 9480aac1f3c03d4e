"""What flows out of a program: its effects on nodes and cells, and the function's result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import objects
from ..core.graph import births, topological_order
from ..engine import Tensor, Value
from ..engine.changes import changes
from ..engine.generators import set_state, state_of
from ..engine.markers import awaits_gradient, downstream
from ..engine.ownership import overwriting
from ..engine.variable import Variable, node_of
from ..ops.table import PYTHON_NUMBERS
from ..tracing.draws import DRAW
from ..tracing.live import MARK, Live
from ..tracing.plan import Plan
from ..tracing.program import Step
from ..tracing.reach import safe
from ..tracing.tracer import refusal, was_assigned
from ..transforms.loops import pruned
from . import calls
from .guards.turns import Claim
from .inputs import OUTSIDE, Loan
from .recorder import Recorder


def _tuple(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def _generators(steps: Iterable[Step]) -> list[Any]:
    return [step.params["generator"] for step in steps if step.op is DRAW]


class Outputs:
    """Finishes a recording: makes the plan, and writes the lines that run it.

    In those lines `s`, `a` and `n` hold the new state, the array results and the numbers.
    `keeps_guards` is whether a call leaves every guard as it found it.
    """

    def __init__(self, recorder: Recorder, result: Any, line: str) -> None:
        self.recorder = recorder
        self.source = recorder.source
        self.line = line
        self.plan = Plan()
        self._effects: list[str] = []
        self._state: list[str] = []  # the places of the plan's state
        self._changed: list[str] = []
        self.keeps_guards = True

        nodes = [node_of(x) for x in objects.leaves(result) if isinstance(x, Variable)]
        loans = list(recorder.inputs.loans.values())
        assigned = [loan for loan in loans if was_assigned(loan.borrowed)]
        ends = [*nodes, *(loan.borrowed.stand_in._settled() for loan in assigned)]
        self._tracked = downstream(topological_order(*ends), awaits_gradient)
        self._written = {id(loan.borrowed.real) for loan in assigned}
        for loan in loans:
            count = len(self._effects) + len(self._state)
            self._write_back(loan)
            if len(self._effects) + len(self._state) > count:
                self._written.add(id(loan.borrowed.real))
        if flags := recorder.guards.flags_set():
            self._effects += flags
            self.keeps_guards = False
        self._check_views(loans)
        for loan in assigned:
            self._assign(loan, loans)
        expression = self._expression(result)
        recorder.inputs.check_aliasing(recorder.guards.nodes)
        self._finish(expression, loans)

    def _finish(self, expression: str, loans: list[Loan]) -> None:
        plan, fetches, constant = self.plan, self.recorder.inputs.fetches, self.source.constant
        plan.steps = pruned([*fetches, *self.recorder.steps], plan.results())
        listed = {*plan.state, *plan.numbers}
        for step in plan.steps:
            if step in fetches and step not in listed:
                (plan.numbers if step.form is float else plan.arrays).append(step)
        groups = (plan.state, plan.arrays, plan.numbers)
        call = f"s, a, n = run({', '.join(_tuple(map(fetches.__getitem__, g)) for g in groups)})"
        effects = [f"{_tuple(self._state)} = s", *self._effects] if self._state else self._effects
        if self._changed:
            numbers = " = ".join(f"{node}.born" for node in self._changed)
            effects = [
                f"{constant(changes)}.latest = {numbers} = next({constant(births)})",
                *effects,
            ]
        generators = list({id(x): x for x in _generators(plan.steps)}.values())
        lines = self._wholly_or_not_at_all(call, effects, generators)
        if plan.state:
            running = constant(overwriting)
            lines = ["try:", f" {running}.add(lock)", *(f" {line}" for line in lines)]
            lines.append(f"finally: {running}.discard(lock)")
        self.source.body = [*lines, f"return {expression}"]
        captured = [loan for loan in loans if self._is_captured(loan)]
        reads = {id(loan.borrowed.real) for loan in captured}.union(map(id, generators))
        writes = reads.intersection(self._written).union(map(id, generators))
        if loans or generators:
            is_passed = not self._written <= reads
            self.source.claim = Claim(
                frozenset(reads), frozenset(writes), len(captured) < len(loans), is_passed
            )

    def _wholly_or_not_at_all(
        self, call: str, effects: list[str], generators: list[Any]
    ) -> list[str]:
        """Ctrl-C takes effect when native code returns, with the state already overwritten."""
        if not effects and not generators:
            return [call]
        constant = self.source.constant
        states = {f"g{i}": constant(x) for i, x in enumerate(generators)}
        saving = [
            f"{constant(x.bit_generator)}.state"
            if type(x) is np.random.Generator
            else f"{constant(state_of)}({constant(x)})"
            for x in generators
        ]
        return [
            *(f"{state} = {x}" for state, x in zip(states, saving, strict=True)),
            "s = None",
            "try:",
            *(f" {line}" for line in (call, *effects)),
            "except BaseException:",
            " if s is None: s, a, n = finished() or (None, None, None)",
            *(f" if s is not None: {line}" for line in effects),
            *(f" if s is None: {constant(set_state)}({x}, {state})" for state, x in states.items()),
            " raise",
        ]

    def _write_back(self, loan: Loan) -> None:
        (_, _, own, step), _, place, before = loan
        changed = self._write_slot(f"{place}.data", step, own.data)
        if not before:
            return
        self._write_slot(f"{place}.grad", before["grad"], own.grad)
        if changed or own.born != before["born"]:
            if before["op"] is OUTSIDE:
                raise refusal(
                    "jit cannot assign to a node that was computed outside the function. "
                    "Pass a leaf, such as node.detach().",
                    self.line,
                )
            self._changed.append(place)
        for field in ("op", "requires_grad", "label"):
            if getattr(own, field) is not before[field]:
                self._change_guarded(f"{place}.{field}", getattr(own, field))

    def _is_captured(self, loan: Loan) -> bool:
        return self.source.is_constant(loan.fetch, loan.borrowed.real)

    def _check_views(self, loans: list[Loan]) -> None:
        """A view would follow its tensor's new numbers within the call, but is an input apart."""
        constant = self.source.constant
        tensors = [x for x in loans if isinstance(x.borrowed.real, Tensor)]
        changed = _tuple(x.fetch for x in tensors if x.place in self._changed)
        for loan in tensors if changed != "()" else ():
            if not self._is_captured(loan) or loan.borrowed.real._is_view():
                check = f"{constant(calls.check_view)}({loan.fetch}, {changed})"
                self.source.guards.append(f"if {loan.fetch}._alias is not None: {check}")

    def _assign(self, loan: Loan, loans: list[Loan]) -> None:
        """Repeat the item assignments to a tensor from outside."""
        constant, stand_in = self.source.constant, loan.borrowed.stand_in
        others = [x.fetch for x in loans if x is not loan and isinstance(x.borrowed.real, Tensor)]
        self.source.guards.append(f"{constant(calls.check_apart)}({loan.fetch}, {_tuple(others)})")
        self.keeps_guards = False
        if stand_in._settled() is loan.borrowed.own:  # a tracked leaf, which has changed in place
            self._effects.append(f"{constant(calls.note_change)}({loan.fetch})")
        else:
            result = self._expression(stand_in)
            self._effects.append(f"{constant(calls.assign)}({loan.fetch}, {result})")

    def _change_guarded(self, place: str, thing: Any) -> None:
        self.keeps_guards = False
        self._effects.append(f"{place} = {self.source.constant(thing)}")

    def _write_slot(self, place: str, old: Step | None, data: Any) -> bool:
        plan, new = self.plan, None if data is None else self.recorder.step_of(data)
        if new is old:
            return False
        if new is None:
            self._change_guarded(place, None)
        elif old is None:
            self.keeps_guards = False
            self._effects.append(f"{place} = {self._array(new)}")
        elif old.form is float:
            self._effects.append(f"{place} = n[{len(plan.numbers)}]")
            plan.numbers.append(old)
            plan.new_numbers.append(new)
        else:
            self._state.append(place)
            plan.state.append(old)
            plan.new_state.append(new)
        return True

    def _array(self, step: Step) -> str:
        self.plan.array_results.append(step)
        return f"a[{len(self.plan.array_results) - 1}]"

    def _number(self, step: Step) -> str:
        self.plan.number_results.append(step)
        return f"n[{len(self.plan.new_numbers) + len(self.plan.number_results) - 1}]"

    def _expression(self, x: Any) -> str:
        constant = self.source.constant
        if objects.is_complex(x):
            real, imag = map(self._expression, (x.real, x.imag))
            return f"{constant(objects.complex_numbers.join)}({real}, {imag})"
        if isinstance(x, Live) or type(x) is np.ndarray:
            step = self.recorder.step_of(x)
            if step.form is float:
                return self._number(step)
            if step.form in PYTHON_NUMBERS:
                return f"{self._array(step)}.item()"
            return self._array(step) + ("" if step.form is np.ndarray else "[()]")
        if isinstance(x, Variable):
            node = node_of(x)
            step = self.recorder.step_of(node.data)
            kind, data = (Value, self._number) if isinstance(x, Value) else (Tensor, self._array)
            make = calls.without_graph if node in self._tracked else kind._holding
            made = f"{constant(make)}({data(step)})"
            return made if node.label is None else f"{made}.named({constant(node.label)})"
        is_plain_container = isinstance(x, list | tuple | dict)
        if not is_plain_container and (fetch := self.recorder.guards.fetch_of(x)):
            return fetch
        if objects.is_container(x):
            items = list(map(self._expression, objects.branches(x).values()))
            if x.__class__ in (list, tuple):
                return _tuple(items) if x.__class__ is tuple else f"[{', '.join(items)}]"
            blank = constant(objects.like(x, objects.parts(x) | dict.fromkeys(objects.branches(x))))
            return f"{constant(calls.filled)}({blank}, [{', '.join(items)}])"
        if isinstance(x, str) and MARK in x:
            raise refusal(
                "jit cannot return text made from a value that changes from call to call. Return "
                "the value, and format it outside.",
                self.line,
            )
        if safe.is_inert(x):
            return constant(x)
        raise refusal(
            f"jit cannot return a {type(x).__name__}. Return numbers, arrays and nodes, in lists, "
            "tuples, dicts or dataclasses.",
            self.line,
        )
