"""Numbers, booleans and dates that arrive as text. Python's own casts do the parsing."""

import datetime as dt
import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._tables.columns import (
    Categories,
    Kind,
    Level,
    Numbers,
    first_zone,
    to_level,
)

# Besides marks with no letter or digit, such as "?", these stand for a missing number or date.
NULL_SPELLINGS = {"na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"}
BOOLEANS = {"false": 0, "true": 1}
PLAIN_NUMBER = re.compile(r"\s*[-+]?\d{1,30}(\.\d*)?\s*")
ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
MAX_MARKS_SHOWN = 3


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
