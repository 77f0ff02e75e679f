"""The first rows of a stream, from which its rate, scaling and start are chosen.

One row says little, and a batch's size must not matter. So the choice is made again when 1, 2,
4 ... `N_FIRST_ROWS` rows have come, and the rows so far are then learned anew.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import to_canonical_csr
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._batches.cache import join_rows
from sklearn_ftrl._linear.state import State

N_FIRST_ROWS = 1024


def count_deciding(n_rows: int) -> int:
    """Return how many of a stream's rows so far choose its start: a power of two, or 0."""
    return (1 << min(n_rows, N_FIRST_ROWS).bit_length()) >> 1


def head(rows: Rows, n_rows: int) -> Rows:
    """Return the first rows of positive weight, sparse and with their weights."""
    if rows.weights is None:
        chosen = np.arange(min(n_rows, len(rows.y)))
        weights = np.ones(len(chosen))
    else:
        chosen = np.flatnonzero(rows.weights)[:n_rows]
        weights = rows.weights[chosen]
    X = sp.csr_matrix(rows.X[chosen], dtype=np.float64)
    offset = None if rows.offset is None else rows.offset[chosen]
    return Rows(
        to_canonical_csr(X) if len(chosen) else X, rows.y[chosen], weights, offset=offset
    )


def join(earlier: Rows, new: Rows) -> Rows:
    if not earlier.n_rows:
        return new
    given = earlier.offset if new.offset is None else new.offset
    if given is not None:  # Rows that came without an offset have one of 0.
        earlier, new = (
            replace(rows, offset=np.zeros((len(rows.y), given.shape[1])))
            if rows.offset is None
            else rows
            for rows in (earlier, new)
        )
    return join_rows([earlier, new])


def deciding_rows(data: Dataset) -> Rows:
    """Return the rows that would decide if these were given to `partial_fit`."""
    parts, n_wanted = [], count_deciding(data.n_rows)
    for part in data.collect(partial(head, n_rows=N_FIRST_ROWS)):
        parts.append(part)
        if sum(len(rows.y) for rows in parts) >= n_wanted:
            break
    return head(join_rows(parts), n_wanted)


@dataclass(frozen=True, eq=False)
class FirstRows:
    """Rows as they are stored in a model, until there have been enough."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray | None = None

    @classmethod
    def of(cls, rows: Rows) -> "FirstRows":
        assert rows.weights is not None
        return cls(
            rows.X.indptr, rows.X.indices, rows.X.data, rows.y, rows.weights, rows.offset
        )

    def rearranged(self, places: np.ndarray) -> "FirstRows":
        """Move each feature to its new place, or drop it if that is -1."""
        is_kept = places[self.indices] >= 0
        indptr = np.append(0, np.cumsum(is_kept))[self.indptr]
        indices, values = places[self.indices[is_kept]], self.values[is_kept]
        return replace(self, indptr=indptr, indices=indices, values=values)

    def to_rows(self, n_features: int) -> Rows:
        X = sp.csr_matrix(
            (self.values, self.indices, self.indptr), (len(self.y), n_features)
        )
        return Rows(to_canonical_csr(X), self.y, self.weights, offset=self.offset)

    def check(self, state: State) -> None:
        """Refuse stored rows that a kernel could not trust."""
        self.to_rows(state.n_features)
        n_rows, offset = len(self.y), self.offset
        n_classes = {"logistic": 2, "softmax": state.n_outputs}.get(state.loss)
        is_sound = (
            self.weights.shape == (n_rows,)
            and self.y.shape[1:] == (state.n_outputs,) * (state.loss == "multilabel")
            and (offset is None or offset.shape == (n_rows, state.n_outputs))
            and (offset is None or offset.dtype == np.float64)
            and n_rows < N_FIRST_ROWS
            and self.values.dtype == self.weights.dtype == np.float64
            and (self.weights > 0).all()
            and (not n_classes or np.isin(self.y, np.arange(n_classes)).all())
        )
        if not is_sound:
            raise ValueError("The first rows of the stream do not fit together.")
