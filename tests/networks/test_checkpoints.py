import errno
import json
import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_equal

import autograd_lite as ag
import nn
from nn.checkpoints import checkpoint_file

X = np.arange(-30, 30).reshape(20, 3) / 32
Y = X[:, :2] * X[:, 1:]  # exact, so that their checksums are the same on every machine


class Run:
    def __init__(self, lr=0.01, width=4, p=0.2):
        layers = nn.Linear(3, width, seed=0), nn.Dropout(p), ag.tanh, nn.Linear(width, 2, seed=1)
        self.model = nn.Sequential(*layers)
        optimizer = nn.Adam(self.model.parameters(), lr)
        self.helpers = {"optimizer": optimizer, "scheduler": nn.CosineAnnealingLR(optimizer, 60)}

    def fit(self, x=X, **options):
        options = {"epochs": 3, "batch_size": 6, "seed": 0, "validation": (X, Y), **options}
        return nn.fit(self.model, x, Y, **self.helpers, **options)

    def state(self):
        generator = self.model[1].generator.bit_generator.state
        return [part.state_dict() for part in (self.model, *self.helpers.values())], generator


@pytest.fixture
def saved(tmp_path):
    (run := Run()).fit(checkpoint=tmp_path / "run.safetensors")
    return run, tmp_path / "run.safetensors"


def refused(path, message, run=None):
    run = run or Run()
    before = run.state()
    with pytest.raises(ValueError, match=message):
        nn.load(path, run.model, **run.helpers)
    assert_equal(run.state(), before)


def test_all_state_comes_back(saved, tmp_path):
    nn.save(tmp_path / "copy", saved[0].model, **saved[0].helpers)
    for path in (saved[1], tmp_path / "copy"):
        nn.load(path, (run := Run(lr=5.0)).model, **run.helpers)
        assert_equal(run.state(), saved[0].state())


def test_resuming_is_announced_and_equals_an_unbroken_run(saved, capsys):
    whole = (unbroken := Run()).fit(epochs=7)
    (resumed := Run()).fit(epochs=5, checkpoint=saved[1])
    assert "after epoch 3 of 5" in capsys.readouterr().err
    assert resumed.fit(epochs=7, checkpoint=saved[1]) == whole
    assert_equal(resumed.state(), unbroken.state())


def test_a_run_killed_at_random_moments_ends_bit_for_bit_like_an_unbroken_one(tmp_path):
    def start(name):
        return subprocess.Popen(
            [sys.executable, __file__, tmp_path / name], stderr=subprocess.DEVNULL
        )

    def changed():
        return (tmp_path / "broken").exists() and (tmp_path / "broken").stat().st_mtime_ns

    Run().fit(epochs=60, checkpoint=tmp_path / "whole")
    kills = 0
    for delay in (0, 0.002, 0.01):
        before, process = changed(), start("broken")
        while changed() == before and process.poll() is None:
            time.sleep(0.0005)
        time.sleep(delay)
        process.kill()
        kills += process.wait() != 0
    assert kills and start("broken").wait() == 0
    whole, broken = (checkpoint_file.read(tmp_path / name) for name in ("whole", "broken"))
    assert_equal(broken, whole)
    assert sorted(os.listdir(tmp_path)) == ["broken", "whole"]


@pytest.mark.parametrize(
    ("built", "options", "message"),
    [
        ({}, {"x": X + 1e-9}, "training x was"),
        ({}, {"validation": None}, "validation x was"),
        ({}, {"batch_size": 5}, "batch_size was 6, and is now 5"),
        ({}, {"seed": 1}, "seed was 0"),
        ({}, {"loss": lambda a, y: abs(a - y).mean()}, "loss was mse_loss"),
        ({}, {"epochs": 2}, "holds 3 epochs"),
        ({"lr": 0.02}, {}, "lr was 0.01, and is now 0.02"),
        ({"p": 0.5}, {}, "p was 0.2"),
        ({"width": 5}, {}, "shape"),
    ],
)
def test_changed_data_or_settings_are_refused_by_name(saved, built, options, message):
    run, file = Run(**built), saved[1].read_bytes()
    before = run.state()
    with pytest.raises(ValueError, match=message):
        run.fit(checkpoint=saved[1], **options)
    assert_equal((run.state(), saved[1].read_bytes()), (before, file))


