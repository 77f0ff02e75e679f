"""Columns of pandas, polars and pyarrow frames, read through narwhals.

Numbers and times arrive as NumPy arrays. narwhals cannot number the distinct strings of
a column, so each library does that itself, and only those become Python objects.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_polars, get_pyarrow, is_pandas_series

from sklearn_ftrl._base.names import Names
from sklearn_ftrl._features.read.columns import (
    Categories,
    Cells,
    Column,
    ColumnError,
    Kind,
    as_objects,
    compact,
    first_zone,
    read_array,
    read_cells,
    to_categories,
    to_level,
    to_numbers,
    with_gaps,
)

# Up to this many rows, a Python object for each costs less than a library's call for all.
MAX_FEW_ROWS, MAX_FEW_CATEGORIES = 8, 16
MAX_USUAL_SECONDS = 5e10


@contextmanager
def naming_column(names: Names, position: int) -> Iterator[None]:
    """Put the column's name, or else its position, into a `ColumnError`."""
    try:
        yield
    except ColumnError as error:
        raise ValueError(f"{name_column(names, position)} {error}") from None


def name_column(names: Names, position: int) -> str:
    """Return the words that begin a message about a column."""
    return f"Column {position if names is None else names[position]!r}"


def unwrap(series: nw.Series) -> nw.Series | np.ndarray:
    """Return the NumPy or Arrow data behind a column, ready to compute on."""
    if series.implementation.is_polars():
        return series.alias("values")  # polars would take "*" or "^a$" for a pattern.
    if series.implementation.is_pyarrow():
        return _unwrap_arrow(series)
    if not series.implementation.is_pandas_like():
        return series
    native = series.to_native()
    if isinstance(native.dtype, np.dtype):
        return native.to_numpy()
    if str(getattr(native.dtype, "storage", "")).startswith("pyarrow"):
        return _unwrap_arrow(
            nw.from_native(native.array.__arrow_array__(), series_only=True)
        )
    if series.dtype in (nw.String, nw.Unknown):
        return np.asarray(native)
    return series


def _unwrap_arrow(series: nw.Series) -> nw.Series | np.ndarray:
    native, arrow = series.to_native(), get_pyarrow()
    if isinstance(native.type, arrow.BaseExtensionType):
        # pandas' periods and intervals have no Python scalars but its own.
        is_pandas = native.type.extension_name.startswith("pandas.")
        return as_objects(list(native.to_pandas()) if is_pandas else native.to_pylist())
    if native.type == arrow.time64("ns"):  # Python's times have no nanoseconds.
        native = native.cast("int64").cast("duration[ns]")
    elif str(native.type) == "binary_view":
        native = without_views(native)
    return nw.from_native(native, series_only=True)


def columns_of(frame: nw.DataFrame) -> Iterator[Any]:
    """Yield columns for `read_column`. Wrapping pandas' would cost more than reading a row."""
    if frame.implementation.is_pandas():
        return (series for _, series in frame.to_native().items())
    return frame.iter_columns()


def read_values(values: np.ndarray, *, as_categories: bool | None) -> Any:
    """Read a frame's column from a 1-D array, whose objects may be lists or dicts."""
    cells = read_cells(values) if values.dtype == object else None
    return cells or read_array(values, as_categories=as_categories)


def read_column(data: Any, *, as_categories: bool | None) -> Any:
    """Read a series or a 1-D array. With ``as_categories=None`` its dtype decides.

    Return a `Column`, or `Cells` for a series of lists or structs.
    """
    if isinstance(data, np.ndarray):
        return read_array(data, as_categories=as_categories)
    if not isinstance(data, nw.Series) and is_pandas_series(data):
        return _read_pandas_column(data, as_categories)
    if isinstance(series := unwrap(data), np.ndarray):
        return read_values(series, as_categories=as_categories)
    if series.dtype.is_nested():
        return _read_nested(series)
    if series.dtype in (nw.String, nw.Categorical, nw.Enum):
        return _as_asked(_read_levels(series), _declared_levels(series), as_categories)

    if series.dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        if as_categories:
            return read_array(np.array(series.to_list(), object), as_categories=True)
        # The libraries' direct casts round differently; their parsers all round correctly.
        series = series.cast(nw.String).cast(nw.Float64)
    if getattr(series.dtype, "time_zone", None) and not as_categories:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        moments: Any = read_column(in_utc, as_categories=False)
        # Python has no object for a local time beyond its years 1 to 9999.
        usual = np.flatnonzero(abs(moments.values) < MAX_USUAL_SECONDS)[:1]
        return moments._replace(zone=first_zone(series[usual].to_list()))
    if not series.null_count():
        return read_array(series.to_numpy(), as_categories=as_categories)
    # Without their nulls, integers and booleans keep their type and so every digit.
    is_null = series.is_null()
    present = read_array(series.filter(~is_null).to_numpy(), as_categories=as_categories)
    return with_gaps(present, ~is_null.to_numpy())


