"""`jit` with any llvmlite, and after a fork. `.ci/platforms` tries real old versions."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys
import autograd_lite as ag, nn

inputs, targets = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 1]
model = nn.MLP([2, 1], seed=0)
nn.fit(model, inputs, targets, optimizer=nn.Adam(model.parameters(), 0.5), epochs=30, jit=True)
assert "scipy" not in sys.modules
print(ag.jit(abs).backend, nn.accuracy(model.predict(inputs), targets))
try:
    ag.jit(abs, backend="native")
except ImportError as error:
    print(error)
"""
RECENT = "__version__ = '0.50.0'"


@pytest.mark.parametrize(
    ("package", "binding", "cause"),
    [
        ("raise ModuleNotFoundError(name='llvmlite')", "", "needs llvmlite. Install"),
        ("__version__ = '0.43.0'", "", "0.44 or later, but found 0.43.0"),
        ("__version__ = '0.9.0rc1'", "", "found 0.9.0rc1"),
        ("", "", "found an unknown version"),
        ("def (", "", "installed but does not load"),
        (RECENT, "raise OSError('no libllvmlite.so')", "no libllvmlite.so"),
        (RECENT, "", "has no attribute"),
    ],
)
def test_an_unusable_llvmlite_means_the_numpy_back_end(package, binding, cause, tmp_path):
    (tmp_path / "llvmlite").mkdir()
    (tmp_path / "llvmlite/__init__.py").write_text(package, "utf-8")
    (tmp_path / "llvmlite/binding.py").write_text(binding, "utf-8")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    output = subprocess.check_output(
        [sys.executable, "-c", PROGRAM], env=environment, encoding="utf-8"
    )
    result, refusal = output.splitlines()[-2:]
    assert result == "numpy 1.0"
    assert cause in refusal
    assert "`pip install " in refusal


FORKING = """
import itertools, os, signal, threading
import numpy as np
import autograd_lite as ag
from autograd_lite.native import machine

counter = itertools.count()

class Slow:
    def __call__(self, target):
        loads = (f"%v{i} = load volatile i64, ptr %table" for i in range(300))
        body = f"{' '.join(loads)} ret i64 {next(counter)}"  # a new text, so that it is built anew
        return f"define i64 @kernel(ptr %bases, ptr %table) {{ {body} }}"

def build():
    while not done.is_set():
        machine.build(Slow(), machine.host())
        busy.set()

def compile():
    while not done.is_set():
        machine.forget()
        ag.jit(ag.tanh, backend="native")(np.ones(3))
        busy.set()

for work, child in ((build, lambda: ag.jit(ag.exp, backend="native")(np.zeros(5)).sum() == 5),
                    (compile, lambda: machine.build(Slow(), machine.host())[0].address)):
    ag.jit(ag.sin, backend="native")(np.ones(2))
    busy, done = threading.Event(), threading.Event()
    (thread := threading.Thread(target=work, daemon=True)).start()
    for _ in range(3):
        busy.clear()
        busy.wait()
        done.wait(0.002)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if child() else 1)
        assert os.wait()[1] == 0
    done.set()
    thread.join()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_child_forked_while_another_thread_builds_native_code_can_build():
    pytest.importorskip("llvmlite", minversion="0.44")
    subprocess.run([sys.executable, "-W", "ignore", "-c", FORKING], check=True, timeout=300)
