"""The names by which pickles find things. New ones hold public names, and old ones still open."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The modules that stored pickles name, and that are gone. What was public in one is found in its
# package, and anything else in the modules listed here.
MOVED: dict[str, list[str]] = {
    "autograd_lite.anomaly": [],
    "autograd_lite.core.value": [],
    "autograd_lite.derivation.checking": [],
    "autograd_lite.derivation.checking.verdict": ["autograd_lite.checking"],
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
}


class _OldModule(ModuleType):
    """Holds nothing, and fetches each name from its new home when it is asked for."""

    def __getattr__(self, name: str) -> Any:
        # Tools ask every loaded module for `__file__` and the like, which must import nothing.
        if not name.startswith("__"):
            for home in (*MOVED[self.__name__], self.__name__.partition(".")[0]):
                if hasattr(module := import_module(home), name):
                    return getattr(module, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


def keep_old_names(package: str) -> None:
    """Let `package`'s old pickles open, and have new ones name its exports by `package` alone."""
    for name in MOVED:
        if name.startswith(f"{package}."):
            module = sys.modules[name] = _OldModule(name)
            module.__spec__ = ModuleSpec(name, loader=None)
    exports = vars(sys.modules[package])
    for name in exports["__all__"]:
        if getattr(exports.get(name), "__qualname__", None) == name:
            exports[name].__module__ = package
