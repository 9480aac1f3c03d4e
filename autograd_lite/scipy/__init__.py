"""SciPy's signatures, for numbers, arrays and nodes. SciPy loads when a kernel first needs it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.operands import NUMPY_FUNCTIONS
from ..errors import IN_AG_SCIPY, INSTEAD_OF_SCIPYS
from ..moved import pickle_by_public_names
from . import integrate, linalg, optimize, signal, special, stats

__all__ = ["integrate", "linalg", "optimize", "signal", "special", "stats"]
_FITTERS = ("minimize", "curve_fit", "least_squares", "leastsq")


def _refusing_others(module: str, names: Sequence[str]) -> Callable[[str], Any]:
    """A module's `__getattr__`, which says what there is."""

    def refuse(name: str) -> Any:
        advice = "For plain numbers use SciPy, and for a gradient wrap it with ag.primitive."
        advice = INSTEAD_OF_SCIPYS.get(name, advice)
        if name in _FITTERS:
            advice = "Use SciPy's own, and give it derivatives from ag.grad or ag.jacobian as jac."
        is_numpys = module.endswith("linalg") and name in np.linalg.__all__
        if is_numpys and getattr(np.linalg, name) in NUMPY_FUNCTIONS:
            advice = f"Write np.linalg.{name}, which takes nodes."
        raise AttributeError(f"{module} has {', '.join(sorted(names))}, but no {name}. {advice}")

    return refuse


__getattr__ = _refusing_others("ag.scipy", __all__)
for _name, _names in IN_AG_SCIPY.items():
    _module = globals()[_name]
    _module.__all__ = sorted({*_names, *getattr(_module, "__all__", ())})
    _module.__getattr__ = _refusing_others(f"ag.scipy.{_name}", _module.__all__)
    pickle_by_public_names(_module.__name__)
