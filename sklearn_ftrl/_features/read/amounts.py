"""Numbers as people write them: $1,234.50, (12), 1.234,5 € or 80 kg.

A column has one *reading*: its decimal mark and its unit. The value is the number as it is
written, so 12.5% is 12.5.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._features.read.casts import (
    MIN_CAST_SHARE,
    AmbiguousColumn,
    parse_number,
)
from sklearn_ftrl._features.read.columns import Level

AMOUNT = re.compile(
    r"(?P<lead>[-+−(]?)\s*(?P<before>[^\d\s.,()+−-]{1,3}(?:\.?\s+)?)?(?P<sign>[-+−(]?)\s*"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?)\s*(?P<trail>[)-]?)\s*"
    r"(?P<after>[^\d\s.,()+-][^\d()]{0,19}[23]?)?(?P<close>\)?)"
)
# The signs and brackets that may stand around the digits, and the factor that they mean.
SIGNS = {"": 1, "+": 1, "-": -1, "−": -1, "()": -1}
# By decimal mark. Groups of two digits are India's.
DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d?\d?([{other}'’\s]\d\d\d?)*[{other}'’\s]\d{{3}})(\{mark}\d+)?"
    )
    for mark, other in (".,", ",.")
}
MAX_LENGTH = 64


class Amount(NamedTuple):
    """A text taken apart. ``is_labelled`` says that letters lead it, as in "USD 5" or "Lot 5"."""

    sign: int
    digits: str
    unit: str
    is_labelled: bool

    def value(self, decimal_mark: str) -> float | None:
        if not DIGITS[decimal_mark].fullmatch(self.digits):
            return None
        whole, _, fraction = self.digits.partition(decimal_mark)
        return self.sign * float(f"0{''.join(filter(str.isdigit, whole))}.{fraction}")


def split_amount(level: Level) -> Amount | None:
    text = str(level).strip()
    if len(text) > MAX_LENGTH or not (match := AMOUNT.fullmatch(text)):
        return None
    lead, before, sign, digits, trail, after, close = match.groups("")
    if before and after:
        return None
    is_labelled = bool(before) and not _is_money(before)
    # Without a space, "A12" is a code.
    if is_labelled and not (before[0].isalpha() and before[-1].isspace()):
        return None
    if (factor := SIGNS.get(lead + sign + trail + close)) is None:
        return None
    unit = (before.strip() + after.strip()).casefold().rstrip(".")
    singular = unit.removesuffix("s") if len(unit) > 2 else unit
    return Amount(factor, digits, singular, is_labelled)


def parse_amount(level: Level, decimal_mark: str = "", unit: str = "") -> float | None:
    """Return the number that a level spells in a column's reading; the unit may be left out."""
    if not (decimal_mark and isinstance(level, str)):
        return parse_number(level)
    amount = split_amount(level)
    if amount is None or amount.unit not in ("", unit):
        return parse_number(level)
    return amount.value(decimal_mark)


def find_reading(levels: Sequence[Level], counts: np.ndarray) -> tuple[str, ...]:
    """Return the decimal mark and the unit that fit the most rows."""
    found = zip(map(split_amount, levels), counts.tolist(), strict=True)
    amounts = [(amount, count) for amount, count in found if amount and count]
    units: Counter[str] = Counter()
    for amount, count in amounts:
        units[amount.unit] += count * bool(amount.unit)
    unit = max(units, key=units.__getitem__, default="")
    # A few rows with a unit are stray text among plain numbers.
    unit = unit if units[unit] > (1 - MIN_CAST_SHARE) * sum(n for _, n in amounts) else ""
    amounts = [pair for pair in amounts if pair[0].unit in ("", unit)]
    by_point, by_comma = (
        sum(count for amount, count in amounts if DIGITS[mark].fullmatch(amount.digits))
        for mark in ".,"
    )
    if by_point != by_comma:
        return ("." if by_point > by_comma else ","), unit
    return _break_tie([amount.digits for amount, _ in amounts], unit), unit


def _break_tie(digits: list[str], unit: str) -> str:
    """Return the decimal mark of a column in which every mark has three digits after it."""
    marked = [text for text in digits if "," in text or "." in text]
    if not marked:
        return "."
    has_comma = any("," in text for text in marked)
    # Whoever writes 1.200 with three decimals would write 950 as 950.000.
    has_bare = len(marked) < len(digits)
    is_grouped = has_bare and (has_comma or any(text[-1] == "0" for text in marked))
    if not has_comma:
        return "," if is_grouped or _is_money(unit) else "."
    if is_grouped or _is_money(unit):
        return "."
    raise AmbiguousColumn(
        f"has two readings: in {marked[0]!r}, and in every other row, the comma may mark "
        "thousands or decimals. Convert it to numbers, as pandas.read_csv does with thousands= "
        "or decimal=, or list it in categorical_features."
    )


def _is_money(unit: str) -> bool:
    return any(unicodedata.category(character) == "Sc" for character in unit)
