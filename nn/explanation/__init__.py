"""The glass box: every signal of one backward pass, and a check of a hand-made one."""

from autograd_lite.checking import Verdict

from .explanation import Explanation, explain

__all__ = ["Explanation", "Verdict", "explain"]
