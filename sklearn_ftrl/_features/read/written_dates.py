"""Dates as people write them. `datetime.strptime` does the parsing.

Only a date of three numbers that does not begin with a whole year can be read in several ways. So
all that a column has to settle is the *order* of those numbers.
"""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from sklearn_ftrl._features.read.casts import (
    MIN_CAST_SHARE,
    AmbiguousColumn,
    parse_date,
    parse_number,
)
from sklearn_ftrl._features.read.columns import Level

# By the shape of a date: Y stands for four digits, n for one or two, and a for a name.
FORMATS = {
    "Y n n": "%Y %m %d",
    "Y a n": "%Y %b %d",
    "n a Y": "%d %b %Y",
    "n a n": "%d %b %y",
    "a n Y": "%b %d %Y",
    "a n a Y": "%a %d %b %Y",
    "a a n Y": "%a %b %d %Y",
    "a Y": "%b %Y",
    "Y n": "%Y %m",
    "n Y": "%m %Y",
    "YY": "%Y%m%d",
}
ORDERS = {
    "day first": {"n n Y": "%d %m %Y", "n n n": "%d %m %y"},
    "month first": {"n n Y": "%m %d %Y", "n n n": "%m %d %y"},
    "year first": {"n n n": "%y %m %d"},
}
CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p")
DATE_AND_TIME = re.compile(
    r"(?P<date>[\w ,./-]{5,32}?)(?:(?:,? +(?:at )?|[T:])(?P<time>\d\d?:\d\d[\d:.]*(?: ?[AP]M)?)"
    r" ?(?P<name>Z|UTC|GMT)?(?P<offset>[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
ORDINAL, FIELD = re.compile(r"(?<=\d)(st|nd|rd|th)\b"), re.compile(r"\d+|[^\W\d]+")
# Codes such as 1234-5 have a date's shape, but not a likely year.
LIKELY_YEARS = range(1700, 2300)


def parse_moment(level: Level, order: str = "") -> dt.datetime | None:
    """Return the moment that a level spells, with its offset from UTC if it has one."""
    if (moment := parse_date(level)) or not isinstance(level, str):
        return moment
    if not (match := DATE_AND_TIME.fullmatch(" ".join(level[:80].split()))):
        return None
    if not (day := _parse_day(match["date"], order)) or not match["time"]:
        return day
    offset = match["offset"] or ("Z" if match["name"] else "")
    time = _parse_time(match["time"].replace(" ", ""), offset + "00" * (len(offset) == 3))
    return None if time is None else dt.datetime.combine(day, time)


@lru_cache(1 << 16)
def _parse_day(text: str, order: str) -> dt.datetime | None:
    if "." in text and parse_number(text) is not None:
        return None
    fields = [f if f.isdigit() else f[:3] for f in FIELD.findall(ORDINAL.sub("", text))]
    sizes = {1: "n", 2: "n", 4: "Y", 8: "YY"}
    shape = " ".join(sizes.get(len(f), "?") if f.isdigit() else "a" for f in fields)
    with suppress(KeyError, ValueError):
        pattern = FORMATS.get(shape) or ORDERS[order][shape]
        return dt.datetime.strptime(" ".join(fields), pattern)
    return None


@lru_cache(1 << 17)
def _parse_time(text: str, offset: str) -> dt.time | None:
    for clock in CLOCKS:
        has_shape = clock.count(":") == text.count(":") and ("." in clock) == ("." in text)
        if has_shape and ("%p" in clock) == text[-1].isalpha():
            with suppress(ValueError):
                return dt.datetime.strptime(
                    text + offset, clock + "%z" * bool(offset)
                ).timetz()
    return None


def may_be_date(level: Level) -> bool:
    """Return whether a level spells a likely date in any order."""
    moments = (parse_moment(level, order) for order in ORDERS)
    return any(
        moment and (moment.year in LIKELY_YEARS or moment.year == dt.MAXYEAR)
        for moment in moments
    ) or bool(parse_date(level))


def find_order(levels: Sequence[Level], counts: np.ndarray) -> str:
    """Return the one order that fits the levels which need any, or "" if none does."""
    open_codes = [
        code
        for code, level in enumerate(levels)
        if counts[code] and not parse_moment(level)
    ]
    texts, counts = [levels[code] for code in open_codes], counts[open_codes]
    moments = {order: [parse_moment(text, order) for text in texts] for order in ORDERS}
    fits = {order: np.array(list(map(bool, moments[order])), bool) for order in ORDERS}
    best, *others = sorted(ORDERS, key=lambda order: -counts[fits[order]].sum())
    if not fits[best].any():
        return ""
    for rival in others:
        # 28/01/23 could be the 23rd of January 2028, but then the years would run from 1 to 31.
        if rival == "year first" and _span(moments[rival]) >= _span(moments[best]):
            continue
        if (fits[rival] == fits[best]).all():
            _refuse_both(texts, moments, best, rival)
        n_rival_only = counts[fits[rival] & ~fits[best]].sum()
        if (
            n_rival_only > (1 - MIN_CAST_SHARE) ** 2 * counts.sum()
            and rival != "year first"
        ):
            first, second = (
                texts[(fits[a] & ~fits[b]).argmax()]
                for a, b in ((best, rival), (rival, best))
            )
            raise AmbiguousColumn(
                f"mixes dates with the {best}, such as {first!r}, and with the {rival}, such as "
                f"{second!r}. Write them all in one way, or list it in categorical_features."
            )
    return best


def _span(moments: list[dt.datetime | None]) -> int:
    years = [moment.year for moment in moments if moment]
    return max(years, default=0) - min(years, default=0)


def _refuse_both(
    texts: list[Level],
    moments: dict[str, list[dt.datetime | None]],
    first: str,
    second: str,
) -> None:
    read = [
        row for row in zip(texts, moments[first], moments[second], strict=True) if row[1]
    ]
    text, one, other = next((row for row in read if row[1] != row[2]), read[0])
    example = ORDERS[first].get("n n Y", ORDERS[first]["n n n"]).replace(" ", "/")
    raise AmbiguousColumn(
        f"has two readings that fit every row: {text!r} is {one:%Y-%m-%d} with the {first}, and "
        f"{other:%Y-%m-%d} with the {second}. Convert it, as pandas.to_datetime(column, "
        f"format={example!r}) does, or list it in categorical_features."
    )
