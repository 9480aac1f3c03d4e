"""Finds the simplest known mistake that gives a wrong answer's numbers."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..reading import Use
from . import evidence
from .answers import Answer
from .evidence import Match
from .graph import Graph, Region, edges_of, size_of
from .history import Account
from .leeway import APART, CARRIED, Leeway
from .mistakes import Catalogue, Change
from .mistakes.scales import Factors
from .replay import Array, Gradients, nothing

SECONDS_AN_ANSWER, GRACE = 3.0, 1.0  # as the graph estimates them
FIRST_LOOK = 400  # so many of an answer's numbers rule most mistakes out
PROMISING, MOST_PROMISING = 0.9, 4  # a mistake that leaves less of the gap may be one of two
MOST_WEIGHED = 40


class Searcher:
    """What the searches of one check share. `fitted` has each answer in its node's shape."""

    def __init__(
        self, graph: Graph, leeway: Leeway, fitted: Mapping[Answer, Array], seconds: float
    ) -> None:
        self.graph, self.leeway, self.fitted = graph, leeway, fitted
        self.end = graph.spent + seconds

    @property
    def is_spent(self) -> bool:
        return self.graph.spent >= self.end

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.graph)

    @cached_property
    def written(self) -> dict[Any, Array]:
        spread = (answer.spread(given) for answer, given in self.fitted.items())
        return {node: g for gradients in spread for node, g in gradients.items()}

    @cached_property
    def cleared(self) -> set[Any]:
        """The nodes on the way to a right answer, whose gradients must have been right too."""
        truth, closeness = self.graph.truth, self.leeway.closeness
        right = (x for x, g in self.fitted.items() if closeness(x, g, x.gather(truth)) < APART)
        cleared = self.graph.region([node for x in right for node in x.nodes], ()).receivers
        for node in reversed(self.graph.computed):  # a sum hands its gradient on as it is
            if all(x in cleared and x.op.name == "add" for x, _ in self.graph.uses[node]):
                cleared.add(node)
        return cleared

    def matches(
        self, answer: Answer, region: Region, account: Account, *, singly: bool = False
    ) -> list[Match]:
        """The best accounts of `answer`, all equally good. `singly` allows one mistake alone."""
        found = [] if self.is_spent else _Search(self, answer, region, account).run(singly)
        best = min((match.rank for match in found), default=None)
        return sorted((match for match in found if match.rank == best), key=self._awkwardness)

    def _awkwardness(self, match: Match) -> tuple[int, int]:
        """Of ways to say one thing, that with the fewest steps, and with a name, reads best."""
        first = match.changes[0]
        is_named = first.edge.operand in self.graph.names
        return match.steps, (-1 if is_named else 1) if first.is_cut else 0


