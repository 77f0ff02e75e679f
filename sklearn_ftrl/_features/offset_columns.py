"""An offset that travels as columns of X.

The columns keep their places, so marks and names need no care. They are zeroed for training, and
a model therefore never reads them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, to_canonical_csr
from sklearn_ftrl._base.names import Names, column_names, open_frame
from sklearn_ftrl._base.offsets import check_offset
from sklearn_ftrl._base.parameters import is_list
from sklearn_ftrl._features.marks import find_column
from sklearn_ftrl._features.read.columns import Kind, Numbers
from sklearn_ftrl._features.read.frames import name_column
from sklearn_ftrl._features.read.schema import Table, as_array


def find_offset_columns(
    offset_column: Any, names: Names, n_columns: int
) -> tuple[int, ...]:
    """Return the positions that the parameter gives, one for each raw score."""
    if offset_column is None:
        return ()
    marks = offset_column if is_list(offset_column) else [offset_column]
    return tuple(find_column(mark, names, n_columns, "offset_column") for mark in marks)


def read_offset(
    X: Any, positions: tuple[int, ...], names: Names, n_scores: int, given: Any = None
) -> np.ndarray:
    """Return the offset of rows whose other columns have been checked; none may be ``given``."""
    if given is not None:
        raise ValueError(
            "This model reads its offset from offset_column, so it takes no offset=. For the "
            "model's own part, set that column to 0."
        )
    if len(positions) != n_scores:
        raise ValueError(
            f"offset_column must list a column for each of the {n_scores} raw scores, got "
            f"{len(positions)}."
        )
    columns = []
    for position in positions:
        values = _take_column(X, position, names)
        subject = f"{name_column(names, position)}, the offset_column,"
        columns.append(check_offset(values, len(values), 1, subject))
    return np.hstack(columns)


def _take_column(X: Any, position: int, names: Names) -> Any:
    if sp.issparse(X):
        return to_canonical_csr(X)[:, [position]].toarray()
    if (frame := open_frame(X)) is not None:
        if names is not None and column_names(frame) is not None:
            return frame.get_column(names[position]).to_numpy()
        return frame[:, position].to_numpy()
    if names and isinstance(X, list | tuple | np.ndarray) and isinstance(X[0], Mapping):
        return np.array([row.get(names[position], np.nan) for row in X], object)
    return as_array(X)[:, position]


def with_zeros(X: Matrix | Table, positions: tuple[int, ...]) -> Matrix | Table:
    """Return a copy of checked rows in which some columns are 0."""
    if not isinstance(X, Table):
        X = X.copy()
        if sp.issparse(X):
            X.data[np.isin(X.indices, positions)] = 0
        else:
            X[:, positions] = 0
        return X
    is_categorical = X.schema.is_categorical
    if is_categorical[list(positions)].any():
        raise ValueError(
            "The offset_column must hold numbers, and not be marked as a category."
        )
    if X.sparse is not None:
        places = tuple(int((~is_categorical[:p]).sum()) for p in positions)
        return replace(X, sparse=with_zeros(X.sparse, places))
    zeros = Numbers(np.zeros(X.n_rows, np.float32), Kind.NUMBERS)
    return replace(X, columns=X.columns | dict.fromkeys(positions, zeros))


def add_to_shap(values: Any, positions: tuple[int, ...], offset: np.ndarray) -> Any:
    """Give each offset's column its value, in whichever form `shap_values` returns."""
    if isinstance(values, list):
        places = np.arange(len(values)) % len(positions)
        return [
            add_to_shap(one, (positions[k],), offset[:, [k]])
            for k, one in zip(places, values, strict=True)
        ]
    if sp.issparse(values):
        cells = np.arange(len(offset)), np.full(len(offset), positions[0])
        return values + type(values)((offset[:, 0], cells), values.shape)
    by_output = np.atleast_3d(values)
    # Several quantiles share one offset.
    by_output[:, positions, range(by_output.shape[2])] += offset
    return values
