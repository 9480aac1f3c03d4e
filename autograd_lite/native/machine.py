"""The processor that code is built for, and the step from LLVM's text to machine code."""

import functools
import os
import re
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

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


class Kernel(Hashable, Protocol):
    """Describes one function, `i64 kernel(bases, table, own)`, which gives 0 if all is well.

    `table` holds a (slot, offset) pair for each operand, whose address is `bases[slot] + offset`.
    In a piece of a shared call, a negative slot stands for `own`, the thread's own memory.
    """

    def text(self, target: Target) -> str: ...


class Built(NamedTuple):
    address: int
    engine: Any  # owns the code


# llvmlite's own lock, which it also takes to free an engine. A fork waits for it, so that the
# child gets neither a lock that nobody will release nor a target machine in mid-use.
_lock: Any = getattr(llvm.ffi.lib, "_lock", threading.RLock())
if hasattr(os, "register_at_fork"):
    _release = functools.partial(_lock.__exit__, None, None, None)
    os.register_at_fork(before=_lock.__enter__, after_in_parent=_release, after_in_child=_release)


@functools.lru_cache(maxsize=512)
def build(kernel: Kernel, target: Target) -> Built:
    return _load(kernel.text(target), target)


@functools.cache
def try_out() -> None:
    """Raise unless this llvmlite can compile and run our kind of code on this system."""
    llvm.check_jit_execution()
    _load("define i64 @kernel(ptr %bases, ptr %table) { ret i64 0 }", host())


def _load(text: str, target: Target) -> Built:
    """A target machine grows by 0.75 MiB once it has compiled, so one compiles every kernel.

    An engine frees the machine that it was given. Each therefore gets an unused one of its own,
    and only links the finished code.
    """
    with _lock:
        with parsed(text) as module:
            module.triple = target.triple
            module.verify()
            code = _shared_machine(target).emit_object(module)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return Built(engine.get_function_address("kernel"), engine)


_shared_machine = functools.cache(Target.machine)


@contextmanager
def parsed(text: str) -> Iterator[Any]:
    """A module in a context of its own, since Numba may be using the global one."""
    declared = re.compile(r"^declare .*", re.MULTILINE)  # each function has its own, which repeat
    text = "\n".join([*dict.fromkeys(declared.findall(text)), declared.sub("", text)])
    if llvm.llvm_version_info[0] == 15:  # llvmlite 0.44 has no `splat`, and `ptr` only on request
        text = "\n".join(map(_without_splats, text.splitlines()))
        context = llvm.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))
    else:
        context = llvm.create_context()
    with context, llvm.parse_assembly(text, context) as module:
        yield module


def _without_splats(line: str) -> str:
    """`<2 x i8> splat (i8 7)` becomes `<2 x i8> <i8 7, i8 7>`."""

    def spelled_out(splat: re.Match[str]) -> str:
        lanes = int(re.findall(r"<(\d+) x ", line[: splat.start()])[-1])
        return f"<{', '.join([splat[1]] * lanes)}>"

    return re.sub(r"splat \((.*?)\)", spelled_out, line)
