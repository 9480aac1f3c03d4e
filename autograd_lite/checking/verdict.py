"""What every check answers, and the report that it is written from. All of it is plain data."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import PurePath
from typing import Any

_COLOURS = {"right": "#2e8540", "wrong": "#d9372b", "follows": "#b87800", "undecided": "#7d7d7d"}
UNKNOWN = "The check cannot name the cause."
# The code of each kind of mistake, and a hint at it that holds no part of any right line.
KINDS: dict[str | None, str] = {
    "flipped_sign": "It points the wrong way. Follow each minus sign of the forward pass.",
    "missing_factor_2": "A constant is missing. What does the derivative of a square bring down?",
    "missing_mean": "It is too large. What does an average do to the share of each term?",
    "extra_mean": "It is too small: an average is taken that the forward pass does not take.",
    "constant_factor": "A constant factor is off. Follow each constant of the forward pass.",
    "missing_slope": "The gradient passes through a function, and its slope is left out.",
    "slope_at_activation": "A slope is taken at a function's output, where its input is meant.",
    "wrong_slope": "The slope that is used is not that of the function in the forward pass.",
    "missing_path": "A value is used more than once, and not every use sends its share back.",
    "wrong_reduction": "The shares are not gathered as the forward pass spread them out.",
    "diagonal_only": "Each output depends on several inputs, but only one of them is counted.",
    "repeated_index": "An element that is picked more than once gets only one of its shares.",
    "wrong_operand": "A step of the chain rule takes the wrong array, or leaves one out.",
    "untransposed_weights": "The gradient goes back through the weights the wrong way round.",
    "transposed_gradient": "A gradient is laid out as its variable is, and this one is not.",
    "reversed_layers": "The steps are taken in the wrong order.",
    "updated_weights": "The weights change before the gradient has gone back through them.",
    "rashid_shortcut": "The error that is sent back has skipped a step of the chain rule.",
    "missing_layer": "No numbers are given for it.",
    "wrong_shape": "A gradient has the shape of its variable, and this one has another.",
    "not_finite": "It holds a NaN or an infinity.",
    "crash": "It raises an error.",
    None: "Go through the forward pass backwards, and compare each step with its line.",
}


@dataclass(frozen=True)
class Verdict:
    """`name` is the first wrong answer on the way back, and `mistake` a stable code for its cause.

    `marks` has "right", "wrong", "follows" or "undecided" for each name, from the root back.
    `line` is the number of the person's wrong line, and `repair` is that line mended. `forward`
    says whether the forward pass is right, if it was judged. `hints` tell where, why, and the
    answer. `layer` counts a perceptron's layers from 1.

    `dataclasses.asdict(verdict)` can be sent as JSON, and `Verdict(**fields)` reads it back.
    """

    ok: bool
    name: str | None = None
    mistake: str | None = None
    text: str = ""
    marks: dict[str, str] = field(default_factory=dict)
    line: int | None = None
    repair: str | None = None
    forward: bool | None = None
    hints: tuple[str, ...] = ()
    layer: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "hints", tuple(self.hints) or (self.text,) * 3)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Verdict.__init__(self, **state)  # a stored verdict may have fewer fields

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        marks = "".join(
            f'<span style="display: inline-block; margin: 0 1.2em 0.3em 0">'
            f'<code>{html.escape(name)}</code> <b style="color: {_COLOURS[mark]}">{mark}</b></span>'
            for name, mark in self.marks.items()
        )
        text = f'<pre style="white-space: pre-wrap">{html.escape(self.text)}</pre>'
        return f'<div class="tex2jax_ignore mathjax_ignore"><div>{marks}</div>{text}</div>'


@dataclass(frozen=True)
class Edit:
    """The statement that begins at `line` of the person's `file`, and what it should be.

    `new` is None where the place is known and no repair is, as for a crash.
    """

    file: str
    line: int
    old: str
    new: str | None = None

    @property
    def place(self) -> str:
        return f"{PurePath(self.file).name}, line {self.line}"

    def lines(self) -> Iterator[str]:
        yield f"{self.place}:"
        sides = [("", self.old)] if self.new is None else [("-  ", self.old), ("+  ", self.new)]
        for sign, text in sides:
            yield from (f"  {sign}{line}" for line in text.splitlines())


@dataclass(frozen=True)
class Fault:
    """One mistake: the sentence that says `where` it is, its `cause`, and its code.

    `formula` has the right lines as `derive` writes them, which the `edits` of the person's own
    lines replace. `details` follow them. `hint` says why, and gives no part of the right line away.
    Without it, the kind of mistake is told.
    """

    where: str
    cause: str = ""
    name: str | None = None
    mistake: str | None = None
    formula: Sequence[str] = ()
    details: Sequence[str] = ()
    edits: Sequence[Edit] = ()
    hint: str = ""

    def lines(self) -> Iterator[str]:
        yield f"{self.where} {self.cause}".strip()
        if self.formula and all(edit.new is None for edit in self.edits):
            yield "  It should be:"
            yield from (f"    {line}" for line in self.formula)
        yield from (f"  {line}" for edit in self.edits for line in edit.lines())
        yield from (f"  {line}" for line in self.details)

    def hints(self) -> tuple[str, str]:
        places = " and ".join(place for place, _ in groupby(edit.place for edit in self.edits))
        where = self.where + (f" Look at {places}." if places else "")
        return where, f"{where} {self.hint or KINDS[self.mistake]}"


@dataclass(frozen=True)
class Report:
    """The `marks` by name, the `faults` from the root back, and the `remarks` that end the text.

    Remarks are shown with every hint, so they give nothing away.
    """

    marks: dict[str, str] = field(default_factory=dict)
    faults: Sequence[Fault] = ()
    remarks: Sequence[str] = ()
    forward: bool | None = None

    @property
    def ok(self) -> bool:
        is_right = set(self.marks.values()) == {"right"}
        return is_right and not self.faults and self.forward is not False

    def verdict(self) -> Verdict:
        first = next(iter(self.faults), Fault(""))
        edit = next((edit for fault in self.faults for edit in fault.edits), None)
        steps = [[fault.hints()[i] for fault in self.faults] for i in (0, 1)]
        steps.append([line for fault in self.faults for line in fault.lines()])
        hints = tuple("\n".join([*lines, *self.remarks]) for lines in steps)
        line, repair = (edit.line, edit.new) if edit else (None, None)
        fields = first.name, first.mistake, hints[-1], self.marks, line, repair, self.forward, hints
        return Verdict(self.ok, *fields)
