"""What `forward` hands to a library's function may be read there, in any part."""

import logging
import sys
from types import ModuleType, SimpleNamespace

import pytest

import nn

pytest.importorskip("scipy.optimize")

LIBRARY = """
import numpy as np

class Scaler:
    def __init__(self, mean):
        self.mean = np.full(2, mean)

def scaled(x=None, owner=None):
    return x - owner.scaler.mean
"""
PROGRAM = """
import copy, logging, pickle, scipy.optimize
import numpy as np, nn, library
from library import scaled

def through(x, thing):
    return scaled(x, thing)

def own(model, x, times=1):
    return model.fixed.transform(x) * model.helper.gain * times

class Trainer:
    def __init__(self, subject):
        self.subject = subject

    def scale(self, x):
        return scaled(x, self.subject)

class Report:
    def __init__(self, network):
        self.network = network

    def beside(self, other):
        return self.network.weight - other.weight

class Block(nn.Module):
    def forward(self, x, settings, is_scaled=False):
        return x * settings.gain

class Scaling(nn.Module):
    def forward(self, x, tool):
        return scaled(x, tool)

class Model(nn.Linear):
    @property
    def current(self):
        return self.helper

    def pick(self):
        return self.helper

    def {}(self, x, flag=None):
        {}
"""
HANDING = [
    "return scaled(x, self)",
    "return scaled(x, owner=self.helper)",
    "return scaled(*[x, self.helper])",
    "return scaled(x, **dict(owner=self.helper))",
    "return scaled(x if flag else 2 * x, None if flag else self.helper)",
    "return scaled(x, flag or self.helper)",
    "return library.clone([self])",
    "return self.function(x, self.helper)",
    "a, b = self.helper, x; return scaled(b, a)",
    "for i, each in enumerate(self.helpers): x = scaled(x, each)",
    "for each in self.table.values(): x = scaled(x, each)",
    "import library as late; return late.scaled(x, self.helper)",
    "return [scaled(x, each) for each in self.helpers]",
    "return sum(scaled(x, each) for each in self.helpers)",
    "return list(map(scaled, x, self.helpers))",
    "return scaled(x, self.helpers[0])",
    "return scaled(x, self.current)",
    "return scaled(x, self.pick())",
    "return scaled(x, getattr(self, 'helper', None))",
    "return scaled(x, copy.copy(self.helper))",
    "return (lambda: scaled(x, self))()",
    "return through(x, self.helper)",
    "return through(thing=self.helper, x=x)",
    "return Trainer(self.helper).scale(x)",
    "return Scaling()(x, self.helper)",
]
ORDINARY = [
    "return super().forward(x) + super(Model, self).forward(x) + nn.Linear.forward(self, x)",
    "return isinstance(self.helper, Trainer), len(self.helpers), type(self), hasattr(self, 'a')",
    "print(self, self.helper); logging.info('%s', self); self.log.info('%s', self.helper)",
    "flag.write(f'{self}' + '{}'.format(self.helper) + '%s' % self.helper + str(self))",
    "nn.save(flag, self); nn.fit(self, x, x, optimizer=nn.SGD(self.parameters(), 1)); return self",
    "pickle.dump(self, flag); return copy.deepcopy(self)",
    "return own(self, x) + own(self, x, times=2) + own(x=x, model=self)",
    "return Report(self).beside(self)",
    "return self.block(x, self.helper) + self.block(x, self.helper, is_scaled=True)",
    "h = self.helper; return self.fixed.transform(x * h.gain if h is not None else x)",
    "return library.clone(lambda t: self(t) * self.helper.gain)",
    "for i, each in enumerate(self.helpers): x = self.fixed.transform(x * each.gain * np.sqrt(i))",
    "with self.helper as h, np.errstate(all='ignore'): return self.fixed.transform(self(x))",
    "return scaled(super().forward(x) * self.helper.gain + self.block(x) + self.values)",
    "return scipy.optimize.minimize(own, x, args=(self, self.helper))",
    "for each in flag: each.on_epoch_end(self)",
    "return list(map(self, x))",
    "logging.getLogger(__name__).info('%s', self.helper)",
]


@pytest.fixture
def build(monkeypatch):
    library = ModuleType("library")
    library.__file__ = "site-packages/library.py"
    exec(LIBRARY, vars(library))
    monkeypatch.setitem(sys.modules, "library", library)

    def build(line, mean=0, unread=0, text="a", method="forward"):
        exec(PROGRAM.format(method, line), script := {"__name__": "script"})
        helper = SimpleNamespace(scaler=library.Scaler(mean), gain=2.0, text=text)
        model = script["Model"](2, 2)
        model.helper, model.helpers, model.table = helper, [helper], {"first": helper}
        model.fixed, model.unread = library.Scaler(0), library.Scaler(unread)
        model.function, model.block = library.scaled, script["Block"]()
        model.log = logging.getLogger("training")
        return model

    return build


@pytest.mark.parametrize("line", HANDING)
def test_all_that_is_handed_over_counts_as_read(line, build, tmp_path):
    nn.save(tmp_path / "model", build(line))
    nn.load(tmp_path / "model", build(line))
    with pytest.raises(ValueError, match=r"\.scaler is a Scaler"):
        nn.load(tmp_path / "model", build(line, mean=1))


@pytest.mark.parametrize("line", ORDINARY)
def test_a_call_that_can_be_followed_reads_only_what_it_names(line, build, tmp_path):
    nn.save(tmp_path / "model", build(line))
    nn.load(tmp_path / "model", build(line, mean=1, unread=1))


@pytest.mark.parametrize("line", ["library.dump(self, flag)", "library.log(self.helper)"])
def test_what_another_method_hands_over_may_differ(line, build, tmp_path):
    nn.save(tmp_path / "model", build(line, method="export"))
    nn.load(tmp_path / "model", build(line, mean=1, unread=1, text="b", method="export"))


def test_a_helpers_text_is_compared_if_forward_hands_it_over_and_the_rest_is_not(build, tmp_path):
    line = "return scaled(x, self.helper)"
    nn.save(tmp_path / "model", build(line))
    nn.load(tmp_path / "model", build(line, unread=1))
    with pytest.raises(ValueError, match=r"model\.helper\.text is a text"):
        nn.load(tmp_path / "model", build(line, text="b"))
