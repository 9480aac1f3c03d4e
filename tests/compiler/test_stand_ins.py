"""A stand-in acts as the real thing does, gives captured numbers on demand, or refuses."""

import collections.abc
import itertools
import logging
import math
import numbers
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag


def questions(x):
    names = ("__len__", "__iter__", "__getitem__", "__matmul__", "shape", "dtype", "sum", "T")
    names += ("item", "exp", "backward", "is_integer", "tolist")
    kinds = (float, np.ndarray, numbers.Real, collections.abc.Sized, collections.abc.Iterable)
    return [hasattr(x, name) for name in names], [isinstance(x, k) for k in kinds], np.iterable(x)


@pytest.mark.parametrize("x", [1.5, np.float32(1.5), np.ones(2)], ids=lambda x: type(x).__name__)
def test_a_stand_in_has_the_attributes_of_its_data(x):
    assert ag.jit(questions)(x) == questions(x)


@pytest.mark.parametrize("text", [lambda x: f"{x:.2f}", "%.2f".__mod__, str, lambda x: [f"{x}"]])
@pytest.mark.parametrize("kind", [float, ag.Value, ag.Tensor])
def test_text_made_from_live_numbers_is_never_compiled(text, kind):
    with ag.no_grad(), pytest.raises(ag.JitError):
        ag.jit(text, backend="numpy")(kind(1.5))


def test_text_that_is_only_shown_is_no_obstacle(capsys):
    logger = logging.getLogger("user")

    def spelled(x):
        return f"({x})"

    def failing(x):
        raise ValueError(f"{x}")

    def f(x):
        print("x is", x, f"{x}", [str(y) for y in (x, x)], spelled(ag.Value(x)))
        logger.debug(f"x is {x!r}")
        return 2 * x

    assert ag.jit(f, backend="numpy")(1.5) == 3 and "<live" in capsys.readouterr().out
    with pytest.raises(ValueError, match="<live"):
        ag.jit(failing, backend="numpy")(1.5)


def test_a_float_rounds_as_pythons_does(jit):
    f = jit(lambda a: round(a, 2))
    assert [f(2.675), f(1.005), f(0.375), f(np.float64(2.675))] == [2.67, 1.0, 0.38, 2.68]


def test_a_power_that_python_makes_complex_is_refused_in_that_call(jit):
    root, power = jit(lambda a: abs(a**0.5)), jit(lambda a, b: a**b)
    assert (root(4.0), power(-2.0, 3.0)) == (2, -8)
    for call in (lambda: root(-4.0), lambda: power(-2.0, 0.5)):
        with pytest.raises(ag.JitError, match="complex"):
            call()
    assert np.isnan(root(np.float64(-4)))


@pytest.mark.parametrize("part", [lambda a: a, lambda a: a[::-1]])
@pytest.mark.parametrize("field", ["data", "grad"])
def test_an_argument_that_is_a_tensors_own_array_shows_a_write_into_that(part, field):
    t = ag.Tensor(np.ones(2), requires_grad=True)
    t.grad = np.ones(2)

    @ag.jit
    def f(a):
        getattr(t, field)[0] += 1
        return a.sum()

    assert [f(np.ones(2)) for _ in range(4)] == [2] * 4 and f.backend != "eager"
    with pytest.warns(UserWarning, match="argument 0"):
        assert f(part(getattr(t, field))) == 7
    assert f(np.ones(2)) == 2 and f.backend != "eager"


def test_the_advice_for_a_masked_array_keeps_its_mask():
    with pytest.raises(ag.JitError, match="getmaskarray"):
        ag.jit(np.mean)(np.ma.masked_less([1.0, 2.0], 2))


