"""Numbers, booleans and dates that arrive as text. Python's own casts do the parsing."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._features.read.columns import (
    Categories,
    ColumnError,
    Kind,
    Level,
    to_categories,
)

# Besides marks with no letter or digit, such as "?", these stand for a missing number or date.
NULL_SPELLINGS = {"na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"}
BOOLEANS = {"false": 0, "true": 1}
PLAIN_NUMBER = re.compile(r"\s*[-+]?\d{1,30}(\.\d*)?\s*")
ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
MAX_MARKS_SHOWN = 3
# Text is taken for numbers or dates if this share of it can be cast.
MIN_CAST_SHARE = 0.9
# With no more levels than this, a column is a category whatever they say.
MAX_FEW_LEVELS = 8
# Levels looked at first, to spare most columns a full cast.
N_PROBED_LEVELS = 100


class AmbiguousColumn(ColumnError):
    """Two readings fit a column's rows."""


class Cast(NamedTuple):
    """Each level's value and then a gap's, with NaN for the ``failed`` levels too."""

    values: np.ndarray
    failed: list[Level]
    n_failed_rows: int
    n_cast_rows: int

    @classmethod
    def of(cls, column: Categories, parsed: Sequence[float | None]) -> "Cast":
        """Take the value that each level spells, if any."""
        values, counts = np.array([*parsed, None], np.float64), column.count_rows()
        is_cast = ~np.isnan(values[:-1])
        unread = np.flatnonzero(~is_cast & (counts > 0))
        failed = [code for code in unread if not is_null(column.levels[code])]
        shown = [column.levels[code] for code in failed[:MAX_MARKS_SHOWN]]
        return cls(values, shown, int(counts[failed].sum()), int(counts[is_cast].sum()))

    def fits(self, *, must_parse: bool) -> bool:
        """Return whether nearly all the rows were cast."""
        fits = self.n_cast_rows >= MIN_CAST_SHARE * (self.n_cast_rows + self.n_failed_rows)
        if must_parse and not fits:
            raise ColumnError(
                f"holds text, such as {self.failed[0]!r}, where numbers or dates are expected. "
                "Convert it, or fit with it among the categorical_features."
            )
        return fits

    def warning(self, wanted: str) -> str:
        """Say if some rows were not cast, and refuse a column in which none was."""
        if not self.n_failed_rows:
            return ""
        if not self.n_cast_rows:
            raise ColumnError(
                f"holds text, such as {self.failed[0]!r}, where {wanted} are expected. "
                "Convert it, or fit with it as a column of categories."
            )
        return (
            f"holds text among its {wanted} such as {self.failed}, in "
            f"{self.n_failed_rows:,} rows, which count as missing. Replace that text."
        )


def probe_levels(column: Categories) -> list[str]:
    """Return a few levels from all over a column, leaving out what stands for missing."""
    levels = column.levels[:: max(1, len(column.levels) // N_PROBED_LEVELS)]
    return [str(level) for level in levels if not is_null(level)]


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


def loosen(level: Level) -> Level:
    """Return what a level shares with its other spellings: by number, letter case or spaces."""
    return as_number(level.strip().casefold()) if isinstance(level, str) else level
