"""Optional packages, loaded on first use."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say which extra of this project installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"{purpose} needs {package}. Install it with `pip install {package}`, or with "
            f'`pip install ".[{extra}]"` in the autograd-lite folder.'
        ) from error
