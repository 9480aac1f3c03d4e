"""What a function holds but does not use leaves it compiled, and what it uses is never stale."""

import datetime
import os
import sys
import time
import types
import warnings
from pathlib import Path

import numpy as np
import pytest

import autograd_lite as ag
import nn

VALUES = [Path("runs"), datetime.datetime(2020, 1, 2), datetime.timedelta(1), time.gmtime(0)]


def is_traced(f):
    """Whether `vmap` runs `f` on stand-ins, which refuse a branch."""
    try:
        ag.vmap(lambda x: f(x) if x > 0 else x)(np.ones(2))
    except ag.JitError:
        return True
    return False


def follows(f, change):
    """Whether `jit` gives what `f` gives, before and after a change that matters."""
    compiled = ag.jit(f)
    with warnings.catch_warnings(action="ignore"):
        before = compiled(1.0), f(1.0)
        change()
        return before[0] == before[1] != f(1.0) == compiled(1.0)


@pytest.mark.parametrize("unread", [*VALUES, time.time, os.environ], ids=type)
def test_an_item_that_no_key_names_is_no_obstacle(unread, jit):
    class Net(nn.Module):
        def forward(self, x):
            return x * self.settings["k"] * settings.get("k", 1.0)

    net = Net()
    net.settings = settings = {"k": 2.0, "unread": unread}
    f = jit(lambda x: net(x))
    assert [f(1.0), settings.update(k=3.0), f(1.0)] == [4, None, 9]
    assert is_traced(net)


@pytest.mark.parametrize(
    "read",
    [
        "d['clock']()",
        "d.get('clock')()",
        "d['clo' + rest]()",
        "d.get('none', d)['clock']()",
        "[*d.values()][1]()",
        "(lambda e: e['clo' + rest])(d)()",
        "(d if rest else d['k'])['clo' + rest]()",
        "next(map(d.get, ['clock']))()",
        "nest[0]['clo' + rest]()",
        "box.d['k'] * getattr(box, 'd')['clo' + rest]()",
        "box.d['k'] * vars(box)['d']['clo' + rest]()",
        "box.d['k'] * other()",
        "locals()['d']['clo' + rest]()",
    ],
)
def test_any_other_use_of_a_dict_meets_all_its_items(read):
    text = f"""
class Box: pass
def make(d):
    box, nest, rest = Box(), [d], "ck"
    box.d, other = d, lambda: box.d["clo" + rest]()
    return lambda x: x * d["k"] * {read}
"""
    exec(text, scope := {})
    f = scope["make"]({"k": 1.0, "clock": time.time})
    with pytest.raises(ag.JitError, match="cannot watch"):
        ag.jit(f, backend="numpy")(1.0)
    assert not is_traced(f)


@pytest.mark.parametrize("value", VALUES, ids=type)
def test_paths_dates_and_times_are_values(value, jit):
    settings = [2.0, value]
    assert jit(lambda x: x * settings[0])(1.0) == 2
    assert is_traced(lambda x: x * settings[0])


def test_another_date_or_time_is_seen():
    held = [datetime.date(2020, 1, 2), time.gmtime(0)]
    assert follows(lambda x: x * held[0].day, lambda: held.__setitem__(0, datetime.date.max))
    assert follows(lambda x: x * held[1].tm_sec, lambda: held.__setitem__(1, time.gmtime(5)))


@pytest.mark.parametrize("name", ["", "exists"])
def test_a_path_that_is_asked_about_the_disk_is_asked_in_every_call(name, tmp_path):
    file = tmp_path / "flag"
    f = (lambda x: x * getattr(file, name)()) if name else lambda x: x * (file / ".").exists()
    assert follows(f, file.touch)


def test_a_name_that_is_picked_from_a_module_opens_no_other_object(jit):
    settings = types.SimpleNamespace(act="square", clock=time.time)
    f = jit(lambda x: getattr(np, settings.act)(x))
    assert [f(4.0), setattr(settings, "act", "sqrt"), f(4.0)] == [16, None, 2]


def test_what_a_computed_name_picks_is_guarded():
    module, box, name = types.ModuleType("module"), types.SimpleNamespace(k=1.0), "k"
    module.k = 1.0

    def shadowing(x):
        return (lambda np: (lambda: x * getattr(np, name))())(box) * np.ones(())

    assert follows(lambda x: x * getattr(module, name), lambda: setattr(module, name, 2.0))
    assert follows(lambda x: x * getattr(box, name), lambda: setattr(box, name, 2.0))
    assert follows(shadowing, lambda: setattr(box, name, 3.0))


@pytest.mark.parametrize("variables", ["vars(module)", "module.__dict__"])
def test_a_module_may_be_read_through_its_dict(variables):
    module = types.ModuleType("module")
    module.k, module.rng = 2.0, np.random.default_rng(0)
    f = eval(f"lambda x: x * {variables}.get('k', 1.0)", {"module": module})
    assert follows(f, lambda: setattr(module, "k", 3.0))
    noisy = eval(f"lambda x: x * {variables}['rng'].random()", {"module": module})
    assert ag.vmap(noisy)(np.ones(3)).tolist() == np.random.default_rng(0).random(3).tolist()


def test_lines_that_only_validate_are_compiled(jit):
    def f(x):
        if np.ndim(x):
            sys.exit("bad")
        np.testing.assert_equal(np.shape(x), ())
        return 1 / x

    assert jit(f)(2.0) == 0.5
    with pytest.raises(SystemExit):
        jit(f)(np.ones(2))


def test_a_handler_is_run_whether_it_goes_on_or_raises():
    def renaming(x):
        try:
            return 1 / x
        except ZeroDivisionError:
            raise KeyError from None

    def outer(x):
        try:
            return renaming(x)
        except KeyError:
            return 7.0

    def sometimes(x, is_strict=False):
        try:
            return 1 / x
        except ZeroDivisionError:
            if is_strict:
                raise
        return 7.0

    def nested(x):
        try:
            return 1 / x
        except ZeroDivisionError:
            try:
                raise
            except ArithmeticError:
                return 7.0

    def yielding(x):
        try:
            yield 1 / x
        except ZeroDivisionError:
            yield 7.0
            raise

    def stopping(x):
        try:
            return 1 / x
        except ZeroDivisionError:
            raise StopIteration from None

    firsts = lambda x: next(yielding(x)), lambda x: next(map(stopping, [x]), 7.0)
    for f in map(ag.jit, (outer, sometimes, nested, *firsts)):
        with pytest.warns(UserWarning, match="eagerly"):
            assert [f(1.0), f(0.0)] == [1, 7]
    with pytest.warns(UserWarning, match="eagerly"), pytest.raises(KeyError):
        ag.jit(renaming)(0.0)


def test_a_long_python_loop_names_its_cause_once():
    rng, log, xs = np.random.default_rng(0), [], np.ones(1000)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            ag.vmap(lambda x: x * time.time())(xs)
            ag.scan(lambda c, x: (c, time.time()), 0.0, xs)
        ag.vmap(lambda x: x + time.time())(xs[:10])
        ag.vmap(lambda x: x + rng.normal())(xs)
        ag.vmap(lambda x: log.append(x) or x)(xs)
    assert [str(x.message).split()[0] for x in caught] == ["vmap", "scan"]
    assert all("watch time.time" in str(x.message) and x.filename == __file__ for x in caught)
