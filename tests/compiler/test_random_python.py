"""Generated programs that lean on Python's and NumPy's own ways: views, integers, errors and text.

`jit`, `vmap` and `scan` give what plain Python does, or raise `JitError`. Set STRESS to run more.
"""

import contextlib
import os
import random
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import autograd_lite.numpy as ours
import nn

COUNT = int(os.environ.get("STRESS", "60"))
MATRICES = np.random.default_rng(0).uniform(1, 2, (2, 3, 3))
WAYS = {
    "jit": lambda f: lambda xs: list(map(ag.jit(f, backend="numpy"), xs)),
    "vmap": ag.vmap,
    "scan": lambda f: lambda xs: ag.scan(lambda _, x: (None, f(x)), None, xs)[1],
}


def defined(lines, **names):
    exec("\n ".join(lines), names)
    return names["f"]


def numbers(x):
    return np.array([y.data if isinstance(y, ag.Tensor | ag.Value) else y for y in x], float)


# Each is a view in NumPy, or a copy, or either by the layout.
MADE = """
{}.T; {}[::-1]; {}[0]; {}.ravel(); {}.reshape(-1); {}.flatten(); {} * 1; {}.copy(); np.copy({})
np.asarray({}); np.array({}); np.ascontiguousarray({}); np.asarray({}, order="F"); np.flip({})
np.array({}, order="F"); np.diag({}); np.roll({}, 0); np.tile({}, 1); np.squeeze({})
np.lib.stride_tricks.sliding_window_view({}, 1, 0); np.zeros_like({}); np.full_like({}, 2.0)
np.zeros((3, 3), order="F"); np.array({}.sum()); np.zeros(()); np.asarray({}.sum())
np.full((3, 3), {}.sum(), order="F"); np.swapaxes({}, 0, -1); {}.T * 1
""".strip().replace("\n", "; ").split("; ")  # fmt: skip
WRITES = ["{} *= 2", "{} += x[0, 0]", "{}[0] = x[1, 1]", "{}.ravel()[1] = x[0, 1]"]


def aliasing_program(seed):
    rng, lines, names = random.Random(seed), ["def f(x):", "a = x * 1"], ["a"]
    for i in range(rng.randint(2, 7)):
        is_new = i == 0 or rng.random() < 0.55
        form, source = rng.choice(MADE if is_new else WRITES), rng.choice(names + names[-1:])
        is_number = defined([*lines, f"return np.isscalar({source})"], np=np)(MATRICES[0])
        if is_number and form.startswith(("{}.flatten", "{}.ravel", "{}.reshape")):
            continue  # a NumPy scalar's own methods give plain arrays, which take no nodes
        line = form.format(source)
        line = f"v{i} = {line}" if is_new else line
        with contextlib.suppress(ValueError, IndexError, TypeError):  # NumPy itself refuses
            defined([*lines, line], np=np)(MATRICES[0])
            lines.append(line)
            names += [f"v{i}"] * is_new
    parts = ", ".join(f"np.ravel({name})" for name in rng.sample(names, min(2, len(names))))
    return [*lines, f"return np.concatenate([{parts}])"]


@pytest.mark.parametrize("first", range(0, 3 * COUNT, 30))
def test_views_and_second_names_are_numpys_or_refused(first):
    refusals = 0
    for seed in range(first, first + 30):
        lines = aliasing_program(seed)
        expected, f = list(map(defined(lines, np=np), MATRICES)), defined(lines, np=ours)
        tracked = [ag.vjp(f, x)[0] for x in MATRICES]
        for found in (tracked, [f(ours.array(x)) for x in MATRICES]):
            assert_allclose(numbers(found), expected, err_msg="\n".join(lines))
        for way in WAYS.values():
            try:
                assert_allclose(numbers(way(f)(MATRICES)), expected, err_msg="\n".join(lines))
            except ag.JitError:
                refusals += 1
    assert refusals < 70


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("make", ["np.roll(x, 0)", "np.tensordot(x, x, 1)", "np.asarray(x * 1)"])
def test_a_new_array_can_be_written_however_it_was_computed(make, way):
    lines = ["def f(x):", f"y = {make}", "y *= 2", "y[0] = 1", "return y + x"]
    expected = list(map(defined(lines, np=np), MATRICES))
    assert_allclose(numbers(WAYS[way](defined(lines, np=ours))(MATRICES)), expected)


WHOLE = [
    "{} + {}",
    "{} - {}",
    "{} * {}",
    "{} % 7",
    "{} // 2",
    "-{}",
    "abs({})",
    "{} > {}",
    "{} ** 3",
]
WHOLE += ["2 ** n", "10**n", "1 << n", "{} >> 1", "{} << 9", "({} > 0) + ({} > 1)", "{} & {}"]


