"""What the page asks for. Each answer comes in parts, the quickest first, as plain data."""

import io
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import asdict
from typing import Any

import numpy as np

from ...core.graph import topological_order
from ...derivation import derive_beside
from ...drawing import Picture, draw, page_data
from ...engine.sweeps import gradients
from ...engine.variable import Variable, node_of
from .runs import Attempt, Exercise, Graph, Script
from .source import Source
from .watch import LOSSES, PLACE, Watch

Part = dict[str, Any]
LONGEST_OUTPUT, LONGEST_ERROR = 20_000, 2_000  # characters
FAILURES = Exception, SystemExit, KeyboardInterrupt


class Session:
    """It keeps the last graph, and the numbers that have moved from those in the program's text."""

    def __init__(self) -> None:
        self._moved: dict[int, Any] = {}
        self._graph: Graph | None = None
        self._picture: Picture | None = None
        self._exercise: Exercise | None = None

    def run(
        self,
        text: str,
        exercise: Mapping[str, str] | None = None,
        question: int = 0,
        edited: int | None = None,
    ) -> Iterator[Part]:
        """Leaves start from the text's numbers. If only one was `edited`, others stay as moved."""
        moved = {} if edited is None else self._moved
        self._moved, self._graph = {k: x for k, x in moved.items() if k != edited}, None
        try:
            self._source = Source(text)
            compile(self._source.tree, PLACE, "exec")
            if exercise and (not self._exercise or self._exercise.files != exercise):
                self._exercise = Exercise(exercise)
        except Exception as error:
            yield {"error": described(error), "output": ""}
            return
        if exercise and self._exercise:
            yield from self._mark(self._exercise, question)
            return
        self._program: Script | Attempt = Script(self._source)
        yield (ran := self._ran())
        yield from self._shown(ran)
        if not ran["error"] and self._graph:
            yield self._verdict()

    def descend(self, rate: float) -> Iterator[Part]:
        """One step of gradient descent: the program runs again, on leaves that have moved."""
        root = node_of(self._graph.root) if self._graph else None
        order = topological_order(root) if root and np.size(root.data) == 1 else []
        leaves = [x for x in order if not x.inputs]
        if not root or not leaves:
            yield {"refusal": "Descent needs a loss that is one number, with a weight behind it."}
        elif any(x.born not in self._watch.leaves for x in leaves):
            yield {"refusal": "This program changes its weights itself, so the lab leaves them."}
        else:
            seed = 1.0 if isinstance(root.data, float) else np.ones_like(root.data)
            with np.errstate(all="ignore"):
                for x, g in zip(leaves, gradients(order, [(root, seed)], leaves), strict=True):
                    step = 0.0 if g is None else rate * g
                    self._moved[self._watch.leaves[x.born].turn] = x.data - step
            yield from self._again()

    def move(self, turn: int, number: float) -> Iterator[Part]:
        """Give a leaf another number, where the text has none to rewrite."""
        self._moved[turn] = np.array(float(number))
        yield from self._again()

    def svg(self) -> Iterator[Part]:
        yield {"svg": self._picture.svg if self._picture else None}

    def _again(self) -> Iterator[Part]:
        yield (ran := self._ran())
        yield from self._shown(ran)

    def _ran(self) -> Part:
        self._watch, error = Watch(self._moved), None
        with _captured() as output:
            try:
                self._program.run(self._watch)
            except FAILURES as failure:
                error = described(failure)
        self._graph = self._program.graph()
        return {"error": error, "output": output.getvalue()}

    def _shown(self, ran: Part) -> Iterator[Part]:
        """The graph and its formulas. A failed run has them only if it got as far as its loss."""
        graph = self._graph
        if ran["error"] and (not graph or graph.name not in LOSSES or ran["error"]["isStop"]):
            self._graph = None
            return
        if graph is None:
            yield {"graph": None, "formulas": None}
            return
        made_up: dict[int, str] = {}
        try:
            with _captured():
                picture = draw(graph.root, names=graph.names, grads=True)
                data = page_data(picture)
            made_up = dict(data["madeUp"])
            self._picture, loss = picture, node_of(graph.root).data
            loss = f"{np.ravel(loss)[0]}" if np.size(loss) == 1 else None  # JSON has no NaN
            found = {"page": data, "name": graph.name, "loss": loss, "moved": bool(self._moved)}
            yield {"graph": {**found, "places": self._places(data, graph)}}
        except Exception as error:
            yield {"graph": {"trouble": str(error)}}
        try:
            with _captured():
                derivation = derive_beside(made_up, graph.root, graph.names)
            yield {"formulas": {"latex": derivation.latex, "code": derivation.code}}
        except Exception as error:
            yield {"formulas": {"trouble": str(error)}}

    def _places(self, data: Part, graph: Graph) -> dict[int, Part]:
        """For each node by its birth: its lines, and for a leaf how its number can be changed."""
        places: dict[int, Part] = {}
        for node in (x for sheet in data["sheets"] for x in sheet["nodes"].values()):
            places |= {born: {"lines": self._watch.lines_of(born)} for born in node["born"]}
            place, leaf = places[node["born"][0]], self._watch.leaves.get(node["born"][0])
            span, name = leaf and leaf.call, next(iter(node["names"]), "")
            # A plain number or array becomes a node only where it is used.
            is_plain = name in graph.names and not isinstance(graph.names[name], Variable)
            if is_plain and (span := self._source.definition(name)):
                place["lines"] = [span[0]]
            if node["number"] is not None:
                place["turn"] = leaf and leaf.turn
                is_alone = sum(x.call == span for x in self._watch.leaves.values()) < 2
                place["literal"] = span and is_alone and self._source.literal(node["number"], span)
        return places

    def _verdict(self) -> Part:
        script, graph = self._program, self._graph
        assert isinstance(script, Script)
        with _captured():
            try:
                if self._moved:  # the person's lines may hold the text's numbers
                    (script := Script(self._source)).run(Watch({}))
                    graph = script.graph()
                loss = node_of(graph.root).data if graph else 0.0
                if graph and not (np.size(loss) == 1 and np.isfinite(loss).all()):
                    what = f"is {np.ravel(loss)[0]}" if np.size(loss) == 1 else "is an array"
                    told = f"`{graph.name}` {what}. Marking needs a loss that is one finite number."
                    return {"verdict": {"trouble": told}}
                return {"verdict": graph and asdict(script.verdict(graph))}
            except Exception as error:
                is_unanswered = str(error).startswith("check has nothing to judge")
                return {"verdict": None if is_unanswered else {"trouble": str(error)}}

    def _mark(self, exercise: Exercise, chosen: int) -> Iterator[Part]:
        attempts = [Attempt(self._source, question) for question in exercise.questions]
        self._program = attempts[chosen := min(chosen, len(attempts) - 1)]
        yield {"questions": [x.name.replace("_", " ") for x in exercise.questions]}
        if (error := (ran := self._ran())["error"]) and not error["isStop"]:
            error["unwritten"] = attempts[chosen].unwritten("forward")
        yield ran
        yield from self._shown(ran)
        if error and error["isStop"]:
            return
        for i in sorted(range(len(attempts)), key=lambda i: i != chosen):
            with _captured():
                result = attempts[i].result()
                is_forward = "forward pass" in result.text  # whose fault comes first
                roles = ("forward",) if is_forward else ("forward", "backward")
                unwritten = None if result.ok else attempts[i].unwritten(*roles)
            if (result.cause or "").endswith("Error") and PLACE not in result.text:
                result.text = f"The question itself fails, at no line of yours. {result.text}"
            yield {"result": {**asdict(result), "question": i, "unwritten": unwritten}}


