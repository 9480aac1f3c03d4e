"""Marks the answers from the root back, each in the light of those before it, as a teacher does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import layout, locating
from .answers import Answer
from .conventions import Conventions
from .evidence import Match
from .graph import Graph, Region, size_of
from .history import Account, Finding, History
from .leeway import APART, CARRIED, STRICT, WRITTEN, Leeway
from .mistakes.kinds import KINDS
from .replay import Array
from .search import Searcher
from .verdict import UNKNOWN


class Marker:
    def __init__(
        self,
        graph: Graph,
        answers: Sequence[Answer],
        leeway: Callable[[Sequence[Answer]], Leeway],
        conventions: Conventions,
        seconds: float,
    ) -> None:
        self._graph, self._conventions = graph, conventions
        self._answers, self._reversed = layout.in_order(graph, answers)
        self._leeway = leeway(self._answers)
        self._fitted: dict[Answer, Array] = {}
        self._transposed: set[Answer] = set()
        for answer in self._answers:
            given = layout.fitted(answer.given, answer.shape)
            if given is None and (given := layout.turned(answer.given, answer.shape)) is not None:
                self._transposed.add(answer)
            if given is not None and np.isfinite(given).all():
                self._fitted[answer] = given
        self._searcher = Searcher(graph, self._leeway, self._fitted, seconds)
        self._history = History(graph, conventions)
        self._exact: dict[Answer, Array] = {}  # each answer with the digits that it was not given
        self._last_wrong: Finding | None = None
        self._unexplained: dict[Finding, Region] = {}

    def findings(self) -> list[Finding]:
        found = []
        for answer in self._answers:
            found.append(finding := self._judged(answer))
            finding.unit = self._leeway.unit
            self._note_order(finding)
            self._note_transpose(finding)
            self._last_wrong = finding if finding.mark == "wrong" else self._last_wrong
            if answer.given is not None:
                self._history.add(finding, self._fitted.get(answer), self._exact.get(answer))
        return found

    def _judged(self, answer: Answer) -> Finding:
        truth, given = answer.gather(self._graph.truth), self._fitted.get(answer)
        if answer.given is None:
            return Finding(answer, "wrong", "missing_layer", "No numbers are given for it.")
        if not np.isfinite(truth).all():
            reason = "the engine's own numbers there are not finite"
            return Finding(answer, "undecided", cause=reason)
        if given is not None and (right := self._if_right(answer, given)):
            return right
        if self._searcher.is_spent and self._last_wrong:
            return self._in_haste(answer, self._last_wrong)
        region = self._history.region(answer)
        if given is None:
            return self._unusable(answer, region)
        closeness, expected, account = self._nearest(answer, region)
        sources = account.sources
        if closeness == APART or (closeness > STRICT and not sources):
            start, matches = self._searched(answer, region)
            if not (matches and matches[0].is_sure) and self._graph.shifts:
                matches = self._searched_with_shifts(answer, region) or matches
            if matches and matches[0].is_sure:
                return self._named(answer, region, start, matches)
            if closeness == APART:
                return self._unnamed(answer, region, start, matches)
        if not sources:
            return self._agreeing(answer, expected, closeness, account.notes)
        self._exact[answer] = expected
        return Finding(answer, "follows", given=given, expected=expected, sources=sources)

    def _if_right(self, answer: Answer, given: Array) -> Finding | None:
        """Right by the engine's rules, or by a convention that comes much closer than they do."""
        found, to_beat = None, np.inf
        for truth, convention in self._conventions.truths(answer, given):
            gap = size_of(given - truth)
            if gap < to_beat and self._leeway.is_right(answer, given, truth):
                found, to_beat = self._agreeing(answer, truth, STRICT, convention.notes), gap / 1e3
                if self._leeway.is_coarse or gap <= 1e-10 * size_of(truth):
                    break
        return found

    def _in_haste(self, answer: Answer, earlier: Finding) -> Finding:
        """Once the time is up, what is off is not told from what only follows."""
        if answer in self._fitted or earlier.answer not in self._fitted:
            return Finding(answer, "undecided", sources=[earlier])
        assert answer.given is not None
        is_finite = np.isfinite(answer.given).all()
        code = "wrong_shape" if is_finite else "not_finite"
        return Finding(answer, "wrong", code, KINDS[code])

    def _nearest(self, answer: Answer, region: Region) -> tuple[int, Array, Account]:
        """How near any account comes, its numbers, and that account."""
        given, truth = self._fitted[answer], answer.gather(self._graph.truth)
        best = self._leeway.closeness(answer, given, truth), truth, Account({}, (), [])
        for account in self._history.accounts(region):
            expected = self._history.expected(answer, region, account)
            if (closeness := self._leeway.closeness(answer, given, expected)) < best[0]:
                best = closeness, expected, account
            if closeness == STRICT or self._searcher.is_spent:
                break
        return best

    def _agreeing(
        self, answer: Answer, expected: Array, closeness: int, notes: Sequence[str]
    ) -> Finding:
        """The finding for numbers that are right, or that only rounding keeps from being so."""
        leeway, given = self._leeway, self._fitted[answer]
        self._exact[answer] = expected
        if closeness == STRICT and not leeway.is_too_coarse(answer, expected):
            return Finding(answer, "right", given=given, expected=expected, notes=notes)
        if closeness == STRICT:
            reason = (
                f"its numbers are at most {size_of(expected):.1e}, so these decimals are too "
                "coarse to judge. Give more of them"
            )
        elif closeness == WRITTEN and leeway.seems_rounded(answer):
            reason = f"it fits if rounded. Pass decimals={leeway.seen}"
        else:
            reason = (
                f"it is off by {size_of(given - expected):.1e}, which may be rounding on the way. "
                "Carry more digits, or raise rtol"
            )
        return Finding(answer, "undecided", cause=reason, given=given, expected=expected)

    def _searched(self, answer: Answer, region: Region) -> tuple[Array, list[Match]]:
        """What was to be expected, and the simplest sure explanations, or else guesses."""
        tried: list[Array] = []
        guesses: list[Match] = []
        best: tuple[Array, list[Match]] | None = None
        for account in self._history.accounts(region):
            if tried and self._searcher.is_spent:
                break
            expected = self._history.expected(answer, region, account)
            if all(self._leeway.closeness(answer, x, expected) > CARRIED for x in tried):
                tried.append(expected)
                matches = self._searcher.matches(answer, region, account, singly=bool(best))
                if not (matches and matches[0].is_sure):
                    guesses = guesses or matches
                elif best is None or matches[0].cost < best[1][0].cost:
                    best = expected, matches
                    if matches[0].is_plain:
                        break
        return best or (tried[0], guesses)

    def _searched_with_shifts(self, answer: Answer, region: Region) -> list[Match]:
        """Some people do send a gradient through softmax's maximum. If this one does, go on so."""
        held, self._graph.shifts = self._graph.shifts, {}
        _, matches = self._searched(answer, region)
        if matches and matches[0].is_sure:
            return matches
        self._graph.shifts = held
        return []

    def _named(
        self, answer: Answer, region: Region, expected: Array, matches: list[Match]
    ) -> Finding:
        # Any other slip that gives the numbers of a lost path has only cancelled to nothing.
        lost = [x for x in matches if all(own.code == "missing_path" for own in x.changes)]
        matches = lost or matches
        best, given = matches[0], self._fitted[answer]
        finding = Finding(answer, "wrong", best.changes[0].code, best.text, given, expected)
        by_code: dict[Any, Match] = {}
        for match in matches:
            by_code.setdefault(frozenset(change.code for change in match.changes), match)
        if len(by_code) > 1:
            either = " Or else: ".join(match.text for match in by_code.values())
            finding.code = None
            finding.cause = f"These numbers cannot tell the causes apart. {either}"
        simplest = [match for match in matches if match.steps == best.steps]
        ends = (change.edge.operand for match in simplest for change in match.changes)
        places = (self._graph.named_below(node, region.receivers) for node in ends)
        finding.changes, finding.places = best.changes, list(dict.fromkeys(places))
        self._history.changed[finding] = [change.rules for change in best.changes]
        self._exact[answer] = best.expected
        return finding

    def _unnamed(
        self, answer: Answer, region: Region, expected: Array, guesses: list[Match]
    ) -> Finding:
        given = self._fitted[answer]
        if unusable := [x for x in self._history.sources(region) if x.answer not in self._fitted]:
            reason = f"it cannot be judged until {unusable[0].answer.title} is mended"
            return Finding(answer, "undecided", cause=reason, sources=unusable)
        finding = Finding(answer, "wrong", None, UNKNOWN, given, expected)
        suspects = region.receivers - self._searcher.cleared
        if kin := [x for x, way in self._unexplained.items() if way.receivers & suspects]:
            return Finding(answer, "undecided", sources=kin[:1])
        self._unexplained[finding] = region
        unanswered = suspects.intersection(self._graph.names).difference(answer.nodes)
        finding.way = [x for x in reversed(region.order) if x in unanswered]
        account = next(self._history.accounts(region))
        if slip := locating.shared_slip(self._graph, self._leeway, self._fitted, region, account):
            finding.places, self._history.changed[finding] = [slip[0]], [slip[1]]
        allowance = self._leeway.allowances(answer, size_of(expected)).carried
        # Any one number is some constant times another.
        guesses = [match for match in guesses if given.size > 1 or not match.is_any_factor]
        if not given.any():
            finding.cause = f"It is all zeros. {UNKNOWN}"
        elif given.size > 3 and (abs(given - expected) > allowance).sum() == 1:
            finding.cause = f"Only one of its {given.size} numbers is off. {UNKNOWN}"
        elif guesses:
            guess = min(guesses, key=lambda match: match.is_any_factor)
            doubt = "The numbers are too few or too coarse to confirm this guess:"
            finding.cause = f"{UNKNOWN} {doubt} {guess.text}"
        return finding

    def _unusable(self, answer: Answer, region: Region) -> Finding:
        """For numbers that are not finite, or that have another shape than their node."""
        assert answer.given is not None
        graph, account = self._graph, next(self._history.accounts(region))
        sent = {**graph.replay(graph.order, account.sent, account.changes), **account.sent}
        self._exact[answer] = expected = answer.gather(sent)
        if not np.isfinite(answer.given).all():
            if earlier := [x for x in self._history.findings.values() if x.code == "not_finite"]:
                return Finding(answer, "follows", sources=earlier[:1])
            given = layout.fitted(answer.given, answer.shape)
            cause = "It holds a NaN or an infinity."
            return Finding(answer, "wrong", "not_finite", cause, given, expected)
        shapes = f"It has shape {answer.given.shape}, but needs {answer.shape}."
        finding = Finding(answer, "wrong", "wrong_shape", shapes)
        misshapen = [x for x in account.sources if x.answer not in self._fitted]
        if done := layout.wrong_sum(graph, self._leeway, answer, sent):
            finding.code, finding.cause = "wrong_reduction", f"{shapes} {done}"
        if misshapen and (not done or misshapen[-1].answer.shape == answer.shape):
            finding = Finding(answer, "follows", sources=misshapen[-1:])
        origin = finding.sources[0] if finding.sources else finding
        self._history.changed.setdefault(origin, []).extend(layout.carried_on(answer))
        return finding

    def _note_order(self, finding: Finding) -> None:
        for family in (family for family in self._reversed if finding.answer in family):
            first = self._history.findings.get(family[0].nodes[0])
            text = f"The layers are in reverse order: this is the gradient of {family[-1].name}."
            _add_slip(finding, "reversed_layers", text, first)

    def _note_transpose(self, finding: Finding) -> None:
        answer = finding.answer
        if answer not in self._transposed or answer.given is None:
            return
        shapes = f"has shape {answer.given.shape}, but needs {answer.shape}"
        if finding.mark == "wrong" and not finding.changes:
            finding.code, finding.cause = "wrong_shape", f"It {shapes}. Its transpose is wrong too."
            finding.given = None
            return
        is_inner = answer.nodes[0].inputs
        sources = self._history.sources(self._history.region(answer)) if is_inner else []
        earlier = [x for x in sources if x.answer in self._transposed]
        text = f"It is transposed: it {shapes}."
        _add_slip(finding, "transposed_gradient", text, next(iter(earlier), None))


def _add_slip(finding: Finding, code: str, text: str, source: Finding | None) -> None:
    """Add what was put right before the numbers were looked at."""
    if finding.mark == "wrong":
        finding.cause = f"{finding.cause} {text}"
    elif source is not None:
        finding.mark, finding.sources = "follows", [source]
    else:
        finding.mark, finding.code, finding.cause, finding.given = "wrong", code, text, None