class _Search:
    def __init__(self, shared: Searcher, answer: Answer, region: Region, account: Account) -> None:
        self._shared, self._graph, self._leeway = shared, shared.graph, shared.leeway
        self._answer, self._region, self._account = answer, region, account
        self._given = shared.fitted[answer]
        self._all_sent = {**shared.written, **account.sent}
        self._before = self._graph.replay(self._graph.order, self._all_sent, account.changes)
        earlier = {**self._before, **self._all_sent}
        self._arrived = self._graph.replay(region.order, account.sent, account.changes, earlier)
        self._sent = {**earlier, **self._arrived, **account.sent}
        self._unchanged = answer.gather(self._before)
        self._allowances = self._leeway.allowances(answer, size_of(self._given))
        # Only a closer match than that of no mistake at all is one.
        self._to_beat = self._allowances.closeness(self._given, self._unchanged)
        self._factors = Factors(self._graph, region)
        self._end = min(self._graph.spent + SECONDS_AN_ANSWER, shared.end)
        differing = np.flatnonzero(self._given != self._unchanged)
        self._looked_at = differing[:: len(differing) // FIRST_LOOK + 1]
        if self._given.size <= FIRST_LOOK:
            self._looked_at = np.arange(self._given.size)
        self._seen = self._look(self._given)
        self._near_misses: list[tuple[float, Change, Array]] = []

    def run(self, singly: bool) -> list[Match]:
        likely, in_one_turn = self._shared.catalogue.within(self._region)
        if len(likely) * self._graph.seconds > SECONDS_AN_ANSWER:  # not all may get their turn
            likely.sort(key=lambda change: change.edge.operand in self._shared.cleared)
        # Cut by some amount, these scale the whole answer.
        wholes = [Change(None, "", dict.fromkeys(x, nothing), is_cut=True) for x in self._ends()]
        guesses: list[Match] = []
        ones = self._single([*likely, *wholes]), self._single(in_one_turn)
        twos = self._with_a_factor(likely), self._pairs(likely)
        for stage in ones if singly else (*ones, *twos):
            found = self._weighed(list(stage))
            if any(match.is_sure for match in found):
                return found
            guesses = guesses or found
        return guesses

    def _ends(self) -> list[list[Use]]:
        """The edges into the region, those with all others from its starts, and the last ones."""
        region = self._region
        starts = (node for node in reversed(region.order) if node in region.frontier)
        leaving = [edge for node in starts for edge in edges_of(node)]
        entering = [edge for edge in leaving if edge.operand in region.receivers]
        arriving = [edge for node in self._answer.nodes for edge in self._graph.uses[node]]
        wider = entering + [edge for edge in leaving if edge.operand not in region.receivers]
        return [
            list(edges) for edges in dict.fromkeys(map(tuple, (entering, wider, arriving))) if edges
        ]

    def _look(self, array: Array) -> Array:
        return array.flat[self._looked_at]

    @property
    def _is_spent(self) -> bool:
        return self._graph.spent >= self._end

    def _trial(self, *changes: Change) -> Array:
        self._graph.spend(5 + len(self._region.order) / 10)
        rules = [*self._account.changes, *(change.rules for change in changes)]
        # Only the steps behind a change are taken again.
        felt, stack = set(), [edge.operand for own in rules for edge in own]
        while stack:
            if (node := stack.pop()) in self._region.receivers and node not in felt:
                felt.add(node)
                stack += node.inputs
        starts = {x: self._sent[x] for y in felt for x, _ in self._graph.uses[y] if x not in felt}
        order = [x for x in self._region.order if x in felt or x in starts]
        try:
            arrived = self._graph.replay(order, starts, rules, self._sent) if felt else {}
        except (ArithmeticError, ValueError):  # as the person's own code would have failed
            return np.full(self._answer.shape, np.nan)
        return self._answer.gather(
            {x: (arrived if x in felt else self._arrived)[x] for x in self._answer.nodes}
        )

    def _may_match(self, seen: Array) -> bool:
        return size_of(seen - self._seen) <= self._allowances[min(self._to_beat - 1, CARRIED)]

    def _match(self, changes: tuple[Change, ...], trial: Array) -> Iterator[Match]:
        if self._may_match(self._look(trial)):
            closeness = self._allowances.closeness(self._given, trial)
            if closeness < self._to_beat and self._is_credible(changes):
                yield Match(changes, trial, closeness)

    def _is_credible(self, changes: tuple[Change, ...]) -> bool:
        """No mistake may undo one that is only supposed, nor two meet where nobody can see them."""
        supposed = [
            change.factor
            for source in self._account.sources
            for change in source.changes
            if change.factor and any(x.operand in self._region.receivers for x in change.rules)
        ]
        if any(math.isclose((x.factor or 0) * y, 1) for x in changes for y in supposed):
            return False
        # The person's array may be the wrong answer itself, or one step short of it.
        for array in (x.stand_in for x in changes if x.stand_in is not None):
            if len(changes) > 1 or np.array_equal(array.ravel(), self._given.ravel()):
                return False
        if len(changes) > 1 and self._shared.catalogue.are_in_one_slope(*changes):
            return False
        return sum(self._graph.is_unseen(x.edge.operand) and not x.factor for x in changes) < 2

    def _single(self, candidates: list[Change]) -> Iterator[Match]:
        unchanged = self._look(self._unchanged)
        for change in candidates:
            if self._is_spent:
                return
            seen = self._look(trial := self._trial(change))
            if not np.isfinite(seen).all() or np.array_equal(seen, unchanged):
                continue
            if change.text:
                for match in self._match((change,), trial):
                    yield match
                    for repeated in self._shared.catalogue.in_every_turn(change):
                        yield from self._match((repeated,), self._trial(repeated))
                left = np.linalg.norm(self._seen - _fit(self._seen, seen) * seen)
                self._near_misses.append((float(left), change, seen))
            amount = _fit(self._seen - unchanged, seen - unchanged)
            if self._may_match(unchanged + amount * (seen - unchanged)):
                for tuned in self._tuned(change, amount, is_whole=not seen.any()):
                    yield from self._match((tuned,), self._trial(tuned))

    def _tuned(self, change: Change, amount: float, *, is_whole: bool) -> Iterator[Change]:
        if change.is_cut:
            end = change.edge.operand
            path = f"On the path through {self._graph.describe(end)}, "
            if end in self._graph.names or not end.inputs:
                start = self._graph.describe_step(change.edge.user)
                path = f"On the path from {start} back to {self._graph.describe(end)}, "
            for scale in self._factors.changes(
                list(change.rules), 1 - amount, "" if is_whole else path
            ):
                yield dataclasses.replace(scale, steps=change.steps)
        elif change.tuned is not None:
            yield from change.tuned(change, amount)

    def _with_a_factor(self, candidates: list[Change]) -> Iterator[Match]:
        """A mistake, and a constant that is off before it or in the answer's own line."""
        for _, change, seen in self._near_misses:
            factor = _fit(self._seen, seen)
            if change.factor is None and not self._is_spent and self._may_match(factor * seen):
                # The constant of one step is lost to the paths through that step alone.
                own = [x for x in candidates if math.isclose(x.factor or 0, factor, rel_tol=0.05)]
                wholes = (x for edges in self._ends() for x in self._factors.changes(edges, factor))
                for scale in (*own[:MOST_PROMISING], *wholes):
                    yield from self._match((change, scale), self._trial(change, scale))

    def _pairs(self, candidates: list[Change]) -> Iterator[Match]:
        """Two mistakes on the way to one answer, of which one explains much on its own."""
        unchanged = self._look(self._unchanged)
        gap = np.linalg.norm(self._seen - _fit(self._seen, unchanged) * unchanged)
        simplest_last = sorted(self._near_misses, key=lambda miss: miss[1].cost)[::-1]
        promising = {round(left / gap, 9): x for left, x, _ in simplest_last if gap}
        if self._given.size < 3:
            return
        for left in sorted(promising)[:MOST_PROMISING]:
            first = promising[left]
            for second in candidates if left < PROMISING else ():
                if self._is_spent:
                    return
                if second.text and second is not first:
                    pair = tuple(sorted((first, second), key=lambda x: -x.edge.user.born))
                    yield from self._match(pair, self._trial(*pair))

    def _weighed(self, matches: list[Match]) -> list[Match]:
        """The matches, with what the other answers have to say about them."""
        weighed = []
        others = [answer for answer in self._shared.fitted if answer is not self._answer]
        missed = [answer for answer in others if not self._fits(answer, self._before)]
        for match in sorted(matches, key=lambda match: (match.rank, match.steps))[:MOST_WEIGHED]:
            if self._graph.spent > self._end + GRACE:
                return []  # a rival that was not weighed might be the better
            self._graph.spend(2 * len(others))
            rules = [*self._account.changes, *(change.rules for change in match.changes)]
            arrived = self._graph.replay(self._graph.order, self._all_sent, rules)
            fitting = [answer for answer in others if self._fits(answer, arrived)]
            explained = [self._answer, *(answer for answer in missed if answer in fitting)]
            digits = np.concatenate([self._digits(answer, arrived) for answer in explained])
            is_shared = not all(self._fits(answer, self._graph.truth) for answer in fitting)
            is_sure = evidence.is_sure(
                match,
                digits,
                may_be_rounding=self._to_beat < APART,
                is_narrow=self._factors.is_narrow or self._given.size == 1,
                is_shared=is_shared or len(digits) > 1,
            )
            weighed.append(match._replace(misfits=len(others) - len(fitting), is_sure=is_sure))
        return weighed

    def _fits(self, answer: Answer, arrived: Gradients) -> bool:
        given = self._shared.fitted[answer]
        return self._leeway.closeness(answer, given, answer.gather(arrived)) < APART

    def _digits(self, answer: Answer, arrived: Gradients) -> Array:
        given = self._shared.fitted[answer]
        allowances = self._leeway.allowances(answer, size_of(given))
        gap = size_of(given - answer.gather(arrived))
        allowance = next((most for most in allowances if gap <= most), allowances.carried)
        if not self._leeway.unit and gap < allowances.strict / 100:
            allowance /= 100  # a match to many more digits than were asked for
        return evidence.digits_explained(given, answer.gather(self._before), allowance)


def _fit(given: Array, direction: Array) -> float:
    """The constant by which `direction` comes nearest to `given`."""
    scale = size_of(direction)
    if not 0 < scale < np.inf:
        return 0.0
    direction = direction / scale
    return float(given @ direction / (direction @ direction) / scale)
