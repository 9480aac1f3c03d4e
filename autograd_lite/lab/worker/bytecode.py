"""Compiling takes most of Python's start, so `compile.js` has it done when the lab is made."""

import importlib.util
import marshal
import sys
import zipfile

from . import browser  # noqa: F401
from .session import Session

_WARM_UP = """
import numpy.random, autograd_lite as ag
w = ag.Tensor([[1.0]], requires_grad=True)
E = ag.softmax(w @ w).sum() + w.sum()
dw = w + 1
"""


def write(archive: str) -> None:
    """The bytecode of each module that a first run loads, under the name of its source."""
    list(Session().run(_WARM_UP))
    header = importlib.util.MAGIC_NUMBER + bytes(12)
    with zipfile.ZipFile(archive, "w") as opened:
        for module in {x.__name__: x for x in sys.modules.copy().values()}.values():
            spec = getattr(module, "__spec__", None)
            if spec and spec.has_location and spec.origin.endswith(".py"):
                name = spec.name.replace(".", "/") + "/__init__" * (spec.parent == spec.name)
                opened.writestr(
                    f"{name}.py", header + marshal.dumps(spec.loader.get_code(spec.name))
                )
