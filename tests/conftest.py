import functools
import os
import sys
import threading
from pathlib import Path

import pytest

import autograd_lite as ag
import nn
from autograd_lite.tracing.reach import changes

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(autouse=True, scope="session")
def _overlook_the_runners_threads():
    """pytest-xdist's thread wakes at any time, and a trace would suspect it of a test's changes."""
    runners, left_out = set(sys._current_frames()) - {threading.get_ident()}, changes._left_out
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changes, "_left_out", lambda: left_out() | runners)
        yield


@pytest.fixture(autouse=True)
def _forget_the_manual_seed():
    yield
    nn.manual_seed(None)


@pytest.fixture(params=["numpy", "native"])
def backend(request):
    """Each of `jit`'s back ends."""
    if request.param == "native":
        pytest.importorskip("llvmlite", minversion="0.44")
    return request.param


@pytest.fixture
def jit(backend):
    """`ag.jit`, on each back end."""
    return functools.partial(ag.jit, backend=backend)


@pytest.fixture(params=["eager", "numpy", "native"])
def run(request):
    """`run(f)` is `f` itself, and then `f` compiled by each back end."""
    if request.param == "native":
        pytest.importorskip("llvmlite", minversion="0.44")
    if request.param == "eager":
        return lambda f: f
    return functools.partial(ag.jit, backend=request.param)


@pytest.fixture
def cut_finely(monkeypatch):
    """Native code treats the smallest arrays as large ones: in runs, pieces and subtotals."""
    pytest.importorskip("llvmlite", minversion="0.44")
    from autograd_lite.native import pieces, rewrites, runs

    for name, x in {
        "WORTH_SHARING": 0,
        "SHORTEST_PIECE": 10,
        "LINE": 1,
        "PIECE_BYTES": 512,
    }.items():
        monkeypatch.setattr(pieces, name, x)
    monkeypatch.setattr(pieces, "crossing", lambda nbytes: 0)
    monkeypatch.setattr(runs, "FEWEST_UNITS", 2)
    monkeypatch.setattr(rewrites, "BULKY_BYTES", 0)
    monkeypatch.setattr(rewrites, "SUBTOTAL_BYTES", 1500)


@pytest.fixture(scope="session")
def mnist_dir():
    """The folder that holds MNIST's four IDX files."""
    if not os.environ.get("MNIST_DIR"):
        pytest.skip("set MNIST_DIR to a folder with the four MNIST files")
    return Path(os.environ["MNIST_DIR"])
