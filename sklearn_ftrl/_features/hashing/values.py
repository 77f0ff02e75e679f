"""Tokens for the values of one field, whatever holds them.

A token depends on the value alone, never on the dtype or on the rest of the batch.
"""

from collections.abc import Callable, Mapping
from itertools import chain
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pyarrow

from sklearn_ftrl._features.hashing.bags import Bag, interleave
from sklearn_ftrl._features.read.casts import parse_date
from sklearn_ftrl._features.read.columns import (
    LIST_TYPES,
    ColumnError,
    Kind,
    as_objects,
    compact,
    to_level,
    to_seconds,
    unusable_dtype,
)
from sklearn_ftrl._features.read.frames import unwrap, without_views
from sklearn_ftrl._kernels.features import hashing
from sklearn_ftrl._kernels.features.records import (
    BUCKET,
    CALENDAR,
    EXACT,
    FLOAT_SALT,
    HOUR_SALT,
    ID_BUCKETS,
    IDS_AS_TEXT,
    INTEGER_SALT,
    MISSING_TOKEN,
    PHRASES,
    RAW,
    RAW_TOKEN,
    WEEKDAY_SALT,
    WHOLE,
)

SIGN_AND_EXPONENT = np.uint64(0xFFF << 52)
MAX_FLOAT32 = float(np.finfo(np.float32).max)
# A field's rule is a sum of the kernel's flags. This one gives each distinct number one token.
LABELS = WHOLE | EXACT
NESTED = "holds lists within lists or categories. Flatten them."
TOO_LARGE = {
    "float32": "holds infinity or a number too large for float32. Rescale it, or use "
    "numbers='buckets'.",
    "float64": "holds an integer too large for float64. Use text.",
}


def hash_field(data: nw.Series | np.ndarray, rule: int) -> Bag:
    """Return the tokens of a column of scalars or of lists. A null list is one null."""
    if isinstance(data, nw.Series):
        data = unwrap(data)
    if isinstance(data, np.ndarray):
        return _hash_array(data, rule)
    if data.dtype in (nw.List, nw.Array):
        return _hash_lists(data, rule)
    if data.dtype.is_nested():
        raise unusable_dtype(data.dtype)
    if data.dtype in (nw.Categorical, nw.Enum):
        return _hash_categories(data, rule)
    if data.dtype == nw.String:
        stream = data.to_native().__arrow_c_stream__()
        tokens, hints = hashing.hash_arrow_strings(
            stream, len(data), bool(rule & IDS_AS_TEXT)
        )
        return _with_hints(tokens, hints, data, rule)
    if data.dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        return _hash_array(as_objects(data.to_list()), rule)
    if not data.null_count():
        return _hash_array(data.to_numpy(), rule)
    is_present = ~data.is_null()
    present = _hash_array(data.filter(is_present).to_numpy(), rule)
    return _with_gaps(present, is_present.to_numpy())


def _with_hints(tokens: np.ndarray, hints: np.ndarray, texts: Any, rule: int) -> Bag:
    """Add to the tokens of strings what the kernel has seen in them.

    A second token is the bucket of a whole number, or `PHRASE_HINT` for `split_off_phrases`.
    """
    bag = Bag(tokens[:, None])
    rows = np.flatnonzero(hints != 0)
    found = hints[rows]
    is_kept = (found & 1 == 1) & bool(rule & ID_BUCKETS)
    is_kept |= (found == hashing.PHRASE_HINT) & bool(rule & PHRASES)
    if is_kept.any():
        bag = Bag(np.zeros((len(tokens), 2), np.uint32))
        bag.tokens[:, 0], bag.tokens[rows, 1] = tokens, found * is_kept
    rows = rows[found == hashing.DATE_HINT]
    if not (rule & CALENDAR and len(rows)):
        return bag
    seconds = np.array(list(map(seconds_of, take_cells(texts, rows))), np.float64)
    is_date = ~np.isnan(seconds)
    dates = rows[is_date], _hash_moments(seconds[is_date], rule)
    return interleave(len(tokens), [(slice(None), bag), dates])


def take_cells(data: nw.Series | np.ndarray, rows: np.ndarray) -> list[Any]:
    """Return some of a field's values as Python objects."""
    if isinstance(data, np.ndarray):
        return list(data[rows].tolist())
    if data.implementation.is_pyarrow():  # It cannot take from every layout.
        return list(as_objects(data.to_list())[rows])
    return data[rows].to_list()


def seconds_of(text: str) -> Any:
    """Return the moment that ISO 8601 text spells, or None."""
    return to_level(parse_date(text))[0]


