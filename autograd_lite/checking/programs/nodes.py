"""Run a person's forward pass on nodes, though it was written for NumPy.

For one run, the names by which it reaches NumPy, SciPy, `math` and `float` stand for versions
that keep nodes. Restoring the program's state puts them back.
"""

import builtins
import functools
import importlib
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ... import functions, objects
from ...engine import Tensor, tracking
from ...engine.generators import SAMPLERS
from ...engine.operands import as_operand
from ...engine.variable import Variable, node_of
from ...numpy import creation
from ...numpy.arrays import Array, operands_in
from ...numpy.lists import taking_lists
from .pairing import Input
from .program import Program, watching
from .state import ABSENT

_HELD = (np.ndarray, *SAMPLERS[1:])
_LIBRARIES = ("numpy", "scipy", "math")


class _Kept(Array):
    """It keeps its gradient where a `Tensor` gives plain numbers or refuses."""

    __slots__ = ()

    @classmethod
    def of(cls, x: Any) -> Any:
        if type(x) is np.ndarray and x.dtype.kind in "biu":
            return x.view(_Labels)
        return _Draws(x) if isinstance(x, SAMPLERS[1:]) else super().of(x)

    def __float__(self) -> float:
        """For printing. If it loses a path, the differences notice."""
        return float(Tensor.item(self))

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def item(self, *index: Any) -> Any:
        return self.reshape(-1)[index[0]] if len(index) == 1 else self[index].reshape(())

    def tolist(self) -> Any:
        return [x.tolist() for x in self] if self.ndim else self

    def __deepcopy__(self, memo: Any = None) -> Any:
        return self.copy()

    __copy__ = __deepcopy__

    @property
    def shape(self) -> tuple[int, ...]:
        return super().shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        """It stops being a view. If that matters, the differences notice."""
        self._hold(node_of(self.copy().reshape(shape)))

    @property
    def strides(self) -> tuple[int, ...]:
        return np.empty(self.shape, self.dtype).strides

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize


class _Labels(np.ndarray[Any, Any]):
    """Whole numbers or booleans, which take a node in `dot`, and whose floats can hold one."""

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return _Kept.of(np.dot(np.asarray(self), other))

    def astype(self, *args: Any, **options: Any) -> Any:
        return _Kept.of(np.asarray(self).astype(*args, **options))

    def __array_wrap__(self, array: Any, context: Any = None, is_scalar: bool = False) -> Any:
        return _Kept.of(np.asarray(array)) if array.ndim else array[()]


class _Draws:
    """A random generator whose arrays can hold nodes."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def __getattr__(self, name: str) -> Any:
        draw = getattr(self._generator, name)
        return lambda *args, **options: _Kept.of(draw(*args, **options))


def _as_strided(x: Any, shape: Any = None, strides: Any = None, **options: Any) -> Any:
    if not isinstance(x, Tensor):
        return np.lib.stride_tricks.as_strided(x, shape, strides, **options)
    steps = np.array(strides) // x.dtype.itemsize
    return x.reshape(-1)[np.tensordot(steps, np.indices(shape), 1)]


def _vectorize(function: Callable[..., Any], **options: Any) -> Any:
    def each(*args: Any) -> Any:
        shape = np.broadcast_shapes(*map(np.shape, args))
        columns = [np.broadcast_to(x, shape).reshape(-1) for x in args]
        return _Kept.of(creation.array(list(map(function, *columns))).reshape(shape))

    return each


class _Conversion(type):
    """`float` or `np.float64`, as a function that passes nodes on, and as a type and a dtype."""

    real: type
    dtype: np.dtype[Any]

    def __call__(cls, x: Any = 0.0) -> Any:
        if not isinstance(x, Variable):
            return cls.real(x)
        return x.reshape(()) if cls.real is float else x.astype(cls.dtype)

    def __instancecheck__(cls, x: Any) -> bool:
        return isinstance(x, cls.real) or (isinstance(x, Variable) and not x.shape)


class _Library:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = _for_nodes(getattr(self._module, name))
        return found


def _ours_for(function: Any, home: str) -> Any:
    """What does the work of a library's function, when it is given a node."""
    name = getattr(function, "__name__", "")
    if home == "math":
        return (vars(functions) | vars(np) | {"pow": np.power, "fsum": sum}).get(name, function)
    if home.startswith("scipy."):
        scipy = importlib.import_module("...scipy", __package__)
        return getattr(getattr(scipy, home.split(".")[1], None), name, function)
    if name in creation.__all__ and vars(np)[name] is function:
        return getattr(creation, name)
    return taking_lists(function)


