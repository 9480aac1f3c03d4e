"""Several results on a graph: a hidden node holds them all, and a `part` node picks each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.graph import Node
from ..ops.joint import part
from ..ops.table import Params
from .nodes import array_node


def holding(results: Sequence[Any], how: tuple[Any, ...], params: Params) -> Node:
    """The hidden node. Its value is an array of arrays, so whoever walks a graph can read it."""
    return array_node(np.fromiter(results, object, len(results)), *how, params=params)


def parts_of(hidden: Node) -> list[Any]:
    """A new node for each float result. Integers and booleans stay plain."""
    parts = list(hidden.data)
    how: Any = (True, part, (hidden,)) if hidden.requires_grad else (False,)
    for index, result in enumerate(hidden.data):
        if result.dtype.kind == "f":
            parts[index] = array_node(result, *how, params={"index": index})
    return parts
