"""A user's frame, array or sparse matrix as a `Table`, and what a fit remembers of it."""

import datetime as dt
import enum
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, count_rows, to_canonical_csr
from sklearn_ftrl._base.names import Names, check_names, column_names, open_frame
from sklearn_ftrl._tables.casts import as_number, cast_column, is_null, parse_date
from sklearn_ftrl._tables.columns import (
    Categories,
    Column,
    ColumnError,
    Kind,
    Level,
    Numbers,
    to_categories,
)
from sklearn_ftrl._tables.frames import columns_of, name_column, naming_column, read_column


class Role(enum.IntEnum):
    """What a fit makes of a column, beyond its being numbers or categories."""

    PLAIN = 0
    # Strings that neither a dtype nor a parameter has declared to be categories.
    UNDECLARED = 1
    ORDERED = 2
    WORDS = 3
    # Datetimes that get the calendar parts which the target shows, or all that they support.
    TESTED_CALENDAR = 4
    FULL_CALENDAR = 5


@dataclass(frozen=True, eq=False)
class Schema:
    """What each column is. It is decided once, and later rows are held to it.

    Attributes
    ----------
    names, kinds, is_categorical
        Each column's name, `Kind` (as uint8) and whether it is read as levels.
    roles, orders, zones
        Each column's `Role`, its levels if they are ordered, and the name of its time zone or
        "". All three are empty in a schema of format 1.
    """

    names: Names
    kinds: np.ndarray
    is_categorical: np.ndarray
    roles: tuple[int, ...] = ()
    orders: tuple[tuple[Level, ...], ...] = ()
    zones: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        n_columns = len(self.kinds if self.names is None else self.names)
        if not self.kinds.shape == self.is_categorical.shape == (n_columns,):
            raise ValueError("A schema needs one name, kind and flag per column.")
        if self.is_categorical.dtype != bool:
            raise ValueError("is_categorical must be a boolean mask.")
        if {len(self.roles), len(self.orders), len(self.zones)} not in ({0}, {n_columns}):
            raise ValueError(
                "A schema needs a role, order and zone for every column or none."
            )

    def role(self, position: int) -> int:
        return self.roles[position] if self.roles else Role.PLAIN

    def columns_with(self, *roles: Role) -> list[int]:
        return [position for position, role in enumerate(self.roles) if role in roles]

    def read(self, X: Any) -> "Table":
        """Read new rows, which must have these columns in this order."""
        source = X if isinstance(X, RawTable) else RawTable(X)
        check_names(self.names, source.names)
        check_width(len(self.kinds), source.n_columns, "the model")
        return self.conform(source.read(self.is_categorical, by_dtype=False))

    def conform(self, table: "Table") -> "Table":
        """Cast the columns whose type has changed, and refuse those that cannot be cast."""
        columns, kinds, complaints = dict(table.columns), table.schema.kinds.copy(), []
        # NumPy's integers are slow to compare with a flag.
        fitted_kinds = self.kinds.tolist()
        for position, column in table.columns.items():
            is_alike = column.kind == fitted_kinds[position] != Kind.DATETIMES
            if (
                is_alike
                and table.schema.is_categorical[position] == self.is_categorical[position]
            ):
                continue
            faults: list[str] = []
            with naming_column(self.names, position):
                if self.is_categorical[position]:
                    assert isinstance(column, Categories)
                    columns[position] = self._conform_levels(position, column)
                else:
                    columns[position], faults = self._conform_numbers(position, column)
                self._check_kind(position, columns[position])
            kinds[position] = columns[position].kind
            complaints += [
                f"{name_column(self.names, position)} {fault}" for fault in faults
            ]
        schema = replace(self, kinds=kinds)
        return Table(schema, table.n_rows, columns, table.sparse, tuple(complaints))

    def _conform_levels(self, position: int, column: Categories) -> Categories:
        fitted = self.kinds[position]
        if fitted == Kind.TEXT and column.kind & Kind.NUMBERS:
            # A `Vocabulary` will match "7" with any other spelling of it that the fit had.
            return to_categories(column.codes, list(map(str, column.levels)))
        if fitted == Kind.NUMBERS and column.kind & Kind.TEXT:
            levels = [
                None if is_null(level) else as_number(level) for level in column.levels
            ]
            return to_categories(column.codes, levels)
        if fitted == Kind.DATETIMES and column.kind == Kind.TEXT:
            moments = [parse_date(level) for level in column.levels]
            return to_categories(column.codes, moments) if all(moments) else column
        return column

    def _conform_numbers(self, position: int, column: Column) -> tuple[Numbers, list[str]]:
        faults = []
        if isinstance(column, Categories):
            is_dates = self.kinds[position] == Kind.DATETIMES
            wanted = "dates, written as 2024-12-31," if is_dates else "numbers"
            result = cast_column(column, Kind.DATETIMES if is_dates else Kind.NUMBERS)
            if result.n_failed_rows and not result.n_cast_rows:
                raise ColumnError(
                    f"holds text, such as {result.failed[0]!r}, where {wanted} are expected. "
                    "Convert it, or fit with it as a column of categories."
                )
            if result.n_failed_rows:
                faults.append(
                    f"holds text among its {wanted} such as {result.failed}, in "
                    f"{result.n_failed_rows:,} rows, which count as missing. Replace that text."
                )
            column = result.column
        # A changed zone is harmless, but without one the same digits are another moment.
        zones = {self.zones[position], name_zone(column.zone)} if self.zones else set()
        if "" in zones and zones - {"", "UTC"} and not np.isnan(column.values).all():
            faults.append(
                f"had {_describe_zone(self.zones[position])} in fit but now has "
                f"{_describe_zone(name_zone(column.zone))}, and times without one are taken as "
                "UTC. Set or remove its zone, as in fit."
            )
        return column, faults

    def _check_kind(self, position: int, column: Column) -> None:
        fitted = Kind(int(self.kinds[position]))
        # A column of nulls has whatever dtype its library guessed.
        is_blank = isinstance(column, Numbers) and np.isnan(column.values).all()
        if fitted and column.kind and not fitted & column.kind and not is_blank:
            raise ColumnError(
                f"held {fitted.describe()} in fit but now holds {column.kind.describe()}. "
                "Convert it back."
            )

    def merge(self, other: "Schema") -> "Schema":
        """Combine with the schema of a batch that `read` returned."""
        if not np.array_equal(self.is_categorical, other.is_categorical):
            raise ValueError("The batches disagree on which columns are categorical.")
        kinds = np.where(self.is_categorical | (self.kinds == 0), other.kinds, 0)
        return replace(self, kinds=self.kinds | kinds.astype(np.uint8))


