"""The names by which pickles find things. New ones hold public names, and old ones still open."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

# The modules that stored pickles name, and that are gone or have lost names. Each name is sought
# in the modules listed here, and then in the package.
MOVED: dict[str, list[str]] = {
    "autograd_lite.anomaly": [],
    "autograd_lite.core.value": [],
    "autograd_lite.derivation.checking": [],
    "autograd_lite.derivation.checking.verdict": ["autograd_lite.checking"],
    "autograd_lite.functions.recipes": ["autograd_lite.functions.elementwise"],
    "autograd_lite.functions.special": ["autograd_lite.scipy.special"],
    "autograd_lite.gradcheck": [],
    "autograd_lite.modes": [],
    "autograd_lite.primitive": [],
    "autograd_lite.recording": ["autograd_lite.engine"],
    "autograd_lite.tensor": [],
    "autograd_lite.value": [],
    "nn.explanation.verdict": ["autograd_lite.checking"],
    "nn.mlp": [],
    "nn.module": [],
    "nn.parameters": [],
    "nn.scalar": ["nn.perceptrons.scalar"],
    "nn.schedulers": [],
    "nn.training.history": ["nn.runs.history"],
}


def _fetch(old_module: str, name: str) -> Any:
    # Tools ask every loaded module for `__file__` and the like, which must import nothing.
    if not name.startswith("__"):
        for home in (*MOVED[old_module], old_module.partition(".")[0]):
            if hasattr(module := import_module(home), name):
                return getattr(module, name)
    raise AttributeError(f"module {old_module!r} has no attribute {name!r}")


def keep_old_names(package: str) -> None:
    """Let `package`'s old pickles open, and have new ones name its exports by `package` alone."""
    for name in MOVED:
        if name.startswith(f"{package}."):
            module = sys.modules.setdefault(name, module_from_spec(ModuleSpec(name, loader=None)))
            vars(module)["__getattr__"] = partial(_fetch, name)
    pickle_by_public_names(package)


def pickle_by_public_names(module: str) -> None:
    exports = vars(sys.modules[module])
    for name in exports["__all__"]:
        if getattr(exports.get(name), "__qualname__", None) == name:
            exports[name].__module__ = module
