"""Dask collections as a source of batches."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np
from distributed import get_worker, wait

from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._batches.cache import join_rows
from sklearn_ftrl._batches.shards import Site
from sklearn_ftrl._batches.sources import Build, Source, first_rows, run_steps
from sklearn_ftrl.dask._workers import Home, WorkerGroup, preferring

# This bounds the results that wait on the workers to be read.
TASKS_AT_ONCE = 256


def row_blocks(collection: Any, name: str) -> list[Any]:
    """Return a delayed object for each block of whole rows."""
    if not (dask.is_dask_collection(collection) and hasattr(collection, "to_delayed")):
        raise TypeError(
            f"{name} must be a Dask array, series or data frame, got "
            f"{type(collection).__name__}. Use dask.array.from_array, or the estimator's "
            "own methods for data in memory."
        )
    if isinstance(collection, da.Array):
        if any(n_blocks > 1 for n_blocks in collection.numblocks[1:]):
            collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(collection.to_delayed().ravel())
    return list(collection.to_delayed())


def _blocks_beside(X: Any, column: Any, name: str, n_blocks: int) -> list[Any]:
    """Return the blocks of y or of the weights that go with those of X."""
    if all(isinstance(c, da.Array) and not np.isnan(c.shape[0]) for c in (X, column)):
        if len(column) != len(X):
            raise ValueError(f"X has {len(X)} rows, but {name} has {len(column)}.")
        column = column.rechunk({0: X.chunks[0]})
    blocks = row_blocks(column, name)
    if len(blocks) != n_blocks:
        raise ValueError(
            f"X has {n_blocks} blocks of rows, but {name} has {len(blocks)}. Partition them "
            "alike."
        )
    return blocks


class Blocks(Source):
    """The blocks of X, y and the weights, held side by side in the workers' memory.

    Dask computes a lost block again, from the graph of its collection.
    """

    is_local = False

    def __init__(self, client: Any, X: Any, y: Any, sample_weight: Any) -> None:
        columns = [row_blocks(X, "X")]
        columns.append(_blocks_beside(X, y, "y", len(columns[0])))
        if sample_weight is not None:
            columns.append(
                _blocks_beside(X, sample_weight, "sample_weight", len(columns[0]))
            )
        self._client = client
        self._batches = client.compute(
            [dask.delayed(_as_batch)(*blocks) for blocks in zip(*columns, strict=True)]
        )

    def _send_steps(self) -> Any:
        """Return a future of the steps, which are large if they hold category statistics."""
        plan = [self.calls_at(position) for position in range(len(self._batches))]
        return self._client.submit(_Plan, cloudpickle.dumps(plan), pure=False)

    def __iter__(self) -> Iterator[Any]:
        return self._read(TASKS_AT_ONCE)

    def first(self) -> Any:
        return next((result for result in self._read(1) if result is not None), None)

    def _read(self, n_at_once: int) -> Iterator[Any]:
        plan, workers = self._send_steps(), self._locate()
        tasks = (
            self._client.submit(
                _run_and_pickle, plan, position, batch, pure=False, **preferring(worker)
            )
            for position, (batch, worker) in enumerate(
                zip(self._batches, workers, strict=True)
            )
        )
        while futures := list(islice(tasks, n_at_once)):
            while futures:
                yield cloudpickle.loads(futures.pop(0).result())

    def _locate(self) -> list[str | None]:
        """Return a worker that holds each batch, or None if it has just been lost."""
        with self._client.as_current():
            wait(self._batches)
        holders = self._client.who_has(self._batches)
        return [min(holders.get(batch.key, ()), default=None) for batch in self._batches]

    def settle(self, build: Build, sizes: np.ndarray, n_jobs: int | None) -> WorkerGroup:
        """Make one shard on each worker, of the batches that it holds."""
        by_worker, starts = defaultdict(list), first_rows(sizes)
        for position, worker in enumerate(self._locate()):
            if sizes[position]:
                by_worker[worker].append(position)
        plan, homes = self._send_steps(), []
        for worker, positions in by_worker.items():
            runs = [(starts[position], int(sizes[position])) for position in positions]
            make = partial(_build_shard, build, n_jobs, positions, runs)
            homes.append(Home(worker, make, [plan, *(self._batches[p] for p in positions)]))
        return WorkerGroup(self._client, homes)


class _Plan:
    """The steps of every batch."""

    def __init__(self, pickled: bytes) -> None:
        self.calls = cloudpickle.loads(pickled)


def _as_batch(X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Any, Any]:
    return X, y, sample_weight


def _run(plan: _Plan, position: int, batch: Any) -> Any:
    return run_steps(batch, position, plan.calls[position])


def _run_and_pickle(plan: _Plan, position: int, batch: Any) -> bytes:
    """As with a shard's answers, this keeps the result's arrays aligned."""
    return bytes(cloudpickle.dumps(_run(plan, position, batch)))


def _build_shard(
    build: Build,
    n_jobs: int | None,
    positions: list[int],
    runs: list[tuple[int, int]],
    plan: _Plan,
    *batches: Any,
) -> Any:
    parts = [_run(plan, *item) for item in zip(positions, batches, strict=True)]
    if [part and len(part[1]) for part in parts] != [size for _, size in runs]:
        raise ValueError(
            "A block came out differently when Dask computed it again. Seed any randomness "
            "in the graphs of X, y and sample_weight."
        )
    if n_jobs is None or n_jobs < 0:
        n_jobs = max(1, get_worker().state.nthreads + 1 + (n_jobs or -1))
    return build(join_rows(parts), Site(count_threads(n_jobs), np.empty, runs))
