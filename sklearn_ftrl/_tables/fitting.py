"""Fitting an encoder, and encoding the training rows without their own targets.

In memory that is `fit_encoder`. Rows in batches take the same steps, a pass each, and give the
same result up to rounding:

1. `LevelSummary.of` each batch, and merge. Levels may appear at any time.
2. If there are dates or text, `Sample.of` each batch, and join. Then `plan_encoding`.
3. `TableSums.of` each batch, and merge; that gives `TableSums.encoder`.
4. `TableSums.cross_fit` each batch.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.threads import map_in_threads
from sklearn_ftrl._tables.blocks import Block
from sklearn_ftrl._tables.categories import Keys, Lookup, Sums, assign_folds
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.plan import (
    MAX_SAMPLE_ROWS,
    TREE_STYLE,
    EncodingPlan,
    Style,
    plan_encoding,
)
from sklearn_ftrl._tables.schema import Table
from sklearn_ftrl._tables.summary import SAMPLED_ROLES, LevelSummary, Sample
from sklearn_ftrl._tables.text import TextScores
from sklearn_ftrl._tables.vocabulary import CodedTable

MIN_ROWS_FOR_THREADS = 20_000
# A coarse statistic, and a pair's, cross their range in at most this many steps. Finer ones
# would cost bins, and let the trees tell the folds apart.
N_COARSE_STEPS, N_PAIR_STEPS = 16, 32


def fit_encoder(
    table: Table,
    targets: Any,
    weights: np.ndarray | None,
    *,
    seed: int,
    style: Style = TREE_STYLE,
    n_threads: int = 1,
    groups: np.ndarray | None = None,
) -> tuple[TableEncoder, Matrix]:
    """Return an encoder, and the training rows encoded without their own targets.

    Parameters
    ----------
    table
        From `read_table`.
    targets : float64 array or CSR, (n_rows, n_targets)
        A 0/1 label, one-hot classes or regression outputs.
    weights : (n_rows,) or None
        Not all zero.
    seed
        Fixes the folds.
    n_threads
        Does not change the result.
    groups
        As in `Rows`. A group stays within one fold.
    """
    summary, sample = LevelSummary.of(table, targets, weights, style.fills_gaps), None
    if table.schema.columns_with(*SAMPLED_ROLES):
        sample = Sample.of(
            table, targets, weights, seed, 0, MAX_SAMPLE_ROWS / summary.n_rows, groups
        )
    plan = plan_encoding(summary, seed=seed, style=style, sample=sample)
    rows = CodedTable(table, plan.encoder.vocabularies)
    folds, terms = assign_folds(seed, 0, table.n_rows, groups), plan.terms(targets, weights)

    # Unlike a `TableSums`, this holds the sums of only one group at a time.
    def fit_group(group: tuple[int, ...]) -> tuple[Lookup, np.ndarray]:
        keys = Keys.of(*rows.keys(group))
        sums = Sums.of(keys, folds, terms)
        return _to_lookup(plan, group, sums), sums.cross_fit(keys, folds)

    n_threads = n_threads if table.n_rows >= MIN_ROWS_FOR_THREADS else 1
    fitted = map_in_threads(fit_group, plan.averaged, n_threads)
    encoder = _with_statistics(plan, [lookup for lookup, _ in fitted])
    statistics = {lookup.columns: features for lookup, features in fitted}
    del fitted
    return encoder, _encode_training_rows(plan, encoder, rows, folds, statistics.pop)


@dataclass(frozen=True, eq=False)
class TableSums:
    """The `Sums` of each of a plan's groups, which add up over batches."""

    plan: EncodingPlan
    sums: tuple[Sums, ...]

    @classmethod
    def of(
        cls,
        plan: EncodingPlan,
        table: Table,
        targets: Any,
        weights: np.ndarray | None,
        row_offset: int,
        groups: np.ndarray | None = None,
    ) -> "TableSums":
        """Add up the batch that starts at row ``row_offset`` of the whole data."""
        rows = CodedTable(table, plan.encoder.vocabularies)
        folds, terms = (
            assign_folds(plan.seed, row_offset, table.n_rows, groups),
            plan.terms(targets, weights),
        )
        return cls(
            plan,
            tuple(Sums.of(Keys.of(*rows.keys(g)), folds, terms) for g in plan.averaged),
        )

    def merge(self, other: "TableSums") -> "TableSums":
        """Return the sums of both sets of rows."""
        return TableSums(self.plan, tuple(map(Sums.merge, self.sums, other.sums)))

    @cached_property
    def encoder(self) -> TableEncoder:
        """The encoder for new rows."""
        lookups = list(map(partial(_to_lookup, self.plan), self.plan.averaged, self.sums))
        return _with_statistics(self.plan, lookups)

    def cross_fit(
        self, table: Table, row_offset: int, groups: np.ndarray | None = None
    ) -> Matrix:
        """Return the features of a batch that is in these sums."""
        rows = CodedTable(table, self.encoder.vocabularies)
        folds = assign_folds(self.plan.seed, row_offset, table.n_rows, groups)

        def cross_fit(group: tuple[int, ...]) -> np.ndarray:
            return self.sums[self.plan.averaged.index(group)].cross_fit(
                Keys.of(*rows.keys(group)), folds
            )

        return _encode_training_rows(self.plan, self.encoder, rows, folds, cross_fit)


def _to_lookup(plan: EncodingPlan, group: tuple[int, ...], sums: Sums) -> Lookup:
    lookup = sums.to_lookup(group)
    # A pair's count would double its cost, and gains next to nothing.
    if len(group) > 1 and plan.encoder.rules > 1:
        lookup = lookup.without_count()
    is_noise = group in plan.doubtful and not sums.repeats_across_folds
    return lookup.emptied() if is_noise else lookup


def _with_statistics(plan: EncodingPlan, lookups: list[Lookup]) -> TableEncoder:
    return replace(plan.encoder, lookups=(*plan.encoder.lookups, *lookups))


def _encode_training_rows(
    plan: EncodingPlan,
    encoder: TableEncoder,
    rows: CodedTable,
    folds: np.ndarray,
    cross_fit: Callable[[tuple[int, ...]], np.ndarray],
) -> Matrix:
    def encode(block: Block) -> Any:
        if isinstance(block, TextScores):
            return block.transform(rows, folds, plan.text_folds[block.columns[0]])
        if not (
            isinstance(block, Lookup) and len(block.keys) and block.columns in plan.averaged
        ):
            return block.transform(rows)
        features = cross_fit(block.columns)[:, -block.width :]
        if plan.is_coarse:
            return _round_to_steps(features, block, N_COARSE_STEPS)
        return (
            features if block.has_count else _round_to_steps(features, block, N_PAIR_STEPS)
        )

    return encoder.assemble(rows.table, map(encode, encoder.derived_blocks))


def _round_to_steps(features: np.ndarray, lookup: Lookup, n_steps: int) -> np.ndarray:
    """Thresholds fall midway between the rounded values, so new rows need no rounding."""
    steps = np.ldexp(np.float32(1), np.frexp(np.ptp(lookup.values, axis=0) / n_steps)[1])
    return np.rint(features / steps) * steps
