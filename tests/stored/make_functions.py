"""Pickles of the functions that a model may hold, beyond those of `ag` and `nn` themselves.

To store those of a release, with what each gives:

    PYTHONPATH=<a checkout of it> python make_functions.py <its commit>
"""

import pickle
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

import autograd_lite as ag
from autograd_lite.scipy import linalg, special, stats

ARGUMENTS = np.array([[1.0, 0.0], [0.0, 2.0]]), 3.0, 0.25


def functions():
    found = {name: getattr(x, name) for x in (linalg, special) for name in x.__all__}
    for name in stats.__all__:
        distribution = getattr(stats, name)
        methods = (x for x in dir(type(distribution)) if x[0] != "_")
        found |= {f"{name}.{x}": getattr(distribution, x) for x in methods}
    return found | {"Tensor.round": ag.Tensor.round}


def results(function):
    """For each number of arguments that it takes."""
    found = {}
    for count in (1, 2, 3):
        with suppress(TypeError, ValueError):
            found[count] = np.asarray(function(*ARGUMENTS[:count])).tolist()
    return found


if __name__ == "__main__":
    stored = {name: (x, results(x)) for name, x in functions().items()}
    (Path(__file__).with_name("functions") / f"{sys.argv[1]}.pickle").write_bytes(
        pickle.dumps(stored)
    )
