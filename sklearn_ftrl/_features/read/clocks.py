"""Time zones: their stored names, and moments in UTC and by the local clock, in seconds."""

import datetime as dt
from bisect import bisect_left
from contextlib import suppress
from zoneinfo import ZoneInfo

import numpy as np

from sklearn_ftrl._features.read.columns import EPOCH

HOUR, DAY, YEAR_SECONDS = 3600, 86400, 365.25 * 86400
# Changes of a zone's offset are looked for weekly in these years.
ZONE_YEARS = (1950, 2100)

# By name, since some zones cannot be hashed.
_clocks: dict[str, tuple[list[float], list[float]]] = {}


def name_zone(zone: dt.tzinfo | None) -> str:
    """Return what a schema stores of a time zone."""
    if zone is None:
        return ""
    offset = zone.utcoffset(None)
    return str(zone if offset is None else dt.timezone(offset))


def find_zone(name: str) -> dt.tzinfo | None:
    """Undo `name_zone`. Return None if this machine does not know the zone."""
    with suppress(ValueError, KeyError, OSError):
        if name.startswith("UTC"):
            return dt.datetime.strptime(name[3:] or "Z", "%z").tzinfo
        return ZoneInfo(name)
    return None


def clock_of(zone: dt.tzinfo) -> tuple[np.ndarray, np.ndarray]:
    """Return the moments at which a zone's offset changes, and the offsets around them."""
    if (name := name_zone(zone)) not in _clocks:
        _clocks[name] = _find_changes(zone)
    changes, offsets = _clocks[name]
    return np.array(changes), np.array(offsets)


def offsets_at(moments: np.ndarray, zone: dt.tzinfo) -> np.ndarray:
    """Return how far a zone's clock is ahead of UTC at some moments."""
    changes, offsets = clock_of(zone)
    return offsets[np.searchsorted(changes, moments, side="right")]


def to_utc(local: np.ndarray, zone: dt.tzinfo) -> np.ndarray:
    """Return the moments at which a zone's clock shows some times."""
    return local - offsets_at(local - offsets_at(local, zone), zone)


def _find_changes(zone: dt.tzinfo) -> tuple[list[float], list[float]]:
    """Return the moments at which a zone's offset changes, and the offsets around them."""

    def offset(seconds: int) -> float:
        moment = (EPOCH + dt.timedelta(seconds=seconds)).replace(tzinfo=dt.timezone.utc)
        return (moment.astimezone(zone).utcoffset() or dt.timedelta()).total_seconds()

    first, last = (int((year - 1970) * YEAR_SECONDS) for year in ZONE_YEARS)
    changes, offsets = [], [offset(first)]
    for week in range(first, last, 7 * DAY) if zone.utcoffset(None) is None else ():
        if offset(week + 7 * DAY) != offsets[-1]:
            seconds = range(week, week + 7 * DAY + 1)
            change = seconds[
                bisect_left(seconds, True, key=lambda at: offset(at) != offsets[-1])
            ]
            changes.append(float(change))
            offsets.append(offset(change))
    return changes, offsets
