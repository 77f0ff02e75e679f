"""The parts of a date, by its column's local clock."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._features.blocks import Block, ColumnNames, GraphColumns, one_per_row
from sklearn_ftrl._features.read.clocks import DAY, HOUR, clock_of
from sklearn_ftrl._features.vocabulary import CodedTable

# Each part's lowest value and its number of values.
PARTS = {
    "hour": (0, 24),
    "weekday": (0, 7),
    "day": (1, 31),
    "month": (1, 12),
    "day_of_year": (1, 366),
    # Indicators of hour and weekday only add up, so a linear model gets their pairs too.
    "hour_of_week": (0, 168),
}
# The calendar repeats after this many days. Adding some such cycles keeps all numbers positive.
CYCLE_DAYS, N_ADDED_CYCLES, MAX_SECONDS = 146_097, 1000, 1e13


def calendar_parts(local_seconds: Any) -> dict[str, Any]:
    """Return the `PARTS` of whole seconds, given as an array or as a tensor of an ONNX graph."""
    seconds = local_seconds + N_ADDED_CYCLES * CYCLE_DAYS * DAY
    days, hour = seconds // DAY, seconds % DAY // HOUR
    # Years are counted from March, so that a leap day is the last of its year.
    day = (days + 719_468) % CYCLE_DAYS
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day = day - (year * 365 + year // 4 - year // 100)
    month = (day * 5 + 2) // 153
    # Each term is 1 if its divisor divides the year.
    is_leap = (year + 3) % 4 // 3 - (year + 99) % 100 // 99 + (year + 399) % 400 // 399
    return {
        "hour": hour,
        "weekday": (days + 3) % 7,
        "day": day - (month * 153 + 2) // 5 + 1,
        "month": (month + 2) % 12 + 1,
        "day_of_year": day + is_leap + 60 - month // 10 * (is_leap + 365),
        "hour_of_week": (days + 3) % 7 * 24 + hour,
    }


@dataclass(frozen=True, eq=False)
class Calendar(Block):
    """Some `PARTS` of a datetime column, as numbers or as an indicator for each value.

    The clock is ``offsets[i]`` seconds ahead of UTC until ``changes[i]``, so a stored model
    needs no database of time zones.
    """

    columns: tuple[int, ...]
    parts: tuple[str, ...]
    changes: np.ndarray
    offsets: np.ndarray
    is_one_hot: bool = False

    passes_gaps = True

    def __post_init__(self) -> None:
        if not (
            len(self.columns) == 1
            and set(self.parts) <= set(PARTS)
            and self.changes.dtype == self.offsets.dtype == np.float64
            and (*self.changes.shape, *self.offsets.shape)
            == (self.changes.size, self.changes.size + 1)
            and (abs(self.offsets) < DAY).all()
        ):
            raise ValueError("A calendar needs one column, known parts and a sound clock.")

    @classmethod
    def of_zone(
        cls, column: int, zone: dt.tzinfo | None, *, is_one_hot: bool
    ) -> "Calendar":
        """Return a calendar that has the clock of a zone, and no parts yet."""
        return cls((column,), (), *clock_of(zone or dt.timezone.utc), is_one_hot)

    @property
    def width(self) -> int:
        return sum(PARTS[part][1] if self.is_one_hot else 1 for part in self.parts)

    def local_seconds(self, seconds: np.ndarray) -> np.ndarray:
        """Return whole seconds by the local clock; a missing value becomes 1970."""
        seconds = np.clip(np.nan_to_num(seconds), -MAX_SECONDS, MAX_SECONDS)
        offsets = self.offsets[np.searchsorted(self.changes, seconds, side="right")]
        return np.floor(seconds + offsets).astype(np.int64)

    def transform(self, rows: CodedTable) -> Any:
        seconds = rows.table.numbers(self.columns[0]).values
        parts, is_missing = calendar_parts(self.local_seconds(seconds)), np.isnan(seconds)
        if not self.is_one_hot:
            return np.where(is_missing, np.nan, [parts[part] for part in self.parts]).T
        indicators = []
        for part in self.parts:
            lowest, size = PARTS[part]
            places = np.where(is_missing, -1, parts[part] - lowest)
            indicators.append(one_per_row(places, size))
        return sp.hstack(indicators, "csr")

    def feature_name(self, index: int, names: ColumnNames) -> str:
        name = names.column(self.columns[0])
        if not self.is_one_hot:
            return f"{self.parts[index]}({name})"
        values = [
            (part, PARTS[part][0] + at)
            for part in self.parts
            for at in range(PARTS[part][1])
        ]
        return f"{values[index][0]}({name}) = {values[index][1]}"

    def to_graph(self, inputs: GraphColumns) -> str:
        graph, given = inputs.graph, inputs.numbers(self.columns)
        is_missing = graph.add("IsNaN", given)
        seconds = graph.add("Where", is_missing, np.zeros(1), given)
        seconds = graph.add("Min", graph.add("Max", seconds, -MAX_SECONDS), MAX_SECONDS)
        has_passed = graph.add("LessOrEqual", np.append(-np.inf, self.changes), seconds)
        steps = np.diff(self.offsets, prepend=0)[:, None]
        offsets = graph.add("MatMul", graph.cast(has_passed, np.float64), steps)
        local = graph.cast(graph.add("Floor", graph.add("Sum", seconds, offsets)), np.int64)
        parts, features = calendar_parts(graph.tensor(local)), []
        for part in self.parts:
            values = parts[part].name
            if self.is_one_hot:
                values = graph.add(
                    "Equal", values, PARTS[part][0] + np.arange(PARTS[part][1])
                )
            features.append(graph.cast(values, np.float64))
        otherwise = np.array([0.0 if self.is_one_hot else np.nan])
        return str(graph.add("Where", is_missing, otherwise, graph.join(features)))
