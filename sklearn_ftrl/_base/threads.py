"""How many threads a call may use, and running Python functions on them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

import joblib

from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._kernels.base import runtime

MAX_THREADS = 1024

Item = TypeVar("Item")
Result = TypeVar("Result")

_IMPORTING_PROCESS = os.getpid()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=runtime.release_threads)


@cache
def _usable_cores() -> int:
    # joblib reads the affinity mask and the container's quota.
    return int(joblib.cpu_count())


def _why_serial() -> str | None:
    """Return why this process cannot use threads, with the remedy, or None if it can."""
    if not runtime.has_openmp():
        return (
            "sklearn_ftrl was built without OpenMP and has one. "
            "Install libomp (on macOS: brew install libomp), and then the package again."
        )
    if runtime.can_release_threads() or os.getpid() == _IMPORTING_PROCESS:
        return None
    # LLVM's runtime can start afresh in a forked child, but scikit-learn turns that off.
    if os.environ.get("KMP_INIT_AT_FORK", "").upper() == "TRUE":
        return None
    return (
        "this OpenMP library would hang in a forked process, so one is used. Start processes "
        'with "spawn", or, for libomp, set KMP_INIT_AT_FORK=TRUE before Python starts.'
    )


@cache  # So that it warns once.
def _warn_of_one_thread(cause: str) -> None:
    warn(f"n_jobs asks for several threads, but {cause}")


def count_threads(n_jobs: int | None) -> int:
    """Turn ``n_jobs`` into a number of threads.

    None and -1 mean all the cores that this process may use, within the limits of
    OpenMP, joblib and threadpoolctl; -2 is one fewer, and so on.
    """
    is_asked = n_jobs is not None
    if n_jobs is None:
        n_jobs = -1
    elif check_integer("n_jobs", n_jobs, at_most=MAX_THREADS) == 0:
        raise ValueError("n_jobs must not be 0. Use -1 for all cores or 1 for one thread.")
    if cause := _why_serial():
        if is_asked and n_jobs != 1:
            _warn_of_one_thread(cause)
        return 1
    if n_jobs > 0:
        return int(n_jobs)
    return max(1, min(_usable_cores(), runtime.thread_limit()) + 1 + int(n_jobs))


def map_in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """Apply a function that spends its time without the GIL to each item."""
    if min(len(items), n_threads) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, items))


def map_with_workspaces(
    function: Callable[[Item, Any], Result],
    items: Sequence[Item],
    make_workspace: Callable[[], Any],
    n_threads: int,
) -> list[Result]:
    """Like `map_in_threads`, and lend each call a workspace that no other is using."""
    # This thread allocates them: malloc would not give back other threads' memory.
    workspaces: SimpleQueue[Any] = SimpleQueue()
    for _ in range(min(n_threads, len(items))):
        workspaces.put(make_workspace())

    def apply(item: Item) -> Result:
        workspace = workspaces.get()
        try:
            return function(item, workspace)
        finally:
            workspaces.put(workspace)

    return map_in_threads(apply, items, n_threads)
