import types

import pytest

import autograd_lite as ag


@pytest.fixture
def chain():
    """The worked example, before its sweep."""
    x, y = (ag.Value(1.0, label=name, requires_grad=False) for name in "xy")
    w1, w2 = ag.Value(1.0, label="w1"), ag.Value(1.0, label="w2")
    z1 = (w1 * x).named("z1")
    z2 = (w2 * z1.sigmoid().named("a1")).named("z2")
    E = ((z2.sigmoid().named("a2") - y) ** 2).named("E")
    return types.SimpleNamespace(**locals())


@pytest.fixture
def awkward_labels():
    labels = ['<w> & "b"', "w\\", "{a|b}", "l::w", "δ₁", "</script>", "\\N", "]", "$svg", "&lt;"]
    return [*labels, "<!--", "<img src=x onerror=alert(1)>"]
