"""Which sheets a page has, and where opening and closing lead from each of them."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import Any

from ..sheets.dot import Sheet
from ..structure.items import Item
from ..structure.scene import Scene
from ..style import printable, shortened

MOST_ITEMS = 1000  # inside all boxes together: further boxes stay closed

Link = dict[str, Any]  # the title of a group, the number of a sheet, and a node to choose on it


def scenes_of(whole: Scene, max_nodes: int) -> list[Scene]:
    """The whole graph, the inside of each box, and the whole graph with ever fewer frames open."""
    return [whole, *_insides(whole, max_nodes), *_overviews(whole)]


def _insides(whole: Scene, max_nodes: int) -> Iterator[Scene]:
    queue, room = deque([whole]), MOST_ITEMS
    while queue:
        scene = queue.popleft()
        for item in scene.items if scene.top.kind != "fold" else ():
            if item.has_inside and room > 0:
                inside = Scene(whole.graph, item, whole.closed)
                if len(inside.items) <= max_nodes:
                    queue.append(inside)
                    room -= len(inside.items)
                    yield inside


def _overviews(scene: Scene) -> Iterator[Scene]:
    """Each closes the innermost frames of the one before."""
    while nests := {frames for frames in scene.frames.values() if frames}:
        innermost = {frames[-1] for frames in nests} - {x for frames in nests for x in frames[:-1]}
        scene = Scene(scene.graph, scene.top, scene.closed | innermost)
        yield scene


class Links:
    """Where each group leads when it is opened, and when it is closed."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.opening: dict[Item, Link] = {}
        self.closing: dict[Item, Link] = {}
        self.keys: dict[Sheet, str] = {}  # by which a sheet is known again in another graph's page
        whole, counts = sheets[0].scene.top, Counter[str]()
        for number, sheet in enumerate(sheets):
            scene = sheet.scene
            counts[scene.top.title] += 1
            self.keys[sheet] = f"{printable(scene.top.title)} {counts[scene.top.title]}"
            if scene.top is not whole:
                self.opening[scene.top] = _link(scene.top, number, None)
            for item, name in sheet.ids.items():
                if item.is_group:
                    self.closing.setdefault(item, _link(item, number, name))
                if scene.top is whole:  # a frame opens at its last item, on its last sheet
                    self.opening |= {x: _link(x, number, name) for x in scene.frames[item]}


def _link(group: Item, sheet: int, node: str | None) -> Link:
    return {"title": printable(shortened(group.title)), "sheet": sheet, "node": node}
