import contextlib
import functools
import gc
import itertools
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as ag
import nn

every_way = pytest.mark.parametrize("how", ["eager", "numpy", "native"])


class RMSProp(nn.Optimizer):
    def __init__(self, params, lr, *, alpha=0.99):
        super().__init__(params, lr)
        self.alpha = alpha

    def init_state(self, theta):
        return (np.zeros_like(theta),)

    def update(self, theta, grad, s):
        s = self.alpha * s + (1 - self.alpha) * grad**2
        return theta - self.lr * grad / (np.sqrt(s) + 1e-8), s


class QuickRMSProp(RMSProp):
    elementwise = True


def stepper(loss, optimizer, how="eager"):
    def step():
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step if how == "eager" else ag.jit(step, backend=how)


X, Y = np.random.default_rng(0).normal(size=(3, 2)), np.random.default_rng(1).random((3, 2))


@functools.cache
def after_pytorchs_steps(name, **options):
    torch = pytest.importorskip("torch")
    start = nn.MLP([2, 3, 2], seed=0).state_dict().values()
    params = w, b, v, c = [torch.tensor(p, requires_grad=True) for p in start]
    x, y = torch.tensor(X), torch.tensor(Y)

    def loss():
        return ((((x @ w.T + b).sigmoid() @ v.T + c).sigmoid() - y) ** 2).mean()

    step = stepper(loss, getattr(torch.optim, name)(params, 0.003, **options))
    for _ in range(100):
        step()
    return [p.detach().numpy() for p in params]


@every_way
@pytest.mark.parametrize("kind", [nn.MLP, nn.ScalarMLP])
@pytest.mark.parametrize(
    ("ours", "name", "options"),
    [
        (nn.SGD, "SGD", {}),
        (nn.SGD, "SGD", {"momentum": 0.9}),
        (nn.Adam, "Adam", {"betas": (0.8, 0.99), "eps": 1e-6}),
        (nn.AdamW, "AdamW", {"weight_decay": 0.1}),
        (RMSProp, "RMSprop", {}),
    ],
)
def test_a_hundred_steps_match_pytorch(ours, name, options, kind, how):
    model = kind([2, 3, 2], seed=0)
    optimizer = ours(model.parameters(), 0.003, **options)
    step = stepper(lambda: nn.mse_loss(model(X), Y), optimizer, how)
    for _ in range(100):
        step()
    theirs = after_pytorchs_steps(name, **options)
    for found, expected in zip(model.state_dict().values(), theirs, strict=True):
        assert_allclose(found, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("kind", [nn.SGD, nn.AdamW, QuickRMSProp])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_regrouped_steps_equal_the_plain_formula_and_leave_held_arrays_alone(kind, dtype):
    class Plain(kind):
        def update(self, *args):
            return super().update(*args)

    def run(kind):
        rng, held = np.random.default_rng(0), []
        shapes = [(), (0,), (3,), (2, 5), (211, 307)]
        params = [nn.Parameter(rng.normal(size=shape), dtype=dtype) for shape in shapes]
        optimizer = kind(params := [*params, ag.Value(1.0)], 0.1)
        for i in range(6):
            for p in params[i % 2 * 3 :]:
                p.grad = rng.normal(size=p.shape)
            optimizer.step()
            optimizer.zero_grad()
            held += [p.data for p in params] + [params[4].data[0]] if i % 3 else []
        return held, optimizer.state_dict()

    (found, state), (expected, plain_state) = run(kind), run(Plain)
    for a, b in zip([*found, *state.values()], [*expected, *plain_state.values()], strict=True):
        assert_allclose(a, b, rtol=1e-6 if np.ndim(a) == 0 else 0, strict=True)


def path(energy, start, make, steps):
    theta = ag.Tensor(start, requires_grad=True)
    step = stepper(lambda: energy(theta), make([theta]))
    return np.array([theta.data.copy() for _ in range(steps) if not step()])


def on_parabola(start, lr, steps=8):
    return path(lambda theta: theta**2 + 0.5, start, lambda p: nn.SGD(p, lr), steps)


@every_way
@pytest.mark.parametrize("size", [2, 5000])
@pytest.mark.parametrize(
    ("make", "normal"),
    [
        (lambda params: nn.SGD(params, 1.0, momentum=0.5), [-2.0]),
        (lambda params: nn.Adam(params, betas=(0.5, 0.5)), [1.0, 2.0]),
    ],
)
def test_only_subnormal_moments_become_zero(make, normal, size, how):
    w = nn.Parameter(np.zeros(size), dtype=np.float32)
    slopes, optimizer = np.resize(np.float32([1e-40, 2.0]), size), make([w])
    stepper(lambda: (w * slopes).sum(), optimizer, how)()
    for i, moment in enumerate(normal):
        assert optimizer.state_dict()[f"state.0.{i}"].tolist() == [0.0, moment] * (size // 2)


@every_way
@pytest.mark.parametrize("kind", [nn.Adam, nn.AdamW])
@pytest.mark.parametrize("eps", [0.0, 0.01, 100.0])
@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e-18), (np.float64, 1e-153)])
def test_adam_takes_the_same_steps_when_gradient_and_eps_shrink_alike(dtype, scale, eps, kind, how):
    def run(slope):
        w = nn.Parameter(np.zeros(3), dtype=dtype)
        step = stepper(lambda: (w * slope).sum(), kind([w], eps=eps * slope), how)
        for _ in range(30):
            step()
        return w.data

    assert_allclose(run(scale), run(1.0), rtol=1e-4)


