"""Max pooling

Slide a window of size × size over each channel of each image, `stride` pixels at a time, and keep
its largest number:

    out[n, c, i, j] = max over u, v of  x[n, c, i·stride + u, j·stride + v]

Which pixels of a window change its output when they move a little? Only those get a gradient.
Windows overlap when the stride is less than the size.
"""

import numpy as np


def pool_forward(x, size, stride):
    """Give out, cache."""
    raise NotImplementedError


def pool_backward(dout, cache):
    """Give dx."""
    raise NotImplementedError
