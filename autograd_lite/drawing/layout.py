"""Graphviz, run in a child process, which gives a time limit and keeps its chatter away."""

import shutil
import subprocess
import sys
from importlib.util import find_spec

TIME_LIMIT = 30.0  # seconds

# pygraphviz's wheel holds Graphviz as a library. This makes it act as the `dot` program.
_BUNDLED_DOT = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1][2:], prog="dot", args=" ".join(sys.argv[2:])))
"""


def _dot_command() -> list[str]:
    if program := shutil.which("dot"):
        return [program]
    if find_spec("pygraphviz") is None:
        raise ImportError(
            "Laying out a picture needs Graphviz. Install it with `pip install pygraphviz`, or "
            "put its `dot` program on the PATH. A .dot file can be saved without either."
        )
    return [sys.executable, "-P", "-c", _BUNDLED_DOT]


def render(dot: str, kind: str) -> bytes:
    """The DOT text laid out as "svg", "png" or "pdf"."""
    command = [*_dot_command(), f"-T{kind}", *(["-Gdpi=192"] if kind == "png" else [])]
    try:
        done = subprocess.run(command, input=dot.encode(), capture_output=True, timeout=TIME_LIMIT)
    except subprocess.TimeoutExpired:
        raise TimeoutError(
            f"Graphviz did not finish the layout in {TIME_LIMIT:g} seconds. Draw with a smaller "
            "max_nodes, or save a .dot file and lay it out yourself."
        ) from None
    complaints = done.stderr.decode(errors="replace").strip()
    # After a malformed label the library reports an error, and still returns a picture.
    if done.returncode or not done.stdout or "Error:" in complaints:
        raise RuntimeError(f"Graphviz could not draw this picture:\n{complaints[-1000:]}")
    return done.stdout
