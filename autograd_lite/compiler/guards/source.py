"""The text of a Python function, which checks the guards and then calls the program.

Straight-line Python costs some 20 ns a guard. No user's text goes in: objects are named constants.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from . import turns


class Miss(NamedTuple):
    """What a compiled function returns in place of a result when a guard fails."""

    cause: str


class Source:
    def __init__(self) -> None:
        self.guards: list[str] = []
        self.body: list[str] = []
        self.claim: turns.Claim | None = None
        self.namespace: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def constant(self, thing: Any) -> str:
        name = self._names.setdefault(id(thing), f"c{len(self._names)}")
        self.namespace[name] = thing
        return name

    def is_constant(self, fetch: str, thing: Any) -> bool:
        """Whether `fetch` gives `thing` in every call. To ask keeps nothing alive."""
        return self._names.get(id(thing)) == fetch

    def variable(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        name = f"v{len(self.guards)}"
        self.guards.append(f"{name} = {expression}")
        return name

    def check(self, condition: str, cause: str) -> None:
        self.guards.append(f"if not ({condition}): return {self.constant(Miss(cause))}")

    def function(self) -> Callable[..., Any]:
        gone = self.constant(Miss("a variable or an attribute, which was deleted"))
        lines = [
            "try:",
            *(f" {line}" for line in self.guards or ["pass"]),
            f"except (LookupError, AttributeError, ValueError, ReferenceError): return {gone}",
            *self.body,
        ]
        if self.claim is not None:
            claims, wait = self.constant(turns.claims), self.constant(turns.wait_for_turn)
            entry = self.constant((self.claim, (), {}))
            entry = f"{entry}[0], args, kwargs" if self.claim.has_arguments else entry
            lines = [
                "try:",
                f" {claims}[lock] = {entry}",
                f" if len({claims}) > 1: {wait}(lock)",
                *(f" {line}" for line in lines),
                f"finally: {claims}.pop(lock, None)",
            ]
        lines = ["def call(args, kwargs, run=run):", " with lock:", *(f"  {x}" for x in lines)]
        exec(compile("\n".join(lines), "<jit>", "exec"), self.namespace)
        return self.namespace.pop("call")  # type: ignore[no-any-return]
