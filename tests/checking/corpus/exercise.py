"""An exercise is a forward pass, its backward pass in plain NumPy, and mistakes planted in that.

The mistakes are of the kinds that course forums report. Their places and codes are model-labelled.
"""

import re
import textwrap
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import autograd_lite as ag


class Mistake(NamedTuple):
    """`right` becomes `wrong` in the backward pass. `place` is the first node that this spoils."""

    place: str
    code: str | None
    right: str
    wrong: str


def plain_softmax(z, axis=-1):
    powers = np.exp(z - z.max(axis=axis, keepdims=True))
    return powers / powers.sum(axis=axis, keepdims=True)


PLAIN = {"sigmoid": lambda z: 1 / (1 + np.exp(-z)), "relu": lambda z: np.maximum(z, 0)}
PLAIN["softmax"] = plain_softmax


class Exercise:
    """`leaves` gives each weight's shape, which is None for a `Value`. `data` sets up the rest."""

    def __init__(self, title, leaves, data, forward, backward, mistakes):
        self.title, self.leaves = title, leaves
        self.data, self.forward, self.backward = map(textwrap.dedent, (data, forward, backward))
        self.mistakes = [Mistake(*mistake) for mistake in mistakes]

    def _start(self, seed, dtype):
        rng = np.random.default_rng(seed)
        scope = {"np": np, "rng": rng, "windows": sliding_window_view}
        for name, shape in self.leaves.items():
            scope[name] = rng.uniform(0.3, 1.7) if shape is None else rng.normal(0, 0.7, shape)
        exec(self.data, scope)
        for name, x in scope.items():
            if isinstance(x, np.ndarray) and x.dtype == float:
                scope[name] = x.astype(dtype)
        return scope

    def graph(self, seed=0, dtype=float):
        """The variables of the forward pass, run on nodes."""
        scope = self._start(seed, dtype) | {name: getattr(ag, name) for name in PLAIN}
        for name, shape in self.leaves.items():
            kind = ag.Value if shape is None else ag.Tensor
            scope[name] = kind(scope[name], requires_grad=True)
        exec(self.forward, scope)
        return scope

    def answers(self, *mistakes, seed=0, dtype=float, decimals=None):
        """The student's gradients by name, in the order in which the code first assigns them.

        With `decimals`, each line of the backward pass is rounded, as on paper.
        """
        scope, code = self._start(seed, dtype) | PLAIN, self.backward
        for mistake in mistakes:
            assert mistake.right in code, mistake
            code = code.replace(mistake.right, mistake.wrong)
        if decimals is not None:
            code = re.sub(
                r"^(d\w+) = ([^[].*)", rf"\1 = np.round(\2, {decimals})", code, flags=re.M
            )
        exec(self.forward + code, scope)
        names = re.findall(r"^d(\w+) =", self.backward, re.MULTILINE)
        return {name: scope[f"d{name}"] for name in names if name in scope}
