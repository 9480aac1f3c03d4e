"""A mistake is a changed step: another rule on some of the edges that lead into one node."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from ..nodes import Array, Edge, Node
from ..replay import Rules

# Of two mistakes that give the same numbers, the cheaper is named. At one cost, neither is. The
# first and the third are for a mistake that is a closer, or a looser, description of another.
CLOSER, PLAIN, LOOSER, RARE, FITTED = 9, 10, 11, 14, 30


@dataclass(frozen=True, eq=False)
class Change:
    """`kind` is shared by the changes that one habit would make, wherever it is repeated.

    One with no `text` is no mistake until it is tuned. One with no `code` can be told, not named.
    """

    code: str | None
    text: str
    rules: Rules
    kind: Hashable = None
    cost: int = PLAIN
    inside: Sequence[Node] = ()  # the rules skip these, so the person cannot have answered for them
    tuned: Callable[["Change", float], "Change"] | None = None  # the mistake, made by any amount
    is_cut: bool = False  # a path that is cut by any amount is scaled
    is_term: bool = False  # it spoils a whole term of a function's rule, whose steps are unseen
    factor: float | None = None  # the constant of a change that scales
    stand_in: Array | None = None  # an array of the person's own that the rules use
    steps: int = 1
    place: Edge | None = None  # where it is said to lie, if not on its first edge

    @property
    def edge(self) -> Edge:
        return self.place or next(iter(self.rules))

    def from_the_root(self) -> int:
        return -self.edge.user.born


def together(changes: Sequence[Change]) -> Change:
    rules = {edge: rule for change in changes for edge, rule in change.rules.items()}
    return replace(changes[0], rules=rules, inside=(), steps=len(changes))