def _for_nodes(thing: Any) -> Any:
    if thing is float or thing is np.float64 or thing is np.float32:
        return _Conversion(thing.__name__, (), {"real": thing, "dtype": np.dtype(thing)})
    if isinstance(thing, ModuleType):
        return _Library(thing) if thing.__name__.split(".")[0] in _LIBRARIES else thing
    if ours := [ours for theirs, ours in _SPECIAL if thing is theirs]:
        return ours[0]
    home = callable(thing) and getattr(thing, "__module__", None)
    if isinstance(thing, type | np.ufunc) or not home or home.split(".")[0] not in _LIBRARIES:
        return thing

    @functools.wraps(thing)
    def call(*args: Any, **options: Any) -> Any:
        has_nodes = operands_in([args, list(options.values())])
        result = (_ours_for(thing, home) if has_nodes else thing)(*args, **options)
        return result if any(result is x for x in args) else _Kept.of(result)

    return call


_SPECIAL = (
    *((getattr(np, name), getattr(creation, name)) for name in ("ndarray", "r_", "c_")),
    (np.lib.stride_tricks.as_strided, _as_strided),
    (np.vectorize, _vectorize),
    (np.ndenumerate, lambda x: ((index, x[index]) for index in np.ndindex(np.shape(x)))),
    (np.isscalar, lambda x: not x.shape if isinstance(x, Variable) else np.isscalar(x)),
    (math.floor, math.floor),
    (math.ceil, math.ceil),
)


class NodeRun(NamedTuple):
    """`root` is the outputs' weighted sum, and `leaves` are the tracked inputs."""

    root: Any
    outs: list[Any]
    leaves: dict[Input, Any]
    names: dict[str, Any]


def with_names(program: Program, leaves: Any, wanted: Sequence[Input], douts: Any) -> NodeRun:
    """A run whose graph is to be read, with the forward pass's own names for its parts."""
    frames: list[dict[str, Any]] = []
    codes, kinds = {x.__code__ for x in program.state.functions}, (Variable, np.ndarray)

    def note(frame: FrameType) -> None:
        if frame.f_code in codes:
            frames.append({k: x for k, x in frame.f_locals.items() if isinstance(x, kinds)})

    try:
        run: NodeRun = watching(lambda: on_nodes(program, leaves, wanted, douts, lambda x: x), note)
    except RuntimeError:  # it changes a leaf
        frames.clear()
        run = watching(lambda: on_nodes(program, leaves, wanted, douts), note)
    own: dict[str, Any] = max([*reversed(frames), {}], key=len)
    return run._replace(names=run.names | {k: x for k, x in own.items() if k not in run.names})


def on_nodes(
    program: Program, leaves: Any, wanted: Sequence[Input], douts: Any, handed: Any = operator.pos
) -> NodeRun:
    """The program is `handed` copies of the leaves, since it may change its arguments in place."""
    program.state.restore()
    try:
        _stand_in(program)
        with tracking():
            tracked = {x: Tensor(leaves[x.place], requires_grad=True) for x in wanted}
            given = [x if isinstance(x, Variable) else _Kept.of(x) for x in leaves]
            for x, leaf in tracked.items():
                given[x.place] = _Kept.of(handed(leaf))
            with _importing_for(program):
                result = program.forward(*program.arguments(given))
            outs = [as_operand(x) for x in objects.leaves(program.split(result)[0])]
            outs = [x if isinstance(x, Variable) else Tensor(x) for x in outs]
            parts = outs if program.backward is None else map(operator.mul, outs, douts)
            root = functools.reduce(operator.add, [x.sum() if x.shape else x for x in parts])
    finally:
        program.state.restore()
    root = root if isinstance(root, Variable) else Tensor(root)
    return NodeRun(root, outs, tracked, {x.name: leaf for x, leaf in tracked.items()})


@contextmanager
def _importing_for(program: Program) -> Iterator[None]:
    """An `import numpy` inside one of the person's functions gives the stand-in too."""
    real, own = builtins.__import__, {id(x.__globals__) for x in program.state.functions}

    def import_(name: str, globals: Any = None, *args: Any, **options: Any) -> Any:
        module = real(name, globals, *args, **options)
        return _for_nodes(module) if id(globals) in own else module

    if any(name.split(".")[0] in _LIBRARIES for name in program.state.names):
        builtins.__import__ = import_
    try:
        yield
    finally:
        builtins.__import__ = real


def _stand_in(program: Program) -> None:
    """Arrays that the program keeps, such as running statistics, must hold nodes too."""
    made: dict[int, Any] = {}

    def stand_in(x: Any) -> Any:
        if id(x) not in made:
            made[id(x)] = _Kept.of(x) if isinstance(x, _HELD) else _for_nodes(x)
        return made[id(x)]

    for namespace, name, x in program.state.globals.values():
        if x is not ABSENT or name == "float":
            namespace[name] = stand_in(float if x is ABSENT else x)
    for holder, held in program.state.holders:
        for place, x in held.items():
            if place[0] != objects.MEMBER and stand_in(x) is not x:
                objects.put(holder, place, stand_in(x))
