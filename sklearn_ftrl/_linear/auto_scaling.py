"""Bringing raw columns to the one scale that suits a single learning rate."""

from dataclasses import replace
from functools import reduce

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.moments import Moments, measure
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._features.scaler import Scaler

# A sparse column is left as it is unless its entries are larger than this.
MAX_PLAIN_SIZE = 4.0
# With more columns, a look at the largest entry may spare the measuring.
MAX_NARROW_COLUMNS = 10_000


def fit_scaler(data: Dataset, n_columns: int, *, may_centre: bool) -> Scaler | None:
    """Return the scaler that the rows need, if any. Its scales are powers of two."""
    if not data.n_rows:
        return None
    is_wide = n_columns > MAX_NARROW_COLUMNS
    if is_wide and max(data.collect(_largest_entry)) <= MAX_PLAIN_SIZE:
        return None
    used = None
    if isinstance(data, Rows) and sp.issparse(X := data.X) and 0 < X.nnz < n_columns // 2:
        # Measuring only the columns in use keeps a few rows of a wide matrix cheap.
        used, places = np.unique(X.indices, return_inverse=True)
        data = replace(
            data, X=sp.csr_matrix((X.data, places, X.indptr), (X.shape[0], len(used)))
        )
    moments = reduce(Moments.merge, data.collect(_measure))
    means = moments.shares * moments.means
    spreads = moments.spreads(moments.shares, "X")
    if not may_centre:  # Centring needs an intercept to make up for it.
        means, spreads = 0 * means, np.hypot(means, spreads)
    sizes = np.hypot(moments.means, np.sqrt(moments.variances))
    # Only columns that are mostly non-zero are standardised, since centring fills a column. They
    # must also hold most of the entries: else they are like a text's common words, which scaling
    # up would magnify.
    is_dense = moments.shares > 0.5
    holds_most_entries = 2 * moments.shares[is_dense].sum() > moments.shares.sum()
    is_dense &= (moments.variances > 0) & (spreads > 0) & holds_most_entries
    is_standard = (abs(means) < spreads) & (spreads > 0.5) & (spreads < 2)
    columns = np.flatnonzero(np.where(is_dense, ~is_standard, sizes > MAX_PLAIN_SIZE))
    scales = np.exp2(np.rint(np.log2(np.where(is_dense, spreads, sizes)[columns])))
    # Rounded, so that neither the order of the rows nor their batching reaches the model.
    centres = np.rint((means * is_dense)[columns] / scales * 64) / 64 * scales
    columns = (columns if used is None else used[columns]).astype(np.int64)
    return Scaler(n_columns, columns, centres, scales) if len(columns) else None


def constant_columns(X: sp.csr_matrix) -> np.ndarray:
    return np.flatnonzero((X.max(axis=0) - X.min(axis=0)).toarray() == 0)


def scale_late_columns(
    scaler: Scaler | None, first_rows: Rows, data: Dataset
) -> Scaler | None:
    """Take from all the rows the scales of the columns that are constant in the first ones."""
    n_columns = first_rows.X.shape[1]
    if n_columns > MAX_NARROW_COLUMNS or not len(late := constant_columns(first_rows.X)):
        return scaler
    moments = reduce(Moments.merge, data.collect(_measure))
    sizes = np.hypot(moments.means, np.sqrt(moments.variances))[late]
    sizes /= scaler.scales_of(late) if scaler else 1
    if not (is_large := sizes > MAX_PLAIN_SIZE).any():
        return scaler
    scales = np.exp2(np.rint(np.log2(sizes[is_large])))
    return Scaler(n_columns, late[is_large], 0 * scales, scales).after(scaler)


def _largest_entry(rows: Rows) -> float:
    values = rows.X.data if sp.issparse(rows.X) else rows.X
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _measure(rows: Rows) -> Moments:
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    return measure(rows.X, np.flatnonzero(weights), weights[weights > 0])
