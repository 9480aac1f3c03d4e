"""Our signatures against NumPy's own, and the errors for PyTorch's."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
from autograd_lite.engine.habits import Size, missing
from autograd_lite.engine.operands import NUMPY_FUNCTIONS

from .calls import arguments_for
from .test_integers import TEXTS

A = np.array([[3.0, -1.5, 2.0], [0.5, 4.0, -2.5]])


def signature_or_none(function):
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return None


DISPATCHED = [
    f for f in NUMPY_FUNCTIONS if hasattr(f, "_implementation") and signature_or_none(f) is not None
]
every_function = pytest.mark.parametrize(
    "function", DISPATCHED, ids=lambda f: f"{f.__module__}.{f.__name__}"
)


@pytest.fixture(scope="module")
def one_call():
    """For each function, the arguments of a call that works."""
    seen = {}

    class Spy(np.ndarray):
        def __array_function__(self, function, types, args, options):
            if not running:
                seen.setdefault(function, (args, options))
            running.append(function)
            try:
                return getattr(function, "_implementation", function)(*args, **options)
            finally:
                running.pop()

    running = []
    for text in [x for x in TEXTS if "bitwise" not in x and "invert" not in x] + QUERIES:
        f, arrays = arguments_for(text, oracle=True)
        with np.errstate(all="ignore"):
            f(*(x.view(Spy) for x in arrays))

    def as_nodes(x):
        if isinstance(x, list | tuple):
            return type(x)(map(as_nodes, x))
        if isinstance(x, Spy):
            return ag.Tensor(np.asarray(x)) if x.dtype.kind == "f" else np.asarray(x)
        return x

    return {
        f: (as_nodes(args), {key: as_nodes(x) for key, x in options.items()})
        for f, (args, options) in seen.items()
    }


QUERIES = [
    *(f"np.{name}(A)" for name in ("shape", "ndim", "size", "result_type", "iscomplexobj")),
    *(f"np.{name}(A)" for name in ("isrealobj", "ones_like", "count_nonzero", "nonzero")),
    *(f"np.{name}(A)" for name in ("flatnonzero", "argwhere")),
    *(f"np.{name}(v, u)" for name in ("allclose", "isclose", "array_equal", "searchsorted")),
    *("np.digitize(v, [0, 1])", "np.empty_like(A[:0])", "np.median(A)", "np.flip(A)"),
    *("np.clip(A, 0, 1)", "np.tile(A, 2)", "np.where(A, A, v)", "np.select([A > 0], [A])"),
    *(f"np.{name}(A)" for name in ("fix", "isposinf", "isneginf", "nanvar")),
    *(f"np.{name}(A)" for name in ("angle", "imag", "isreal", "iscomplex", "unwrap")),
    *(f"np.fft.{name}(A)" for name in np.fft.__all__ if "fft" in name and "freq" not in name),
    *("np.linalg.matrix_transpose(A)", "np.argpartition(v, 1)", "np.fill_diagonal(S, 1.0)"),
    *("np.copyto(v, u)", "np.putmask(v, u > 0, u)", "np.put_along_axis(v, np.arange(2), 1.0, 0)"),
]


def numbers(result):
    if isinstance(result, list | tuple):
        return [numbers(x) for x in result]
    return result.data if isinstance(result, ag.Tensor | ag.Complex) else result


@every_function
def test_numpys_positions_keywords_and_defaults_all_mean_the_same_call(function, one_call):
    args, options = one_call[function]
    expected = numbers(function(*args, **options))
    bound = inspect.signature(function).bind(*args, **options)
    bound.apply_defaults()
    for name, ours in inspect.signature(NUMPY_FUNCTIONS[function]).parameters.items():
        if bound.arguments.get(name) is np._NoValue:  # which no user writes
            bound.arguments[name] = ours.default
    np.testing.assert_equal(numbers(function(*bound.args, **bound.kwargs)), expected)

    kinds = [p.kind for p in bound.signature.parameters.values()]
    leading = kinds.count(inspect.Parameter.POSITIONAL_ONLY)
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        named = dict(list(zip(bound.signature.parameters, bound.args, strict=False))[leading:])
        found = function(*bound.args[:leading], **named, **bound.kwargs)
        np.testing.assert_equal(numbers(found), expected)


@every_function
def test_our_positions_are_numpys_and_what_we_lack_is_refused_by_name(function, one_call):
    ours, theirs = inspect.signature(NUMPY_FUNCTIONS[function]), inspect.signature(function)
    if "options" in ours.parameters:
        return  # NumPy itself answers
    for mine, its in zip(ours.parameters.values(), theirs.parameters.values(), strict=False):
        if mine.kind <= mine.POSITIONAL_OR_KEYWORD and its.kind == its.POSITIONAL_OR_KEYWORD:
            assert mine.name == its.name.replace("newshape", "shape")
    args, options = one_call[function]
    given = theirs.bind(*args, **options).arguments
    for its in theirs.parameters.values():
        is_named = its.kind in (its.POSITIONAL_OR_KEYWORD, its.KEYWORD_ONLY)
        if is_named and its.name not in {*ours.parameters, *given, "newshape", "like"}:
            with pytest.raises(TypeError, match=f"argument '{its.name}'"):
                function(*args, **options, **{its.name: np.ones(1)})


@pytest.mark.parametrize(
    "text",
    [
        "np.interp(t, xp=[0, 1, 3], fp=[1, 0, 2], left=7, right=8)",
        "np.median(t, keepdims=True)",
        "np.median(t, 1, None, False, True)",
        "np.allclose(t, b=t)",
        "np.zeros_like(a=t)",
        "t.astype(dtype=np.float32)",
        "t.astype(np.float32, 'C', 'same_kind', True, False)",
        "t.astype(int)",
        "t.astype(bool)",
        "np.where(t * (t > 0))[1]",
        "t.sum(0, None, None, True)",
        "t.max(1, None, True)",
        "t.std(0, None, None, 1)",
        "t.reshape(3, 2, order='F')",
        "np.vecdot(t, t, axis=0)",
        "np.nan_to_num(t / (t > 0), True, 0.0, 1.0, 2.0)",
        "np.linspace(t[0], t[1], 4, False, True, None, 1)[0]",
        "np.linspace(t[0], t[1], 4, retstep=True)[1]",
        "np.meshgrid(t[0], t[:, 0], sparse=True)[1]",
        "np.atleast_2d(t[0], t)[0]",
        "np.average(t, 0, returned=True)[1]",
        "np.full_like(t, 2, shape=4)",
    ],
)
def test_a_call_in_numpys_words_gives_numpys_answer(text):
    with np.errstate(all="ignore"):
        expected = eval(text, {"np": np, "t": A})
    found = eval(text, {"np": np, "t": ag.Tensor(A, requires_grad=True)})
    assert_allclose(numbers(found), expected, strict=True)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("t.sum(dim=0)", "axis= for dim="),
        ("t.mean(0, keepdim=True)", "keepdims= for keepdim="),
        ("ag.softmax(t, dim=-1)", "axis= for dim="),
        ("ag.concatenate([t, t], dim=1)", "axis= for dim="),
        ("t.squeeze(dim=0)", "axis= for dim="),
        ("t.var(unbiased=True)", "ddof=1"),
        ("t.flatten(1)", r"reshape\(len\(t\), -1\)"),
        ("ag.zeros(3, requires_grad=True)", "ag.Tensor"),
        ("ag.zeros(2, 3)", r"\(2, 3\)"),
        ("ag.transpose(t, 0, 1)", "swapaxes"),
        ("t[None].transpose(-2, -1)", r"swapaxes\(-2, -1\)"),
    ],
)
def test_pytorchs_arguments_are_told_our_spelling(text, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        eval(text, {"ag": ag, "t": ag.Tensor(A)})


@pytest.mark.parametrize(
    ("kind", "name", "advice"),
    [
        ("Tensor", "view", "t.reshape"),
        ("Tensor", "unsqueeze", "ag.expand_dims"),
        ("autograd_lite", "tensor", "ag.Tensor"),
        ("autograd_lite", "cat", "ag.concatenate"),
        ("autograd_lite", "arange", "np.arange"),
    ],
)
def test_pytorchs_names_are_told_our_spelling(kind, name, advice):
    assert advice in str(missing(kind, name))


def test_a_size_cannot_be_called_but_is_an_integer_like_any_other():
    with pytest.raises(TypeError, match=r"t\.shape\[0\]"):
        Size(6)(0)
    assert (np.ones(2, np.float32) / Size(6)).dtype == np.float32
    assert (ag.Tensor(np.ones(2, np.float32)) / Size(6)).dtype == np.float32
    assert type(pickle.loads(pickle.dumps(Size(6)))) is int


@pytest.mark.parametrize("axes", [(-2, -1), (0, 1)])
def test_a_transpose_that_changes_nothing_warns_at_the_users_line(axes):
    with pytest.warns(UserWarning, match="swapaxes") as caught:
        assert_array_equal(ag.Tensor(A).transpose(*axes).data, A)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_a_transpose_that_exchanges_is_silent():
    assert_array_equal(ag.Tensor(A).transpose(-1, -2).data, A.T)
