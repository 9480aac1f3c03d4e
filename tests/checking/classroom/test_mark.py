"""`autograd-lite mark`, on files as students hand them in."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from autograd_lite.__main__ import main

EXERCISE = """
from autograd_lite import check_loss

def check_square(student, rng):
    return check_loss(student.square, rng.normal(size=3), reference=lambda x: (x**2).sum())

def check_three(student, rng):
    return student.three() == 3

check_three.points = 2
"""
SQUARE = "def square(x):\n    dx = 2 * x\n    return np.sum(x**2), dx\n"
THREE = "def three():\n    return 3\n"
RIGHT = f"import numpy as np\n\n{SQUARE}\n{THREE}"
WRONG = RIGHT.replace("2 * x", "-2 * x")


def notebook(*sources):
    cells = [{"cell_type": "code", "source": x.splitlines(keepends=True)} for x in sources]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "# Hi"}, *cells]})


@pytest.fixture
def mark(tmp_path, monkeypatch, capsys):
    """Write the files into class/, and give the status, the output and the CSV file's rows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("exercise.py").write_text(EXERCISE, "utf-8")

    def run(files, *options, target="class"):
        for name, text in files.items():
            (path := Path("class", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        status = main(["mark", "exercise.py", target, "--csv", "marks.csv", *options])
        with open("marks.csv", encoding="utf-8-sig", newline="") as file:
            rows = {row["submission"]: row for row in csv.DictReader(file)}
        return status, capsys.readouterr().out, rows

    return run


def scores(rows):
    return {name: (row["square"], row["three"]) for name, row in rows.items()}


def test_a_class_gets_marks_feedback_and_a_tally(mark):
    files = {"a.py": RIGHT, "b.py": WRONG, "c.py": WRONG, "essay.pdf": "", ".DS_Store": ""}
    status, printed, rows = mark(files, "--feedback", "out")
    assert status == 1
    assert scores(rows) == {"a.py": ("1", "2"), "b.py": ("0", "2"), "c.py": ("0", "2")}
    assert (rows["b.py"]["total"], rows["b.py"]["out of"]) == ("2", "3")
    assert "b.py, line 4" in rows["b.py"]["feedback"]
    assert "+  dx = 2 * x" in Path("out/b.py.txt").read_text("utf-8")
    assert "2  square: flipped sign" in printed
    assert "essay.pdf" in printed and "DS_Store" not in printed


def test_the_first_hints_give_no_answer_away(mark):
    _, printed, rows = mark({"b.py": WRONG}, "--hints", "1", target="class/b.py")
    assert "wrong" in printed
    assert "= 2 * x" not in printed + rows["b.py"]["feedback"]


def test_only_what_the_questions_need_is_run(mark):
    cells = [
        "%matplotlib inline\n!pip install \\\n  torch\nimport numpy as np\nimport no_such_module",
        "pip install numpy",
        "%%time\nTABLE = {}\nfor k in (1, 2):\n    TABLE[k] = (k + 7\n        % 2)\nnp.sum?",
        "def setup():\n    global ONE\n    ONE = 1\n\nsetup()",
        "def three(:",
        "def three():\n    return TABLE[1] + ONE",
        f"{SQUARE}\nwhile True:\n    loss, dx = square(np.ones(2))",
        "open('ran', 'w')\nname = input()\nfiles = !ls",
    ]
    script = f"{RIGHT}\nif __name__ == '__main__':\n    three = None\nexit()\n"
    windows = b"\xef\xbb\xbf" + f"# δ\n{script}".replace("\n", "\r\n").encode()
    status, _, rows = mark({"a.ipynb": notebook(*cells), "b.py": windows}, "--seconds", "20")
    assert scores(rows) == {"a.ipynb": ("1", "2"), "b.py": ("1", "2")}
    assert status == 0
    assert sorted(x.name for x in Path("class").iterdir()) == ["a.ipynb", "b.py"]


def test_a_mistake_in_a_notebook_is_placed_in_its_cell(mark):
    _, printed, _ = mark({"a.ipynb": notebook("import numpy as np", WRONG)})
    assert "a.ipynb, code cell 2, line 4" in printed


def test_a_folder_is_one_submission_whose_files_may_import_each_other(mark):
    files = {
        "0012/work/losses.py": f"import numpy as np\n{SQUARE}",
        "0012/work/random.py": "N = 3",
        "0012/work/sizes.py": "N = 3",
        "0012/more.ipynb": notebook("from sizes import N\ndef three(): return N"),
        "0012/.ipynb_checkpoints/more.ipynb": notebook("def three(): return 0"),
        "0012/handout.py": "def square(x):\n    'To do.'\n    raise NotImplementedError",
        "twice/new.py": RIGHT,
        "twice/old.py": WRONG,
    }
    _, _, rows = mark(files)
    assert scores(rows) == {"0012/": ("1", "2"), "twice/": ("0", "2")}
    assert "both new.py and old.py" in rows["twice/"]["feedback"]


DISASTERS = {
    "while True: pass": "limit of 1 s. Look for a loop",
    "input()": "input() gets no answer",
    "import os; os._exit(0)": "ended Python itself",
    "raise SystemExit": "SystemExit",
    "[][0]": "IndexError",
} | ({"bytearray(3 * 2**30)": "more memory than the limit"} if sys.platform == "linux" else {})


def test_a_disaster_costs_one_question(mark):
    questions, functions = "", ""
    for i, line in enumerate(DISASTERS):
        questions += f"def check_bad{i}(s, rng): return s.f{i}()\n"
        questions += f"def check_next{i}(s, rng): return True\n"
        functions += f"def f{i}():\n    {line}\n"
    Path("exercise.py").write_text(questions, "utf-8")
    _, printed, rows = mark({"é.py": functions}, "--seconds", "1")
    for i, (line, message) in enumerate(DISASTERS.items()):
        assert (rows["é.py"][f"bad{i}"], rows["é.py"][f"next{i}"]) == ("0", "1")
        told = printed.partition(f"bad{i}:")[2].partition(f"next{i}:")[0]
        assert message in told
        assert f"é.py, line {2 * i + 2}" in told or "_exit" in line
    assert "autograd_lite" not in printed


def test_what_cannot_be_read_gets_its_row_and_the_cause(mark):
    files = {
        "a.ipynb": notebook(RIGHT)[:-9],
        "b.py": RIGHT.encode("utf-16"),
        "c.py": RIGHT.replace("three():", "three()"),
        "d.py": "",
        "e/work.zip": "",
        "f.py": RIGHT.replace("    ", "\xa0" * 4),
    }
    _, _, rows = mark(files)
    causes = ["damaged", "UTF-8", "c.py, line 7", "square is not defined", "Unpack"]
    for cause, row in zip([*causes, "non-breaking spaces"], rows.values(), strict=True):
        assert cause in row["feedback"]
    assert "spelling" not in rows["f.py"]["feedback"]
    assert {row["total"] for row in rows.values()} == {"0"}


def test_names_and_feedback_stay_text(mark):
    _, printed, rows = mark({"=1+1.py": "def three(): raise ValueError('\\x1b[2J\\ud800')"})
    assert list(rows) == ["'=1+1.py"]
    assert "\\x1b[2J\\ud800" in printed


def test_a_question_that_gives_no_verdict_is_not_passed(mark):
    questions = "def check_square(s, rng): pass\ndef check_three(s, rng): return [True, False]"
    Path("exercise.py").write_text(questions, "utf-8")
    _, printed, rows = mark({"a.py": RIGHT})
    assert scores(rows) == {"a.py": ("0", "0")}
    assert "no verdict" in printed


def test_gradescope_gets_a_test_for_each_question(mark):
    mark({"a.py": WRONG, "b.py": "N = 1"}, "--gradescope", "results/results.json")
    results = json.loads(Path("results/results.json").read_bytes())
    assert results["score"] == 2
    assert [(x["name"], x["score"], x["max_score"], x["status"]) for x in results["tests"]] == [
        ("square", 0, 1, "failed"),
        ("three", 2, 2, "passed"),
    ]
    assert {x["output_format"] for x in results["tests"]} == {"text"}


def test_swapped_arguments_are_explained(tmp_path):
    (student := tmp_path / "layers.py").write_text(RIGHT, "utf-8")
    command = [sys.executable, "-m", "autograd_lite", "mark", student, student]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 1
    assert "has no question" in done.stderr and "Traceback" not in done.stderr
