"""Generated programs with `+=`, views and second names give NumPy's numbers."""

import os
import random
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag

from ..graphs import tracked

PLAIN = types.SimpleNamespace(zeros=np.zeros, array=np.array)
X = np.array([0.3, -0.7, 1.1])
needs_a_true_oracle = pytest.mark.skipif(
    np.__version__ == "2.0.0", reason="this NumPy gets `v[[1, 0]] = v` wrong, where the two overlap"
)
SHAPES = [
    (2, 3),
    (3, 2, 2),
    (4,),
    (18, 17),
    (),
    (2, 20, 15),
]  # large ones keep their writes as patches
VIEWS = ["{}", "{}", "{}.T", "{}.reshape(-1)", "{}.ravel()", "{}[None]", "np.flip({})"]
FRESH = ["{}.copy()", "{} * 1", "{}.sum()", "np.tanh({})"]


def program(seed):
    """Its lines. Each is tried on plain arrays as it is drawn, and left out if NumPy refuses it."""
    rng, shape = random.Random(seed), SHAPES[seed % len(SHAPES)]
    lines = [f"a = xp.zeros({shape})", f"a += x[0] * np.cos(np.indices({shape}).sum(0))"]
    names, scope = ["a", "x"], {"np": np, "xp": PLAIN, "x": X.copy()}
    exec("\n".join(lines), scope)

    def part(name):
        choices = [
            [i, i, f"{i}:", "::-1", ":", "::2", [i, 0, i]]
            for i in map(rng.randrange, np.shape(scope[name]))
        ]
        key = [rng.choice(x) for x in choices[: rng.randint(1, 3)]] + ["..."] * (rng.random() < 0.2)
        return f"{name}[{', '.join(map(str, key)) or '...'}]"

    for i in range(rng.randrange(6, 30)):
        a, b = rng.choices(names, k=2)
        if not np.ndim(scope[a]) and np.isscalar(scope[a]):  # NumPy's numbers take no items
            target = source = a
        else:
            target, source = rng.choice([a, a, part(a)]), rng.choice([part(a), part(a), "{}"])
            source = source if source != "{}" else rng.choice(VIEWS).format(a)
        value = rng.choice([b, f"np.sin({b}).mean()", f"x[{i % 3}]", "0.5", source])
        line = rng.choice(
            [
                *[f"v{i} = {source}"] * 3,
                f"v{i} = {rng.choice(FRESH).format(a)}",
                f"{target} += {value}",
                f"{target} -= np.sin({value})",
                f"{target} *= np.cos({value})",
                f"{target} /= 2 + np.sin({value})",
                f"{target} = {value}" if "[" in target else f"{a} += 1",
            ]
        )
        try:
            exec(line, scope)
        except ValueError:
            continue
        lines.append(line)
        names += [f"v{i}"] * line.startswith(f"v{i}")
    parts = ", ".join(f"np.ravel({name})" for name in names)
    return "\n".join([*lines, f"result = np.concatenate([{parts}])"])


def check(seed, compile=lambda f: f):
    text = program(seed)
    scope = {"np": np}
    exec("def run(xp, x):\n x = x * 1\n " + f"{text}\nreturn result".replace("\n", "\n "), scope)
    run = scope["run"]
    expected = run(PLAIN, X)
    weights = np.sin(np.arange(expected.size) + 1.0)

    def total(x):
        result = run(ag, x)
        return result @ weights, result

    (_, found), gradient = compile(ag.value_and_grad(total, has_aux=True))(X)
    assert_allclose(found, expected, 1e-10, 1e-10, err_msg=text)
    slopes = [(run(PLAIN, X + h) - run(PLAIN, X - h)) @ weights / 2e-6 for h in 1e-6 * np.eye(3)]
    assert_allclose(gradient, slopes, 1e-5, 1e-5, err_msg=text)


@needs_a_true_oracle
@pytest.mark.parametrize("first", range(0, int(os.environ.get("STRESS", 150)), 50))
def test_programs_give_numpys_values_and_the_gradients_of_their_differences(first):
    for seed in range(first, first + 50):
        check(seed)


@needs_a_true_oracle
def test_compiled_programs_do_too():
    for seed in range(300, 325):
        check(seed, lambda f: ag.jit(f, backend="numpy"))


def test_an_update_in_a_loop_reaches_the_list():
    averages = [ag.zeros(2), ag.Tensor(0.0)]
    for average in averages:
        average += 0.5 * ag.Tensor(3.0)
    assert [x.tolist() for x in averages] == [[1.5, 1.5], 1.5]


def test_elements_that_were_unpacked_are_numbers_and_rebind():
    def fall(p):
        x0, v = p
        x = x0
        x += v
        return x * x0

    assert ag.grad(fall)(np.array([2.0, 3.0])).tolist() == [7, 2]


def test_a_transform_may_change_its_own_argument_but_no_parameter():
    given, w = np.array([1.0, 2.0]), tracked([1.0, 1.0])

    def f(x):
        x *= x
        x[0] = 0
        return x.sum()

    assert ag.grad(f)(given).tolist() == [0, 4] and given.tolist() == [1, 2]
    with pytest.raises(RuntimeError, match=r"t = t \+ v.*no_grad"):
        ag.grad(lambda x: f(w))(given)


def test_an_update_keeps_the_shape_and_the_dtype():
    t = ag.zeros(2, np.float32)
    t += np.ones(2)
    with pytest.raises(ValueError, match=r"\(3, 2\).*t = t \+ v"):
        t += np.ones((3, 2))
    assert (t.dtype, t.tolist()) == (np.float32, [1, 1])


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
@pytest.mark.parametrize("rows", [5, 100])
@pytest.mark.parametrize("unit", [1.0, 1j])
def test_a_shuffle_keeps_every_row_and_its_gradient(kind, rows, unit):
    numbers, order = np.arange(rows * 3.0).reshape(rows, 3), list(range(1, rows))
    leaf = ag.Tensor(numbers, requires_grad=True)
    table = leaf * unit
    kind(0).shuffle(table[1:])
    kind(0).shuffle(order)
    assert np.array_equal(table.data, numbers[[0, *order]] * unit)
    ((table / unit).real * numbers[[0, *order]]).sum().backward()
    assert np.array_equal(leaf.grad, numbers)


def test_a_swap_of_rows_that_is_written_out_goes_through_views_as_in_numpy():
    ours, numpys = ag.Tensor(np.eye(2)), np.eye(2)
    for table in (ours, numpys):
        table[0], table[1] = table[1], table[0]
    assert np.array_equal(ours.data, numpys)
