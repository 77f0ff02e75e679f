"""The user's rows, column by column in the model's order, for showing beside their values."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._linear.known_fields import open_by_name
from sklearn_ftrl._tables.columns import Column
from sklearn_ftrl._tables.frames import read_column
from sklearn_ftrl._tables.hashing.fields import RecordFields, open_fields
from sklearn_ftrl._tables.hashing.values import LIST_TYPES, as_objects
from sklearn_ftrl._tables.schema import RawTable, as_array, check_shape
from sklearn_ftrl.explain._models import check_position


def has_fields(model: Any) -> bool:
    return getattr(model, "_fields", None) is not None


def field_values(model: Any, X: Any) -> np.ndarray:
    """Return the (n_rows, n_fields) cells that a model with a hasher reads; lists become text."""
    rows = open_by_name(X, model._fields).records()
    cells = [row.get(name) for row in rows for name in model._fields.known]
    plain = [str(cell) if isinstance(cell, (*LIST_TYPES, dict)) else cell for cell in cells]
    return as_objects(plain).reshape(-1, model.n_features_in_)


def read_columns(model: Any, X: Any) -> list[Column]:
    """Read dense rows as numbers and categories."""
    if has_fields(model):
        return [
            read_column(cells, as_categories=False) for cells in field_values(model, X).T
        ]
    encoder = model._encoder
    is_marked = encoder.is_categorical if encoder else np.zeros(model.n_features_in_, bool)
    return list(RawTable(X).read(is_marked, by_dtype=False).columns.values())


def take_row(model: Any, X: Any, row: int) -> Any:
    """Return one row as a table of the same kind."""
    if has_fields(model) and isinstance(open_fields(X), RecordFields):
        return [X[check_position("row", row, len(X))]]
    frame = open_frame(X)
    rows: Any = frame
    if frame is None:
        rows = X.tocsr() if sp.issparse(X) else as_array(X)
    row = check_position("row", row, check_shape(rows.shape)[0])
    return rows[row : row + 1] if frame is None else rows[row : row + 1].to_native()