def _read_nested(series: nw.Series) -> Any:
    inner = getattr(series.dtype, "inner", None)
    # Arrays spare a long list of floats its Python objects.
    if inner is not None and inner.is_float() and not series.null_count():
        return Cells(series.to_numpy(), Kind.LISTS)
    return read_values(as_objects(series.to_list()), as_categories=True)


def _read_pandas_column(native: Any, as_categories: bool | None) -> Any:
    dtype = native.dtype
    if isinstance(dtype, np.dtype):
        return read_values(native.values, as_categories=as_categories)
    if dtype.name == "category":
        declared = list(dtype.categories) if dtype.ordered else []
        return _as_asked(_read_pandas_levels(native), declared, as_categories)
    if dtype.name in ("str", "string") and len(native) <= MAX_FEW_ROWS:
        return read_array(np.array(list(native.array), object), as_categories=as_categories)
    return read_column(
        nw.from_native(native, series_only=True), as_categories=as_categories
    )


def _as_asked(
    column: Categories, declared: list[Any] | None, as_categories: bool | None
) -> Column:
    if as_categories is False and Kind.TEXT not in column.kind:
        return to_numbers(column)
    if declared is None:
        return column
    levels = dict.fromkeys(to_level(value)[0] for value in declared)
    return column._replace(declared=tuple(level for level in levels if level is not None))


def _declared_levels(series: nw.Series) -> list[Any] | None:
    """Return the values behind `Categories.declared`."""
    native = series.to_native()
    if series.dtype == nw.String:
        return None
    if series.implementation.is_pyarrow():
        chunks = native.chunks if native.type.ordered else []
        return [value for chunk in chunks for value in chunk.dictionary.to_pylist()]
    is_ordered = series.dtype == nw.Enum or getattr(native.dtype, "ordered", False)
    return list(native.dtype.categories) if is_ordered else []


def _read_levels(series: nw.Series) -> Categories:
    native = series.to_native()
    if series.implementation.is_polars():
        return _read_polars_levels(native)
    if series.implementation.is_pyarrow():
        return _read_arrow_levels(native)
    return _read_pandas_levels(native)


def _read_pandas_levels(native: Any) -> Categories:
    array = native.values
    categories, codes = array.categories, array.codes
    if len(codes) <= MAX_FEW_ROWS:
        values = [None if code < 0 else categories[code] for code in codes.tolist()]
        return to_categories(np.arange(len(values)), values)
    if len(categories) <= MAX_FEW_CATEGORIES and len(categories) < len(codes):
        # Asking for each of a few costs less than sorting them out.
        values = (
            np.asarray(categories.array).tolist()
            if categories.dtype.kind == "O"
            else categories.tolist()
        )
        is_used = [(codes == code).any() for code in range(len(values))]
        return to_categories(
            codes, [v if u else None for v, u in zip(values, is_used, strict=True)]
        )
    # A small batch may carry many categories that it does not use.
    used, codes = compact(codes.astype(np.intp) + 1, len(categories) + 1)
    values = categories[used[used > 0] - 1].tolist()
    return to_categories(codes - (len(used) - len(values)), values)


def _read_polars_levels(native: Any) -> Categories:
    polars = get_polars()
    strings = native.cast(polars.String)
    distinct = strings.drop_nulls().unique()
    codes = strings.cast(polars.Enum(distinct)).to_physical().cast(polars.Int32)
    return to_categories(codes.fill_null(-1).to_numpy(), distinct.to_list())


def without_views(array: Any) -> Any:
    """Return pyarrow views as plain strings or bytes, since few functions take views."""
    plain = {"string_view": "large_string", "binary_view": "large_binary"}.get(
        str(array.type)
    )
    return array if plain is None else array.cast(plain)


def _read_arrow_levels(native: Any) -> Categories:
    arrow = get_pyarrow()
    if arrow.types.is_dictionary(native.type) and native.num_chunks:
        # Each chunk may have a dictionary of its own, with repeats and nulls in it.
        native = arrow.chunked_array(
            [without_views(chunk.dictionary).take(chunk.indices) for chunk in native.chunks]
        )
    encoded = without_views(native).dictionary_encode().combine_chunks()
    codes = encoded.indices.fill_null(-1).to_numpy()
    return to_categories(codes, encoded.dictionary.to_pylist())
