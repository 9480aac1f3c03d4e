"""The programs that a visitor can pick: examples, and exercises as `mark` takes them."""

import ast
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ..checking.classroom.cells import Unreadable, cells_of
from ..checking.classroom.questions import PREFIX

EXAMPLES = "chain", "network", "softmax", "convolution", "recurrent", "attention", "blank"
IN_THE_BROWSER = {*sys.stdlib_module_names, "autograd_lite", "nn", "numpy", "tqdm"}
_HERE = Path(__file__).parent


@dataclass
class Program:
    """`text` is what the editor starts with. An `exercise` is the teacher's files, by module."""

    id: str
    title: str
    about: str
    text: str
    exercise: dict[str, str] = field(default_factory=dict)


def examples() -> list[Program]:
    return [_program(name, _HERE / "examples" / f"{name}.py") for name in EXAMPLES]


def course() -> Path:
    """The project's exercises: a copy in an installed package, or else those of the checkout."""
    installed = _HERE / "course"
    return installed if any(installed.glob("*/*.py")) else _HERE.parents[1] / "examples" / "course"


def exercises_in(folder: Path) -> list[Program]:
    """One for each file of questions in `folder`, or called exercise.py in one of its folders."""
    if not folder.is_dir():
        raise Unreadable(f"{folder} is not a folder.")
    files = [*folder.glob("[!.]*.py"), *folder.glob("[!.]*/exercise.py")]
    files.sort(key=lambda x: re.sub(r"\d+", lambda n: n[0].zfill(9), str(x)))  # 2 before 10
    files = [x for x in files if x.stem == "exercise" or (_questions(x) and not _is_secret(x))]
    if not files:
        raise Unreadable(
            f"{folder} holds no exercise. One is a .py file with functions such as "
            "`def check_affine(student, rng)`, or a folder with an exercise.py and a handout.py."
        )
    return [_exercise(file) for file in files]


def _exercise(file: Path) -> Program:
    name = file.resolve().parent.name if file.stem == "exercise" else file.stem
    handout = file.with_name("handout.py")
    if file.stem == "exercise" and handout.exists():
        program = _program(f"exercise/{name}", handout)
    else:
        program = _program(f"exercise/{name}", file)
        wanted = ", ".join(dict.fromkeys(x for q in _questions(file) for x in _asked_for(q)))
        program.text = f"import numpy as np\n\n# Define {wanted or 'what the task asks for'}.\n"
    program.exercise = {"": _text(file), **_helpers(file, {})}
    return program


def _program(id: str, file: Path) -> Program:
    """The docstring's first line is the title, and the rest is the task."""
    tree, lines = _tree(file), _text(file).split("\n")
    if docstring := ast.get_docstring(tree):
        del lines[tree.body[0].lineno - 1 : tree.body[0].end_lineno]
    title, _, about = (docstring or id.rpartition("/")[2]).partition("\n")
    return Program(id, title.rstrip("."), about.strip("\n"), "\n".join(lines).lstrip("\n"))


def _helpers(file: Path, found: dict[str, str]) -> dict[str, str]:
    """The files beside `file` that it imports, and those that they import."""
    for node in ast.walk(_tree(file)):
        names = [x.name for x in node.names] if isinstance(node, ast.Import) else []
        names += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        for name in {x.partition(".")[0] for x in names} - IN_THE_BROWSER - set(found):
            helper = file.parent / f"{name}.py"
            if not helper.is_file():
                raise Unreadable(f"{file} imports {name}, which the lab lacks. It has NumPy.")
            if _is_secret(helper):
                raise Unreadable(
                    f"{file} imports {helper.name}, which is never exported, since students can "
                    "read all of a lab. Move what the questions need into the exercise."
                )
            found[name] = _text(helper)
            _helpers(helper, found)
    return found


def _is_secret(file: Path) -> bool:
    return "solution" in file.stem.lower()


def _questions(file: Path) -> list[ast.FunctionDef]:
    functions = (x for x in _tree(file).body if isinstance(x, ast.FunctionDef))
    return [x for x in functions if x.name.startswith(PREFIX) and len(x.args.args) == 2]


def _asked_for(question: ast.FunctionDef) -> list[str]:
    reads = (x for x in ast.walk(question) if isinstance(x, ast.Attribute))
    return [x.attr for x in reads if ast.unparse(x.value) == question.args.args[0].arg]


def _text(file: Path) -> str:
    return cells_of(file, str(file))[0].text


def _tree(file: Path) -> ast.Module:
    try:
        return ast.parse(_text(file))
    except (SyntaxError, ValueError) as error:
        raise Unreadable(f"Python cannot read {file}: {error}.") from error
