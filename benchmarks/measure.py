"""One contender or measurement in this process, which answers in JSON. `run.py` starts it."""

import functools
import gc
import json
import sys
import time
import tracemalloc

import courses
import models
import networks
import numpy as np
import scalars
from workloads import NETWORKS, batches, median_time

WARM_UP = 3.0  # seconds. Eager code compiles what it has run for long enough.


def serve(forms, outcome, divisor=1):
    """Say what was computed, and then time the quickest form whenever a line arrives."""
    trials = ([median_time(run, 0.05, 1) for run in forms] for _ in range(6 if forms[1:] else 1))
    best = forms[np.min(list(trials), axis=0).argmin()]
    print(json.dumps(outcome), flush=True)
    for _ in sys.stdin:
        if not gc.isenabled():
            gc.collect()  # micrograd's graphs pile up otherwise. Clearing them is not counted.
        print(median_time(best, 0.06, 1) / divisor, flush=True)


def network(name, contender, dtype):
    work = NETWORKS[name]
    forms = list(networks.CONTENDERS[contender](work, *batches(work, dtype)))
    passes = networks.EPOCHS if contender == "fit" else 1
    serve(forms, {"outcome": [[run()] for run in forms]}, passes * work.steps)


def model(name, contender):
    forms, args = models.forms_of(name, contender)
    start = time.perf_counter()
    first = forms[0](*args)
    seconds = time.perf_counter() - start
    results = [first, *(form(*args) for form in forms[1:])]
    outcome = {"outcome": list(map(models.fingerprint, results)), "first": seconds}
    serve([functools.partial(form, *args) for form in forms], outcome)


def course(name, contender):
    forms = list(courses.CONTENDERS[contender](courses.COURSES[name]))
    start = time.perf_counter()
    forms[0]()
    seconds = time.perf_counter() - start
    # A gradient's sums may cancel, so each is compared on the scale of the whole gradient.
    arrays = [[np.asarray(x, float) for x in form()] for form in forms]
    outcome = [[x + np.linalg.norm(a) for a in xs for x in models.fingerprint(a)] for xs in arrays]
    serve(forms, {"outcome": outcome, "first": seconds})


def first_loop(name, contender):
    forms = list(courses.LEARNERS[contender](courses.FIRST_LOOPS[name]))
    outcome = {"outcome": [[run()] for run in forms]}
    if contender == "eager":
        median_time(forms[0], WARM_UP, 8)
    serve(forms, outcome, courses.STEPS)


def first_call(name):
    import autograd_lite.compiler  # noqa: F401

    x, y = batches(NETWORKS[name], np.float32)
    [run] = networks.ours(NETWORKS[name], x[:1], y[:1], "native")
    start = time.perf_counter()
    run()
    return {"time": time.perf_counter() - start}


def scalar(contender):
    start, run = time.perf_counter(), scalars.CONTENDERS[contender]()
    value, gradient = run()
    first = time.perf_counter() - start
    gc.collect()
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    serve([run], {"outcome": [[value, *gradient]], "first": first, "bytes": peak})


def chain(nodes, how):
    """Euler steps of y′ = −ky², with three nodes each: forward and backward."""
    import autograd_lite as ag

    def decay(k, steps=int(nodes) // 3):
        y, rate = 1.0, k / steps
        for _ in range(steps):
            y = y - rate * (y * y)
        return y

    f = (
        ag.jit(ag.value_and_grad(decay))
        if how == "jit"
        else lambda k: decay(ag.Value(k)).backward()
    )
    before, start = _resident("VmRSS"), time.perf_counter()
    f(0.5)
    first, peak = time.perf_counter() - start, _resident("VmHWM") - before
    return {"first": first, "bytes": peak, "time": median_time(lambda: f(0.5), 0.5, 3)}


def long_run(backend):
    """How much the process grows over 100,000 steps."""
    work = NETWORKS["tiny"]
    [run] = networks.ours(work, *batches(work, np.float32), backend or None)
    run()
    before = _resident("VmRSS")
    for _ in range(100_000 // work.steps):
        run()
    return {"bytes": _resident("VmRSS") - before}


def fixed_cost():
    import autograd_lite as ag

    f, x = ag.jit(lambda x: x * 2), np.ones(4)
    return {"time": median_time(lambda: [f(x) for _ in range(1000)], 0.5) / 1000}


def _resident(field):
    with open("/proc/self/status", encoding="utf-8") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith(field))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
