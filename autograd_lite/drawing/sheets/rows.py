"""A long picture wraps into rows, like text. An arrow that runs far starts from a stand-in."""

from __future__ import annotations

from collections import defaultdict
from itertools import accumulate, chain

from ...ops.table import shape_of
from ..structure.groups import Group, Item, shared
from ..structure.scene import Edge, Scene
from .arrays import grid_shape

SLIDE = 1280, 720  # in points, where the smallest text has 12
EASY, LEGIBLE = 0.9, 0.8  # below these scales, a picture wraps, and closes its groups
MOST_ROWS = 6
_TOTAL_LENGTH, _SHORT_EDGE = 1500, 3  # in columns
_GAP, _FRAME, _LEGEND = 30, 32, 55  # points between columns, around a frame, and below it all
_CROSSING = 60  # what an arrow or a frame across a row's end is worth, in points of unevenness


class Rows:
    """`row` has each item's row, and `far` the arrows that are not drawn from end to end.

    An arrow must span `least` columns, so that its source stands before the frames that it enters.
    `scale` is how far the picture must shrink for a slide: a guess, made without Graphviz.
    """

    def __init__(self, scene: Scene, *, wrap: bool) -> None:
        self._scene = scene
        self.least: dict[Edge, int] = {}
        self._leaving: dict[Item, list[Edge]] = {item: [] for item in scene.items}
        for item in scene.items:
            for edge in scene.edges(item):
                if (source := scene.item_of[edge.source]) in self._leaving and not edge.is_implied:
                    self._leaving[source].append(edge)
        self._column = column = self._columns()
        self._by_column: list[list[Item]] = [[] for _ in range(max(column.values()) + 1)]
        for item in scene.items:
            self._by_column[column[item]].append(item)
        self._sizes = {item: self._size(item) for item in scene.items}
        self._widths = [
            max((self._sizes[item][0] for item in items), default=0) + _GAP
            for items in self._by_column
        ]

        cuts = [0]
        for count in range(2, MOST_ROWS + 1 if wrap else 0):
            scale = self._scale(cuts)
            if scale < EASY and self._scale(more := self._cuts(count)) > 1.1 * scale:
                cuts = more
        self.scale = self._scale(cuts)
        self.row: dict[Item, int] = {}
        for item in reversed(scene.items):
            self.row[item] = sum(cut <= column[item] for cut in cuts[1:])
            if self._leaving[item] and scene.is_leaf(item):  # a leaf stays with its first user
                self.row[item] = min(self.row[edge.target] for edge in self._leaving[item])

        spans = [(x, edge) for x, edges in self._leaving.items() for edge in edges]
        lengths = {edge: column[edge.target] - column[x] for x, edge in spans}
        # Layout time grows fast with the arrows' total length.
        is_slow = sum(lengths.values()) > _TOTAL_LENGTH
        self.far = {
            edge
            for x, edge in spans
            if self.row[x] != self.row[edge.target] or (is_slow and lengths[edge] > _SHORT_EDGE)
        }

    def _columns(self) -> dict[Item, int]:
        """Each item stands just before the first item or frame that needs it."""
        frames = self._scene.frames
        depth: dict[Item, int] = {}  # of a frame: that of its deepest item
        for item in reversed(self._scene.items):
            depth[item] = 0
            for edge in self._leaving[item]:
                around = (*frames[edge.target], edge.target)
                entered = depth.get(around[len(shared(frames[item], around))], 0)
                self.least[edge] = entered - depth.get(edge.target, 0) + 1
                depth[item] = max(depth[item], entered + 1)
            for frame in frames[item]:
                # Leaves come last, so their column is reserved by their user.
                has_leaf = any(frame in frames[x] for x in self._leaves_of(item))
                depth[frame] = max(depth.get(frame, 0), depth[item] + has_leaf)
        deepest = max(depth.values())
        return {item: deepest - depth[item] for item in self._scene.items}

    def _leaves_of(self, item: Item) -> list[Item]:
        sources = (self._scene.item_of[edge.source] for edge in self._scene.edges(item))
        return [source for source in sources if self._scene.is_leaf(source)]

    def _height(self, items: list[Item], level: int = 0) -> float:
        """Of the tallest column. A frame is as tall in each of its columns."""
        framed: dict[Group, list[Item]] = defaultdict(list)
        heights: dict[int, float] = defaultdict(float)
        for item in items:
            if len(frames := self._scene.frames[item]) > level:
                framed[frames[level]].append(item)
            else:
                heights[self._column[item]] += self._sizes[item][1]
        for inside in framed.values():
            height = self._height(inside, level + 1) + _FRAME
            for column in {self._column[item] for item in inside}:
                heights[column] += height
        return max(heights.values(), default=0.0)

    def _size(self, item: Item) -> tuple[float, float]:
        results = self._scene.results(item)[:3]
        heading = 50 if isinstance(item, Group) else 35
        has_gradient = results[0].requires_grad
        if not (shape := shape_of(results[0].data)):
            return 100, heading + 60
        if (grid := grid_shape(shape)) is None:
            return (112, heading + 82 * len(results)) if has_gradient else (80, 105)
        rows, columns = grid
        if columns == 1:
            return 130, heading + (40 + 17 * rows) * len(results)
        return 15 + 60 * columns, heading + (40 + 17 * (1 + has_gradient) * rows) * len(results)

    def _cuts(self, count: int) -> list[int]:
        """The first column of each of `count` rows of about one width, where little crosses."""
        ends = list(accumulate(self._widths, initial=0.0))
        crossings = [0] * len(self._widths)
        for item, edges in self._leaving.items():
            last = max((self._column[edge.target] for edge in edges), default=0)
            for i in range(self._column[item] + 1, last + 1):
                crossings[i] += 1
        framed = [
            {x for item in items for x in self._scene.frames[item]} for items in self._by_column
        ]
        costs = [
            _CROSSING * (crossings[i] + len(framed[i - 1] & framed[i])) for i in range(len(framed))
        ]
        marks = [ends[-1] * row / count for row in range(1, count)]
        columns = range(len(costs))
        return sorted(
            {0, *(min(columns, key=lambda i: abs(ends[i] - x) + costs[i]) for x in marks)}
        )

    def _scale(self, cuts: list[int]) -> float:
        rows = [slice(*pair) for pair in zip(cuts, [*cuts[1:], None], strict=True)]
        width = max(sum(self._widths[row]) + (50 if row.start else 0) for row in rows)
        height = _LEGEND + sum(self._height(list(chain(*self._by_column[row]))) for row in rows)
        return float(min(SLIDE[0] / width, SLIDE[1] / height))
