"""One column as numbers or as categories, whatever library it came from.

Every value is reduced to a plain `Level`: a number or a string. Moments and spans of
time become seconds. Equal values then compare equal, whatever type or unit held them.
"""

import datetime as dt
import enum
import zlib
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from numbers import Complex, Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from narwhals.dependencies import get_pandas

Level: TypeAlias = int | float | str

MISSING = -1
EPOCH = dt.datetime(1970, 1, 1)


class Kind(enum.IntFlag):
    """What a column holds. One of objects may hold both numbers and text."""

    NOTHING = 0
    NUMBERS = 1
    TEXT = 2
    DATETIMES = 4
    DURATIONS = 8
    LISTS = 16
    STRUCTS = 32

    def describe(self) -> str:
        """Return words for an error message."""
        names = [name for name, kind in Kind.__members__.items() if kind & self]
        return " and ".join(names).lower() or "nothing"


class ColumnError(ValueError):
    """A column cannot be used. The message continues "Column 'name' ..."."""


def unusable_dtype(dtype: object) -> ColumnError:
    """Return the error for a column that holds neither numbers, times nor text."""
    return ColumnError(
        f"has dtype {dtype}. Convert it to real numbers or text, or drop it."
    )


class Numbers(NamedTuple):
    """A float32 or float64 value per row; NaN is missing. Datetimes may have a zone."""

    values: np.ndarray
    kind: Kind
    zone: dt.tzinfo | None = None

    def take(self, rows: Any) -> "Numbers":
        """Return the chosen rows."""
        return self._replace(values=self.values[rows])

    def row_keys(self, *, is_whole: bool) -> np.ndarray:
        """Return a number for each row, which is the same for equal values."""
        return self.values


class Categories(NamedTuple):
    """An int32 position in ``levels`` per row, or `MISSING`. Levels rise by value.

    ``declared`` lists the levels of an ordered dtype in its order. It is empty for another
    category dtype, and None for plain values.
    """

    codes: np.ndarray
    levels: tuple[Level, ...]
    kind: Kind
    declared: tuple[Level, ...] | None = None

    def count_rows(self) -> np.ndarray:
        """Return the number of rows of each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def take(self, rows: Any) -> "Categories":
        """Return the chosen rows, with all the levels."""
        return self._replace(codes=self.codes[rows])

    def row_keys(self, *, is_whole: bool) -> np.ndarray:
        """Levels become hashes of their text, unless this batch's codes are the only ones."""
        if is_whole:
            return self.codes + 1
        hashes = [zlib.crc32(str(level).encode(errors="replace")) for level in self.levels]
        return np.array([*hashes, 0], np.float64)[self.codes]


class Cells(NamedTuple):
    """Lists or dicts as they were read, with None for a null. Lists of one length may be 2-D."""

    values: np.ndarray
    kind: Kind

    def take(self, rows: Any) -> "Cells":
        """Return the chosen rows."""
        return self._replace(values=self.values[rows])


Column: TypeAlias = Numbers | Categories
LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)


def as_objects(items: Sequence[Any]) -> np.ndarray:
    """Return a 1-D object array, even if the items are lists of one length."""
    return np.fromiter(items, object, len(items))


def read_cells(values: np.ndarray) -> Cells | None:
    """Return an array of objects as `Cells`, if its first value is a list or a dict."""
    nested = (*LIST_TYPES, Mapping)

    def is_null(cell: Any) -> bool:
        return not isinstance(cell, nested) and to_level(cell)[0] is None

    first = next((cell for cell in values if not is_null(cell)), None)
    if not isinstance(first, nested):
        return None
    kind, types = (
        (Kind.STRUCTS, Mapping) if isinstance(first, Mapping) else (Kind.LISTS, LIST_TYPES)
    )
    for cell in values:
        if not (isinstance(cell, types) or is_null(cell)):
            raise ColumnError(
                f"mixes {kind.describe()} with values such as {cell!r:.40}. Convert it to one type."
            )
    return Cells(as_objects([c if isinstance(c, types) else None for c in values]), kind)


