"""A user's frame, array or sparse matrix as a `Table`, and what a fit remembers of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, count_rows, to_canonical_csr
from sklearn_ftrl._base.names import Names, check_names, column_names, open_frame
from sklearn_ftrl._tables.columns import Column, ColumnError, Kind, Numbers, read_array
from sklearn_ftrl._tables.frames import naming_column, read_column


@dataclass(frozen=True, eq=False)
class Schema:
    """Each column's name, `Kind` (as uint8) and whether it is categorical."""

    names: Names
    kinds: np.ndarray
    is_categorical: np.ndarray

    def __post_init__(self) -> None:
        n_columns = len(self.kinds if self.names is None else self.names)
        if not self.kinds.shape == self.is_categorical.shape == (n_columns,):
            raise ValueError("A schema needs one name, kind and flag per column.")
        if self.is_categorical.dtype != bool:
            raise ValueError("is_categorical must be a boolean mask.")

    def read(self, X: Any) -> "Table":
        """Read new rows, which must have these columns in this order."""
        source = _Source(X)
        check_names(self.names, source.names)
        check_width(len(self.kinds), source.n_columns, "the model")
        table = source.read(self.is_categorical, by_dtype=False)
        self._check_kinds(table)
        return table

    def _check_kinds(self, table: "Table") -> None:
        kinds = table.schema.kinds
        is_changed = (self.kinds != 0) & (self.kinds & kinds == 0)
        for position in np.flatnonzero(is_changed).tolist():
            column = table.columns.get(position)
            # A column of nulls has whatever dtype its library guessed.
            is_blank = isinstance(column, Numbers) and np.isnan(column.values).all()
            if kinds[position] and not is_blank:
                with naming_column(self.names, position):
                    raise ColumnError(
                        f"held {Kind(int(self.kinds[position])).describe()} in fit but now "
                        f"holds {Kind(int(kinds[position])).describe()}. Convert it back."
                    )

    def merge(self, other: "Schema") -> "Schema":
        """Combine with the schema of a batch that `read` returned."""
        if not np.array_equal(self.is_categorical, other.is_categorical):
            raise ValueError("The batches disagree on which columns are categorical.")
        kinds = np.where(self.is_categorical | (self.kinds == 0), other.kinds, 0)
        return Schema(self.names, self.kinds | kinds.astype(np.uint8), self.is_categorical)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by position. The numeric columns of a sparse matrix stay in ``sparse``."""

    schema: Schema
    n_rows: int
    columns: dict[int, Column]
    sparse: Matrix | None = None

    @property
    def names(self) -> Names:
        """The columns' names, if they are all strings."""
        return self.schema.names

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.schema.kinds)

    def take(self, is_chosen: np.ndarray) -> "Table":
        """Return a copy of the rows under a mask."""
        return Table(
            self.schema,
            int(np.count_nonzero(is_chosen)),
            {position: column.take(is_chosen) for position, column in self.columns.items()},
            None if self.sparse is None else self.sparse[is_chosen],
        )

    def __getitem__(self, is_chosen: np.ndarray) -> "Table":
        return self.take(is_chosen)

    def new_matrix(self, n_extra: int) -> np.ndarray:
        """Return the dense numeric columns, followed by ``n_extra`` unfilled ones."""
        numbers = [c.values for c in self.columns.values() if isinstance(c, Numbers)]
        dtype = np.float32 if all(map(_fits_float32, numbers)) else np.float64
        matrix = np.empty((self.n_rows, len(numbers) + n_extra), dtype, order="F")
        for feature, values in enumerate(numbers):
            matrix[:, feature] = values
        return matrix

    def finish_matrix(self, matrix: np.ndarray) -> Matrix:
        """Put any sparse numeric columns in front of a filled `new_matrix`."""
        if self.sparse is None:
            return matrix
        dtype = np.float32 if _fits_float32(self.sparse.data) else np.float64
        blocks = [self.sparse, sp.csr_matrix(matrix)]
        return to_canonical_csr(sp.hstack(blocks, format="csr", dtype=dtype))


def _fits_float32(values: np.ndarray) -> bool:
    if values.dtype == np.float32:
        return True
    with np.errstate(over="ignore"):
        return bool(((values.astype(np.float32) == values) | np.isnan(values)).all())


class _Source:
    """A frame, a sparse matrix or an array-like, whose shape has been checked."""

    def __init__(self, X: Any) -> None:
        count_rows(X)
        self.frame = open_frame(X)
        self.names = column_names(self.frame)
        if self.frame is not None:
            self.data: Any = self.frame
        elif sp.issparse(X):
            self.data = to_canonical_csr(X)
        else:
            self.data = as_array(X)
        self.n_rows, self.n_columns = check_shape(self.data.shape)

    def read(self, is_marked: np.ndarray, *, by_dtype: bool) -> Table:
        """Read the marked columns as categories; the rest as numbers, or ``by_dtype``."""
        kinds = np.full(self.n_columns, Kind.NUMBERS, np.uint8)
        is_categorical = is_marked.copy()
        columns = {}
        unmarked = None if by_dtype and self.frame is not None else False
        for position, data in self._dense_columns(is_marked):
            with naming_column(self.names, position):
                as_categories = True if is_marked[position] else unmarked
                columns[position] = column = self._read_one(data, as_categories)
            kinds[position] = column.kind
            is_categorical[position] = not isinstance(column, Numbers)
        sparse = (
            self.data[:, np.flatnonzero(~is_marked)] if sp.issparse(self.data) else None
        )
        return Table(
            Schema(self.names, kinds, is_categorical), self.n_rows, columns, sparse
        )

    def _dense_columns(self, is_marked: np.ndarray) -> Any:
        if self.frame is not None:
            return enumerate(self.frame.iter_columns())
        if not sp.issparse(self.data):
            return enumerate(self.data.T)
        positions = np.flatnonzero(is_marked).tolist()
        marked = self.data[:, positions].tocsc()
        return ((p, marked[:, [i]].toarray().ravel()) for i, p in enumerate(positions))

    def _read_one(self, data: Any, as_categories: bool | None) -> Column:
        if self.frame is None and not as_categories and data.dtype.kind in "UST":
            # An array of strings has no other way to hold its numeric columns.
            try:
                return read_array(data.astype(np.float64), as_categories=False)
            except ValueError:
                pass
        return read_column(data, as_categories=as_categories)


