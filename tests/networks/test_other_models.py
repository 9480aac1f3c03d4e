"""What `forward` reads is restored or compared, and what bears on no prediction may differ."""

import datetime
import io
import logging
import operator
import os
import queue
import re
import subprocess
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from tqdm import tqdm

import autograd_lite as ag
import nn

from .test_whole_state import X

pd = pytest.importorskip("pandas")
stats = pytest.importorskip("scipy.stats")
interpolate = pytest.importorskip("scipy.interpolate")
spatial = pytest.importorskip("scipy.spatial")
preprocessing = pytest.importorskip("sklearn.preprocessing")
text = pytest.importorskip("sklearn.feature_extraction.text")
neighbors = pytest.importorskip("sklearn.neighbors")


class Reading(nn.Module):
    def __init__(self, kept):
        self.kept = kept

    def forward(self, x):
        return self.kept, self.kept.act


class Bell:
    pass


class Cauchy:
    pass


# Each gives one of two things that differ.
PAIRS = {
    "a helper's function": lambda k: SimpleNamespace(act=[ag.relu, ag.tanh][k]),
    "a function or none": lambda k: [ag.relu, None][k],
    "a lambda": lambda k: [lambda x: x + 1, lambda x: x - 1][k],
    "a mapped lambda": lambda k: ag.vmap([lambda x: x.sum(), lambda x: x.max()][k]),
    "a helper's class": lambda k: [Bell, Cauchy][k](),
    "an index": lambda k: pd.Index(["cat", "dog"][:: 1 - 2 * k]),
    "labels": lambda k: pd.Series([1.0, 2.0], ["a", "b"][:: 1 - 2 * k]),
    "columns": lambda k: pd.DataFrame(X, columns=["a", "b"][:: 1 - 2 * k]),
    "categories": lambda k: pd.Categorical(["a"], ["a", "b"][:: 1 - 2 * k]),
    "a timestamp": lambda k: pd.Timestamp(2020, 1, 1 + k),
    "a distribution": lambda k: [stats.norm, stats.laplace][k](),
    "a scaler": lambda k: preprocessing.StandardScaler(with_mean=bool(k)).fit(X),
    "a degree": lambda k: preprocessing.PolynomialFeatures(k + 1).fit(X),
    "neighbours": lambda k: neighbors.KNeighborsRegressor(2).fit(X, X[:, k]),
    "a tree": lambda k: spatial.cKDTree(X + k),
    "a kind": lambda k: interpolate.interp1d([0, 1], [0, 1], ["previous", "linear"][k]),
    "a spline": lambda k: interpolate.UnivariateSpline(range(6), X[:6, k]),
    "words": lambda k: text.TfidfVectorizer().fit([["a cat", "a dog"][k]]),
    "a mask": lambda k: np.ma.array([1.0, 2.0], mask=[k, 1 - k]),
    "bytes": lambda k: bytes([k]),
    "a getter": operator.itemgetter,
    "a pattern": lambda k: re.compile("ab"[k]),
}


@pytest.mark.parametrize("make", PAIRS.values(), ids=PAIRS)
@pytest.mark.parametrize("saved", [0, 1])
def test_another_object_is_refused(make, saved, tmp_path):
    nn.save(tmp_path / "model", Reading(make(saved)))
    with pytest.raises(ValueError, match=r"In it, model\.kept.*weights_only"):
        nn.load(tmp_path / "model", Reading(make(1 - saved)))


def every_kind():
    return Reading([make(1) for make in PAIRS.values()] + [lambda x: x in {"a", "b", "c"}])


def test_the_same_objects_load_in_another_process_and_after_they_have_been_used(tmp_path):
    kept = dict(zip(PAIRS, (model := every_kind()).kept, strict=False))
    kept["an index"].get_loc("dog"), kept["labels"]["a"], kept["a distribution"].rvs()
    kept["neighbours"].predict(X), kept["a distribution"].ppf(0.3), kept["a tree"].query(X)
    nn.save(tmp_path / "model", model)
    program = f"import sys, nn, {__name__} as t; nn.load(sys.argv[1], t.every_kind())"
    command = [sys.executable, "-c", program, tmp_path / "model"]
    variables = os.environ | {"PYTHONHASHSEED": "1"}
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2], env=variables)


def test_what_bears_on_no_prediction_may_differ(tmp_path):
    def build(k):
        (waiting := queue.Queue(k)).put(k)
        services = [logging.getLogger(f"run{k}"), Path(f"run{k}"), io.StringIO("a" * k), waiting]
        services += [tqdm(total=k, disable=True), uuid.UUID(int=k), stats.qmc.Sobol(2, seed=k)]
        model = Reading([*services, preprocessing.OneHotEncoder(), [None, services[0]][k - 1]])
        model.unread = [Bell, Cauchy][k - 1](), bytes(k), pd.Timestamp(k)
        return model

    nn.save(tmp_path / "model", build(1))
    nn.load(tmp_path / "model", build(2))


def test_dates_and_times_come_back(tmp_path):
    def build(k):
        moment = datetime.datetime(2020, 1, k, microsecond=k, tzinfo=datetime.UTC)
        return Reading([moment, moment.replace(tzinfo=None), moment.date(), datetime.timedelta(k)])

    nn.save(tmp_path / "model", build(1))
    nn.load(tmp_path / "model", twin := build(2))
    assert twin.kept == build(1).kept
