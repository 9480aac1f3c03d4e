"""The lab's Python side, on programs as people write them. It needs no browser."""

import numpy as np
import pytest

from autograd_lite.drawing import layout
from autograd_lite.lab.programs import course, exercises_in
from autograd_lite.lab.worker.session import Session

START = "import numpy as np, autograd_lite as ag, nn\n"


@pytest.fixture
def session(monkeypatch):
    monkeypatch.setattr(layout, "to_svg", lambda dot: "<svg></svg>")
    return Session()


def whole(parts):
    return {key: x for part in parts for key, x in part.items()}


def place_of(answer, name):
    graph = answer["graph"]
    [node] = (x for x in graph["page"]["sheets"][0]["nodes"].values() if name in x["names"])
    return graph["places"][node["born"][0]]


def loss_of(parts):
    return float(whole(parts)["graph"]["loss"])


@pytest.mark.parametrize(
    ("program", "name", "loss"),
    [
        ("x = ag.Value(3)\ny = x * x\ndx = 2 * x", "y", 9),
        ("x = ag.Value(3)\nloss = x * x\nafter = loss + 1", "loss", 9),
        ("def main():\n x = ag.Value(3)\n J = x * x\nif __name__ == '__main__': main()", "J", 9),
        ("x = ag.Value(3)\nE = x * x\nraise SystemExit", "E", 9),
        ("x = ag.Value(3)\nE = x * x\ndx = misspelled", "E", 9),
    ],
)
def test_the_loss_is_found(session, program, name, loss):
    graph = whole(session.run(START + program))["graph"]
    assert (graph["name"], float(graph["loss"])) == (name, loss)


def test_a_node_made_in_a_function_has_that_line_and_its_callers(session):
    program = (
        "def f(t):\n    return t.exp()\nx = np.ones(2)\nw = ag.Value(1)\na = f(w)\nE = sum(a * x)"
    )
    answer = whole(session.run(START + program))
    assert [list(place_of(answer, x)["lines"]) for x in "awx"] == [[6, 3], [5], [4]]


def test_a_leafs_literal_is_found_in_the_editors_columns(session):
    line = "s, a, b = '𝛿é', ag.Value(-2), ag.Value(-2, label='b')"
    answer = whole(session.run(f"{START}{line}\nE = a * b"))
    start = line.rindex("-2") + 1  # 𝛿 counts twice
    assert place_of(answer, "b")["literal"] == [2, start, start + 2]


def test_a_leaf_with_no_literal_of_its_own_is_moved_alone(session):
    answer = whole(session.run(START + "a, b = [ag.Value(2.0) for _ in 'ab']\nE = a * b + a"))
    assert not place_of(answer, "b")["literal"]
    assert loss_of(session.move(place_of(answer, "b")["turn"], 5)) == 2 * 5 + 2


def test_descent_moves_a_models_random_weights_and_takes_the_programs_branches(session):
    program = "f = nn.Linear(1, 1)\ny = f(np.ones((1, 1))).sum() + 9\nE = y**2 if y > 0 else -y"
    y = np.sqrt(loss_of(session.run(START + program)))
    assert loss_of(session.descend(0.1)) == pytest.approx((0.6 * y) ** 2)  # y − 0.1 (2y + 2y)
    assert loss_of(session.descend(1.0)) == pytest.approx(3 * 0.6 * y)


def test_descent_leaves_weights_that_the_program_changes(session):
    whole(session.run(START + "w = ag.Value(3)\nw.data = 1.0\nE = w * w"))
    assert "changes its weights itself" in whole(session.descend(0.1))["refusal"]


def test_the_verdict_is_on_the_texts_numbers_when_a_weight_has_moved(session):
    program = START + "n = 3.0\nw = ag.Value(n)\nE = w * w\ndw = 2 * n"
    whole(session.run(program))
    whole(session.descend(0.25))
    answer = whole(session.run(program, edited=-1))
    assert float(answer["graph"]["loss"]) == 1.5**2 and answer["verdict"]["ok"]


@pytest.mark.parametrize("stub", ["pass", "...", "raise NotImplementedError('you')", "return None"])
def test_a_stub_is_unwritten_and_not_wrong(session, stub):
    files = exercises_in(course())[7].exercise
    stubs = f"def attention_backward(dout, cache):\n 'Yours.'\n {stub}\n"
    answer = whole(session.run(f"{stubs}def attention_forward(Q, K, V): {stub}", files))
    assert answer["error"]["unwritten"] == answer["result"]["unwritten"] == "attention_forward"
    assert "autograd_lite" not in answer["error"]["text"]
    solution = (course() / "8_attention/solution.py").read_text("utf-8")
    forward = solution[: solution.index("def attention_backward")]
    assert whole(session.run(forward + stubs, files))["result"]["unwritten"] == "attention_backward"


def test_a_loss_that_is_not_a_number_is_not_marked_right(session):
    answer = whole(session.run(START + "w = ag.Value(2)\nE = w + np.nan\ndw = 1"))
    assert "`E` is nan" in answer["verdict"]["trouble"]


def test_a_flood_of_output_keeps_its_end(session):
    output = whole(session.run("for i in range(20_000): print(i)"))["output"]
    assert output.startswith("…") and output.endswith("19999\n") and len(output) < 21_000


@pytest.mark.parametrize("exercise", exercises_in(course()), ids=lambda x: x.id)
def test_each_solution_of_the_course_is_drawn_derived_and_right(session, exercise):
    solution = course() / exercise.id.split("/")[1] / "solution.py"
    answer = whole(session.run(solution.read_text("utf-8"), exercise.exercise))
    assert answer["error"] is None and answer["result"]["ok"]
    assert answer["graph"]["page"] and answer["formulas"]["latex"]


def test_the_formulas_and_the_graph_mean_one_node_by_a_made_up_name(session):
    answer = whole(
        session.run(START + "w, b = ag.Value(3), ag.Value(-2)\nE = (w * w + b - 1) ** 2")
    )
    steps = answer["graph"]["page"]["sheets"][0]["steps"]
    assert [x["text"] for x in steps[2]["lines"][0]["pieces"]] == ["u₂", " = u₁ + b"]
    assert "u_{2} = w \\cdot w + b" in answer["formulas"]["latex"]
