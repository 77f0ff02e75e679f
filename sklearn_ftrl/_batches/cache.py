"""Arrays that live on disk, and joining batches of rows there or in memory."""

import errno
import math
import mmap
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, to_canonical_csr
from sklearn_ftrl._base.rows import Rows

# Smaller arrays are not worth a file.
MIN_MAPPED_BYTES = 1 << 16
# Before Python 3.13, every map holds a file descriptor open.
_MAP_OPTIONS: dict[str, Any] = (
    {"trackfd": False} if sys.version_info >= (3, 13) and os.name == "posix" else {}
)


class Cache:
    """Memory maps in a folder, by default the system's temporary one.

    The files have no names, so their space returns when the arrays are dropped, however
    the process ends.
    """

    def __init__(self, folder: Any) -> None:
        self.folder = tempfile.gettempdir() if folder is None else os.fspath(folder)
        if not os.path.isdir(self.folder):
            raise NotADirectoryError(
                f"cache_dir must be an existing folder, got {self.folder!r}."
            )

    def allocate(self, shape: Any, dtype: Any) -> np.ndarray:
        """Stand in for ``np.empty``."""
        n_bytes = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
        if n_bytes < MIN_MAPPED_BYTES:
            return np.empty(shape, dtype)
        with self.explaining_errors(), self.open_file() as file:
            _reserve(file, n_bytes)
            return _map(file, dtype).reshape(shape)

    def open_file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self.folder)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Add the remedy to an error of the file system."""
        try:
            yield
        except OSError as error:
            remedy = "Free some space, or choose another folder with cache_dir."
            if error.errno == errno.EMFILE:
                remedy = "Raise the limit with `ulimit -n`."
            message = f"Cannot write the cache in {self.folder!r}: {error.strerror}."
            raise OSError(error.errno, f"{message} {remedy}") from error


def _reserve(file: IO[bytes], n_bytes: int) -> None:
    """Claim the space now: writing to a map on a full disk would kill the process."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, n_bytes)
        return
    for start in range(0, n_bytes, 1 << 24):
        file.write(bytes(min(1 << 24, n_bytes - start)))


def _map(file: IO[bytes], dtype: Any) -> np.ndarray:
    file.flush()
    if os.fstat(file.fileno()).st_size == 0:
        return np.empty(0, dtype)
    return np.frombuffer(mmap.mmap(file.fileno(), 0, **_MAP_OPTIONS), dtype)


class RowWriter:
    """Rows of one form, dense or CSR and of one type, written to the cache as they come."""

    def __init__(self, cache: Cache, first: Rows) -> None:
        self._cache, self._n_columns = cache, first.X.shape[1]
        self.is_sparse, self.dtype = sp.issparse(first.X), first.X.dtype
        self.n_rows = self.n_values = 0
        self._files: dict[str, tuple[IO[bytes], np.dtype]] = {}
        # The latest batch, which shows what arrays the rows have.
        self._last = first

    def takes(self, X: Matrix) -> bool:
        """Return whether X fits this form without losing precision or being made dense."""
        return np.can_cast(X.dtype, self.dtype) and (self.is_sparse or not sp.issparse(X))

    def append(self, rows: Rows) -> None:
        X = rows.X
        if self.is_sparse:
            X = X if sp.issparse(X) else sp.csr_matrix(X)
            offsets = X.indptr[1 if self.n_rows else 0 :].astype(np.int64)
            self._write("indptr", offsets + self.n_values, np.int64)
            self._write("indices", X.indices, np.int32)
        self._write("values", X.data if self.is_sparse else X, self.dtype)
        if "weights" in self._files:
            rows = rows.with_weights()
        elif rows.weights is not None:
            self._write("weights", np.ones(self.n_rows), np.float64)
        for name, array in rows.row_arrays().items():
            self._write(name, array, array.dtype)
        self._last = rows
        self.n_rows, self.n_values = self.n_rows + len(rows.y), self.n_values + X.size

    def _write(self, name: str, array: np.ndarray, dtype: Any) -> None:
        with self._cache.explaining_errors():
            if name not in self._files:
                self._files[name] = self._cache.open_file(), np.dtype(dtype)
            self._files[name][0].write(np.ascontiguousarray(array, dtype).data)

    def finish(self) -> Rows:
        """Return maps of all the rows."""
        with self._cache.explaining_errors():
            maps = {name: _map(*entry) for name, entry in self._files.items()}
        self.close()
        shape = self.n_rows, self._n_columns
        if self.is_sparse:
            X = sp.csr_matrix((maps["values"], maps["indices"], maps["indptr"]), shape)
        else:
            X = maps["values"].reshape(shape)
        arrays = {
            name: maps[name].reshape(self.n_rows, *array.shape[1:])
            for name, array in self._last.row_arrays().items()
        }
        return replace(self._last, X=X, **arrays)

    def close(self) -> None:
        with self._cache.explaining_errors():
            while self._files:
                self._files.popitem()[1][0].close()


def join_rows(batches: Sequence[Rows]) -> Rows:
    """Put batches end to end in memory; the result is sparse if any of them is."""
    if len(batches) == 1:
        return batches[0]
    matrices = [rows.X for rows in batches]
    if any(map(sp.issparse, matrices)):
        X = to_canonical_csr(sp.vstack(list(map(sp.csr_matrix, matrices)), format="csr"))
    else:
        X = np.concatenate(matrices)
    if any(rows.weights is not None for rows in batches):
        batches = [rows.with_weights() for rows in batches]
    parts = [rows.row_arrays() for rows in batches]
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return replace(batches[0], X=X, **arrays)
