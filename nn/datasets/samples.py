"""What an MNIST sample is, whichever kind of file it comes from."""

import numpy as np
from numpy.typing import NDArray

SIDE = 28
PIXELS = SIDE * SIDE
LARGEST_PIXEL = 255
LARGEST_LABEL = 9

Samples = tuple[NDArray[np.float32], NDArray[np.int64]]


def as_samples(images: NDArray[np.uint8], labels: NDArray[np.uint8]) -> Samples:
    """One image a row with pixels in [0, 1], and the labels as ordinary integers."""
    rows = images.reshape(-1, PIXELS).astype(np.float32, order="C")
    rows /= LARGEST_PIXEL
    return rows, labels.astype(np.int64)