def is_blank(column: Column | Cells) -> bool:
    """Return whether a column has only gaps, and so whatever dtype its library guessed."""
    if isinstance(column, Numbers):
        return bool(np.isnan(column.values).all())
    if isinstance(column, Categories):
        return bool((column.codes < 0).all())
    return all(cell is None for cell in column.values)


def read_array(values: np.ndarray, *, as_categories: bool | None) -> Column:
    """Read a 1-D array. Text is always read as categories, which a caller may cast."""
    if np.ma.isMaskedArray(values):
        is_present = ~np.ma.getmaskarray(values)
        present = read_array(np.ma.getdata(values)[is_present], as_categories=as_categories)
        return with_gaps(present, is_present)
    if values.dtype.kind in "OUST":
        column = _read_objects(values.tolist())
        if as_categories is None:
            as_categories = column.kind == Kind.NOTHING or Kind.TEXT in column.kind
        if as_categories or Kind.TEXT in column.kind:
            return column
        moments = values[(column.codes >= 0) & (column.kind == Kind.DATETIMES)]
        if len({str(getattr(moment, "tzinfo", None)) for moment in moments}) > 1:
            # No one zone describes them, so they are read as text with offsets is.
            texts = _read_objects([str(moment) for moment in moments])
            return with_gaps(texts, column.codes >= 0)
        return to_numbers(column)._replace(zone=first_zone(moments))

    kind = {"M": Kind.DATETIMES, "m": Kind.DURATIONS}.get(values.dtype.kind, Kind.NUMBERS)
    if kind != Kind.NUMBERS:
        values = to_seconds(values)
    elif values.dtype.kind not in "biuf":
        raise unusable_dtype(values.dtype)
    if as_categories:
        distinct, codes = np.unique(values, return_inverse=True)
        column = to_categories(codes, distinct.tolist())
        return column._replace(kind=kind) if column.levels else column
    dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    return Numbers(values.astype(dtype, copy=False), kind)


def first_zone(values: Any) -> dt.tzinfo | None:
    """Return the time zone of the first of some values, if it is a datetime that has one."""
    return next((v.tzinfo for v in values[:1] if isinstance(v, dt.datetime)), None)


def with_gaps(column: Column, is_present: np.ndarray) -> Column:
    """Spread a column over the rows of a mask; the other rows are missing."""
    if isinstance(column, Numbers):
        values = np.full(len(is_present), np.nan, column.values.dtype)
        values[is_present] = column.values
        return column._replace(values=values)
    codes = np.full(len(is_present), MISSING, np.int32)
    codes[is_present] = column.codes
    return column._replace(codes=codes)


def to_numbers(column: Categories) -> Numbers:
    """Replace each code by the number that it stands for."""
    try:
        return Numbers(np.array([*column.levels, np.nan], float)[column.codes], column.kind)
    except OverflowError:
        raise ColumnError("holds an integer too large for float64. Rescale it.") from None


def to_categories(codes: np.ndarray, values: Sequence[Any]) -> Categories:
    """Order ``values`` and renumber the codes that index them.

    The values may repeat or be null, and a code may be `MISSING`.
    """
    types = set(map(type, values)) - {type(None)}
    if types in ({str}, {int}):
        kind = Kind.TEXT if str in types else Kind.NUMBERS
    else:
        typed = [to_level(value) for value in values]
        values = [level for level, _ in typed]
        kind = Kind(sum({found for _, found in typed}))
    if kind not in (*Kind.__members__.values(), Kind.NUMBERS | Kind.TEXT):
        raise ColumnError(f"mixes {kind.describe()}. Convert it to one type.")
    # Unlike a set, a dict keeps an order that the values may have, and the sort is then quick.
    position = dict.fromkeys([*values, None], MISSING)
    levels = sort_levels([level for level in position if level is not None])
    position.update(zip(levels, range(len(levels)), strict=True))
    renumbered = np.array([*map(position.__getitem__, values), MISSING], np.int32)
    return Categories(renumbered.take(codes), levels, kind)


