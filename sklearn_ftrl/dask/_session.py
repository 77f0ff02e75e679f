"""The tasks of one fit: starting them, waiting for them and freeing them."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import dask
import distributed
from dask.utils import parse_timedelta

# A wait checks this often that the cluster is still at work.
POLL_SECONDS = 0.5
# How long to wait while no task runs, unless Dask's `no-workers-timeout` is set. It allows
# for an adaptive cluster that has yet to start its first worker.
MAX_IDLE_SECONDS = 600
KEEP_ALIVE_POLL_SECONDS = 0.02


class Session:
    """A client, and the futures that a fit has made on it."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._futures: set[Any] = set()
        self._keep_alive: dict[str | None, Any] = {}
        limit = dask.config.get("distributed.scheduler.no-workers-timeout", None)
        self._max_idle_seconds = parse_timedelta(limit or MAX_IDLE_SECONDS)

    def close(self) -> None:
        """Free everything now, although a traceback or a cycle may still refer to it."""
        if self.client.status == "running":
            self.client.cancel(list(self._futures))
            # A worker logs a warning if it is closed before its last task has ended.
            time.sleep(5 * KEEP_ALIVE_POLL_SECONDS)

    def submit(
        self, function: Any, *args: Any, worker: str | None = None, **options: Any
    ) -> Any:
        """Start a task, on the given worker if it is still alive."""
        if worker is not None:
            options.update(workers=[worker], allow_other_workers=True)
        future = self.client.submit(function, *args, pure=False, **options)
        self._futures.add(future)
        return future

    def compute(self, tasks: list[Any]) -> list[Any]:
        """Start delayed calls as one graph, in which the steps that they share run once."""
        futures = self.client.compute(tasks, optimize_graph=False)
        self._futures.update(futures)
        return list(futures)

    def wait(self, futures: Iterable[Any]) -> None:
        """Wait until futures finish or fail, for as long as the cluster runs any task."""
        last_active = time.monotonic()
        for future in futures:
            while not future.done():
                with suppress(distributed.TimeoutError):
                    future.exception(timeout=POLL_SECONDS)
                if future.done() or self._runs_tasks():
                    last_active = time.monotonic()
                elif time.monotonic() - last_active > self._max_idle_seconds:
                    raise TimeoutError(
                        f"The cluster has run no task for {self._max_idle_seconds} s. It "
                        "has no workers, or they have paused for lack of memory. To wait "
                        "longer, set Dask's distributed.scheduler.no-workers-timeout."
                    )

    def result(self, future: Any) -> Any:
        """Wait for a task, and return its result or raise its error. It is not kept."""
        self.wait([future])
        value = future.result(timeout=MAX_IDLE_SECONDS)
        self._futures.discard(future)
        return value

    def apply(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a function on the cluster, with the values of any futures."""
        return self.result(self.submit(function, *args))

    def locate(self, futures: list[Any]) -> list[str | None]:
        """Return a worker that holds each result, or None if it has just been lost.

        Each of these workers gets a task that lasts until the fit ends. The scheduler does
        not see calls to actors, and would retire the worker or close the cluster as idle.
        """
        self.wait(futures)
        holders = self.client.who_has(futures)
        workers = [min(holders.get(future.key, ()), default=None) for future in futures]
        for worker in set(workers) - {None, *self._keep_alive}:
            self._keep_alive[worker] = self.submit(_run_until_cancelled, workers=[worker])
        return workers

    def _runs_tasks(self) -> bool:
        running = (key for keys in self.client.processing().values() for key in keys)
        return any(_run_until_cancelled.__name__ not in str(key) for key in running)


def _run_until_cancelled() -> None:
    # Seceding frees the worker's thread, and marks the worker as one not to retire.
    distributed.secede()
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    # Dask also cancels the task if the client dies.
    while task.state != "cancelled" and worker.status != distributed.Status.closed:
        time.sleep(KEEP_ALIVE_POLL_SECONDS)