ON_CAPTURED = """
x[mask].sum(); t[mask] @ x[mask]; x[t > 1].sum(); x[~np.isnan(t)].sum(); np.asarray(t) @ x
np.array(t)[::-1] @ x; sum(x[g == k].mean() for k in np.unique(g))
x.sum() * (2 if t.max() > 3 else 1)
x[: int(g.max())].sum(); sum(x[i] for i in range(g[-1])); x @ t.tolist(); x.sum() * float(t[0])
x.sum() * t[1].item(); x[np.nonzero(mask)].sum(); x[np.where(mask)[0]].sum(); x[0] * math.exp(t[0])
x[0] * np.percentile(t, 30); x[0] * np.fft.rfft(t)[1].real; x[0] * [3, 5, 7][g[0]]; x[0] * max(t)
x[0] * len(set(g)); x[0] * {0: 2, 1: 3, 2: 5}[int(g[1])]; x[0] * np.histogram(t, 2)[0][0]
np.delete(x, g[:1]).sum(); np.insert(x, g[:2], 5.0)[2]; np.delete(x, mask).sum()
x @ sorted(t); x[np.searchsorted(np.sort(t), 1.5) - 1]; np.repeat(x, g).sum()
x[0] * t.cumsum().tobytes()[7]
"""


@pytest.mark.parametrize(
    "text", [x.strip() for x in ON_CAPTURED.strip().replace("\n", ";").split(";")]
)
def test_captured_arrays_give_their_numbers_and_never_go_stale(jit, text):
    t, g, mask = np.array([0.5, 2.0, 1.0, 3.0]), np.array([0, 1, 1, 2]), np.arange(4) < 2
    scope = {"np": np, "math": math, "t": t, "g": g, "mask": mask, "__name__": __name__}
    plain = ag.value_and_grad(eval(f"lambda x: {text}", scope))
    compiled = jit(plain)
    for call in range(6):
        x = np.arange(4.0) + call
        for found, expected in zip(compiled(x), plain(x), strict=True):
            assert_allclose(found, expected)
        if call % 2:
            t[0] += 2
            mask[:], scope["g"] = ~mask, np.roll(scope["g"], 1)


def test_only_the_arrays_whose_numbers_were_needed_are_fixed(jit, capsys):
    mask, weights = np.array([True, False]), np.ones(2)

    @jit
    def f(x):
        print("recording")
        return (x * weights)[mask]

    for k in range(6):
        weights[0] = k
        assert f(np.ones(2)) == k
    assert capsys.readouterr().out == "recording\n"


def test_numbers_that_depend_on_an_argument_or_a_node_are_still_refused(jit):
    t, w = np.ones(2), ag.Tensor([1.0, 2.0])
    for f in (lambda x: x[t > x], lambda x: np.unique(t * x), lambda x: x[w.data > t]):
        with pytest.raises(ag.JitError):
            jit(f)(np.ones(2))


def test_a_write_to_a_captured_arrays_numbers_is_refused(jit):
    t = np.ones(2)
    with pytest.raises(ValueError, match="read-only"):
        jit(lambda: np.asarray(t).fill(0))()
    assert t.all()


def test_a_scalar_program_is_told_the_exact_rewrite():
    def larger(a, b):
        return 1 + max(a, b * 2, 0.0)

    def picked(a, b):
        items, i = [a, b], np.argmax(np.stack([a, b]))
        return items[i]

    def branching(a, b):
        return a * 2 if a > b else b

    for f, advice in [
        (larger, "ag.maximum(ag.maximum(a, b * 2), 0.0) in place of max(a, b * 2, 0.0)"),
        (lambda a, b: min([a, b]), "ag.min([a, b]) in place of min([a, b])"),
        (picked, "ag.array(items)[i] in place of items[i]"),
        (branching, "ag.where(a > b, a * 2, b) in place of"),
        (lambda a, b: math.exp(a - b), "np.exp(a - b) in place of math.exp(a - b)"),
    ]:
        with pytest.raises(ag.JitError) as caught:
            ag.jit(f)(1.0, 2.0)
        assert advice in str(caught.value)


@pytest.mark.parametrize(
    "f",
    [
        lambda a, i: np.eye(3)[1:, i],
        lambda a, i: np.eye(3)[i : i + 2],
        lambda a, i: a if not np.isnan(a) else 0.0,
        lambda a, i: a if a > 0 and (i == 1 or not a < 5) else -1.0,
    ],
)
def test_the_advised_rewrite_compiles_and_gives_the_same(f):
    with pytest.raises(ag.JitError) as caught:
        ag.jit(f)(1.0, np.array(1))
    [rewrite] = re.findall("Write (.*) in place of ", str(caught.value).split(" In general")[0])
    advised = ag.jit(eval(f"lambda a, i: {rewrite}"))
    for args in itertools.product([-1.0, 2.0, 7.0, np.nan], map(np.array, [0, 1])):
        np.testing.assert_equal(np.asarray(advised(*args)), f(*args))


