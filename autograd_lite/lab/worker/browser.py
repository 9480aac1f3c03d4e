"""The session, inside Pyodide. `web/worker.js` calls `start`."""

import io
import json
import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ...core.graph import Node
from ...drawing import layout
from .session import Session, described
from .watch import PLACE


def start(
    to_svg: Callable[[str], str], send: Callable[[str], None], is_cancelled: Callable[[], bool]
) -> Callable[[str], None]:
    """Gives the function that answers a request, part by part through `send`."""
    layout.to_svg, sys.stdin, session = to_svg, io.StringIO(), Session()
    signal.signal(signal.SIGINT, _stop_at_next_line)
    _free_without_recursion()

    def answer(request: str) -> None:
        action, arguments = json.loads(request)
        try:
            for part in getattr(session, action)(**arguments):
                send(json.dumps(part))
                if is_cancelled():
                    break
        except BaseException as error:
            send(json.dumps({"error": described(error)}))
        finally:
            sys.settrace(None)

    return answer


def _stop_at_next_line(_: int, frame: FrameType | None) -> None:
    """Only the program's own lines are interrupted, which leaves every library in order."""

    def interrupt(*_: Any) -> Any:
        raise KeyboardInterrupt

    while frame and frame.f_code.co_filename != PLACE:
        frame = frame.f_back
    if frame:
        frame.f_trace = interrupt
        sys.settrace(sys.gettrace() or (lambda *_: None))


def _free_without_recursion() -> None:
    """Freeing a node frees its inputs in turn, and the browser's stack holds 1,500 such calls.

    So a node that dies waits in a list, which the next one to die empties in a loop.
    """
    waiting: list[Node] = []
    is_emptying = False

    def wait(node: Node) -> None:
        nonlocal is_emptying
        if not is_emptying:
            is_emptying = True
            while waiting:
                waiting.pop()  # Python calls `__del__` once, so now it goes
            is_emptying = False
        waiting.append(node)

    Node.__del__ = wait  # type: ignore[attr-defined]
