"""Random graphs on random shapes, empty and 0-d among them, with PyTorch as the oracle."""

import operator
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import autograd_lite as ag

torch = pytest.importorskip("torch")

EXAMPLES = int(os.environ.get("STRESS", 100))
# Each takes the library, two arrays that broadcast, and an axis of the first, or None.
MOVES = [
    lambda m, x, y, axis: x + y,
    lambda m, x, y, axis: x - 2 * y,
    lambda m, x, y, axis: m.tanh(x * y),
    lambda m, x, y, axis: x / (2 + m.cos(y)),
    lambda m, x, y, axis: m.sigmoid(x) ** m.sin(y),
    lambda m, x, y, axis: m.logaddexp(x, y),
    lambda m, x, y, axis: m.arctan2(x, 1 + y * y),
    lambda m, x, y, axis: m.where(x > 0.123, x, y),
    lambda m, x, y, axis: m.maximum(x, y + 0.321),
    lambda m, x, y, axis: m.log1p(m.erf(x) ** 2),
    lambda m, x, y, axis: m.sum(x) * y,
    lambda m, x, y, axis: x if axis is None else x.sum(axis, keepdims=True),
    lambda m, x, y, axis: x if axis is None else m.softmax(x, axis),
    lambda m, x, y, axis: x if axis is None else m.cumsum(x, axis),
    lambda m, x, y, axis: x if axis is None else m.roll(m.flip(x, (axis,)), 1, axis),
    lambda m, x, y, axis: x if x.ndim < 2 else m.sin(x @ x.mT) @ x,
    lambda m, x, y, axis: m.logsumexp(m.stack([x, -x]), 0),
]


@st.composite
def graphs(draw):
    shapes = draw(mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=3, max_dims=3))
    move = st.tuples(st.sampled_from(MOVES), *[st.integers(0, 99)] * 3)
    return shapes.input_shapes, draw(st.lists(move, min_size=1, max_size=8))


def loss(library, moves, leaves):
    values = list(leaves)
    for move, i, j, axis in moves:
        x, y = values[-1 - i % len(values)], values[j % len(values)]
        values.append(move(library, x, y, axis % x.ndim if x.ndim else None))
    return sum(library.sin(x).sum() for x in values)


@settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)
@given(graphs(), st.integers(0, 999))
def test_gradients_and_hessian_products_match(graph, seed):
    (shapes, moves), rng = graph, np.random.default_rng(seed)
    arrays, directions = ([np.array(rng.normal(size=s)) for s in shapes] for _ in range(2))
    theirs = [torch.tensor(x, requires_grad=True) for x in arrays]
    first = torch.autograd.grad(loss(torch, moves, theirs), theirs, create_graph=True)
    along = sum(x.sum() for x in map(operator.mul, first, map(torch.tensor, directions)))
    second = torch.autograd.grad(along, theirs)

    ours = [ag.Tensor(x, requires_grad=True) for x in arrays]
    loss(ag, moves, ours).backward()
    products = ag.hvp(lambda *leaves: loss(ag, moves, leaves), arrays, directions)
    for found, expected in zip([*(x.grad for x in ours), *products], first + second, strict=True):
        np.testing.assert_allclose(found, expected.detach().numpy(), 1e-8, 1e-9, strict=True)
