"""A reverse-mode autodiff engine: nodes record a graph, and one sweep applies the chain rule."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import functions, handover
from .complex import Complex
from .engine import Tensor, Value, detect_anomaly, no_grad
from .engine.habits import missing
from .errors import JitError
from .extras import lazy_names
from .functions import *  # noqa: F403
from .moved import keep_old_names
from .transforms import elementwise_grad, grad, hessian, hvp, jacobian, jvp, value_and_grad, vjp
from .transforms.gradcheck import gradcheck
from .transforms.primitive import primitive

if TYPE_CHECKING:
    from .checking import Verdict, check
    from .checking.programs import check_layer, check_loss
    from .compiler import jit
    from .derivation import derive
    from .drawing import chain_rule, draw, to_sympy
    from .transforms.batching import vmap
    from .transforms.scanning import scan

__version__ = "0.2.0"

__all__ = [
    "Complex",
    "JitError",
    "Tensor",
    "Value",
    "Verdict",
    "chain_rule",
    "check",
    "check_layer",
    "check_loss",
    "derive",
    "detect_anomaly",
    "draw",
    "elementwise_grad",
    "grad",
    "gradcheck",
    "hessian",
    "hvp",
    "jacobian",
    "jit",
    "jvp",
    "no_grad",
    "primitive",
    "scan",
    "to_sympy",
    "value_and_grad",
    "vjp",
    "vmap",
]
__all__ += functions.__all__

keep_old_names(__name__)
handover.loaders.append(lambda: import_module(".compiler.eager", __name__))

# These load on first use, which keeps the import quick.
_LAZY = {
    "Verdict": "checking",
    "chain_rule": "drawing",
    "check": "checking",
    "check_layer": "checking.programs",
    "check_loss": "checking.programs",
    "derive": "derivation",
    "draw": "drawing",
    "jit": "compiler",
    "scan": "transforms.scanning",
    "to_sympy": "drawing",
    "vmap": "transforms.batching",
}
_load = lazy_names(globals(), _LAZY)


def __getattr__(name: str) -> Any:
    if name in ("numpy", "scipy"):
        return import_module(f".{name}", __name__)
    if name not in _LAZY:
        raise missing("autograd_lite", name)
    return _load(name)


def __dir__() -> list[str]:
    return __all__
