import pytest

from nn.datasets import mnist


@pytest.fixture(autouse=True)
def no_public_mirrors(monkeypatch):
    """No test here can reach the real mirrors, even if the code under test goes wrong."""
    monkeypatch.setattr(mnist, "MIRRORS", ())
