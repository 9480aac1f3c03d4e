"""What was handed in: which entries of a folder are submissions, and the files of each."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from .cells import SUFFIXES, Unreadable, cells_of
from .student import Program

MOST_FILES = 200
Named = dict[str, Path]  # a name ends as a file's does, or in a slash, and so is never a number


def submissions_in(paths: Sequence[Path], exercise: Path, whole: bool) -> tuple[Named, list[Path]]:
    """The submissions, and the other files. A folder is a class, unless it is taken `whole`."""
    entries: list[Path] = []
    for path in paths:
        if not path.exists():
            raise Unreadable(f"{path} does not exist.")
        entries += _entries(path) if path.is_dir() and not whole else [path]
    entries = [x for x in dict.fromkeys(entries) if x.resolve() != exercise.resolve()]
    marked = [x for x in entries if x.is_dir() or x.suffix.lower() in SUFFIXES]
    if not marked:
        where = " or ".join(map(str, paths))
        raise Unreadable(f"There is no .py file, notebook or folder to mark in {where}.")
    counts = Counter(x.absolute().name for x in marked)
    names = {x: name if counts[name := x.absolute().name] == 1 else x.as_posix() for x in marked}
    submissions = {name + "/" * x.is_dir(): x.absolute() for x, name in names.items()}
    return submissions, [x for x in entries if x not in names]


def programs_of(path: Path) -> list[Program]:
    """A file that cannot be read costs only the names in it, unless it is the only one."""
    files = list(_code_in(path)) if path.is_dir() else [path]
    if not files:
        raise Unreadable(f"{path.name} holds no .py file and no notebook. Unpack any archive.")
    if len(files) > MOST_FILES:
        raise Unreadable(f"{path.name} holds over {MOST_FILES} scripts. Hand in only your own.")
    # They may import each other. Last on the path, so that a student's random.py hides nothing.
    homes = map(str, [*[path] * path.is_dir(), *(file.parent for file in files)])
    sys.path += [x for x in dict.fromkeys(homes) if x not in sys.path]
    programs = []
    for file in files:
        name = file.relative_to(path).as_posix() if path.is_dir() else file.name
        try:
            programs.append(Program(name, cells_of(file, name)))
        except Unreadable as error:
            if len(files) == 1:
                raise
            programs.append(Program(name, []))
            programs[-1].syntax_errors.append(str(error))
    return programs


def _entries(folder: Path) -> list[Path]:
    """Less what tools leave: .ipynb_checkpoints, __pycache__, __MACOSX and environments."""
    shown = (x for x in folder.iterdir() if not x.name.startswith((".", "__")))
    return sorted(x for x in shown if not (x / "pyvenv.cfg").exists())


def _code_in(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if entry.is_file() and entry.suffix.lower() in SUFFIXES:
            yield entry
        elif entry.is_dir() and not entry.is_symlink():
            yield from _code_in(entry)
