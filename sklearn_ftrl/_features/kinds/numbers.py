"""Columns of numbers. Trees read them as they are; other families, scaled and without gaps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.names import Names
from sklearn_ftrl._features.blocks import Block, ColumnNames, GraphColumns, NumberBlock
from sklearn_ftrl._features.kinds.far_dates import usual_range
from sklearn_ftrl._features.kinds.kind import ColumnKind, FittedBlock, Hints
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.read.amounts import find_reading, parse_amount, split_amount
from sklearn_ftrl._features.read.casts import (
    MAX_FEW_LEVELS,
    Cast,
    parse_number,
    probe_levels,
)
from sklearn_ftrl._features.read.clocks import YEAR_SECONDS
from sklearn_ftrl._features.read.columns import (
    Categories,
    Column,
    ColumnError,
    Kind,
    Numbers,
)
from sklearn_ftrl._features.read.frames import name_column, naming_column
from sklearn_ftrl._features.read.schema import Detected, Schema
from sklearn_ftrl._features.scaler import Scaler
from sklearn_ftrl._features.summary import Batch, Training
from sklearn_ftrl._features.vocabulary import CodedTable

# Codes such as "250.01" repeat, where measurements are distinct in over this share of the rows.
MIN_DISTINCT_SHARE = 0.05
# Nobody writes a quantity with leading zeros.
PADDED = re.compile(r"0\d")
LARGEST = np.finfo(np.float64).max
INFINITE = "holds infinity or values too large to square. Replace them, or use the trees."


class NumberKind(ColumnKind):
    """Takes numbers, durations and strings that spell quantities. It also scales dates."""

    name = "number"

    def detect(self, column: Any, hints: Hints) -> Detected | None:
        if isinstance(column, Numbers):
            return Detected(column.kind)
        if not (hints.must_parse or _may_be_amounts(column)):
            return None
        reading = find_reading(column.levels, column.count_rows())
        cast = _cast(column, reading)
        if not cast.fits(must_parse=hints.must_parse):
            return None
        is_quantity = hints.must_parse or _is_measured(column)
        if hints.is_untyped and not (
            reading[1] or any(map(PADDED.match, probe_levels(column)))
        ):
            is_quantity = True
        # Digits alone are as often ids or codes as quantities, so the target decides.
        if is_quantity or (
            hints.outcomes
            and len(column.levels) > MAX_FEW_LEVELS
            and hints.outcomes().follow(cast.values[column.codes])
        ):
            return Detected(Kind.NUMBERS, reading=reading)
        return None

    def accepts(self, schema: Schema, position: int) -> bool:
        return not schema.is_categorical[position]

    def conform(self, schema: Schema, position: int, column: Any) -> tuple[Column, str]:
        if isinstance(column, Numbers):
            return column, ""
        reading = schema.column(position).reading
        cast, unit = _cast(column, reading), "".join(reading[1:])
        warning = cast.warning(f"numbers in {unit!r}" if unit else "numbers")
        return Numbers(cast.values[column.codes], Kind.NUMBERS), warning

    def summarise(self, batch: Batch, options: EncodingOptions) -> dict[Any, Any]:
        table, ranges = batch.table, []
        positions = np.flatnonzero(~table.schema.is_categorical)
        if options.for_trees or not len(positions):
            return {}
        if table.sparse is not None:
            whole = NumberRange.of_sparse(table.sparse, batch.weights)
            _refuse_columns(~np.isfinite(whole.variance), table.names, positions)
            return {"ranges": whole}
        for position, column in self.columns(table).items():
            with naming_column(table.names, position):
                ranges.append(NumberRange.of(column.values, batch.weights))
        dates = positions[table.schema.kinds[positions] == Kind.DATETIMES].tolist()
        drawn = {p: batch.draw(p, lambda column: column.values) for p in dates}
        return {"ranges": NumberRange(*np.array(ranges).T), **drawn}

    def fit(self, training: Training) -> list[FittedBlock]:
        if not (drawn := dict(self.summaries(training))):
            return []
        summary, ranges = training.summary, np.array(drawn.pop("ranges"), np.float64)
        columns = np.flatnonzero(~summary.schema.is_categorical)
        ends = np.tile([[-np.inf], [np.inf]], len(columns)) if drawn else None
        for position, rows in drawn.items():
            pieces, _, weights, _ = rows.join()
            moments, place = np.concatenate(pieces), columns.searchsorted(position)
            first, last = ends[:, place] = usual_range(moments)  # type: ignore[index]
            if (is_far := (moments < first) | (moments > last)).any():
                ranges[:, place] = NumberRange.of(
                    np.where(is_far, np.nan, moments), weights
                )
        block = fit_scaling(
            summary.schema,
            training.options,
            NumberRange(*ranges),
            may_be_sparse=summary.may_be_sparse,
        )
        return [FittedBlock(replace(block, ends=ends))]


def _cast(column: Categories, reading: tuple[str, ...]) -> Cast:
    return Cast.of(column, [parse_amount(level, *reading) for level in column.levels])


def _may_be_amounts(column: Categories) -> bool:
    """A few levels stay levels whatever they say, unless they are plain numbers."""
    if column.declared is not None:
        return False
    probed, is_few = probe_levels(column), len(column.levels) <= MAX_FEW_LEVELS
    n_amounts = sum(
        parse_number(text) is not None or not (is_few or split_amount(text) is None)
        for text in probed
    )
    return 2 * n_amounts > len(probed)


def _is_measured(column: Categories) -> bool:
    """Return whether the levels have a unit, or have marks and seldom repeat."""
    probed = probe_levels(column)
    amounts = [amount for amount in map(split_amount, probed) if amount]
    if 2 * sum(bool(a.unit) and not a.is_labelled for a in amounts) > len(probed):
        return True
    has_marks = any("." in text or "," in text for text in probed)
    return has_marks and len(column.levels) > MIN_DISTINCT_SHARE * len(column.codes)


class NumberRange(NamedTuple):
    """A column's weighted mean and variance, and its extremes, apart from its gaps.

    Each field is a number, or an array with one for each column.
    """

    weight: Any = 0.0
    mean: Any = 0.0
    variance: Any = 0.0
    low: Any = LARGEST
    high: Any = -LARGEST
    has_gaps: Any = True
    nonzero_weight: Any = 0.0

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
        extremes, has_gaps = (values.min(), values.max()), not is_present.all()
        nonzero_weight = np.einsum("i,i", weights, values != 0)
        return cls(weights.sum(), mean, variance, *extremes, has_gaps, nonzero_weight)

    @classmethod
    def of_sparse(cls, X: sp.csr_matrix, weights: np.ndarray | None) -> "NumberRange":
        """Do as `of` does for each column, in time that goes by the stored entries."""
        n_rows, n_columns = X.shape
        weights = np.ones(n_rows) if weights is None else weights
        entry_weights, is_gap = np.repeat(weights, np.diff(X.indptr)), np.isnan(X.data)
        values = np.where(is_gap, 0.0, X.data.astype(np.float64))
        nonzero_weights = entry_weights * (values != 0)

        def total(terms: np.ndarray) -> np.ndarray:
            return np.bincount(X.indices, terms, n_columns)

        n_gaps, nonzero_weight = total(is_gap), total(nonzero_weights)
        has_zeros = total(values != 0) + n_gaps < n_rows
        zero_weight = has_zeros * (
            weights.sum() - total(entry_weights * is_gap) - nonzero_weight
        )
        weight = nonzero_weight + zero_weight
        with np.errstate(over="ignore", invalid="ignore"):
            mean = total(entry_weights * values) / np.where(weight, weight, 1)
            squares = total(nonzero_weights * (values - mean[X.indices]) ** 2)
            variance = (squares + zero_weight * mean**2) / np.where(weight, weight, 1)
        low, high = np.where(has_zeros, 0, LARGEST), np.where(has_zeros, 0, -LARGEST)
        np.fmin.at(low, X.indices, X.data)
        np.fmax.at(high, X.indices, X.data)
        return cls(weight, mean, variance, low, high, n_gaps > 0, nonzero_weight)

    def merge(self, other: "NumberRange") -> "NumberRange":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / np.where(weight, weight, 1)
        return NumberRange(
            weight,
            self.mean + share * gap,
            (1 - share) * (self.variance + share * gap * gap) + share * other.variance,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            np.logical_or(self.has_gaps, other.has_gaps),
            self.nonzero_weight + other.nonzero_weight,
        )


def fit_scaling(
    schema: Schema, options: EncodingOptions, ranges: NumberRange, *, may_be_sparse: bool
) -> "ScaledNumbers":
    columns = np.flatnonzero(~schema.is_categorical)
    weights, means, variances, lows, highs, has_gaps, nonzero_weights = ranges
    is_date = schema.kinds[columns] == Kind.DATETIMES
    scales = np.where(lows < highs, np.sqrt(variances), np.maximum(abs(means), 1))
    if options.is_stream:  # Its first batch may span only a moment of what is to come.
        scales = np.where(
            is_date,
            np.maximum(np.sqrt(variances), YEAR_SECONDS),
            np.maximum(scales, abs(means) / 100),
        )
    if may_be_sparse:
        # Centring would fill a column of mostly zeros, and scaling up would magnify rare entries.
        is_rare = (2 * nonzero_weights <= weights) & ~is_date
        rarity = weights / np.where(nonzero_weights, nonzero_weights, 1)
        sizes = np.hypot(means, np.sqrt(variances)) * np.sqrt(rarity)
        means = np.where(is_rare, 0, means)
        scales = np.where(is_rare, np.maximum(sizes, 1), scales)
    # Rounded, so that neither the order of the rows nor their batching reaches the features.
    scales = np.maximum(scales, 1e-300)
    exponents = np.frexp(scales)[1] - 20
    centres, scales = np.ldexp(np.rint(np.ldexp([means, scales], -exponents)), exponents)
    # For a network, dates stay within the fitted range: it would extrapolate badly.
    is_held = is_date & (not options.is_sparse) & (lows <= highs)
    return ScaledNumbers(
        tuple(columns.tolist()),
        tuple(columns[has_gaps > 0].tolist()),
        centres,
        scales,
        np.where(is_held, lows, -LARGEST),
        np.where(is_held, highs, LARGEST),
    )


@dataclass(frozen=True, eq=False)
class ScaledNumbers(Block):
    """``(clip(x, lows, highs) - centres) / scales``, then a flag for each ``flagged`` column.

    A missing value is 0, the centre. So is a value outside its column's ``ends``, (2, n_columns).
    """

    columns: tuple[int, ...]
    flagged: tuple[int, ...]
    centres: np.ndarray
    scales: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    ends: np.ndarray | None = None

    stored_in = "scaled_numbers"

    def __post_init__(self) -> None:
        arrays = self.centres, self.scales, self.lows, self.highs
        if not (
            all(a.shape == (len(self.columns),) and a.dtype == np.float64 for a in arrays)
            and (self.scales > 0).all()
            and (self.ends is None or self.ends.shape == (2, len(self.columns)))
            and set(self.flagged) <= set(self.columns)
        ):
            raise ValueError(
                "Scaled numbers need a centre, scale and range for each column."
            )

    @property
    def width(self) -> int:
        return len(self.columns) + len(self.flagged)

    @property
    def sources(self) -> np.ndarray:
        return np.repeat(self.columns + self.flagged, 2).reshape(-1, 2)

    def transform(self, rows: CodedTable) -> Any:
        if rows.table.sparse is not None:
            return self._transform_sparse(rows.table.sparse, rows.table.names)
        values = NumberBlock(self.columns).transform(rows)
        refuse_infinity(values, rows.table.names, self.columns)
        is_missing = np.isnan(values)
        if self.ends is not None:
            is_missing |= (values < self.ends[0]) | (values > self.ends[1])
        scaled = self.scaler.transform(np.clip(values, self.lows, self.highs))
        return np.hstack(
            [np.where(is_missing, 0.0, scaled), is_missing[:, self._flagged_places]]
        )

    def _transform_sparse(self, X: sp.csr_matrix, names: Names) -> sp.csr_matrix:
        """Give the same bits as for dense rows, and fill only the columns that are centred."""
        if np.isinf(X.data).any():
            _refuse_columns(
                np.bincount(X.indices, np.isinf(X.data)) > 0, names, self.columns
            )
        held = np.clip(X.data, self.lows[X.indices], self.highs[X.indices])
        centres = sp.csr_matrix(np.ones((X.shape[0], 1))) @ sp.csr_matrix(self.centres)
        scaled = (
            sp.csr_matrix((held, X.indices, X.indptr), X.shape) - centres.sorted_indices()
        )
        is_missing = np.isnan(scaled.data)
        flags = sp.csr_matrix((1.0 * is_missing, scaled.indices, scaled.indptr), X.shape)
        scaled.data = np.where(is_missing, 0.0, scaled.data / self.scales[scaled.indices])
        features = sp.hstack([scaled, flags[:, self._flagged_places]], "csr")
        features.eliminate_zeros()
        return features

    @cached_property
    def _flagged_places(self) -> np.ndarray:
        return np.flatnonzero(np.isin(self.columns, self.flagged))

    @cached_property
    def scaler(self) -> Scaler:
        """What is done to the block's first features, one for each column."""
        n_columns = len(self.columns)
        return Scaler(n_columns, np.arange(n_columns), self.centres, self.scales)

    def feature_name(self, index: int, names: ColumnNames) -> str:
        if index < len(self.columns):
            return names.column(self.columns[index])
        return f"{names.column(self.flagged[index - len(self.columns)])} is missing"

    def to_graph(self, inputs: GraphColumns) -> str:
        graph, values = inputs.graph, inputs.numbers(self.columns)
        is_missing = graph.add("IsNaN", values)
        for beyond, end in zip(
            ("Less", "Greater"), () if self.ends is None else self.ends, strict=False
        ):
            is_missing = graph.add("Or", is_missing, graph.add(beyond, values, end))
        held = graph.add("Min", graph.add("Max", values, self.lows), self.highs)
        scaled = graph.add("Div", graph.add("Sum", held, -self.centres), self.scales)
        parts = [graph.add("Where", is_missing, np.zeros(1), scaled)]
        if self.flagged:
            flags = graph.add("Gather", is_missing, self._flagged_places, axis=1)
            parts.append(graph.cast(flags, np.float64))
        return str(graph.join(parts))


def refuse_infinity(values: np.ndarray, names: Names, columns: Sequence[int]) -> None:
    """Name the first of a matrix's columns that holds infinity."""
    _refuse_columns(np.isinf(values).any(axis=0), names, columns)


def _refuse_columns(is_infinite: np.ndarray, names: Names, columns: Any) -> None:
    if is_infinite.any():
        raise ValueError(
            f"{name_column(names, int(columns[is_infinite.argmax()]))} {INFINITE}"
        )
