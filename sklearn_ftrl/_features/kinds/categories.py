"""Columns of levels: indicators if those are few, a rank if ordered, or else target statistics."""

from collections.abc import Container, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from sklearn_ftrl._features.blocks import Block
from sklearn_ftrl._features.kinds.indicators import Indicators
from sklearn_ftrl._features.kinds.kind import ColumnKind, FittedBlock, Hints
from sklearn_ftrl._features.kinds.levels import LevelSummary
from sklearn_ftrl._features.kinds.lookup import Lookup, one_hot, rank_lookup
from sklearn_ftrl._features.kinds.statistics import KeyColumns, fit_statistics
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.read.casts import conform_levels
from sklearn_ftrl._features.read.columns import Categories, Column, Kind, sort_levels
from sklearn_ftrl._features.read.frames import name_column
from sklearn_ftrl._features.read.schema import Detected, Role, Schema
from sklearn_ftrl._features.summary import MAX_STATISTICS, Batch, Training, pool_targets
from sklearn_ftrl._features.vocabulary import Vocabulary

# A marked column with more fractional values than this is unlikely to be a category.
MAX_FRACTIONAL_LEVELS = 32
# Up to this many levels get indicators, which need neither labels nor folds: in trees, and in
# a network.
MAX_ONE_HOT_LEVELS, MAX_NETWORK_ONE_HOT_LEVELS = 8, 16
# A column is paired if it has this many levels, and this many rows for each on average.
MIN_PAIR_LEVELS, MIN_PAIR_ROWS_PER_LEVEL = 10, 2
# With more such columns than this, none is paired.
MAX_PAIRED_COLUMNS = 10
# Pairs × rows × features per pair: bounds the memory that pairs take.
MAX_PAIR_CELLS = 100_000_000
# With more targets than this, trees get fewer pairs and bins: each bin holds every target.
MAX_FEW_TARGETS = 8
# With many targets, and for a pair, the training rows' statistics cross their range in at most
# this many steps. Finer ones would cost bins, and let the trees tell the folds apart.
N_COARSE_STEPS, N_PAIR_STEPS = 16, 32

Summaries = dict[int, LevelSummary]


class CategoryKind(ColumnKind):
    """Takes whatever no other kind does."""

    name, parameter = "category", "categorical_features"
    why_ignored = "like an id: no level repeats, or they look random"

    def detect(self, column: Categories, hints: Hints) -> Detected:
        if column.declared:
            return Detected(column.kind, True, Role.ORDERED, column.declared)
        if column.declared is not None:
            return Detected(column.kind, True)
        return Detected(
            column.kind, True, Role.PLAIN if hints.is_listed else Role.UNDECLARED
        )

    def accepts(self, schema: Schema, position: int) -> bool:
        roles = Role.PLAIN, Role.UNDECLARED, Role.ORDERED, Role.LEVELS_AND_WORDS
        return bool(schema.is_categorical[position]) and schema.role(position) in roles

    def conform(self, schema: Schema, position: int, column: Any) -> tuple[Column, str]:
        return conform_levels(column, schema.kinds[position]), ""

    def summarise(self, batch: Batch, options: EncodingOptions) -> Summaries:
        columns = self.columns(batch.table)
        return LevelSummary.of_each(columns, pool_targets(batch.targets)) if columns else {}

    def fit(self, training: Training) -> list[FittedBlock]:
        summaries: Summaries = self.summaries(training)
        schema, options = training.summary.schema, training.options
        limit = MAX_ONE_HOT_LEVELS if options.for_trees else MAX_NETWORK_ONE_HOT_LEVELS
        ranks, indicators, averaged = [], [], []
        for position, levels in summaries.items():
            is_ordered = schema.role(position) == Role.ORDERED and not options.is_stream
            if is_ordered:
                ranks.append(_fit_rank(training, position, levels))
            # A rank is all that an ordered column gets, except in a linear model.
            if is_ordered and not options.is_sparse:
                continue
            is_few = len(levels.counts) <= limit or options.is_stream
            if is_few or (options.is_sparse and levels.is_informative):
                indicators.append(_fit_indicators(training, position, levels))
            elif levels.is_informative:
                averaged.append(position)
        # A pair gets no count, which would double its cost and gain next to nothing.
        has_count: dict[tuple[int, ...], bool] = {(p,): True for p in averaged}
        has_count |= dict.fromkeys(_choose_pairs(training, summaries, averaged), False)
        return ranks + indicators + self._fit_statistics(training, has_count)

    def fit_placeholder(self, training: Training) -> list[FittedBlock]:
        """Give the first column a block, since a model needs a feature even if it is constant."""
        return self._fit_statistics(training, {(0,): True})

    def refit(self, training: Training, blocks: Sequence[Block]) -> list[FittedBlock]:
        lookups = [block for block in blocks if isinstance(block, Lookup)]
        # The trees' thresholds are on the counts as the first fit gave them.
        whole = {one.columns for one in lookups if not (one.values[:, 0] % 1).any()}
        has_count = {one.columns: one.has_count for one in lookups}
        return self._fit_statistics(training, has_count, whole)

    def _fit_statistics(
        self,
        training: Training,
        has_count: dict[tuple[int, ...], bool],
        with_whole_counts: Container[tuple[int, ...]] = (),
    ) -> list[FittedBlock]:
        summaries: Summaries = self.summaries(training)
        vocabularies = {
            p: _make_vocabulary(training, p, summaries.get(p))
            for p in set().union(*has_count)
        }
        groups = []
        for columns, is_counted in has_count.items():
            n_steps = None if is_counted else N_PAIR_STEPS
            groups.append(
                KeyColumns(
                    tuple(vocabularies[p] for p in columns),
                    has_count=is_counted,
                    is_doubtful=not is_counted
                    and all(summaries[p].is_noise for p in columns),
                    n_steps=N_COARSE_STEPS if _has_many_targets(training) else n_steps,
                    breaks_ties=is_counted and columns not in with_whole_counts,
                )
            )
        return fit_statistics(training, groups) if groups else []


