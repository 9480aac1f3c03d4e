"""Modules that were released under another name. Pickles and programs still ask for them."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old module, and the modules in which its names are now sought, in order.
MOVED = {
    "autograd_lite.anomaly": ["autograd_lite.engine"],
    "autograd_lite.core.value": ["autograd_lite.engine"],
    "autograd_lite.gradcheck": ["autograd_lite.transforms.gradcheck"],
    "autograd_lite.modes": ["autograd_lite.engine"],
    "autograd_lite.primitive": ["autograd_lite.transforms.primitive"],
    "autograd_lite.recording": ["autograd_lite.engine"],
    "autograd_lite.tensor": ["autograd_lite.engine"],
    "autograd_lite.value": ["autograd_lite.engine"],
    "nn.checkpoint_file": ["nn.checkpoints.checkpoint_file"],
    "nn.mlp": ["nn.perceptrons.mlp"],
    "nn.module": ["nn.modules.module"],
    "nn.notation": ["nn.perceptrons.notation"],
    "nn.parameters": ["nn.optimizers.parameters"],
    "nn.scalar": ["nn.perceptrons.scalar"],
    "nn.schedulers": ["nn.optimizers.schedulers"],
    "nn.state": ["nn.modules.state"],
}


class _OldModule(ModuleType):
    """Holds nothing, and fetches each name from its new home when it is asked for."""

    def __getattr__(self, name: str) -> Any:
        homes = map(import_module, MOVED[self.__name__])
        if name == "__all__":
            return [key for home in homes for key in vars(home) if not key.startswith("_")]
        # Tools ask every loaded module for `__file__` and the like, which must import nothing.
        if not name.startswith("__"):
            for home in homes:
                if name in vars(home):
                    return vars(home)[name]
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


def keep_old_names(package: str) -> dict[str, ModuleType]:
    """Make the old modules of `package` importable, and return them by their names within it.

    They do not become its attributes, since a package may have other plans for such a name.
    """
    kept: dict[str, ModuleType] = {}
    for name in MOVED:
        if name.startswith(f"{package}."):
            module = sys.modules[name] = _OldModule(name)
            module.__spec__ = ModuleSpec(name, loader=None)
            kept[name.removeprefix(f"{package}.")] = module
    return kept
