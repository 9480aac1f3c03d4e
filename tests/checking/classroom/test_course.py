"""The course's solutions pass, its handouts do not, and a planted slip is mended."""

import sys
from pathlib import Path

import pytest

from autograd_lite.__main__ import main

COURSE = Path(__file__).parents[3] / "examples/course"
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
def test_an_exercise_tells_its_solution_from_its_handout(name, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    exercise, handout, solution = (
        COURSE / name / f"{x}.py" for x in ("exercise", "handout", "solution")
    )
    (slip := tmp_path / "slip.py").write_text(
        solution.read_text("utf-8").replace(*SLIPS[name]), "utf-8"
    )
    main(["mark", *map(str, (exercise, solution, handout, slip))])
    printed = capsys.readouterr().out
    totals = {x.split()[0]: x.split()[-1].split("/") for x in printed.split("\n\n")[-2].split("\n")}
    most = totals["solution.py"][1]
    assert (totals["solution.py"][0], totals["handout.py"][0]) == (most, "0")
    assert totals["slip.py"][0] != most
    assert "slip.py, line" in printed and "  +  " in printed
