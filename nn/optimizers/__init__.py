"""What moves the parameters: optimizers, schedulers, clipping, and the bridge to SciPy."""

from .formulas import SGD, Adadelta, Adam, AdamW, RMSprop
from .optimizer import Optimizer, _Memory, _Slot

# Pickles look for the last two here.
__all__ = ["SGD", "Adadelta", "Adam", "AdamW", "Optimizer", "RMSprop", "_Memory", "_Slot"]
