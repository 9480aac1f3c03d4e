"""The one walk over users' objects."""

import dataclasses
import functools
from collections import OrderedDict, defaultdict, deque, namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

from autograd_lite import objects

Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    w: object


@dataclasses.dataclass
class Record:
    w: object


class Plain:
    def __init__(self, w):
        self.w = w

    def get(self):
        return self.w


class Dotted(dict):
    def __init__(self, w):
        super().__init__(w=w)
        self.__dict__ = self


def object_array(w):
    array = np.full((2, 2), None)
    array[1, 0] = w
    return array


# How to hold a thing, how to read it back, and its two names.
CONTAINERS = [
    (lambda w: [w], lambda h: h[0], "m.0", "m[0]"),
    (lambda w: (None, w), lambda h: h[1], "m.1", "m[1]"),
    (lambda w: Pair(None, w), lambda h: h.right, "m.1", "m.right"),
    (lambda w: {"w": w}, lambda h: h["w"], "m.w", "m['w']"),
    (lambda w: OrderedDict(w=w), lambda h: h["w"], "m.w", "m['w']"),
    (lambda w: defaultdict(list, w=w), lambda h: h.default_factory() or h["w"], "m.w", "m['w']"),
    (Dotted, lambda h: h.w, "m.w", "m['w']"),
    (lambda w: deque([w], 3), lambda h: h[h.maxlen - 3], "m.0", "m[0]"),
    (Frozen, lambda h: h.w, "m.w", "m.w"),
    (Record, lambda h: h.w, "m.w", "m.w"),
    (lambda w: SimpleNamespace(w=w), lambda h: h.w, "m.w", "m.w"),
]
OTHERS = [
    (Plain, lambda h: h.w, "m.w", "m.w"),
    (object_array, lambda h: h[1, 0], "m.2", "m[1, 0]"),
    (lambda w: lambda: w, lambda h: h(), "m.w", "m.w"),
    (lambda w: lambda a=0, v=w: v, lambda h: h(), "m.v", "m.v"),
    (lambda w: lambda *, v=w: v, lambda h: h(), "m.v", "m.v"),
    (lambda w: Plain(w).get, lambda h: h(), "m.__self__.w", "m.__self__.w"),
    (lambda w: functools.partial(max, w, 0.0), lambda h: h(), "m.args.0", "m.args[0]"),
]


@pytest.mark.parametrize(("hold", "read", "dotted", "spelled"), CONTAINERS + OTHERS)
def test_the_walk_finds_a_part_and_a_copy_can_hold_another(hold, read, dotted, spelled):
    holder = hold(1.5)
    [path] = [path for path, x in objects.walk(holder, name="m") if type(x) is float and x]
    assert (path.dotted, str(path)) == (dotted, spelled)
    new = 2.5
    for step in reversed(path.steps()[1:]):
        new = objects.like(step.holder, objects.parts(step.holder) | {(step.how, step.key): new})
    assert (type(new), read(new), read(holder)) == (type(holder), 2.5, 1.5)


@pytest.mark.parametrize(("hold", "read"), [case[:2] for case in CONTAINERS])
def test_containers_are_rebuilt_around_new_leaves(hold, read):
    tree = [hold(1.5), 3.0]
    assert objects.leaves(tree) == [1.5, 3.0]
    new = objects.rebuild(tree, [2.5, 4.0])
    assert (read(new[0]), new[1], read(tree[0])) == (2.5, 4.0, 1.5)
    assert objects.matching_leaves(tree, new, "tangent") == [2.5, 4.0]


def test_a_shared_thing_has_every_name_and_a_cycle_ends():
    shared = Record(1.5)
    root = Record([shared, shared])
    shared.parent = root

    def names(**options):
        return [path.dotted for path, x in objects.walk(root, **options) if type(x) is float]

    assert names() == ["w.0.w", "w.1.w"]
    assert names(once=True) == ["w.0.w"]
    root.near = shared
    assert names(nearest_first=True) == ["near.w"]
    new = objects.rebuild(root, [1.0, 2.0, 3.0])
    assert new.w[1].w == 2.0
    assert new.w[1].parent is new


def test_depth_meets_no_recursion_limit():
    tree = 1.5
    for _ in range(5000):
        tree = [tree]
    assert objects.leaves(objects.rebuild(tree, [2.5])) == [2.5]


def test_refill_undoes_every_change():
    things = [[1, 2], {"a": 1, "b": 2}, deque([1]), {1}, Record(1)]
    before = [objects.parts(thing) for thing in things]
    things[0].append(3), things[1].pop("a"), things[2].clear(), things[3].add(2)
    things[4].w, things[4].extra = 2, 3
    assert not any(map(objects.holds, things, before))
    for thing, held in zip(things, before, strict=True):
        objects.refill(thing, held)
    assert things[:4] == [[1, 2], {"a": 1, "b": 2}, deque([1]), {1}]
    assert vars(things[4]) == {"w": 1}
