"""What the code calls each name."""

import itertools
import keyword
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping

from ..terms.tree import Name

_BUILT_IN = ("float", "range", "reversed", "len", "slice", "tuple", "zip")  # the code calls these
RESERVED = frozenset({"np", *_BUILT_IN, "__builtins__", "__debug__", *keyword.kwlist})


def _spelled(text: str) -> str:
    text = re.sub("(?<=[⁰¹²³⁴-⁹])(?=[₀-₉])", "_", text)
    if not (text := unicodedata.normalize("NFKC", text)).isidentifier():
        parts = "".join(x if f"a{x}".isidentifier() else " " for x in text).split()
        text = unicodedata.normalize("NFKC", "_".join(x.strip("_") for x in parts))
    return text if text.isidentifier() else f"v{text}"


def identifier(text: str) -> str:
    """What the code calls the data with this name, unless that is taken."""
    text = _spelled(text)
    return f"{text}_" if text in RESERVED else text


class Identifiers:
    """A different identifier for each name. The user's own come first, and then their gradients.

    Names that we make up also keep clear of those to `avoid`. Where a picture has made up names
    too, ours are the `shared` ones, or else none of those that are `pictured`.
    """

    def __init__(
        self,
        given: Iterable[str],
        avoid: Iterable[str] = (),
        shared: Mapping[Name, str] | None = None,
        pictured: Iterable[str] = (),
    ) -> None:
        given = list(given)
        self._shared, self._pictured = shared or {}, set(map(identifier, pictured))
        self._exact = {text for text in given if identifier(text) == text}
        self._users = {identifier(text) for text in given}
        self._avoid = {*avoid, *self._users, *(f"d{x}" for x in self._users)}
        self._taken = set(RESERVED)
        self._identifiers: dict[Name, str] = {}
        self.helpers: dict[Hashable, Name] = {}  # for what no symbol stands for, such as a function

    def text(self, name: Name) -> str:
        """What the mathematics calls the data with this name."""
        if name.is_label:
            return name.text
        code = self.code(name)
        if name.numbered:
            return code.removesuffix("_at")
        number = code.removeprefix(identifier(name.text + name.suffix))
        return name.text + name.suffix.removesuffix("_at") + number

    def code(self, name: Name) -> str:
        if name not in self._identifiers:
            free = (x for x in self._candidates(name) if x not in self._taken)
            self._identifiers[name] = next(free)
            self._taken.add(self._identifiers[name])
        return self._identifiers[name]

    def _candidates(self, name: Name) -> Iterable[str]:
        if name.of is not None:
            stem = self.code(name.of)
            stem = _spelled(name.of.text) if stem == identifier(name.of.text) else stem
            tries: Iterable[str] = itertools.chain([f"d{stem}"], _numbered(f"d_{stem}"))
            return (x for x in tries if x not in self._users)
        stem = identifier(name.text + ("" if name.numbered else name.suffix))
        if name.is_given:
            is_own = stem == name.text or stem not in self._exact
            return (x for x in _numbered(stem) if x not in self._users or (x == stem and is_own))
        tries = (f"{stem}{i}{name.suffix}" for i in itertools.count(1))
        tries = tries if name.numbered else _numbered(stem)
        first = [identifier(self._shared[name])] if name in self._shared else []
        tries = itertools.chain(first, (x for x in tries if x not in self._pictured))
        return (x for x in tries if x not in self._avoid)


def _numbered(stem: str) -> Iterable[str]:
    return itertools.chain([stem], (f"{stem}_{i}" for i in itertools.count(2)))
