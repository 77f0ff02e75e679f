"""Numbers, booleans and dates that arrive as text. Python's own casts do the parsing."""

import datetime as dt
import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._features.read.columns import (
    Categories,
    Column,
    ColumnError,
    Kind,
    Level,
    Numbers,
    first_zone,
    to_categories,
    to_level,
)

# Besides marks with no letter or digit, such as "?", these stand for a missing number or date.
NULL_SPELLINGS = {"na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"}
BOOLEANS = {"false": 0, "true": 1}
PLAIN_NUMBER = re.compile(r"\s*[-+]?\d{1,30}(\.\d*)?\s*")
ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
MAX_MARKS_SHOWN = 3
# Text is taken for numbers or dates if this share of it can be cast.
MIN_CAST_SHARE = 0.9
# Codes such as "250.01" repeat, where measurements are distinct in over this share of the rows.
MIN_DISTINCT_SHARE_OF_MEASUREMENTS = 0.05
# With no more levels than this, a column is a category whatever they say.
MAX_FEW_LEVELS = 8
# Levels looked at first, to spare most columns a full cast.
N_PROBED_LEVELS = 100
FORMATTED_NUMBER = re.compile(r"[-+(]?[$€£¥]?\s?\d{1,3}([,. ']\d{3})*([.,]\d+)?\s?[%€$)]?")
FORMATTED_DATE = re.compile(
    r"(\d\d?([-./])\d\d?\2\d{4}|\d\d?/\d\d?/\d\d|\d{4}/\d\d?/\d\d?)([ T].*)?"
)


class Cast(NamedTuple):
    """A column after a cast, in which the ``failed`` levels are missing."""

    column: Numbers
    failed: list[Level]
    n_failed_rows: int
    n_cast_rows: int


def cast_column(column: Categories, kind: Kind) -> Cast:
    """Read each level of a column as a number or, by ``kind``, as an ISO 8601 date."""
    parse = parse_date if kind == Kind.DATETIMES else parse_number
    parsed = [parse(level) for level in column.levels]
    is_cast = np.array([value is not None for value in parsed], bool)
    counts = column.count_rows()
    is_failed = ~is_cast & (counts > 0)
    is_failed[is_failed] = [
        not is_null(column.levels[code]) for code in np.flatnonzero(is_failed)
    ]
    values = np.array([*(to_level(value)[0] for value in parsed), None], np.float64)
    zone = first_zone([value for value in parsed if value is not None])
    return Cast(
        Numbers(values[column.codes], kind, zone),
        [column.levels[code] for code in np.flatnonzero(is_failed)[:MAX_MARKS_SHOWN]],
        int(counts[is_failed].sum()),
        int(counts[is_cast].sum()),
    )


def probe_levels(column: Categories) -> list[str]:
    """Return a few levels from all over a column, leaving out what stands for missing."""
    levels = column.levels[:: max(1, len(column.levels) // N_PROBED_LEVELS)]
    return [str(level) for level in levels if not is_null(level)]


def parse_if_most_can(column: Categories, kind: Kind, *, must_parse: bool) -> Column:
    """Return text as numbers or dates, by ``kind``, if nearly all its rows spell those."""
    result = cast_column(column, kind)
    if result.n_cast_rows >= MIN_CAST_SHARE * (result.n_cast_rows + result.n_failed_rows):
        return result.column
    if must_parse:
        raise ColumnError(
            f"holds text, such as {result.failed[0]!r}, where numbers or dates are expected. "
            "Convert it, or fit with it among the categorical_features."
        )
    return column


def conform_values(column: Column, kind: Kind, wanted: str) -> tuple[Numbers, str]:
    """Return later rows as the numbers or dates that the fit had, and any warning."""
    if isinstance(column, Numbers):
        return column, ""
    result = cast_column(column, kind)
    if not result.n_failed_rows:
        return result.column, ""
    if not result.n_cast_rows:
        raise ColumnError(
            f"holds text, such as {result.failed[0]!r}, where {wanted} are expected. "
            "Convert it, or fit with it as a column of categories."
        )
    return result.column, (
        f"holds text among its {wanted} such as {result.failed}, in "
        f"{result.n_failed_rows:,} rows, which count as missing. Replace that text."
    )


def conform_levels(column: Categories, fitted: Kind) -> Categories:
    """Return later rows with levels of the type that the fit had."""
    if fitted == Kind.TEXT and column.kind & Kind.NUMBERS:
        # A `Vocabulary` will match "7" with any other spelling of it that the fit had.
        return to_categories(column.codes, list(map(str, column.levels)))
    if fitted == Kind.NUMBERS and column.kind & Kind.TEXT:
        levels = [None if is_null(level) else as_number(level) for level in column.levels]
        return to_categories(column.codes, levels)
    if fitted == Kind.DATETIMES and column.kind == Kind.TEXT:
        moments = [parse_date(level) for level in column.levels]
        return to_categories(column.codes, moments) if all(moments) else column
    return column


def find_ambiguous_format(column: Categories) -> str:
    """Return a warning if the levels look like numbers or dates that cannot be read as such."""
    probed = probe_levels(column)
    if len(column.levels) <= max(
        MAX_FEW_LEVELS, MIN_DISTINCT_SHARE_OF_MEASUREMENTS * len(column.codes)
    ):
        return ""
    is_dates = 2 * sum(map(bool, map(FORMATTED_DATE.fullmatch, probed))) > len(probed)
    formatted = [
        text
        for text in probed
        if FORMATTED_NUMBER.fullmatch(text) and parse_number(text) is None
    ]
    if not (is_dates or 4 * len(formatted) > len(probed)):
        return ""
    return (
        f"looks like {'dates' if is_dates else 'numbers'} in a format that is ambiguous, such as "
        f"{(probed if is_dates else formatted)[0]!r}, and is not read as such. Convert it, or give "
        "it a category dtype."
    )


def parse_number(level: Level) -> float | None:
    """Return the number or boolean that a level spells, if any."""
    try:
        number = float(level)
    except (ValueError, OverflowError):
        return BOOLEANS.get(str(level).strip().lower())
    return None if math.isnan(number) else number


def parse_date(level: Level) -> dt.datetime | None:
    """Return the moment that a level spells as year-month-day and perhaps a time, if any."""
    with suppress(ValueError):
        if isinstance(level, str) and ISO_DATE.match(level):
            return dt.datetime.fromisoformat(level.strip().replace("Z", "+00:00"))
    return None


def is_null(level: Level) -> bool:
    """Return whether a level is a usual way of writing that a value is missing."""
    text = str(level).strip().lower()
    return text in NULL_SPELLINGS or not any(map(str.isalnum, text))


def as_number(level: Level) -> Level:
    """Return 7 for "7" and "7.0", and 1 for "True", with every digit; else the level itself."""
    if not isinstance(level, str):
        return level
    if PLAIN_NUMBER.fullmatch(level):
        number = Decimal(level)
        return int(number) if number == int(number) else float(number)
    return BOOLEANS.get(level.lower(), level)