@every_way
def test_adam_without_eps_comes_to_rest_when_the_gradient_stays_zero(how):
    w, slope = nn.Parameter(np.zeros(3), dtype=np.float32), ag.Value(1.0)
    step = stepper(lambda: (w * slope).sum(), nn.Adam([w], 1.0, betas=(0.1, 0.6), eps=0), how)
    step()
    slope.data = 0.0
    for _ in range(300):
        step()
    t = np.arange(1, 302)
    m, s = 0.9 * 0.1 ** (t - 1) / (1 - 0.1**t), 0.4 * 0.6 ** (t - 1) / (1 - 0.6**t)
    assert_allclose(w.data, -np.sum(m / np.sqrt(s)), rtol=1e-6)


def test_step_sizes_on_the_parabola():
    assert_allclose(on_parabola(3.0, 0.1), 3 * 0.8 ** np.arange(1, 9))
    assert on_parabola(3.0, 0.5, 1) == 0
    assert on_parabola(1.0, 1.0).tolist() == [-1, 1] * 4
    assert_allclose(on_parabola(3.0, 0.05) ** 2, on_parabola(3.0, 0.95) ** 2)
    assert abs(on_parabola(3.0, 0.99, 999)[-1]) < 1e-6 < 3 < abs(on_parabola(3.0, 1.01)[-1])


def test_a_small_step_lowers_the_loss_by_the_rate_times_the_squared_gradient_and_none_more():
    def energy(theta):
        return np.sum(np.sin(theta) * [1, 2, 3]) + theta[0] * theta[1]

    start = np.array([0.1, 0.2, 0.3])
    [end], slope = path(energy, start, lambda p: nn.SGD(p, 1e-6), 1), ag.grad(energy)(start)
    assert energy(start) - energy(end) == pytest.approx(1e-6 * slope @ slope, rel=1e-4)
    for other in np.random.default_rng(0).normal(size=(100, 3)):
        assert energy(start + other * np.linalg.norm(end - start) / np.linalg.norm(other)) > energy(
            end
        )


def test_momentum_and_adam_leave_a_saddle_at_which_descent_stalls():
    def steps_to_leave(make):
        found = path(lambda t: t[0] ** 2 - 0.1 * t[1] ** 2, [1.0, 1e-4], make, 300)
        return np.sum(np.cumprod(abs(found[:, 1]) < 0.5))

    assert steps_to_leave(lambda p: nn.SGD(p, 0.05)) == 300
    assert steps_to_leave(lambda p: nn.SGD(p, 0.05, momentum=0.9)) < 200
    assert steps_to_leave(lambda p: nn.Adam(p, 0.05)) < 20


@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e8])
def test_adams_step_is_about_the_rate_whatever_the_scale(scale):
    assert_allclose(path(lambda t: scale * t**2, 1.0, nn.Adam, 1), 1 - 1e-3, atol=1e-7)


@every_way
def test_momentum_keeps_its_velocity_when_the_rate_changes(how):
    optimizer = nn.SGD([theta := ag.Value(0.0)], 1.0, momentum=0.5)
    step = stepper(lambda: theta * 1, optimizer, how)
    step()
    optimizer.lr = 0.1
    step()
    assert theta.data == -1 + (0.5 * -1 - 0.1)


@every_way
def test_a_tied_weight_is_stepped_once_and_one_with_no_gradient_not_at_all(how):
    tied, idle = nn.Parameter([1.0]), nn.Parameter([1.0])
    stepper(tied.sum, nn.AdamW([tied, idle, tied], 0.5, weight_decay=1.0), how)()
    assert_allclose([tied.data, idle.data], [[0], [1]], atol=1e-7)


@pytest.mark.parametrize("compiled", [False, True])
def test_clipping_shortens_all_gradients_together(compiled):
    a, b = nn.Parameter([0.0]), ag.Value(0.0)
    clip = (ag.jit if compiled else lambda f: f)(lambda limit: nn.clip_grad_norm([a, b], limit))
    a.grad, b.grad = [3.0], 4.0
    assert (clip(10.0), b.grad, clip(1.0)) == (5, 4, 5)
    assert_allclose([*a.grad, b.grad], [0.6, 0.8])


def optimizer(lr=1.0):
    return nn.SGD([ag.Value(0.0)], lr)


def rates(scheduler, metrics):
    return [scheduler.step(metric) or scheduler.optimizer.lr for metric in metrics]


