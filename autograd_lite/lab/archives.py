"""Python, NumPy and this package, as the archives that the worker downloads."""

import hashlib
import io
import json
import shutil
import subprocess
import zipfile
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from . import parts

Files = dict[str, bytes]
_HERE = Path(__file__).parent


def for_the_worker(cache: Path) -> Files:
    pyodide = cache / "npm" / "node_modules" / "pyodide"
    lock = json.loads((pyodide / "pyodide-lock.json").read_bytes())
    sources = {
        "library": _members(pyodide / "python_stdlib.zip"),
        "wheels": {
            name: content
            for wheel in sorted((cache / "wheels").glob("*.whl"))
            for name, content in _members(wheel).items()
            if "/tests/" not in name and not name.endswith(".pyi")
        },
        "package": _own_modules(),
    }
    compiled = _compiled(sources, pyodide, cache)
    for members in sources.values():
        for name in sorted(compiled.keys() & members.keys()):
            del members[name]
            members[f"{name}c"] = compiled[name]
    return {
        "python": (pyodide / "pyodide.asm.wasm").read_bytes(),
        "lock": json.dumps({**lock, "packages": {}}).encode(),
        **{name: _archive(members) for name, members in sources.items()},
    }


def _own_modules() -> Files:
    root = _HERE.parents[1]
    files = sorted([*root.glob("autograd_lite/**/*.py"), *root.glob("nn/**/*.py")])
    modules = (x for x in files if x.with_name("__init__.py").exists())  # no example or exercise
    return {x.relative_to(root).as_posix(): x.read_bytes() for x in modules}


def _compiled(sources: dict[str, Files], pyodide: Path, cache: Path) -> Files:
    """Bytecode, by its source's name. Without Node.js there is none, and the lab starts later."""
    digest = hashlib.sha256(_archive(sources["package"])).hexdigest()[:16]
    if not (kept := cache / f"compiled-{digest}.zip").exists():
        failures = OSError, subprocess.SubprocessError, parts.Unavailable
        with suppress(*failures), TemporaryDirectory(dir=cache) as folder:
            for name, members in sources.items():
                Path(folder, name).write_bytes(_archive(members))
            script = shutil.copy(_HERE / "compile.js", Path(folder, "compile.cjs"))
            command = [*parts.program("node"), str(script), str(pyodide), folder]
            subprocess.run(command, capture_output=True, check=True, timeout=parts.SECONDS)
            for old in cache.glob("compiled-*.zip"):
                old.unlink()
            Path(folder, "compiled.zip").rename(kept)
    return _members(kept) if kept.exists() else {}


def _members(archive: Path) -> Files:
    with zipfile.ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def _archive(members: Files) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return content.getvalue()
