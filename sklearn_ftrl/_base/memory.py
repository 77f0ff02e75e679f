"""Where large arrays are put, and refusing work that the machine cannot hold."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

# Called like `np.empty(shape, dtype)`; a shard on disk gives memory maps instead.
Allocator = Callable[[Any, Any], np.ndarray]


def copy_with(allocate: Allocator, array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """Return a copy of an array in memory from ``allocate``."""
    copy = allocate(array.shape, dtype or array.dtype)
    copy[:] = array
    return copy


def machine_bytes() -> int:
    """Return the size of the machine's memory."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def require_memory(n_bytes: float, subject: str, remedy: str) -> None:
    """Refuse what could only end with the system killing the process.

    The system grants each of many allocations, and only later runs out of pages.
    """
    if n_bytes > machine_bytes():
        raise MemoryError(
            f"{subject} would take about {n_bytes / 2**30:,.1f} GiB, but this machine has "
            f"{machine_bytes() / 2**30:,.1f} GiB. {remedy}"
        )
