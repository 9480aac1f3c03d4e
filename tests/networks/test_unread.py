"""A difference stops a load or a resumed run only if the model's own code can read it."""

import functools
import itertools
import logging
import operator
import time
from argparse import Namespace
from dataclasses import asdict, dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_equal

import nn

from .test_holdings import Helper, X, fit

pd = pytest.importorskip("pandas")
preprocessing = pytest.importorskip("sklearn.preprocessing")
Scaler = preprocessing.StandardScaler


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


class Net(nn.Module):
    def __init__(self, seed=0, **held):
        self.linear, self.args = nn.Linear(2, 1, seed=seed), Namespace(scale=2.0)
        vars(self).update(held)
        assert getattr(self, "kept", None) is not self  # a constructor's reading does not count

    def forward(self, x):
        return self.linear(x) * self.args.scale

    def keep(self, kept):
        self.eval().kept = kept


class Using(Net):
    def predict_raw(self, x):
        return self.predict(self.kept.transform(x))


PAIRS = {
    "a history": lambda: (fit(Net()), None),
    "a history or a list": lambda: (fit(Net()), []),
    "a frame or none": lambda: (pd.DataFrame(X), None),
    "frames": lambda: (pd.DataFrame(X), pd.DataFrame(X[:5])),
    "a scaler": lambda: (Scaler().fit(X), Scaler()),
    "functions": lambda: (print, logging.getLogger().info),
    "times": lambda: (time.gmtime(0), time.gmtime(1e9)),
    "iterators": lambda: (itertools.cycle([1]), itertools.cycle([2])),
    "paths": lambda: ("runs/old", "runs/new"),
    "a path or none": lambda: ("runs/old", None),
}


@pytest.mark.parametrize("make", PAIRS.values(), ids=PAIRS)
def test_what_no_method_reads_may_differ_and_stays(make, path):
    old, new = make()
    fit(model := Net(kept=old), checkpoint=path)
    for twin in (Net(1), Net(1, kept=new)):
        nn.load(path, twin)
        assert_equal(twin.predict(X), model.predict(X))
    assert twin.kept is new
    twin = Net(kept=new)
    assert fit(twin, epochs=3, checkpoint=path) == fit(Net(), epochs=3)
    assert twin.kept is new


def test_a_scaler_that_is_not_read_is_left_alone_by_every_resumed_run(path):
    for epochs in (1, 2, 3):
        fit(model := Net(kept=Scaler().fit(X + epochs)), epochs=epochs, checkpoint=path)
    assert_equal(model.kept.mean_, Scaler().fit(X + 3).mean_)


def test_of_the_options_only_those_that_are_read_count(path):
    fit(Net(args=Namespace(scale=2.0, resume=False, out="a")), checkpoint=path)
    args = Namespace(scale=2.0, resume=True, out="b")
    nn.load(path, Net(args=args))
    assert fit(Net(args=args), epochs=2, checkpoint=path) == fit(Net(), epochs=2)
    with pytest.raises(ValueError, match=r"model\.args\.scale is 2\.0, but here it is 3\.0"):
        nn.load(path, Net(args=Namespace(scale=3.0)))


@pytest.mark.parametrize(
    ("saved", "other", "message"),
    [
        (Scaler().fit(X), Scaler().fit(X + 1), "here it is a StandardScaler with checksum"),
        (Scaler().fit(X), Scaler(), "here it is a StandardScaler that is not fitted"),
        (Scaler().fit(X), None, "here it is missing"),
        (Helper(1.0), None, "numbers for kept.part, for which this model has no place"),
        (time.gmtime(0), time.gmtime(1e9), "numbers for kept.0, for which"),
    ],
)
def test_what_another_method_reads_is_compared(saved, other, message, path):
    nn.save(path, Using(kept=saved))
    with pytest.raises(ValueError, match=message):
        nn.load(path, Using(kept=other))


class Centred:
    def __init__(self, model):
        self.mean = model.kept.mean_


class Wrapped(preprocessing.FunctionTransformer):
    pass


@pytest.mark.parametrize(
    "method",
    [
        property(lambda self: self.kept),
        functools.cached_property(lambda self: self.kept),
        functools.cache(lambda self: self.kept),
        lambda self: getattr(self, "kept", None),
        lambda self, name: getattr(self, name),
        lambda self, name: getattr(functools.reduce(max, [self]), name),
        lambda self: vars(self)["kept"],
        lambda self: self.__dict__["kept"],
        lambda self: operator.attrgetter("kept")(self),
        lambda self: Centred(self),
    ],
)
def test_any_way_of_reading_counts(method, path):
    kind = type("Reader", (Net,), {"method": method})
    nn.save(path, kind(kept=Scaler().fit(X)))
    with pytest.raises(ValueError, match=r"model\.kept is a StandardScaler"):
        nn.load(path, kind(kept=Scaler().fit(X + 1)))


def test_a_helper_counts_under_its_unread_name_and_a_librarys_base_reads_all(path):
    def shared(k):
        helper = SimpleNamespace(transform=pd.Series([k]))
        return Using(unread=helper, kept=helper)

    def derived(k):
        wrapped = Wrapped([np.sin, np.cos][k])
        return nn.Sequential(lambda x: wrapped.transform(x))

    for build in (shared, derived):
        nn.save(path, build(0))
        with pytest.raises(ValueError, match="but here it is"):
            nn.load(path, build(1))


