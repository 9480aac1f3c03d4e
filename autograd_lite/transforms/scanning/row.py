"""The row `scan`, whose gradient is another scan that runs the other way.

Its arguments are the state, the sequences and the shared values, of which `carried` and `scanned`
count the first two. Its results are the final state, and each output of the `body` for all steps.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ... import objects
from ...engine import Variable, apply, mode, node_of, xp
from ...engine.masks import Masks, mask_of
from ...ops.joint import Joint
from ...ops.table import PYTHON_NUMBERS, Params, is_tracked
from ...tracing import Program, Step, evaluate
from ...tracing.evaluation import run_step
from ...tracing.program import behind
from ..derivatives import run_on_variables
from ..paths import released
from . import running
from .bodies import Body, body_of, on_paths, traced
from .keeping import Kept, costly_steps, keeping
from .repeats import spelled, traced_once
from .selection import MoreMasks, Selection


def loop(
    f: Callable[[Any, Any], Any], state: Any, xs: Any, length: int, reverse: bool, as_nodes: bool
) -> Any:
    """The last state and the stacked y, for `state, y = f(state, row)`. All four may be nests."""
    nests = []

    def flat(parts: list[Any], rows: list[Any]) -> list[Any]:
        nests.append(f(objects.rebuild(state, parts), objects.rebuild(xs, rows)))
        return objects.leaves(nests[0])

    firsts, columns = objects.leaves(state), objects.leaves(xs)
    results = applied(*traced(flat, firsts, columns, length, reverse, as_nodes))
    return objects.rebuild(nests[0], results)


def applied(args: Sequence[Any], params: Params) -> list[Any]:
    count = len(params["body"].outputs)
    if mode().grad and any(isinstance(x, Variable) and node_of(x).requires_grad for x in args):
        params = {**params, "body": keeping(params["body"], params["carried"], params["length"])}
    return list(apply(SCAN, *args, **params)[:count])


def known_loop(
    name: Hashable, f: Body, state: Sequence[Any], xs: Any, shared: Sequence[Any]
) -> list[Any]:
    """A `loop` along `xs`, traced once, since `f` depends on its `name` and `shared` alone."""
    if mode().tracer is not None or not all(isinstance(x, Variable) for x in (xs, *shared)):
        return applied(*traced(f, state, [xs], len(xs), False, as_nodes=True))
    kinds = [(x.shape, x.dtype, is_tracked(x)) for x in (*state, *shared)]
    if not (known := _known(name, mode().grad, xs.shape[1:], xs.dtype, is_tracked(xs), *kinds)):
        args, params = traced(f, state, [xs], len(xs), False, as_nodes=True)
        ids = list(map(id, (xs, *shared)))
        known.append(([ids.index(id(x)) for x in args[len(state) :]], params))
    places, params = known[0]
    return applied([*state, *((xs, *shared)[i] for i in places)], {**params, "length": len(xs)})


@lru_cache(maxsize=64)
def _known(*key: Hashable) -> list[Any]:
    return []


def _rule(
    _: Any, gs: Sequence[Any], outs: Sequence[Any], args: Sequence[Any], wanted: Any, **params: Any
) -> list[Any]:
    arrived = tuple(i for i, g in enumerate(gs) if g is not None)

    def shares(*given: Any) -> list[Any]:
        args, outs, seeds = running.split(given, len(wanted), len(gs))
        by_place = dict(zip(arrived, seeds, strict=True))
        return _shares(list(map(by_place.get, range(len(gs)))), outs, args, wanted, params)

    given = [*args, *outs, *map(gs.__getitem__, arrived)]
    return list(traced_once(shares, given, params, arrived, *wanted))


def _masking_rule(
    masks: Masks, node: Any, outs: Sequence[Any], args: Sequence[Any], wanted: Any
) -> list[Any]:
    if not node.params["length"]:  # the state passes through
        for i in range(node.params["carried"]):
            masks.add(node.inputs[i], mask_of(masks.results[node][i]))
    return _shares(node.grad, outs, args, wanted, node.params, partial(Selection, masks, node))


def _shares(
    gs: Sequence[Any],
    outs: Sequence[Any],
    args: Sequence[Any],
    wanted: Any,
    params: Params,
    select: Callable[..., Selection] | None = None,
) -> list[Any]:
    """Each step is computed again from its state, and then swept as any graph is.

    The reversed loop carries the state's gradient, and the sums so far of the shared values'. Its
    outputs are the gradients of the sequences.
    """
    body: Program = params["body"]
    carried, scanned, length = params["carried"], params["scanned"], params["length"]
    if not length:
        return [*gs[:carried], *[None] * (len(args) - carried)]
    starts = {x for x, is_wanted in zip(body.inputs, wanted, strict=True) if is_wanted}
    seeded = [i for i, g in enumerate(gs) if g is not None]
    active = on_paths(body, carried, starts, [body.outputs[i] for i in seeded])
    # Positions among the arguments, and for `seeds` among the results.
    state, rows, shared = (
        [i for i in group if body.inputs[i] in active]
        for group in running.split(range(len(args)), carried, scanned)
    )
    state = sorted({*state, *(i for i in seeded if i < carried and body.outputs[i] in active)})
    seeds = [i for i in seeded if i >= carried and body.outputs[i] in active]
    if not state and not seeds:
        return [None] * len(args)
    ends = [body.outputs[i] for i in (*state, *seeds)]
    again = body_of(body.inputs, behind(body.steps, ends), ends)
    varied = [*state, *shared, *rows]

    selection = select(state, shared, rows, seeds) if select else None
    kept = Kept(body, carried)
    if len(kept.body.outputs) > len(outs):  # a loop that expected no gradient has to run again
        outs = apply(SCAN, *args, **{**params, "body": kept.body})
    stacks = dict(zip(kept.body.outputs[carried:], outs[carried:], strict=False))
    as_nodes = any(isinstance(x, Variable) for x in (*gs, *args))
    known = {
        x: stacks[x] for x in costly_steps(again) if x in body.outputs[carried:] and not as_nodes
    }
    first = {i: np.zeros(body.inputs[i].shape, body.inputs[i].dtype) for i in (*state, *shared)}
    first |= {i: gs[i] for i in state if i in seeded}

    def step_back(before: Any, row: Any) -> Any:
        (edited, totals, masks), (saved, results, xs, given, row_masks) = before, row
        operands = [*kept.states(edited, iter(saved)), *xs, *args[carried + scanned :]]

        def recalled(step: Step, inputs: list[Any]) -> Any:
            """A node gets the numbers that were kept, so the trace drops the step's own."""
            if isinstance(result := run_step(step, inputs), Variable) and step in results:
                node_of(result).data = results[step]
            return result

        def forward(variables: dict[int, Any]) -> Any:
            return evaluate(again, list((dict(enumerate(operands)) | variables).values()), recalled)

        paths = run_on_variables(forward, {i: operands[i] for i in varied})[0]
        given = [*(totals[i] for i in state), *given]
        if selection:
            found, masks, row_masks = selection.step(paths, given, masks, row_masks)
        else:
            found = paths.pull(given)
        shares = {i: _like(body.inputs[i], x) for i, x in zip(varied, released(found), strict=True)}
        totals = {i: totals[i] + shares[i] if i in shared else shares[i] for i in totals}
        after = [operands[i] for i in kept.edits], totals, masks
        return after, ({i: shares[i] for i in rows}, row_masks)

    while True:
        masks, row_masks = selection.first() if selection else ({}, {})
        start = [outs[i] for i in kept.edits], first, masks
        saved, xs = [stacks[x] for x in kept.steps], list(args[carried:][:scanned])
        sequences = saved, known, xs, [gs[i] for i in seeds], row_masks
        with suppress(MoreMasks):
            last, ys = loop(step_back, start, sequences, length, not params["reverse"], as_nodes)
            break
    if selection:
        selection.finish(last[2] | ys[1])
    return list(map((last[1] | ys[0]).get, range(len(args))))


def _like(step: Step, share: Any) -> Any:
    return xp.astype(share, dtype=step.dtype) if step.form in PYTHON_NUMBERS else share


SCAN = Joint("scan", running.run, _rule, sketch=running.sketch, listed=False)
SCAN.is_pure = False  # its body may hold a user's primitive
SCAN.masking_rule = _masking_rule
SCAN.spelled = spelled  # type: ignore[attr-defined]
