"""A user's batches as a source that is read in this process."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import count_rows
from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._batches.cache import Cache, RowWriter, join_rows
from sklearn_ftrl._batches.shards import LocalShards, Shards, Site
from sklearn_ftrl._batches.sources import Build, SomeShard, Source, run_steps

# A shard ends at the first of these limits, which bound the memory that binning it takes.
SHARD_ROWS, SHARD_DENSE_VALUES, SHARD_SPARSE_VALUES = 1 << 22, 1 << 26, 1 << 23
# Rows of X that are compared between passes, in each batch.
N_COMPARED_ROWS = 32

_REPEATABLE = (
    "Pass a list, or a function that opens the data anew and returns an iterator over it."
)


class Stream(Source):
    """A re-iterable, or a function that returns an iterator, checked from pass to pass."""

    is_local = True

    def __init__(
        self, batches: Any, cache: Cache | None = None, window_rows: int | None = None
    ) -> None:
        if isinstance(batches, Iterator):
            raise TypeError(
                "batches is a generator or another iterator, which is spent after one "
                f"pass, and training makes several. {_REPEATABLE}"
            )
        if not (callable(batches) or isinstance(batches, Iterable)):
            raise TypeError(f"batches cannot be a {type(batches).__name__}. {_REPEATABLE}")
        self._batches, self._cache, self.window_rows = batches, cache, window_rows
        # Shared with the sources that `map` derives from this one.
        self._fingerprints: list[int | None] = []

    def __iter__(self) -> Iterator[Any]:
        batches, position = self._batches, -1
        for position, given in enumerate(batches() if callable(batches) else batches):
            batch = _unpack(given, position)
            _compare(self._fingerprints, position, _fingerprint(batch))
            yield run_steps(batch, position, self.calls_at(position))
        _compare(self._fingerprints, position + 1, None)

    def to_shards(
        self, build: Build[SomeShard], sizes: np.ndarray, n_jobs: int | None
    ) -> Shards[SomeShard]:
        cache, batches = self._cache, self.results()
        allocate: Any = np.empty if cache is None else cache.allocate
        shards, first_row = [], 0
        for rows in windows(batches) if cache is None else _write_to_cache(batches, cache):
            runs = [(first_row, rows.n_rows)]
            shards.append(build(rows, Site(count_threads(n_jobs), allocate, runs)))
            first_row += rows.n_rows
        return LocalShards(shards)


def _write_to_cache(batches: Iterator[Rows], cache: Cache) -> Iterator[Rows]:
    """Write the batches to the cache, and yield maps of a shard's worth at a time."""
    writer = None
    try:
        for batch in batches:
            if writer is not None and (_is_full(writer) or not writer.takes(batch.X)):
                yield writer.finish()
                writer = None
            writer = writer or RowWriter(cache, batch)
            writer.append(batch)
        if writer is not None:
            yield writer.finish()
    finally:
        if writer is not None:
            writer.close()


def _is_full(writer: RowWriter) -> bool:
    limit = SHARD_SPARSE_VALUES if writer.is_sparse else SHARD_DENSE_VALUES
    return writer.n_rows >= SHARD_ROWS or writer.n_values >= limit


def windows(
    batches: Iterable[Rows], *, n_rows: float = np.inf, n_values: float = np.inf
) -> Iterator[Rows]:
    """Join consecutive batches in memory, until they reach either size."""
    held: list[Rows] = []
    held_rows = held_values = 0
    for batch in batches:
        held.append(batch.copy())  # A source may reuse its buffers.
        held_rows, held_values = held_rows + batch.n_rows, held_values + batch.X.size
        if held_rows >= n_rows or held_values >= n_values:
            joined, held, held_rows, held_values = join_rows(held), [], 0, 0
            yield joined
    if held:
        yield join_rows(held)


def _unpack(batch: Any, position: int) -> tuple[Any, Any, Any]:
    if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
        raise TypeError(
            f"Batch {position} is a {type(batch).__name__}, but each must be a tuple "
            "(X, y) or (X, y, sample_weight). An offset goes in X: see offset_column."
        )
    return batch[0], batch[1], batch[2] if len(batch) == 3 else None


def _compare(seen: list[int | None], position: int, fingerprint: int | None) -> None:
    """Note a position's fingerprint on the first pass, and check it later. None is the end."""
    if position == len(seen):
        seen.append(fingerprint)
    elif fingerprint is None and position == 0 and seen[0] is not None:
        raise ValueError(
            f"batches gave nothing on a later pass, like a spent generator. {_REPEATABLE}"
        )
    elif fingerprint != seen[position]:
        raise ValueError(
            f"batches changed between passes, at batch {position}. Every pass must give "
            "the same rows in the same batches: seed any shuffling, and do not return "
            "a generator that is partly spent."
        )


def _fingerprint(batch: tuple[Any, Any, Any]) -> int:
    """Digest the shape and a few rows of X, and the targets and weights."""
    X, y, weights = batch
    count_rows(X)  # Refuses too many, before anything is converted.
    if sp.issparse(X):
        X = X.tocsr() if X.format in ("dok", "lil") else X
        parts = [X.shape, X.nnz, _sample(X.data), _sample(getattr(X, "indices", ()))]
    elif (frame := open_frame(X)) is not None:
        rows = list(_sample(range(len(frame))))
        parts = [frame.shape, repr(frame[rows].rows()) if rows else ""]
    else:
        parts = [getattr(X, "shape", ()), _sample(X)]
    digest = 0
    for part in [*parts, y.toarray() if sp.issparse(y) else y, weights]:
        array = np.asarray(part, object if isinstance(part, list) else None)
        is_plain = array.dtype.kind in "biufSU"
        content = array.tobytes() if is_plain else repr(array.tolist()).encode()
        digest = zlib.crc32(content, digest)
    return digest


def _sample(rows: Any) -> Any:
    try:
        return rows[:: max(1, len(rows) // N_COMPARED_ROWS)]
    except TypeError:
        return rows  # Not a sequence: the checks of the batch will report that.
