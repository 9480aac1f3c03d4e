"""All that stands around the core. It exports what a library of layers and optimizers needs."""

# ruff: noqa: F401
# mypy: implicit-reexport
from .anomalies import detect_anomaly
from .boxes import boxed
from .modes import is_tracing, local, no_grad, paused, tracking
from .plain import as_float, conformed, is_concrete, numbers_now, require, uniform
from .state import Cell, Watched, store_all, watch
from .tensors import Tensor
from .values import Value
from .variable import data_of