def test_a_mismatched_or_newer_file_is_refused(saved, tmp_path):
    refused(saved[1], r"shape \(4, 3\)", Run(width=5))
    (other := Run()).model.layers[2] = ag.relu
    refused(saved[1], "activations are .'tanh'.", other)
    nn.save(tmp_path / "bare", saved[0].model)
    refused(tmp_path / "bare", "holds no optimizer")
    saved[1].write_bytes(saved[1].read_bytes().replace(b'version":"1"', b'version":"2"'))
    refused(saved[1], "version 2, which is newer")
    nn.save(tmp_path / "relu", nn.MLP([2, 2, 1], activation="relu"))
    with pytest.raises(ValueError, match="'relu', 'linear'"):
        nn.load(tmp_path / "relu", nn.MLP([2, 2, 1]))
    with pytest.raises(FileNotFoundError, match="no checkpoint"):
        nn.load(tmp_path / "absent", nn.MLP([2, 2, 1]))


def test_any_damage_gives_a_clear_error_or_the_right_data(saved, tmp_path):
    whole, rng, refusals = saved[1].read_bytes(), random.Random(0), 0
    fresh = (run := Run()).state()
    for _ in range(count := 10 * int(os.environ.get("STRESS", "30"))):
        at = rng.randrange(len(whole))
        flipped = whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
        others = whole[:at], whole[:at] + rng.randbytes(3) + whole[at:], rng.randbytes(at)
        (tmp_path / "damaged").write_bytes(rng.choice([flipped] * 4 + list(others)))
        expected = fresh
        try:
            nn.load(tmp_path / "damaged", run.model, **run.helpers)
            expected = saved[0].state()
        except ValueError as error:
            refusals += str(tmp_path / "damaged") in str(error)
        assert_equal(run.state(), expected)
        if expected is not fresh:
            fresh = (run := Run()).state()
    assert refusals > 0.99 * count


