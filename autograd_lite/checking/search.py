"""Finds the simplest known mistake that gives a wrong answer's numbers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..reading import behind
from .answers import Answer
from .attempt import Account, Attempt
from .evidence import Match, digits_explained, is_sure
from .graph import Region
from .leeway import APART, CARRIED
from .mistakes import Change
from .mistakes.factors import Factors
from .nodes import Array, Edge, size_of
from .replay import nothing

SECONDS_AN_ANSWER, GRACE = 3.0, 1.0  # as the graph estimates them
FIRST_LOOK = 400  # so many of an answer's numbers rule most mistakes out
PROMISING, MOST_PROMISING = 0.9, 4  # a mistake that leaves less of the gap may be one of two
MOST_WEIGHED = 40


def matches_for(
    attempt: Attempt, answer: Answer, region: Region, account: Account, singly: bool
) -> list[Match]:
    """The best accounts of `answer`, all equally good. `singly` allows one mistake alone."""
    found = [] if attempt.is_spent else _Search(attempt, answer, region, account).run(singly)
    best = min((match.rank for match in found), default=None)
    return sorted((x for x in found if x.rank == best), key=lambda x: x.awkwardness)


class _Search:
    def __init__(self, attempt: Attempt, answer: Answer, region: Region, account: Account) -> None:
        self._attempt, self._graph, self._leeway = attempt, attempt.graph, attempt.leeway
        self._answer, self._region, self._account = answer, region, account
        self._all_sent, given = {**attempt.written, **account.sent}, answer.numbers
        self._before = self._graph.replay(*account.changes, sent=self._all_sent)
        earlier = {**self._before, **self._all_sent}
        self._arrived = self._graph.replay(
            *account.changes, sent=account.sent, order=region.order, earlier=earlier
        )
        self._sent = {**earlier, **self._arrived, **account.sent}
        unchanged = answer.gather(self._before)
        self._allowances = self._leeway.allowances(answer, given)
        # Only a closer match than that of no mistake at all is one.
        self._to_beat = self._allowances.closeness(given - unchanged)
        self._factors = Factors(self._graph, region)
        self._end = min(self._graph.spent + SECONDS_AN_ANSWER, attempt.end)
        places = np.flatnonzero((given != unchanged) | (given.size <= FIRST_LOOK))
        self._look = places[:: (len(places) - 1) // FIRST_LOOK + 1 or 1]
        self._seen, self._unchanged = given.flat[self._look], unchanged.flat[self._look]
        self._near_misses: list[tuple[Change, Array]] = []

    def run(self, singly: bool) -> list[Match]:
        likely, in_one_turn = self._attempt.catalogue.within(self._region)
        if len(likely) * self._graph.seconds > SECONDS_AN_ANSWER:  # not all may get their turn
            likely.sort(key=lambda change: change.edge.operand in self._attempt.cleared)
        # Cut by some amount, these scale the whole answer.
        wholes = [Change(None, "", dict.fromkeys(x, nothing), is_cut=True) for x in self._ends]
        guesses: list[Match] = []
        ones = self._single([*likely, *wholes]), self._single(in_one_turn)
        for stage in ones if singly else (*ones, self._with_a_factor(likely), self._pairs(likely)):
            found = self._weighed(list(stage))
            if any(match.is_sure for match in found):
                return found
            guesses = guesses or found
        return guesses

    @cached_property
    def _ends(self) -> list[tuple[Edge, ...]]:
        """The edges into the region, those with all others from its starts, and the last ones."""
        order, frontier, receivers = self._region
        leaving = [edge for node in reversed(order) if node in frontier for edge in node.edges]
        entering = [edge for edge in leaving if edge.operand in receivers]
        wider = entering + [edge for edge in leaving if edge.operand not in receivers]
        arriving = [edge for node in self._answer.nodes for edge in node.uses]
        return list(dict.fromkeys(tuple(x) for x in (entering, wider, arriving) if x))

    @property
    def _is_spent(self) -> bool:
        return self._graph.spent >= self._end

    def _trial(self, *changes: Change) -> Array:
        self._graph.spend(5 + len(self._region.order) / 10)
        rules = [*self._account.changes, *(change.rules for change in changes)]
        # Only the steps behind a change are taken again.
        inside = self._region.receivers.intersection
        changed = inside(edge.operand for own in rules for edge in own)
        if not (felt := set(behind(changed, lambda node: [*inside(node.inputs)]))):
            return self._answer.gather(self._arrived)
        starts = {x: self._sent[x] for node in felt for x in node.users if x not in felt}
        order = [x for x in self._region.order if x in felt or x in starts]
        try:
            arrived = self._graph.replay(*rules, sent=starts, order=order, earlier=self._sent)
        except (ArithmeticError, ValueError):  # as the person's own code would have failed
            return np.full(self._answer.shape, np.nan)
        nodes = self._answer.nodes
        return self._answer.gather({x: (arrived if x in felt else self._arrived)[x] for x in nodes})

    def _may_match(self, seen: Array) -> bool:
        return size_of(seen - self._seen) <= self._allowances[min(self._to_beat - 1, CARRIED)]

    def _match(self, *changes: Change, trial: Array | None = None) -> Iterator[Match]:
        trial = self._trial(*changes) if trial is None else trial
        if self._may_match(trial.flat[self._look]):
            closeness = self._allowances.closeness(self._answer.numbers - trial)
            if closeness < self._to_beat and self._is_credible(changes):
                yield Match(changes, trial, closeness)

    def _is_credible(self, changes: tuple[Change, ...]) -> bool:
        """No mistake may undo one that is only supposed, nor two meet where nobody can see them."""
        earlier = (x for source in self._account.sources for x in source.changes)
        supposed = [x.factor for x in earlier if x.factor and self._region.feels(x.rules)]
        if any(math.isclose((x.factor or 0) * y, 1) for x in changes for y in supposed):
            return False
        # The person's array may be the wrong answer itself, or one step short of it.
        for array in (x.stand_in for x in changes if x.stand_in is not None):
            if len(changes) > 1 or np.array_equal(array.ravel(), self._answer.numbers.ravel()):
                return False
        if len(changes) > 1 and self._attempt.catalogue.are_in_one_slope(*changes):
            return False
        return sum(x.edge.operand.is_unseen and not x.factor for x in changes) < 2

    def _single(self, candidates: list[Change]) -> Iterator[Match]:
        for change in (x for x in candidates if not self._is_spent):
            seen = (trial := self._trial(change)).flat[self._look]
            if not np.isfinite(seen).all() or np.array_equal(seen, self._unchanged):
                continue
            if change.text:
                for match in self._match(change, trial=trial):
                    yield match
                    for repeated in self._attempt.catalogue.in_every_turn(change):
                        yield from self._match(repeated)
                self._near_misses.append((change, seen))
            amount = _fit(self._seen - self._unchanged, effect := seen - self._unchanged)
            if self._may_match(self._unchanged + amount * effect):
                for tuned in self._tuned(change, amount, is_whole=not seen.any()):
                    yield from self._match(tuned)

    def _left_by(self, seen: Array) -> float:
        """What no multiple of `seen` explains."""
        return float(np.linalg.norm(self._seen - _fit(self._seen, seen) * seen))

    def _tuned(self, change: Change, amount: float, *, is_whole: bool) -> Iterator[Change]:
        if change.is_cut:
            start, end = change.edge.user, change.edge.operand
            is_inner = end.inputs and not end.name
            path = f"through {end}" if is_inner else f"from {start.expression} back to {end}"
            where = "" if is_whole else f"On the path {path}, "
            for scale in self._factors.changes(list(change.rules), 1 - amount, where):
                yield replace(scale, steps=change.steps)
        elif change.tuned is not None:
            yield change.tuned(change, amount)

    def _with_a_factor(self, candidates: list[Change]) -> Iterator[Match]:
        """A mistake, and a constant that is off before it or in the answer's own line."""
        for change, seen in self._near_misses:
            factor = _fit(self._seen, seen)
            if change.factor is None and not self._is_spent and self._may_match(factor * seen):
                # The constant of one step is lost to the paths through that step alone.
                own = [x for x in candidates if math.isclose(x.factor or 0, factor, rel_tol=0.05)]
                wholes = (x for edges in self._ends for x in self._factors.changes(edges, factor))
                for scale in (*own[:MOST_PROMISING], *wholes):
                    yield from self._match(change, scale)

    def _pairs(self, candidates: list[Change]) -> Iterator[Match]:
        """Two mistakes on the way to one answer, of which one explains much on its own."""
        gap = self._left_by(self._unchanged) if self._answer.numbers.size > 2 else 0
        simplest_last = sorted(self._near_misses, key=lambda miss: miss[0].cost)[::-1]
        promising = {round(self._left_by(seen) / gap, 9): x for x, seen in simplest_last if gap}
        for first in (promising[x] for x in sorted(promising)[:MOST_PROMISING] if x < PROMISING):
            for second in (x for x in candidates if x.text and x is not first):
                if not self._is_spent:
                    yield from self._match(*sorted((first, second), key=Change.from_the_root))

    def _weighed(self, matches: list[Match]) -> list[Match]:
        """The matches, with what the other answers have to say about them."""
        weighed, fits = [], self._leeway.fits
        others = [answer for answer in self._attempt.usable if answer is not self._answer]
        missed = [answer for answer in others if not fits(answer, self._before)]
        is_narrow = self._factors.is_narrow or self._answer.numbers.size == 1
        for match in sorted(matches, key=lambda match: (match.rank, match.steps))[:MOST_WEIGHED]:
            if self._graph.spent > self._end + GRACE:
                return []  # a rival that was not weighed might be the better
            self._graph.spend(2 * len(others))
            rules = [*self._account.changes, *(change.rules for change in match.changes)]
            arrived = self._graph.replay(*rules, sent=self._all_sent)
            fitting = [answer for answer in others if fits(answer, arrived)]
            explained = [self._answer, *(answer for answer in missed if answer in fitting)]
            digits = digits_explained(self._leeway, explained, self._before, arrived)
            is_shared = not all(fits(x, self._graph.truth) for x in fitting) or len(digits) > 1
            sure = is_sure(match, digits, self._to_beat < APART, is_narrow, is_shared)
            weighed.append(match._replace(misfits=len(others) - len(fitting), is_sure=sure))
        return weighed


def _fit(given: Array, direction: Array) -> float:
    """The constant by which `direction` comes nearest to `given`."""
    if not 0 < (scale := size_of(direction)) < np.inf:
        return 0.0
    direction = direction / scale
    return float(given @ direction / (direction @ direction) / scale)
