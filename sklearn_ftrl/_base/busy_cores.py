"""Running on one thread while other programs keep the cores busy.

OpenMP's threads spin while they wait for each other. If one has lost its core, the others spin for
the whole of its absence, and a fit can cost thirty times its work. Results never depend on threads.
"""

import sys
import time
from collections.abc import Callable

from sklearn_ftrl._kernels.base.runtime import swap_parallel_levels

if sys.platform == "linux":
    import resource

# The cores are busy if this thread is made to wait for over this share of so many seconds.
MAX_WAITING_SHARE, JUDGED_SECONDS = 0.25, 0.02
# Threads are then tried again after this long, and after twice as long each time that they fail.
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.2, 10.0


def _count_preemptions() -> int:
    """Waiting for a disk or for Python's lock does not count. Only Linux tells."""
    return (
        resource.getrusage(resource.RUSAGE_THREAD).ru_nivcsw
        if sys.platform == "linux"
        else 0
    )


class ThreadGuard:
    """Runs the steps of a long job, and measures whether the calling thread gets its core."""

    def __init__(self) -> None:
        self._serial_until, self._pause = 0.0, FIRST_PAUSE_SECONDS
        self._seconds = self._cpu_seconds = self._n_preemptions = 0.0

    def run(self, step: Callable[[], None]) -> None:
        if (start := time.monotonic()) < self._serial_until:
            n_levels = swap_parallel_levels(0)
            try:
                return step()
            finally:
                swap_parallel_levels(n_levels)
        cpu_start, n_before = time.thread_time(), _count_preemptions()
        step()
        self._seconds += time.monotonic() - start
        self._cpu_seconds += time.thread_time() - cpu_start
        self._n_preemptions += _count_preemptions() - n_before
        if self._seconds > JUDGED_SECONDS:
            self._judge()

    def _judge(self) -> None:
        has_waited = self._cpu_seconds < (1 - MAX_WAITING_SHARE) * self._seconds
        if has_waited and self._n_preemptions > 1:
            self._serial_until = time.monotonic() + max(self._pause, 4 * self._seconds)
            self._pause = min(2 * self._pause, MAX_PAUSE_SECONDS)
        else:
            self._pause = FIRST_PAUSE_SECONDS
        self._seconds = self._cpu_seconds = self._n_preemptions = 0.0
