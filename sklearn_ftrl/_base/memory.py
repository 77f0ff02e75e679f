"""Where large arrays are put, and refusing work that the machine cannot hold."""

import ctypes
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

# Called like `np.empty(shape, dtype)`; a shard on disk gives memory maps instead.
Allocator = Callable[[Any, Any], np.ndarray]
# Where control groups of version 2 and of version 1 keep their limits.
CGROUP_FILES = {
    "": ("sys/fs/cgroup", "memory.max"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
}


def copy_with(allocate: Allocator, array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """Return a copy of an array in memory from ``allocate``."""
    copy = allocate(array.shape, dtype or array.dtype)
    copy[:] = array
    return copy


def machine_bytes() -> int:
    """Return the most memory that this process can have, within any container or ulimit."""
    if sys.platform == "win32":
        # MEMORYSTATUSEX begins with its own size, and its second word is the physical memory.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    import resource

    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        limit = min(limit, address_space)
    return min([limit, *container_limits(Path("/"))])


@cache
def container_limits(root: Path) -> list[int]:
    """Return the memory limits of this process's Linux control groups and their parents."""
    limits = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in CGROUP_FILES:
                mount, name = CGROUP_FILES[controllers]
                for folder in (Path(group), *Path(group).parents):
                    # An absent file, or one that says "max", sets no limit.
                    with suppress(OSError, ValueError):
                        limits.append(int((root / f"{mount}{folder}" / name).read_text()))
    return limits


def require_memory(n_bytes: float, subject: str, remedy: str) -> None:
    """Refuse what could only end with the system killing the process.

    No MemoryError would come by itself: the system grants allocations beyond its memory.
    """
    if n_bytes > machine_bytes():
        raise MemoryError(
            f"{subject} would take about {n_bytes / 2**30:,.1f} GiB, but this process has "
            f"{machine_bytes() / 2**30:,.1f} GiB. {remedy}"
        )
