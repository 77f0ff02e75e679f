"""Target statistics of a category column, or of a pair of them.

A *key* numbers a level, or a pair of levels. Its features are how often it occurs and,
per target, its smoothed mean less the overall mean:

    Σ w·(y − mean) / (Σ w + SMOOTHING · average weight)

Training rows take all of these sums, and the overall mean, from the other folds. A key
that occurs nowhere else thus scores exactly 0 in every fold, as an unseen key does
later, and no trace of a fold's own labels is left for the trees to find. The exception is
`Sums.settled_keys`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.threads import map_in_threads
from sklearn_ftrl._features.kinds.kind import FittedBlock
from sklearn_ftrl._features.kinds.lookup import Lookup, find_keys
from sklearn_ftrl._features.read.columns import compact
from sklearn_ftrl._features.summary import Training, assign_folds
from sklearn_ftrl._features.vocabulary import CodedTable, Vocabulary
from sklearn_ftrl._kernels.features import folds as kernel
from sklearn_ftrl._targets.target import Residuals

MIN_ROWS_FOR_THREADS = 20_000
# The number of average rows, all at the overall mean, that are added to every key.
SMOOTHING = 5.0
# A training row is part of its key's count, so a new row adds itself too. From this count
# on it does not: there the count serves the trees as the name of the level.
RARE_COUNT = 10
# Folds agree about the keys if chance would give that only beyond this many standard deviations.
PAIR_DEVIATIONS = 4
# Keys are settled if the variance of each mean is below this share of that between the means.
MAX_SETTLED_NOISE = 0.001


class KeyColumns(NamedTuple):
    """A column or a pair that gets statistics.

    Attributes
    ----------
    is_doubtful
        Whether it is dropped unless the folds agree about its keys.
    n_steps
        If set, the training rows' features are rounded to so many steps of their range.
    breaks_ties
        Whether common keys of one count are told apart by a fraction.
    """

    vocabularies: tuple[Vocabulary, ...]
    has_count: bool
    is_doubtful: bool
    n_steps: int | None
    breaks_ties: bool

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(vocabulary.column for vocabulary in self.vocabularies)


def fit_statistics(training: Training, groups: list[KeyColumns]) -> list[FittedBlock]:
    """Add up the targets of each group's keys, in one pass over the rows."""
    data, is_whole = training.data, isinstance(training.data, Rows)
    n_threads = training.n_threads if data.n_rows >= MIN_ROWS_FOR_THREADS else 1
    weigh = partial(_weigh_targets, training.residuals, training.projection(len(groups)))
    add_up = partial(_add_up, groups, weigh, training.seed, is_whole, n_threads)
    parts = data.collect(add_up, data.first_rows)
    totals = reduce(lambda ours, theirs: list(map(Sums.merge, ours, theirs)), parts)
    return totals if is_whole else list(map(_finish, groups, totals))


def _weigh_targets(residuals: Residuals, projection: np.ndarray, rows: Rows) -> np.ndarray:
    """Return what each row adds to `Sums`, (1 + n_statistics, n_rows): w, then each w·y."""
    targets, weights = residuals(rows)
    terms = np.ones((1 + projection.shape[1], targets.shape[0]))
    # A sparse product, since BLAS rounds differently on each processor.
    terms[1:] = (sp.csr_matrix(targets) @ projection).T
    if weights is not None:
        terms[:, weights == 0] = 0
        terms *= weights
    return terms


def _add_up(
    groups: list[KeyColumns],
    weigh: Callable[[Rows], np.ndarray],
    seed: int,
    is_whole: bool,
    n_threads: int,
    rows: Rows,
    first_row: int,
) -> list[Any]:
    """Return a batch's `Sums` for each group, or its blocks if no other batch will follow."""
    coded = CodedTable(rows.X, [v for group in groups for v in group.vocabularies])
    folds, terms = assign_folds(seed, rows, first_row), weigh(rows)

    def add_up_group(group: KeyColumns) -> Any:
        keys, places = compact(*coded.keys(group.columns))
        sums = Sums(keys, *kernel.sum_by_fold(places, len(keys), folds, terms))
        if not is_whole:
            return sums
        fitted = _finish(group, sums)
        if fitted.cross_fit is None:
            return fitted
        # A pair's sums take many times the memory of its features, so only those are kept.
        # They are handed over once, and so freed as the matrix fills.
        features = [_round(group, fitted.block, sums.cross_fit(group, places, folds))]
        return fitted._replace(cross_fit=lambda rows, folds: features.pop())

    return map_in_threads(add_up_group, groups, n_threads if is_whole else 1)


