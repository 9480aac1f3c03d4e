"""Try the likeliest changes first, and go on from those that mend a part."""

import heapq
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from . import formulas
from .bench import Bench, Score
from .changes import ODD_VALUES, changes_to, habits
from .limits import Runaway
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
    score: Score
    changes: tuple[Change, ...] = ()
    head_start: float = 0.0
    tried: set[Any] = field(default_factory=set)
    branches: dict[Any, int] = field(default_factory=dict)


class Search:
    def __init__(
        self, trial: Callable[[], Score], proof: Callable[[], bool], confidence: Callable[[], float]
    ) -> None:
        self._trial, self._proof, self._confidence = trial, proof, confidence
        self._queue: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._serial = count()
        self._best: tuple[tuple[float, float], Version] | None = None

    def run(self, start: Version) -> Version | None:
        self._length, self._limits = _length(start), start.bench.hook
        self._plan(0.0, self._expand, start)
        while self._queue and not self._limits.is_late():
            cost, _, task, arguments = heapq.heappop(self._queue)
            if self._is_beaten(cost - 2 * PER_WORD):
                break
            with suppress(*ODD_VALUES):
                task(*arguments)
        return None if self._best is None else self._best[1]

    def _is_beaten(self, cost: float) -> bool:
        return self._best is not None and self._best[0] <= (-1.0, cost)

    def _plan(self, cost: float, task: Callable[..., None], *arguments: Any) -> None:
        heapq.heappush(self._queue, (cost, next(self._serial), task, arguments))

    def _expand(self, version: Version) -> None:
        bench = version.bench
        visits = bench.look(self._trial)
        phrases = Phrases([x for x in bench.sources if any(x is y.source for y in visits)])
        found = zip(visits, doubts(bench, self._trial, version.score, visits), strict=True)
        groups: dict[Any, dict[Scene, float]] = {}
        for visit, doubt in found:  # listing takes time too, so the unlikely wait
            scene = Scene(visit, phrases, bench.hook)
            groups.setdefault((visit.source, doubt < UNLIKELY), {})[scene] = doubt
        for (source, _), own in groups.items():
            self._plan(
                version.head_start + min(own.values()) + 0.7, self._list, version, source, own
            )

    def _list(self, version: Version, source: Source, scenes: dict[Scene, float]) -> None:
        made = {habit for x in version.changes for habit in x.habits}
        kinds, found = {x.kind for x in version.changes}, []
        for scene, doubt in scenes.items():
            if self._limits.is_late():
                return
            for change in version.bench.call(partial(list, changes_to(scene))):
                again = 0.5 * (not made.isdisjoint(change.habits)) + 0.5 * (change.kind in kinds)
                found.append((scene, change._replace(cost=change.cost + doubt - again)))
        for change in [*(change for _, change in found), *habits(found)]:
            self._plan(version.head_start + change.cost, self._try, version, source, change)
        for scene, doubt in scenes.items() if version.score.gaps else ():
            sites = version.bench.call(partial(formulas.sites, scene.at_first_turn()))
            for i, site in enumerate(sites):
                cost = version.head_start + doubt + FOR_FORMULAS + 0.3 * min(i, 2) + 0.1 * i
                self._plan(cost, self._solve, version, site, doubt)

    def _solve(self, version: Version, site: Site, doubt: float) -> None:
        for change in formulas.solved(version.bench, self._trial, version.score, site):
            self._try(version, site.scene.source, change._replace(cost=change.cost + doubt))

    def _score(self, version: Version, source: Source, splices: Sequence[Splice]) -> Score:
        try:
            code = version.bench.code(source, splices)
        except (SyntaxError, ValueError):
            return Score(is_forbidden=True)
        return version.bench.score(self._trial, code)

    def _try(self, version: Version, source: Source, change: Change) -> None:
        if (source, change.splices) in version.tried or all(map(source.has, change.splices)):
            return
        version.tried.add((source, change.splices))
        if change.site and version.bench.call(
            partial(change.site.is_futile, change.splices[0].text)
        ):
            return
        score = self._score(version, source, change.splices)
        if score.ok:
            self._prove(version, source, change, score)
        elif (progress := _progress(version.score, score)) and len(version.changes) < MOST_CHANGES:
            sign, delay = progress
            taken = version.branches[sign] = version.branches.get(sign, 0) + 1
            if taken <= (MOST_BRANCHES if delay > 1 else 1):
                start = version.head_start + delay + 0.3 * (taken - 1)
                branch = partial(self._after, version, source, change, score)
                self._plan(start + 1.0, lambda: self._expand(replace(branch(), head_start=start)))

    def _after(self, version: Version, source: Source, change: Change, score: Score) -> Version:
        """The version with no more of the change than it takes to get this score."""
        splices = list(change.splices)

        def suffices(fewer: list[Splice]) -> bool:
            other = self._score(version, source, fewer)
            return (other.right, other.matches) == (score.right, score.matches)

        # Half of a move would write one statement twice, and lose another.
        if len(splices) > 1 and score.right and change.kind != "sequence":
            splices = next(([x] for x in splices if suffices([x])), splices)
            for splice in list(splices):
                if (fewer := [x for x in splices if x != splice]) and suffices(fewer):
                    splices = fewer
        return Version(version.bench.changed(source, splices), score, (*version.changes, change))

    def _prove(self, version: Version, source: Source, change: Change, score: Score) -> None:
        mended = self._after(version, source, change, score)
        # A statement that is deleted may have had other work to do, such as a weight's update.
        is_deleted = any(x.kind == "needless" for x in mended.changes)
        growth = 20 if is_deleted else np.clip(_length(mended) - self._length, -3, 20)
        cost = sum(x.cost + PER_STEP for x in mended.changes) - PER_STEP + PER_WORD * float(growth)
        if self._is_beaten(cost):
            return
        try:
            with mended.bench.hook.for_many_runs():
                if not mended.bench.call(self._proof):
                    return
                confidence = mended.bench.call(self._confidence)
        except (Exception, Runaway):
            return
        if confidence < 1 and any(x.kind not in NEVER_BY_CHANCE for x in mended.changes):
            return
        if self._best is None or (-confidence, cost) < self._best[0]:
            self._best = (-confidence, cost), mended
            extra = SECONDS_FOR_BETTER * (1 if confidence == 1 and not version.changes else 2.5)
            self._limits.deadline = min(self._limits.deadline, time.process_time() + extra)


def _length(version: Version) -> int:
    return sum(len(tokens(x.text)) for x in version.bench.sources)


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