def name_zone(zone: dt.tzinfo | None) -> str:
    """Return what a schema stores of a time zone."""
    if zone is None:
        return ""
    return "UTC" if zone.utcoffset(None) == dt.timedelta() else str(zone)


def _describe_zone(name: str) -> str:
    return f"the time zone {name}" if name else "no time zone"


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by position. The numeric columns of a sparse matrix stay in ``sparse``.

    ``complaints`` are warnings about the rows, for whichever process can show them to the user.
    """

    schema: Schema
    n_rows: int
    columns: dict[int, Column]
    sparse: Matrix | None = None
    complaints: tuple[str, ...] = ()

    @property
    def names(self) -> Names:
        """The columns' names, if they are all strings."""
        return self.schema.names

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.schema.kinds)

    def take(self, is_chosen: Any) -> "Table":
        """Return a copy of the rows under a mask, or a view of those in a slice."""
        is_run = isinstance(is_chosen, slice)
        return Table(
            self.schema,
            len(range(self.n_rows)[is_chosen])
            if is_run
            else int(np.count_nonzero(is_chosen)),
            {position: column.take(is_chosen) for position, column in self.columns.items()},
            None if self.sparse is None else self.sparse[is_chosen],
            self.complaints,
        )

    def __getitem__(self, is_chosen: np.ndarray) -> "Table":
        return self.take(is_chosen)

    def warn(self) -> "Table":
        """Show the complaints, and return the table."""
        warn_of(self.complaints)
        return self

    def numbers(self, position: int) -> Numbers:
        if self.sparse is not None:
            place = np.count_nonzero(~self.schema.is_categorical[:position])
            return Numbers(self.sparse[:, [place]].toarray().ravel(), Kind.NUMBERS)
        return cast(Numbers, self.columns[position])

    def categories(self, position: int) -> Categories:
        return cast(Categories, self.columns[position])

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


def warn_of(complaints: Iterable[str]) -> None:
    """Show each complaint as a warning."""
    for complaint in complaints:
        warnings.warn(complaint, stacklevel=2)


def _fits_float32(values: np.ndarray) -> bool:
    if values.dtype == np.float32:
        return True
    with np.errstate(over="ignore"):
        return bool(((values.astype(np.float32) == values) | np.isnan(values)).all())


class RawTable:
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
        """Read marked columns and text as categories; the rest as numbers, or ``by_dtype``."""
        kinds = np.full(self.n_columns, Kind.NUMBERS, np.uint8)
        is_categorical = is_marked.copy()
        columns = {}
        unmarked = None if by_dtype and self.frame is not None else False
        for position, data in self._dense_columns(is_marked):
            with naming_column(self.names, position):
                as_categories = True if is_marked[position] else unmarked
                columns[position] = column = read_column(data, as_categories=as_categories)
            kinds[position] = int(column.kind)
            is_categorical[position] = not isinstance(column, Numbers)
        sparse = (
            self.data[:, np.flatnonzero(~is_marked)] if sp.issparse(self.data) else None
        )
        return Table(
            Schema(self.names, kinds, is_categorical), self.n_rows, columns, sparse
        )

    def _dense_columns(self, is_marked: np.ndarray) -> Any:
        if self.frame is not None:
            return enumerate(columns_of(self.frame))
        if not sp.issparse(self.data):
            return enumerate(self.data.T)
        positions = np.flatnonzero(is_marked).tolist()
        marked = self.data[:, positions].tocsc()
        return ((p, marked[:, [i]].toarray().ravel()) for i, p in enumerate(positions))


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


def numeric_matrix(X: Any, names: Any = None) -> np.ndarray:
    """Return a frame of numbers of any dtype as a float array.

    ``names``, if given, are the column names that the frame must have.
    """
    frame = open_frame(X)
    assert frame is not None
    check_names(names, given := column_names(frame))
    kinds = np.full(frame.shape[1], Kind.NUMBERS, np.uint8)
    return Schema(given, kinds, np.zeros(len(kinds), bool)).read(X).warn().new_matrix(0)
