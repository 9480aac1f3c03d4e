"""The tracer of `jit`: it has guards, and it rewrites steps that only a derivative would need."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..engine import Value, numbers_now, require
from ..engine.modes import switched
from ..ops import Op, effects
from ..ops.table import Params
from ..tracing import Step
from ..tracing.draws import DRAW
from ..tracing.live import Live
from ..tracing.stretches import Packed, Packer
from ..transforms.loops import LOOP
from ..transforms.primitive import Primitive
from .guards import Guards
from .inputs import Inputs
from .rewrites import REWRITES

LONGEST_UNPACKED = 4000  # steps. Lines are quicker to record, but fewer duplicates merge.


class OtherBranch(Exception):
    """The data of a call needs another program. Nothing has been changed."""


class NeedsCare(Exception):
    """A hopeful program cannot serve this call. Nothing has been changed."""


class Recorder(Inputs):
    """A hopeful program is quicker than a careful one, and serves all but a few calls.

    It hopes that a sweep through a loop meets no NaN, and that nobody holds what it writes into.
    """

    def __init__(self, is_hopeful: bool = False) -> None:
        super().__init__()
        self.is_hopeful = is_hopeful
        self.survey = self.guards = Guards(self)
        self._packer = Packer(self)
        self.on_values = self._packer.on_values  # type: ignore[method-assign]
        self._steady: set[Step] = set()  # computed from constants and captured arrays alone
        self._judged = 0
        self._has_branched = False

    @contextmanager
    def recording(self, f: Any, args: Any, kwargs: Any) -> Iterator[Callable[[], Any]]:
        """Guard a call, and give the function that makes it. The recorder is spent afterwards."""
        try:
            with switched(tracer=self):
                f, args, kwargs = self.guards.enter(f, args, kwargs)
                yield lambda: f(*args, **kwargs)
        finally:
            self.guards.close()
            self.close()
            del self.guards, self._packer, self.on_values, self._steady

    def record(self, op: Op, args: Sequence[Any], params: Params) -> Any:
        result = REWRITES[op](*args, **params) if op in REWRITES else None
        if result is None and len(self.steps) > LONGEST_UNPACKED:
            result = self._packer.record(op, args, params)
        return super().record(op, args, params) if result is None else result

    def is_sure_of(self, condition: Any) -> bool:
        """Each answer gets a program, so a call's numbers do not depend on the calls before it.

        That is done once, since each further question would double the programs. Nor is it done
        after a step that must not run twice, such as a draw.
        """
        may_repeat = (x.op.is_pure or x.op is effects.require for x in self.steps)
        if self._has_branched or not all(may_repeat):
            return False
        self._has_branched, holds = True, bool(np.all(numbers_now(condition)))
        require(np.all(condition) == holds, "", OtherBranch)
        return holds

    def may_hope(self) -> bool:
        return self.is_hopeful and _may_run_again(self.steps)

    def hopes_for(self, condition: Any) -> bool:
        if not (isinstance(condition, Live) and self.may_hope()):
            return False
        # This call's numbers are only sketched, so the program itself must find out.
        self.is_sketching = True
        require(condition, "", NeedsCare)
        return True

    def varies(self, x: Any) -> bool:
        """Whether `x` depends on an input that cannot be fixed."""
        if not isinstance(x, Live) or isinstance(x, Packed):
            return isinstance(x, Packed)

        def is_steady(step: Step) -> bool:
            return step in self._steady or step in self.guards.fixable

        for step in self.steps[self._judged :]:
            if step.op.is_pure and all(map(is_steady, step.args)):
                self._steady.add(step)
        self._judged = len(self.steps)
        return not is_steady(x.step)

    def _borrow(self, real: Any) -> Any:
        data = real._node.data if type(real) is Value else None
        if isinstance(data, Packed) and data.tracer is self:  # `on_values` made it
            self.adopt(real)
            return real
        return super()._borrow(real)

    def watch(self, thing: Any) -> Any:
        self.guards.watch(thing)
        return self.guards.original(thing)

    def runnable(self, op: Op) -> Op:
        """A primitive's forward is run and not recorded, so it needs the real arrays."""
        if type(op) is Primitive:
            op = self.guards.original(op)
            if (forward := self.guards.original(op.users_forward)) is not op.users_forward:
                return Primitive(op.name, forward, op.rules)
        return op

    def _fix_inputs(self, inputs: list[Step]) -> bool:
        """Captured arrays can be fixed, since a guard can tell when their numbers change."""
        if not all(step in self.guards.fixable for step in inputs):
            return False
        for step in inputs:
            self.guards.guard_contents(self.guards.fixable[step])
        return True


def _may_run_again(steps: Sequence[Step]) -> bool:
    """Whether none of the user's code runs in them. A call that fails takes back its draws."""
    return all(
        _may_run_again(step.params["body"].steps)
        if step.op is LOOP
        else step.op.is_pure or step.op is effects.require or step.op is DRAW
        for step in steps
    )
