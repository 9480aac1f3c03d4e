"""Graphviz, run in a child process, which gives a time limit and keeps its chatter away."""

import math
import re
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from xml.etree import ElementTree

from .style import FONT

TIME_LIMIT = 30.0  # seconds
# A PNG has this many dots per inch if it can. Below the least, its text cannot be read.
BEST_DPI, LEAST_DPI = 192, 48
MAX_PIXELS, MAX_SIDE = 50_000_000, 32_000
# What pygraphviz's wheel takes from the system.
SYSTEM_PACKAGES = "libglib2.0-0 libexpat1 libxext6 libxrender1 fonts-dejavu-core"

# Where no process can be started, as in a browser, the host sets this: from DOT text to SVG text.
to_svg: Callable[[str], str] | None = None

# pygraphviz's wheel holds Graphviz as a library. This makes it act as the `dot` program.
_BUNDLED_DOT = """
import re, sys, pygraphviz
kind, options = sys.argv[1][2:], " ".join(sys.argv[2:])
for dot in re.split("(?<=}\\n)(?=digraph )", sys.stdin.buffer.read().decode()):
    sys.stdout.buffer.write(pygraphviz.AGraph(string=dot).draw(None, kind, "dot", options))
"""


def _dot_command() -> list[str]:
    if program := shutil.which("dot"):
        return [program]
    if find_spec("pygraphviz") is None:
        raise ImportError(
            "Laying out a picture needs Graphviz. Install it with `pip install pygraphviz`. Where "
            "that has no wheel, put the `dot` program on the PATH: `apk add graphviz font-dejavu` "
            "on Alpine, `apt install graphviz`, `brew install graphviz` or `winget install "
            "graphviz`. A .dot file can be saved without either."
        )
    return [sys.executable, "-P", "-c", _BUNDLED_DOT]


def render(dot: str, kind: str, *options: str) -> bytes:
    """The DOT text laid out in one of Graphviz's formats, such as "svg"."""
    command = [*_dot_command(), f"-T{kind}", *options]
    try:
        done = subprocess.run(command, input=dot.encode(), capture_output=True, timeout=TIME_LIMIT)
    except subprocess.TimeoutExpired:
        raise TimeoutError(
            f"Graphviz did not finish the layout in {TIME_LIMIT:g} seconds. Draw with a smaller "
            "max_nodes, or save a .dot file and lay it out yourself."
        ) from None
    complaints = done.stderr.decode(errors="replace").strip()
    if done.returncode and (
        lacking := re.search(r"\S+(?=: cannot open shared object)", complaints)
    ):
        raise ImportError(
            f"Graphviz needs the system's {lacking[0]}, which slim images leave out. On Debian or "
            f"Ubuntu, run `apt install {SYSTEM_PACKAGES}`. Elsewhere, install the system's "
            "graphviz package."
        )
    # After a malformed label the library reports an error, and still returns a picture.
    if done.returncode or not done.stdout or "Error:" in complaints:
        raise RuntimeError(f"Graphviz could not draw this picture:\n{complaints[-1000:]}")
    return done.stdout


def render_all(dots: list[str]) -> list[str]:
    """Each DOT text as SVG, from one run of Graphviz."""
    if to_svg is not None:
        return [str(to_svg(dot)) for dot in dots]
    svgs = render("".join(dots), "svg").decode().split("</svg>")[:-1]
    return [f"{svg.lstrip()}</svg>\n" for svg in svgs]


def as_image(dot: str, svg: str, kind: str) -> bytes:
    """The DOT text as a "png" or a "pdf". `svg`, its layout, tells its size and its text."""
    picture = ElementTree.fromstring(svg)
    options = [f"-Gdpi={_dpi(picture)}"] if kind == "png" else []
    image = render(dot, kind, *options)
    if sys.platform == "linux" and (missing := _without_a_font(picture)):
        warnings.warn(
            f"No installed font has {' '.join(missing[:12])}, so this {kind.upper()} shows boxes "
            "instead. Save an .svg, or install fonts: `apt install fonts-dejavu-core`, or `apk add "
            "font-dejavu`. Other scripts need others, such as fonts-noto-cjk.",
            stacklevel=4,
        )
    return image


def _dpi(picture: ElementTree.Element) -> int:
    width, height = (float(points) / 72 for points in picture.attrib["viewBox"].split()[2:])
    dpi = min(BEST_DPI, MAX_SIDE / max(width, height), math.sqrt(MAX_PIXELS / (width * height)))
    if dpi < LEAST_DPI:
        raise ValueError(
            f"This picture is {width:.0f} by {height:.0f} inches, too large for a legible PNG. "
            "Save it as .svg, .pdf or .html, or draw with a smaller max_nodes."
        )
    return int(dpi)


def _without_a_font(picture: ElementTree.Element) -> list[str]:
    """The characters that come out at the size of the box that stands in for a missing one."""
    text = "".join(element.text or "" for element in picture.iterfind(".//{*}text"))
    characters = sorted(c for c in set(text) if c.isprintable() and c not in ' "\\')
    unassigned = ["\u0378", "\U00050000"]  # a box is wider for a longer number
    nodes = (f'n{ord(c)} [label="{c * 8}"]' for c in unassigned + characters)
    look = f"node [shape=plain fontname={FONT} fontsize=200]"
    layout = render(f"graph {{ {look} {' '.join(nodes)} }}", "plain").decode(errors="replace")
    sizes = dict(re.findall(r"^node n(\d+) \S+ \S+ (\S+ \S+)", layout, re.MULTILINE))
    boxes = {sizes[str(ord(c))] for c in unassigned}
    return [c for c in characters if sizes[str(ord(c))] in boxes]
