"""Reading X as a table whose columns have the kinds that a schema gives them."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.names import check_names, check_width, open_frame
from sklearn_ftrl._features.kinds import KINDS, NESTED_KINDS
from sklearn_ftrl._features.kinds.kind import ColumnKind
from sklearn_ftrl._features.marks import as_marks, mark_columns
from sklearn_ftrl._features.read.columns import Cells, ColumnError, Kind, Numbers
from sklearn_ftrl._features.read.frames import name_column, naming_column, read_values
from sklearn_ftrl._features.read.schema import (
    RawTable,
    Schema,
    Table,
    as_array,
    check_shape,
)

# Datetimes may have changed their zone, and lists and structs have yet to be opened.
ALWAYS_CONFORMED = {Kind.DATETIMES, Kind.LISTS, Kind.STRUCTS}


def needs_encoding(X: Any, categorical_features: Any) -> bool:
    """Return whether X has marked columns, or is a frame of more than plain numbers."""
    marks = as_marks(categorical_features)
    if marks.dtype == bool and not marks.any():
        shape = X.shape if hasattr(X, "shape") else as_array(X).shape
        mark_columns(marks, None, check_shape(shape)[1])
    elif marks.size:
        return True
    frame = open_frame(X)
    return frame is not None and not all(
        dtype.is_integer() or dtype.is_float() for dtype in frame.schema.values()
    )


def read_later_rows(schema: Schema, X: Any) -> Table:
    """Read rows that must have a schema's columns, in its order."""
    raw = X if isinstance(X, RawTable) else RawTable(X)
    check_names(schema.user_names, raw.names)
    check_width(schema.width, raw.n_columns, "the model")
    return conform(schema, raw.read(schema.is_categorical[: schema.width], by_dtype=False))


def kind_of(schema: Schema, position: int) -> ColumnKind:
    return next(kind for kind in KINDS if kind.accepts(schema, position))


def open_parts(
    schema: Schema, holder: int, column: Any, *, by_dtype: bool = False
) -> dict[int, Any]:
    """Return the parts of a vector or struct by position, each read as a frame's column is."""
    positions = schema.parts_by_holder.get(holder, {})
    with naming_column(schema.names, holder):
        arrays = kind_of(schema, holder).open(column, list(positions))
    parts = {}
    for position, values in zip(positions.values(), arrays, strict=True):
        with naming_column(schema.names, position):
            as_categories = None if by_dtype else bool(schema.is_categorical[position])
            parts[position] = read_values(values, as_categories=as_categories)
    return parts


def conform(schema: Schema, table: Table) -> Table:
    """Cast the columns whose type has changed, and refuse those that cannot be cast."""
    columns, warnings = dict(table.columns), []
    for holder in sorted(schema.parts_by_holder):
        columns |= open_parts(schema, holder, columns[holder])
    columns = dict(sorted(columns.items())) if schema.parts else columns
    kinds = np.resize(table.schema.kinds, len(schema.kinds))
    for position, column in columns.items():
        # NumPy's integers are slow to compare with a flag.
        if not (
            column.kind == schema.kinds.item(position)
            and column.kind not in ALWAYS_CONFORMED
            and isinstance(column, Numbers) != schema.is_categorical.item(position)
        ):
            with naming_column(schema.names, position):
                kind = kind_of(schema, position)
                if isinstance(column, Cells) and kind not in NESTED_KINDS:
                    raise ColumnError(
                        f"now holds {column.kind.describe()}, which it did not in fit. Convert "
                        "it to real numbers or text."
                    )
                columns[position], warning = kind.conform(schema, position, column)
                schema.check_kind(position, columns[position])
            if warning:
                warnings.append(f"{name_column(schema.names, position)} {warning}")
        kinds[position] = columns[position].kind
    if not np.array_equal(kinds, schema.kinds):
        schema = replace(schema, kinds=kinds)
    return Table(
        schema, table.n_rows, columns, table.sparse, table.is_frame, tuple(warnings)
    )


def numeric_matrix(X: Any) -> np.ndarray:
    """Return a frame of numbers of any dtype as a float array."""
    raw = RawTable(X)
    kinds = np.full(raw.n_columns, Kind.NUMBERS, np.uint8)
    schema = Schema(raw.names, kinds, np.zeros(len(kinds), bool))
    return read_later_rows(schema, raw).warn().new_matrix(0)