def described(error: BaseException) -> Part:
    """Its text, and those lines of its traceback that are the program's, the innermost last."""
    lines = [n for x, n in traceback.walk_tb(error.__traceback__) if x.f_code.co_filename == PLACE]
    if isinstance(error, SyntaxError) and error.filename == PLACE:
        text, lines = f"{type(error).__name__}: {error.msg}", [error.lineno or 1]
    elif isinstance(error, EOFError) and "reading a line" in str(error):
        text = "input() gets no answer in the lab. Write the value in the program."
    elif isinstance(error, ModuleNotFoundError):
        text = f"The lab has no {error.name}. It has numpy, autograd_lite, nn and Python's library."
    else:
        text = "".join(traceback.format_exception_only(error)).strip()
        text = text.removeprefix(f"{type(error).__module__}.")
    return {
        "text": text[:LONGEST_ERROR],
        "lines": list(dict.fromkeys(reversed(lines)))[::-1],
        "isStop": isinstance(error, KeyboardInterrupt),
    }


class _Output(io.TextIOBase):
    """It keeps the end of what is printed."""

    def __init__(self) -> None:
        self._text = ""

    def write(self, text: str) -> int:
        self._text += text
        if len(self._text) > 2 * LONGEST_OUTPUT:
            self._text = self.getvalue()
        return len(text)

    def getvalue(self) -> str:
        return f"…{self._text[-LONGEST_OUTPUT:]}" if self._text[LONGEST_OUTPUT:] else self._text


@contextmanager
def _captured() -> Iterator[_Output]:
    output: Any = _Output()
    with redirect_stdout(output), redirect_stderr(output), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "tqdm:disabling monitor")  # there are no threads
        warnings.showwarning = lambda text, kind, *_, **__: print(f"{kind.__name__}: {text}")
        yield output
