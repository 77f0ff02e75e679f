"""What a pass over the training rows learns about their columns. Summaries of batches merge."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._tables.casts import parse_number
from sklearn_ftrl._tables.categories import assign_folds, hash_positions
from sklearn_ftrl._tables.columns import Level, Numbers
from sklearn_ftrl._tables.frames import naming_column
from sklearn_ftrl._tables.numbers import NumberRange
from sklearn_ftrl._tables.schema import Role, Schema, Table
from sklearn_ftrl._tables.tokens import texts_by_row
from sklearn_ftrl._tables.vocabulary import Vocabulary

# Targets are summed in at most this many groups.
MAX_STATISTICS = 16
# Levels look random if their counts and their mean targets vary within this many standard
# deviations of what chance alone would give.
CHANCE_DEVIATIONS = 3
# A trend is clear from this many.
TREND_DEVIATIONS = 5
SAMPLED_ROLES = (Role.WORDS, Role.TESTED_CALENDAR, Role.FULL_CALENDAR)

Totals = dict[Level, np.ndarray]


def pool_targets(targets: Any) -> np.ndarray:
    """Return (n_groups, n_rows) targets, added up in groups if they are many."""
    n_targets = targets.shape[1]
    groups = np.eye(min(n_targets, MAX_STATISTICS))[np.arange(n_targets) % MAX_STATISTICS]
    return np.ascontiguousarray((sp.csr_matrix(targets) @ groups).T)


@dataclass(frozen=True, eq=False)
class LevelSummary:
    """How often each level occurs, among rows of positive weight.

    Attributes
    ----------
    level_totals : by column and level, (n_groups,)
        Unweighted sums of the pooled targets.
    moments : (2, n_groups)
        Their sums and sums of squares, over all the rows.
    ranges
        Of each numeric column, if they were asked for.
    """

    schema: Schema
    n_rows: int
    level_counts: dict[int, Counter[Level]]
    n_targets: int
    largest_target: float
    level_totals: dict[int, Totals]
    moments: np.ndarray
    ranges: dict[int, NumberRange]
    complaints: tuple[str, ...]

    @classmethod
    def of(
        cls,
        table: Table,
        targets: Any,
        weights: np.ndarray | None,
        with_ranges: bool = False,
    ) -> "LevelSummary":
        """Summarise one batch."""
        if weights is not None and not weights.all():
            table, targets, weights = (
                table.take(weights > 0),
                targets[weights > 0],
                weights[weights > 0],
            )
        level_counts, level_totals, ranges, pooled = {}, {}, {}, pool_targets(targets)
        for position, column in table.columns.items():
            if isinstance(column, Numbers):
                if with_ranges:
                    with naming_column(table.names, position):
                        ranges[position] = NumberRange.of(column.values, weights)
            elif table.schema.role(position) != Role.WORDS:
                codes, n_codes = column.codes + 1, len(column.levels) + 1
                totals = np.column_stack(
                    [np.bincount(codes, y, n_codes)[1:] for y in pooled]
                )
                level_totals[position] = dict(zip(column.levels, totals, strict=True))
                pairs = zip(column.levels, column.count_rows().tolist(), strict=True)
                level_counts[position] = Counter({level: n for level, n in pairs if n})
        largest = float(abs(targets).max()) if table.n_rows else 0.0
        with np.errstate(over="ignore", invalid="ignore"):
            moments = np.array([pooled.sum(axis=1), np.square(pooled).sum(axis=1)])
        shape = table.schema, table.n_rows, level_counts, targets.shape[1]
        return cls(*shape, largest, level_totals, moments, ranges, table.complaints)

    def merge(self, other: "LevelSummary") -> "LevelSummary":
        """Return the summary of both sets of rows."""
        other = other._spelled_like(self)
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
            {p: one.merge(other.ranges[p]) for p, one in self.ranges.items()},
            self.complaints or other.complaints,
        )

    def _spelled_like(self, earlier: "LevelSummary") -> "LevelSummary":
        """Where a column shares no level with earlier batches, take "7.0" for their "7"."""
        counts, totals = dict(self.level_counts), dict(self.level_totals)
        for position, known in earlier.level_counts.items():
            if known.keys().isdisjoint(levels := list(counts[position])):
                spellings = tuple(known)
                codes = Vocabulary(position, spellings).code_levels(levels)[:-1].tolist()
                new = [
                    spellings[code] if code < len(known) else level
                    for code, level in zip(codes, levels, strict=True)
                ]
                if len(set(new)) == len(new):
                    counts[position] = Counter(
                        dict(zip(new, counts[position].values(), strict=True))
                    )
                    totals[position] = dict(
                        zip(new, [totals[position][old] for old in levels], strict=True)
                    )
        return replace(self, level_counts=counts, level_totals=totals)

    def has_gaps(self, position: int) -> bool:
        return self.level_counts[position].total() < self.n_rows

    def _excess(self, position: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Return each level's rows, and its targets' excess over the mean, standardised."""
        mean, mean_square = self.moments / self.n_rows
        if not np.isfinite(mean_square).all():
            return None
        variance = mean_square - mean * mean
        if (variance <= 1e-10 * mean_square).any():  # Lost to rounding.
            return None
        counts, totals = self.level_counts[position], self.level_totals[position]
        sizes = np.array(list(counts.values()))[:, None]
        return sizes, (
            np.array([totals[level] for level in counts]) - sizes * mean
        ) / np.sqrt(variance)

    def is_noise(self, position: int) -> bool:
        """Return whether a column's levels look as if they were dealt to rows at random."""
        n_levels = len(self.level_counts[position])
        # A gap may tell something; and where most levels occur once, their totals say too little.
        if (
            self.has_gaps(position)
            or n_levels > self.n_rows / 2
            or not (found := self._excess(position))
        ):
            return False
        sizes, excess = found
        # By chance, each of these is a chi-squared variable over its degrees of freedom.
        spreads = sizes.var() / sizes.mean(), *(excess * excess / sizes).mean(axis=0)
        return bool(max(spreads) < 1 + CHANCE_DEVIATIONS * math.sqrt(2 / n_levels))

    def follows_numbers(self, position: int) -> bool:
        """Return whether nearly all levels spell numbers, with which the target rises or falls."""
        levels = list(self.level_counts[position])
        if all(parse_number(level) is None for level in levels[:: len(levels) // 20 + 1]):
            return False
        numbers = np.array(list(map(parse_number, levels)), np.float64)
        if np.isnan(numbers).mean() > 0.1 or not (found := self._excess(position)):
            return False
        sizes, excess = found
        ranks = np.argsort(np.argsort(numbers))[:, None]
        ranks = ranks - (ranks * sizes).sum() / sizes.sum()
        trends = (ranks * excess).sum(axis=0) / np.sqrt((sizes * ranks**2).sum())
        return bool(abs(trends).max() > TREND_DEVIATIONS)


def _add(first: Totals, second: Totals) -> Totals:
    return first | {level: first.get(level, 0) + total for level, total in second.items()}


class Sample(NamedTuple):
    """Some rows of the date and text columns, from which their blocks are fitted.

    Attributes
    ----------
    targets : (n_rows, n_targets), as CSR
    """

    columns: dict[int, Any]
    targets: sp.csr_matrix
    weights: np.ndarray
    folds: np.ndarray

    @classmethod
    def of(
        cls,
        table: Table,
        targets: Any,
        weights: np.ndarray | None,
        seed: int,
        row_offset: int,
        share: float,
        groups: np.ndarray | None = None,
    ) -> "Sample":
        """Draw rows by their positions, so that batches give the same sample."""
        weights = np.ones(table.n_rows) if weights is None else weights
        is_drawn = (weights > 0) & (
            hash_positions(seed + 1, row_offset + np.arange(table.n_rows)) < share * 2**32
        )
        columns: dict[int, Any] = {}
        for position in table.schema.columns_with(*SAMPLED_ROLES):
            column = table.columns[position].take(is_drawn)
            columns[position] = (
                column if isinstance(column, Numbers) else texts_by_row(column)
            )
        folds = assign_folds(seed, row_offset, table.n_rows, groups)[is_drawn]
        return cls(columns, sp.csr_matrix(targets[is_drawn]), weights[is_drawn], folds)

    @classmethod
    def join(cls, parts: list["Sample"]) -> "Sample":
        """Put the samples of batches end to end."""
        columns: dict[int, Any] = {}
        for position, first in parts[0].columns.items():
            pieces = [part.columns[position] for part in parts]
            if isinstance(first, Numbers):
                columns[position] = first._replace(
                    values=np.concatenate([p.values for p in pieces])
                )
            else:
                columns[position] = list(chain(*pieces))
        _, targets, weights, folds = zip(*parts, strict=True)
        return cls(
            columns,
            sp.vstack(targets, "csr"),
            np.concatenate(weights),
            np.concatenate(folds),
        )
