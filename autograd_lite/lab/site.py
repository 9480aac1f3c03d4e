"""The lab as static files, which work from any folder of any web host."""

import base64
import gzip
import hashlib
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from string import Template

from ..drawing.page import script, style
from . import parts
from .archives import Files, for_the_worker
from .parts import Unavailable
from .programs import Program, examples
from .worker.session import Session

ASSETS = "lab-files"  # all but index.html lies in this folder
_HERE = Path(__file__).parent
_MARK = b'<meta name="generator" content="autograd-lite lab">'
_COPIED = {
    "pyodide.js": "pyodide/pyodide.mjs",  # not every host knows that .mjs is a script
    "pyodide.asm.js": "pyodide/pyodide.asm.mjs",
    "viz.js": "@viz-js/viz/dist/viz.js",
    "math.woff2": "@fontsource/stix-two-math/files/stix-two-math-latin-400-normal.woff2",
    **{
        f"{x}-{letters}.woff2": f"@fontsource-variable/{x}/files/{x}-{letters}-wght-normal.woff2"
        for x in ("inter", "jetbrains-mono")
        for letters in ("latin", "greek")
    },
}


def files_of(exercises: list[Program], is_teachers: bool) -> Files:
    """Each file's contents, by its path. A teacher's lab opens on their first exercise."""
    cache, programs = parts.fetched(), [*examples(), *exercises]
    modules = cache / "npm" / "node_modules"
    files = {x.name: x.read_bytes() for x in (_HERE / "web").iterdir() if x.is_file()}
    files |= {"page.js": script().encode(), "page.css": style().encode()}
    files |= {f"parts/{name}": (modules / path).read_bytes() for name, path in _COPIED.items()}
    temml = (modules / "temml" / "dist" / "Temml-Local.css").read_bytes()
    files["parts/temml.css"] = b"#formulas {%b}" % temml  # it would restyle the graph's captions
    files["parts/licences.txt"] = _licences(modules).encode()

    imports = {}
    for package, path in parts.MODULES.items():
        name = parts.name_of(package)
        file = f"parts/{name.strip('@').replace('/', '-')}.js"
        files[file], imports[name] = (modules / name / path).read_bytes(), f"./{ASSETS}/{file}"

    downloads = {}
    for name, content in for_the_worker(cache).items():
        # Not every host compresses. A new name for new contents keeps stale copies out.
        packed = gzip.compress(content, 6, mtime=0)
        file = f"parts/{name}-{hashlib.sha256(packed).hexdigest()[:8]}.bin"
        files[file], downloads[name] = packed, {"file": file, "size": len(packed)}

    contents = {
        "programs": [asdict(x) for x in programs],
        "first": (exercises if is_teachers else programs)[0].id,
        "downloads": downloads,
        "worked": list(Session().run(programs[0].text)),
    }
    page = Template(files.pop("index.html").decode()).substitute(
        assets=ASSETS,
        imports=(import_map := json.dumps({"imports": imports})),
        preloads="".join(f'<link rel="modulepreload" href="{x}">' for x in imports.values()),
        digest=base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode(),
        contents=json.dumps(contents).replace("<", "\\u003c"),
    )
    return {"index.html": page.encode(), **{f"{ASSETS}/{x}": data for x, data in files.items()}}


def check_room(folder: Path) -> None:
    """Only an earlier lab is ever replaced."""
    page, assets = folder / "index.html", folder / ASSETS
    if not (_MARK in page.read_bytes() if page.exists() else not assets.exists()):
        raise Unavailable(
            f"{page if page.exists() else assets} is not a lab's, and would be overwritten. "
            f"Export to another folder, such as {folder / 'lab'}."
        )


def write(files: Files, folder: Path) -> None:
    check_room(folder)
    shutil.rmtree(folder / ASSETS, ignore_errors=True)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def _licences(modules: Path) -> str:
    notices = ["The parts of this lab that others wrote. Each wheel holds its own licence."]
    for package in sorted(parts.PACKAGES):
        folder = modules / parts.name_of(package)
        kind = json.loads((folder / "package.json").read_bytes())["license"]
        texts = (x.read_text("utf-8") for x in folder.glob("LICENSE*"))
        notices += [f"## {package}, from npm: {kind}", *texts]
    return "\n\n".join(notices)
