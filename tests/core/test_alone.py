"""The core runs when it is copied out, and it is the code that `ag.Value` runs."""

import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import autograd_lite as ag
from autograd_lite import core

ROOT = Path(__file__).parents[2]


def test_a_copy_of_the_core_and_the_table_runs_the_first_example_of_the_readme(tmp_path):
    for folder in ("core", "ops"):
        shutil.copytree(ROOT / "autograd_lite" / folder, tmp_path / "mine" / folder)
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
    program = re.sub(r"(?m)^ag\.draw.*", "", example).replace("autograd_lite", "mine.core")
    barred = "import sys; sys.modules['autograd_lite'] = None\n"
    command = [sys.executable, "-c", barred + program]
    printed = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")
    assert printed.splitlines() == re.findall("# prints: (.*)", example) != []


@pytest.mark.parametrize("kind", [core.Value, ag.Value])
def test_both_kinds_of_value_have_the_same_names(kind):
    x, k = kind(2.0, label="x"), kind(3.0, requires_grad=False)
    square = x * x
    y = 1 - square / k + (2**x).log() + -x.sin()
    y.backward()
    assert y.data == pytest.approx(1 - 4 / 3 + 2 * math.log(2) - math.sin(2))
    assert x.grad == pytest.approx(-4 / 3 + math.log(2) - math.cos(2))
    assert (k.grad, y.requires_grad, (k * 2).requires_grad) == (0, True, False)
    assert square.inputs[0] is x and y.inputs[0].inputs[0].inputs[1].inputs[0] is square


def test_a_program_of_values_runs_the_functions_of_the_core():
    called, before = set(), sys.getprofile()
    sys.setprofile(lambda frame, event, _: called.add(frame.f_code))
    try:
        (ag.Value(2.0) * 3).tanh().backward()
    finally:
        sys.setprofile(before)
    steps = core.forward.record, core.graph.topological_order, core.backward.sweep
    assert {step.__code__ for step in (*steps, core.backward.pass_back)} <= called


def test_inputs_are_the_users_own_values_from_the_first_time_that_they_are_asked_for():
    program = """if True:
        import autograd_lite as ag
        h = (ag.Value(2.0) * 3).tanh()
        _, pull = ag.vjp(lambda x: x * h, ag.Value(1.0))
        pull(1.0)
        assert (h + 1).inputs[0] is h and (k := h * h).exp().inputs[0] is k
    """
    subprocess.run([sys.executable, "-c", program], check=True)
