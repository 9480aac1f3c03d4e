"""Layers that carry a state along a sequence. Each is its formula for one step, and a `scan`."""

from collections.abc import Sequence
from itertools import accumulate, product
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

import autograd_lite as ag

from ..arguments import Seed, cast, generator_from, one_of, whole_number
from ..modules.module import listener
from .common import projected, refuse, uniform_start
from .dropout import WithDropout

State = tuple[Any, ...]  # (h,), or an LSTM's (h, c)


class Recurrent(WithDropout):
    """What `RNN`, `GRU` and `LSTM` share. A weight holds the rows of one gate after another."""

    _gates: ClassVar[int]
    _states: ClassVar[int] = 1
    bidirectional = False

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        *,
        seed: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        refuse(self, proj_size=proj_size)
        self.input_size = whole_number("input_size", input_size)
        self.hidden_size = whole_number("hidden_size", hidden_size)
        self.num_layers = whole_number("num_layers", num_layers)
        self.bias, self.batch_first = bool(bias), bool(batch_first)
        self.bidirectional = bool(bidirectional)
        generator, rows = generator_from(seed), self._gates * hidden_size
        drawn = uniform_start(hidden_size, generator, dtype)
        for layer, direction in product(range(num_layers), self._directions):
            width = hidden_size * len(self._directions) if layer else input_size
            shapes = {"weight_ih": [rows, width], "weight_hh": [rows, hidden_size]}
            shapes |= {"bias_ih": [rows], "bias_hh": [rows]} if bias else {}
            for name, shape in shapes.items():
                setattr(self, f"{name}_l{layer}{direction}", drawn(*shape))
        self._start_dropout(dropout, generator)

    @property
    def _directions(self) -> tuple[str, ...]:
        return ("", "_reverse") if self.bidirectional else ("",)

    def _step(self, from_input: Any, from_hidden: Any, *state: Any) -> State:
        """The next state, given W_ih x + b_ih and W_hh h + b_hh."""
        raise NotImplementedError

    def forward(self, x: Any, hx: Any = None) -> tuple[Any, Any]:
        """The last layer's h at every step, and each layer's last state. `hx` holds their first.

        If it is `bidirectional`, each step has the forward h and then the backward one, and each
        layer has two states, in that order.
        """
        dtype = self.weight_ih_l0.dtype  # type: ignore[attr-defined]
        x = cast(x, dtype)
        time = int(self.batch_first and x.ndim == 3)
        if x.ndim not in (2, 3) or x.shape[-1] != self.input_size or not x.shape[time]:
            layout = "batch, length" if self.batch_first else "length, batch"
            raise ValueError(
                f"{self!r} takes shape ({layout}, {self.input_size}), with a length of at least 1, "
                f"but got {x.shape}. Reshape it, or change input_size."
            )
        x = ag.swapaxes(x, 0, 1) if time else x
        first = self._first_states(hx, x.shape[1:-1], np.result_type(x.dtype, dtype))
        last: list[State] = []
        for layer in range(self.num_layers):
            if layer and self._dropper is not None:
                x = self._dropper(x)
            outputs = []
            for is_reversed, direction in enumerate(self._directions):
                start = tuple(part[len(last)] for part in first)
                state, h = self._run(f"l{layer}{direction}", start, x[::-1] if is_reversed else x)
                outputs.append(h[::-1] if is_reversed else h)
                last.append(state)
            x = ag.concatenate(outputs, -1) if self.bidirectional else outputs[0]
        states = tuple(ag.stack(parts) for parts in zip(*last, strict=True))
        return ag.swapaxes(x, 0, 1) if time else x, states if self._states > 1 else states[0]

    def _run(self, name: str, first: State, x: Any) -> Any:
        from autograd_lite.transforms.scanning.row import known_loop

        of_input, of_hidden = self._projection(f"ih_{name}"), self._projection(f"hh_{name}")

        def step(state: Sequence[Any], from_input: Any) -> State:
            return self._step(from_input, projected(state[0], *of_hidden), *state)

        def body(state: list[Any], rows: list[Any]) -> list[Any]:
            return [*(new := step(state, *rows)), new[0]]

        # The input's part needs no state, so one product serves all the steps.
        inputs = projected(x, *of_input)
        if listener.get() is not None:  # `diagnose` cannot see the gates inside a scan
            states = list(accumulate(inputs, step, initial=first))
            return states[-1], ag.stack([state[0] for state in states[1:]])
        formula = self._step.__func__, getattr(self, "nonlinearity", None)  # type: ignore[attr-defined]
        *last, outputs = known_loop(formula, body, first, inputs, of_hidden)
        return last, outputs

    def _projection(self, name: str) -> list[Any]:
        return [getattr(self, f"{part}_{name}") for part in ("weight", "bias")[: 1 + self.bias]]

    def _first_states(self, hx: Any, batch: tuple[int, ...], dtype: Any) -> State:
        shape = (self.num_layers * len(self._directions), *batch, self.hidden_size)
        if hx is None:
            return (np.zeros(shape, dtype),) * self._states
        if self._states > 1 and (not isinstance(hx, tuple | list) or len(hx) != 2):
            raise TypeError(f"{self!r} takes its state as a pair (h, c), each of shape {shape}.")
        parts = [cast(part, dtype) for part in (hx if self._states > 1 else [hx])]
        for part in parts:
            if part.shape != shape:
                raise ValueError(
                    f"{self!r} takes a state of shape {shape} for this input, but got "
                    f"{part.shape}. Its axes are the layer, the sample and the unit, also with "
                    "batch_first."
                )
        return tuple(part if part.dtype == dtype else ag.astype(part, dtype) for part in parts)


class RNN(Recurrent):
    """h ← tanh(W_ih x + b_ih + W_hh h + b_hh) along (length, batch, features). Gives (hs, h)."""

    _gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        seed: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        one_of("nonlinearity", nonlinearity, ("tanh", "relu"))
        options = num_layers, bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, *options, seed=seed, dtype=dtype)
        self.nonlinearity = nonlinearity

    def _step(self, from_input: Any, from_hidden: Any, *state: Any) -> State:
        z = from_input + from_hidden
        return (ag.tanh(z) if self.nonlinearity == "tanh" else ag.relu(z),)


class GRU(Recurrent):
    """A recurrence whose gates choose how much of h to consult and to keep. Gives (hs, h)."""

    _gates = 3

    def _step(self, from_input: Any, from_hidden: Any, *state: Any) -> State:
        x_reset, x_keep, x_new = ag.split(from_input, 3, axis=-1)
        h_reset, h_keep, h_new = ag.split(from_hidden, 3, axis=-1)
        reset, keep = ag.sigmoid(x_reset + h_reset), ag.sigmoid(x_keep + h_keep)
        new = ag.tanh(x_new + reset * h_new)
        return ((1 - keep) * new + keep * state[0],)


class LSTM(Recurrent):
    """A recurrence with a memory c that gates write, forget and read. Gives (hs, (h, c))."""

    _gates, _states = 4, 2

    def _step(self, from_input: Any, from_hidden: Any, *state: Any) -> State:
        write, forget, new, read = ag.split(from_input + from_hidden, 4, axis=-1)
        c = ag.sigmoid(forget) * state[1] + ag.sigmoid(write) * ag.tanh(new)
        return ag.sigmoid(read) * ag.tanh(c), c
