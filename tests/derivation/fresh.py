"""Run the code that `derive` printed for one set of numbers on another."""

import numpy as np
from numpy.testing import assert_allclose

import autograd_lite as ag

from ..graphs import tracked

NODES = (ag.Value, ag.Tensor)


def run(code, scope):
    scope = dict(scope)
    with np.errstate(all="ignore"):
        exec(code, scope)
    return scope


def by_names(old, names):
    """The named data of a new graph, with nothing of the old one but its functions."""
    functions = {name: x for name, x in old.scope.items() if callable(x)}
    data = {name: _data_of(x) for name, x in names.items() if name != "t" or type(x) is not int}
    return {**functions, **data, "np": np}


def _data_of(x):
    if isinstance(x, list | dict):
        return list(map(_data_of, x)) if isinstance(x, list) else {k: _data_of(x[k]) for k in x}
    return x.data if isinstance(x, NODES) else x


def assert_gives_the_gradients(code, scope, root, names, tolerance=1e-9):
    found = run(code, scope)
    nodes = {name: x for name, x in names.items() if isinstance(x, NODES) and x.requires_grad}
    for x in nodes.values():
        x.grad = 0.0 if isinstance(x, ag.Value) else None
    root.backward()
    for name, x in nodes.items():
        if x is not root and x.grad is not None and (isinstance(x, ag.Tensor) or x.grad):
            message = f"d{name} in\n{code}"
            assert np.shape(found[f"d{name}"]) == x.shape, message
            assert np.result_type(found[f"d{name}"]).kind == "f", message
            assert_allclose(found[f"d{name}"], x.grad, tolerance, tolerance, err_msg=message)
    for name, x in scope.items():
        assert found[name] is x, f"The code assigns to {name}"


def assert_holds_for_other_numbers(build, *, names_suffice=True, tolerance=1e-9):
    """`build(seed)` gives a root and its names. Returns the first derivation."""
    root, names = build(0)
    first = ag.derive(root, names=names)
    assert str(first) and first.latex and first.exercise
    assert_gives_the_gradients(first.code, first.scope, root, names, tolerance)
    root, names = build(1)
    scope = by_names(first, names) if names_suffice else ag.derive(root, names=names).scope
    assert_gives_the_gradients(first.code, scope, root, names, tolerance)
    return first


def given(**shapes):
    """Turn a function of named data into `build(seed)`. A capital W or a b is a tracked leaf."""

    def decorate(forward):
        def build(seed):
            rng = np.random.default_rng(seed)
            data = {
                name: rng.integers(0, shape.stop, shape.start)
                if isinstance(shape, range)
                else rng.normal(size=shape)
                for name, shape in shapes.items()
            }
            names = forward(**{k: tracked(x) if k[0] in "Wb" else x for k, x in data.items()})
            return names["E"], names

        return build

    return decorate


def lines(build, **options):
    return assert_holds_for_other_numbers(build, **options).code.splitlines()
