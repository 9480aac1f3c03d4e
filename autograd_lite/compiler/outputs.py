"""What flows out of a program: its effects on nodes and cells, and the function's result."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import objects
from ..core.graph import births, topological_order
from ..engine import Tensor, Value
from ..engine.changes import changes
from ..engine.generators import state_of
from ..engine.markers import awaits_gradient, downstream
from ..engine.ownership import overwriting
from ..engine.variable import Variable, node_of
from ..ops.table import PYTHON_NUMBERS
from ..tracing.draws import DRAW
from ..tracing.live import MARK, Live
from ..tracing.plan import Plan, Runner
from ..tracing.program import Step
from ..tracing.reach import other_threads, safe
from ..tracing.tracer import refusal, was_assigned
from ..transforms.loops import pruned
from . import calls
from .guards.source import Miss, indented, listed
from .guards.turns import Claim, claims
from .inputs import OUTSIDE, Loan, Slot
from .numpy_backend import Interpreter
from .recorder import NeedsMasks, OtherBranch, Recorder

WITH_MASKS = Miss("the data, which leaves out a NaN")


class Outputs:
    """Finishes a recording: makes the plan, and writes the lines that run it.

    In those lines `s` and `n` hold the new state and numbers, and `a` and `r` the results.
    `effects` are those that do more than give new numbers, and so may change what guards see.
    """

    def __init__(self, recorder: Recorder, result: Any, line: str) -> None:
        self.recorder = recorder
        self.source = recorder.source
        self.line = line
        self.plan = Plan()
        self.effects: list[str] = []
        self._state: list[Slot] = []  # the places of the plan's state
        self._changed: list[Slot] = []
        self._numbers: list[Slot] = []  # the same, of its new numbers
        self._examples: dict[str, Any] = {}  # of what each function that makes a node gives

        nodes = [node_of(x) for x in objects.leaves(result) if isinstance(x, Variable)]
        loans = list(recorder.inputs.loans.values())
        assigned = [loan for loan in loans if was_assigned(loan.borrowed)]
        ends = [*nodes, *(loan.borrowed.stand_in._settled() for loan in assigned)]
        self._tracked = downstream(topological_order(*ends), awaits_gradient)
        self._written = {id(loan.borrowed.real) for loan in assigned}
        for loan in loans:
            self._write_back(loan)
        self.effects += recorder.guards.flags_set()
        tensors = [loan.place for loan in loans if isinstance(loan.borrowed.real, Tensor)]
        self._check_views(tensors)
        for loan in assigned:
            self._assign(loan, tensors)
        self._result = self._expression(result)
        self._inputs = recorder.inputs
        self._inputs.check_aliasing(recorder.guards.nodes, recorder.guards.told_apart())
        self._finish_plan()
        draws = (step.params["generator"] for step in self.plan.steps if step.op is DRAW)
        self._generators = list({id(x): x for x in draws}.values())
        self._claim([loan.place for loan in loans])

    def _finish_plan(self) -> None:
        plan, fetches = self.plan, self._inputs.fetches
        plan.steps = pruned([*fetches, *self.recorder.steps], plan.results())
        known = {*plan.state, *plan.numbers}
        for step in plan.steps:
            if step in fetches and step not in known:
                (plan.numbers if step.form is float else plan.arrays).append(step)

    def _claim(self, places: list[Slot]) -> None:
        captured = frozenset(id(x.example) for x in places if self._is_captured(x))
        drawn, has_arguments = frozenset(map(id, self._generators)), len(captured) < len(places)
        reads, writes = captured | drawn, captured & self._written | drawn
        self.source.claim = Claim(reads, writes, has_arguments, not self._written <= captured)

    def functions(self, runner: Runner, lock: Any) -> tuple[Any, Any]:
        """Those of the `source`: the guards, and then a call of the program with its effects."""
        source = self.source
        native = None if isinstance(runner, Interpreter) else self._native(runner)
        lines = [line for lines in self._inputs.layouts.values() for line in lines]
        lines += self._wholly_or_not_at_all(runner)
        if self.plan.state:
            running = source.constant(overwriting)
            lines = ["try:", *indented([f"{running}.add(lock)", *lines])]
            lines.append(f"finally: {running}.discard(lock)")
        if self.recorder.has_branched:
            miss = source.constant(Miss("the data, which takes another branch"))
            caught = f"except {source.constant(OtherBranch)}: return {miss}"
            lines = ["try:", *indented(lines), caught]
        if self.recorder.has_hoped:
            caught = f"except {source.constant(NeedsMasks)}: return {source.constant(WITH_MASKS)}"
            lines = ["try:", *indented(lines), caught]
        if self.plan.number_results:
            lines.append(f"r = n[{len(self._numbers)}:]")
        source.body = [*lines, f"return {self._result}"]
        return source.functions(lock=lock, native=native)

    def _native(self, runner: Any) -> Any:
        """What builds the native functions that take the places of Python's, by name."""
        from ..native.state import maker
        from ..native.unmoved import test_of

        test, examples = test_of(self.source.reads), self._examples
        whole = None if self.effects or self._generators else self._in_place(runner)

        def native() -> dict[str, Any]:
            found = {name: maker(x) for name, x in examples.items()} | {"unmoved": test()}
            return found | {"whole": whole and whole(found["unmoved"])}

        return test and native

    def _in_place(self, runner: Any) -> Any:
        """Where new numbers are a call's only effect, native code fetches and stores them."""
        plan, constant = self.plan, self.source.constant
        inputs = plan.state + plan.arrays + plan.numbers
        given = {"before if before is seen else ()": 0}  # `look` may have run on another thread

        def located(slot: Slot) -> tuple[int, Any, Any]:
            position = -1 if self._is_captured(slot) else given.setdefault(slot.root, len(given))
            return position, slot.example, slot.names

        places = [located(self._inputs.fetches[step]) for step in inputs]
        born = [located(node.of("born")) for node in self._changed]
        if (whole := runner.in_place(places, born, claims)) is None:
            return None
        layouts = [f"({x.shape}, {constant(np.dtype(x.dtype.char))})" for x in plan.array_results]
        arguments = listed([*given, *(f"a[{i}]" for i in range(len(layouts)))])
        unchecked = self._inputs.layouts.keys() - inputs  # native code checks those that it takes
        self.source.attempt = [
            *(line for step in unchecked for line in self._inputs.layouts[step]),
            f"a = {listed(constant(np.empty) + layout for layout in layouts)}",
            f"if whole and (r := whole{arguments}) is not None:",
            f" return {self._result}",
        ]
        return whole

    def _wholly_or_not_at_all(self, runner: Runner) -> list[str]:
        """Ctrl-C takes effect when native code returns, with the state already overwritten."""
        plan, constant, effects = self.plan, self.source.constant, self.effects
        groups = (map(self._inputs.fetches.get, x) for x in (plan.state, plan.arrays, plan.numbers))
        call = f"s, a, n = (run or {constant(runner.run)}){listed(map(listed, groups))}"
        stores = [f"{slot} = n[{i}]" for i, slot in enumerate(self._numbers)]
        if self._state:
            stores.append(f"{listed(self._state)} = s")
        if self._changed:
            numbers = " = ".join(f"{node}.born" for node in self._changed)
            stores.append(f"{constant(changes)}.latest = {numbers} = next({constant(births)})")
        if not (effects := stores + effects) and not self._generators:
            return [call]
        states = [f"{constant(state_of)}({constant(x)})" for x in self._generators]
        before = [f"{constant(other_threads)}()" if states else "bool", *states]
        rewind = f"{constant(calls.rewind)}({constant(self._generators)}, *before)"
        return [
            f"s, before = None, {listed(before)}",
            "try:",
            *indented([call, *effects]),
            "except BaseException:",
            f" if s is None: s, a, n = {constant(runner.finished)}() or (None, None, None)",
            f" if s is None: {rewind}; raise",
            *indented([*effects, "raise"]),
        ]

    def _write_back(self, loan: Loan) -> None:
        (_, _, own, step), place, before = loan
        is_held = bool(before) and self.recorder.graph_holds_leaves
        changed = self._write_slot(place.of("data"), step, own.data, is_held)
        if not before:
            return
        self._write_slot(place.of("grad"), before["grad"], own.grad)
        if changed or own.born != before["born"]:
            if before["op"] is OUTSIDE:
                raise refusal(
                    "jit cannot assign to a node that was computed outside the function. "
                    "Pass a leaf, such as node.detach().",
                    self.line,
                )
            self._changed.append(place)
        for field in ("op", "requires_grad", "label"):
            if (now := getattr(own, field)) is not before[field]:
                self._written.add(id(place.example))
                self.effects.append(f"{place.of(field)} = {self.source.constant(now)}")

    def _is_captured(self, slot: Slot) -> bool:
        return self.source.is_constant(slot.root, slot.example)

    def _check_views(self, tensors: list[Slot]) -> None:
        """A view would follow its tensor's new numbers within the call, but is an input apart."""
        changed = [x.root for x in self._changed if isinstance(x.example, Tensor)]
        for x in tensors if changed else ():
            if not self._is_captured(x) or x.example._is_view():
                check = f"{self.source.constant(calls.check_apart)}({x.root}, {listed(changed)})"
                self.source.add(f"if {x.root}._is_view(): {check}")

    def _assign(self, loan: Loan, tensors: list[Slot]) -> None:
        """Repeat the item assignments to a tensor from outside."""
        constant, stand_in, root = self.source.constant, loan.borrowed.stand_in, loan.place.root
        self.source.add(f"{constant(calls.check_apart)}({root}, {listed(x.root for x in tensors)})")
        if stand_in._settled() is loan.borrowed.own:  # a tracked leaf, which has changed in place
            self.effects.append(f"{constant(calls.note_change)}({root})")
        else:
            result = self._expression(stand_in)
            self.effects.append(f"{constant(calls.assign)}({root}, {result})")

    def _write_slot(self, place: Slot, old: Step | None, data: Any, is_held: bool = False) -> bool:
        """An array that `is_held` by others would have to be copied before it is overwritten."""
        plan, new = self.plan, None if data is None else self.recorder.step_of(data)
        if new is old:
            return False
        self._written.add(id(place.example))
        if new is None or old is None or (is_held and old.form is np.ndarray):
            self.effects.append(f"{place} = {new and self._array(new)}")
        elif old.form is float:
            self._numbers.append(place)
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
        return f"r[{len(self.plan.number_results) - 1}]"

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
            make = calls.MAKERS[kind, node in self._tracked]
            made = f"{constant(make)}({data(step)})"
            self._examples[constant(make)] = make(0.0 if kind is Value else np.zeros(()))
            return made if node.label is None else f"{made}.named({constant(node.label)})"
        is_plain_container = isinstance(x, list | tuple | dict)
        if not is_plain_container and (fetch := self.recorder.guards.fetch_of(x)):
            return fetch
        if objects.is_container(x):
            items = list(map(self._expression, objects.branches(x).values()))
            if x.__class__ in (list, tuple):
                return listed(items) if x.__class__ is tuple else f"[{', '.join(items)}]"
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
