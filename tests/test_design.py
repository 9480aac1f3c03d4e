"""The direction of imports, what importing costs, and the public names."""

import ast
import functools
import graphlib
import importlib.util
import inspect
import subprocess
import sys
from pathlib import Path

import autograd_lite as ag
import nn
from autograd_lite.drawing import Picture
from autograd_lite.drawing.paths import ChainRule
from nn.explanation import Explanation
from nn.training import History

ROOT = Path(__file__).parents[1]


@functools.cache
def imports():
    """For each of our modules, the modules that it imports, at any depth of its code."""
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for package in ("autograd_lite", "nn")
        for file in (ROOT / package).rglob("*.py")
    }
    found = {module: set() for module in files}
    for module, file in files.items():
        package = ".".join(file.relative_to(ROOT).parent.parts)
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                found[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                names = (f"{source}.{alias.name}" for alias in node.names)
                found[module] |= {name if name in files else source for name in names}
    return found


def test_there_are_no_import_cycles():
    graph = imports()
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)


def folder_of(module):
    """Its folder within its package. A loose file is a folder of its own."""
    return ".".join(module.split(".")[:2])


def test_folders_form_no_cycle_and_the_core_stands_on_the_table_alone():
    graph = {}
    for module, imported in imports().items():
        ours = {folder_of(x) for x in imported if x.split(".")[0] in ("autograd_lite", "nn")}
        graph.setdefault(folder_of(module), set()).update(ours - {folder_of(module)})
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)
    assert (graph["autograd_lite.ops"], graph["autograd_lite.core"]) == (
        set(),
        {"autograd_lite.ops"},
    )
    for folder, imported in graph.items():
        assert folder.startswith("nn") or not any(x.startswith("nn") for x in imported)


def test_only_tracing_and_the_compiler_know_stand_ins():
    knowing = {
        folder_of(x) for x, used in imports().items() if "autograd_lite.tracing.live" in used
    }
    assert knowing == {"autograd_lite.tracing", "autograd_lite.compiler"}


def test_importing_loads_numpy_alone():
    program = """if True:
        import sys, numpy
        before = set(sys.modules)
        import autograd_lite, nn
        print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    loaded = subprocess.check_output([sys.executable, "-c", program], encoding="utf-8").split()
    assert set(loaded) - {"numpy"} == {"autograd_lite", "nn"}


def signature(function):
    parameters = [
        p.replace(annotation=p.empty, default=getattr(p.default, "__name__", p.default))
        if p.default is not p.empty
        else p.replace(annotation=p.empty)
        for p in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters))


def public_api():
    things = {f"{m.__name__}.{name}": getattr(m, name) for m in (ag, nn) for name in m.__all__}
    results = Picture, ChainRule, History, Explanation
    for name, thing in {**things, **{kind.__name__: kind for kind in results}}.items():
        is_called = name in things and callable(thing) and thing is not ag.JitError
        yield name + (signature(thing) if is_called else "")
        if isinstance(thing, type) and thing is not ag.JitError:
            inherited = {
                key for base in thing.__mro__[1:] if base in things.values() for key in dir(base)
            }
            own = (key for key in dir(thing) if hasattr(thing, key))  # PyTorch's names only advise
            for key in {*own, *getattr(thing, "__dataclass_fields__", ())} - inherited:
                member = getattr(thing, key, None)
                if not key.startswith("_"):
                    yield f"{name}.{key}" + (
                        signature(member) if inspect.isfunction(member) else ""
                    )


def test_the_public_names_and_signatures_are_pinned():
    """To add to them: `python tests/test_design.py > tests/public_api.txt`."""
    assert sorted(public_api()) == (ROOT / "tests/public_api.txt").read_text("utf-8").splitlines()


if __name__ == "__main__":
    print(*sorted(public_api()), sep="\n")