def _hash_moments(seconds: np.ndarray, rule: int) -> Bag:
    bag = _hash_numbers(seconds, LABELS)
    if not rule & CALENDAR:
        return bag
    # By the clock of UTC, so that no conversion of zones changes them. Day 0 was a Thursday.
    days, hours = np.divmod(np.floor(np.nan_to_num(seconds) / 3600), 24)
    hour = hashing.hash_words(hours.astype(np.uint64), HOUR_SALT)
    weekday = hashing.hash_words(((days + 3) % 7).astype(np.uint64), WEEKDAY_SALT)
    return Bag(np.column_stack([bag.tokens, hour, weekday]) * (bag.tokens > 0))


def _with_gaps(present: Bag, is_present: np.ndarray) -> Bag:
    """Spread a bag over the rows of a mask, and give each other row one missing item."""
    if present.offsets is None:
        return interleave(len(is_present), [(is_present, present)])
    lengths = np.ones(len(is_present), np.int64)
    lengths[is_present] = present.lengths
    items = interleave(lengths.sum(), [(np.repeat(is_present, lengths), present)])
    return items.grouped(lengths)


def _hash_lists(series: nw.Series, rule: int) -> Bag:
    is_present = ~series.is_null()
    lists = series.to_native()
    if series.implementation.is_polars():
        lists = (lists.arr.to_list() if series.dtype == nw.Array else lists).drop_nulls()
        lengths = lists.list.len().to_numpy()
        items = lists.filter(lengths > 0).explode()[: int(lengths.sum())]
    else:
        compute = get_pyarrow().compute
        lengths = compute.list_value_length(lists).drop_null().to_numpy()
        items = compute.list_flatten(lists)
    bag = _hash_items(nw.from_native(items, series_only=True), rule)
    return _with_gaps(bag.grouped(lengths), is_present.to_numpy())


def _hash_items(items: nw.Series | np.ndarray, rule: int) -> Bag:
    bag = hash_field(items, rule)
    if bag.offsets is not None:
        raise ColumnError(NESTED)
    return bag


def _hash_categories(series: nw.Series, rule: int) -> Bag:
    """Hash each level that is in use once."""
    native = series.to_native()
    if series.implementation.is_polars():  # Its categories are always strings.
        return hash_field(series.cast(nw.String), rule)
    if series.implementation.is_pandas_like():
        levels = native.array.categories.to_series()
        return _hash_codes(native.array.codes, levels, rule)
    parts: list[tuple[np.ndarray | slice, Bag]] = []
    start = 0
    for chunk in native.chunks:
        levels = get_pyarrow().chunked_array([without_views(chunk.dictionary)])
        codes = chunk.indices.cast("int64").fill_null(-1).to_numpy()
        rows = slice(start, start + len(chunk))
        parts.append((rows, _hash_codes(codes, levels, rule)))
        start = rows.stop
    return interleave(start, parts)


def _hash_codes(codes: np.ndarray, levels: Any, rule: int) -> Bag:
    used, places = compact(codes.astype(np.intp) + 1, len(levels) + 1)
    chosen = nw.from_native(levels.take(used[used > 0] - 1), series_only=True)
    return _with_gaps(_hash_items(chosen, rule), used > 0).take(places)


def _hash_array(values: np.ndarray, rule: int) -> Bag:
    if np.ma.isMaskedArray(values):
        is_present = ~np.ma.getmaskarray(values)
        present = _hash_array(np.ma.getdata(values)[is_present], rule)
        return _with_gaps(present, is_present)
    if values.dtype.kind in "OUST":
        return _hash_objects(values.astype(object, copy=False), rule)
    if values.dtype.kind in "Mm":
        hash_seconds = _hash_moments if values.dtype.kind == "M" else _hash_numbers
        return hash_seconds(to_seconds(values), rule)
    if values.dtype.kind not in "biuf":
        raise unusable_dtype(values.dtype)
    return _hash_numbers(values, rule)


def _hash_objects(objects: np.ndarray, rule: int) -> Bag:
    """Hash the strings in the kernel, and sort out whatever else there is."""
    tokens, hints = hashing.hash_objects(objects, bool(rule & IDS_AS_TEXT))
    strings = _with_hints(tokens, hints, objects, rule)
    rest = np.flatnonzero(tokens == 0)
    others = objects[rest].tolist()
    types = set(map(type, others))
    if types <= {type(None)}:
        return strings
    if any(issubclass(found, (*LIST_TYPES, Mapping)) for found in types):
        cells = [as_items(cell) for cell in objects.tolist()]
        items = _hash_items(as_objects(list(chain.from_iterable(cells))), rule)
        if any(issubclass(found, Mapping) for found in types):
            weights = np.array([*chain.from_iterable(map(weights_of, objects))], np.float32)
            items = Bag(items.tokens, items.values_or_ones() * weights[:, None])
        return items.grouped(np.fromiter(map(len, cells), np.int64, len(cells)))
    parts = [(rest[where], bag) for where, bag in _hash_scalars(others, types, rule)]
    return interleave(len(objects), [(slice(None), strings), *parts])


