"""Losses. Each is its formula; a new one needs no backward code."""

import functools
from typing import Any

from .classes import IGNORED, cross_entropy, nll_loss
from .elementwise import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    huber_loss,
    l1_loss,
    mse_loss,
)

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "huber_loss",
    "l1_loss",
    "mse_loss",
    "nll_loss",
]

LOGITS_LOSSES = (cross_entropy, binary_cross_entropy_with_logits)
CLASS_LOSSES = (cross_entropy, nll_loss)
BINARY_LOSSES = (binary_cross_entropy, binary_cross_entropy_with_logits)
ELEMENTWISE_LOSSES = (mse_loss, l1_loss, huber_loss, *BINARY_LOSSES)
OUR_LOSSES = (*ELEMENTWISE_LOSSES, *CLASS_LOSSES)


def loss_kind(loss: Any) -> Any:
    """The function behind `loss`, without the options of a `partial`."""
    return loss_kind(loss.func) if isinstance(loss, functools.partial) else loss


def option_of(loss: Any, name: str) -> Any:
    """The option that one of our losses, or a `partial` of it, is called with."""
    defaults = {"ignore_index": IGNORED, "axis": -1, "reduction": "mean", "weight": None}
    return getattr(loss, "keywords", {}).get(name, defaults[name])
