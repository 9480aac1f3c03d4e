"""What has been found so far on the way back, and so what a later answer may be made from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .answers import Answer
from .conventions import Convention, Conventions
from .graph import Graph, Region
from .mistakes import Change
from .replay import Array, Gradients, Rules

MOST_DOUBTED = 4  # only so many of the latest mistakes are tried without


@dataclass(eq=False)
class Finding:
    """The `mark` of one answer. `cause` is the mistake, or else why the answer is undecided.

    `given` is the answer in its node's shape, and `expected` is what the person's own earlier
    answers lead to. `changes` are the mistakes that were found, and `places` where they may lie.
    An answer follows from its `sources`.
    """

    answer: Answer
    mark: str
    code: str | None = None
    cause: str = ""
    given: Array | None = None
    expected: Array | None = None
    changes: Sequence[Change] = ()
    places: Sequence[Any] = ()
    way: Sequence[Any] = ()  # the named nodes before it that have no answer, from the root back
    sources: list[Finding] = field(default_factory=list)
    unit: float = 0.0  # of the last decimal
    notes: Sequence[str] = ()  # on the conventions that it needs

    @property
    def may_follow(self) -> bool:
        """Whether it is off, and nothing shows if an unknown mistake before it is all the cause."""
        return self.mark == "undecided" and not self.cause


class Account(NamedTuple):
    """The gradients that were `sent` on, the steps that were changed, and the mistakes in both."""

    sent: Gradients
    changes: Sequence[Rules]
    sources: list[Finding]
    notes: Sequence[str] = ()  # on the conventions among the changes


class History:
    """`findings` is by node. `changed` has the rules of each mistake that later steps may feel."""

    def __init__(self, graph: Graph, conventions: Conventions) -> None:
        self._graph, self._conventions = graph, conventions
        self.findings: dict[Any, Finding] = {}
        self.changed: dict[Finding, list[Rules]] = {}
        # The person may have gone on from each answer as it is written, or from all its digits.
        self._written: dict[Any, Array] = {}
        self._exact: dict[Any, Array] = {}

    def add(self, finding: Finding, written: Array | None, exact: Array | None) -> None:
        answer = finding.answer
        versions = [x for x in (written, exact) if x is not None]
        versions = versions or [answer.gather(self._graph.truth)]
        self.findings |= dict.fromkeys(answer.nodes, finding)
        self._written |= answer.spread(versions[0])
        self._exact |= answer.spread(versions[-1])

    def region(self, answer: Answer) -> Region:
        return self._graph.region(answer.nodes, self.findings)

    def sources(self, region: Region) -> list[Finding]:
        """The wrong answers from which a region starts, or from which those follow."""
        starts = (x for x in region.order if x in region.frontier and x in self.findings)
        before = [self.findings[node] for node in starts]
        wrong = [x for own in before for x in ([own] if own.mark == "wrong" else own.sources)]
        return list(dict.fromkeys(wrong))

    def accounts(self, region: Region) -> Iterator[Account]:
        """What may have come before, the likeliest first.

        A mistake that was found on the way to another answer may have been made for that one alone.
        And the person may have worked from the start again, and not from their earlier answers.
        """
        reaching = [
            finding
            for finding, changes in self.changed.items()
            if any(edge.operand in region.receivers for rules in changes for edge in rules)
        ]
        conventions = [
            x for x in self._conventions.all if any(e.operand in region.receivers for e in x.rules)
        ]
        doubts = [(), *((finding,) for finding in reaching[-MOST_DOUBTED:]), tuple(reaching)]
        for doubted in dict.fromkeys(doubts):
            changes = [
                x for own, rules in self.changed.items() if own not in doubted for x in rules
            ]
            sources = [x for x in reaching if x not in doubted] + self.sources(region)
            for rules, notes in (Convention({}), *conventions):
                for sent in (self._exact, self._written):
                    yield Account(sent, [*[rules] * bool(rules), *changes], sources, notes)
        yield Account({node: self._graph.truth[node] for node in self.findings}, (), [])

    def expected(self, answer: Answer, region: Region, account: Account) -> Array:
        # A changed rule may look beyond the region.
        order = self._graph.order if account.changes else region.order
        return answer.gather(self._graph.replay(order, account.sent, account.changes))
