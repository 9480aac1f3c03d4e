"""Each contender's best ordinary way to train an MLP.

A contender yields one or more forms, of which the quickest counts. A form is a function that makes
one pass of whole steps and returns the loss of the last.
"""

import functools
import itertools
import sys

import numpy as np
from workloads import starting_weights

EPOCHS = 10  # passes in a timed call of `fit`, since one is far shorter than a real epoch


def _our_model(network, dtype):
    import nn

    model = nn.MLP(network.sizes, dtype=dtype)
    weights = starting_weights(network.sizes, dtype)
    model.load_state_dict(dict(zip(model.state_dict(), weights, strict=True)))
    return model, getattr(nn, network.optimizer)(model.parameters(), network.lr)


def _one_pass(step, x, y):
    pairs = list(zip(x, y, strict=True))

    def run():
        for batch, target in pairs:
            loss = step(batch, target)
        return loss.item()

    return run


def ours(network, x, y, backend=None):
    import autograd_lite as ag
    import nn

    model, optimizer = _our_model(network, x.dtype)

    def step(x, y):
        loss = nn.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    yield _one_pass(ag.jit(step, backend=backend) if backend else step, x, y)


def without_llvmlite(network, x, y):
    sys.modules["llvmlite"] = None  # or eager code would compile what it repeats
    return ours(network, x, y)


def _program_of(network, x, y):
    """The loss of a first pass, a compiled step's program, and the inputs of its first batch."""
    from unittest import mock

    from autograd_lite.native import Executable

    [first_pass] = ours(network, x, y, "native")
    with (
        mock.patch.object(Executable, "in_place", return_value=None),
        mock.patch.object(Executable, "run", autospec=True, side_effect=Executable.run) as spy,
    ):
        loss = first_pass()
    program, state, arrays, numbers = spy.call_args.args
    arrays = [next((b[0] for b in (x, y) if np.shares_memory(a, b)), a) for a in arrays]
    return loss, program, state, arrays, numbers


def bare_kernels(network, x, y):
    """The calls that a compiled step makes, with none of `jit`'s work around them."""
    loss, program, state, arrays, numbers = _program_of(network, x, y)
    pairs = [(a, b) for a in arrays for b in (x, y) if np.shares_memory(a, b)]
    scan = program.scanner(*zip(*pairs, strict=True), stacks := [])

    def run():
        nonlocal state
        for _ in range(1 if scan else network.steps):  # a step that calls BLAS is no native loop
            state = (scan or program.run)(state, arrays, numbers)[0][: len(state)]
        stacks.clear()
        return loss

    yield run


def floor(network, x, y):
    """The kernels behind one Python call a step, with no guards, no lock and no node to return."""
    from autograd_lite.engine import Cell
    from autograd_lite.native.state import fitting_copy

    loss, program, state, arrays, numbers = _program_of(network, x, y)
    cells = [Cell(item) for item in (*state, *numbers)]
    for cell in cells[: len(state)]:
        cell.data = fitting_copy(cell.data)
    held = [(-1, cell, ["data"]) for cell in cells]
    given = [(1 + np.shares_memory(a, y), None, []) for a in arrays]
    build = program.in_place([*held[: len(state)], *given, *held[len(state) :]], [], {})
    if build is None:  # the step is so long that the call is nothing beside it
        yield from bare_kernels(network, x, y)
        return
    call = build(bool)

    def step(batch, target):
        result = np.empty((), x.dtype)
        assert call(True, batch, target, result) is not None
        return result

    run = _one_pass(step, x, y)
    yield lambda: (run(), loss)[1]


def our_fit(network, x, y):
    import nn

    model, optimizer = _our_model(network, x.dtype)
    rows, targets = (a.reshape(-1, a.shape[-1]) for a in (x, y))
    options = {"optimizer": optimizer, "batch_size": network.batch, "shuffle": False}

    passes = itertools.count()

    def run():
        if next(passes):
            return nn.fit(model, rows, targets, epochs=EPOCHS, progress=False, **options).loss[0]
        # The history holds epochs' means, so the first pass ends with an epoch of one batch.
        nn.fit(model, rows[: -network.batch], targets[: -network.batch], progress=False, **options)
        return nn.fit(model, x[-1], y[-1], progress=False, **options).loss[0]

    yield run


