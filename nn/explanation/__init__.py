"""The glass box: every signal of one backward pass, and a check of a hand-made one."""

from .explanation import Explanation, explain
from .verdict import Verdict

__all__ = ["Explanation", "Verdict", "explain"]
