"""A convolution

A 2 × 2 filter slides over a 4 × 4 image. It is used at nine places, so its gradient is a sum of
nine windows, each weighted by the gradient at its place.
"""

import numpy as np

import autograd_lite as ag

rng = np.random.default_rng(0)
x = rng.normal(size=(1, 1, 4, 4))
start = rng.normal(size=(1, 1, 2, 2))
w = ag.Tensor(start, requires_grad=True)

z = ag.conv2d(x, w)
a = ag.relu(z)
E = ((a - 1) ** 2).mean()

# Your own gradients.
dz = 2 * (a - 1) / 9 * (z > 0)
dw = ag.conv2d(x, dz)
