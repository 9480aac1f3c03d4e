"""The small changes that are tried on a statement.

Most are `rules`, written in `words`. The others need more thought than a pattern has.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations, pairwise, product
from typing import Any

from ..scene import Scene
from ..sites import REAL, WHOLE, Change, Site
from . import exchanges, forms, statements
from .rules import RULES
from .words import EXTRA, HOLES, WORDS

# The person's variables may hold anything. A family that cannot read them has nothing to offer.
ODD_VALUES = (ArithmeticError, AttributeError, LookupError, SyntaxError, TypeError, ValueError)
MOST_FOR_HABIT = 3.6  # an unlikely slip is not made twice


def changes_to(scene: Scene) -> Iterator[Change]:
    families = [family(scene.statement) for family in statements.FAMILIES]
    for site in scene.sites:
        families += (family(site) for family in (*exchanges.FAMILIES, *forms.FAMILIES))
    for site in (scene.statement, *scene.sites):
        families += (_by_rules(site, *rule) for rule in _rules_for(site.node.__class__))
    for changes in families:
        with suppress(*ODD_VALUES):
            yield from changes


@cache
def _rules_for(kind: type) -> list[tuple[str, Any, Any]]:
    """Each pattern that may match such a node, with its tree and its replacements."""
    found = []
    for pattern, rows in ((x, rows) for key, rows in RULES.items() for x in key.split("; ")):
        tree: Any = ast.parse(pattern if "= " in pattern else f"_[{pattern}]").body[0]
        tree = tree if "= " in pattern else tree.value.slice
        if type(tree) is kind or (type(tree) is ast.Name and issubclass(kind, ast.expr)):
            found.append((pattern, tree, rows))
    return found


def _by_rules(site: Site, pattern: str, tree: Any, rows: Any) -> Iterator[Change]:
    bound: dict[str, Site] = {}
    for cost, kind, written in rows if _matches(tree, site, bound) else ():
        template, words = _template(written.replace("IT", pattern))
        cost += sum(EXTRA[word](x) for word, x in bound.items() if word in EXTRA)
        texts = {word: str(x) for word, x in bound.items()} | {"np": site.scene.np}
        if site.is_a(ast.Mult, ast.Div) and written.endswith(("* product", "-product")):
            texts["product"] = site.text  # 2 * a * b needs no brackets
        lost = [x.text for word, x in bound.items() if word not in words and site.left]
        kind, habit = _told(kind, site), (pattern, written, *lost, _role(site))
        holes, subject = [x for x in words if x in HOLES], next(iter(bound.values()), site)
        for fills in product(*(HOLES[hole](subject) for hole in holes)):
            chosen = [text for text, _ in fills]
            text = template.format(**texts, **dict(zip(holes, chosen, strict=True)))
            total = cost + sum(extra for _, extra in fills)
            yield site.change(total, kind, text.replace(", )", ")"), (habit, *chosen))


@cache
def _template(written: str) -> tuple[str, list[str]]:
    """With each of our words as a field to `format`, and those words."""
    word = re.compile(rf"(?<![.\w])({'|'.join([*WORDS, *HOLES, 'np'])})\b")
    return word.sub(r"{\1}", written), list(dict.fromkeys(word.findall(written)))


def _matches(pattern: Any, site: Any, bound: dict[str, Site]) -> bool:
    if isinstance(pattern, list):
        return len(site) >= len(pattern) and all(map(_matches, pattern, site, [bound] * len(site)))
    if not isinstance(site, Site):  # an operator, a constant's value, or a part that is absent
        return type(pattern) is type(site) and (isinstance(site, ast.AST) or pattern == site)
    if isinstance(pattern, ast.Name):
        return bool(WORDS[pattern.id](bound.setdefault(pattern.id, site)))
    if isinstance(pattern, ast.Call):
        is_alike = site.called == ast.unparse(pattern.func)
        return is_alike and _matches(pattern.args, site.operands, bound)
    fields = (x for x in getattr(pattern, "_fields", ()) if x != "ctx")
    is_alike = type(pattern) is type(site.node)
    return is_alike and all(_matches(getattr(pattern, x), getattr(site, x), bound) for x in fields)


def _role(site: Site) -> Any:
    """A slip in a whole number is made again in one that serves the same end."""
    if site.sort != WHOLE:
        return None
    statement = site.around[-1]
    is_kept = statement.is_a(ast.Assign) and all(x.sort == WHOLE for x in statement.value.parts)
    return any(x.is_a(ast.Slice) for x in site.around), site.text in site.scene.counters, is_kept


def _told(kind: str, site: Site) -> str:
    """What a slip means depends on where it stands. Only a share of a sum is a path."""
    parent = site.parent
    if site.sort == WHOLE and kind in ("index", "extra term", "extra factor"):
        is_count = parent.is_a(ast.Mult, ast.Div) and parent.sort == REAL
        return "range" if parent.called == "range" else "count" if is_count else "index"
    is_divisor = parent.is_a(ast.Div) and parent.right is site
    is_argument = parent.called not in (None, "sum", "mean", "dot") or parent.is_a(ast.Pow)
    return "part" if kind == "term" and (is_divisor or is_argument) else kind


def habits(changes: Sequence[tuple[Scene, Change]]) -> Iterator[Change]:
    """One slip, mended all over a function, all over a statement, or in two places."""
    groups: dict[Any, dict[Scene, dict[Any, Change]]] = {}
    for scene, change in changes:
        for habit in change.habits:
            groups.setdefault(habit, {}).setdefault(scene, {}).setdefault(change.splices, change)
    for habit, group in groups.items():
        members = [change for own in group.values() for change in own.values()]
        if len(members) < 2 or (least := min(x.cost for x in members)) > MOST_FOR_HABIT:
            continue
        likely = [x for x in members if x.cost < least + 1.0]
        sets = [(0.3, members), (0.3, likely), *((0.2, [*x.values()]) for x in group.values())]
        sets += ((1.2, list(x)) for x in combinations(likely, 2) if len(likely) < 6)
        for extra, chosen in sets:
            splices = sorted(splice for x in chosen for splice in x.splices)
            if len(chosen) > 1 and all(a.end <= b.start for a, b in pairwise(splices)):
                cost = sum(x.cost for x in chosen) / len(chosen) + extra + 0.03 * len(chosen)
                yield Change(cost, chosen[0].kind, tuple(splices), habit)
