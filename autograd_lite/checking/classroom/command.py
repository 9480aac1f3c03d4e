"""Mark students' files with the questions of an exercise."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tqdm import tqdm

from .cells import Unreadable, cells_of
from .processes import Job, marked
from .questions import questions_in
from .reports import Report
from .submissions import submissions_in


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("exercise", type=Path, help="a .py file whose functions check_...(student, rng) ask")
    add("submissions", type=Path, nargs="+", help=".py files, notebooks, or a class's folder")
    add("--one", action="store_true", help="a folder is one student's work, and no class")
    add("--hints", type=int, choices=range(4), help="say less: 1 where, 2 why, 3 the answer")
    add("--csv", type=Path, metavar="FILE", help="write the marks, one row a submission")
    add("--feedback", type=Path, metavar="DIR", help="write a text file for each submission")
    add("--gradescope", type=Path, metavar="FILE", help="write results.json for one submission")
    add("--seconds", type=_positive, default=30, help="processor time for one question (30)")
    add("--megabytes", type=_positive, default=2048, help="the limit on memory (2048)")
    add("--jobs", type=_positive, default=os.cpu_count(), help="submissions at once (one a core)")
    add("--seed", type=int, default=0, help="gives the questions other numbers (0)")


def main(options: Namespace) -> int:
    """0 if every submission passed every question, and otherwise 1."""
    try:
        return 0 if _mark(options).all_passed else 1
    except (Unreadable, OSError) as error:
        print(error, file=sys.stderr)
        return 1


def _mark(options: Namespace) -> Report:
    exercise: Path = options.exercise
    if exercise.suffix != ".py":
        raise Unreadable(f"The exercise is a .py file, and comes first. {exercise} is not one.")
    sys.path.append(str(exercise.absolute().parent))
    questions = questions_in(*cells_of(exercise, str(exercise)))
    whole = options.one or options.gradescope is not None
    submissions, others = submissions_in(options.submissions, exercise, whole)
    if options.gradescope and len(submissions) > 1:
        raise Unreadable("--gradescope takes one submission. Give its file, or its folder.")
    _prepare_outputs(options)

    job = Job(exercise, len(questions), options.seconds, int(options.megabytes), abs(options.seed))
    with ThreadPoolExecutor(int(options.jobs or 1) or 1) as pool:
        done = pool.map(partial(marked, job=job), submissions.values())
        count = len(submissions)
        bar = tqdm(done, "Marking", count, leave=False, unit="submission", disable=count == 1)
        report = Report(questions, dict(zip(submissions, bar, strict=True)), options.hints)

    print(report.text())
    if others:
        left = map(ascii, map(str, others))
        print("\nNot marked, since they are no scripts or notebooks:", *left)
    if options.csv:
        report.write_csv(options.csv)
    if options.feedback:
        report.write_feedback(options.feedback)
    if options.gradescope:
        report.write_gradescope(options.gradescope)
    return report


def _prepare_outputs(options: Namespace) -> None:
    """Fail now, and not after the marking, if a file cannot be written."""
    for file in filter(None, (options.csv, options.gradescope)):
        if file.suffix.lower() in (".py", ".ipynb"):
            raise Unreadable(f"{file} would be overwritten by the marks. Give another name.")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.open("ab").close()
    if options.feedback:
        options.feedback.mkdir(parents=True, exist_ok=True)


def _positive(text: str) -> float:
    if not 0 < (number := float(text)) < 1e6:
        raise ArgumentTypeError(f"{text} is not between 0 and a million")
    return number
