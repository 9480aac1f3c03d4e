"""Mark each submission in a process of its own, and go on after a question that ends it."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from . import worker
from .questions import Result

START_SECONDS = 60  # for Python and the exercise to load
_ENVIRONMENT = {
    "MPLBACKEND": "Agg",
    # Submissions run side by side, and each of BLAS's threads would count against the memory.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class Job(NamedTuple):
    exercise: Path
    questions: int
    seconds: float
    megabytes: int
    seed: int


def marked(submission: Path, job: Job) -> list[Result]:
    """A result for each question."""
    results: list[Result] = []
    while len(results) < job.questions:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _run(submission, job, len(results), folder)
            lines = (folder / worker.RESULTS).read_bytes().split(b"\n")[:-1]
            results += (Result(**json.loads(line)) for line in lines)
            if len(results) < job.questions:
                results.append(_ending(folder, job))
    return results


def _run(submission: Path, job: Job, first: int, folder: Path) -> None:
    paths = {"exercise": str(job.exercise.absolute()), "submission": str(submission)}
    (folder / worker.JOB).write_text(json.dumps(job._asdict() | paths | {"first": first}), "utf-8")
    (folder / worker.RESULTS).touch()
    (folder / worker.TRACEBACK).touch()
    same_packages = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(
            [sys.executable, "-P", "-m", worker.__name__, folder],
            cwd=submission if submission.is_dir() else submission.parent,
            env=os.environ | _ENVIRONMENT | same_packages,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=START_SECONDS + worker.PATIENCE * job.seconds * (job.questions - first),
            check=False,
        )


def _ending(folder: Path, job: Job) -> Result:
    """Why the process ended, and at which of the student's lines."""
    dump = (folder / worker.TRACEBACK).read_text("ascii", "replace")
    frames = re.findall(r'File "(.*)", line (\d+)', dump)
    # A submission's own places are named by relative paths, and faulthandler escapes them.
    own = [f"\n  {x}, line {n}" for x, n in frames if not os.path.isabs(x) and x[:1] != "<"]
    where = "".join(own[:1]).encode().decode("unicode_escape", "replace")
    if dump and "fatal" not in dump.partition("\n")[0].lower():
        text = f"This was stopped at its limit of {job.seconds:g} s."
        text += " Look for a loop that never ends." if where else ""
        return Result(False, text + where, "out of time")
    return Result(False, f"This ended Python itself, with no error to show.{where}", "crash")