def test_an_integer_argument_that_keeps_changing_is_told_the_rewrite():
    values = [ag.Value(float(i)) for i in range(10)]
    f = ag.jit(lambda i: values[i] * 2, backend="numpy")
    with pytest.warns(UserWarning, match=r"np.array\(i\).*ag.array\(items\)\[i\]"):
        assert [f(i).data for i in range(10)] == list(range(0, 20, 2))
    g = ag.jit(lambda i: ag.array(values)[i] * 2, backend="numpy")
    assert [g(np.array(i)).item() for i in range(10)] == list(range(0, 20, 2))


@pytest.mark.parametrize(
    "f", [lambda p: ag.maximum(p > 0.5, 0.25), lambda p: ag.where(p > 0.5, True, 0.25)]
)
def test_a_boolean_that_meets_a_float_is_one_in_every_call(jit, f):
    assert list(map(jit(f), [0.7, 0.2, 0.7])) == [1, 0.25, 1]


@pytest.mark.parametrize("form", ["csr", "coo", "lil", "dok"])
def test_a_captured_sparse_matrix_never_goes_stale(jit, form):
    matrix = pytest.importorskip("scipy.sparse").coo_array(np.eye(2)).asformat(form)
    f = jit(lambda x: x @ (2 * matrix).toarray())
    for k in range(3):
        assert_allclose(f(np.ones(2)), 2 * 3**k)
        matrix *= 3


@pytest.mark.parametrize(
    "over", [ag.vmap, lambda f: lambda x: ag.scan(lambda c, y: (c, f(y)), 0, x)[1]]
)
def test_captured_arrays_give_their_numbers_inside_vmap_and_scan(jit, over):
    groups = np.zeros(3, int)
    f = jit(over(lambda x: x * len(np.unique(groups))))
    for count in (1, 2, 3):
        groups[count - 1] = count - 1
        assert_allclose(f(np.ones(2)), count)


def test_a_negated_comparison_of_a_scans_float_is_a_boolean():
    _, kept = ag.scan(lambda c, x: (c + x, x * ~(c + x > 0)), 0.0, np.array([0.5, -1, 2]))
    assert kept.tolist() == [0, -1, 0]


@pytest.mark.parametrize("x", [1.5, np.float32(1.5), np.ones(2), ag.Tensor(1.0)], ids=repr)
def test_type_gives_what_it_gives_eagerly(x):
    large, kind = [np.ones(1) for _ in range(600)], type(x)

    def helper(x):
        return type(x) is kind, type(x * 2) is kind, type(large) is list, type(x).__name__

    assert ag.jit(lambda x: helper(x))(x) == (True, True, True, kind.__name__)


def test_type_is_still_the_class_of_classes():
    def f(x):
        class Meta(type): ...

        made = Meta("Made", (), {}), type("Made", (), {})
        tests = [(isinstance(k, type), isinstance(k, Meta), type(k) is type) for k in (*made, x)]
        return tests, issubclass(type(numbers.Real), type), str(type[int]), type(type) is type

    assert ag.jit(f)(1.0) == f(1.0)


def test_a_function_that_outlives_the_recording_can_still_ask_for_a_type():
    def f(x):
        steps = [lambda v: v * (2 if type(v) is np.ndarray else 3)]
        return ag.primitive(lambda v: steps[0](v), lambda g, out, v: 2 * g)(x)

    assert_allclose(ag.jit(f)(np.ones(2)), [2, 2])


def test_state_that_is_kept_by_id_is_found_for_each_node_and_captured_array():
    a, b, array = ag.Tensor(1.0), ag.Tensor(1.0), np.ones(())
    rates = {id(a): 2.0, id(b): 3.0, id(array): 10.0}
    f = ag.jit(lambda w: w * rates.get(id(w), 0.0) * rates.get(id(array), 0.0))
    assert [f(w).item() for w in (a, b, a)] == [20, 30, 20]
