"""Checks of matrices and weights. None of them changes the caller's arrays."""

import datetime as dt
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.utils.validation import check_array

from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._kernels.base.checks import inspect_indices

# A 2-D float32 or float64 array of any strides, or canonical CSR of those types.
Matrix: TypeAlias = Any

FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
MAX_ROWS = MAX_COLUMNS = 2**31 - 1
TIME_TYPES = (np.datetime64, np.timedelta64, dt.date, dt.timedelta)


def to_matrix(X: Any, owner: str) -> Matrix:
    """Return numbers in any container as a `Matrix`. Float input is not copied."""
    count_rows(X)
    if sp.issparse(X):
        return to_canonical_csr(X)
    X = _to_floats(owner, X)
    return X if X.flags.aligned else X.copy()


def drop_single_column(values: np.ndarray) -> np.ndarray:
    """Return an array of one output without its last axis, as scikit-learn does."""
    return values[..., 0] if values.shape[-1] == 1 else values


def count_rows(data: Any) -> int | None:
    """Return the length of an array, matrix, frame or list, and None for anything else.

    Too many rows are refused here, before any work that grows with them.
    """
    shape = getattr(data, "shape", None) or (isinstance(data, Sequence) and [len(data)])
    if shape and shape[0] > MAX_ROWS:
        raise ValueError(
            f"There are {shape[0]:,} rows, and the limit is {MAX_ROWS:,} at once. Pass them in "
            "batches, to fit_batches or to predict."
        )
    return shape[0] if shape else None


def as_sparse_output(matrix: sp.csr_matrix) -> Any:
    """Return a result as the matrix or array that scikit-learn's configuration asks for."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return sp.csr_array(matrix) if wants_array else matrix


def fill_masked(X: Any) -> Any:
    """Turn a masked array's hidden entries into NaN, so that they are not read as values."""
    return np.ma.filled(X.astype(np.float64), np.nan) if np.ma.isMaskedArray(X) else X


def refuse_times(name: str, given: Any) -> None:
    """Refuse dates and durations, which would be cast to floats in whatever unit they have."""
    if (frame := open_frame(given)) is not None:
        timed = [column for column, dtype in frame.schema.items() if dtype.is_temporal()]
        subjects = [f"Column {column!r} of {name}" for column in timed]
    else:
        values = np.asarray(given)
        types = (
            set(map(type, values.flat)) if values.dtype == object else {values.dtype.type}
        )
        subjects = [name for found in types if issubclass(found, TIME_TYPES)]
    if subjects:
        raise ValueError(
            f"{subjects[0]} holds dates or durations, which have no fixed unit. Convert them to "
            "numbers, such as seconds. A model takes them as they are if fitted on them in a frame."
        )


def _to_floats(owner: str, X: Any) -> np.ndarray:
    refuse_times("X", X)
    try:
        return check_array(
            fill_masked(X),
            dtype=FLOAT_TYPES,
            ensure_all_finite=False,
            estimator=owner,
            input_name="X",
        )
    except ValueError as error:
        if "could not convert string" in str(error):
            raise ValueError(
                f"X holds text in column {_find_text_column(X)} ({error}). Pass a frame, encode "
                "it as FieldHasher does, or list it in categorical_features."
            ) from None
        raise


def _find_text_column(X: Any) -> int:
    for position, column in enumerate(np.atleast_2d(np.array(X, object)).T):
        try:
            column.astype(np.float64)
        except (TypeError, ValueError):
            return position
    return 0


def check_finite(X: Matrix) -> None:
    """Refuse NaN and infinity."""
    values = X.data if sp.issparse(X) else X
    # NaN spreads to the extremes, and these two passes need no temporary array.
    if values.size and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        found = "NaN" if np.isnan(values.min()) else "infinity"
        raise ValueError(
            f"Input X contains {found}. Impute or drop such values. The trees accept them, and "
            "the other families fill gaps if they are fitted on a frame."
        )


