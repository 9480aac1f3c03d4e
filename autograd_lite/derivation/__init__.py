"""The backward pass of any graph, written out as a person would write it.

`shadows` gives each node a formula for its data, and `sweep` runs the table's rules on those.
`terms/` is the expression tree that they are made of, and `printing/` writes it.
"""

from .derivation import Lines, derive, derive_beside
from .expression import Expression
from .printing.identifiers import identifier
from .steps import Steps

__all__ = ["Expression", "Lines", "Steps", "derive", "derive_beside", "identifier"]
