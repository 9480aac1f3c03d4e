"""The base of every layer and model. Parameters are found by walking attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

import autograd_lite as ag
from autograd_lite import engine, objects
from autograd_lite.engine import boxes, modes

from ..arguments import Leaf, are_separate, nodes_behind
from .copies import deep_copy
from .holdings import Holder, holdings, of_kind
from .inputs import Columns, Inputs, check_columns, inputs_of, unframed
from .keys import completed, entries, leaf_names, stored, warn_of_unfilled
from .modes import Mode, evaluating
from .state import fitted

# It hears each layer, even a frozen one that leaves no graph. It gets a module, the position of one
# of its plain functions or else None, and the call to make.
listener: ContextVar[Callable[..., Any] | None] = ContextVar("listener", default=None)


class Parameter(ag.Tensor):
    """A tracked leaf: a copy of `data` that training may change."""

    __slots__ = ()

    def __init__(
        self, data: Any, *, dtype: DTypeLike | None = None, label: str | None = None
    ) -> None:
        super().__init__(data, requires_grad=True, dtype=dtype, label=label)


class Module(Holder):
    """A function with parameters. Subclass it, keep them in attributes, and write `forward`."""

    training = Mode(default=True)
    _is_a_chain = False  # whether PyTorch's twin names its `layers` by their positions alone
    _fitted_columns: Columns | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A plain `training = False` in a subclass would hide the mode that `predict` sets.
        if isinstance(default := vars(cls).get("training"), bool):
            cls.training = Mode(default)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return deep_copy(self, memo)

    def forward(self, *args: Any, **options: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a method forward(self, x).")

    def __call__(self, *args: Any, **options: Any) -> Any:
        engine.watch(self)
        if self._fitted_columns is not None:
            check_columns(self, args[0] if len(args) == 1 else args or options)
        call = type(self).__name__, self.forward, args, options, self
        if (listen := listener.get()) is None:
            return boxes.call(*call)
        return listen(self, None, partial(boxes.call, *call))

    def parameters(self) -> list[Any]:
        """The tracked leaves that the attributes lead to, each once."""
        engine.watch(self)
        nodes = {id(node): node for held in entries(holdings(self)) for node in held.nodes}
        return [node for node in nodes.values() if node.requires_grad and not node.inputs]

    def named_parameters(self) -> list[tuple[str, Any]]:
        """The same, each with its name in `state_dict`. A `Value`'s ends in its position."""
        engine.watch(self)
        return [(name, x) for x, name in leaf_names(holdings(self)).items() if x.requires_grad]

    def modules(self) -> list[Module]:
        """This module and those inside it, each once."""
        return list(of_kind(holdings(self), Module).values())

    def named_modules(self) -> list[tuple[str, Module]]:
        """The same, each with its name. This module's own is ""."""
        return list(of_kind(holdings(self), Module).items())

    def apply(self, fn: Callable[[Any], object]) -> Self:
        """Call `fn` on each module inside this one, inner ones first, and last on this one."""
        waiting: list[tuple[str, Module]] = []
        for name, module in Module.named_modules(self)[1:]:
            while waiting and not name.startswith(f"{waiting[-1][0]}."):
                fn(waiting.pop()[1])
            waiting.append((name, module))
        for _, module in reversed(waiting):
            fn(module)
        fn(self)
        return self

    def zero_grad(self) -> None:
        """Clear each parameter's gradient: to 0.0 on a `Value`, and to None on a `Tensor`."""
        clear_gradients(self.parameters())

    def train(self, mode: bool = True) -> Self:
        """Put this module and those inside it in training mode, where dropout drops."""
        for module in Module.modules(self):
            module.training = bool(mode)
        return self

    def eval(self) -> Self:
        """Put this module and those inside it in eval mode."""
        return self.train(False)

    def predict(self, x: Any) -> NDArray[Any]:
        """The output for `x` as an array, computed in eval mode and with no graph.

        A tuple or a dict of arrays is several inputs, as in `fit`.
        """
        _refuse_a_lost_gradient(self, inputs := inputs_of(self, x))
        check_columns(self, x)
        with evaluating():
            output = inputs.holding(map(unframed, inputs.arrays)).given_to(self)
            return _as_arrays(output)  # type: ignore[no-any-return]

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A copy of every leaf, frozen ones too. A list of `Value`s is one array."""
        with ag.no_grad():
            return {name: np.array(x.part) for name, x in stored(holdings(self)).items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Copy `state` into the existing leaves. If it does not fit, nothing changes."""
        present, held = Module.state_dict(self), holdings(self)
        state, unfilled = completed(state, present, held)
        arrays = fitted(state, present, self)
        loads: dict[int, tuple[Leaf, Any, str]] = {}
        for name, x in stored(held).items():
            pieces = [arrays[name]] if isinstance(x.part, ag.Tensor) else arrays[name].flat
            for leaf, data in zip(x.nodes, pieces, strict=True):
                _, first, first_name = loads.setdefault(id(leaf), (leaf, data, name))
                if first is not data and not np.array_equal(first, data, equal_nan=True):
                    raise ValueError(
                        f"{first_name} and {name} are one tied parameter here, but differ in the "
                        "state. Untie them, or make the two entries equal."
                    )
        warn_of_unfilled(unfilled)
        leaves = [leaf for leaf, _, _ in loads.values()]
        contents = [
            engine.conformed(data, engine.data_of(leaf)) for leaf, data, _ in loads.values()
        ]
        engine.store_all(leaves, contents)


def _as_arrays(output: Any) -> Any:
    """One array, or for parts that do not stack, such as an LSTM's, a tuple of them."""
    if isinstance(output, tuple) and are_separate(output):
        return tuple(part if part is None else _as_arrays(part) for part in output)
    return output if isinstance(output, np.ndarray) else ag.Tensor(output).data


def clear_gradients(leaves: Iterable[Any]) -> None:
    for leaf in leaves:
        leaf.grad = 0.0 if isinstance(leaf, ag.Value) else None


def _refuse_a_lost_gradient(model: Module, inputs: Inputs) -> None:
    if not ((now := modes.mode()).variables and now.grad):
        return
    parts = objects.leaves(inputs.arrays) + [x.part for x in holdings(model)]
    if any(not now.variables.isdisjoint(nodes_behind(part)) for part in parts):
        raise TypeError(
            "predict keeps no graph, so the derivative that is being taken would pass it by. Call "
            "model.eval() and then model(x). If the prediction is meant as a constant, put it "
            "under `with ag.no_grad():`."
        )
