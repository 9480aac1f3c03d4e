"""What each module has, and the error for a name of SciPy's that it lacks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..engine.operands import NUMPY_FUNCTIONS
from ..errors import INSTEAD_OF_SCIPYS

_FITTERS = ("minimize", "curve_fit", "least_squares", "leastsq")


def refusing_others(module: str, names: Sequence[str]) -> Callable[[str], Any]:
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
