"""A long picture wraps into rows, like text. An arrow that runs far starts from a stand-in."""

from bisect import bisect
from collections import defaultdict
from itertools import accumulate, chain

from ...core.graph import Node
from ...ops.table import shape_of
from ..structure.items import Item, shared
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
        self._leaving = {
            item: [x for x in edges if not x.is_implied] for item, edges in scene.leaving().items()
        }
        self._column = column = self._columns()
        self._by_column: list[list[Item]] = [[] for _ in range(max(column.values()) + 1)]
        for item in scene.items:
            self._by_column[column[item]].append(item)
        self._sizes = {item: _size(item, scene.results(item)[:3]) for item in scene.items}
        widths = ([self._sizes[item][0] for item in items] for items in self._by_column)
        self._widths = [max(own, default=0) + _GAP for own in widths]

        cuts = [0]
        for count in range(2, MOST_ROWS + 1 if wrap else 0):
            scale = self._scale(cuts)
            if scale < EASY and self._scale(more := self._cuts(count)) > 1.1 * scale:
                cuts = more
        self.scale = self._scale(cuts)
        self.row = {item: bisect(cuts, column[item]) - 1 for item in scene.items}
        for item, edges in self._leaving.items():
            if edges and item.is_leaf:  # it stays with its first user
                self.row[item] = min(self.row[edge.target] for edge in edges)

        lengths = {edge: column[edge.target] - column[edge.start] for edge in self.least}
        # Layout time grows fast with the arrows' total length.
        is_slow = sum(lengths.values()) > _TOTAL_LENGTH
        self.far = {
            edge
            for edge, length in lengths.items()
            if self.row[edge.start] != self.row[edge.target] or (is_slow and length > _SHORT_EDGE)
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
            # Leaves come last, so their column is reserved by their user.
            leaves = [edge.start for edge in self._scene.edges(item) if edge.start.is_leaf]
            for frame in frames[item]:
                has_leaf = any(frame in frames[x] for x in leaves)
                depth[frame] = max(depth.get(frame, 0), depth[item] + has_leaf)
        deepest = max(depth.values())
        return {item: deepest - depth[item] for item in self._scene.items}

    def _height(self, items: list[Item], level: int = 0) -> float:
        """Of the tallest column. A frame is as tall in each of its columns."""
        framed: dict[Item, list[Item]] = defaultdict(list)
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

    def _cuts(self, count: int) -> list[int]:
        """The first column of each of `count` rows of about one width, where little crosses."""
        ends = list(accumulate(self._widths, initial=0.0))
        frames = [{x for y in items for x in self._scene.frames[y]} for items in self._by_column]
        crossings = [len(frames[i - 1] & frames[i]) for i in range(len(frames))]
        for item, edges in self._leaving.items():
            last = max((self._column[edge.target] for edge in edges), default=0)
            for i in range(self._column[item] + 1, last + 1):
                crossings[i] += 1
        cuts = {0}
        for mark in (ends[-1] * row / count for row in range(1, count)):
            costs = [abs(ends[i] - mark) + _CROSSING * x for i, x in enumerate(crossings)]
            cuts.add(costs.index(min(costs)))
        return sorted(cuts)

    def _scale(self, cuts: list[int]) -> float:
        rows = [slice(*pair) for pair in zip(cuts, [*cuts[1:], None], strict=True)]
        width = max(sum(self._widths[row]) + (50 if row.start else 0) for row in rows)
        height = _LEGEND + sum(self._height(list(chain(*self._by_column[row]))) for row in rows)
        return float(min(SLIDE[0] / width, SLIDE[1] / height))


def _size(item: Item, results: list[Node]) -> tuple[float, float]:
    """The width and the height of a card, roughly."""
    heading, has_gradient = 50 if item.is_group else 35, results[0].requires_grad
    if not (shape := shape_of(results[0].data)):
        return 100, heading + 60
    if (grid := grid_shape(shape)) is None:
        return (112, heading + 82 * len(results)) if has_gradient else (80, 105)
    rows, columns = grid
    if columns == 1:
        return 130, heading + (40 + 17 * rows) * len(results)
    return 15 + 60 * columns, heading + (40 + 17 * (1 + has_gradient) * rows) * len(results)
