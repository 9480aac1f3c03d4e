"""Generated data, and the files that hold it, written without the code under test."""

import gzip

import numpy as np

NAMES = [
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
]
TYPE_CODES = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}


def idx_header(shape, code=8):
    return bytes([0, 0, code, len(shape)]) + b"".join(n.to_bytes(4, "big") for n in shape)


def idx_bytes(array):
    kind = array.dtype.str[1:]
    return idx_header(array.shape, TYPE_CODES[kind]) + array.astype(">" + kind).tobytes()


def gzipped(data):
    return gzip.compress(data, mtime=0)


def digits(count, seed=0):
    """Images that are mostly blank, as MNIST's are, and their labels."""
    rng = np.random.default_rng(seed)
    images = np.zeros((count, 28, 28), np.uint8)
    images[:, 6:22, 9:19] = rng.integers(0, 256, (count, 16, 10))
    return images, ((np.arange(count) * 7 + 5) % 10).astype(np.uint8)


def csv_rows(images, labels):
    """The cells of each row, as text."""
    table = np.column_stack([labels, images.reshape(len(images), -1)])
    return [[str(number) for number in row] for row in table.tolist()]


def csv_text(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def assert_holds(samples, images, labels):
    x, y = samples
    expected = (images.reshape(-1, 784) / 255).astype(np.float32)
    np.testing.assert_array_equal(x, expected, strict=True)
    np.testing.assert_array_equal(y, labels.astype(np.int64), strict=True)
    assert x.flags.c_contiguous and x.flags.writeable
