"""Weights as PyTorch's tools really write them, and ours as PyTorch can read them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import nn

torch = pytest.importorskip("torch")
files = pytest.importorskip("safetensors.torch")
TOKENS = np.array([0, 3, 1])


def network(kit, tied=True):
    layers = kit.Embedding(4, 2), kit.BatchNorm1d(2), kit.Linear(2, 4)
    if tied:
        layers[2].weight = layers[0].weight
    return kit.Sequential(*layers).eval()


def assert_same(ours, theirs):
    assert_allclose(ours.predict(TOKENS), theirs.double()(torch.tensor(TOKENS)).detach(), atol=1e-6)


@pytest.mark.parametrize("tied", [True, False])
def test_a_tied_weight_that_was_written_once_loads(tied, tmp_path):
    files.save_model(theirs := network(torch.nn), tmp_path / "theirs")
    nn.load(tmp_path / "theirs", ours := network(nn, tied))
    assert_same(ours, theirs)


def without_counter(model):
    return {key: x for key, x in model.state_dict().items() if "num_batches" not in key}


@pytest.mark.parametrize(
    "state_of",
    [
        lambda model: model.bfloat16().state_dict(),
        lambda model: model.state_dict(keep_vars=True),
        lambda model: dict(model.named_parameters()) | dict(model.named_buffers()),
        lambda model: torch.nn.DataParallel(model).state_dict(),
        lambda model: {f"_orig_mod.{key}": x for key, x in model.state_dict().items()},
        lambda model: {k.replace(".", "._orig_mod."): x for k, x in model.state_dict().items()},
        lambda model: {key: np.ascontiguousarray(x) for key, x in model.state_dict().items()},
        without_counter,
    ],
)
def test_a_state_loads_however_it_was_taken(state_of):
    (ours := network(nn)).load_state_dict(state_of(theirs := network(torch.nn)))
    assert_same(ours, theirs)


def test_a_wrappers_name_may_be_a_real_one_and_a_missing_weight_is_still_refused():
    model = nn.Linear(1, 1, bias=False)
    model.module = nn.Linear(1, 1, bias=False)
    model.load_state_dict(state := {"weight": [[1.0]], "module.weight": [[2.0]]})
    assert_equal(model.state_dict(), state)
    with pytest.raises(ValueError, match="lacks weight"):
        model.load_state_dict({"module.weight": [[2.0]]})


def test_plain_arrays_do_not_disturb_a_strict_load(tmp_path):
    ours, theirs = nn.Linear(2, 1), torch.nn.Linear(2, 1)
    ours.mask, ours.scale = np.ones(2), 3.0
    nn.save(tmp_path / "ours", ours)
    theirs.load_state_dict(files.load_file(tmp_path / "ours"))
    assert_allclose(theirs.weight.detach(), ours.weight.data, rtol=1e-6)


def test_the_manuals_way_gives_pytorch_a_file_that_has_an_optimizer(tmp_path):
    ours, theirs = network(nn), network(torch.nn)
    nn.save(tmp_path / "ours", ours, optimizer=nn.Adam(ours.parameters()))
    arrays = files.load_file(tmp_path / "ours")
    theirs.load_state_dict({k.replace("layers.", ""): x for k, x in arrays.items() if "/" not in k})
    assert_same(ours, theirs)
