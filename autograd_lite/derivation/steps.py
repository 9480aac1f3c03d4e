"""One step of a backward pass as a formula, in names that the caller chooses.

Each is one expression. A node that has no name is written out from its inputs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.graph import Node
from ..engine.boxes import boxes_of, members
from ..ops.joint import Joint, part
from .algebra import as_quantity
from .arithmetic_forms import as_float
from .derivation import derivation_of
from .listing import behind
from .page import Formula, reads_of, without_ties
from .reading import Shadows
from .shadow import Shadow
from .spelling import SPELLINGS
from .sweep import Sweep, fitted, pulled
from .symbols import Identifiers, identifier, with_layer
from .terms import HEAVIEST, SYMBOL, Name, Term, spread, symbol, term_of
from .writing import CODE, LATEX, TEXT, Glossary, Writer

__all__ = [
    "Formula",
    "derivation_of",
    "forward",
    "identifier",
    "share",
    "share_through",
    "with_layer",
]

Names = Mapping[Node, str]


def forward(node: Node, names: Names) -> Formula | None:
    """The value of `node`, from the nearest named nodes."""
    shadows = Shadows(node, names, lambda x: False, lambda x: x is node or x not in names)
    return _formula(shadows.of(node).formula, names)


def share(node: Node, position: int, names: Names) -> Formula | None:
    """What the parent at `position` gets over that one edge, in its own shape."""
    if isinstance(node.op, Joint):
        return None
    shadows = Shadows(
        node, names, lambda x: False, lambda x: x is node or x not in names, unboxed=node
    )
    top = shadows.of(node)
    if node.op is part:
        return _formula(_seed(node, top), names)
    return _formula(fitted(pulled(top, position, _seed(node, top)), top.inputs[position]), names)


def share_through(node: Node, source: Node, names: Names) -> Formula | None:
    """What `source` gets from `node`, by way of the unnamed nodes between them.

    If `source` is an argument of the function that made `node`, that function's steps are unnamed.
    """
    if isinstance(node.op, Joint) or isinstance(source.op, Joint):
        return None
    for box in boxes_of(node):
        if box.module is None and source.born < box.start:
            hidden = {x for x in members(node, box)[:-1] if x.inputs}
            names = {x: name for x, name in names.items() if x not in hidden}
            break

    def followed(x: Node) -> bool:
        return x is node or (x is not source and x not in names)

    shadows = Shadows(node, names, lambda x: x is source, followed)
    top = shadows.of(node)
    found = Sweep(top, _seed(node, top), temporaries=False).gradients.get(shadows.of(source))
    return None if found is None else _formula(found, names)


def _seed(node: Node, top: Shadow) -> Term:
    ones: Any = np.ones_like(node.data)
    if top.name.is_given:
        return symbol(Name("", of=top.name), ones)
    return spread(term_of(1.0), ones.shape) if ones.size == 1 else symbol(Name("g"), ones)


def _formula(term: Term, names: Names) -> Formula | None:
    if term.weight >= HEAVIEST:
        return None
    # Only the names in this formula can clash.
    glossary = Glossary(Identifiers(()))
    used = [names[node] for node, _ in reads_of(term, glossary).values() if node in names]
    glossary = Glossary(Identifiers(used))
    code = without_ties(as_float(Writer(CODE, glossary, SPELLINGS), term).text)
    text, latex = (_with_glosses(notation, term, glossary) for notation in (TEXT, LATEX))
    glossary.read = {
        x: data for x, data in glossary.read.items() if not x.of and (x.node or x.text != "g")
    }
    return Formula(code, text, latex, reads_of(term, glossary), glossary.scope())


def _with_glosses(notation: int, term: Term, shared: Glossary) -> str:
    """A helper that the formula reads twice, such as a maximum's `wins`, is defined after it."""
    terms = behind([term])
    uses = Counter(x for own in terms for x in own.args)
    glossary = Glossary(shared.identifiers)
    glossary.lines = {x: x.name for x in terms if x.op is SYMBOL and x.args and uses[x] > 1}
    w = Writer(notation, glossary, SPELLINGS)
    glosses = [f"{w(x).text} = {w(as_quantity(x.args[0])).text}" for x in glossary.lines]
    where = w.pick("", ", where ", r", \quad \text{where } ") if glosses else ""
    return w(term).text + where + ", ".join(glosses)
