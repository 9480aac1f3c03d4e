"""A person's answers, what has been found so far, and so what a later answer may be made from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .answers import Answer
from .conventions import Convention, Conventions
from .graph import Region
from .leeway import Leeway
from .mistakes import Catalogue, Change
from .nodes import Array, Gradients, Node
from .replay import Rules

MOST_DOUBTED = 4  # only so many of the latest mistakes are tried without


@dataclass(eq=False)
class Finding:
    """The `mark` of one answer. `cause` is the mistake, or else why the answer is undecided.

    `expected` is what the person's own earlier answers lead to, and `exact` is the answer with the
    digits that it was not given. `changes` are the mistakes that were found, and `places` where
    they may lie. An answer follows from its `sources`.
    """

    answer: Answer
    mark: str
    code: str | None = None
    cause: str = ""
    expected: Array | None = None
    exact: Array | None = None
    changes: Sequence[Change] = ()
    places: Sequence[Node] = ()
    doubted: Set[Node] = frozenset()  # where a mistake that has no name may lie
    way: Sequence[Node] = ()  # the named nodes before it that have no answer, from the root back
    sources: Sequence[Finding] = ()
    notes: Sequence[str] = ()  # on the conventions that it needs

    def __str__(self) -> str:
        return self.answer.title


class Account(NamedTuple):
    """The gradients that were `sent` on, the steps that were changed, and the mistakes in both."""

    sent: Gradients
    changes: Sequence[Rules] = ()
    sources: Sequence[Finding] = ()
    notes: Sequence[str] = ()  # on the conventions among the changes


class Attempt:
    """`written` has the numbers of the `usable` answers, and `findings` their marks, by node.

    `changed` has the rules of each mistake that later steps may feel.
    """

    def __init__(
        self, conventions: Conventions, leeway: Leeway, answers: Sequence[Answer], seconds: float
    ) -> None:
        self.graph, self.conventions, self.leeway = conventions.graph, conventions, leeway
        self.end = self.graph.spent + seconds
        self.usable = [x for x in answers if x.numbers is not None]
        self.written = {node: g for x in self.usable for node, g in x.spread(x.numbers).items()}
        self.findings: dict[Node, Finding] = {}
        self.changed: dict[Finding, list[Rules]] = {}
        # The person may have gone on from each answer as it is written, or from all its digits.
        self._as_written: dict[Node, Array] = {}
        self._exact: dict[Node, Array] = {}

    @property
    def is_spent(self) -> bool:
        return self.graph.spent >= self.end

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.graph)

    @cached_property
    def cleared(self) -> set[Node]:
        """The nodes on the way to a right answer, whose gradients must have been right too."""
        right = (x for x in self.usable if self.leeway.fits(x, self.graph.truth))
        cleared = self.graph.region(node for x in right for node in x.nodes).receivers
        for node in reversed(self.graph.computed):  # a sum hands its gradient on as it is
            if all(x in cleared and x.does("add") for x in node.users):
                cleared.add(node)
        return cleared

    def add(self, finding: Finding) -> None:
        answer = finding.answer
        versions = [x for x in (answer.numbers, finding.exact) if x is not None] or [answer.truth]
        self.findings |= dict.fromkeys(answer.nodes, finding)
        self._as_written |= answer.spread(versions[0])
        self._exact |= answer.spread(versions[-1])

    def sources(self, region: Region) -> list[Finding]:
        """The wrong answers from which a region starts, or from which those follow."""
        starts = (x for x in region.order if x in region.frontier and x in self.findings)
        before = [self.findings[node] for node in starts]
        wrong = [x for own in before for x in ([own] if own.mark == "wrong" else own.sources)]
        return list(dict.fromkeys(wrong))

    def accounts(self, answer: Answer, region: Region) -> Iterator[tuple[Account, Array]]:
        """What may have come before, the likeliest first, and what `answer` should then be."""
        for account in self._accounts(region):
            order = () if account.changes else region.order  # a changed rule may look beyond it
            arrived = self.graph.replay(*account.changes, sent=account.sent, order=order)
            yield account, answer.gather(arrived)

    def likeliest(self, region: Region) -> Account:
        return next(self._accounts(region))

    def _accounts(self, region: Region) -> Iterator[Account]:
        """A mistake that was found on the way to another answer may have been made for that alone.

        And the person may have worked from the start again, and not from their earlier answers.
        """
        reaching = [x for x, changes in self.changed.items() if any(map(region.feels, changes))]
        conventions = [x for x in self.conventions.all if region.feels(x.rules)]
        doubts = [(), *((finding,) for finding in reaching[-MOST_DOUBTED:]), tuple(reaching)]
        for doubted in dict.fromkeys(doubts):
            changes = [x for own in self.changed if own not in doubted for x in self.changed[own]]
            sources = [x for x in reaching if x not in doubted] + self.sources(region)
            for rules, notes in (Convention({}), *conventions):
                for sent in (self._exact, self._as_written):
                    yield Account(sent, [*[rules] * bool(rules), *changes], sources, notes)
        yield Account({node: self.graph.truth[node] for node in self.findings})