def pytorch(network, x, y):
    import torch

    def form(threads, fused):
        weights = starting_weights(network.sizes, x.dtype)
        params = [torch.tensor(w, requires_grad=True) for w in weights]
        optimizer = getattr(torch.optim, network.optimizer)(params, network.lr, fused=fused)

        def step(a, y):
            for w, b in zip(params[::2], params[1::2], strict=True):
                a = torch.sigmoid(torch.nn.functional.linear(a, w, b))
            loss = torch.nn.functional.mse_loss(a, y)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss

        run = _one_pass(step, torch.tensor(x), torch.tensor(y))
        return lambda: torch.set_num_threads(threads) or run()

    yield from itertools.starmap(form, itertools.product((1, 2), (True, False)))


def jax_forms(network, x, y, scan=False):
    import jax
    import jax.numpy as jnp
    import optax

    jax.config.update("jax_enable_x64", x.dtype == np.float64)
    optimizer = getattr(optax, network.optimizer.lower())(network.lr)
    x, y = jnp.asarray(x), jnp.asarray(y)
    pairs = [] if scan else list(zip(x, y, strict=True))

    def form(transposed):
        def loss(params, a, y):
            for w, b in zip(params[::2], params[1::2], strict=True):
                a = jax.nn.sigmoid(a @ (w if transposed else w.T) + b)
            return jnp.mean((a - y) ** 2)

        def step(state, batch):
            value, grads = jax.value_and_grad(loss)(state[0], *batch)
            updates, memory = optimizer.update(grads, state[1])
            return (optax.apply_updates(state[0], updates), memory), value

        weights = starting_weights(network.sizes, x.dtype)
        params = [jnp.asarray(w.T if transposed else w) for w in weights]
        state = params, optimizer.init(params)
        compiled = jax.jit(
            functools.partial(jax.lax.scan, step) if scan else step, donate_argnums=0
        )

        def run():
            nonlocal state
            for batch in pairs or [(x, y)]:
                state, value = compiled(state, batch)
            return float(np.ravel(jax.block_until_ready((state, value))[1])[-1])

        return run

    yield from map(form, (True, False))


def hips_autograd(network, x, y):
    import autograd
    import autograd.numpy as anp

    def loss(params, a, y):
        for w, b in zip(params[::2], params[1::2], strict=True):
            a = 1 / (1 + anp.exp(-(anp.dot(a, w) + b)))
        return anp.mean((a - y) ** 2)

    params = [w.T.copy() for w in starting_weights(network.sizes, x.dtype)]
    moments = [(np.zeros_like(p), np.zeros_like(p)) for p in params]
    gradient, count = autograd.value_and_grad(loss), itertools.count(1)

    def step(x, y):
        (value, grads), t = gradient(params, x, y), next(count)
        for p, g, (m, s) in zip(params, grads, moments, strict=True):
            if network.optimizer == "Adam":
                m += 0.1 * (g - m)
                s += 0.001 * (g * g - s)
                g = m / (1 - 0.9**t) / (np.sqrt(s / (1 - 0.999**t)) + 1e-8)
            p -= network.lr * g
        return value

    yield _one_pass(step, x, y)


CONTENDERS = {
    "jit": functools.partial(ours, backend="native"),
    "fit": our_fit,
    "bare kernels": bare_kernels,
    "floor": floor,
    "jit on NumPy": functools.partial(ours, backend="numpy"),
    "eager": without_llvmlite,
    "PyTorch": pytorch,
    "JAX": jax_forms,
    "scan": functools.partial(jax_forms, scan=True),
    "autograd": hips_autograd,
}
