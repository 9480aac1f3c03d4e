"""A class's results as a table, feedback, a tally, a CSV file and Gradescope's JSON."""

import csv
import json
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .questions import Question, Result

LONGEST_CELL = 32_000  # Excel holds 32,767 characters


@dataclass
class Report:
    questions: Sequence[Question]
    results: Mapping[str, Sequence[Result]]  # by the submission's name
    hints: int | None

    @property
    def all_passed(self) -> bool:
        return all(result.ok for results in self.results.values() for result in results)

    @property
    def most(self) -> float:
        return sum(question.points for question in self.questions)

    def marked(self, name: str) -> list[tuple[Question, Result]]:
        return list(zip(self.questions, self.results[name], strict=True))

    def scores(self, name: str) -> list[float]:
        return [question.points * result.ok for question, result in self.marked(name)]

    def feedback(self, name: str) -> str:
        return "\n".join(
            f"{question.name}: {'right' if result.ok else 'not right'}\n"
            + textwrap.indent(_printable(result.feedback(self.hints)), "  ")
            for question, result in self.marked(name)
        )

    def table(self) -> str:
        rows = [["submission", *(question.name for question in self.questions), "total"]]
        for name in self.results:
            scores = self.scores(name)
            total = f"{sum(scores):g}/{self.most:g}"
            rows.append([_printable(name), *(f"{x:g}" for x in scores), total])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
        )

    def tally(self) -> str:
        pairs = (pair for name in self.results for pair in self.marked(name))
        counts = Counter((question.name, x.cause or "wrong") for question, x in pairs if not x.ok)
        lines = (
            f"{count:5}  {question}: {_printable(cause).replace('_', ' ')}"
            for (question, cause), count in counts.most_common()
        )
        return "\n".join(["The class's mistakes, commonest first:", *lines]) if counts else ""

    def text(self) -> str:
        """The table comes last, where a long output leaves it in sight."""
        parts = [
            f"{_printable(name)}\n{textwrap.indent(self.feedback(name), '  ')}"
            for name in self.results
        ]
        tally = self.tally() if len(self.results) > 1 else ""
        return "\n\n".join(filter(None, [*parts, self.table(), tally]))

    def write_csv(self, path: Path) -> None:
        # Excel reads a CSV file as UTF-8 only if it starts with the mark that "-sig" adds.
        with open(path, "w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            names = [question.name for question in self.questions]
            writer.writerow(["submission", *names, "total", "out of", "feedback"])
            for name in self.results:
                numbers = map(_number, [*(scores := self.scores(name)), sum(scores), self.most])
                writer.writerow([_cell(name), *numbers, _cell(self.feedback(name))])

    def write_feedback(self, folder: Path) -> None:
        for name in self.results:
            file = folder / f"{name.rstrip('/').replace('/', '-')}.txt"
            file.write_text(f"{self.feedback(name)}\n", "utf-8")

    def write_gradescope(self, path: Path) -> None:
        [name] = self.results
        tests = [
            {
                "name": question.name,
                "score": _number(question.points * result.ok),
                "max_score": _number(question.points),
                "status": "passed" if result.ok else "failed",
                "output": _printable(result.feedback(self.hints)),
                "output_format": "text",
            }
            for question, result in self.marked(name)
        ]
        whole = {"score": _number(sum(self.scores(name))), "tests": tests}
        path.write_text(json.dumps(whole, indent=2), "utf-8")


def _number(x: float) -> float:
    return int(x) if x == int(x) else round(x, 6)


def _printable(text: str) -> str:
    """A student's text cannot move a terminal's cursor."""
    return "".join(x if x.isprintable() or x == "\n" else ascii(x)[1:-1] for x in text)


def _cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = _printable(text)[:LONGEST_CELL]
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text
