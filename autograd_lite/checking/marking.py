"""Marks the answers from the root back, each in the light of those before it, as a teacher does."""

from collections.abc import Sequence

import numpy as np

from . import locating
from .answers import Answer
from .attempt import Account, Attempt, Finding
from .evidence import Match
from .graph import Region
from .leeway import APART, CARRIED, STRICT, WRITTEN
from .mistakes import reductions
from .nodes import Array, Node, size_of
from .search import matches_for
from .verdict import KINDS, UNKNOWN


class Marker(Attempt):
    _last_wrong: Finding | None = None

    def mark(self, answer: Answer) -> Finding:
        finding = self._judged(answer)
        if family := answer.family:
            text = f"The layers are in reverse order: this is the gradient of {family[-1].name}."
            _add_slip(finding, "reversed_layers", text, self.findings.get(family[0].nodes[0]))
        if answer.turned is not None:
            self._note_transpose(finding)
        self._last_wrong = finding if finding.mark == "wrong" else self._last_wrong
        if answer.given is not None:
            self.add(finding)
        return finding

    def _judged(self, answer: Answer) -> Finding:
        if answer.given is None:
            return Finding(answer, "wrong", "missing_layer", KINDS["missing_layer"])
        if not np.isfinite(answer.truth).all():
            reason = "the engine's own numbers there are not finite"
            return Finding(answer, "undecided", cause=reason)
        if answer.numbers is not None and (right := self._if_right(answer)):
            return right
        if self.is_spent and (earlier := self._last_wrong):
            # Once the time is up, what is off is not told from what only follows.
            if answer.numbers is not None or earlier.answer.numbers is None:
                return Finding(answer, "undecided", sources=[earlier])
            code = "wrong_shape" if np.isfinite(answer.given).all() else "not_finite"
            return Finding(answer, "wrong", code, KINDS[code])
        region = self.graph.region(answer.nodes, self.findings)
        if answer.numbers is None:
            return self._unusable(answer, region)
        closeness, expected, account = self._nearest(answer, region)
        if closeness == APART or (closeness > STRICT and not account.sources):
            start, matches = self._searched(answer, region)
            if not _are_sure(matches) and (held := self.graph.shifts):
                # Some people do send a gradient through softmax's maximum. If so, go on that way.
                self.graph.shifts = {}
                if _are_sure(others := self._searched(answer, region)[1]):
                    return self._named(answer, region, start, others)
                self.graph.shifts = held
            if _are_sure(matches):
                return self._named(answer, region, start, matches)
            if closeness == APART:
                return self._unnamed(answer, region, start, matches)
        if account.sources:
            return Finding(answer, "follows", exact=expected, sources=account.sources)
        return self._agreeing(answer, expected, closeness, account.notes)

    def _if_right(self, answer: Answer) -> Finding | None:
        """Right by the engine's rules, or by a convention that comes much closer than they do."""
        found, to_beat = None, np.inf
        for truth, notes in self.conventions.truths(answer):
            gap = size_of(answer.numbers - truth)
            if gap < to_beat and self.leeway.is_right(answer, truth):
                found, to_beat = self._agreeing(answer, truth, STRICT, notes), gap / 1e3
                if self.leeway.is_coarse or gap <= 1e-10 * size_of(truth):
                    break
        return found

    def _nearest(self, answer: Answer, region: Region) -> tuple[int, Array, Account]:
        """How near any account comes, its numbers, and that account."""
        best = self.leeway.closeness(answer, answer.truth), answer.truth, Account({})
        for account, expected in self.accounts(answer, region):
            if (closeness := self.leeway.closeness(answer, expected)) < best[0]:
                best = closeness, expected, account
            if closeness == STRICT or self.is_spent:
                break
        return best

    def _agreeing(
        self, answer: Answer, expected: Array, closeness: int, notes: Sequence[str]
    ) -> Finding:
        """The finding for numbers that are right, or that only rounding keeps from being so."""
        leeway = self.leeway
        if closeness == STRICT and not leeway.is_too_coarse(answer, expected):
            return Finding(answer, "right", exact=expected, notes=notes)
        if closeness == STRICT:
            reason = f"its numbers are at most {size_of(expected):.1e}, so these decimals are "
            reason += "too coarse to judge. Give more of them"
        elif closeness == WRITTEN and not leeway.unit and answer in leeway.rounded:
            reason = f"it fits if rounded. Pass decimals={leeway.seen}"
        else:
            reason = f"it is off by {size_of(answer.numbers - expected):.1e}, which may be "
            reason += "rounding on the way. Carry more digits, or raise rtol"
        return Finding(answer, "undecided", cause=reason, exact=expected)

    def _searched(self, answer: Answer, region: Region) -> tuple[Array, list[Match]]:
        """What was to be expected, and the simplest sure explanations, or else guesses."""
        tried, guesses = list[Array](), list[Match]()
        best: tuple[Array, list[Match]] | None = None
        for account, expected in self.accounts(answer, region):
            if all(self.leeway.closeness(answer, expected, x) > CARRIED for x in tried):
                tried.append(expected)
                matches = matches_for(self, answer, region, account, singly=bool(best))
                if not _are_sure(matches):
                    guesses = guesses or matches
                elif best is None or matches[0].cost < best[1][0].cost:
                    best = expected, matches
            if self.is_spent or (best and best[1][0].is_plain):
                break
        return best or (tried[0], guesses)

    def _named(
        self, answer: Answer, region: Region, expected: Array, matches: list[Match]
    ) -> Finding:
        # Any other slip that gives the numbers of a lost path has only cancelled to nothing.
        matches = [x for x in matches if x.codes == {"missing_path"}] or matches
        best, rivals = matches[0], dict[frozenset[str | None], str]()
        finding = Finding(answer, "wrong", best.changes[0].code, best.text, expected, best.expected)
        for match in matches:
            rivals.setdefault(match.codes, match.text)
        if len(rivals) > 1:
            finding.code, either = None, " Or else: ".join(rivals.values())
            finding.cause = f"These numbers cannot tell the causes apart. {either}"
        simplest = [change for x in matches if x.steps == best.steps for change in x.changes]
        places = (_named_below(change.edge.operand, region) for change in simplest)
        finding.changes, finding.places = best.changes, list(dict.fromkeys(places))
        self.changed[finding] = [change.rules for change in best.changes]
        return finding

    def _unnamed(
        self, answer: Answer, region: Region, expected: Array, guesses: list[Match]
    ) -> Finding:
        given = answer.numbers
        if unusable := [x for x in self.sources(region) if x.answer.numbers is None]:
            reason = f"it cannot be judged until {unusable[0].answer.title} is mended"
            return Finding(answer, "undecided", cause=reason, sources=unusable)
        suspects = region.receivers - self.cleared
        if kin := [x for x in self.findings.values() if x.doubted & suspects]:
            return Finding(answer, "undecided", sources=kin[:1])
        finding = Finding(answer, "wrong", None, UNKNOWN, expected, doubted=region.receivers)
        unanswered = suspects.difference(answer.nodes)
        finding.way = [x for x in reversed(region.order) if x.name and x in unanswered]
        if slip := locating.shared_slip(self, region, self.likeliest(region)):
            finding.places, self.changed[finding] = [slip[0]], [slip[1]]
        allowance = self.leeway.allowances(answer, expected).carried
        # Any one number is some constant times another.
        guesses = [match for match in guesses if given.size > 1 or not match.is_any_factor]
        if not given.any():
            finding.cause = f"It is all zeros. {UNKNOWN}"
        elif given.size > 3 and (abs(given - expected) > allowance).sum() == 1:
            finding.cause = f"Only one of its {given.size} numbers is off. {UNKNOWN}"
        elif guesses:
            finding.cause += " The numbers are too few or too coarse to confirm this guess: "
            finding.cause += min(guesses, key=lambda match: match.is_any_factor).text
        return finding

    def _unusable(self, answer: Answer, region: Region) -> Finding:
        """For numbers that are not finite, or that have another shape than their node."""
        account = self.likeliest(region)
        sent = {**self.graph.replay(*account.changes, sent=account.sent), **account.sent}
        exact = answer.gather(sent)
        if not np.isfinite(answer.given).all():
            if earlier := [x for x in self.findings.values() if x.code == "not_finite"]:
                return Finding(answer, "follows", exact=exact, sources=earlier[:1])
            return Finding(answer, "wrong", "not_finite", KINDS["not_finite"], exact, exact)
        shapes = f"It has shape {answer.given.shape}, but needs {answer.shape}."
        finding = Finding(answer, "wrong", "wrong_shape", shapes, exact=exact)
        misshapen = [x for x in account.sources if x.answer.numbers is None]
        if done := reductions.sum_behind(self.leeway, answer, sent):
            finding.code, finding.cause = "wrong_reduction", f"{shapes} {done}"
        if misshapen and (not done or misshapen[-1].answer.shape == answer.shape):
            finding = Finding(answer, "follows", exact=exact, sources=misshapen[-1:])
        origin = finding.sources[0] if finding.sources else finding
        self.changed.setdefault(origin, []).extend(reductions.carried_on(answer))
        return finding

    def _note_transpose(self, finding: Finding) -> None:
        answer = finding.answer
        shapes = f"has shape {answer.given.shape}, but needs {answer.shape}"
        if finding.mark == "wrong" and not finding.changes:
            finding.code, finding.cause = "wrong_shape", f"It {shapes}. Its transpose is wrong too."
            finding.expected = None
            return
        sources = self.sources(self.graph.region(answer.nodes, self.findings))
        earlier = (x for x in sources if x.answer.turned is not None and answer.nodes[0].inputs)
        text = f"It is transposed: it {shapes}."
        _add_slip(finding, "transposed_gradient", text, next(earlier, None))


def _are_sure(matches: Sequence[Match]) -> bool:
    return bool(matches) and matches[0].is_sure


def _named_below(node: Node, region: Region) -> Node:
    """The named node in whose line the gradient of `node` is first used."""
    while not node.name and (parents := [x for x in node.inputs if x in region.receivers]):
        node = parents[0]
    return node


def _add_slip(finding: Finding, code: str, text: str, source: Finding | None) -> None:
    """Add what was put right before the numbers were looked at."""
    if finding.mark == "wrong":
        finding.cause = f"{finding.cause} {text}"
    elif source is not None:
        finding.mark, finding.sources = "follows", [source]
    else:
        finding.mark, finding.code, finding.cause = "wrong", code, text
