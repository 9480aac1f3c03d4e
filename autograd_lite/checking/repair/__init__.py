"""Mend a person's own lines, by trying small changes to their text.

`bench` runs their functions with a change, under a `hook`. `suspects` says which statements feed
the wrong answers, a `scene` knows the values at hand there, and `changes` lists what to try.
`search` goes through that, the likeliest first.
"""

import difflib
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import NamedTuple

import numpy as np

from ..verdict import Edit
from .bench import Bench, Forbidden, Score
from .causes import CAUSES, OF_SHAPE
from .hook import Hook
from .search import Search
from .source import Source

__all__ = ["Forbidden", "Repair", "Score", "mend"]


class Repair(NamedTuple):
    edits: list[Edit]
    cause: str
    mistake: str | None
    is_of_shape: bool


def mend(
    functions: Sequence[FunctionType],
    trial: Callable[[], Score],
    proof: Callable[[], bool],
    seconds: float,
    confidence: Callable[[], float] = lambda: 1.0,
) -> Repair | None:
    """The smallest change to `functions` after which `trial` finds nothing wrong and `proof` holds.

    Each of the three callables runs the functions, which then have the changed code. Of several
    repairs, the one with the highest `confidence`, from 0 to 1, is taken. `seconds` are the
    processor's.
    """
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        sources = [x for x in map(Source.of, functions) if x is not None]
        bench = Bench(sources, hook := Hook(seconds), trial)
        as_it_runs = Bench([], hook, trial).score
        bench.look()  # so that the hook sees how large the variables are, and then how many steps
        if bench.score.ok or not bench.score.is_like(as_it_runs):
            return None  # the text has been edited
        hook.settle(is_complete=not bench.score.crash)
        mended = Search(Bench(sources, hook, trial), proof, confidence).run()
    if mended is None:
        return None
    pairs = zip(sources, mended.bench.sources, strict=True)
    edits = [edit for old, new in pairs for edit in _edits(old, new)]
    kind = mended.changes[0].kind
    return Repair(edits, *CAUSES[kind], kind in OF_SHAPE)


def _edits(old: Source, new: Source) -> Iterator[Edit]:
    """One for each line, where they can be paired. A line that moves sideways keeps its margin."""
    before, after = (x.text.split("\n")[old.tree.lineno - 1 :] for x in (old, new))
    if len(before) == len(after):
        blocks = [(i, i + 1, i, i + 1) for i in range(len(before)) if before[i] != after[i]]
    else:
        codes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        blocks = [code[1:] for code in codes if code[0] != "equal"]
    for start, end, new_start, new_end in blocks:
        if start == end or new_start == new_end:
            start, new_start = start - 1, new_start - 1
        was, becomes = "\n".join(before[start:end]), "\n".join(after[new_start:new_end])
        if was.strip() != becomes.strip():
            was, becomes = textwrap.dedent(was).rstrip(), textwrap.dedent(becomes).rstrip()
        yield Edit(old.original.co_filename, old.tree.lineno + start, was, becomes)
