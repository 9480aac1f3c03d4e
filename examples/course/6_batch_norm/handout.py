"""Batch normalisation

x has one sample a row. Each column is shifted and scaled to mean 0 and variance 1 over the batch
of n samples, and then gets a learned scale gamma and shift beta:

    μ = (1/n) Σ_i x[i]        v = (1/n) Σ_i (x[i] − μ)²
    x̂ = (x − μ) / √(v + eps)        out = gamma · x̂ + beta

A sample reaches the output by three paths: directly, through μ, and through v. Their shares add up.
"""

import numpy as np


def batch_norm_forward(x, gamma, beta, eps):
    """Give out, cache."""
    raise NotImplementedError


def batch_norm_backward(dout, cache):
    """Give dx, dgamma, dbeta."""
    raise NotImplementedError
