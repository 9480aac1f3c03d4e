"""A first use of a clean install. Its argument is the back end that `jit` should choose."""

import subprocess
import sys
from importlib import resources
from pathlib import Path

import numpy as np

import autograd_lite as ag
import nn

assert Path(ag.__file__).is_relative_to(sys.prefix)
assert all(resources.files(package).joinpath("py.typed").is_file() for package in (ag, nn))

x = ag.Value(3.0, label="x")
y = x * x
y.backward()
assert x.grad == 6
for name, text in (("graph.svg", "6.0000"), ("graph.html", "Paths meet")):
    ag.draw(y, name)
    assert text in Path(name).read_text("utf-8")

inputs, targets = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
model = nn.MLP([2, 4, 1], seed=0)
nn.fit(model, inputs, targets, optimizer=nn.Adam(model.parameters(), 0.1), epochs=300, jit=True)
nn.save("model.safetensors", model)
nn.load("model.safetensors", twin := nn.MLP([2, 4, 1]))
assert nn.accuracy(twin.predict(inputs), targets) == 1

assert resources.files(ag).joinpath("lab/course/1_chain/handout.py").is_file()
command = Path(sys.executable).with_name("autograd-lite")
assert ag.__version__ in subprocess.check_output([command, "--version"], encoding="utf-8")
assert ag.jit(abs).backend == sys.argv[1]
print(f"Python {sys.version.split()[0]}, NumPy {np.__version__}, {sys.argv[1]} back end: all well")
