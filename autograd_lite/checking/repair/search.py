"""Try the likeliest changes first, and go on from those that mend a part."""

import heapq
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from . import formulas
from .bench import Bench, Score
from .changes import ODD_VALUES, changes_to, habits
from .hook import Runaway
from .scene import Phrases, Scene
from .sites import Change, Site, tokens
from .source import Source, Splice
from .suspects import UNLIKELY, doubts

MOST_CHANGES, MOST_BRANCHES = 6, 4
SECONDS_FOR_BETTER = 1.0
PER_STEP, PER_WORD = 2.0, 0.1  # of two repairs, the shorter reads better
# Any other change may fit only by chance, as when two sizes are equal or a setting is 1. So it must
# hold for other sizes and settings too. These bring nothing in, and may leave some other limit.
NEVER_BY_CHANCE = {"overwritten", "windows", "repeated", "kept", "shared", "sign", "spelling"}
NEVER_BY_CHANCE |= {"direction", "sequence", "indentation"}
FOR_FORMULAS = 2.0  # the cost at which expressions are solved for


@dataclass(eq=False)
class Version:
    """The person's program after the `changes`. Further ones cost `head_start` more."""

    bench: Bench
    changes: tuple[Change, ...] = ()
    head_start: float = 0.0
    tried: set[Any] = field(default_factory=set)
    branches: Counter[Any] = field(default_factory=Counter)


class Search:
    def __init__(self, bench: Bench, proof: Callable[[], bool], confidence: Callable[[], float]):
        self._start, self._proof, self._confidence = bench, proof, confidence
        self._hook, self._serial = bench.hook, count()
        self._queue: list[tuple[float, int, partial[None]]] = []
        self._best: Version | None = None
        self._rank = 0.0, np.inf  # of the best: minus its confidence, and its cost

    def run(self) -> Version | None:
        self._plan(Version(self._start), 0.0, self._expand)
        while self._queue and not self._hook.is_late():
            cost, _, task = heapq.heappop(self._queue)
            if self._rank <= (-1.0, cost - 2 * PER_WORD):
                break
            with suppress(*ODD_VALUES):
                task()
        return self._best

    def _plan(self, version: Version, cost: float, task: Callable[..., None], *args: Any) -> None:
        entry = version.head_start + cost, next(self._serial), partial(task, version, *args)
        heapq.heappush(self._queue, entry)

    def _expand(self, version: Version) -> None:
        bench, groups = version.bench, dict[Any, dict[Scene, float]]()
        visits = bench.look()
        phrases = Phrases([x for x in bench.sources if any(x is y.source for y in visits)])
        for visit, doubt in zip(visits, doubts(bench, visits), strict=True):
            scene = Scene(visit, phrases, bench.hook)
            groups.setdefault((visit.source, doubt < UNLIKELY), {})[scene] = doubt
        for (source, _), own in groups.items():  # listing takes time too, so the unlikely wait
            self._plan(version, min(own.values()) + 0.7, self._list, source, own)

    def _list(self, version: Version, source: Source, scenes: dict[Scene, float]) -> None:
        bench, found = version.bench, list[tuple[Scene, Change]]()
        for scene, doubt in scenes.items():
            if self._hook.is_late():
                return
            found += ((scene, x.dearer(doubt)) for x in bench.call(list, changes_to(scene)))
        for change in [*(change for _, change in found), *habits(found)]:
            self._plan(version, change.cost, self._try, source, change)
        for scene, doubt in scenes.items() if bench.score.gaps else ():
            for i, site in enumerate(bench.call(formulas.sites, scene.at_first_turn())):
                cost = doubt + FOR_FORMULAS + 0.3 * min(i, 2) + 0.1 * i
                self._plan(version, cost, self._solve, site, doubt)

    def _solve(self, version: Version, site: Site, doubt: float) -> None:
        for change in formulas.solved(version.bench, site):
            self._try(version, site.scene.source, change.dearer(doubt))

    def _try(self, version: Version, source: Source, change: Change) -> None:
        bench, splices = version.bench, change.splices
        if (source, splices) in version.tried or all(map(source.has, splices)):
            return
        version.tried.add((source, splices))
        if change.site and bench.call(change.site.is_futile, splices[0].text):
            return
        if (score := bench.run_with(source, splices)).ok:
            self._prove(_after(version, source, change, score))
        elif (progress := _progress(bench.score, score)) and len(version.changes) < MOST_CHANGES:
            sign, delay = progress
            version.branches[sign] += 1
            if (taken := version.branches[sign]) <= (MOST_BRANCHES if delay > 1 else 1):
                delay += 0.3 * (taken - 1)
                self._plan(version, delay + 1.0, self._branch, source, change, score, delay)

    def _branch(self, version: Version, *step: Any) -> None:
        self._expand(_after(version, *step))

    def _prove(self, mended: Version) -> None:
        # A statement that is deleted may have had other work to do, such as a weight's update.
        is_deleted = any(x.kind == "needless" for x in mended.changes)
        growth = 20 if is_deleted else np.clip(_length(mended.bench) - _length(self._start), -3, 20)
        cost = sum(x.cost + PER_STEP for x in mended.changes) - PER_STEP + PER_WORD * float(growth)
        with suppress(Exception, Runaway), self._hook.for_many_runs():
            if self._rank <= (-1.0, cost) or not mended.bench.call(self._proof):
                return
            confidence = mended.bench.call(self._confidence)
            is_safe = confidence == 1 or all(x.kind in NEVER_BY_CHANCE for x in mended.changes)
            if is_safe and (-confidence, cost) < self._rank:
                self._best, self._rank = mended, (-confidence, cost)
        if self._best is mended:
            extra = SECONDS_FOR_BETTER * (1 if confidence == 1 and not mended.changes[1:] else 2.5)
            self._hook.deadline = min(self._hook.deadline, time.process_time() + extra)


def _after(
    version: Version, source: Source, change: Change, score: Score, delay: float = 0.0
) -> Version:
    """The version with no more of the change than it takes to get this score."""
    splices = list(change.splices)

    def suffices(fewer: list[Splice]) -> bool:
        other = version.bench.run_with(source, fewer)
        return (other.right, other.matches) == (score.right, score.matches)

    # Half of a move would write one statement twice, and lose another.
    if len(splices) > 1 and score.right and change.kind != "sequence":
        splices = next(([x] for x in splices if suffices([x])), splices)
        for splice in list(splices):
            if (fewer := [x for x in splices if x != splice]) and suffices(fewer):
                splices = fewer
    bench = version.bench.changed(source, splices)
    return Version(bench, (*version.changes, change), version.head_start + delay)


def _length(bench: Bench) -> int:
    return sum(len(tokens(x.text)) for x in bench.sources)


def _progress(old: Score, new: Score) -> tuple[Any, float] | None:
    """What has become better, and how long to wait before going on from there."""
    if new.is_forbidden or not new.right >= old.right:
        return None
    if new.crash:
        is_later = old.crash and new.crash != old.crash and new.steps > old.steps
        return (new.steps, 1.3) if is_later else None
    if old.crash:
        return (frozenset(new.right), new.matches), 0.9 if new.right else 1.8
    if new.right > old.right:
        return frozenset(new.right), 0.5
    return (new.matches, 1.0) if new.matches > old.matches + 1 else None
