import pytest

from autograd_lite.compiler.guards import source


@pytest.fixture(autouse=True)
def _native_guards_at_once(monkeypatch):
    """As in a program that has made many compiled calls already."""
    monkeypatch.setattr(source, "LOOKS_IN_PYTHON", -1)
