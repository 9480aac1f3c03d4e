"""Reading NumPy's several spellings of one thing."""

from __future__ import annotations

import ast
from types import ModuleType
from typing import Any

from ..scene import Scene

SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.MatMult: "@"},
    **{ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"},
}


def is_op(node: Any, *kinds: type) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, kinds)


def called(node: Any) -> str | None:
    """The last name of what a call calls."""
    if not isinstance(node, ast.Call) or any(isinstance(x, ast.Starred) for x in node.args):
        return None
    return getattr(node.func, "attr", None) or getattr(node.func, "id", None)


def is_method(scene: Scene, call: Any) -> bool:
    """Whether it is `x.sum()`, and not `np.sum(x)`."""
    if not isinstance(call.func, ast.Attribute):
        return False
    owner = scene.value(call.func.value)
    return not isinstance(owner, ModuleType) and not callable(owner)


def operands(scene: Scene, call: Any) -> list[Any]:
    return [call.func.value, *call.args] if is_method(scene, call) else list(call.args)


def chain(node: Any, forward: type, inverse: type) -> list[tuple[bool, Any]]:
    """The terms of a sum or the factors of a product, each with whether it counts inversely."""
    if not is_op(node, forward, inverse):
        return [(False, node)]
    is_inverse = isinstance(node.op, inverse)
    right = [(True, node.right)] if is_inverse else chain(node.right, forward, inverse)
    return chain(node.left, forward, inverse) + right


def product(scene: Scene, factors: list[tuple[bool, Any]]) -> str:
    text = "".join(f" {'/' if divides else '*'} {scene.text(x)}" for divides, x in factors)
    return "1" + text if not factors or factors[0][0] else text[3:]


def is_whole_product(scene: Scene, node: Any) -> bool:
    """Whether a factor would naturally be added here, and not to something around it."""
    parent = scene.parent(node)
    if isinstance(parent, ast.Subscript) or isinstance(node, ast.Constant):
        return False
    if isinstance(parent, ast.Attribute) and isinstance(node, ast.Name):
        return False
    return not (is_op(parent, ast.Mult, ast.Div) or isinstance(parent, ast.UnaryOp | ast.Compare))


def depth_cost(scene: Scene, node: Any) -> float:
    """A change to a line's whole value reads better than the same change deep inside it."""
    depth = next(i for i, x in enumerate(scene.source.ancestors(node)) if x is scene.statement)
    is_returned = isinstance(scene.statement, ast.Return) and isinstance(node, ast.Name)
    return 0.12 * min(depth, 4) + 0.2 * is_returned
