"""The expression tree, and the rewrites that keep it as short as a person would."""

from . import algebra, layout  # noqa: F401  (they enter their rewrites)
