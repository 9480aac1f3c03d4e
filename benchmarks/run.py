"""Measure autograd_lite beside its peers, each in its own process, and print Markdown tables.

Needs Linux and `pip install ".[fast,peers]"`. Run it with nothing else running.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from courses import COURSES, FIRST_LOOPS
from models import MODELS
from workloads import NETWORKS

MEASURE = str(Path(__file__).with_name("measure.py"))
BARE = "bare kernels", "floor"
COMPILED = ("jit", "fit", *BARE, "PyTorch", "JAX", "scan")
OURS = ("jit", "fit", "eager", "jit on NumPy", "Value")
RELEASED = "released "  # before one of those: the same code, on the checkout given by --release
IMPORT_TIMER = "import numpy, time; t = time.perf_counter(); import autograd_lite, nn; print(time.perf_counter() - t)"  # noqa: E501


def output_of(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def measure(*arguments):
    return output_of(MEASURE, *arguments)


def race(contenders, arguments, rounds, rtol, release=None):
    """The contenders take short turns, and each one's quickest counts.

    A shared machine has spells at half speed, and a median would tell who met more of them.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        workers, found = {}, {}
        for name in contenders:
            command = [sys.executable, MEASURE, *arguments(name.removeprefix(RELEASED))]
            path = {"PYTHONPATH": str(release)} if name.startswith(RELEASED) else {}
            process = subprocess.Popen(command, env=os.environ | path, **pipes)
            workers[name] = stack.enter_context(process)
            found[name] = json.loads(workers[name].stdout.readline() or sys.exit(f"{name} failed."))
            outcome, reference = found[name]["outcome"], found[contenders[0]]["outcome"][0]
            if not np.allclose(outcome, reference, rtol, 1e-12):
                sys.exit(f"{name} reached {outcome[0][0]}, but {contenders[0]} {reference[0]}.")
        times = {name: [] for name in contenders}
        for _ in range(rounds):
            for name, worker in workers.items():
                time.sleep(0.1)  # the last one's threads stop spinning
                print(file=worker.stdin, flush=True)
                times[name].append(json.loads(worker.stdout.readline()))

        for name, worker in workers.items():
            worker.communicate()
            found[name]["time"] = min(times[name])
    return found


def duration(seconds):
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def with_released(contenders, release):
    return (*contenders, *(RELEASED + who for who in contenders if release and who in OURS))


def steps(title, names, contenders, dtype, rounds, release=None):
    """A table of times a step.

    In brackets: a peer's time over the first contender's, or the release's time over today's.
    """
    contenders = with_released(contenders, release)
    heading(title, "network", *contenders, "loss")
    for name in names:
        found = race(
            contenders, lambda who, n=name: ("network", n, who, dtype), rounds, 1e-3, release
        )
        ours, cells = found[contenders[0]], []
        for who, x in found.items():
            today = found[who.removeprefix(RELEASED)] if who.startswith(RELEASED) else ours
            cells.append(
                duration(x["time"]) if who in (*OURS, *BARE) else compared(x, today, "time")
            )
        row(str(NETWORKS[name]), *cells, f"{ours['outcome'][0][0]:.5f}")


def compared(theirs, ours, what):
    return f"{duration(theirs[what])} ({theirs[what] / ours[what]:.2f}×)"


def compiled(options):
    names, rounds = options.networks, options.rounds
    steps("Compiled, float32", names, COMPILED, "float32", rounds, options.release)


def float64(options):
    names = [name for name in options.networks if "odd" not in name]
    steps("Compiled, float64", names, ("jit", "PyTorch", "scan"), "float64", options.rounds)


def eager(options):
    names = [name for name in options.networks if name in ("one-image", "tiny", "mnist")]
    contenders, rounds = ("eager", "jit on NumPy", "PyTorch", "autograd"), options.rounds
    steps("Without llvmlite, float32", names, contenders, "float32", rounds, options.release)


