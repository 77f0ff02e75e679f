"""The summary of a category column, and whether its levels tell anything about the target."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sklearn_ftrl._features.read.columns import Categories, Level
from sklearn_ftrl._features.vocabulary import Vocabulary

# From this many levels on, a column that looks random is left out.
MIN_SCREENED_LEVELS = 200
# Levels look random if their counts and their mean targets vary within this many standard
# deviations of what chance alone would give.
CHANCE_DEVIATIONS = 3


@dataclass(frozen=True, eq=False)
class LevelSummary:
    """How often each level occurs, and with what targets.

    Attributes
    ----------
    totals : (n_groups,) for each level
        Unweighted sums of the pooled targets.
    moments : (2, n_groups)
        Their sums and sums of squares, over all the rows.
    """

    n_rows: int
    counts: Counter[Level]
    totals: dict[Level, np.ndarray]
    moments: np.ndarray

    @classmethod
    def of_each(
        cls, columns: dict[int, Categories], targets: np.ndarray
    ) -> dict[int, "LevelSummary"]:
        """Summarise a batch's columns, given its (n_groups, n_rows) pooled targets."""
        with np.errstate(over="ignore", invalid="ignore"):
            moments = np.array([targets.sum(axis=1), np.square(targets).sum(axis=1)])
        summaries = {}
        for position, column in columns.items():
            codes, n_codes = np.add(column.codes, 1, dtype=np.intp), len(column.levels) + 1
            sums = np.column_stack([np.bincount(codes, y, n_codes)[1:] for y in targets])
            sizes = zip(
                column.levels, np.bincount(codes, None, n_codes)[1:].tolist(), strict=True
            )
            counts = Counter({level: size for level, size in sizes if size})
            totals = dict(zip(column.levels, sums, strict=True))
            summaries[position] = cls(len(codes), counts, totals, moments)
        return summaries

    def merge(self, other: "LevelSummary") -> "LevelSummary":
        """Return the summary of both sets of rows."""
        other = other._spelled_like(self.counts)
        added = {level: self.totals.get(level, 0) + t for level, t in other.totals.items()}
        return LevelSummary(
            self.n_rows + other.n_rows,
            self.counts + other.counts,
            self.totals | added,
            self.moments + other.moments,
        )

    def _spelled_like(self, known: Counter[Level]) -> "LevelSummary":
        """If no level is shared with earlier batches, take "7.0" for their "7"."""
        if not known.keys().isdisjoint(levels := list(self.counts)):
            return self
        spellings = tuple(known)
        codes = Vocabulary(0, spellings).code_levels(levels)[:-1].tolist()
        old_of = {
            spellings[code] if code < len(known) else level: level
            for code, level in zip(codes, levels, strict=True)
        }
        if len(old_of) < len(levels):
            return self
        counts = Counter({new: self.counts[old] for new, old in old_of.items()})
        totals = {new: self.totals[old] for new, old in old_of.items()}
        return replace(self, counts=counts, totals=totals)

    @property
    def has_gaps(self) -> bool:
        return self.counts.total() < self.n_rows

    @property
    def is_informative(self) -> bool:
        """A column in which nothing repeats, such as a row id, would give only constants."""
        n_levels = len(self.counts)
        return n_levels < self.n_rows and not (
            n_levels >= MIN_SCREENED_LEVELS and self.is_noise
        )

    def _excess(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return each level's rows, and its targets' excess over the mean, standardised."""
        mean, mean_square = self.moments / self.n_rows
        if not np.isfinite(mean_square).all():
            return None
        variance = mean_square - mean * mean
        if (variance <= 1e-10 * mean_square).any():  # Lost to rounding.
            return None
        sizes = np.array(list(self.counts.values()))[:, None]
        totals = np.array([self.totals[level] for level in self.counts])
        return sizes, (totals - sizes * mean) / np.sqrt(variance)

    @cached_property
    def is_noise(self) -> bool:
        """Whether the levels look as if they were dealt to rows at random."""
        n_levels = len(self.counts)
        # A gap may tell something; and where most levels occur once, their totals say too little.
        if self.has_gaps or n_levels > self.n_rows / 2 or not (found := self._excess()):
            return False
        sizes, excess = found
        # By chance, each of these is a chi-squared variable over its degrees of freedom.
        spreads = sizes.var() / sizes.mean(), *(excess * excess / sizes).mean(axis=0)
        return bool(max(spreads) < 1 + CHANCE_DEVIATIONS * math.sqrt(2 / n_levels))
