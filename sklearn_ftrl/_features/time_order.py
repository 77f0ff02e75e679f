"""Which date column is a table's time, and whether its rows are a panel of series."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.kinds import DATES
from sklearn_ftrl._features.kinds.far_dates import usual_range, without_far_dates
from sklearn_ftrl._features.read.schema import Table

# Rows follow a date if this share of its steps go one way. Each new series is a step back.
MIN_FORWARD_SHARE = 0.8
# A column that is to be the time has a date in this share of the rows.
MIN_DATED_SHARE = 0.5
# A panel has a row for this share of all its series and dates, and has this many dates.
MIN_FILLED_SHARE, MIN_PANEL_DATES = 0.5, 6


class Time(NamedTuple):
    """The column of a table's time, and the range of its dates that are not far."""

    position: int
    first: float
    last: float

    def attach(self, rows: Rows) -> Rows:
        moments = rows.X.numbers(self.position).values
        is_dated = (self.first <= moments) & (moments <= self.last)
        return replace(rows, times=np.where(is_dated, moments, -np.inf))


def date_columns(rows: Rows) -> dict[int, np.ndarray]:
    """Return the user's own date columns by position."""
    if not isinstance(X := rows.X, Table):
        return {}
    return {
        p: column.values for p, column in DATES.columns(X).items() if p < X.schema.width
    }


def choose_time(dates: dict[int, np.ndarray]) -> Time | None:
    """Prefer the column that the rows follow best, and else that of the latest dates."""
    merits = {}
    for position, moments in dates.items():
        dated = moments[~np.isnan(without_far_dates(moments))]
        if len(dated) >= MIN_DATED_SHARE * len(moments) and len(dated) and np.ptp(dated):
            merits[position] = (
                max(forward_share(dated), MIN_FORWARD_SHARE),
                np.median(dated),
            )
    if not merits:
        return None
    position = max(merits, key=merits.__getitem__)
    moments = without_far_dates(dates[position])
    return Time(position, *usual_range(moments))


def forward_share(values: np.ndarray) -> float:
    """Return the share of the changes that go the commoner way: 1 if the values are sorted."""
    steps = np.diff(values[~np.isnan(values)].astype(float))
    return max((steps > 0).sum(), (steps < 0).sum()) / max(np.count_nonzero(steps), 1)


def panel_orders(dates: np.ndarray, levels: np.ndarray) -> Iterator[np.ndarray]:
    """Yield orders that put the rows series by series, if they are stored by series or by date.

    ``levels`` is (n_columns, n_rows). The key of a series may be one such column, or all of them,
    or have no levels at all, if the series stand in the same order at each date.
    """
    distinct, places, sizes = np.unique(dates, return_inverse=True, return_counts=True)
    n_most = len(dates) / MIN_FILLED_SHARE / len(distinct)
    if len(distinct) < MIN_PANEL_DATES or not 1 < sizes.max() <= n_most:
        return
    share = forward_share(dates)
    if share < MIN_FORWARD_SHARE:
        return
    if share < 1:
        if (1 - share) * np.count_nonzero(np.diff(places)) < n_most:
            yield np.arange(len(dates))
        return
    by_date = np.argsort(places, kind="stable")
    ranks = np.empty(len(dates), np.intp)
    ranks[by_date] = np.arange(len(dates)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    for keys in ([ranks], *levels[:, None], *[levels][: len(levels) > 1]):
        order = np.lexsort((places, *keys))
        n_series = 1 + np.diff(np.array(keys)[:, order]).any(axis=0).sum()
        if MIN_FILLED_SHARE * sizes.max() < n_series <= n_most:
            yield order
