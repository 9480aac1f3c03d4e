"""Optimizers, their groups and their schedulers, against PyTorch's and across a checkpoint."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import autograd_lite as ag
import nn

from .test_optimizers import RMSProp, rates, stepper
from .test_whole_state import X, Y

# An optimizer, its settings, and those of its second group.
OPTIMIZERS = [
    ("SGD", {"weight_decay": 0.3}, {"momentum": 0.9, "weight_decay": 0.0}),
    ("Adam", {}, {"betas": (0.5, 0.9), "weight_decay": 0.3}),
    ("AdamW", {}, {"weight_decay": 0.5}),
    ("RMSprop", {"weight_decay": 0.1}, {"alpha": 0.9, "momentum": 0.5}),
    ("RMSprop", {"centered": True}, {"momentum": 0.5, "eps": 0.01}),
    ("Adadelta", {}, {"rho": 0.5, "weight_decay": 0.1}),
]
SCHEDULERS = [
    ("StepLR", (2,), {"gamma": 0.5}),
    ("ExponentialLR", (0.9,), {}),
    ("LambdaLR", (lambda t: (t + 1) / 4,), {}),
    ("LambdaLR", ([lambda t: 0.9**t, lambda t: t],), {}),
    ("CosineAnnealingLR", (8,), {"eta_min": 0.01}),
    ("ReduceLROnPlateau", ("min",), {"patience": 0, "threshold": 0.2, "min_lr": 2e-3}),
    ("ReduceLROnPlateau", ("max",), {"patience": 1, "threshold": 0.5, "threshold_mode": "abs"}),
]


def grouped(kit, name, leaves, settings=(), own=()):
    groups = [{"params": leaves[:1]}, {"params": leaves[1:], "lr": 0.02, **dict(own)}]
    return getattr(kit, name)(groups, 0.1, **dict(settings))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("how", ["eager", "native"])
@pytest.mark.parametrize(("name", "settings", "own"), OPTIMIZERS)
def test_groups_step_as_pytorchs_do_also_after_a_change(name, settings, own, how, torch):
    starts, results = ([1.0, -2.0], [0.5], [3.0, 0.1]), []
    for kit, leaves, way in (
        (nn, list(map(nn.Parameter, starts)), how),
        (torch.optim, [torch.tensor(x, dtype=float, requires_grad=True) for x in starts], "eager"),
    ):
        optimizer = grouped(kit, name, leaves, settings, own)
        step = stepper(lambda leaves=leaves: sum(x.sin().sum() for x in leaves), optimizer, way)
        for i in range(12):
            if i == 6:
                optimizer.param_groups[0]["lr"] *= 0.5
                optimizer.param_groups[1]["weight_decay"] = 0.2
            step()
        results.append(np.concatenate([x.data for x in leaves]))
    assert_allclose(*results, rtol=1e-10)


@pytest.mark.parametrize("name", ["RMSprop", "Adadelta"])
def test_the_defaults_are_pytorchs(name, torch):
    ours = getattr(nn, name)([ag.Value(1.0)]).param_groups[0]
    theirs = getattr(torch.optim, name)([torch.ones(1)]).param_groups[0]
    assert len(ours) > 4 and all(ours[key] == theirs[key] for key in ours.keys() - {"params"})


@pytest.mark.filterwarnings("ignore:Detected call of")
@pytest.mark.parametrize(("name", "args", "options"), SCHEDULERS)
def test_each_groups_rate_follows_pytorchs_schedule(name, args, options, torch):
    def schedule(kit, home, leaves):
        optimizer, found = grouped(kit, "SGD", leaves), []
        scheduler = getattr(home, name)(optimizer, *args, **options)
        for metric in (4.0, 3.5, 2.0, 4.4, 1.9, 6.0, 6.1, 6.2):
            found.append([group["lr"] for group in optimizer.param_groups])
            scheduler.step(*[metric] * ("Plateau" in name))
        return found

    ours = schedule(nn, nn, [ag.Value(0.0), ag.Value(0.0)])
    assert_allclose(ours, schedule(torch.optim, torch.optim.lr_scheduler, list(torch.ones(2, 1))))


@pytest.mark.parametrize(
    ("optimizer", "scheduler"), list(zip(OPTIMIZERS, SCHEDULERS, strict=False))
)
def test_a_run_with_groups_resumes_bit_for_bit(optimizer, scheduler, tmp_path):
    def run(epochs, checkpoint):
        model = nn.Linear(2, 1, seed=0)
        stepping = grouped(nn, optimizer[0], model.parameters(), *optimizer[1:])
        schedule = getattr(nn, scheduler[0])(stepping, *scheduler[1], **scheduler[2])
        options = {"optimizer": stepping, "scheduler": schedule, "checkpoint": checkpoint}
        history = nn.fit(model, X, Y, epochs=epochs, batch_size=4, seed=0, jit=False, **options)
        return history.loss, model.state_dict(), stepping.state_dict(), schedule.state_dict()

    run(3, tmp_path / "run")
    assert_equal(run(6, tmp_path / "run"), run(6, None))


def test_a_users_optimizer_and_scheduler_get_groups_too():
    class Counting(nn.Scheduler):
        def next_lr(self, metric):
            self.seen.append(metric)
            return self.initial_lr / (1 + len(self.seen))

    a, b = ag.Value(0.0), ag.Value(0.0)
    optimizer = RMSProp([{"params": a, "alpha": 0.75}, {"params": [b], "lr": 0.3}], 0.6)
    (a + b).backward()
    optimizer.step()
    assert_allclose([a.data, b.data], [-0.6 / 0.5, -0.3 / 0.1], rtol=1e-6)
    (scheduler := Counting(optimizer)).seen = []
    rates(scheduler, [5.0, 6.0])
    assert_allclose([group["lr"] for group in optimizer.param_groups], [0.2, 0.1])


@pytest.mark.parametrize(("name", "args", "options"), SCHEDULERS[:3])
def test_a_scheduler_steps_inside_a_compiled_function(name, args, options):
    def schedule(way):
        scheduler = getattr(nn, name)(
            grouped(nn, "SGD", [ag.Value(0), ag.Value(0)]), *args, **options
        )
        step = way(lambda: scheduler.step())
        return [step() or scheduler.optimizer.param_groups[1]["lr"] for _ in range(6)]

    assert_allclose(schedule(lambda f: ag.jit(f, backend="numpy")), schedule(lambda f: f))


def test_a_threshold_is_a_share_of_the_size_of_a_negative_best():
    plateau = nn.ReduceLROnPlateau(nn.SGD([ag.Value(0)], 1.0), patience=0, threshold=0.1)
    assert rates(plateau, [-2, -2.1, -3]) == [1, 0.1, 0.1]


def test_fit_gives_the_accuracy_to_a_scheduler_that_maximises():
    model, labels = nn.Linear(2, 2, seed=0), (Y[:, 0] > 0).astype(int)
    plateau = nn.ReduceLROnPlateau(optimizer := nn.SGD(model.parameters(), 0.1), "max")
    options = {"optimizer": optimizer, "scheduler": plateau, "loss": nn.cross_entropy, "jit": False}
    history = nn.fit(model, X, labels, validation=(X, labels), epochs=3, **options)
    assert plateau.best == max(history.val_accuracy)
    with pytest.raises(ValueError, match="validation accuracy"):
        nn.fit(model, X, labels, **options)


A, B = ag.Value(0.0), ag.Value(1.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.SGD([{"params": [A], "momentun": 0.9}], 0.1), "'momentun'.* momentum"),
        (lambda: nn.SGD([{"params": [A], "momentum": 1}], 0.1), "below 1"),
        (lambda: nn.SGD([{"params": [A], "lr": -1}], 0.1), "not negative"),
        (lambda: nn.SGD([{"params": [A]}, {"params": [B, A]}], 0.1), "group 0 and in group 1"),
        (lambda: nn.SGD([{"params": [A]}, B], 0.1), "item 1 is no group"),
        (lambda: setattr(grouped(nn, "SGD", [A, B]), "lr", 0.5), "param_groups"),
        (lambda: nn.LambdaLR(grouped(nn, "SGD", [A, B]), [abs]), "a list of 2"),
        (
            lambda: grouped(nn, "SGD", [A, B]).load_state_dict(
                grouped(nn, "SGD", [B, A]).state_dict()
            ),
            "other groups",
        ),
    ],
)
def test_bad_groups_name_the_cause(call, message):
    with pytest.raises((ValueError, TypeError, AttributeError), match=message):
        call()


@pytest.mark.parametrize("start", [0, 1])
def test_a_cosine_after_a_warm_up_starts_from_the_whole_rate(start):
    groups = [{"params": [nn.Parameter([1.0])], "lr": lr} for lr in (1.0, 2.0)]
    optimizer = nn.SGD(groups, 1.0)
    warm_up = nn.LambdaLR(optimizer, lambda t: min(1, (t + start) / 4))
    cosine = nn.CosineAnnealingLR(optimizer, 2)
    for _ in range(4):
        warm_up.step()
    cosine.step()
    assert cosine.get_last_lr() == pytest.approx([0.5, 1.0])


def test_a_scheduler_that_is_made_later_starts_from_the_rate_then():
    optimizer = nn.SGD([nn.Parameter([1.0])], 1.0)
    nn.LambdaLR(optimizer, lambda t: 0.5).step()
    nn.CosineAnnealingLR(optimizer, 2).step()
    assert optimizer.lr == pytest.approx(0.25)
