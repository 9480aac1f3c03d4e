"""`jit`: record a function as one flat program, and run that. It knows no calculus."""

from .jitted import compiled_or_refused, jit, scan_calls

__all__ = ["compiled_or_refused", "jit", "scan_calls"]
