"""NumPy, with arrays that can hold nodes: `import autograd_lite.numpy as np`.

Every name is NumPy's own, but for the functions that make an array to fill, and those that must
also take a list of nodes.
"""

import sys
from typing import Any

import numpy as _numpy

from . import creation, random
from .lists import taking_lists as _taking_lists

_SUBMODULES = ("fft", "lib", "linalg", "ma", "polynomial", "testing", "typing")

globals().update({name: x for name, x in vars(_numpy).items() if name in _numpy.__all__})
_ours = {
    name: _taking_lists(x)
    for name in _numpy.__all__
    if type(x := vars(_numpy).get(name)) is type(_numpy.mean)
} | {name: getattr(creation, name) for name in creation.__all__}
globals().update(_ours)
for _function in _ours.values():
    _function.__module__ = __name__  # where pickle finds it
globals()["random"] = sys.modules[f"{__name__}.random"]
__all__ = ["random"]
__all__ += [name for name in _numpy.__all__ if name != "random"]

# So that `from autograd_lite.numpy.linalg import norm` finds NumPy's module, and no second copy.
for _name in _SUBMODULES:
    getattr(_numpy, _name)
for _name, _module in list(sys.modules.items()):
    if _name.startswith("numpy.") and _name.split(".")[1] in _SUBMODULES:
        sys.modules[f"autograd_lite.{_name}"] = _module


def __getattr__(name: str) -> Any:
    return getattr(_numpy, name)
