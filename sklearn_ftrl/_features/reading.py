"""Reading X as a table: the first rows decide each column's kind, and later ones are held to it."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.names import check_names, check_width, open_frame
from sklearn_ftrl._base.parameters import is_auto
from sklearn_ftrl._features.kinds import KINDS
from sklearn_ftrl._features.kinds.kind import Detected, Hints
from sklearn_ftrl._features.marks import as_marks, mark_columns
from sklearn_ftrl._features.read.columns import ColumnError, Kind, Numbers
from sklearn_ftrl._features.read.frames import name_column, naming_column
from sklearn_ftrl._features.read.schema import (
    RawTable,
    Schema,
    Table,
    as_array,
    check_shape,
)

# Stands for a sparse matrix's column of numbers, which is never read by itself.
SPARSE_COLUMN = Numbers(np.empty(0), Kind.NUMBERS)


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


def read_table(
    X: Any,
    categorical_features: Any = "from_dtype",
    date_features: Any = "auto",
    text_features: Any = "auto",
) -> Table:
    """Read training rows, and give them a schema by the estimators' three parameters."""
    raw = RawTable(X)
    given = {
        "categorical_features": categorical_features,
        "date_features": date_features,
        "text_features": text_features,
    }
    masks = {
        name: mark_columns(given[name], raw.names, raw.n_columns, name) for name in given
    }
    by_dtype = categorical_features is not None and raw.frame is not None
    table = raw.read(
        masks["categorical_features"] | masks["text_features"], by_dtype=by_dtype
    )
    # A sparse matrix may have millions of columns, and only the marked ones are looked at.
    marked = np.flatnonzero(np.any(list(masks.values()), axis=0)).tolist()
    found = {}
    for position in sorted({*table.columns, *marked}):
        listed = [name for name, mask in masks.items() if mask[position]]
        with naming_column(raw.names, position):
            column = table.columns.get(position, SPARSE_COLUMN)
            found[position] = _detect(column, given, listed, must_parse=not by_dtype)
    table = conform(_make_schema(table, found), table)
    warnings = [
        f"{name_column(raw.names, p)} {d.warning}" for p, d in found.items() if d.warning
    ]
    return replace(table, pending_warnings=(*warnings, *table.pending_warnings))


def _detect(
    column: Any, given: dict[str, Any], listed: list[str], *, must_parse: bool
) -> Detected:
    """Ask the kind whose parameter lists the column, or else each kind in turn."""
    if len(listed) > 1:
        raise ColumnError("is listed as more than one of category, date and text.")
    answers = (
        kind.detect(
            column, Hints(bool(listed), is_auto(given.get(kind.parameter)), must_parse)
        )
        for kind in KINDS
        if not listed or kind.parameter in listed
    )
    return next(filter(None, answers))


def _make_schema(table: Table, found: dict[int, Detected]) -> Schema:
    kinds, is_categorical = table.schema.kinds.copy(), table.schema.is_categorical.copy()
    for position, one in found.items():
        kinds[position], is_categorical[position] = one.kind, one.is_categorical
    if table.sparse is not None and not any(one.role for one in found.values()):
        return Schema(table.names, kinds, is_categorical)
    plain = Detected(Kind.NUMBERS)
    columns = [found.get(position, plain) for position in range(len(kinds))]
    roles, orders, zones = zip(
        *((int(c.role), c.order, c.zone) for c in columns), strict=True
    )
    return Schema(table.names, kinds, is_categorical, roles, orders, zones)


def read_later_rows(schema: Schema, X: Any) -> Table:
    """Read rows that must have a schema's columns, in its order."""
    raw = X if isinstance(X, RawTable) else RawTable(X)
    check_names(schema.names, raw.names)
    check_width(len(schema.kinds), raw.n_columns, "the model")
    return conform(schema, raw.read(schema.is_categorical, by_dtype=False))


def conform(schema: Schema, table: Table) -> Table:
    """Cast the columns whose type has changed, and refuse those that cannot be cast."""
    columns, kinds, warnings = dict(table.columns), table.schema.kinds.copy(), []
    for position, column in table.columns.items():
        # Datetimes may have changed their zone. NumPy's integers are slow to compare with a flag.
        if (
            column.kind == schema.kinds.item(position) != Kind.DATETIMES
            and table.schema.is_categorical[position] == schema.is_categorical[position]
        ):
            continue
        kind = next(kind for kind in KINDS if kind.accepts(schema, position))
        with naming_column(schema.names, position):
            columns[position], warning = kind.conform(schema, position, column)
            schema.check_kind(position, columns[position])
        kinds[position] = columns[position].kind
        if warning:
            warnings.append(f"{name_column(schema.names, position)} {warning}")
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
