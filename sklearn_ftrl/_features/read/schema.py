"""A user's frame, array or sparse matrix as a `Table`, and what a fit remembers of it."""

import enum
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, count_rows, to_canonical_csr
from sklearn_ftrl._base.names import (
    Names,
    column_names,
    open_frame,
)
from sklearn_ftrl._base.persistence import fields_of
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._features.read.columns import (
    Categories,
    Column,
    ColumnError,
    Kind,
    Level,
    Numbers,
    is_blank,
)
from sklearn_ftrl._features.read.frames import (
    columns_of,
    naming_column,
    read_column,
)


class Role(enum.IntEnum):
    """The stored code for what a fit makes of a column. Only the column's kind reads it."""

    PLAIN = 0
    # Strings that neither a dtype nor a parameter has declared to be categories.
    UNDECLARED = 1
    ORDERED = 2
    WORDS = 3
    # Datetimes that get the calendar parts which the target shows, or all that they support.
    TESTED_CALENDAR = 4
    FULL_CALENDAR = 5
    # Undeclared strings that repeat or have no spaces, but whose words may tell something.
    LEVELS_AND_WORDS = 6
    TAGS = 7
    # These have no features, but their parts do.
    VECTOR = 8
    STRUCT = 9


class Detected(NamedTuple):
    """A column's entries in a `Schema`, and the keys of its parts if it has any."""

    kind: Kind
    is_categorical: bool = False
    role: Role = Role.PLAIN
    order: tuple[Level, ...] = ()
    zone: str = ""
    reading: tuple[str, ...] = ()
    keys: tuple[Level, ...] = ()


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
    readings
        How each column's text spells its numbers or dates. Empty before format 3.
    parts
        The entries of vectors and the fields of structs are columns too, after the user's own.
        For each, the position of the column that holds it, and its index or name there.
    """

    names: Names
    kinds: np.ndarray
    is_categorical: np.ndarray
    roles: tuple[int, ...] = ()
    orders: tuple[tuple[Level, ...], ...] = ()
    zones: tuple[str, ...] = ()
    readings: tuple[tuple[str, ...], ...] = ()
    parts: tuple[tuple[int, Level], ...] = ()

    __getstate__ = fields_of  # Cached values stay out of pickles.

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
        are_held = all(
            0 <= holder < p for p, (holder, _) in enumerate(self.parts, self.width)
        )
        if len(self.readings) not in (0, n_columns) or not are_held:
            raise ValueError("A schema's readings and parts must belong to its columns.")

    @property
    def width(self) -> int:
        """The number of the user's columns."""
        return len(self.kinds) - len(self.parts)

    @property
    def user_names(self) -> Names:
        return self.names and self.names[: self.width]

    @cached_property
    def owners(self) -> np.ndarray:
        """The user's column that is, or holds, each column."""
        owners = np.arange(len(self.kinds))
        for position, (holder, _) in enumerate(self.parts, self.width):
            owners[position] = owners[holder]
        return owners

    @cached_property
    def parts_by_holder(self) -> dict[int, dict[Level, int]]:
        """The positions of each vector's or struct's parts, by their keys."""
        found: dict[int, dict[Level, int]] = {}
        for position, (holder, key) in enumerate(self.parts, self.width):
            found.setdefault(holder, {})[key] = position
        return found

    def with_parts(self, holder: int, keys: tuple[Level, ...]) -> "Schema":
        """Append a column's parts, of which nothing is known yet."""
        n_new = len(keys)
        names = self.names and (
            *self.names,
            *(name_part(self.names[holder], key) for key in keys),
        )
        return Schema(
            names,
            np.append(self.kinds, np.zeros(n_new, np.uint8)),
            np.append(self.is_categorical, np.zeros(n_new, bool)),
            self.roles + n_new * (0,),
            self.orders + n_new * ((),),
            self.zones + n_new * ("",),
            self.readings + n_new * ((),),
            parts=(*self.parts, *((holder, key) for key in keys)),
        )

    def with_columns(self, found: dict[int, Detected]) -> "Schema":
        """Replace the entries of some columns."""
        kinds, flags = self.kinds.copy(), self.is_categorical.copy()
        for position, one in found.items():
            kinds[position], flags[position] = one.kind, one.is_categorical
        # A sparse matrix may have millions of columns, of which there is no more to say.
        if len(found) < len(kinds) and not (
            self.roles or any(any(c[2:]) for c in found.values())
        ):
            return replace(self, kinds=kinds, is_categorical=flags)
        columns = [found.get(p) or self.column(p) for p in range(len(kinds))]
        _, _, roles, orders, zones, readings, _ = zip(*columns, strict=True)
        roles = tuple(map(int, roles))
        return Schema(self.names, kinds, flags, roles, orders, zones, readings, self.parts)

    def column(self, position: int) -> Detected:
        return Detected(
            Kind(self.kinds.item(position)),
            bool(self.is_categorical[position]),
            Role(self.role(position)),
            self.orders[position] if self.orders else (),
            self.zones[position] if self.zones else "",
            self.readings[position] if self.readings else (),
            tuple(self.parts_by_holder.get(position, ())),
        )

    def role(self, position: int) -> int:
        return self.roles[position] if self.roles else Role.PLAIN

    def columns_with(self, *roles: Role) -> list[int]:
        return [position for position, role in enumerate(self.roles) if role in roles]

    def mark(self, position: int) -> str | int:
        """Return what stands for a column in a parameter."""
        return position if self.names is None else self.names[position]

    def check_kind(self, position: int, column: Column) -> None:
        fitted = Kind(int(self.kinds[position]))
        if fitted and column.kind and not fitted & column.kind and not is_blank(column):
            raise ColumnError(
                f"held {fitted.describe()} in fit but now holds {column.kind.describe()}. "
                "Convert it back."
            )

    def merge(self, other: "Schema") -> "Schema":
        """Combine with the schema of a later batch."""
        if not np.array_equal(self.is_categorical, other.is_categorical):
            raise ValueError("The batches disagree on which columns are categorical.")
        kinds = np.where(self.is_categorical | (self.kinds == 0), other.kinds, 0)
        return replace(self, kinds=self.kinds | kinds.astype(np.uint8))


