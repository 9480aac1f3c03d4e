"""Neural networks on top of autograd_lite: layers, losses, optimizers and a training loop."""

from typing import TYPE_CHECKING, Any

from autograd_lite import functions
from autograd_lite.extras import lazy_names
from autograd_lite.moved import keep_old_names

from . import habits, init, layers, losses
from .arguments import manual_seed
from .layers import *  # noqa: F403
from .losses import *  # noqa: F403
from .modules.module import Module, Parameter
from .optimizers import SGD, Adadelta, Adam, AdamW, Optimizer, RMSprop
from .optimizers.parameters import clip_grad_norm, flatten
from .optimizers.schedulers import (
    ConstantLR,
    CosineAnnealingLR,
    ExponentialLR,
    LambdaLR,
    ReduceLROnPlateau,
    Scheduler,
    StepLR,
)
from .perceptrons.mlp import MLP
from .perceptrons.scalar import ScalarMLP

if TYPE_CHECKING:
    from .checkpoints import load, save
    from .datasets import accuracy, load_mnist, one_hot, read_idx, read_mnist_csv
    from .diagnosis import diagnose
    from .explanation import explain
    from .training import fit

__all__ = [
    "MLP",
    "SGD",
    "Adadelta",
    "Adam",
    "AdamW",
    "ConstantLR",
    "CosineAnnealingLR",
    "ExponentialLR",
    "LambdaLR",
    "Module",
    "Optimizer",
    "Parameter",
    "RMSprop",
    "ReduceLROnPlateau",
    "ScalarMLP",
    "Scheduler",
    "StepLR",
    "accuracy",
    "clip_grad_norm",
    "diagnose",
    "explain",
    "fit",
    "flatten",
    "init",
    "load",
    "load_mnist",
    "manual_seed",
    "one_hot",
    "read_idx",
    "read_mnist_csv",
    "save",
]
__all__ += layers.__all__
__all__ += losses.__all__

# These load on first use, which keeps the import quick.
_LAZY = {
    "accuracy": "datasets",
    "diagnose": "diagnosis",
    "explain": "explanation",
    "fit": "training",
    "load": "checkpoints",
    "load_mnist": "datasets",
    "one_hot": "datasets",
    "read_idx": "datasets",
    "read_mnist_csv": "datasets",
    "save": "checkpoints",
}
_load = lazy_names(globals(), _LAZY)
keep_old_names(__name__)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise habits.missing(name, __all__, functions.__all__)
    return _load(name)


def __dir__() -> list[str]:
    return __all__
