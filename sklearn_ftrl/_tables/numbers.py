"""Numeric columns for the families that need them scaled and without gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.names import Names
from sklearn_ftrl._tables.blocks import Block, ColumnNames, NumberBlock, OnnxColumns
from sklearn_ftrl._tables.columns import ColumnError
from sklearn_ftrl._tables.frames import naming_column
from sklearn_ftrl._tables.vocabulary import CodedTable

YEAR_SECONDS = 365.25 * 86400
LARGEST = np.finfo(np.float64).max
INFINITE = "holds infinity or values too large to square. Replace them, or use the trees."


class NumberRange(NamedTuple):
    """A column's weighted mean and variance, and its extremes, apart from its gaps."""

    weight: float = 0.0
    mean: float = 0.0
    variance: float = 0.0
    low: float = LARGEST
    high: float = -LARGEST
    has_gaps: bool = True

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None) -> "NumberRange":
        is_present = ~np.isnan(values)
        if not is_present.any():
            return cls()
        values = values[is_present].astype(np.float64)
        weights = np.ones(len(values)) if weights is None else weights[is_present]
        with np.errstate(over="ignore", invalid="ignore"):
            mean = np.average(values, weights=weights)
            variance = np.average((values - mean) ** 2, weights=weights)
        if not np.isfinite(variance):
            raise ColumnError(INFINITE)
        return cls(
            weights.sum(), mean, variance, values.min(), values.max(), not is_present.all()
        )

    def merge(self, other: "NumberRange") -> "NumberRange":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1)
        return NumberRange(
            weight,
            self.mean + share * gap,
            (1 - share) * (self.variance + share * gap * gap) + share * other.variance,
            min(self.low, other.low),
            max(self.high, other.high),
            self.has_gaps or other.has_gaps,
        )


@dataclass(frozen=True, eq=False)
class ScaledNumbers(Block):
    """``(clip(x, lows, highs) - centres) / scales``, then a flag for each ``flagged`` column.

    A missing value is 0, the mean.
    """

    columns: tuple[int, ...]
    flagged: tuple[int, ...]
    centres: np.ndarray
    scales: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    def __post_init__(self) -> None:
        arrays = self.centres, self.scales, self.lows, self.highs
        if not (
            all(a.shape == (len(self.columns),) and a.dtype == np.float64 for a in arrays)
            and (self.scales > 0).all()
            and set(self.flagged) <= set(self.columns)
        ):
            raise ValueError(
                "Scaled numbers need a centre, scale and range for each column."
            )

    @classmethod
    def fit(
        cls,
        ranges: dict[int, NumberRange],
        is_date: np.ndarray,
        *,
        is_stream: bool,
        holds_dates: bool,
    ) -> "ScaledNumbers":
        """With ``holds_dates``, dates stay within the fitted range: networks extrapolate badly."""
        _, means, variances, lows, highs, has_gaps = np.array(list(ranges.values())).T
        is_date = is_date[list(ranges)]
        scales = np.where(lows < highs, np.sqrt(variances), np.maximum(abs(means), 1))
        if is_stream:  # Its first batch may span only a moment of what is to come.
            scales = np.where(is_date, YEAR_SECONDS, np.maximum(scales, abs(means) / 100))
        # Rounded, so that neither the order of the rows nor their batching reaches the features.
        exponents = np.frexp(np.maximum(scales, 1e-300))[1] - 20
        centres, scales = np.ldexp(
            np.rint(np.ldexp([means, np.maximum(scales, 1e-300)], -exponents)), exponents
        )
        is_held = is_date & holds_dates & (lows <= highs)
        return cls(
            tuple(ranges), tuple(np.array(list(ranges))[has_gaps > 0].tolist()), centres, scales,
            np.where(is_held, lows, -LARGEST), np.where(is_held, highs, LARGEST),
        )  # fmt: skip

    @property
    def width(self) -> int:
        return len(self.columns) + len(self.flagged)

    @property
    def sources(self) -> np.ndarray:
        return np.repeat(self.columns + self.flagged, 2).reshape(-1, 2)

    def transform(self, rows: CodedTable) -> np.ndarray:
        values = NumberBlock(self.columns).transform(rows)
        refuse_infinity(values, rows.table.names, self.columns)
        is_missing = np.isnan(values)
        scaled = (np.clip(values, self.lows, self.highs) - self.centres) / self.scales
        return np.hstack(
            [np.where(is_missing, 0.0, scaled), is_missing[:, self._flagged_places]]
        )

    @property
    def _flagged_places(self) -> np.ndarray:
        return np.flatnonzero(np.isin(self.columns, self.flagged))

    def in_column_units(
        self, weights: np.ndarray, biases: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fold the scaling into (n_features, n_units) weights that begin with this block's."""
        weights, n = weights.copy(), len(self.columns)
        weights[:n] /= self.scales[:, None]
        return weights, biases - self.centres @ weights[:n]

    def feature_name(self, index: int, names: ColumnNames) -> str:
        name = names.column((self.columns + self.flagged)[index])
        return name if index < len(self.columns) else f"{name} is missing"

    def to_onnx(self, inputs: OnnxColumns) -> str:
        graph, values = inputs.graph, inputs.numbers(self.columns)
        is_missing = graph.add("IsNaN", values)
        held = graph.add("Min", graph.add("Max", values, self.lows), self.highs)
        scaled = graph.add("Div", graph.add("Sum", held, -self.centres), self.scales)
        parts = [graph.add("Where", is_missing, np.zeros(1), scaled)]
        if self.flagged:
            flags = graph.add("Gather", is_missing, self._flagged_places, axis=1)
            parts.append(graph.cast(flags, np.float64))
        return str(graph.join(parts))


def refuse_infinity(values: np.ndarray, names: Names, columns: Sequence[int]) -> None:
    """Name the first of a matrix's columns that holds infinity."""
    if (is_infinite := np.isinf(values).any(axis=0)).any():
        with naming_column(names, columns[int(is_infinite.argmax())]):
            raise ColumnError(INFINITE)
