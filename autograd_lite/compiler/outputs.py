"""What flows out of a program: its effects on nodes and cells, and the function's result."""

from __future__ import annotations

from sys import getrefcount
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
from ..tracing.tracer import Borrowed, refusal
from ..transforms.loops import pruned
from . import calls
from .guards.source import Miss, indented, listed
from .guards.turns import Claim, claims
from .inputs import OUTSIDE, Slot
from .numpy_backend import Interpreter
from .recorder import NeedsCare, OtherBranch, Recorder


class Outputs:
    """Finishes a recording: makes the plan, and writes the lines that run it.

    In those lines `s` and `n` hold the new state and numbers, and `a` and `r` the results.
    `effects` are those that do more than give new numbers, and so may change what guards see.
    """

    def __init__(
        self, recorder: Recorder, result: Any, line: str, graph_holds_leaves: bool
    ) -> None:
        self.recorder, self.source, self.fetches = recorder, recorder.source, recorder.fetches
        self.line = line
        self.plan = Plan()
        self.effects: list[str] = []
        self._graph_holds_leaves = graph_holds_leaves
        self._written = recorder.written()
        self._renewed: list[Slot] = []  # the nodes that get a new birth number
        self._examples: dict[str, Any] = {}  # of what each function that makes a node gives

        borrowed = list(recorder.borrowed.values())
        assigned = [x for x in borrowed if x.was_assigned()]
        nodes = [node_of(x) for x in objects.leaves(result) if isinstance(x, Variable)]
        nodes += (x.stand_in._settled() for x in assigned)
        self._tracked = downstream(topological_order(*nodes), awaits_gradient)
        self._changed = {id(x.real) for x in assigned}
        for x in borrowed:
            self._write_back(x)
        self.effects += recorder.guards.flags_set()
        tensors = [self.fetches[x.step] for x in borrowed if isinstance(x.real, Tensor)]
        self._check_views(tensors)
        for x in assigned:
            self._assign(x, tensors)
        self._result = self._expression(result)
        recorder.guards.check_aliasing()
        self._finish_plan()
        draws = (step.params["generator"] for step in self.plan.steps if step.op is DRAW)
        self._generators = list({id(x): x for x in draws}.values())
        self._claim = self._claim_on([self.fetches[x.step] for x in borrowed])

    def _finish_plan(self) -> None:
        plan, fetches = self.plan, self.fetches
        plan.steps = pruned([*fetches, *self.recorder.steps], plan.results())
        known = {*plan.state, *plan.numbers}
        for step in plan.steps:
            if step in fetches and step not in known:
                (plan.numbers if step.form is float else plan.arrays).append(step)

    def _claim_on(self, places: list[Slot]) -> Claim:
        captured = frozenset(id(x.example) for x in places if self._is_captured(x))
        drawn = frozenset(map(id, self._generators))
        return Claim(
            captured | drawn, captured & self._changed | drawn, bool(self._changed - captured)
        )

    def functions(self, runner: Runner, lock: Any) -> tuple[Any, Any]:
        """Those of the `source`: the guards, and then a call of the program with its effects."""
        source, constant = self.source, self.source.constant
        native = None if isinstance(runner, Interpreter) else self._native(runner)
        needs_care, running = constant(NeedsCare), constant(overwriting)
        lines = [f"{running}.add(lock)"] if self.plan.state else []
        lines += (line for lines in self.recorder.layouts.values() for line in lines)
        for step in self._written if self.recorder.is_hopeful else ():
            is_held = f"{constant(getrefcount)}({self.fetches[step]}) > 2"  # as in `ownership`
            lines.append(f"if {is_held}: return {needs_care}")
        lines += self._wholly_or_not_at_all(runner)
        if self.plan.number_results:
            lines.append(f"r = n[{len(self.plan.new_numbers)}:]")
        miss = constant(Miss("the data, which takes another branch"))
        body = [
            "try:",
            *indented(lines),
            f"except {constant(OtherBranch)}: return {miss}",
            f"except {needs_care}: return {needs_care}",
            *([f"finally: {running}.discard(lock)"] if self.plan.state else []),
            f"return {self._result}",
        ]
        return source.functions(body, self._claim, lock=lock, native=native)

    def _native(self, runner: Any) -> Any:
        """What builds the native functions that take the places of Python's, by name."""
        from ..native.state import maker
        from ..native.unmoved import test_of

        test, examples = test_of(self.source.reads), self._examples
        # Native code sees whether somebody holds an array only where that is state.
        does_more = self.effects or self._generators or {*self._written} - {*self.plan.state}
        whole = None if does_more else self._in_place(runner)

        def native() -> dict[str, Any]:
            found = {name: maker(x) for name, x in examples.items()} | {"unmoved": test()}
            return found | {"whole": whole and whole(found["unmoved"])}

        return test and native

    def _in_place(self, runner: Any) -> Any:
        """Where new numbers are a call's only effect, native code fetches and stores them."""
        plan, constant, checks = self.plan, self.source.constant, self.recorder.layouts
        inputs = plan.state + plan.arrays + plan.numbers
        given = {"before if before is seen else ()": 0}  # `look` may have run on another thread

        def located(slot: Slot) -> tuple[int, Any, Any]:
            position = -1 if self._is_captured(slot) else given.setdefault(slot.root, len(given))
            return position, slot.example, slot.names

        places = [located(self.fetches[step]) for step in inputs]
        born = [located(node.of("born")) for node in self._renewed]
        if (whole := runner.in_place(places, born, claims)) is None:
            return None
        layouts = [f"({x.shape}, {constant(np.dtype(x.dtype.char))})" for x in plan.array_results]
        arguments = listed([*given, *(f"a[{i}]" for i in range(len(layouts)))])
        unchecked = checks.keys() - inputs  # native code checks those that it takes
        self.source.attempt = [
            *(line for step in unchecked for line in checks[step]),
            f"a = {listed(constant(np.empty) + layout for layout in layouts)}",
            f"if whole and (r := whole{arguments}) is not None:",
            f" return {self._result}",
        ]
        return whole

    def _wholly_or_not_at_all(self, runner: Runner) -> list[str]:
        """Ctrl-C takes effect when native code returns, with the state already overwritten."""
        plan, constant = self.plan, self.source.constant
        inputs = (plan.state, plan.arrays, plan.numbers)
        state, arrays, numbers = ([self.fetches[step] for step in x] for x in inputs)
        given = listed(map(listed, (state, arrays, numbers)))
        call = f"s, a, n = (run or {constant(runner.run)}){given}"
        stores = [f"{numbers[i]} = n[{i}]" for i in range(len(plan.new_numbers))]
        if state:
            stores.append(f"{listed(state)} = s")
        if self._renewed:
            born = " = ".join(f"{node}.born" for node in self._renewed)
            stores.append(f"{constant(changes)}.latest = {born} = next({constant(births)})")
        if not (effects := stores + self.effects) and not self._generators:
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

    def _write_back(self, borrowed: Borrowed) -> None:
        real, _, own, step, before = borrowed
        is_in_graph = bool(before) and self._graph_holds_leaves
        is_new = self._store(self.fetches[step], step, own.data, is_in_graph)
        if not before:  # a cell has nothing else
            return
        place = Slot(self.fetches[step].root, real, ("_node",))
        self._store(place.of("grad"), before["grad"], own.grad)
        if is_new or own.born != before["born"]:
            if before["op"] is OUTSIDE:
                raise refusal(
                    "jit cannot assign to a node that was computed outside the function. "
                    "Pass a leaf, such as node.detach().",
                    self.line,
                )
            self._renewed.append(place)
        for field in ("op", "requires_grad", "label"):
            if (now := getattr(own, field)) is not before[field]:
                self._changed.add(id(real))
                self.effects.append(f"{place.of(field)} = {self.source.constant(now)}")

    def _is_captured(self, slot: Slot) -> bool:
        return self.source.is_constant(slot.root, slot.example)

    def _check_views(self, tensors: list[Slot]) -> None:
        """A view would follow its tensor's new numbers within the call, but is an input apart."""
        changed = [x.root for x in self._renewed if isinstance(x.example, Tensor)]
        for x in tensors if changed else ():
            if not self._is_captured(x) or x.example._is_view():
                check = f"{self.source.constant(calls.check_apart)}({x.root}, {listed(changed)})"
                self.source.add(f"if {x.root}._is_view(): {check}")

    def _assign(self, borrowed: Borrowed, tensors: list[Slot]) -> None:
        """Repeat the item assignments to a tensor from outside."""
        constant, root = self.source.constant, self.fetches[borrowed.step].root
        self.source.add(f"{constant(calls.check_apart)}({root}, {listed(x.root for x in tensors)})")
        if borrowed.stand_in._settled() is borrowed.own:  # a tracked leaf, changed in place
            self.effects.append(f"{constant(calls.note_change)}({root})")
        else:
            result = self._expression(borrowed.stand_in)
            self.effects.append(f"{constant(calls.assign)}({root}, {result})")

    def _store(self, place: Slot, old: Step | None, data: Any, is_in_graph: bool = False) -> bool:
        """Replace the input `old`. To overwrite an array that `is_in_graph` would take a copy."""
        plan, new = self.plan, None if data is None else self.recorder.step_of(data)
        if new is old and old not in self._written:
            return False
        self._changed.add(id(place.example))
        if new is None or old is None or (is_in_graph and old.form is np.ndarray):
            self.effects.append(f"{place} = {new and self._array(new)}")
        elif old.form is float:
            plan.numbers.append(old)
            plan.new_numbers.append(new)
        else:
            plan.state.append(old)
            plan.new_state.append(new)
        if old in self._written and not self.recorder.is_hopeful:
            self._write_through(place, self.recorder.stand_ins[old], data)
        return True

    def _write_through(self, place: Slot, written: Live, data: Any) -> None:
        """As in eager code, a write shows in the array that was there, whoever else holds that."""
        array = self.source.variable(f"{place.root}.{place.names[-1]}")
        self.effects.append(f"{array}[...] = {self._array(self.recorder.step_of(written))}")
        if data is written:
            self.effects.append(f"{place} = {array}")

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
            make = calls.maker(kind, node in self._tracked)
            made = f"{constant(make)}({data(step)})"
            self._examples[constant(make)] = make(0.0 if kind is Value else np.zeros(()))
            return made if node.label is None else f"{made}.named({constant(node.label)})"
        is_plain_container = isinstance(x, list | tuple | dict)
        if not is_plain_container and (found := self.recorder.guards.find(x)):
            return found.fetch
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
