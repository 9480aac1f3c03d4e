"""The native kernels: their accuracy, their odd sizes, and other processors than this one."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn
from autograd_lite.ops import TABLE
from nn.training.stepping import losses_of

from ..compiler.steps import training_step

pytest.importorskip("llvmlite", minversion="0.44")
llvm = pytest.importorskip("llvmlite.binding")
machine = pytest.importorskip("autograd_lite.native.machine")


def native(f):
    return ag.jit(f, backend="native")


def test_every_row_says_how_it_is_lowered():
    from autograd_lite.native.table import rule_for

    assert [name for name, op in TABLE.items() if rule_for(op) is None] == []


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh"])
def test_vector_maths_is_within_four_units_of_the_last_place(name, dtype, target):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    sizes = 2 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 1, 10_000)
    edges = [0, np.inf, np.nan, 1, info.max, info.tiny, np.log(info.max), np.log(info.tiny)]
    x = np.concatenate([sizes, rng.uniform(0, 2, 10_000), rng.uniform(0, 800, 10_000), edges])
    x = np.concatenate([x, -x]).astype(dtype)
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
    assert_within(4, native(getattr(ag, name))(x), exact)


def assert_within(units, found, exact):
    finite = np.isfinite(exact)
    assert_array_equal(found[~finite], exact[~finite])
    assert_array_equal(np.signbit(found[exact == 0]), np.signbit(exact[exact == 0]))
    np.testing.assert_array_max_ulp(found[finite], exact[finite], units)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("name", "units"), [("erf", 4), ("erfc", 10)])
def test_the_error_function_keeps_its_digits_in_the_tails(name, units, dtype, target):
    rng = np.random.default_rng(0)
    sizes = [rng.uniform(0, 2, 5000), rng.uniform(0, 30, 5000), 10 ** rng.uniform(-44, 38, 999)]
    x = np.concatenate([[0, np.inf, np.nan], *sizes])
    x = np.concatenate([x, -x]).astype(dtype)
    exact = np.array(list(map(getattr(math, name), x.tolist())), dtype)
    assert_within(units, native(getattr(ag, name))(x), exact)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_are_within_four_units_of_the_last_place(dtype, target):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    sizes = 2 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 1, 3000)
    x = np.concatenate([[0, 1, np.inf, np.nan], sizes, rng.uniform(0, 3, 3000)])
    x = np.concatenate([x, -x]).astype(dtype)
    exponents = [*(n / 2 for n in range(-9, 10)), 0.25, -33, 2.0**30, math.inf, -math.inf, math.nan]
    as_constants = native(lambda x: [ag.power(x, y) for y in exponents])(x)
    as_argument = native(ag.power)
    for y, found in zip(exponents, as_constants, strict=True):
        with np.errstate(all="ignore"):
            exact = np.power(x.astype(np.longdouble), np.full(x.shape, y)).astype(dtype)
        assert_within(4, found, exact)
        assert_within(1, as_argument(x, np.full_like(x, y)), exact)


@pytest.mark.parametrize(
    ("m", "k", "n", "dtype"),
    [(1, 67, 19, "f4"), (13, 51, 1, "f8"), (7, 3, 37, "f8"), (11, 49, 7, "f4"), (2, 5, 3, "f4")],
)
def test_products_of_odd_sizes_in_every_layout(m, k, n, dtype, target):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in [(m, k), (k, n)])
    f = native(lambda a, b, at, bt: [x @ y for x in (a, at.T) for y in (b, bt.T)])
    assert_array_equal(f(a, b, a.T.copy(), b.T.copy()), [a @ b] * 4)


def test_long_and_wide_products_are_summed_in_blocks(target):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, shape).astype("f4") for shape in [(53, 523), (523, 91)])
    f = native(lambda a, b, at: [a @ b, at.T @ b[::-1, ::-1]])
    np.testing.assert_equal(f(a, b, a.T.copy()), [a @ b, a @ b[::-1, ::-1]])


@pytest.mark.parametrize("axes", [(0,), (1,), (0, 1), (1, 2)])
def test_a_batch_of_products_may_be_summed_and_also_kept(axes, cut_finely):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, s).astype(np.float32) for s in [(6, 2, 7, 70), (2, 70, 11)])

    def f(a, b, bt):
        kept = (a + 1) @ b
        return (a @ b).sum(axes), (a @ bt.mT).sum(axes, keepdims=True), kept.sum(axes), kept

    compiled = native(f)
    for _ in range(2):
        np.testing.assert_equal(compiled(a, b, b.mT.copy()), f(a, b, b.mT))


@pytest.mark.parametrize("axes", [(0,), (1, 2), (0, 2), (0, 1, 2)])
@pytest.mark.parametrize("dtype", ["f4", "i1", "?"])
def test_a_sum_of_a_sum_is_right_whether_or_not_the_first_is_kept(axes, dtype, cut_finely):
    x = np.random.default_rng(0).integers(-99, 99, (9, 5, 6, 7)).astype(dtype)

    def f(x):
        kept = x[::-1].sum(0)
        thrice = x.mT.sum(0).sum(0).sum(0)
        return x.sum(0).sum(axes, keepdims=True), kept.sum(axes), kept, thrice

    np.testing.assert_equal(native(f)(x), f(x))


def test_a_transpose_of_long_rows_is_right(target):
    x = np.arange(37 * 530, dtype=np.float32).reshape(37, 530)
    np.testing.assert_equal(native(lambda x: x.T + 1)(x), x.T + 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sigmoid_keeps_its_digits_to_the_end_of_both_tails(dtype):
    end = np.log(np.finfo(dtype).max)
    x = np.append(np.linspace(-end - 9, end + 9, 4001), [np.inf, -np.inf, np.nan]).astype(dtype)
    eps, least = np.finfo(dtype).eps, np.finfo(dtype).smallest_subnormal
    np.testing.assert_allclose(native(ag.sigmoid)(x), ag.sigmoid(x), 4 * eps, 2 * least)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "?"])
def test_transposed_reversed_and_halved_arrays_are_read_in_order(dtype, target):
    x = np.random.default_rng(0).integers(-9, 9, (5, 13, 37)).astype(dtype)

    def f(x):
        return x.T, x.mT, x.mT + x.mT[::-1], x[..., ::-1], x[..., ::2], x[..., 1::2], x.mT.ravel()

    np.testing.assert_equal(native(f)(x), f(x))


def test_a_square_matrix_may_take_its_own_transpose():
    start = np.arange(1600.0).reshape(40, 40)
    w = ag.Tensor(start)
    native(lambda: setattr(w, "data", w.data.T))()
    native(lambda: setattr(w, "data", w.data + 2 * w.data.T))()
    assert_array_equal(w.data, start.T + 2 * start)


def test_a_product_in_pieces_updates_its_own_operand_safely():
    start = np.random.default_rng(0).normal(size=(203, 203)) / 20
    w, expected = ag.Tensor(start), start
    step = native(lambda: setattr(w, "data", w.data - 0.1 * (w.data.T @ w.data)))
    for _ in range(6):
        step()
        expected = expected - 0.1 * (expected.T @ expected)
    assert_allclose(w.data, expected, atol=1e-13)


def test_long_float32_sums_keep_their_digits():
    x = np.full(3_000_001, 0.1, np.float32)
    total, dot = native(lambda x: (x.sum(), x @ np.ones_like(x)))(x)
    assert_allclose(total, 300_000.1, rtol=1e-7)
    assert dot == x @ np.ones_like(x)


def trainer(compile, kind=nn.MLP, sizes=(53, 19, 3)):
    model = kind(sizes, activation="tanh", seed=0)
    optimizer = nn.Adam(model.parameters(), 0.01)

    step = compile(training_step(model, optimizer, nn.cross_entropy))
    rng = np.random.default_rng(0)
    return step, optimizer, rng.normal(size=(9, 7, sizes[0])), rng.integers(0, 3, (9, 7))


def test_training_matches_eager(target):
    def losses(compile):
        step, _, x, labels = trainer(compile)
        return losses_of(step, x, labels)

    assert_allclose(losses(native), losses(lambda f: f), rtol=1e-10)


@pytest.mark.parametrize("kind", [nn.MLP, nn.ScalarMLP])
def test_many_steps_in_one_entry_equal_single_calls_bit_for_bit(kind):
    step, optimizer, x, labels = trainer(native, kind, (4, 5, 3))
    singly = [step(*batch).item() for batch in zip(x, labels, strict=True)]
    again, other, _, _ = trainer(native, kind, (4, 5, 3))
    assert losses_of(again, x, labels).tolist() == singly
    np.testing.assert_equal(other.state_dict(), optimizer.state_dict())


def test_many_steps_stop_at_a_bad_label_and_keep_the_earlier_ones():
    step, optimizer, x, labels = trainer(native)
    labels[5, 2] = 3
    with pytest.raises(ValueError, match="label outside"):
        losses_of(step, x, labels)
    assert_array_equal(optimizer.state_dict()["t"], 5)


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("too_late", [False, True])
def test_an_interrupted_step_happens_wholly_or_not_at_all(many, too_late, monkeypatch):
    from autograd_lite.native import executable

    entry, interrupts = executable.entry(machine.host()), []

    def enter(*args):
        status = entry(*args) if too_late or not interrupts else 0
        if interrupts:
            raise interrupts.pop()
        return status

    monkeypatch.setattr(executable, "entry", lambda target: enter)
    monkeypatch.setattr(executable.Executable, "in_place", lambda *_: None)
    (step, optimizer, x, labels), (unbroken, other, _, _) = trainer(native), trainer(native)
    for f in (step, unbroken):
        losses_of(f, x[:3], labels[:3])
    interrupts.append(KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        losses_of(step, x, labels) if many else step(x[0], labels[0])
    for i in range(too_late * (len(x) if many else 1)):
        unbroken(x[i], labels[i])
    np.testing.assert_equal(optimizer.state_dict(), other.state_dict())
    assert step(x[0], labels[0]).item() == unbroken(x[0], labels[0]).item()


@pytest.mark.parametrize(
    ("other", "instruction"),
    [
        (("aarch64-unknown-linux-gnu", "generic", "+neon"), "fmla"),
        (("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx,+avx512f"), "zmm"),
    ],
)
def test_every_kernel_compiles_for_arm_and_avx512(other, instruction, monkeypatch):
    kernels, build = [], machine.build
    monkeypatch.setattr(machine, "build", lambda k, t: kernels.append(k) or build(k, t))
    step, _, x, labels = trainer(native)
    step(x[0], labels[0])
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    other = machine.Target(*other)
    assembly = ""
    for text in {kernel(other) for kernel in kernels}:
        with machine.parsed(text) as module:
            assembly += other.machine().emit_assembly(module)
    assert instruction in assembly


def test_an_array_that_was_resized_behind_the_engines_back_is_refused():
    w = ag.Tensor(np.ones(64))
    f = native(lambda: w * 2)
    f()
    w.data.resize(2, refcheck=False)
    with pytest.raises(ValueError, match="changed in place"):
        f()
