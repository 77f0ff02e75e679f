"""Which features each category column gets, chosen from a summary of its levels."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._tables.categories import Keys
from sklearn_ftrl._tables.columns import Categories, Level, sort_levels
from sklearn_ftrl._tables.schema import Schema, Table

# Up to this many levels get indicators, which need neither labels nor folds.
MAX_ONE_HOT_LEVELS = 8
# From this many levels on, a column is left out if its counts and its mean targets vary
# within this many standard deviations of what chance alone would give.
MIN_SCREENED_LEVELS = 200
CHANCE_DEVIATIONS = 3
# A column is paired if it has this many levels, and this many rows for each on average.
MIN_PAIR_LEVELS = 10
MIN_PAIR_ROWS_PER_LEVEL = 2
# With more such columns than this, none is paired.
MAX_PAIRED_COLUMNS = 10
# Pairs × rows × features per pair: bounds the memory that pairs take.
MAX_PAIR_CELLS = 100_000_000
# Target statistics per column or pair, and in all (but each gets at least one).
MAX_STATISTICS = 16
MAX_TOTAL_STATISTICS = 256

MayPair = Callable[[int, int], bool]
Totals = dict[Level, np.ndarray]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The levels of one column. The two codes after theirs mean missing and unseen."""

    column: int
    levels: tuple[Level, ...]

    def __post_init__(self) -> None:
        if len(set(self.levels)) != len(self.levels):
            raise ValueError("A vocabulary's levels must be distinct.")

    @property
    def n_codes(self) -> int:
        """The number of levels, plus two."""
        return len(self.levels) + 2

    @cached_property
    def _code_of(self) -> dict[Level, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def encode(self, column: Categories) -> np.ndarray:
        """Return each row's code, matching levels by value."""
        missing, unseen = len(self.levels), len(self.levels) + 1
        if column.levels == self.levels:
            return np.where(column.codes < 0, missing, column.codes)
        codes = [self._code_of.get(level, unseen) for level in column.levels]
        return np.array([*codes, missing], np.int32)[column.codes]


class CodedBatch:
    """A table's category columns in the codes of fitted vocabularies."""

    def __init__(self, table: Table, vocabularies: tuple[Vocabulary, ...]) -> None:
        columns = _category_columns(table)
        self._codes = {v.column: v.encode(columns[v.column]) for v in vocabularies}
        self._sizes = {v.column: v.n_codes for v in vocabularies}

    def keys(self, columns: tuple[int, ...]) -> Keys:
        """Return the keys of one column or of a pair."""
        return Keys.of([self._codes[c] for c in columns], [self._sizes[c] for c in columns])


def _category_columns(table: Table) -> dict[int, Categories]:
    return {p: c for p, c in table.columns.items() if isinstance(c, Categories)}


@dataclass(frozen=True, eq=False)
class LevelSummary:
    """How often each level occurs, among rows of positive weight. Surveys merge.

    Attributes
    ----------
    level_totals : by column and level, (n_pooled,)
        Unweighted sums of the pooled_targets: the targets, added up in groups if they are many.
    moments : (2, n_pooled)
        Each probe's sum and its sum of squares, over all the rows.
    """

    schema: Schema
    n_rows: int
    level_counts: dict[int, Counter[Level]]
    n_targets: int
    largest_target: float
    level_totals: dict[int, Totals]
    moments: np.ndarray

    @classmethod
    def of(cls, table: Table, targets: Any, weights: np.ndarray | None) -> "LevelSummary":
        """LevelSummary one batch."""
        if weights is not None and not weights.all():
            table, targets = table.take(weights > 0), targets[weights > 0]
        level_counts, level_totals = {}, {}
        n_targets = targets.shape[1]
        groups = np.eye(min(n_targets, MAX_STATISTICS))[
            np.arange(n_targets) % MAX_STATISTICS
        ]
        pooled_targets = np.ascontiguousarray((sp.csr_matrix(targets) @ groups).T)
        for position, column in _category_columns(table).items():
            codes, n_codes = column.codes + 1, len(column.levels) + 1
            counts = np.bincount(codes, minlength=n_codes)[1:]
            totals = np.column_stack(
                [np.bincount(codes, p, n_codes)[1:] for p in pooled_targets]
            )
            level_totals[position] = dict(zip(column.levels, totals, strict=True))
            pairs = zip(column.levels, counts.tolist(), strict=True)
            level_counts[position] = Counter({level: n for level, n in pairs if n})
        largest = float(abs(targets).max()) if table.n_rows else 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            moments = np.array(
                [pooled_targets.sum(axis=1), np.square(pooled_targets).sum(axis=1)]
            )
        shape = table.schema, table.n_rows, level_counts, n_targets
        return cls(*shape, largest, level_totals, moments)

    def merge(self, other: "LevelSummary") -> "LevelSummary":
        """Return the summary of both sets of rows."""
        return LevelSummary(
            self.schema.merge(other.schema),
            self.n_rows + other.n_rows,
            {p: counts + other.level_counts[p] for p, counts in self.level_counts.items()},
            self.n_targets,
            max(self.largest_target, other.largest_target),
            {
                p: _add(totals, other.level_totals[p])
                for p, totals in self.level_totals.items()
            },
            self.moments + other.moments,
        )

    def is_noise(self, position: int) -> bool:
        """Return whether a column's levels look as if they were dealt to rows at random."""
        counts, totals = self.level_counts[position], self.level_totals[position]
        if counts.total() < self.n_rows:  # Whether a value is missing may tell something.
            return False
        # Where most levels occur once, their totals say too little.
        n_levels, most_levels = len(counts), self.n_rows / 2
        if not MIN_SCREENED_LEVELS <= n_levels <= most_levels:
            return False
        mean, mean_square = self.moments / self.n_rows
        if not np.isfinite(mean_square).all():
            return False
        variance = mean_square - mean * mean
        if (variance <= 1e-10 * mean_square).any():  # Lost to rounding.
            return False
        sizes = np.array(list(counts.values()))[:, None]
        excess = np.array([totals[level] for level in counts]) - sizes * mean
        # By chance, each of these is a chi-squared variable over its degrees of freedom.
        spreads = (
            sizes.var() / sizes.mean(),
            *(excess / variance * excess / sizes).mean(axis=0),
        )
        return bool(max(spreads) < 1 + CHANCE_DEVIATIONS * math.sqrt(2 / n_levels))


def _add(first: Totals, second: Totals) -> Totals:
    return first | {level: first.get(level, 0) + total for level, total in second.items()}


@dataclass(frozen=True, eq=False)
class EncodingPlan:
    """The features to derive.

    Attributes
    ----------
    one_hot : the columns that get indicators
    groups : the columns and pairs that get a count and target statistics
    projection : (n_targets, n_statistics)
        Turns a row's targets into the values that are averaged.
    """

    schema: Schema
    vocabularies: tuple[Vocabulary, ...]
    one_hot: tuple[int, ...]
    groups: tuple[tuple[int, ...], ...]
    projection: np.ndarray
    seed: int

    def terms(self, targets: Any, weights: np.ndarray | None) -> np.ndarray:
        """Return what each row adds to `Sums`, (1 + n_statistics, n_rows)."""
        terms = np.ones((1 + self.projection.shape[1], targets.shape[0]))
        # A sparse product, since BLAS rounds differently on each processor.
        terms[1:] = (sp.csr_matrix(targets) @ self.projection).T
        if weights is not None:
            terms[:, weights == 0] = 0
            terms *= weights
        return terms


def plan_encoding(
    summary: LevelSummary, *, seed: int, may_pair: MayPair | None = None
) -> EncodingPlan:
    """Decide how to encode each category column."""
    counts = summary.level_counts
    one_hot = [p for p in counts if len(counts[p]) <= MAX_ONE_HOT_LEVELS]
    # A column in which nothing repeats, such as a row id, would give only constants.
    averaged = [p for p in counts if MAX_ONE_HOT_LEVELS < len(counts[p]) < summary.n_rows]
    averaged = [p for p in averaged if not summary.is_noise(p)]
    if summary.schema.is_categorical.all() and not one_hot and not averaged:
        averaged = [0]  # The trees need one feature, even if it is constant.
    groups = [(p,) for p in averaged] + _choose_pairs(summary, averaged, may_pair)
    return EncodingPlan(
        summary.schema,
        tuple(Vocabulary(p, sort_levels(counts[p])) for p in sorted(one_hot + averaged)),
        tuple(one_hot),
        tuple(groups),
        _choose_projection(summary, len(groups), seed),
        seed,
    )


def _choose_pairs(
    summary: LevelSummary, averaged: list[int], may_pair: MayPair | None
) -> list[tuple[int, ...]]:
    n_levels = {p: len(summary.level_counts[p]) for p in averaged}
    most_levels = summary.n_rows / MIN_PAIR_ROWS_PER_LEVEL
    paired = [p for p in averaged if MIN_PAIR_LEVELS <= n_levels[p] <= most_levels]
    if len(paired) > MAX_PAIRED_COLUMNS:
        return []
    pairs = [
        pair for pair in combinations(paired, 2) if may_pair is None or may_pair(*pair)
    ]
    # If not all fit, keep those whose keys are fewest and so best estimated.
    pairs.sort(key=lambda pair: n_levels[pair[0]] * n_levels[pair[1]])
    cells_per_pair = summary.n_rows * (1 + min(summary.n_targets, MAX_STATISTICS))
    return sorted(pairs[: MAX_PAIR_CELLS // max(cells_per_pair, 1)])


def _choose_projection(summary: LevelSummary, n_groups: int, seed: int) -> np.ndarray:
    """Keep the targets apart if there is room, or else take random mixtures of them."""
    room = max(1, min(MAX_STATISTICS, MAX_TOTAL_STATISTICS // max(n_groups, 1)))
    if summary.n_targets <= room:
        projection = np.eye(summary.n_targets)
    else:
        projection = np.random.RandomState(seed).uniform(-1, 1, (summary.n_targets, room))
    # A power of two brings targets of any size into float32's range and rounds nothing.
    return np.ldexp(projection, min(1 - math.frexp(summary.largest_target)[1], 1000))
