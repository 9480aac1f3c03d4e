"""For a function that is traced once and has no loop to fall back on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...errors import JitError, located
from ...tracing.reach import Unwatchable, repeatable


@contextmanager
def refusing_draws(f: Any) -> Iterator[None]:
    try:
        with repeatable(f):
            yield
    except Unwatchable as trouble:
        raise JitError(
            located(
                "The function is traced once, so it cannot draw random numbers, change anything, "
                f"or use what cannot be watched, but it depends on {trouble}."
            )
        ) from None
