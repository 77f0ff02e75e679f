"""Mergeable quantile summaries of many columns, in bounded memory."""

import math
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.quantiles.tally import Tally, map_tallies
from sklearn_ftrl._kernels.base import sketch

# Rows sorted at a time.
BLOCK_ROWS = 1 << 18


@dataclass(frozen=True)
class Summary:
    """Like a `Tally`, but with bounds on each value's rank, so that values can be dropped.

    Each row of ``entries`` is a value, lower bounds on the mass at it and below it, and an
    upper bound on the mass up to and including it.
    """

    starts: np.ndarray
    entries: np.ndarray
    missing_masses: np.ndarray
    total_mass: float

    def __post_init__(self) -> None:
        starts, entries = self.starts, self.entries
        if not (
            starts.shape == (len(self.missing_masses) + 1,)
            and starts[0] == 0
            and (np.diff(starts) >= 0).all()
            and entries.shape == (starts[-1], 4)
            and not np.isnan(entries[:, 0]).any()
        ):
            raise ValueError("A quantile summary's offsets and entries do not agree.")

    @classmethod
    def of_tally(cls, tally: Tally) -> "Summary":
        """Return the exact summary."""
        entries = sketch.summarise_tally(tally.starts, tally.values, tally.masses)
        return cls(tally.starts, entries, tally.missing_masses, tally.total_mass)

    @classmethod
    def side_by_side(cls, parts: list["Summary"]) -> "Summary":
        """Join summaries of the same rows' columns."""
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        return cls(
            np.cumsum(lengths, dtype=np.int64),
            np.concatenate([part.entries for part in parts]),
            np.concatenate([part.missing_masses for part in parts]),
            parts[0].total_mass,
        )

    def merge(self, other: "Summary") -> "Summary":
        """Return the summary of both sets of rows, whose error is at most the larger."""
        if len(self.starts) != len(other.starts):
            raise ValueError("Summaries of different numbers of columns cannot be merged.")
        return Summary(
            *sketch.merge_summaries(self.starts, self.entries, other.starts, other.entries),
            self.missing_masses + other.missing_masses,
            self.total_mass + other.total_mass,
        )

    def fits(self, budget: int) -> bool:
        """Return whether pruning to ``budget`` would drop nothing."""
        return bool(np.diff(self.starts).max() <= budget + 1)

    def prune(self, budget: int) -> "Summary":
        """Keep ``budget + 1`` values a column, which adds ``1 / budget`` to the error."""
        if self.fits(budget):
            return self
        pruned = sketch.prune_summaries(self.starts, self.entries, budget)
        return Summary(*pruned, self.missing_masses, self.total_mass)

    def to_tally(self) -> Tally:
        """Give each value the mass between its estimated rank and the one before."""
        values, own, below, upto = self.entries.T
        ranks = (below + own + upto) / 2
        masses = np.diff(ranks, prepend=0.0)
        firsts = self.starts[:-1][np.diff(self.starts) > 0]
        masses[firsts] = ranks[firsts]
        tally = Tally(
            self.starts, values.copy(), masses, self.missing_masses, self.total_mass
        )
        kept = tally._replace(masses=own).listed_masses()
        return tally._replace(is_pruned=kept < (1 - 1e-12) * tally.listed_masses())


@dataclass
class Sketch:
    """Summaries at rising levels, whose merger has a rank error of at most ``eps``.

    A summary is pruned as it leaves level l, with an error of eps / ((l + 1)(l + 2)). Those
    errors add up to less than eps, so the length of the stream need not be known. A column
    of at most ``exact_up_to`` values is never pruned.
    """

    eps: float
    exact_up_to: int = 0
    levels: list[Summary | None] = field(default_factory=list)

    def _budget(self, level: int) -> int:
        n_values = min((level + 1) * (level + 2) / self.eps, 2.0**60)
        return max(math.ceil(n_values), self.exact_up_to)

    def add(self, summary: Summary, level: int = 0) -> None:
        """Add a summary whose error is at most that of the prunings below ``level``."""
        levels = self.levels + [None] * (level + 1 - len(self.levels))
        while True:
            held = levels[level]
            summary = summary if held is None else held.merge(summary)
            if summary.fits(self._budget(level)):
                break
            summary, levels[level] = summary.prune(self._budget(level)), None
            level += 1
            levels += [None] * (level + 1 - len(levels))
        levels[level] = summary
        self.levels = levels

    def add_rows(self, X: Matrix, masses: np.ndarray | None, n_threads: int) -> None:
        for start in range(0, X.shape[0], BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            parts = map_tallies(
                lambda tally: Summary.of_tally(tally).prune(self._budget(0)),
                X[rows],
                None if masses is None else masses[rows],
                n_threads,
            )
            self.add(Summary.side_by_side(parts), level=1)

    def absorb(self, other: "Sketch") -> None:
        """Add another sketch's rows."""
        for level, summary in enumerate(other.levels):
            if summary is not None:
                self.add(summary, level)

    def summary(self) -> Summary:
        """Merge all the levels, of which there must be one."""
        return reduce(Summary.merge, [held for held in self.levels if held is not None])
