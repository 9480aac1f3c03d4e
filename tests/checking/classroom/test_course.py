"""The course's solutions pass, its handouts do not, and a planted slip is mended."""

import sys
from pathlib import Path

import pytest

from autograd_lite.__main__ import main
from autograd_lite.checking.classroom.cells import Cell, cells_of
from autograd_lite.checking.classroom.questions import ask, questions_in
from autograd_lite.checking.classroom.student import Program

COURSE = Path(__file__).parents[3] / "examples/course"
FILES = "handout.py", "solution.py"
SLIPS = {
    "1_chain": ("delta2 * w2 * a1", "delta2 * w1 * a1"),
    "2_layers": ("dout.sum(axis=0)", "dout.mean(axis=0)"),
    "3_softmax": ("(p - y) / n", "(y - p) / n"),
    "4_convolution": ("cols] += np", "cols] = np"),
    "5_pooling": ("cols] += dout", "cols] = dout"),
    "6_batch_norm": ("dxhat = dout * gamma", "dxhat = dout"),
    "7_lstm": ("dc = dc_next * f", "dc = dc_next * i"),
    "8_attention": ("A * (dA - (dA", "A * (dA + (dA"),
}


@pytest.mark.parametrize("name", sorted(x.parent.name for x in COURSE.glob("*/exercise.py")))
def test_an_exercise_tells_its_solution_from_its_handout(name):
    questions = questions_in(*cells_of(COURSE / name / "exercise.py", "exercise.py"))
    handout, solution = ((COURSE / name / x).read_text("utf-8") for x in FILES)

    def results(text):
        return (ask(x, [Program("work.py", [Cell("work.py", text)])]) for x in questions)

    assert all(x.ok for x in results(solution)) and not any(x.ok for x in results(handout))
    wrong = next(x for x in results(solution.replace(*SLIPS[name])) if not x.ok)
    assert "work.py, line" in wrong.text and "  +  " in wrong.text


def test_the_command_marks_an_exercise_where_it_lies(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert main(["mark", *(str(COURSE / "1_chain" / x) for x in ("exercise.py", FILES[1]))]) == 0
