import pytest

from autograd_lite.checking.programs import judge


@pytest.fixture
def brief_search(monkeypatch):
    """For a program that no small change mends, on which the search would use all its time."""
    monkeypatch.setattr(judge, "SECONDS", 1.0)