def test_a_getattr_on_a_library_reads_no_setting(path):
    class Named(Net):
        def forward(self, x):
            return getattr(np, self.config.act)(self.linear(x))

    def run(total, checkpoint):
        @dataclass
        class Config:
            act: str = "tanh"
            epochs: int = total

        return fit(Named(config=Config()), epochs=total, checkpoint=checkpoint)

    run(1, path)
    assert run(3, path) == run(3, None)


def test_text_comes_back_only_if_forward_can_read_it_and_numbers_always(path):
    class Named(Net):
        def forward(self, x):
            return getattr(np, self.act)(x)

        def report(self):
            return self.out

    nn.save(path, Named(act="sin", out="runs/old", best=0.5, table=X))
    nn.load(path, twin := Named(act="cos", out="runs/new", best=9.0, table=X[:2]))
    assert_equal((twin.act, twin.out, twin.best, twin.table), ("sin", "runs/new", 0.5, X))


def test_a_getattr_on_a_variable_of_the_users_reads_all_its_attributes(path):
    def build(shift):
        tools = SimpleNamespace(scaler=Scaler().fit(X + shift))

        class Picking(Net):
            def prepared(self, name, x):
                return getattr(tools, name).transform(x)

        return Picking(kept=tools)

    nn.save(path, build(0))
    nn.load(path, build(0))
    with pytest.raises(ValueError, match=r"model\.kept\.scaler is a StandardScaler"):
        nn.load(path, build(1))


@dataclass
class Settings:
    act: str = "sin"
    name: str = "first"


def applied(x, act, **rest):
    return getattr(np, act)(x)


def by_match(self, x):
    match self.kept:
        case Settings(act="sin"):
            return np.sin(x)
    return np.cos(x)


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: applied(x, **asdict(self.kept)),
        lambda self, x: applied(x, **vars(self.kept)),
        lambda self, x: np.sin(x) if asdict(self.kept)["act"] == "sin" else x,
        by_match,
    ],
)
def test_a_text_that_is_read_with_all_the_rest_is_compared(forward, path):
    kind = type("Reader", (Net,), {"forward": forward})
    nn.save(path, kind(kept=Settings()))
    with pytest.raises(ValueError, match=r"model\.kept\.act is a text"):
        nn.load(path, kind(kept=Settings(act="cos")))
    with pytest.raises(ValueError, match=r"model\.kept\.name is a text"):
        nn.load(path, kind(kept=Settings(name="second")))


@pytest.mark.parametrize(
    "make",
    [
        lambda k: preprocessing.Normalizer(["l2", "l1"][k]),
        lambda k: preprocessing.FunctionTransformer([np.log1p, np.sqrt][k]),
    ],
)
def test_a_transformer_with_no_arrays_is_compared_if_another_method_reads_it(make, path):
    nn.save(path, Using(kept=make(0), unread=make(0)))
    nn.load(path, Using(kept=make(0), unread=make(1)))
    with pytest.raises(ValueError, match=r"model\.kept\.(norm|func) is"):
        nn.load(path, Using(kept=make(1)))


@pytest.mark.filterwarnings("error::UserWarning")
def test_options_and_paths_that_another_method_reads_may_differ_but_not_a_callable(path):
    class Reporting(Net):
        def report(self):
            return self.kept.out, self.kept.epochs, self.log, self.folder, self.callback, self.start

    def build(k, **more):
        args, log = Namespace(out=f"run{k}", epochs=k), logging.getLogger(f"run{k}")
        return Reporting(kept=args, log=log, folder=path / str(k), start=pd.Timestamp(k), **more)

    nn.save(path, build(1, callback=type("Quiet", (), {"__call__": id})()))
    nn.load(path, build(2, callback=None))
    with pytest.raises(ValueError, match="callback is a Quiet, but here it is a Loud"):
        nn.load(path, build(2, callback=type("Loud", (), {"__call__": id})()))


def test_a_predict_of_the_users_counts_as_forward_does(path):
    class Logarithmic(Net):
        def predict(self, x):
            return np.exp(super().predict(x)) if self.target == "log" else super().predict(x)

    nn.save(path, model := Logarithmic(target="log"))
    nn.load(path, twin := Logarithmic(target="raw"))
    assert_equal(twin.predict(X), model.predict(X))


@pytest.mark.parametrize("fresh", [{}, {"kept": None}, {"kept": []}])
@pytest.mark.parametrize("reader", ["curve", "predict"])
def test_a_history_that_is_read_comes_back(fresh, reader, path):
    kind = type("Reader", (Net,), {reader: lambda self: (self.kept, self.stages)})
    history, stages = fit(Net(), epochs=3), [fit(Net(1)), fit(Net(2))]
    nn.save(path, kind(kept=history, stages=stages))
    nn.load(path, twin := kind(stages=[], **fresh))
    assert (twin.kept, twin.stages) == (history, stages)


def test_what_a_method_reads_only_after_it_has_set_it_may_be_missing(path):
    class Evaluating(Net):
        def evaluate(self, x):
            self.kept = pd.DataFrame(self.predict(x))
            return self.kept

    class Preparing(Net):
        def scaled(self, x, is_first):
            if is_first:
                self.kept = Scaler().fit(x)
            return self.kept.transform(x)

    nn.save(path, Evaluating(kept=pd.DataFrame(X)))
    nn.load(path, Evaluating())
    nn.save(path, Preparing(kept=Scaler().fit(X)))
    with pytest.raises(ValueError, match=r"model\.kept is a StandardScaler"):
        nn.load(path, Preparing())
