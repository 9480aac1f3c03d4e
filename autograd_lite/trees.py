"""Lists, tuples and dicts, nested to any depth, as flat lists of their leaves."""

from collections.abc import Iterable, Iterator
from typing import Any


def leaves(tree: Any) -> list[Any]:
    """Everything in `tree` that is not a container, in order. None holds nothing."""
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        return [leaf for branch in tree for leaf in leaves(branch)]
    return [] if tree is None else [tree]


def leaf_names(tree: Any, name: str) -> list[str]:
    """How Python would spell each of `leaves(tree)`, if the tree were called `name`."""
    if not isinstance(tree, list | tuple | dict):
        return [] if tree is None else [name]
    branches = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return [leaf for key, branch in branches for leaf in leaf_names(branch, f"{name}[{key!r}]")]


def rebuild(tree: Any, new_leaves: Iterable[Any]) -> Any:
    """A tree shaped like `tree` that holds `new_leaves`."""
    return _rebuild(tree, iter(new_leaves))


def _rebuild(tree: Any, remaining: Iterator[Any]) -> Any:
    if isinstance(tree, list | tuple | dict):
        branches = tree.values() if isinstance(tree, dict) else tree
        return container_like(tree, [_rebuild(branch, remaining) for branch in branches])
    return None if tree is None else next(remaining)


def container_like(container: Any, items: list[Any]) -> Any:
    """A list, tuple, named tuple or dict of the same type and keys that holds `items`."""
    if isinstance(container, dict):
        copy = container.copy()
        copy.update(zip(container, items, strict=True))
        return copy
    return container._make(items) if hasattr(container, "_make") else type(container)(items)


def matching_leaves(tree: Any, other: Any, role: str) -> list[Any]:
    """What `other` holds at each leaf of `tree`. A list may stand for an array or a tuple."""
    if isinstance(tree, dict):
        if not isinstance(other, dict) or other.keys() != tree.keys():
            raise ValueError(f"The {role} must be a dict with the keys {list(tree)}.")
        tree, other = list(tree.values()), [other[key] for key in tree]
    if not isinstance(tree, list | tuple):
        return [] if tree is None else [other]
    if not getattr(other, "shape", isinstance(other, list | tuple)) or len(other) != len(tree):
        raise ValueError(f"The {role} must be a list or tuple of length {len(tree)}.")
    pairs = zip(tree, other, strict=True)
    return [leaf for ours, theirs in pairs for leaf in matching_leaves(ours, theirs, role)]