def find_measurements(column: Categories) -> str:
    """Return a warning if a column that is marked as a category looks like a quantity."""
    n_fractional = sum(isinstance(level, float) for level in column.levels)
    if column.kind != Kind.NUMBERS or n_fractional <= MAX_FRACTIONAL_LEVELS:
        return ""
    return (
        f"is marked as categorical, but has {n_fractional:,} fractional values, like a "
        "measurement. Has a step dropped or moved columns? Mark columns by name."
    )


def _has_many_targets(training: Training) -> bool:
    return training.options.for_trees and training.summary.n_targets > MAX_FEW_TARGETS


def _make_vocabulary(
    training: Training, position: int, levels: LevelSummary | None
) -> Vocabulary:
    if levels is None:  # A placeholder's column may be of another kind.
        return Vocabulary(position, ())
    counts, orders = levels.counts, training.summary.schema.orders
    # A grade that training never saw keeps its place.
    known = sort_levels({**counts, **dict.fromkeys(orders[position] if orders else ())})
    if training.options.is_stream or not counts:
        return Vocabulary(position, known, ignores_case=True)
    singleton_share = list(counts.values()).count(1) / counts.total()
    return Vocabulary(position, known, singleton_share, ignores_case=True)


def _fit_rank(training: Training, position: int, levels: LevelSummary) -> FittedBlock:
    schema = training.summary.schema
    vocabulary = _make_vocabulary(training, position, levels)
    rank_of = {level: rank for rank, level in enumerate(schema.orders[position])}
    if undeclared := [level for level in vocabulary.levels if level not in rank_of]:
        raise ValueError(
            f"{name_column(schema.names, position)} has the level {undeclared[0]!r}, which "
            "the first batch's order lacks. Give every batch the same ordered dtype."
        )
    ranks = np.array([rank_of[level] for level in vocabulary.levels], np.float64)
    if training.options.for_trees:
        return FittedBlock(rank_lookup(position, ranks, np.nan), [vocabulary])
    sizes = np.array([levels.counts[level] for level in vocabulary.levels])
    mean = (ranks * sizes).sum() / max(sizes.sum(), 1)
    scaled = (ranks - mean) / (ranks.std() or 1)
    return FittedBlock(rank_lookup(position, scaled, 0.0), [vocabulary])


def _fit_indicators(training: Training, position: int, levels: LevelSummary) -> FittedBlock:
    vocabulary = _make_vocabulary(training, position, levels)
    sizes = [levels.counts[level] for level in vocabulary.levels]
    block: Block
    if training.options.is_stream:
        block = Indicators((position,), len(sizes) + 1, np.empty(0))
    elif training.options.for_trees:
        # Where a node has no gaps, NaN goes left: to the commoner of two levels.
        is_flipped = len(sizes) == 2 and sizes[0] < sizes[1] and levels.has_gaps
        block = one_hot(position, len(sizes), marks_first=is_flipped)
    else:
        block = Indicators.fit(position, sizes, levels.n_rows - sum(sizes))
    return FittedBlock(block, [vocabulary])


def _choose_pairs(
    training: Training, summaries: Summaries, averaged: list[int]
) -> list[tuple[int, ...]]:
    options, summary = training.options, training.summary
    n_levels = {p: len(summaries[p].counts) for p in averaged}
    most_levels = summary.n_rows / MIN_PAIR_ROWS_PER_LEVEL
    paired = [p for p in averaged if MIN_PAIR_LEVELS <= n_levels[p] <= most_levels]
    if not options.for_trees or len(paired) > MAX_PAIRED_COLUMNS:
        return []
    # A key with fewer rows than there are classes says next to nothing of each.
    most_keys = (
        summary.n_rows / summary.n_targets if _has_many_targets(training) else np.inf
    )
    pairs = [
        (a, b)
        for a, b in combinations(paired, 2)
        if n_levels[a] * n_levels[b] <= most_keys
        and (options.may_pair is None or options.may_pair(*summary.schema.owners[[a, b]]))
    ]
    # If not all fit, keep those whose keys are fewest and so best estimated.
    pairs.sort(key=lambda pair: n_levels[pair[0]] * n_levels[pair[1]])
    cells_per_pair = summary.n_rows * (1 + min(summary.n_targets, MAX_STATISTICS))
    return sorted(pairs[: MAX_PAIR_CELLS // cells_per_pair])
