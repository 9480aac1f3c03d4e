"""What PyTorch's users write out of habit, and our spelling of it."""

from typing import Any, NoReturn

import numpy as np

from ..errors import located

KEYWORDS = {
    "dim": "axis=",
    "dims": "axis=",
    "keepdim": "keepdims=",
    "unbiased": "ddof=1 for n − 1, or ddof=0 for n",
    "diagonal": "k=",
    "shifts": "shift=",
    "p": "ord=",
    "start_dim": "t.reshape(len(t), -1) for start_dim=1",
    "requires_grad": "ag.Tensor(x, requires_grad=True)",
}

# Both `t.<name>` and `torch.<name>`.
_FUNCTIONS = {
    "unsqueeze": "ag.expand_dims(t, axis), or t[None]",
    "permute": "t.transpose(axes)",
    "t": "t.T",
    "clamp": "ag.clip(t, low, high)",
    "clone": "t.copy()",
    "numel": "t.size",
    "gather": "ag.take_along_axis(t, indices, axis)",
    "index_select": "t.take(indices, axis)",
    "masked_fill": "ag.where(mask, value, t)",
    "repeat_interleave": "t.repeat(repeats, axis)",
    "chunk": "np.array_split(t, sections, axis)",
    "movedim": "ag.moveaxis(t, source, destination)",
    "inverse": "ag.inv(t)",
    "rsqrt": "t ** -0.5",
    "neg": "-t",
    "pow": "t ** u",
    "sub": "t - u",
    "mul": "t * u",
    "div": "t / u",
    **dict.fromkeys(("mm", "bmm", "mv"), "t @ u"),
    **{f"a{name}": f"ag.arc{name}(t)" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "atan2": "ag.arctan2(y, x)",
}
_METHODS = {
    **_FUNCTIONS,
    "view": "t.reshape(shape)",
    **dict.fromkeys(("view_as", "reshape_as"), "t.reshape(u.shape)"),
    **dict.fromkeys(("expand", "expand_as"), "ag.broadcast_to(t, shape)"),
    "dim": "t.ndim",
    "numpy": "t.data",
    "flat": "t.ravel() to read the elements in a row, or t.data.flat",
    "float": "t.astype(np.float32)",
    "double": "t.astype(np.float64)",
    **dict.fromkeys(("long", "int"), "t.astype(int)"),
    **dict.fromkeys(("to", "type"), "t.astype(dtype)"),
    **dict.fromkeys(("cpu", "cuda", "contiguous", "retain_grad"), "t itself, which needs no call"),
    "grad_fn": "t.op and t.inputs",
    "is_leaf": "not t.inputs",
    "requires_grad_": "t.requires_grad = True",
    "zero_": "t[...] = 0",
    **{name: f"nn.init.{name}(t, ...)" for name in ("normal_", "uniform_")},
    **dict.fromkeys(("fill", "fill_", "copy_"), "t[...] = x"),
    **{f"{name}_": f"t {sign}= x" for name, sign in (("add", "+"), ("sub", "-"))},
    **{f"{name}_": f"t {sign}= x" for name, sign in (("mul", "*"), ("div", "/"))},
    **{name: f"ag.{name}(t)" for name in ("norm", "sort", "diag", "det", "tril", "triu", "flip")},
    **{name: f"ag.{name}(t, ...)" for name in ("matmul", "outer", "split", "roll", "tile")},
}
_MEMORY = ("flags", "strides", "ctypes")
_TOP_LEVEL = {
    **_FUNCTIONS,
    **dict.fromkeys(("tensor", "as_tensor", "from_numpy", "FloatTensor"), "ag.Tensor(x)"),
    **dict.fromkeys(("cat", "concat"), "ag.concatenate(parts, axis)"),
    "randn": "ag.Tensor(rng.normal(size=shape)), with rng = np.random.default_rng(seed)",
    "rand": "ag.Tensor(rng.random(shape)), with rng = np.random.default_rng(seed)",
    "manual_seed": "nn.manual_seed(seed), and np.random.default_rng(seed) for your own draws",
    "compile": "ag.jit",
    "autograd": "ag.grad, or ag.primitive for a rule of your own",
    "linalg": "np.linalg, whose functions take nodes",
    **dict.fromkeys(("nn", "optim"), "import nn"),
}


def missing(kind_name: str, name: str) -> AttributeError:
    """The error for an attribute that "Tensor", "Value" or "autograd_lite" lacks."""
    if kind_name == "autograd_lite":
        message, ours = f"module {kind_name!r} has no attribute {name!r}", _TOP_LEVEL.get(name)
        if ours is None and name[:1] != "_" and name in vars(np):
            ours = f"np.{name}: NumPy's own names work beside ours"
    else:
        message, ours = f"{kind_name!r} object has no attribute {name!r}", _METHODS.get(name)
        if ours is None and name in _MEMORY:  # often it is a library that asks
            message = located(f"{message}. Only a NumPy array has that, such as t.data.")
    return AttributeError(f"{message}. Write {ours}." if ours else message)


class Size(int):
    """The number of elements, which says what to write if it is called."""

    __slots__ = ()

    def __call__(self, *axis: Any, **options: Any) -> NoReturn:
        raise TypeError(
            "t.size is the number of elements, as in NumPy. Write t.shape for t.size(), and "
            "t.shape[0] for t.size(0)."
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        # NumPy takes a subclass of int for an int64, which would widen float32.
        return getattr(ufunc, method)(*(int(x) if type(x) is Size else x for x in args), **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class _Missing:
    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: Any, kind: type | None = None) -> NoReturn:
        raise missing("Tensor", self.name)


class Habits:
    """Answers for those names alone, since a `__getattr__` would slow every other attribute."""

    __slots__ = ()
    vars().update((name, _Missing(name)) for name in (*_METHODS, *_MEMORY))

    def __dir__(self) -> list[str]:
        return [x for x in super().__dir__() if x not in vars(Habits) or hasattr(type(self), x)]