def to_canonical_csr(X: Any) -> Matrix:
    """Return any sparse matrix as float CSR whose indices are in range and rise.

    Duplicates are summed; stored zeros may remain. The three arrays are contiguous, and
    the two of indices share one type.
    """
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind not in "biuf":
        check_array(X, accept_sparse=True)
        raise ValueError(f"Sparse X must be a 2-D matrix of real numbers, got {X!r}.")
    if X.shape[1] > MAX_COLUMNS:
        raise ValueError(f"X has {X.shape[1]} columns; the limit is {MAX_COLUMNS}.")
    # SciPy's conversions trust the structure, so it is checked first.
    if X.format == "coo":
        _check_coordinates(X)
    elif X.format in ("csc", "bsr"):
        _check_compressed(X)
    dtype = X.dtype if X.dtype in FLOAT_TYPES else FLOAT_TYPES[0]
    if X.format != "csr":
        X = X.astype(dtype, copy=False).tocsr()

    indptr, indices, is_canonical = _check_compressed(X)
    # Built empty and then filled, since the constructor would scan and recast the arrays.
    checked = sp.csr_matrix(X.shape, dtype=dtype)
    checked.data = np.require(X.data[: len(indices)], dtype, ["C", "A"])
    checked.indices, checked.indptr = indices, indptr
    if not is_canonical:
        checked = checked.copy()
        checked.sum_duplicates()
    return checked


def _check_coordinates(X: Any) -> None:
    for coordinates, size in zip((X.row, X.col), X.shape, strict=True):
        if coordinates.dtype.kind not in "iu":
            raise _malformed(X, "its coordinates must be integers")
        if coordinates.shape != X.data.shape:
            raise _malformed(X, "its coordinates and data differ in length")
        if coordinates.size and not 0 <= coordinates.min() <= coordinates.max() < size:
            raise _malformed(X, f"an index lies outside its shape {X.shape}")


def _check_compressed(X: Any) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return indptr, the indices in use, and whether those rise within each row."""
    n_major, n_minor = X.shape[::-1] if X.format == "csc" else X.shape
    if X.format == "bsr":
        n_major, n_minor = n_major // X.blocksize[0], n_minor // X.blocksize[1]
    indptr, indices = X.indptr, X.indices
    if indptr.dtype.kind not in "iu" or indices.dtype.kind not in "iu":
        raise _malformed(X, "indptr and indices must be integers")
    if indptr.shape != (n_major + 1,) or indptr[0] != 0 or (indptr[1:] < indptr[:-1]).any():
        raise _malformed(X, f"indptr must hold {n_major + 1} offsets that rise from 0")
    if indices.ndim != 1 or X.data.ndim != (3 if X.format == "bsr" else 1):
        raise _malformed(X, "indices or data have the wrong number of dimensions")
    if indptr[-1] > len(indices) or len(indices) != len(X.data):
        raise _malformed(X, "indptr, indices and data disagree on the number of entries")

    is_narrow = indptr.dtype == indices.dtype == np.int32 and n_minor <= MAX_COLUMNS
    dtype = np.int32 if is_narrow else np.int64
    indptr = np.require(indptr, dtype, ["C", "A"])
    indices = np.require(indices[: indptr[-1]], dtype, ["C", "A"])
    in_range, is_canonical = inspect_indices(indptr, indices, n_minor - 1)
    if not in_range:
        raise _malformed(X, f"an index lies outside its shape {X.shape}")
    return indptr, indices, is_canonical


def _malformed(X: Any, cause: str) -> ValueError:
    return ValueError(
        f"X is a malformed {X.format.upper()} matrix: {cause}. Build it again with a "
        "scipy.sparse constructor and the right shape."
    )


def check_weights(
    weights: Any, n_rows: int, *, name: str = "sample_weight", allow_all_zero: bool = False
) -> np.ndarray | None:
    """Return finite, non-negative float64 weights, or None if none were given."""
    if weights is None:
        return None
    weights = np.asarray(fill_masked(weights))
    if weights.dtype.kind not in "biufO":
        raise TypeError(f"{name} must hold real numbers, got dtype {weights.dtype}.")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    weights = np.require(weights, np.float64, ["C", "A"])
    if weights.shape != (n_rows,):
        raise ValueError(
            f"{name} must have one weight per row, shape ({n_rows},), got {weights.shape}."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        total = weights.sum()
    if not np.isfinite(total):
        raise ValueError(f"{name} contains NaN, infinity or values too large to add up.")
    if (weights < 0).any():
        raise ValueError(f"{name} contains negative values. Use 0 to leave a row out.")
    if total == 0 and not allow_all_zero:
        raise ValueError(
            f"{name} is all zero. At least one weight must be a non-zero number."
        )
    return weights
