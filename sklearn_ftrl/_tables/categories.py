"""Statistics of a category column, or of a pair of them: mergeable sums and lookups.

A *key* numbers a level, or a pair of levels. Its features are how often it occurs and,
per target, its smoothed mean less the overall mean:

    Σ w·(y − mean) / (Σ w + SMOOTHING · average weight)

Training rows take all of these sums, and the overall mean, from the other folds. A key
that occurs nowhere else thus scores exactly 0 in every fold, as an unseen key does
later, and no trace of a fold's own labels is left for the trees to find.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sklearn_ftrl._kernels import folds as kernel
from sklearn_ftrl._tables.blocks import Block, ColumnNames, OnnxColumns
from sklearn_ftrl._tables.columns import compact
from sklearn_ftrl._tables.vocabulary import CodedTable

N_FOLDS = int(kernel.N_FOLDS)
# The number of average rows, all at the overall mean, that are added to every key.
SMOOTHING = 5.0
# A training row is part of its key's count, so a new row adds itself too. From this count
# on it does not: there the count serves the trees as the name of the level.
RARE_COUNT = 10
# Folds agree about the keys if chance would give that only beyond this many standard deviations.
PAIR_DEVIATIONS = 4


def hash_positions(seed: int, positions: np.ndarray) -> np.ndarray:
    """Return 32 random bits for each row, from the seed and its position alone (SplitMix64)."""
    state = positions.astype(np.uint64) + np.uint64(1)
    state = state * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return (state >> np.uint64(32)).astype(np.intp)


def assign_folds(
    seed: int, row_offset: int, n_rows: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Return each row's fold, which is that of its group's first row if there are groups."""
    positions = np.arange(row_offset, row_offset + n_rows) if groups is None else groups
    return hash_positions(seed, positions) % N_FOLDS


@dataclass(frozen=True, eq=False)
class Keys:
    """The keys of a batch: the distinct ones in order, and each row's place among them."""

    distinct: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, codes: list[np.ndarray], sizes: list[int]) -> "Keys":
        """Combine one or two columns of codes, each in ``range(size)``."""
        return cls(*compact(_join_codes(codes, sizes), math.prod(sizes)))


def _join_codes(codes: list[np.ndarray], sizes: list[int]) -> np.ndarray:
    keys = codes[0].astype(np.int64)
    return keys if len(codes) == 1 else keys * sizes[1] + codes[1]


