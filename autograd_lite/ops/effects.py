"""Operations that matter for something other than the numbers that they give."""

from typing import Any

from .table import Op


def _require(holds: Any, message: str, error: type[Exception]) -> bool:
    if not holds:
        raise error(message)
    return True


# The same numbers as plain data. A program keeps this step, which says where gradients stop.
detach = Op("detach", lambda x: x)
require = Op("require", _require)  # it runs even if nothing reads its result
