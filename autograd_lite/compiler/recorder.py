"""The tracer of `jit`: it has guards, and it rewrites steps that only a derivative would need."""

from __future__ import annotations

from typing import Any

from ..ops import Op
from ..tracing import Step
from ..tracing.tracer import Tracer
from ..transforms.primitive import Primitive
from .guards import Guards, Source
from .inputs import Inputs
from .rewrites import REWRITES


class Recorder(Tracer):
    rewrites = REWRITES

    def __init__(self) -> None:
        super().__init__("jit")
        self.source = Source()
        self.inputs = Inputs(self, self.source)
        self.guards = Guards(self.inputs)

    def close(self) -> None:
        self.guards.close()
        super().close()
        del self.inputs, self.guards, self.source

    def _borrow(self, real: Any) -> Any:
        return self.inputs.captured_state(real)

    def watch(self, thing: Any) -> None:
        self.guards.watch(thing)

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
