"""Move work out of a loop: what is the same in every round, and products off the state's path.

One product for all rounds is quicker than a small one in each. Elementwise work stays in the loop,
where its arrays stay in the cache.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...engine import apply, xp
from ...ops import linalg, shapes
from ...ops.table import CONSTANT, Params
from ...tracing import Program, Step
from ...tracing.program import behind, has_effect, needed
from ..batching.batch import Batch, as_stack, data_in, looped
from ..batching.table import rule_for, run_batched
from ..scanning.bodies import body_of
from ..scanning.row import SCAN
from ..scanning.running import split
from . import sums

LARGEST_STACK = 2**24  # elements: no array is made for all rounds at once if it would have more
LARGEST_SMALL = 36  # elements
LOOP = copy.copy(SCAN)  # the row that a `scan` becomes once no gradient can follow


def is_small(body: Program) -> bool:
    """Whether the body's arrays are so small that it is best computed one number at a time."""
    return all(math.prod(step.shape) <= LARGEST_SMALL for step in (*body.steps, *body.outputs))


def lightened(args: Sequence[Any], params: Params) -> list[Any]:
    """Record a scan's results as a `LOOP`, with steps before and after it."""
    loop = _Loop(args, params)
    loop.hoist(loop.computable(loop.shared, lambda step: step.op.is_pure))
    if not is_small(loop.body):  # products and look-ups that need the sequences alone
        steps = loop.computable({*loop.xs, *loop.shared}, loop.is_movable)
        loop.hoist(x for x in steps if x.op is linalg.matmul or _is_lookup(x))
    if is_small(loop.body):
        return loop.record(loop.state, loop.body.outputs)
    return loop.record_sinking_products()


class _Loop:
    """`state`, `xs` and `shared` hold the arguments, by the steps that the body knows them as."""

    def __init__(self, args: Sequence[Any], params: Params) -> None:
        self.body: Program = params["body"]
        self.length, self.reverse = params["length"], params["reverse"]
        pairs = list(zip(self.body.inputs, args, strict=True))
        self.state, self.xs, self.shared = map(
            dict, split(pairs, params["carried"], params["scanned"])
        )

    def hoist(self, steps: Iterable[Step]) -> None:
        """Compute these beforehand. Each becomes a sequence, or else all rounds share it."""
        moved, outputs = [x for x in steps if x.op is not CONSTANT], self.body.outputs
        results = self._for_all_rounds(moved, self.body.steps, self.xs)
        for step, x in results.items():
            if step.form is not tuple:
                (self.xs if isinstance(x, Batch) else self.shared)[step] = data_in(x)
        steps = needed([step for step in self.body.steps if step not in results], outputs)
        self.body = body_of([*self.state, *self.xs, *self.shared], steps, outputs)

    def computable(self, given: Iterable[Step], can_move: Callable[[Step], bool]) -> list[Step]:
        known = set(given)
        for step in self.body.steps:
            if step.op is CONSTANT or (can_move(step) and known.issuperset(step.args)):
                known.add(step)
        return [step for step in self.body.steps if step in known]

    def record(self, state: Mapping[Step, Any], outputs: Sequence[Step]) -> list[Any]:
        given = {**state, **self.xs, **self.shared}
        body = body_of([*given], needed(self.body.steps, outputs), outputs)
        sizes = {"carried": len(state), "scanned": len(self.xs), "length": self.length}
        return list(apply(LOOP, *given.values(), body=body, **sizes, reverse=self.reverse))

    def record_sinking_products(self) -> list[Any]:
        """The loop keeps the factors of products that no later round needs, for afterwards."""
        body, carried, firsts = self.body, len(self.state), list(self.state.values())
        increments = {
            i: terms
            for i, terms in sums.increments(body, carried).items()
            if all(map(self._fits, sums.factors(terms)))
        }
        factors = [x for terms in increments.values() for x in sums.factors(terms)]
        kept = [i for i in range(carried) if i not in increments]
        new_state, wanted = [body.outputs[i] for i in kept], [*body.outputs[carried:], *factors]
        later = self._later(new_state, wanted)
        read = dict.fromkeys([*wanted, *(x for step in later for x in step.args)])
        outside = {*later, *self.xs, *self.shared}
        saved = [x for x in read if x not in outside and x.op is not CONSTANT]

        results = self.record({body.inputs[i]: firsts[i] for i in kept}, [*new_state, *saved])
        steps = [*(step for step in body.steps if step.op is CONSTANT), *later]
        given = self.xs | dict(zip(saved, results[len(kept) :], strict=True))
        found = self._for_all_rounds(wanted, steps, given)
        stacks = {step: as_stack(x, step, self.length) for step, x in found.items()}
        last = dict(zip(kept, results, strict=False))
        for i, terms in increments.items():
            last[i] = xp.add(firsts[i], sums.total(terms, stacks))
        return [*(last[i] for i in range(carried)), *(stacks[y] for y in body.outputs[carried:])]

    def _later(self, new_state: list[Step], wanted: list[Step]) -> list[Step]:
        """The steps to take after the loop: products, what follows them, and views before them."""
        steps = behind(self.body.steps, wanted)
        stuck = [x for x in steps if not (self.is_movable(x) and all(map(self._fits, x.args)))]
        stuck += filter(has_effect, self.body.steps)
        inside = set(behind(self.body.steps, [*new_state, *stuck]))
        later: set[Step] = set()
        for step in steps:
            # A mask of columns would make the samples of a round wait for each other.
            is_summary = step.op.name == "any" and step.args[0] in wanted
            follows = step.op is linalg.matmul or is_summary or not later.isdisjoint(step.args)
            if step not in inside and follows:
                later.add(step)
        read = set(wanted)
        for step in reversed(steps):
            if step in later or (step in read and step.op in (shapes.transpose, shapes.reshape)):
                later.add(step)
                read.update(step.args)
        return [step for step in steps if step in later]

    def _for_all_rounds(
        self, wanted: list[Step], steps: Sequence[Step], stacks: Mapping[Step, Any]
    ) -> dict[Step, Any]:
        program = body_of([*stacks, *self.shared], behind(steps, wanted), wanted)
        operands = [*map(Batch, stacks.values()), *self.shared.values()]
        return dict(zip(wanted, run_batched(program, operands, self.length), strict=True))

    def _fits(self, step: Step) -> bool:
        size = self.length * math.prod(step.shape)
        return step in self.xs or step in self.shared or 0 < size <= LARGEST_STACK

    def is_movable(self, step: Step) -> bool:
        is_batched = step.op.is_pure and step.form is not tuple and rule_for(step.op) is not looped
        return is_batched and self._fits(step) and all(x.form is not tuple for x in step.args)


def _is_lookup(step: Step) -> bool:
    return step.op is shapes.index and any(x.op is not CONSTANT for x in step.args[1:])
