"""The processor that code is built for, and the step from LLVM's text to machine code."""

import functools
import threading
from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

from llvmlite import binding as llvm


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str

    def _has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def vector_bytes(self) -> int:
        return 64 if self._has("avx512f") else 32 if self._has("avx") else 16

    @property
    def registers(self) -> int:
        return 32 if self._has("avx512f") or self.triple.startswith(("aarch64", "arm64")) else 16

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
    """Describes one function, `i64 kernel(ptr bases, ptr table)`, which gives 0 if all is well.

    `table` holds a (slot, offset) pair for each operand, whose address is `bases[slot] + offset`.
    """

    def text(self, target: Target) -> str: ...


class Built(NamedTuple):
    address: int
    engine: Any  # owns the code


_lock = threading.Lock()


@functools.lru_cache(maxsize=512)
def build(kernel: Kernel, target: Target) -> Built:
    text = kernel.text(target)
    with _lock:
        module = llvm.parse_assembly(text)
        module.triple = target.triple
        module.verify()
        engine = llvm.create_mcjit_compiler(module, target.machine())
        engine.finalize_object()
        return Built(engine.get_function_address("kernel"), engine)
