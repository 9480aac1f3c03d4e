"""The work that every contender does, from the same numbers, and how it is timed."""

import itertools
import os
import statistics
import time
from typing import NamedTuple

import numpy as np


class Network(NamedTuple):
    """A sigmoid MLP, trained on the mean squared error. A pass is `steps` different batches."""

    sizes: tuple
    batch: int
    optimizer: str
    lr: float
    steps: int

    def __str__(self):
        return f"{'-'.join(map(str, self.sizes))}, batch {self.batch}, {self.optimizer}"


NETWORKS = {
    "one-image": Network((784, 200, 10), 1, "SGD", 0.1, 300),
    "tiny": Network((2, 16, 16, 1), 32, "Adam", 1e-3, 500),
    "mnist": Network((784, 200, 10), 64, "Adam", 1e-3, 100),
    "large": Network((784, 1024, 1024, 10), 256, "Adam", 1e-3, 8),
    "tiny-odd": Network((3, 17, 15, 1), 31, "Adam", 1e-3, 500),
    "mnist-odd": Network((783, 199, 11), 63, "Adam", 1e-3, 100),
}


def starting_weights(sizes, dtype):
    """W, as (out, in), and b for each layer in turn."""
    rng, arrays = np.random.default_rng(0), []
    for n_in, n_out in itertools.pairwise(sizes):
        arrays += [rng.normal(0, n_in**-0.5, (n_out, n_in)).astype(dtype), np.zeros(n_out, dtype)]
    return arrays


def batches(network, dtype):
    """x and y, with the axes (step, sample, feature). Wide inputs are MNIST, if it is at hand."""
    count, rng = network.steps * network.batch, np.random.default_rng(1)
    n_in, n_out = network.sizes[0], network.sizes[-1]
    if n_in > 100 and (folder := os.environ.get("MNIST_DIR")):
        import nn

        (x, labels), _ = nn.load_mnist(folder)
        x, y = x[:count, :n_in], np.eye(n_out)[labels[:count]]
    else:
        x = rng.uniform(-1, 1, (count, n_in))
        y = np.sin(x @ rng.normal(size=(n_in, n_out)) * 2 / n_in**0.5) > 0
    return [np.array(a, dtype).reshape(network.steps, network.batch, -1) for a in (x, y)]


def median_time(work, seconds, least=5):
    """The median time of `work()`, which has been run before."""
    times, end = [], time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
