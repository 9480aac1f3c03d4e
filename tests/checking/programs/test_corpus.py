"""Solutions in many styles. `STRESS=1` plants every slip of the corpus, and not only a few."""

import os
import textwrap

import pytest

from tests.checking.programs.corpus.exercises import CHECKS, SLIPS, text_of, verdict_on, with_slip

# The exercise, the place of the slip in its list, and the line that a person would write.
REPAIRS = [
    ("affine", 0, "dx = dout.dot(w.T).reshape(x.shape)"),
    ("affine", 4, "return dx, dw, db"),
    ("leaky", 0, 'dx[cache["x"] < 0] *= cache["alpha"]'),
    ("conv1d", 0, "dw += dout[i] * x[i * stride : i * stride + k]"),
    ("embedding", 0, "np.add.at(dtable, ids, dout)"),
    ("attention", 4, 'dP = np.einsum("bqd,bkd->bqk", dout, V)'),
    ("softmax", 3, "dW = X.T @ p / n + reg * W"),
    ("linear", 0, "db = 1.0 / m * np.sum(dZ, axis=1, keepdims=True)"),
    ("dense", 0, "passed = grad.dot(self.weights.T) * self.mask"),
]


@pytest.mark.parametrize("name", CHECKS)
def test_a_right_solution_is_right_and_runs_on_nodes(name):
    verdict = verdict_on(name, text_of(CHECKS[name][0]))
    assert verdict and "differences" not in verdict.text, verdict


@pytest.mark.parametrize(("name", "place", "line"), REPAIRS)
def test_a_slip_is_mended_as_a_person_would(name, place, line):
    verdict = verdict_on(name, with_slip(name, SLIPS[name][place]))
    right = text_of(CHECKS[name][0]).splitlines()
    wrong = with_slip(name, SLIPS[name][place]).splitlines()
    assert not verdict and verdict.repair == line
    assert right[verdict.line - 1] != wrong[verdict.line - 1]
    assert not any(line in hint for hint in verdict.hints[:2])


def mended(text, verdict):
    """`text` with the changes that the verdict shows."""
    lines = text.splitlines()
    for block in verdict.text.split("\n  <cell ")[:0:-1]:
        first = int(block.partition("line ")[2].partition(":")[0]) - 1
        old, new = ([x[7:] for x in block.splitlines() if x[:6] == f"    {s} "] for s in "-+")
        margin = lines[first][: lines[first].index(old[0])]
        lines[first : first + len(old)] = textwrap.indent("\n".join(new), margin).splitlines()
    return "\n".join(lines) + "\n"


EVERY = [(name, place) for name in SLIPS for place in range(len(SLIPS[name]))]
SEVERAL_LINES, BY_FORMULA, MOVED = ("conv1d", 1), ("cosine", 1), ("dense", 1)


@pytest.mark.parametrize(
    ("name", "place"), EVERY if os.environ.get("STRESS") else [SEVERAL_LINES, BY_FORMULA, MOVED]
)
def test_the_program_that_is_shown_is_right_on_other_numbers(name, place):
    text = with_slip(name, SLIPS[name][place])
    verdict = verdict_on(name, text)
    assert not verdict and verdict.repair
    assert verdict_on(name, mended(text, verdict), seed=1)
