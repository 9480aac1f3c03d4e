"""Worker threads change no bit of a result, and are safe to live with."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as ag
import nn

from ..compiler.steps import training_step

pytest.importorskip("llvmlite", minversion="0.44")
from autograd_lite.native import cores, machine, pieces, sharing, team


def workers():
    return [t for t in threading.enumerate() if t.name.startswith("autograd_lite worker")]


@pytest.fixture(scope="module")
def tireless():
    """The team never rests, however busy the machine is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sharing, "LONGEST_REST", 0)
        machine.forget()
        yield
    machine.forget()


@pytest.fixture
def use_threads(tireless, monkeypatch):
    def use(count):
        team.TEAM.stop()
        team.TEAM.forget()
        monkeypatch.setattr(team, "usable_cores", lambda: count)

    yield use
    team.TEAM.stop()


def trainer(backend="native"):
    model = nn.MLP([300, 130, 10], seed=0, dtype=np.float32)
    optimizer = nn.Adam(model.parameters(), 1e-3)
    rng = np.random.default_rng(0)
    x, y = (rng.random((33, width), np.float32) for width in (300, 10))

    step = training_step(model, optimizer)
    compiled = ag.jit(step, backend=backend)
    return lambda steps: [compiled(x, y).item() for _ in range(steps)]


def every_kind_of_kernel(images, filters, table, codes, w):
    """With a summed batch of products, overlapping windows, repeated indices and a loop."""
    pooled = ag.max_pool2d(ag.tanh(ag.conv2d(images, filters, padding=1)), 2)
    last, _ = ag.scan(lambda h, x: (ag.tanh(h @ w.T / 6 + x), h), table[codes[0]], table[codes])
    return (pooled**2).mean() + (last.T * last.T).sum(0).mean()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_number_of_threads_gives_the_same_bits(dtype, use_threads, cut_finely):
    rng = np.random.default_rng(0)
    shapes = (9, 3, 12, 10), (6, 3, 3, 3), (11, 37), (37, 37)
    images, filters, table, w = (rng.normal(size=shape).astype(dtype) for shape in shapes)
    args = images, filters, table, rng.integers(11, size=(5, 35)), w
    gradient = ag.grad(every_kind_of_kernel, (0, 1, 2, 4))
    compiled = ag.jit(gradient, backend="native")
    use_threads(1)
    alone = compiled(*args)
    for found, expected in zip(alone, gradient(*args), strict=True):
        assert_allclose(found, expected, atol=1000 * np.finfo(dtype).eps * abs(expected).max())
    for count in (2, 3, 8):
        use_threads(count)
        for _ in range(8):
            np.testing.assert_equal(compiled(*args), alone)
        assert len(workers()) == count - 1


@pytest.mark.parametrize(("kind", "batch"), [(nn.RNN, 37), (nn.GRU, 32), (nn.LSTM, 37)])
def test_a_recurrence_whose_samples_are_shared_out_gives_eager_gradients(kind, batch, use_threads):
    layer, x = kind(8, 64, seed=0), np.random.default_rng(0).normal(size=(7, batch, 8))

    def gradients(x):
        layer.zero_grad()
        (layer(x)[0] ** 2).sum().backward()
        return [p.grad for p in layer.parameters()]

    use_threads(1)
    compiled = ag.jit(gradients, backend="native")
    alone = compiled(x)
    for found, expected in zip(alone, gradients(x), strict=True):
        assert_allclose(found, expected, atol=1e-11)
    use_threads(3)
    np.testing.assert_equal([compiled(x) for _ in range(5)], [alone] * 5)


def test_training_is_the_same_on_any_number_of_threads_and_beside_others(use_threads):
    use_threads(1)
    alone = trainer()(20)
    assert_allclose(alone[:10], trainer("numpy")(10), rtol=1e-4)
    for count in (2, 3, 8):
        use_threads(count)
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(lambda train: train(20), [trainer(), trainer()])) == [alone] * 2


def test_workers_do_take_pieces_and_sleep_when_idle(use_threads):
    use_threads(2)
    train, words = trainer(), team.TEAM._board
    assert any(train(1) and words[sharing.WORDS["helped"]] for _ in range(20_000))
    asleep = words[sharing.WORDS["asleep"] + sharing.ROW_WORDS :]
    assert any(time.sleep(0.01) or asleep[0] for _ in range(3000))


def test_a_small_program_starts_no_worker(use_threads):
    use_threads(8)
    x = np.ones((32, 2), np.float32)
    model = nn.MLP([2, 16, 16, 1], seed=0, dtype=np.float32)
    optimizer = nn.Adam(model.parameters(), 1e-3)
    nn.fit(model, x, x[:, :1], optimizer=optimizer, epochs=3, jit=True, progress=False)
    assert workers() == []


def test_a_short_run_is_not_shared_if_its_numbers_would_only_go_to_and_fro(
    use_threads, monkeypatch
):
    # With narrower vectors the same run takes longer, and is worth sharing.
    wide = machine.Target("x86_64", "generic", "+avx512f")
    monkeypatch.setattr(pieces, "machine", SimpleNamespace(host=lambda: wide))
    use_threads(8)
    x = np.ones((128, 256), np.float32)
    wave = ag.jit(lambda x: np.tanh(x - x.mean()).max(), backend="native")
    assert wave(x) == 0
    assert workers() == []


