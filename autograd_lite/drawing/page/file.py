"""A page's data, script and style: apart for a host such as the lab, or together as one file."""

import hashlib
import json
import re
from importlib import resources
from string import Template
from typing import Any

from ..layout import render_all

Data = dict[str, Any]
# Each after those that it imports.
_MODULES = "elements", "camera", "picture", "caption", "numbers", "quiz", "page", "address"


def _read(name: str) -> str:
    return (resources.files(__package__) / "web" / name).read_text("utf-8")


def script() -> str:
    """One JavaScript module, which exports `mount(element, data, options)`."""
    return re.sub(r"(?m)^import .*\n", "", "\n".join(_read(f"{name}.js") for name in _MODULES))


def style() -> str:
    return _read("page.css")


def laid_out(contents: Data) -> Data:
    """What `mount` takes: `contents`, with each sheet's DOT as SVG, and a digest of it all."""
    digest = hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:16]
    sheets = [dict(sheet) for sheet in contents["sheets"]]
    for sheet, svg in zip(sheets, render_all([x.pop("dot") for x in sheets]), strict=True):
        sheet["svg"] = svg[svg.index("<svg") :]
    return {**contents, "sheets": sheets, "digest": digest}


def still(dot: str) -> Data:
    """The contents of a page that has a picture, and no steps to take."""
    words = {"kind": "words", "pieces": ["This picture has no steps. Drag to move it."]}
    lists: Data = {key: [] for key in ("nodes", "values", "gradients", "arrows", "arrays")}
    step = {"key": "", "phase": "Picture", "lines": [words], **lists}
    sheet = {"key": "", "title": "a picture", "dot": dot, "nodes": {}, "frames": {}}
    return {"sheets": [{**sheet, "steps": [step]}], "arrays": [], "digits": 0}


def as_html(data: Data) -> str:
    text = json.dumps(data, allow_nan=False).replace("<", "\\u003c")
    return Template(_read("page.html")).substitute(style=style(), data=text, script=script())
