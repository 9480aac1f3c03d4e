"""The process that marks one submission. It reads its job from a folder, and writes results there.

Each result is written at once, so that a crash loses only the question in hand.
"""

import faulthandler
import json
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from .. import programs  # noqa: F401  (loaded before the clock starts)
from .cells import Unreadable, cells_of
from .questions import Result, ask, questions_in
from .submissions import programs_of

JOB, RESULTS, TRACEBACK = "job.json", "results.jsonl", "traceback.txt"
PATIENCE = 5  # times the limit, by the clock: for code that sleeps, and for a busy machine


def main(folder: Path) -> None:
    job = json.loads((folder / JOB).read_bytes())
    exercise, path = Path(job["exercise"]), Path(job["submission"])
    sys.argv[:] = [path.name]
    sys.dont_write_bytecode = True  # into the student's folder
    sys.path.append(str(exercise.parent))
    questions = questions_in(*cells_of(exercise, str(exercise)))[job["first"] :]
    _limit_memory(job["megabytes"])
    with open(folder / RESULTS, "w", 1, "utf-8") as results, open(folder / TRACEBACK, "wb") as last:
        faulthandler.enable(last)
        for question in questions:
            _limit_time(job["seconds"], last)
            try:
                result = ask(question, programs_of(path), job["seed"])
            except Unreadable as error:
                result = Result(False, str(error), "unreadable")
            print(json.dumps(asdict(result)), file=results)
        faulthandler.dump_traceback_later(1, exit=True, file=last)  # a thread may be left running


def _limit_time(seconds: float, last: BinaryIO) -> None:
    """End the process after so much of its own time, even inside NumPy, and note where it was."""
    if sys.platform != "win32":
        faulthandler.register(signal.SIGPROF, last, chain=True)
        signal.setitimer(signal.ITIMER_PROF, seconds)
    faulthandler.dump_traceback_later(seconds * PATIENCE, exit=True, file=last)


def _limit_memory(megabytes: int) -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # the system's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20,) * 2)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