def sort_levels(levels: Any) -> tuple[Level, ...]:
    """Put numbers in rising order, then strings in the order of their code points."""
    if len(set(map(type, levels))) == 1:
        return tuple(sorted(levels))
    numbers = sorted(level for level in levels if not isinstance(level, str))
    return (*numbers, *sorted(level for level in levels if isinstance(level, str)))


def _read_objects(values: list[Any]) -> Categories:
    try:
        position = {value: code for code, value in enumerate(dict.fromkeys(values))}
    except TypeError as error:
        raise ColumnError(
            f"holds values that are neither numbers nor text ({error}). Flatten or drop it."
        ) from None
    codes = np.fromiter(map(position.__getitem__, values), np.int32, len(values))
    return to_categories(codes, list(position))


def to_level(value: Any) -> tuple[Level | None, Kind]:
    """Reduce any scalar to a plain one, or to None if it is a null of any spelling."""
    if isinstance(value, str):
        return str.__str__(value), Kind.TEXT
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape"), Kind.TEXT
    if not isinstance(value, Hashable):
        raise _unusable_object(value)
    pandas = get_pandas()
    if value is None or (pandas is not None and value is pandas.NA) or value != value:
        return None, Kind.NOTHING
    if isinstance(value, dt.date | np.datetime64):
        return _seconds_of(value), Kind.DATETIMES
    if isinstance(value, dt.timedelta | dt.time | np.timedelta64):
        return _seconds_of(value), Kind.DURATIONS
    if isinstance(value, Integral | np.bool_):
        return int(value), Kind.NUMBERS
    if isinstance(value, Real | Decimal):
        number = float(value)
        return (int(value) if number.is_integer() else number), Kind.NUMBERS  # type: ignore[arg-type]
    # Intervals, periods, UUIDs and enums print their value; a plain object, its address.
    if isinstance(value, Complex) or " at 0x" in str(value):
        raise _unusable_object(value)
    return str(value), Kind.TEXT


def _unusable_object(value: Any) -> ColumnError:
    name = type(value).__name__
    return ColumnError(f"holds {name} objects. Convert them to real numbers or text.")


def _seconds_of(value: Any) -> float:
    if hasattr(value, "to_numpy"):  # pandas' scalars have nanoseconds.
        value = value.to_numpy()
    elif isinstance(value, dt.datetime):
        value = value.replace(tzinfo=None) - EPOCH - (value.utcoffset() or dt.timedelta())
    elif isinstance(value, dt.date):
        value = value - EPOCH.date()
    elif isinstance(value, dt.time):
        value = dt.datetime.combine(EPOCH, value, tzinfo=None) - EPOCH
    if isinstance(value, dt.timedelta):
        return value.days * 86400 + value.seconds + value.microseconds / 1e6
    return float(to_seconds(np.array([value]))[0])


def to_seconds(times: np.ndarray) -> np.ndarray:
    """Turn datetime64 or timedelta64 into float64 seconds, rounded alike in every unit."""
    unit, step = np.datetime_data(times.dtype)
    ticks_per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(unit, 1)
    if ticks_per_second == 1:
        ticks = times.astype(f"{times.dtype.kind}8[s]").astype(np.int64)
    else:
        ticks = times.astype(np.int64) * step
    whole, rest = np.divmod(ticks, ticks_per_second)
    return np.where(np.isnat(times), np.nan, whole + rest / ticks_per_second)


def compact(keys: np.ndarray, n_possible: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct keys in order, and each key's position among them.

    Keys lie in ``range(n_possible)``. When that is small, marking them saves a sort.
    """
    if n_possible > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_used = np.zeros(n_possible, bool)
    is_used[keys] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1).take(keys)
