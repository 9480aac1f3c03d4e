"""Other processors, as far as this one can stand in for them."""

import pytest


@pytest.fixture(params=[16, 32, 64], ids="{} bytes".format)
def target(request, monkeypatch):
    """Vectors of each width. LLVM cuts up those that are too wide for this processor."""
    machine = pytest.importorskip("autograd_lite.native.machine")

    class Other(machine.Target):
        vector_bytes, registers = request.param, 32 if request.param == 64 else 16

    triple, cpu, features = host = machine.host()
    if request.param == 16 and triple.startswith("x86_64"):
        host = machine.Target(triple, "x86-64", "")  # which has no fused multiply-add either
    elif request.param != host.vector_bytes:
        host = Other(triple, cpu, ",".join([features] * request.param))  # a key of its own
    monkeypatch.setattr(machine, "host", lambda: host)
