"""The processor that code is built for, and the step from LLVM's text to machine code."""

import functools
import os
import re
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import binding as llvm


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str

    def _has(self, feature: str) -> bool:
        return f"+{feature}," in f"{self.features},"

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def vector_bytes(self) -> int:
        return 64 if self._has("avx512f") else 32 if self._has("avx") else 16

    @property
    def registers(self) -> int:
        return 32 if self._has("avx512f") or self.is_arm else 16

    def machine(self) -> Any:
        return llvm.Target.from_triple(self.triple).create_target_machine(
            cpu=self.cpu, features=self.features, opt=2, jit=True
        )


@functools.cache
def host() -> Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    try:
        return Target(triple, cpu, llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot list them on every system; the name implies the basic ones
        return Target(triple, cpu, "")


# Writes one function, `i64 kernel(bases, table, own)`, which gives 0 if all is well. `table` holds
# a (slot, offset) pair for each operand, whose address is `bases[slot] + offset`. Slot −1 stands
# for `own`, the thread's own memory, which begins with a product's scratch.
Kernel = Callable[[Target], str]


class Built:
    """The machine code of one text. Until that is compiled, its `address` is 0."""

    def __init__(self, text: str) -> None:
        self.text, self.address = text, 0
        self.engine: Any = None  # owns the code


# llvmlite's own lock, which it also takes to free an engine. A fork waits for it, so that the
# child gets neither a lock that nobody will release nor a target machine in mid-use.
_lock: Any = getattr(llvm.ffi.lib, "_lock", threading.RLock())
if hasattr(os, "register_at_fork"):
    _release = functools.partial(_lock.__exit__, None, None, None)
    os.register_at_fork(before=_lock.__enter__, after_in_parent=_release, after_in_child=_release)


_codes: weakref.WeakValueDictionary[tuple[str, Target], Built] = weakref.WeakValueDictionary()


@functools.lru_cache(maxsize=1024)
def _written(kernel: Kernel, target: Target) -> tuple[Built, Sequence[int]]:
    text = kernel(target)
    return _codes.setdefault((text, target), Built(text)), getattr(text, "sizes", ())


def build(kernel: Kernel, target: Target) -> tuple[Built, Sequence[int]]:
    """Its code, and the sizes with which its table must end."""
    code, sizes = _written(kernel, target)
    if not code.address:
        _load([code], target)
    return code, sizes


def build_ahead(kernels: Iterable[Kernel], target: Target) -> object:
    """LLVM is a quarter quicker with all at once. While the result is kept, so is their code."""
    codes = list(dict.fromkeys(_written(kernel, target)[0] for kernel in kernels))
    for start in range(0, len(codes), 64):  # more would only take more memory
        _load(codes[start : start + 64], target)
    return codes


def forget() -> None:
    """Write and compile every kernel anew."""
    _written.cache_clear()
    _codes.clear()


@functools.cache
def try_out() -> None:
    """Raise unless this llvmlite can compile and run our kind of code on this system."""
    llvm.check_jit_execution()
    _load([Built("define i64 @kernel(ptr %bases, ptr %table) { ret i64 0 }")], host())


def _load(codes: Sequence[Built], target: Target) -> None:
    """A target machine grows by 0.75 MiB once it has compiled, so one compiles every kernel.

    An engine frees the machine that it was given. Each therefore gets an unused one of its own,
    and only links the finished code.
    """
    named = {f"kernel{i or ''}": x for i, x in enumerate(x for x in codes if not x.address)}
    if not named:
        return
    text = "\n".join(x.text.replace("@kernel(", f"@{name}(") for name, x in named.items())
    with _lock:
        with parsed(text) as module:
            module.triple = target.triple
            module.verify()
            linkable = _shared_machine(target).emit_object(module)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(linkable))
        engine.finalize_object()
        for name, code in named.items():
            if not code.address:  # another thread may have been quicker
                code.engine, code.address = engine, engine.get_function_address(name)


_shared_machine = functools.cache(Target.machine)


@contextmanager
def parsed(text: str) -> Iterator[Any]:
    """A module in a context of its own, since Numba may be using the global one."""
    declared = re.compile(r"^declare .*", re.MULTILINE)  # each function has its own, which repeat
    text = "\n".join([*dict.fromkeys(declared.findall(text)), declared.sub("", text)])
    if llvm.llvm_version_info[0] == 15:  # llvmlite 0.44 has `ptr` only on request
        context = llvm.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))
    else:
        context = llvm.create_context()
    with context, llvm.parse_assembly(text, context) as module:
        yield module
