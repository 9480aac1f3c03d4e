"""How many cores this process may keep busy."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def usable_cores() -> int:
    """The least of the affinity, the container's quota and `OMP_NUM_THREADS`."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    limits += quotas(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
    with contextlib.suppress(ValueError):
        # OpenMP takes a list, with a number for each level of nesting.
        if (wanted := int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0])) > 0:
            limits.append(wanted)
    return max(min(limits), 1)


def quotas(membership: Path, root: Path) -> Iterator[int]:
    """The whole cores that Linux allows the process's control groups, and those above them."""
    lines: list[str] = []
    with contextlib.suppress(OSError):
        lines = os.fsdecode(membership.read_bytes()).splitlines()
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        # The first version has a tree for each controller, which systems mount under any name.
        trees = root.glob("*") if controllers else [root]
        for folder in (x for tree in trees for x in _groups(tree, group)):
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                words = b" ".join((folder / name).read_bytes() for name in names).split()
                quota, period = map(int, words)
                if quota > 0:
                    yield quota // period


def _groups(tree: Path, group: str) -> list[Path]:
    """The folders of `group` and of those above it. A container sees only the end of its path."""
    parts = PurePosixPath(group.lstrip("/")).parts
    while parts and not os.path.isdir(tree.joinpath(*parts)):
        parts = parts[1:]
    return [tree.joinpath(*parts[:depth]) for depth in range(len(parts), -1, -1)]
