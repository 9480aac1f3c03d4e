"""All that stands around the core. It exports what functions, layers and optimizers need."""

# ruff: noqa: F401
# mypy: implicit-reexport
from .anomalies import detect_anomaly
from .boxes import boxed
from .modes import is_tracing, local, mode, no_grad, paused, switched, tracking, unsupported
from .operands import ArrayOperand, Operand, apply, as_operand, xp
from .plain import (
    FLOAT32,
    FLOAT64,
    as_float,
    conformed,
    is_concrete,
    is_number,
    is_sure,
    numbers_now,
    require,
    uniform,
)
from .state import Cell, Watched, store_all, watch
from .tensors import Tensor
from .values import Value
from .variable import Variable, data_of, node_of
