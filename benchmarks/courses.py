"""The networks of a first course, in float32, from the same weights.

Each is a list of layers that `nn` and `torch.nn` both have, and a forward pass on either. JAX has
no layers, so `courses_in_jax.py` writes them out. A form of `CONTENDERS` gives the loss and every
gradient. One of `LEARNERS` takes whole steps of Adam with no `jit`, and gives the last loss.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

LETTERS, WIDTH, HEADS, CONTEXT = 27, 64, 4, 32
STEPS = 4  # in a learner's pass, each on another batch


def lenet_layers(nn):
    convolutions = [nn.Conv2d(1, 6, 5, padding=2), nn.Conv2d(6, 16, 5)]
    return [*convolutions, nn.Linear(400, 120), nn.Linear(120, 84), nn.Linear(84, 10)]


def lenet(lib, layers, x):
    for convolution in layers[:2]:
        x = lib.max_pool2d(lib.relu(convolution(x)), 2)
    x = x.reshape(len(x), -1)
    for linear in layers[2:4]:
        x = lib.relu(linear(x))
    return layers[4](x)


def lstm_layers(nn):
    return [nn.LSTM(32, WIDTH), nn.Linear(WIDTH, 10)]


def lstm(lib, layers, x):
    return layers[1](layers[0](x)[0][-1])


def transformer_layers(nn, blocks=2):
    layers = [nn.Embedding(LETTERS, WIDTH), nn.Embedding(CONTEXT, WIDTH)]
    for _ in range(blocks):
        layers += [nn.LayerNorm(WIDTH), nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)]
        layers += [nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)]
    return [*layers, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, LETTERS)]


def transformer(lib, layers, codes, activation="relu"):
    x = layers[0](codes) + layers[1].weight
    for first in range(2, len(layers) - 2, 5):
        norm, attention, second_norm, up, down = layers[first : first + 5]
        x = x + lib.attend(attention, norm(x))
        x = x + down(getattr(lib, activation)(up(second_norm(x))))
    return layers[-1](layers[-2](x)).reshape(-1, LETTERS)


def character_layers(nn):
    hidden = [nn.Linear(30, 200, bias=False), nn.BatchNorm1d(200)]
    return [nn.Embedding(LETTERS, 10), *hidden, nn.Linear(200, LETTERS)]


def characters(lib, layers, codes):
    embedding, hidden, norm, head = layers
    return head(lib.tanh(norm(hidden(embedding(codes).reshape(len(codes), -1)))))


def mlp_layers(nn):
    return [nn.Linear(784, 200), nn.Linear(200, 10)]


def mlp(lib, layers, x):
    return layers[1](lib.relu(layers[0](x.reshape(len(x), -1))))


def convolution_layers(nn):
    first = [nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16)]
    return [*first, nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.Linear(32 * 7 * 7, 10)]


def convolutions(lib, layers, x):
    for convolution, norm in (layers[:2], layers[2:4]):
        x = lib.max_pool2d(lib.relu(norm(convolution(x))), 2)
    return layers[4](x.reshape(len(x), -1))


class Course(NamedTuple):
    title: str
    layers: Callable
    forward: Callable
    shape: tuple  # of the input, which holds letters if it has two axes
    labels: int


COURSES = {
    "lenet": Course("LeNet, batch 64", lenet_layers, lenet, (64, 1, 28, 28), 64),
    "lstm": Course("LSTM, width 64, 50 steps, batch 32", lstm_layers, lstm, (50, 32, 32), 32),
    "transformer": Course(
        "two-block transformer, width 64, 16 × 32 letters",
        transformer_layers,
        transformer,
        (16, CONTEXT),
        16 * CONTEXT,
    ),
    "characters": Course(
        "character model with batch norm, batch 32", character_layers, characters, (32, 3), 32
    ),
}
FIRST_LOOPS = {
    "mlp": Course("ReLU MLP 784-200-10, batch 64", mlp_layers, mlp, (64, 28, 28), 64),
    "lstm": COURSES["lstm"],
    "convolutions": Course(
        "16 and 32 filters of 3 × 3 with batch norm and pooling, 28 × 28, batch 64",
        convolution_layers,
        convolutions,
        (64, 1, 28, 28),
        64,
    ),
    "gelu": COURSES["transformer"]._replace(
        title="a transformer block with GELU, width 64, 16 × 32 letters",
        layers=functools.partial(transformer_layers, blocks=1),
        forward=functools.partial(transformer, activation="gelu"),
    ),
}


def _data(course, seed=1):
    rng, has_letters = np.random.default_rng(seed), len(course.shape) == 2
    x = rng.integers(LETTERS, size=course.shape) if has_letters else rng.normal(size=course.shape)
    return x if has_letters else x.astype(np.float32), rng.integers(10, size=course.labels)


def _our_layers(course):
    import nn

    class InFloat32:
        def __getattr__(self, name):
            seed = {} if "Norm" in name else {"seed": rng}
            return functools.partial(getattr(nn, name), dtype=np.float32, **seed)

    rng = np.random.default_rng(0)
    return course.layers(InFloat32())


def _weights(course):
    """For each layer, its parameters by name."""
    layers = _our_layers(course)
    return [{name: np.array(p.data) for name, p in x.named_parameters()} for x in layers]


def _our_model(course):
    """The loss as a function of a batch, and the parameters."""
    import autograd_lite as ag
    import nn

    class Library:
        relu, gelu, tanh, max_pool2d = ag.relu, ag.gelu, ag.tanh, ag.max_pool2d

        def attend(attention, x):
            return attention(x, x, x, need_weights=False, is_causal=True)[0]

    layers = _our_layers(course)
    params = [p for layer in layers for _, p in sorted(layer.named_parameters())]
    return lambda x, y: nn.cross_entropy(course.forward(Library, layers, x), y), params


def _pytorchs_model(course):
    import torch
    from torch.nn import functional

    future = torch.ones(CONTEXT, CONTEXT, dtype=torch.bool).triu(1)

    class Library:
        relu, gelu, tanh = torch.relu, functional.gelu, torch.tanh
        max_pool2d = functional.max_pool2d

        def attend(attention, x):
            return attention(x, x, x, need_weights=False, attn_mask=future, is_causal=True)[0]

    layers = course.layers(torch.nn)
    for layer, weights in zip(layers, _weights(course), strict=True):
        layer.load_state_dict({name: torch.tensor(w) for name, w in weights.items()}, strict=False)
    params = [p for layer in layers for _, p in sorted(layer.named_parameters())]
    return lambda x, y: functional.cross_entropy(course.forward(Library, layers, x), y), params


def _layouts(course):
    import torch

    return [torch.contiguous_format, *[torch.channels_last] * (len(course.shape) == 4)]


def ours(course):
    import autograd_lite as ag
    import autograd_lite.compiler

    loss_of, params = _our_model(course)

    def gradient(x, y):
        loss = loss_of(x, y)
        loss.backward()
        gradients = [p.grad for p in params]
        for p in params:
            p.grad = None
        return [loss.data, *gradients]

    yield functools.partial(ag.jit(gradient, backend="native"), *_data(course))


def pytorch(course):
    import torch

    loss_of, params = _pytorchs_model(course)
    x, y = map(torch.tensor, _data(course))

    def gradient(threads, x):
        torch.set_num_threads(threads)
        loss = loss_of(x, y)
        return [loss.detach(), *torch.autograd.grad(loss, params)]

    inputs = [x.to(memory_format=layout) for layout in _layouts(course)]
    yield from (functools.partial(gradient, threads, x) for x in inputs for threads in (2, 1))


def _learning(loss_of, optimizer, batches):
    def run():
        for x, y in batches:
            optimizer.zero_grad()
            loss = loss_of(x, y)
            loss.backward()
            optimizer.step()
        return loss.item()

    return run


def our_learner(course):
    import nn

    loss_of, params = _our_model(course)
    yield _learning(loss_of, nn.Adam(params), [_data(course, seed) for seed in range(STEPS)])


def pytorchs_learners(course):
    import torch

    def form(threads, fused, layout):
        loss_of, params = _pytorchs_model(course)
        pairs = (map(torch.tensor, _data(course, seed)) for seed in range(STEPS))
        batches = [(x.to(memory_format=layout), y) for x, y in pairs]
        run = _learning(loss_of, torch.optim.Adam(params, fused=fused), batches)
        return lambda: torch.set_num_threads(threads) or run()

    yield from itertools.starmap(form, itertools.product((1, 2), (True, False), _layouts(course)))


def jax_forms(course):
    import courses_in_jax
    import jax
    import optax

    def form(**style):
        def loss(weights, x, y):
            lib = courses_in_jax.Library(**style)
            layers = [make(w) for make, w in zip(course.layers(lib), weights, strict=True)]
            logits = course.forward(lib, layers, x)
            return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

        compiled = jax.jit(lambda *args: jax.tree.leaves(jax.value_and_grad(loss)(*args)))
        return lambda: jax.block_until_ready(compiled(*args))

    args = jax.device_put((_weights(course), *_data(course)))
    yield form()
    if course.forward is lstm:
        yield form(unroll=5)
    if course.forward is lenet:
        yield form(pools_by_reshaping=True)


CONTENDERS = {"jit": ours, "PyTorch": pytorch, "JAX": jax_forms}
LEARNERS = {"eager": our_learner, "PyTorch": pytorchs_learners}
