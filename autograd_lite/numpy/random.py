"""`numpy.random`, whose `shuffle` also takes this module's arrays.

NumPy swaps the rows of anything but its own arrays through views, which would lose some.
"""

from typing import Any

import numpy as np

from ..engine import Tensor

globals().update({name: getattr(np.random, name) for name in np.random.__all__})
__all__ = list(np.random.__all__)


def _shuffle(numpys: Any, x: Any, axis: int = 0) -> None:
    if not isinstance(x, Tensor):
        numpys(x, *([axis] if axis else []))
        return
    order = np.arange(x.shape[axis])
    numpys(order)
    x[...] = x.take(order, axis)


def shuffle(x: Any) -> None:
    _shuffle(np.random.shuffle, x)


class _Generator(np.random.Generator):
    def shuffle(self, x: Any, axis: int = 0) -> None:
        _shuffle(super().shuffle, x, axis)


class RandomState(np.random.RandomState):
    def shuffle(self, x: Any) -> None:
        _shuffle(super().shuffle, x)


def default_rng(seed: Any = None) -> np.random.Generator:
    if isinstance(seed, _Generator):
        return seed
    return _Generator(np.random.default_rng(seed).bit_generator)


def __getattr__(name: str) -> Any:
    return getattr(np.random, name)