def test_the_three_schedules():
    assert rates(nn.ConstantLR(optimizer()), [None] * 2) == [1, 1]
    cosine = nn.CosineAnnealingLR(optimizer(), 3, eta_min=0.2)
    assert_allclose(rates(cosine, [None] * 5), [0.8, 0.4, 0.2, 0.2, 0.2])
    plateau = nn.ReduceLROnPlateau(optimizer(), factor=0.5, patience=1)
    assert rates(plateau, [-2] * 5) == [1, 1, 0.5, 0.5, 0.25]
    assert rates(nn.ReduceLROnPlateau(optimizer()), [3] * 7) == [1] * 6 + [0.1]


def test_a_cosine_schedule_resumes_in_new_objects():
    first, second = (nn.CosineAnnealingLR(optimizer(), 10) for _ in range(2))
    rates(first, [None] * 5)
    second.load_state_dict(first.state_dict())
    assert [second.optimizer.lr, *rates(second, [None])] == [0.5, 0.34549150281252633]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: optimizer(-0.1), "not negative"),
        (lambda: setattr(optimizer(), "lr", np.nan), "finite"),
        (lambda: nn.SGD([ag.Value(0)], 0.1, momentum=1), "below 1"),
        (lambda: nn.Adam(nn.MLP([1, 1])), r"model.parameters\(\)"),
        (lambda: nn.Adam([ag.Value(1) * 2]), "result of multiply"),
        (lambda: nn.ReduceLROnPlateau(optimizer(), factor=1), "between 0 and 1"),
    ],
)
def test_bad_settings_name_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


class DecaysMatrices(nn.SGD):
    def update(self, theta, grad):
        return (theta - self.lr * (grad + (theta if theta.ndim > 1 else 0)),)


class Clipped(nn.SGD):
    def update(self, theta, grad):
        return (theta - self.lr * grad / max(np.linalg.norm(grad) / 1000, 1),)


class OneMomentATensor(nn.Optimizer):
    def init_state(self, theta):
        return (0.0,)

    def update(self, theta, grad, total):
        return theta - self.lr * grad, total + 1


def with_gradients(*shapes, slope=1.0):
    params = [nn.Parameter(np.ones(shape)) for shape in shapes]
    for p in params:
        p.grad = np.full(p.shape, slope)
    return params


def test_a_users_elementwise_update_gets_small_parameters_in_one_call():
    seen = []

    class Spy(RMSProp):
        elementwise = True

        def update(self, theta, *rest):
            seen.append(theta.shape)
            return super().update(theta, *rest)

    Spy(params := with_gradients((2, 3), 4), 0.01).step()
    assert seen[-1] == (10,)
    assert_allclose(params[0].data, np.full((2, 3), 0.9), rtol=1e-7)


def test_an_update_that_overrides_an_elementwise_one_sees_whole_parameters():
    DecaysMatrices(params := with_gradients((1, 2), 2), 0.25).step()
    assert [p.data.tolist() for p in params] == [[[0.5, 0.5]], [0.75, 0.75]]
    Clipped(params := with_gradients(4, 40_000, slope=1000.0), 1.0).step()
    assert [p.data[-1] for p in params] == [1 - 500, 1 - 5]


@pytest.mark.parametrize("kind", [DecaysMatrices, Clipped, OneMomentATensor])
def test_a_false_claim_to_be_elementwise_is_refused(kind):
    optimizer = type("Boaster", (kind,), {"elementwise": True})(params := with_gradients(2), 0.0)
    optimizer.step()
    optimizer.lr = 0.1
    with pytest.raises(TypeError, match="Boaster says elementwise = True"):
        optimizer.step()
    assert params[0].data.tolist() == [1, 1]


@pytest.mark.parametrize("kind", [nn.SGD, nn.Adam, RMSProp])
def test_a_step_that_is_interrupted_at_any_line_happens_wholly_or_not_at_all(kind, request):
    gc.disable()  # or other libraries' callbacks would take the interrupts
    request.addfinalizer(gc.enable)

    def interrupted_at(moment):
        value, lines = ag.Value(1.0), itertools.count()
        value.grad = 1.0
        optimizer = kind(params := [*with_gradients(2, 5000), value], 0.5)
        optimizer.step()

        def trace(frame, event, argument):
            if next(lines) == moment:
                raise KeyboardInterrupt
            return trace

        before = sys.gettrace()
        with np.errstate(), contextlib.suppress(KeyboardInterrupt):
            sys.settrace(trace)
            try:
                optimizer.step()
            finally:
                sys.settrace(before)
        arrays = [x for x in optimizer.state_dict().values() if isinstance(x, np.ndarray)]
        return tuple(np.sum(x) for x in arrays + [p.data for p in params]), next(lines)

    (untouched, _), (whole, count) = interrupted_at(0), interrupted_at(-1)
    assert untouched != whole
    assert {interrupted_at(moment)[0] for moment in range(count)} == {untouched, whole}