def whole(rng, depth):
    if not depth:
        return rng.choice(["n", "n", "m", "1", "3"])
    return f"({rng.choice(WHOLE).format(whole(rng, depth - 1), whole(rng, rng.randrange(depth)))})"


@pytest.mark.parametrize("first", range(0, 2 * COUNT, 30))
def test_a_scans_integers_are_pythons(first):
    for rng in map(random.Random, range(first, first + 30)):
        m = rng.choice(["m + 1", "m - n", "m * 3", f"{whole(rng, 2)} % 1000 + 0"])
        y = rng.choice(["x * {}", "x / (abs({}) + 1)", "x * 2**-n * {}"]).format(whole(rng, 2))
        f = defined(["def f(state, x):", "n, m = state", f"return (n + 1, {m}), {y}"])
        state, expected, xs = (0, 1), [], np.ones(rng.choice([3, 30, 70]))
        for x in xs:
            state, y_now = f(state, x)
            expected.append(y_now)
        last, ys = ag.scan(f, (0, 1), xs)
        assert last == state, m
        assert_allclose(ys, expected, err_msg=y)


@contextlib.contextmanager
def forgiving():
    try:
        yield
    except Exception:
        return


class Forgiving:
    def __enter__(self): ...

    def __exit__(self, *error):
        return True


# What fails for some numbers, and ways to go on if it does.
RISKS = ["1 / a", "a**-400", "1 % a", "np.linalg.inv(a * np.eye(1))[0, 0]", "raising(np.log, a)"]
HANDLERS = [
    "try: y = {}\n except (ArithmeticError, np.linalg.LinAlgError): pass",
    "try: y = {}\n except KeyError: raise\n except: pass",
    "try: y = (lambda: {})()\n except* Exception: pass",
    "with contextlib.suppress(Exception): y = {}",
    "try:\n  with ag.no_grad(): y = [{} for _ in 'a'][0]\n except Exception: pass",
    "with forgiving(): y = {}",
    "with Forgiving(): y = {}",
]


def raising(function, x):
    with np.errstate(all="raise"):
        return function(x)


@pytest.mark.parametrize("handler", HANDLERS)
def test_an_error_that_the_numbers_cause_is_handled_in_the_call_that_has_it(handler):
    for risk in RISKS:
        f = defined(["def f(a):", "y = 7.0", handler.format(risk), "return y"], **globals())
        given = [2.0, 0.0, 0.001]
        with warnings.catch_warnings(action="ignore"):
            assert list(map(ag.jit(f), given)) == list(map(f, given)), risk
            for way in ("vmap", "scan"):
                assert_array_equal(WAYS[way](f)(np.array(given)), list(map(f, np.array(given))))


@pytest.mark.parametrize(
    "lines",
    [
        "try: k = float('many')\n except ValueError: k = 2\n with ag.no_grad(): return k * a",
        "try: return a * {}['k']\n except (KeyError, AttributeError): return a * 2",
        "try: return a * 2\n finally: pass",
        "with np.errstate(all='ignore'): return a * 2",
    ],
)
def test_a_try_that_no_numbers_can_set_off_is_compiled(lines):
    assert ag.jit(defined(["def f(a):", lines], np=np, ag=ag), backend="numpy")(3.0) == 6


@pytest.mark.parametrize("text", ["str(a)", "repr(a)", "f'{a}'", "'%s' % a", "f'a{a}'[1:]"])
def test_text_that_picks_a_number_is_that_of_the_call(text):
    table = {"0.5": 1.0, "1.5": 2.0, "np.float64(0.5)": 1.0, "np.float64(1.5)": 2.0}
    f = defined(["def f(a):", f"return a * table.get({text}, 0.0)"], table=table)
    with pytest.warns(UserWarning, match="text"):
        found = list(map(ag.jit(f), [0.5, 1.5]))
    loops = [WAYS[way](f)(np.array([0.5, 1.5])).tolist() for way in ("vmap", "scan")]
    assert [found, *loops] == [[0.5, 3]] * 3


@pytest.mark.parametrize("way", ["vmap", "scan"])
@pytest.mark.parametrize("dtypes", ["dd", "ff", "fd"])
def test_dropout_draws_the_masks_of_the_loop(way, dtypes, run):
    def model():
        drop, (first, second) = nn.Dropout(0.5, seed=0), dtypes
        return lambda x: (
            drop(x.astype(first)) + 3 * drop(x[:1].astype(second)) + drop(x.astype(first))
        )

    looped, f = model(), run(WAYS[way](model()))
    for _ in range(2):
        assert_allclose(numbers(f(MATRICES)), numbers(map(looped, MATRICES)), rtol=1e-6)
