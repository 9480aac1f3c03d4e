"""For courses that divide the weights' gradients by the number of samples: which, and by what."""

import re
from collections.abc import Sequence

import numpy as np

from .pairing import Input
from .program import Program

_WEIGHTS = re.compile(r"(w|b|weights?|bias(es)?|theta|gamma|beta|kernel|filters?)[\d_]*$", re.I)


def sample_axis(program: Program, wanted: Sequence[Input]) -> tuple[int, set[Input]]:
    """The output's axis of samples, and the inputs that all samples share."""
    out = program.output(program.leaves)[0]
    arrays = [x for x in program.inputs if x.is_array]
    data = next((x for x in arrays if not _WEIGHTS.match(x.name)), arrays[0])

    def fits(x: Input, axis: int) -> bool:
        shape = np.shape(program.leaves[x.place])
        return max(axis, 0) < min(len(shape), out.ndim) and shape[axis] == out.shape[axis]

    def keeps_apart(x: Input, axis: int) -> bool:
        """Whether its first slice along `axis` reaches only the output's first."""
        if not fits(x, axis):
            return False
        leaves = list(program.leaves)
        leaves[x.place] = leaves[x.place].copy()
        first = np.moveaxis(leaves[x.place], axis, 0)[:1]
        first += np.random.default_rng(0).uniform(0.01, 0.02, first.shape)
        return np.allclose(np.delete(program.output(leaves)[0] - out, 0, axis), 0, atol=1e-12)

    def evidence(axis: int) -> tuple[bool, bool, bool]:
        weights = [x for x in wanted if _WEIGHTS.match(x.name)]
        is_shared = not any(keeps_apart(x, axis) for x in weights if np.ndim(out) > 1)
        return fits(data, axis), is_shared, keeps_apart(data, axis)

    axis = max((0, -1, 1), key=evidence)
    if not fits(data, axis):
        raise ValueError(
            f"mean_in_weights needs an axis of samples, but the output, of shape {out.shape}, "
            f"shares none with {data.name}."
        )
    own = [x for x in wanted if x == data or (keeps_apart(x, axis) and not _WEIGHTS.match(x.name))]
    return axis, set(wanted) - set(own)
