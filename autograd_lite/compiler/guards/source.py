"""The text of a Python function, which checks the guards and then calls the program.

Most guards ask which object is in some place. Those are *lasting*: they stand in a function of
their own, `look`, which is skipped while native code finds the same objects in the same places.
No user's text goes in: objects are named constants.
"""

import itertools
from typing import Any, NamedTuple

from ...tracing.reach import places
from . import turns

# In the whole process. To build the native functions takes 0.1 s, which a short script is spared.
LOOKS_IN_PYTHON, _looks = 200, itertools.count()
# The ways of reading that `native.unmoved` can repeat.
_SPELLINGS = {
    "absence": "{key} not in {holder}",
    "attribute": "{holder}.{key}",
    "cell": "{holder}.cell_contents",
    "dict": "{holder}.__dict__",
    "entry": "{holder}[{key}]",
    "item": "{holder}[{key}]",
    "keys": "tuple({holder})",
    "length": "len({holder})",
    "slots": "{holder}.{key}",
    "type": "type({holder})",
    "version": "version({holder})",
}


class Miss(NamedTuple):
    """What a compiled function returns in place of a result when a guard fails."""

    cause: str


def indented(lines: list[str]) -> list[str]:
    return [f" {line}" for line in lines]


def listed(items: Any) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


class Source:
    def __init__(self) -> None:
        self.lasting: list[str] = []
        self.guards: list[str] = []
        self.attempt: list[str] = []  # to make the whole call in one native step
        self.namespace: dict[str, Any] = {"version": places.version, "seen": (), "viewed": ()}
        self.reads: list[tuple[str, Any]] = []
        self._seen: dict[str, tuple[str, str]] = {}  # each read's holder and result, by its text
        self._names: dict[int, str] = {}
        self._kept: list[str] = []  # the variables of `look`

    def constant(self, thing: Any) -> str:
        name = self._names.setdefault(id(thing), f"c{len(self._names)}")
        self.namespace[name] = thing
        return name

    def is_constant(self, fetch: str, thing: Any) -> bool:
        """Whether `fetch` gives `thing` in every call. To ask keeps nothing alive."""
        return self._names.get(id(thing)) == fetch

    def lasts(self, name: str) -> bool:
        """Whether it stands for the same object until `look` runs again."""
        return name in self.namespace

    def variable(self, expression: str, depends_on: str = "") -> str:
        """A name for `expression`. It lasts if all that it `depends_on` is a name that does."""
        if expression.isidentifier():
            return expression
        name = f"v{len(self.guards) + len(self.lasting)}"
        if self.lasts(depends_on):
            self.namespace[name] = None
            self._kept.append(name)
        self.add(f"{name} = {expression}", depends_on)
        return name

    def read(self, holder: str, way: str, key: Any = None, may_last: bool = True) -> str:
        """The expression for what is in a place now."""
        spelled = self.constant(key) if way in ("absence", "entry") else key
        text = _SPELLINGS[way].format(
            holder=holder, key=".".join(key[1]) if way == "slots" else spelled
        )
        if not (may_last and self.lasts(holder)):
            return text
        if text not in self._seen:
            self._seen[text] = holder, self.variable(text, holder)
            self.reads.append((way, key))
        return self._seen[text][1]

    def add(self, line: str, depends_on: str = "") -> None:
        (self.lasting if self.lasts(depends_on) else self.guards).append(line)

    def refusing(self, condition: str, cause: str) -> str:
        return f"if not ({condition}): return {self.constant(Miss(cause))}"

    def check(self, condition: str, cause: str, depends_on: str = "") -> None:
        """With `depends_on`, the answer must follow from which object that is."""
        self.add(self.refusing(condition, cause), depends_on)

    def functions(self, body: list[str], claim: Any = None, **names: Any) -> tuple[Any, Any]:
        """`quick` and `call`. The `names` are the `lock`, and any that the `body` uses.

        `native`, if it is among them, builds `unmoved` and `whole` and gives them by name.

        `quick` takes no lock and renews nothing, so a `Miss` of its own only means: try `call`.
        """
        gone = self.constant(Miss("a variable or an attribute, which was deleted"))
        look = [f"global {', '.join(['seen', 'viewed', *self._kept])}", "seen = viewed = ()"]
        look += self.lasting
        settle, looking = "for tensor in viewed: tensor._settled()", "(miss := look()): return miss"
        if names.get("native"):
            look.append(f"if not unmoved and next({self.constant(_looks)}) > {LOOKS_IN_PYTHON}:")
            look.append(" globals().update(native())")
            look.append(f"seen = {listed(name for pair in self._seen.values() for name in pair)}")
            looking = f"not (unmoved and unmoved(seen)) and {looking}"
        quick = [
            "try:",
            *indented(["before = seen", settle, *self.guards]),
            f"except Exception: return {gone}",
            *self.attempt,
        ]
        call = [
            "try:",
            *indented([settle, f"if {looking}", *self.guards]),
            f"except (LookupError, AttributeError, ValueError, ReferenceError): return {gone}",
            *body,
        ]
        if claim is not None:
            claims, wait = self.constant(turns.claims), self.constant(turns.wait_for_turn)
            entry = f"{self.constant(claim)}, args, kwargs"
            turn = [f"{claims}[lock] = {entry}", f"if len({claims}) > 1: {wait}(lock)"]
            call = ["try:", *indented(turn + call), f"finally: {claims}.pop(lock, None)"]
        functions = {
            "look()": look,
            "quick(args, kwargs)": [*(quick if self.attempt else ()), f"return {gone}"],
            "call(args, kwargs, run=None, look=look)": ["with lock:", *indented(call)],
        }
        text = (x for head, lines in functions.items() for x in (f"def {head}:", *indented(lines)))
        self.namespace.update(names, unmoved=None, whole=None)
        exec(compile("\n".join(text), "<jit>", "exec"), self.namespace)
        # A cycle would keep the user's arrays until a collection.
        _, quick, call = map(self.namespace.pop, ("look", "quick", "call"))
        return quick, call
