"""A file that is edited and run again in one process, as in an editor's console."""

import runpy

import numpy as np

import autograd_lite as ag


def test_the_repair_is_of_the_text_as_it_is_now(tmp_path):
    for slip, blank_lines in ("-2 * x", 0), ("3 * x", 2):
        text = "\n" * blank_lines + f"def f(x):\n    dx = {slip}\n    return (x**2).sum(), dx\n"
        (file := tmp_path / "work.py").write_text(text, "utf-8")
        verdict = ag.check_loss(runpy.run_path(str(file))["f"], np.array([0.7, -1.3]))
        assert (verdict.line, verdict.repair) == (2 + blank_lines, "dx = 2 * x")
