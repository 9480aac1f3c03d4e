"""The expression tree, and the rewrites that keep it as short as a person would."""

from . import rewrites  # noqa: F401  (it enters them)