def name_part(holder: str, key: Level) -> str:
    return f"{holder}.{key}" if isinstance(key, str) else f"{holder}[{key}]"


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by position. The numeric columns of a sparse matrix stay in ``sparse``.

    ``pending_warnings`` are about the rows, for whichever process can show them to the user.
    """

    schema: Schema
    n_rows: int
    columns: dict[int, Column]
    sparse: Matrix | None = None
    is_frame: bool = False
    pending_warnings: tuple[str, ...] = ()

    @property
    def names(self) -> Names:
        """The columns' names, if they are all strings."""
        return self.schema.names

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.schema.width

    def take(self, is_chosen: Any) -> "Table":
        """Return a copy of the rows under a mask, or a view of those in a slice."""
        is_run = isinstance(is_chosen, slice)
        n_rows = (
            len(range(self.n_rows)[is_chosen]) if is_run else np.count_nonzero(is_chosen)
        )
        columns = {
            position: column.take(is_chosen) for position, column in self.columns.items()
        }
        sparse = None if self.sparse is None else self.sparse[is_chosen]
        return replace(self, n_rows=int(n_rows), columns=columns, sparse=sparse)

    def __getitem__(self, is_chosen: np.ndarray) -> "Table":
        return self.take(is_chosen)

    def warn(self) -> "Table":
        """Show the pending warnings, and return the table."""
        for message in self.pending_warnings:
            warn(message)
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
        """Read marked columns and text as categories; the rest as numbers, or ``by_dtype``.

        Lists and structs stay `Cells`, until the table is held to a schema.
        """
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
        schema = Schema(self.names, kinds, is_categorical)
        return Table(schema, self.n_rows, columns, sparse, is_frame=self.frame is not None)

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
