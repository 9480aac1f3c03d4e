"""The row that a `scan` becomes once no gradient can follow."""

import math

from ...ops.joint import Joint
from ...tracing import Program
from ..scanning.row import SCAN
from ..scanning.running import run, sketch

LARGEST_SMALL = 36  # elements

LOOP = Joint("scan", run, SCAN.rule, sketch=sketch, listed=False)
LOOP.is_pure = False


def is_small(body: Program) -> bool:
    """Whether the body's arrays are so small that it is best computed one number at a time."""
    return all(math.prod(step.shape) <= LARGEST_SMALL for step in (*body.steps, *body.outputs))