def _find_keys(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return each key's position among some sorted ones, or else their number."""
    positions = known.searchsorted(keys)
    positions[known.take(positions, mode="clip") != keys] = len(known)
    return positions


@dataclass(frozen=True, eq=False)
class Lookup(Block):
    """The features of one column or pair, as a table with a row per key.

    Attributes
    ----------
    columns : tuple of one or two column positions
    keys : int64 (n_keys,), rising
    values : float32 (n_keys + 1, n_features)
        The last row serves every other key.
    is_rank
        Whether its one feature is the place of a level in their order.
    has_count
        Whether target statistics come after a count.
    is_grouping
        Whether each feature only ranks the levels for the splits of an imported model.
    """

    columns: tuple[int, ...]
    keys: np.ndarray
    values: np.ndarray
    is_rank: bool = False
    has_count: bool = True
    is_grouping: bool = False

    def __post_init__(self) -> None:
        if len(self.columns) not in (1, 2) or self.keys.ndim != 1:
            raise ValueError("A lookup needs one or two columns and a list of keys.")
        if (self.keys[1:] <= self.keys[:-1]).any():
            raise ValueError("A lookup's keys must rise.")
        if (self.keys.dtype, self.values.dtype) != (np.int64, np.float32):
            raise ValueError(
                "A lookup has the wrong dtype: it needs int64 keys and float32 values."
            )
        if (
            self.values.ndim != 2
            or not self.width
            or len(self.values) != len(self.keys) + 1
        ):
            raise ValueError("A lookup needs a row of values per key, and one more.")

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def is_indicators(self) -> bool:
        """Of a column's other features, only a rank can be missing for an unseen level."""
        return not self.is_rank and bool(np.isnan(self.values[-1, 0]))

    @property
    def direction(self) -> int:
        if self.is_indicators and len(self.keys) <= 2:
            return -1 if self.values[0, 0] > self.values[-2:, 0][0] else 1
        return int(self.is_rank)

    def transform(self, rows: CodedTable) -> np.ndarray:
        if not len(self.keys):
            return self.values.repeat(rows.table.n_rows, axis=0)
        codes, sizes = rows.keys(self.columns)
        if math.prod(sizes) > rows.table.n_rows:
            return self.values.take(
                _find_keys(_join_codes(codes, sizes), self.keys), axis=0
            )
        by_key = self.values.take(
            _find_keys(np.arange(math.prod(sizes)), self.keys), axis=0
        )
        return by_key.take(_join_codes(codes, sizes), axis=0)

    def emptied(self) -> "Lookup":
        is_small = self.is_rank or self.is_indicators
        return (
            self
            if is_small
            else replace(self, keys=self.keys[:0].copy(), values=self.values[-1:].copy())
        )

    def without_count(self) -> "Lookup":
        return replace(self, values=self.values[:, 1:].copy(), has_count=False)

    def feature_name(self, index: int, names: ColumnNames) -> str:
        name = " × ".join(map(names.column, self.columns))
        if self.is_rank:
            return f"rank({name})"
        if self.is_grouping:
            return f"grouping_{index}({name})"
        if self.is_indicators:
            codes = self.keys[self.values[:-1, index] == 1]
            return f"{name} = {names.levels(self.columns[0], codes)}"
        if index < self.has_count:
            return f"count({name})"
        is_alone = self.width == 1 + self.has_count
        return f"effect({name})" if is_alone else f"effect_{index - self.has_count}({name})"

    def to_onnx(self, inputs: OnnxColumns) -> str:
        graph, n_keys = inputs.graph, len(self.keys)
        # LabelEncoder needs at least one key, so add -1, which no row has.
        known = [*self.keys.tolist(), -1]
        rows = graph.translate(inputs.keys(self.columns), known, range(n_keys + 1), n_keys)
        return str(graph.cast(graph.add("Gather", self.values, rows), np.float64))


def one_hot(column: int, n_levels: int, *, marks_first: bool = False) -> Lookup:
    """Return indicators of the levels; a missing or unseen level is NaN in all.

    One indicator tells two levels apart: the second's, unless ``marks_first``.
    """
    width = n_levels if n_levels > 2 else 1
    values = np.eye(
        n_levels + 1, width, 0 if marks_first else width - n_levels, dtype=np.float32
    )
    values[-1] = np.nan
    return Lookup((column,), np.arange(n_levels, dtype=np.int64), values)


def rank_lookup(column: int, ranks: np.ndarray, otherwise: float) -> Lookup:
    """Return a rank for each code, and ``otherwise`` for a missing or undeclared level."""
    values = np.append(ranks, otherwise).astype(np.float32)[:, None]
    return Lookup((column,), np.arange(len(ranks), dtype=np.int64), values, is_rank=True)


@dataclass(frozen=True, eq=False)
class Sums:
    """What the rows seen so far say about each key.

    Attributes
    ----------
    keys : int64 (n_keys,), rising
    counts : int64 (n_keys,)
        Rows of positive weight. Their weights would do harm here: with class weights
        among them, they would reveal a row's own label.
    totals : (1 + n_statistics, N_FOLDS, n_keys)
        Σ w, then Σ w·y for each statistic.
    """

    keys: np.ndarray
    counts: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, keys: Keys, folds: np.ndarray, terms: np.ndarray) -> "Sums":
        """Add up a batch's ``terms``, (1 + n_statistics, n_rows): w, then each w·y."""
        return cls(
            keys.distinct,
            *kernel.sum_by_fold(keys.places, len(keys.distinct), folds, terms),
        )

    def merge(self, other: "Sums") -> "Sums":
        """Return the sums of both sets of rows."""
        keys = np.union1d(self.keys, other.keys)
        counts = np.zeros(len(keys), np.int64)
        totals = np.zeros((*self.totals.shape[:2], len(keys)))
        for part in (self, other):
            positions = np.searchsorted(keys, part.keys)
            counts[positions] += part.counts
            totals[..., positions] += part.totals
        return Sums(keys, counts, totals)

    @cached_property
    def _fold_totals(self) -> np.ndarray:
        return self.totals.sum(axis=2, keepdims=True)

    @cached_property
    def _smoothing_weight(self) -> float:
        return SMOOTHING * self._fold_totals[0].sum() / max(self.counts.sum(), 1)

    @cached_property
    def repeats_across_folds(self) -> bool:
        """Whether a key's excess over the mean in one fold foretells that in another."""
        weight, totals = self.totals[:1], self.totals[1:]
        overall = self._fold_totals.sum(axis=1, keepdims=True)
        excess = (totals - weight * (overall[1:] / overall[0])) / (
            overall[0] / self.counts.sum()
        )
        squares = excess * excess
        # Products of different folds have mean 0 by chance, and give their own variance.
        products = (excess.sum(axis=1) ** 2 - squares.sum(axis=1)).sum(axis=1)
        variances = 2 * (squares.sum(axis=1) ** 2 - (squares * squares).sum(axis=1)).sum(
            axis=1
        )
        return bool(
            (products > PAIR_DEVIATIONS * np.sqrt(np.maximum(variances, 1e-300))).any()
        )

    def to_lookup(self, columns: tuple[int, ...]) -> Lookup:
        """Return the features of new rows, which draw on all the folds."""
        is_seen = self.counts > 0
        weight, *sums = self.totals.sum(axis=1).compress(is_seen, axis=1)
        overall = self._fold_totals.sum(axis=(1, 2))
        values = np.zeros((len(weight) + 1, len(self.totals)), np.float32)
        counts = np.append(self.counts[is_seen], 0)
        values[:, 0] = counts + (counts < RARE_COUNT)
        for feature, total in enumerate(sums, 1):
            excess = total - weight * (overall[feature] / overall[0])
            values[:-1, feature] = excess / (weight + self._smoothing_weight)
        return Lookup(columns, self.keys[is_seen], values)

    def cross_fit(self, keys: Keys, folds: np.ndarray) -> np.ndarray:
        """Return the features of rows that are in these sums, (n_rows, n_features)."""
        places = keys.places
        if keys.distinct is not self.keys:
            places = _find_keys(keys.distinct, self.keys)[places]
            if (places == len(self.keys)).any():
                raise ValueError("A batch changed between passes over the data.")
        features = np.empty((len(self.totals), len(folds)), np.float32)
        features[0] = np.maximum(self.counts, 1).take(places)
        kernel.cross_fit(
            self.totals,
            self._fold_totals[..., 0],
            self._smoothing_weight,
            places,
            folds,
            features[1:],
        )
        return features.T