def test_a_full_disk_leaves_the_earlier_file_and_no_litter(saved, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = saved[1].read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*earlier one is unchanged"):
        nn.save(saved[1], Run().model)
    assert saved[1].read_bytes() == before and os.listdir(saved[1].parent) == [saved[1].name]


def test_threads_that_train_and_save_at_once_do_not_disturb_each_other(tmp_path):
    def work(jit):
        (run := Run()).fit(jit=jit)
        nn.save(tmp_path / "shared", run.model)
        nn.load(tmp_path / "shared", Run().model)
        return run.state()

    ways = [True, False] * 3
    with ThreadPoolExecutor(6) as pool:
        assert_equal(list(pool.map(work, ways)), list(map(work, ways)))


def test_weights_move_to_and_from_pytorch(tmp_path):
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file, save_file

    layers = torch.nn.Linear(3, 4), torch.nn.Identity(), torch.nn.Tanh(), torch.nn.Linear(4, 2)
    theirs = torch.nn.ModuleDict({"layers": torch.nn.Sequential(*layers)}).double()
    ours = Run().model
    nn.save(tmp_path / "ours", ours)
    theirs.load_state_dict(load_file(tmp_path / "ours"))
    assert_allclose(theirs.layers(torch.tensor(X)).detach(), ours.predict(X))
    layers[0].reset_parameters()
    save_file(theirs.state_dict(), tmp_path / "theirs")
    nn.load(tmp_path / "theirs", ours)
    assert_allclose(theirs.layers(torch.tensor(X)).detach(), ours.predict(X))


def test_the_version_1_file_opens_whole_and_resumes(tmp_path):
    fixture = Path(__file__).with_name("version-1.safetensors")
    nn.load(fixture, (run := Run()).model, **run.helpers)
    (model, optimizer, scheduler), _ = run.state()
    found = model | {f"optimizer/{name}": x for name, x in optimizer.items()}
    for name, array in safetensors.numpy.load_file(fixture).items():
        assert_equal(found[name], array)
    assert (scheduler["epoch"], *optimizer["t"]) == (3, 12, 12, 12, 12)
    assert_allclose(optimizer["lr"], 0.005 * (1 + np.cos(np.pi * 3 / 60)))
    (tmp_path / "copy").write_bytes(fixture.read_bytes())
    assert_allclose(
        Run().fit(epochs=5, checkpoint=tmp_path / "copy").loss, Run().fit(epochs=5).loss
    )


def test_the_file_of_c15d31c_opens_whole_and_resumes(tmp_path):
    from . import stored_run  # here, since this file also runs as a script

    expected = json.loads(stored_run.FILE.with_suffix(".json").read_text(encoding="utf-8"))
    nn.load(stored_run.FILE, (run := stored_run.Run(seed=1)).model, **run.helpers)
    assert_allclose(run.model.predict(stored_run.X), expected["predictions"])
    assert run.shift.item() == expected["shift"]
    history = stored_run.Run(seed=1).fit(6, shutil.copy(stored_run.FILE, tmp_path))
    assert_allclose(history.loss, expected["losses"])


def test_the_file_of_d96a516_opens_whole_and_resumes(tmp_path):
    from . import later_run

    expected = json.loads(later_run.FILE.with_suffix(".json").read_text(encoding="utf-8"))
    optimizer = nn.Adam((model := later_run.build(1)).parameters())
    nn.load(later_run.FILE, model, optimizer=optimizer)
    assert_allclose(model.predict(later_run.X), expected["predictions"])
    assert optimizer.state_dict()["t"].tolist() == [4, 4, 0, 0]  # the class's layer is new to it
    history = later_run.fit(later_run.build(0), 4, shutil.copy(later_run.FILE, tmp_path))
    assert_allclose(history.loss, expected["losses"])


def test_the_file_of_7845906_resumes_and_tells_another_model(tmp_path, monkeypatch):
    """That commit wrote it by `later_run.fit(build(), 2, file)`."""
    from . import later_run

    def build(seed=0, **others):
        model = later_run.build(seed)
        vars(model).update({"spare": nn.LeakyReLU(0.2)} | others)
        return model

    file = Path(__file__).with_name("7845906.safetensors")
    monkeypatch.setattr(later_run, "noise", np.random.default_rng(0))
    whole = later_run.fit(build(), 4, None)
    assert_allclose(later_run.fit(build(), 4, shutil.copy(file, tmp_path)).loss, whole.loss)
    nn.load(file, model := build(1))
    for others, message in (
        ({"spare": nn.ReLU()}, "is LeakyReLU, but here it is ReLU"),
        ({"spare": nn.LeakyReLU()}, "negative_slope is 0.2"),
        ({"config": SimpleNamespace(**vars(model.config) | {"f": "sin"})}, "config.f is a text"),
    ):
        with pytest.raises(ValueError, match=message):
            nn.load(file, build(**others))


def test_a_parameter_that_an_earlier_release_did_not_find_starts_afresh(tmp_path):
    model = nn.Linear(3, 2)
    nn.fit(model, X, Y, optimizer=(optimizer := nn.Adam(model.parameters())), jit=False)
    nn.save(tmp_path / "run", model, optimizer=optimizer)
    contents = checkpoint_file.read(tmp_path / "run")
    del contents.details["optimizer"]["parameters"]
    checkpoint_file.write(tmp_path / "run", contents)
    model.helper = SimpleNamespace(gain=nn.Parameter(1.0))
    with pytest.warns(UserWarning, match="helper.gain"):
        nn.load(tmp_path / "run", model, optimizer=(optimizer := nn.Adam(model.parameters())))
    assert optimizer.state_dict()["t"].tolist() == [1, 1, 0]


if __name__ == "__main__":
    Run().fit(epochs=60, checkpoint=sys.argv[1])
