"""Neural networks on top of autograd_lite: layers, losses, optimizers and a training loop."""

from typing import TYPE_CHECKING, Any

from autograd_lite import functions
from autograd_lite.extras import lazy_names
from autograd_lite.moved import keep_old_names

from . import habits, init
from .arguments import manual_seed
from .layers import (
    GELU,
    GRU,
    LSTM,
    RNN,
    AdaptiveAvgPool2d,
    AvgPool2d,
    BatchNorm1d,
    BatchNorm2d,
    Conv1d,
    Conv2d,
    ConvTranspose2d,
    Dropout,
    Dropout2d,
    Embedding,
    Flatten,
    Identity,
    LayerNorm,
    LeakyReLU,
    Linear,
    LogSoftmax,
    MaxPool2d,
    MultiheadAttention,
    ReLU,
    Sequential,
    Sigmoid,
    Softmax,
    Tanh,
    Upsample,
)
from .losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    l1_loss,
    mse_loss,
    nll_loss,
)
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
    "GELU",
    "GRU",
    "LSTM",
    "MLP",
    "RNN",
    "SGD",
    "Adadelta",
    "Adam",
    "AdamW",
    "AdaptiveAvgPool2d",
    "AvgPool2d",
    "BatchNorm1d",
    "BatchNorm2d",
    "ConstantLR",
    "Conv1d",
    "Conv2d",
    "ConvTranspose2d",
    "CosineAnnealingLR",
    "Dropout",
    "Dropout2d",
    "Embedding",
    "ExponentialLR",
    "Flatten",
    "Identity",
    "LambdaLR",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "LogSoftmax",
    "MaxPool2d",
    "Module",
    "MultiheadAttention",
    "Optimizer",
    "Parameter",
    "RMSprop",
    "ReLU",
    "ReduceLROnPlateau",
    "ScalarMLP",
    "Scheduler",
    "Sequential",
    "Sigmoid",
    "Softmax",
    "StepLR",
    "Tanh",
    "Upsample",
    "accuracy",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "clip_grad_norm",
    "cross_entropy",
    "diagnose",
    "explain",
    "fit",
    "flatten",
    "huber_loss",
    "init",
    "l1_loss",
    "load",
    "load_mnist",
    "manual_seed",
    "mse_loss",
    "nll_loss",
    "one_hot",
    "read_idx",
    "read_mnist_csv",
    "save",
]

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
