"""With a pandas operand, the result is pandas' number or an error that names the cure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag

pd = pytest.importorskip("pandas")

GIVEN = {
    "np": np,
    "s": pd.Series([1.0, 2.0, 4.0]),
    "a": pd.Series({"p": 1, "q": 2}),
    "b": pd.Series({"q": 20, "p": 10}),
    "gaps": pd.Series([1.0, np.nan, 3.0]),
    "shuffled": pd.Series([1.0, 2.0, 4.0], index=[2, 0, 1]),
    "frame": pd.DataFrame({"x": [1.0, 2.0, 3.0], "y": [2.0, 5.0, 7.0]}),
}


@pytest.mark.parametrize(
    "text",
    [
        *("np.sum((frame.y - w * frame.x) ** 2)", "np.exp(w * s).mean()", "np.std(w * s)"),
        *("(w * s).std(ddof=1)", "(w * s)[1]", "sum(w * shuffled)", "(w * s)[s > 1].sum()"),
        *("np.nansum(w * gaps)", "np.mean(w * frame)", "(w * frame).mean(axis=0).sum()"),
        *("np.sum(w * a * b.to_numpy())", "(w * s) @ s", "np.sum((w * s)[1:] * s[1:])"),
        *("(w * gaps)[gaps.notna()].sum()", "np.sum((w * frame).sum(axis=1) * s)"),
        *("np.dot(frame, w * np.ones(2)).std()", "np.sum((w * frame) @ np.ones(2) * s)"),
    ],
)
def test_what_pandas_and_numpy_agree_on_works(text):
    def f(w):
        return eval(text, GIVEN | {"w": w})

    assert_allclose(ag.value_and_grad(f)(0.5), [f(0.5), (f(0.500001) - f(0.499999)) / 2e-6], 1e-6)


@pytest.mark.parametrize("w", [ag.Value(0.0), ag.Tensor(1.0)])
@pytest.mark.parametrize(
    "text",
    [
        *("(w * s).std()", "np.tanh(s * w).var()", "w * a * b", "(w * a) * (w * b)", "(w * a) @ b"),
        *("np.maximum(w * a, b)", "(w * gaps).sum()", "np.mean(w * gaps)", "(w * gaps).max()"),
        *("(w * gaps).cumsum()", "(w * gaps).prod()", "(w * frame).mean()", "(w * frame).sum()"),
        *("(w * shuffled)[0]", "(w * s)[1:] - (w * s)[:-1]", "(w * frame).sum(axis=1) * shuffled"),
        *("(w * s)[shuffled > 1]", "(w * frame).T * shuffled", "(w * s)[1:].std()"),
        *(
            "((w * frame) @ np.ones(2)).std()",
            "(w * np.ones(3)) @ frame * a",
            "(w * gaps).argmax()",
        ),
        *("w * a > b", "(w * gaps).cumprod(axis=0)", "np.prod(w * gaps)", "np.cumsum(w * gaps)"),
    ],
)
def test_what_they_disagree_on_is_refused(text, w):
    with pytest.raises(ValueError, match=r"pandas would.*\.to_numpy\(\)"):
        eval(text, GIVEN | {"w": w})


def test_a_frame_times_a_node_names_the_cure_and_the_users_line():
    with pytest.raises(TypeError, match=r"^pandas.*frame\.to_numpy\(\) @ x") as caught:
        ag.grad(lambda b: (GIVEN["frame"] @ b).sum())(np.ones(2))
    assert __file__ in str(caught.value)


TRANSFORMS = [ag.grad, ag.jacobian, ag.hessian, lambda f: lambda x: ag.jvp(f, (x,), (x,))]


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(
    ("name", "text"),
    [("s", "x.std()"), ("a", "(x * b).sum()"), ("shuffled", "x[0]"), ("frame", "x.mean()")],
)
def test_a_transforms_own_argument_keeps_its_labels(transform, name, text):
    with pytest.raises(ValueError, match=r"pandas would.*\.to_numpy\(\)"):
        transform(lambda x: eval(text, GIVEN | {"x": x}))(GIVEN[name])


def test_derivatives_by_a_series_are_those_by_its_numbers():
    def f(x):
        first, *_ = x
        return first * x.std(ddof=1) + np.sum(x[1:] ** 3) + x @ x

    series = GIVEN["shuffled"]
    for transform in (ag.grad, ag.hessian):
        assert_allclose(transform(f)(series), transform(f)(series.to_numpy()))


@pytest.mark.parametrize("noise", [lambda: 0.0, np.random.default_rng(0).random])
def test_a_scans_state_keeps_its_labels(noise):
    series, gaps = GIVEN["s"], GIVEN["gaps"]
    for first in (series, pd.Series([1, 2, 4])):
        _, spreads = ag.scan(lambda s, _: (2 * s, s.std() + 0 * noise()), first, length=2)
        assert_allclose(spreads, np.std(first.to_numpy(), ddof=1) * np.array([1, 2]))
    last, _ = ag.scan(lambda state, _: (2 * state, noise()), gaps, length=2)
    assert_allclose(last, [4, np.nan, 12])


def test_the_rows_of_a_frame_are_series_under_vmap_and_scan_as_in_a_loop():
    frame = pd.DataFrame({"a": [1.0, 2.0, 0.0], "b": [4.0, 7.0, np.nan], "c": [0.0, 1.0, 6.0]})
    spreads = np.nanstd(frame.to_numpy(), axis=1, ddof=1)
    assert_allclose(ag.vmap(lambda row: row.std())(frame), spreads)
    assert_allclose(ag.vmap(lambda column: column.std(), 1)(frame.T), spreads)
    total, ys = ag.scan(lambda total, row: (total + row["a"], row.std()), 0.0, frame)
    assert_allclose([total, *ys], [3, *spreads])
    slope = ag.grad(lambda w: ag.vmap(lambda row: w * row["c"])(frame).sum())
    assert slope(1.0) == 7


def test_vmap_takes_a_frame_with_text_and_arithmetic_names_the_cure():
    frame = pd.DataFrame({"dose": [1.0, 2.0], "name": ["x", "y"]})
    assert ag.grad(lambda w: ag.vmap(lambda row: w * row.dose)(frame).sum())(1.0) == 3
    with pytest.raises(TypeError, match=r"holds 'x'.*select_dtypes"):
        ag.Tensor(frame)


def outcome(text, w):
    variables = GIVEN | {"w": w, "t": GIVEN["shuffled"], "r": GIVEN["shuffled"][::-1]}
    *steps, last = text.split("; ")
    exec("\n".join(steps), variables)
    with np.errstate(all="ignore"):
        return eval(last, variables)


LABELLED = [
    *("(w * t).cumsum()", "(w * t).cumprod()", "(w * t).squeeze()", "np.squeeze(w * t)"),
    *("(w * t).astype(float)", "(w * t).copy()", "np.cumsum(w * t)", "(w * t).take([2, 0, 1])"),
    *("(w * t).clip(0, 3)", "(w * t)[[True, True, True]]", "(w * t)[::-1]", "(w * t)[w * t > 0]"),
    *("(w * frame).cumsum(axis=0).sum(axis=1)", "w * (w * t > 1.5)", "w * np.isfinite(w * t)"),
    *("w * (t > w)", "w * np.greater(t, w)", "w * (w * t).argsort()", "w * ~(w * t > 1.5)"),
]
UNLABELLED = [
    *("np.where(t > 1, w * t, 0)", "np.concatenate([w * t[:1], w * t[1:]])", "np.sort(w * t)"),
    *("np.roll(w * t, 1)", "np.diff(w * t, prepend=0)", "np.ravel(w * t)"),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("text", LABELLED + UNLABELLED)
@pytest.mark.parametrize("use", ["y.std()", "(y * r).sum()", "y[0]", "np.log(y - 1.5).sum()"])
def test_labels_go_wherever_pandas_takes_them(text, use):
    program = f"y = {text}; {use}"
    try:
        found, _ = ag.value_and_grad(lambda w: outcome(program, w))(1.1)
    except ValueError as error:
        assert text in LABELLED and ".to_numpy()" in str(error)
    else:
        assert_allclose(found, outcome(program, 1.1))


@pytest.mark.parametrize(
    "text",
    [
        *("(w * ((w * t > 1.5) * r)).sum()", "((w * t).cumprod() - t).sum()"),
        *("(w * t)[w * t > 1.5].sum()", "np.where(w * t > 1.5, w, t).sum()"),
        "y = w * t; y[t > 1] = t[t > 1]; y.sum()",
    ],
)
def test_a_result_with_labels_can_be_used_as_in_pandas(text):
    assert_allclose(ag.value_and_grad(lambda w: outcome(text, w))(1.1)[0], outcome(text, 1.1))


@pytest.mark.parametrize(
    "text",
    [
        *("(w * t).detach().std()", "y = w * np.ones(3); y += t; y * r"),
        *("np.sum(np.log(w * t - 1.5))", "y = w * t; y[0] = 1; y", "y = w * t; y[t > 0] = r; y"),
    ],
)
def test_labels_outlast_a_detach_and_a_write(text):
    with pytest.raises(ValueError, match=r"pandas would.*\.to_numpy\(\)"):
        outcome(text, ag.Value(1.0))