def as_array(X: Any) -> np.ndarray:
    """Return an array-like as an array, without turning a list's numbers into strings."""
    if isinstance(X, list | tuple):
        return np.array(X, object)
    array = X if np.ma.isMaskedArray(X) else np.asarray(X)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported. Pass its real and imaginary parts.")
    return array


def check_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """Refuse a table that is empty or not 2-D."""
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array or a frame, got shape {shape}. Reshape your data to one "
            "row per sample, with rows of equal length."
        )
    for size, unit in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {unit}(s) (shape={shape}) while a minimum of 1 is "
                "required."
            )
    return shape[0], shape[1]


def check_width(fitted: int, given: int, owner: str) -> None:
    """Refuse another number of columns than the fitted one, in scikit-learn's words."""
    if given != fitted:
        raise ValueError(
            f"X has {given} features, but {owner} is expecting {fitted} features as input."
        )


def needs_encoding(X: Any, categorical_features: Any) -> bool:
    """Return whether X has marked columns, or is a frame of more than plain numbers."""
    marks = _as_marks(categorical_features)
    if marks.dtype == bool and not marks.any():
        shape = X.shape if hasattr(X, "shape") else as_array(X).shape
        mark_columns(marks, None, check_shape(shape)[1])
    elif marks.size:
        return True
    frame = open_frame(X)
    return frame is not None and not all(
        dtype.is_integer() or dtype.is_float() for dtype in frame.schema.values()
    )


def read_table(X: Any, categorical_features: Any = "from_dtype") -> Table:
    """Read every column of training data once.

    A frame's text and category columns are categorical, unless ``categorical_features``
    is None, and so are the columns that it marks by mask, position or name.
    """
    source = _Source(X)
    is_marked = mark_columns(categorical_features, source.names, source.n_columns)
    return source.read(is_marked, by_dtype=categorical_features is not None)


def numeric_matrix(X: Any, names: Any = None) -> Any:
    """Return a frame of numbers of any dtype as a float array, and other input as it is.

    ``names``, if given, are the column names that the frame must have.
    """
    frame = open_frame(X)
    if frame is None:
        return X
    given = column_names(frame)
    check_names(names, given)
    n_columns = frame.shape[1]
    kinds = np.full(n_columns, Kind.NUMBERS, np.uint8)
    return Schema(given, kinds, np.zeros(n_columns, bool)).read(X).new_matrix(0)


def _as_marks(chosen: Any, parameter: str = "categorical_features") -> np.ndarray:
    """Return a 1-D array of flags, positions or names, which may be empty."""
    if chosen is None or (isinstance(chosen, str) and chosen == "from_dtype"):
        return np.empty(0, int)
    items = list(chosen) if np.iterable(chosen) and not isinstance(chosen, str) else [None]
    if all(isinstance(item, str) for item in items):
        return np.array(items, object)
    marks = np.array(items)
    if marks.ndim != 1 or marks.dtype.kind not in "biu":
        raise ValueError(
            f"{parameter} must be 'from_dtype', None, a boolean mask, or a list of column "
            f"positions or of column names, got {chosen!r}."
        )
    return marks


def mark_columns(
    chosen: Any, names: Names, n_columns: int, parameter: str = "categorical_features"
) -> np.ndarray:
    """Return the mask of the columns that a parameter marks."""
    marks = _as_marks(chosen, parameter)
    if marks.dtype == bool:
        if len(marks) != n_columns:
            raise ValueError(
                f"{parameter} is a mask of {len(marks)} flags for {n_columns} columns."
            )
        return marks
    is_marked = np.zeros(n_columns, bool)
    is_marked[[find_column(mark, names, n_columns, parameter) for mark in marks]] = True
    return is_marked


def find_column(mark: Any, names: Names, n_columns: int, parameter: str) -> int:
    """Return the position of a column that is given by name or position."""
    if isinstance(mark, str):
        if names is None or mark not in names:
            remedy = "Use positions." if names is None else "Check its spelling."
            raise ValueError(
                f"{parameter} names {mark!r}, but X has no such column. {remedy}"
            )
        return names.index(mark)
    if not isinstance(mark, int | np.integer) or not 0 <= mark < n_columns:
        raise ValueError(
            f"{parameter} must hold names or positions 0 to {n_columns - 1}, got {mark}."
        )
    return int(mark)