def loops(options):
    heading("No jit: steps of Adam, float32", "network", "eager", "PyTorch", "loss")
    for name in options.loops:
        found = race(
            ("eager", "PyTorch"), lambda who, n=name: ("first_loop", n, who), options.rounds, 1e-3
        )
        ours, theirs = found.values()
        times = duration(ours["time"]), compared(theirs, ours, "time")
        row(FIRST_LOOPS[name].title, *times, f"{ours['outcome'][0][0]:.5f}")


def gradients(title, kind, rows, contenders, options):
    """A table of times a call, and of first calls. `rows` has each name's title and tolerance."""
    contenders = with_released(contenders, options.release)
    heading(title, "work", *contenders, "jit's first call", "JAX's first call")
    for name, (work, rtol) in rows.items():
        found = race(
            contenders, lambda who, n=name: (kind, n, who), options.rounds, rtol, options.release
        )
        ours, *peers = found.values()
        calls = duration(ours["time"]), *(compared(peer, ours, "time") for peer in peers)
        row(work, *calls, duration(ours["first"]), compared(found["JAX"], ours, "first"))


def models(options):
    rows = {name: (MODELS[name].title, MODELS[name].rtol) for name in options.models}
    gradients("Scientific models", "model", rows, ("jit", "JAX"), options)


def courses(options):
    rows = {name: (COURSES[name].title, 5e-3) for name in options.courses}
    contenders = ("jit", "PyTorch", "JAX")
    gradients("A first course: gradients, float32", "course", rows, contenders, options)


def scalar(options):
    from scalars import CONTENDERS

    heading("A graph of scalars", "engine", "time", "first call", "memory of a call")
    contenders = with_released(CONTENDERS, options.release)
    results = race(contenders, lambda who: ("scalar", who), options.rounds, 1e-9, options.release)
    for name, found in results.items():
        row(
            name,
            duration(found["time"]),
            duration(found["first"]),
            f"{found['bytes'] / 1e6:.1f} MB",
        )


def costs(options):
    heading("A deep chain", "how", "nodes", "time", "first call", "peak memory")
    for how in ("eager", "jit"):
        for nodes in (100_000, 1_000_000):
            found = measure("chain", str(nodes), how)
            times = duration(found["time"]), duration(found["first"])
            row(how, f"{nodes:,}", *times, f"{found['bytes'] / 1e6:.0f} MB")
    heading("Fixed costs", "what", "cost")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an install has its bytecode
    imports = statistics.median(output_of("-c", IMPORT_TIMER) for _ in range(9))
    row("importing both packages, after NumPy", duration(imports))
    row("calling a compiled `x * 2`", duration(measure("fixed_cost")["time"]))
    slowest = max(measure("first_call", name)["time"] for name in options.networks)
    row(
        "recording and compiling the slowest network, llvmlite's import included", duration(slowest)
    )
    for backend in ("native", ""):
        growth = measure("long_run", backend)["bytes"]
        row(f"growth over 100,000 {backend or 'eager'} steps", f"{growth / 1e6:.2f} MB")


def main():
    makers = loops, compiled, float64, eager, courses, models, scalar, costs
    tables = {f.__name__: f for f in makers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the MNIST folder; without it, inputs are random")
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--loops", nargs="+", choices=FIRST_LOOPS, default=FIRST_LOOPS)
    parser.add_argument("--courses", nargs="+", choices=COURSES, default=COURSES)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--release", type=Path, help="a checkout of another release, to race too")
    parser.add_argument("--rounds", type=int, default=15, help="turns for each contender")
    options = parser.parse_args()
    if options.release and not (options.release / "autograd_lite" / "__init__.py").is_file():
        parser.error(f"--release needs a checkout, but {options.release} holds no autograd_lite.")
    if options.data:
        os.environ["MNIST_DIR"] = options.data
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"Wide inputs are {'MNIST' if os.environ.get('MNIST_DIR') else 'random numbers'}.")
    for name in options.tables:
        tables[name](options)


if __name__ == "__main__":
    main()