def test_a_program_that_calls_lapack_starts_no_worker(use_threads):
    use_threads(8)
    a = np.eye(300) * 2
    assert_allclose(ag.jit(lambda a: np.linalg.inv(a * a), backend="native")(a), np.eye(300) / 4)
    assert workers() == []


def test_the_work_is_done_where_no_thread_can_be_started(use_threads, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    use_threads(1)
    alone = trainer()(3)
    use_threads(4)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert trainer()(3) == alone


LIFE = """
import os, signal, threading
import numpy as np
import autograd_lite as ag
from autograd_lite.native import team

team.usable_cores = lambda: 3
x = np.arange(2.0**17)
double = ag.jit(lambda x: x * 2, backend="native")

def check():
    assert (double(x) == x + x).all()
    assert sum("worker" in thread.name for thread in threading.enumerate()) == 2

check()
if (child := os.fork()) == 0:
    check()
    raise SystemExit(7)
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
signal.signal(signal.SIGINT, signal.default_int_handler)
for _ in range(5):
    try:
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            double(x)
    except KeyboardInterrupt:
        check()
print("whole")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_workers_survive_fork_ctrl_c_and_exit():
    done = subprocess.run([sys.executable, "-c", LIFE], capture_output=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, b"whole\n"), done.stderr


@pytest.mark.parametrize(
    ("variable", "quotas", "expected"),
    [
        ("", [], 6),
        ("2", [], 2),
        ("3,1", [], 3),
        ("64", [], 6),
        ("0", [4], 4),
        ("many", [9, 0], 1),
    ],
)
def test_the_count_is_the_least_of_the_limits(variable, quotas, expected, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    monkeypatch.setattr(cores, "quotas", lambda *_: quotas)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert cores.usable_cores() == expected


@pytest.mark.parametrize("tree", ["cpu,cpuacct", "cpuacct,cpu", "cpu"])
def test_quotas_are_read_from_both_kinds_of_control_group(tree, tmp_path):
    files = {
        "membership": "4:memory:/a\n1:cpu,cpuacct:/docker/1/job/step\n0::/a/b\n",
        f"{tree}/cpu.cfs_quota_us": "250000\n",
        f"{tree}/cpu.cfs_period_us": "100000\n",
        f"{tree}/job/cpu.cfs_quota_us": "100000\n",
        f"{tree}/job/cpu.cfs_period_us": "100000\n",
        f"{tree}/job/step/cpu.cfs_quota_us": "-1\n",
        f"{tree}/job/step/cpu.cfs_period_us": "100000\n",
        "a/b/cpu.max": "max 100000\n",
        "a/cpu.max": "300000 100000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    assert_array_equal(list(cores.quotas(tmp_path / "membership", tmp_path)), [1, 2, 3])
    assert list(cores.quotas(tmp_path / "missing", tmp_path)) == []


@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "x86_64-pc-windows-msvc"])
def test_the_sharing_code_compiles_for_other_systems(triple):
    machine.llvm.initialize_all_targets()
    machine.llvm.initialize_all_asmprinters()
    other = machine.Target(triple, "generic", "")
    with machine.parsed(sharing.sharer(other)) as module:
        assembly = other.machine().emit_assembly(module)
    assert ("isb" if "aarch64" in triple else "pause") in assembly
    assert "__aarch64_" not in assembly  # no atomics from a library, which may be missing


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("m", "n", "k"), [(203, 261, 301), (261, 70, 301), (5, 301, 299)])
def test_large_products_are_exact_in_every_layout(m, n, k, dtype, use_threads):
    use_threads(3)
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in [(m, k), (k, n)])
    f = ag.jit(lambda a, at, b, bt: (a @ bt.T, at.T @ b + 1, at.T @ bt.T - 1), backend="native")
    np.testing.assert_equal(f(a, a.T.copy(), b, b.T.copy()), (a @ b, a @ b + 1, a @ b - 1))


def test_the_gradients_of_overlapping_slices_add_up(use_threads):
    use_threads(3)
    x = np.arange(300.0 * 200).reshape(300, 200)
    expected = np.zeros_like(x)
    expected[1:] += 2 * x[1:]
    expected[:-1] += 3
    expected[::-2, 5:9] += 2 * x[::-2, 5:9]

    def f(x):
        return (x[1:] ** 2).sum() + (3 * x[:-1]).sum() + (x[::-2, 5:9] ** 2).sum()

    assert_array_equal(ag.jit(ag.grad(f), backend="native")(x), expected)


def test_what_a_threads_own_memory_cannot_hold_gets_room_elsewhere():
    x = np.random.default_rng(0).normal(size=(2, 191, 191))  # it holds one such matrix, not two

    def f(x):
        half = np.concatenate([x[:, 90:], x[:, :90]], 1) / 2
        return half + half.mT

    assert_array_equal(ag.jit(f, backend="native")(x), f(x))
