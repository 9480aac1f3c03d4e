"""Pickles that a release wrote load whole, and train on."""

import copy
import json
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import autograd_lite.numpy as anp
import nn
from autograd_lite.moved import MOVED
from autograd_lite.scipy import stats

from . import make_functions, make_pickles

FOLDER = Path(__file__).parent


class Unpickler(pickle.Unpickler):
    def find_class(self, module, name):
        """The user's own classes were in the script that wrote the file."""
        if module == "__main__":
            return getattr(make_pickles, name)
        return super().find_class(module, name)


@pytest.fixture(params=sorted(FOLDER.glob("*.pickle")), ids=lambda path: path.stem)
def path(request):
    return request.param


@pytest.fixture
def stored(path):
    with open(path, "rb") as file:
        return Unpickler(file).load()


@pytest.mark.parametrize("jit", [False, True])
def test_runs_train_on_to_the_numbers_of_the_release(stored, path, jit):
    expected = json.loads(path.with_suffix("").with_suffix(".json").read_text(encoding="utf-8"))
    assert stored["runs"].keys() == expected.keys()
    for name, run in stored["runs"].items():
        found = make_pickles.numbers_after_training(run, jit)
        # Attention's key bias has a gradient of 0, so it holds rounding errors alone.
        assert_allclose(found, expected[name], 1e-4 if name == "mlp" else 1e-9, 1e-15, err_msg=name)


def test_models_keep_their_modes_and_labels(stored):
    chain, table, mlp = (stored["runs"][name][0] for name in ("chain", "table", "mlp"))
    assert (chain.training, table.training, table[0].training) == (True, False, False)
    assert mlp.layers[0].weight.label == "W¹"


def test_leaves_keep_their_data_gradient_label_and_tracking(stored):
    value, tensor, parameter, number, constant = leaves = stored["leaves"]
    assert list(map(type, leaves)) == [ag.Value, ag.Tensor, nn.Parameter, ag.Value, ag.Tensor]
    assert [leaf.requires_grad for leaf in leaves] == [True, True, True, False, False]
    assert (value.label, tensor.label, parameter.dtype) == ("v", "t", "float32")
    assert (value.grad, tensor.grad.tolist(), parameter.grad.tolist()) == (6, [6, 6], [[9]])
    total = (value * tensor * parameter * number * constant).sum()
    total.backward()
    assert (total.item(), value.grad, constant.grad) == (108, 6 + 36, None)


def test_public_functions_and_classes_load_as_themselves(stored):
    assert {("autograd_lite", "relu"), ("nn", "cross_entropy")} <= stored["names"].keys()
    for (package, name), thing in stored["names"].items():
        assert thing is getattr(sys.modules[package], name), name


def test_results_and_compiled_functions_still_work(stored):
    assert stored["compiled"](2.0) == 8
    assert stored["history"].lr == [0.1, 0.05, 0.025]
    explanation, verdict = stored["explanation"], stored["verdict"]
    fresh = nn.explain(nn.MLP([2, 2, 1], seed=0), make_pickles.X[0], make_pickles.Y[0])
    assert explanation.check(deltas=[layer.delta for layer in fresh.layers])
    assert repr(explanation) == repr(fresh)
    assert (verdict.ok, verdict.layer) == (False, 2)


def test_scipys_functions_and_distributions_give_the_numbers_of_the_release():
    stored = pickle.loads((FOLDER / "functions/c15d31c.pickle").read_bytes())
    assert {"erf", "norm.cdf", "t.logpdf"} <= stored.keys()
    for name, (function, expected) in stored.items():
        found = make_functions.results(function)
        for count, numbers in expected.items():
            assert_allclose(found[count], numbers, atol=1e-15, err_msg=name)


def test_every_public_function_is_pickled_by_its_public_name():
    numpys = {name: getattr(anp, name) for name in ("zeros", "array", "asarray", "concat", "mean")}
    for name, function in (make_functions.functions() | numpys).items():
        text = pickle.dumps(function)
        assert pickle.loads(text) == function, name
        assert name == "Tensor.round" or not (b".functions" in text or b".distributions" in text)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_frozen_distribution_reads_its_own_parameters(copied):
    model = nn.Module()
    model.prior = stats.norm(0.0, scale=nn.Parameter(1.0))
    twin = copied(model)
    [scale] = twin.parameters()
    scale.data = 2.0
    assert_allclose(model.prior.pdf(0.0).item(), 2 * twin.prior.pdf(0.0).item())


def with_priors(mean, scale, threshold):
    model = nn.Linear(1, 1, seed=0)
    model.prior = stats.norm(mean, scale=scale)
    model.tail = stats.norm(nn.Parameter(threshold)).sf
    return model


def test_a_checkpoint_holds_the_parameters_of_frozen_distributions(tmp_path):
    """The release wrote its file from this model, with 3 and 2 as parameters."""
    nn.save(tmp_path / "plain", with_priors(3.0, 2.0, 5.0))
    nn.load(tmp_path / "plain", plain := with_priors(0.0, 1.0, 0.0))
    tracked = with_priors(nn.Parameter(0.0), nn.Parameter(1.0), 0.0)
    nn.load(FOLDER / "functions/c15d31c.safetensors", tracked)
    assert len(tracked.parameters()) == 5
    for model in (plain, tracked):
        with ag.no_grad():
            assert_allclose([model.prior.cdf(5.0), model.tail(5.0)], [0.8413447460685429, 0.5])


def run(program):
    subprocess.run([sys.executable, "-c", program], check=True, cwd=FOLDER.parents[1])


def test_subclasses_keep_their_class_and_attributes():
    with open(FOLDER / "c15d31c.protocol-5.pickle", "rb") as file:
        reader = Unpickler(file).load()["runs"]["reader"][0]
    weight, bias = reader.weight, reader.bias
    assert (type(weight), weight.label, weight.decays) == (make_pickles.Weight, "w", True)
    assert (type(bias), bias.value, bias.parents) == (make_pickles.Synapse, "mine", ["mum", "dad"])


def test_a_new_pickle_names_public_classes_and_functions_by_their_package():
    things = ag.Value(1.0), ag.Tensor([1.0]), nn.Sequential(nn.Linear(1, 1), ag.softplus)
    steps = pickletools.genops(pickle.dumps(things, 2))
    modules = {name.split()[0] for step, name, _ in steps if step.name == "GLOBAL"}
    assert {x for x in modules if x.startswith(("autograd_lite", "nn"))} == {"autograd_lite", "nn"}


def test_looking_over_the_loaded_modules_imports_nothing():
    run("""if True:
        import sys, nn
        before = dict(sys.modules)
        for module in before.values():
            getattr(module, "__file__", None), repr(module)
        assert not {name for name in sys.modules.keys() - before if name.startswith(("nn", "auto"))}
    """)


@pytest.mark.parametrize("name", MOVED)
def test_an_old_module_has_homes_that_exist_and_lacks_what_they_lack(name):
    with pytest.raises(AttributeError, match=f"{name}.* has no attribute 'nonsense'"):
        sys.modules[name].nonsense  # noqa: B018