def as_items(cell: Any) -> list[Any]:
    """Return the elements of a list-like cell, a dict's keys, or else the cell alone."""
    if isinstance(cell, np.ndarray):
        return list(cell.ravel())
    return list(cell) if isinstance(cell, (*LIST_TYPES, Mapping)) else [cell]


def weights_of(cell: Any) -> list[float]:
    """Return what each of a cell's items is multiplied by: a dict's values, or else 1."""
    if not isinstance(cell, Mapping):
        return [1.0] * len(as_items(cell))
    for key, weight in cell.items():
        is_number = isinstance(weight, Real | np.bool_)
        if not (is_number and abs(weight) <= MAX_FLOAT32):
            raise ColumnError(
                f"holds a dict in which {key!r} has {weight!r}. A dict must give each token a "
                "finite weight; make anything else a field of its own."
            )
    return list(cell.values())


def _hash_scalars(scalars: list[Any], types: set[type], rule: int) -> list[tuple[Any, Bag]]:
    """Group Python scalars by the array that can hold them; return positions and bags."""
    if types <= {int, float, bool, type(None)}:
        try:
            floats = np.array(scalars, np.float64)
            if not (abs(floats) >= 2**53).any():
                return [(slice(None), _hash_numbers(floats, rule))]
        except OverflowError:
            raise ColumnError(TOO_LARGE["float64"]) from None
    groups: dict[tuple[type, Callable[..., Bag]], dict[int, Any]] = {}
    for position, (level, kind) in enumerate(map(to_level, scalars)):
        dtype: type = object if kind == Kind.TEXT else np.float64
        if isinstance(level, int) and -(2**63) <= level < 2**64:
            dtype = np.int64 if level < 0 else np.uint64
        hash_levels = _hash_moments if kind == Kind.DATETIMES else _hash_array
        groups.setdefault((dtype, hash_levels), {})[position] = level
    return [
        (list(levels), hash_levels(np.array(list(levels.values()), dtype), rule))
        for (dtype, hash_levels), levels in groups.items()
    ]


def _hash_numbers(values: np.ndarray, rule: int) -> Bag:
    floats = values.astype(np.float64) + 0.0  # Adding 0 turns -0.0 into 0.0.
    is_present = ~np.isnan(floats)
    if rule & RAW:
        if (abs(floats) > MAX_FLOAT32).any():
            raise ColumnError(TOO_LARGE["float32"])
        tokens = is_present * np.uint32(RAW_TOKEN)
        raw = np.where(is_present, floats, 1).astype(np.float32)
        return Bag(tokens[:, None], raw[:, None])
    bits, layers = floats.view(np.uint64), []
    whole = np.zeros(0, np.uint32)
    if rule & WHOLE:
        whole = _hash_whole_numbers(values, floats, rule)
    if rule & BUCKET:
        layers.append(hashing.hash_words(bits & SIGN_AND_EXPONENT, hashing.SALT_OF_BUCKETS))
    else:
        layers.append(hashing.hash_words(bits, FLOAT_SALT))
    if rule & (EXACT | IDS_AS_TEXT) and not rule & ID_BUCKETS:
        layers = [np.where(whole, whole, layers[0])]
    elif whole.any():
        layers.append(whole)
    return Bag(np.column_stack(layers) * is_present[:, None])


def _hash_whole_numbers(values: np.ndarray, floats: np.ndarray, rule: int) -> np.ndarray:
    """Return the token of each whole number that fits in 64 bits, and 0 for the others."""
    is_whole: Any = True
    if values.dtype.kind == "f":
        is_whole = (
            (floats == np.floor(floats)) & (floats >= -(2.0**63)) & (floats < 2.0**64)
        )
        magnitudes = np.where(is_whole, abs(floats), 0).astype(np.uint64)
        values = np.where(floats < 0, -magnitudes, magnitudes)
    words = values.astype(np.uint64)
    if rule & IDS_AS_TEXT:
        return hashing.hash_as_text(words, (floats < 0).view(np.uint8)) * is_whole
    return hashing.hash_words(words, INTEGER_SALT) * is_whole


def with_missing_tokens(bag: Bag) -> Bag:
    """Give every missing item the token that stands for "missing"."""
    tokens = bag.tokens.copy()
    tokens[tokens[:, 0] == 0, 0] = MISSING_TOKEN
    return Bag(tokens, bag.values, bag.offsets)
