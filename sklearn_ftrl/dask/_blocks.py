"""Blocks on a cluster as a source of batches."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import cloudpickle
import dask
import numpy as np
from distributed import get_worker

from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._batches.cache import join_rows
from sklearn_ftrl._batches.shards import Site
from sklearn_ftrl._batches.sources import Build, Source, first_rows, run_steps
from sklearn_ftrl.dask._collections import align, to_blocks
from sklearn_ftrl.dask._pairing import check_pairing
from sklearn_ftrl.dask._session import Session
from sklearn_ftrl.dask._strings import check_strings
from sklearn_ftrl.dask._workers import WorkerShards

# This bounds the results that wait on the workers to be read.
TASKS_AT_ONCE = 256
# More shards can use more workers, but each adds a fixed cost to every call. The two
# balance when the number of shards grows with the root of the number of rows.
MIN_SHARDS, SHARDS_PER_ROOT_OF_ROWS = 8, 1 / 128


class Blocks(Source):
    """Futures of the blocks of X, y and the weights, side by side in the workers' memory.

    Dask computes a lost block again, from the graph of its collection.
    """

    is_local = False

    def __init__(self, session: Session, batches: list[Any]) -> None:
        self._session, self._batches = session, batches

    def _send_steps(self) -> Any:
        """Return a future of the steps, which are large if they hold category statistics."""
        steps = [self.calls_at(position) for position in range(len(self._batches))]
        return self._session.submit(_Steps, cloudpickle.dumps(steps))

    def __iter__(self) -> Iterator[Any]:
        return self._read(TASKS_AT_ONCE)

    def first(self) -> Any:
        return next((result for result in self._read(1) if result is not None), None)

    def _read(self, n_at_once: int) -> Iterator[Any]:
        session, steps = self._session, self._send_steps()
        workers = session.locate(self._batches)
        tasks = (
            session.submit(
                _run_and_pickle, steps, position, batch, worker=workers[position]
            )
            for position, batch in enumerate(self._batches)
        )
        while futures := list(islice(tasks, n_at_once)):
            while futures:
                yield cloudpickle.loads(session.result(futures.pop(0)))

    def to_shards(
        self, build: Build[Any], sizes: np.ndarray, n_jobs: int | None
    ) -> WorkerShards:
        """Make shards that depend on the blocks' sizes alone, and deal them to the workers."""
        shards, starts = group_blocks(sizes), first_rows(sizes)
        holders = self._session.locate(self._batches)
        steps, group = self._send_steps(), WorkerShards(self._session)
        for worker, shard_ids in place_shards(shards, sizes, holders).items():
            runs = [{p: (starts[p], int(sizes[p])) for p in shards[i]} for i in shard_ids]
            batches = [self._batches[p] for i in shard_ids for p in shards[i]]
            make = partial(_build_shards, build, n_jobs, runs)
            group.add_host(worker, shard_ids, make, [steps, *batches])
        return group


def open_sources(session: Session, *row_sets: dict[str, Any]) -> list[Blocks]:
    """Compute sets of X, y and weights, given by name, as one graph, and check them."""
    given = [
        {n: c for n, c in rows.items() if c is not None or "weight" not in n}
        for rows in row_sets
    ]
    blocks = to_blocks({name: c for rows in given for name, c in rows.items()})
    aligned = [align(session, rows, blocks) for rows in given]
    tasks = [map(dask.delayed(_as_batch), *columns.values()) for columns in aligned]
    futures, sources = iter(session.compute(list(chain(*tasks)))), []
    for columns in aligned:
        batches = [next(futures) for _ in next(iter(columns.values()))]
        check_pairing(session, columns, batches)
        sources.append(Blocks(session, batches))
    return sources


def _as_batch(X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Any, Any]:
    return check_strings(X), y, sample_weight


def group_blocks(sizes: np.ndarray) -> list[list[int]]:
    """Return the positions of each shard's blocks. The shards are of about equal size."""
    n_shards = max(MIN_SHARDS, int(SHARDS_PER_ROOT_OF_ROWS * math.sqrt(sizes.sum())))
    positions = np.flatnonzero(sizes).tolist()
    shards: list[list[int]] = [[] for _ in positions[:n_shards]]
    n_rows = np.zeros(len(shards), np.int64)
    # Dealing the blocks out gives each shard some of every part of sorted data.
    for position in positions:
        smallest = n_rows.argmin()
        shards[smallest].append(position)
        n_rows[smallest] += sizes[position]
    return shards


def place_shards(
    shards: list[list[int]], sizes: np.ndarray, holders: list[str | None]
) -> dict[str | None, list[int]]:
    """Share the shards evenly among the blocks' workers, each where most of its rows lie."""
    workers = sorted({holders[p] for shard in shards for p in shard}, key=str)
    placed: dict[str | None, list[int]] = defaultdict(list)
    quota, n_above_quota = divmod(len(shards), len(workers))
    for shard_id, positions in enumerate(shards):
        rows_held = Counter[str | None]()
        for position in positions:
            rows_held[holders[position]] += sizes[position]
        limit = quota + (sum(len(ids) > quota for ids in placed.values()) < n_above_quota)
        free = [worker for worker in workers if len(placed.get(worker, ())) < limit]
        placed[max(free, key=rows_held.__getitem__)].append(shard_id)
    return placed


class _Steps:
    """The steps of every batch."""

    def __init__(self, pickled: bytes) -> None:
        self._calls = cloudpickle.loads(pickled)

    def run(self, position: int, batch: Any) -> Any:
        return run_steps(batch, position, self._calls[position])


def _run_and_pickle(steps: _Steps, position: int, batch: Any) -> bytes:
    """Pickle the result here, since Dask may deliver arrays unaligned."""
    return bytes(cloudpickle.dumps(steps.run(position, batch)))


def _build_shards(
    build: Build[Any],
    n_jobs: int | None,
    runs_by_shard: list[dict[int, tuple[int, int]]],
    steps: _Steps,
    *batches: Any,
) -> list[Any]:
    if n_jobs is None or n_jobs < 0:
        n_jobs = max(1, get_worker().state.nthreads + 1 + (n_jobs or -1))
    shards, unread = [], iter(batches)
    for runs in runs_by_shard:
        parts = [steps.run(position, next(unread)) for position in runs]
        if [part and part.n_rows for part in parts] != [size for _, size in runs.values()]:
            raise ValueError(
                "A block came out differently when Dask computed it again. Seed any "
                "randomness in the graphs of X, y and sample_weight."
            )
        site = Site(count_threads(n_jobs), np.empty, list(runs.values()))
        shards.append(build(join_rows(parts), site))
    return shards