def _finish(group: KeyColumns, sums: "Sums") -> FittedBlock:
    lookup = sums.to_lookup(group)
    if not group.has_count:
        lookup = replace(lookup, values=lookup.values[:, 1:].copy(), has_count=False)
    if group.is_doubtful and not sums.repeats_across_folds:
        return FittedBlock(lookup.emptied(), group.vocabularies)
    return FittedBlock(lookup, group.vocabularies, partial(_cross_fit, group, lookup, sums))


def _cross_fit(
    group: KeyColumns, lookup: Lookup, sums: "Sums", rows: CodedTable, folds: np.ndarray
) -> np.ndarray:
    keys, places = compact(*rows.keys(group.columns))
    known = find_keys(keys, sums.keys)
    if (known == len(sums.keys)).any():
        raise ValueError("A batch changed between passes over the data.")
    return _round(group, lookup, sums.cross_fit(group, known[places], folds))


def _round(group: KeyColumns, lookup: Any, features: np.ndarray) -> np.ndarray:
    """Thresholds fall midway between the rounded values, so new rows need no rounding."""
    features = features[:, -lookup.width :]
    if group.n_steps is None:
        return features
    exponents = np.frexp(np.ptp(lookup.values, axis=0) / group.n_steps)[1]
    steps = np.ldexp(np.float32(1), exponents)
    return np.rint(features / steps) * steps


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

    def _counts_for(self, group: KeyColumns) -> np.ndarray:
        """Statistics differ by fold, so only its count can name a level to the trees."""
        if not group.breaks_ties:
            return self.counts
        order = np.argsort(self.counts, kind="stable")
        ranked = self.counts[order]
        first, stop = (ranked.searchsorted(ranked, side) for side in ("left", "right"))
        fractions = np.empty(len(order))
        fractions[order] = (np.arange(len(order)) - first) / (2 * (stop - first))
        return self.counts + fractions * (self.counts >= RARE_COUNT)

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

    @cached_property
    def settled_keys(self) -> np.ndarray:
        """The common keys, if they differ from each other far more than from fold to fold.

        One value for all a key's rows tells the trees no more than its count, which names it,
        while the folds' values would blur it with its neighbours.
        """
        is_common = (self.counts >= RARE_COUNT) & (self.totals[0] > 0).all(axis=0)
        if not is_common.any():
            return is_common
        means = self.totals[1:, :, is_common] / self.totals[0][:, is_common]
        noise = means.var(axis=1, ddof=1).mean(axis=1) / means.shape[1]
        return (
            is_common & (noise < MAX_SETTLED_NOISE * means.mean(axis=1).var(axis=1)).all()
        )

    @cached_property
    def _statistics(self) -> np.ndarray:
        """Each key's statistics from all the folds, (n_statistics, n_keys)."""
        totals, overall = self.totals.sum(axis=1), self._fold_totals.sum(axis=1)
        excess = totals[1:] - totals[0] * (overall[1:] / overall[0])
        return excess / (totals[0] + self._smoothing_weight)

    def to_lookup(self, group: KeyColumns) -> Lookup:
        """Return the features of new rows, which draw on all the folds."""
        is_seen = self.counts > 0
        values = np.zeros((is_seen.sum() + 1, len(self.totals)), np.float32)
        counts = np.append(self._counts_for(group)[is_seen], 0)
        values[:, 0] = counts + (counts < RARE_COUNT)
        values[:-1, 1:] = self._statistics[:, is_seen].T
        return Lookup(group.columns, self.keys[is_seen], values)

    def cross_fit(
        self, group: KeyColumns, places: np.ndarray, folds: np.ndarray
    ) -> np.ndarray:
        """Return (n_rows, n_features) for rows in these sums, given their places in ``keys``."""
        features = np.empty((len(self.totals), len(folds)), np.float32)
        features[0] = np.maximum(self._counts_for(group), 1).take(places)
        overall, smoothing = self._fold_totals[..., 0], self._smoothing_weight
        kernel.cross_fit(self.totals, overall, smoothing, places, folds, features[1:])
        if group.has_count and self.settled_keys.any():
            rows = np.flatnonzero(self.settled_keys[places])
            features[1:, rows] = self._statistics[:, places[rows]]
        return features.T
