"""Turn a user's table into the numeric matrix that trees are grown on.

In memory, that is ``fit_encoder(read_table(X, categorical_features), ...)``. Data in
batches takes the same steps in three passes, and gives the same result up to rounding:

1. `LevelSummary.of` each batch and merge, then `plan_encoding`. Levels may appear at any time.
   Pairs depend on the numbers of levels, which is why this pass comes first.
2. `TableSums.of` each batch and merge, then `TableSums.to_encoder`.
3. `TableSums.cross_fit` each batch.

The matrix holds the numeric columns in their order, then indicators, then the count and
the target statistics of each column and of each pair.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.threads import map_in_threads
from sklearn_ftrl._tables.blocks import Block, NumberBlock
from sklearn_ftrl._tables.categories import Lookup, Sums, assign_folds, one_hot
from sklearn_ftrl._tables.plan import (
    CodedBatch,
    EncodingPlan,
    LevelSummary,
    MayPair,
    Vocabulary,
    plan_encoding,
)
from sklearn_ftrl._tables.schema import (
    Schema,
    Table,
)

MIN_ROWS_FOR_THREADS = 20_000


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """The fitted way from values to codes, and from codes to features."""

    schema: Schema
    vocabularies: tuple[Vocabulary, ...]
    lookups: tuple[Lookup, ...]

    def __post_init__(self) -> None:
        coded = {vocabulary.column for vocabulary in self.vocabularies}
        if not coded <= set(np.flatnonzero(self.is_categorical).tolist()):
            raise ValueError("Only category columns may have a vocabulary.")
        if not all(coded.issuperset(lookup.columns) for lookup in self.lookups):
            raise ValueError("Every column of a lookup needs a vocabulary.")

    @property
    def is_categorical(self) -> np.ndarray:
        """One flag per column of the user's."""
        return self.schema.is_categorical

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """The parts of the matrix, in order."""
        numeric = tuple(np.flatnonzero(~self.is_categorical).tolist())
        return (NumberBlock(numeric), *self.lookups) if numeric else self.lookups

    @cached_property
    def sources(self) -> np.ndarray:
        """The user's columns behind each feature, (n_features, 2); equal unless a pair."""
        return np.vstack([block.sources for block in self.blocks]).astype(np.int32)

    def locate(self, feature: int) -> tuple[Block, int]:
        """Return the block that has a feature, and the feature's place in it."""
        for block in self.blocks:
            if feature < block.width:
                break
            feature -= block.width
        return block, feature

    def encodes_like(self, other: "TableEncoder") -> bool:
        """Return whether both have the same levels, and give them the same features."""
        return (
            [(v.column, v.levels) for v in self.vocabularies]
            == [(v.column, v.levels) for v in other.vocabularies]
            and len(self.lookups) == len(other.lookups)
            and all(
                np.array_equal(ours.keys, theirs.keys)
                and np.array_equal(ours.values, theirs.values, equal_nan=True)
                for ours, theirs in zip(self.lookups, other.lookups, strict=True)
            )
        )

    def read(self, X: Any) -> Table:
        """Read new rows, checking their columns' number, names, order and kinds."""
        return self.schema.read(X)

    def transform(self, table: Table) -> Matrix:
        """Return the features of rows that took no part in the fit."""
        batch = CodedBatch(table, self.vocabularies)
        matrix, blocks = _lay_out(table, [lookup.width for lookup in self.lookups])
        for lookup, block in zip(self.lookups, blocks, strict=True):
            block[:] = lookup.encode(batch.keys(lookup.columns))
        return table.finish_matrix(matrix)


def fit_encoder(
    table: Table,
    targets: Any,
    weights: np.ndarray | None,
    *,
    seed: int,
    may_pair: MayPair | None = None,
    n_threads: int = 1,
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
    may_pair
        Says whether two columns, given by position, may be paired.
    n_threads
        Does not change the result.
    """
    plan = plan_encoding(
        LevelSummary.of(table, targets, weights), seed=seed, may_pair=may_pair
    )
    batch = CodedBatch(table, plan.vocabularies)
    folds = assign_folds(seed, 0, table.n_rows)
    terms = plan.terms(targets, weights)
    matrix, blocks = _start_training_matrix(plan, table, batch)

    # Unlike a `TableSums`, this holds the sums of only one group at a time.
    def fit_group(index: int) -> Lookup:
        keys = batch.keys(plan.groups[index])
        sums = Sums.of(keys, folds, terms)
        blocks[index][:] = sums.cross_fit(keys, folds)
        return sums.to_lookup(plan.groups[index])

    n_threads = n_threads if table.n_rows >= MIN_ROWS_FOR_THREADS else 1
    lookups = map_in_threads(fit_group, range(len(plan.groups)), n_threads)
    return _build_encoder(plan, lookups), table.finish_matrix(matrix)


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
    ) -> "TableSums":
        """Add up the batch that starts at row ``row_offset`` of the whole data."""
        batch = CodedBatch(table, plan.vocabularies)
        folds = assign_folds(plan.seed, row_offset, table.n_rows)
        terms = plan.terms(targets, weights)
        return cls(plan, tuple(Sums.of(batch.keys(g), folds, terms) for g in plan.groups))

    def merge(self, other: "TableSums") -> "TableSums":
        """Return the sums of both sets of rows."""
        return TableSums(self.plan, tuple(map(Sums.merge, self.sums, other.sums)))

    def to_encoder(self) -> TableEncoder:
        """Return the encoder for new rows."""
        lookups = list(map(Sums.to_lookup, self.sums, self.plan.groups))
        return _build_encoder(self.plan, lookups)

    def cross_fit(self, table: Table, row_offset: int) -> Matrix:
        """Return the features of a batch that is in these sums."""
        batch = CodedBatch(table, self.plan.vocabularies)
        folds = assign_folds(self.plan.seed, row_offset, table.n_rows)
        matrix, blocks = _start_training_matrix(self.plan, table, batch)
        for group, sums, block in zip(self.plan.groups, self.sums, blocks, strict=True):
            block[:] = sums.cross_fit(batch.keys(group), folds)
        return table.finish_matrix(matrix)


def _indicators(plan: EncodingPlan) -> list[Lookup]:
    n_levels = {v.column: len(v.levels) for v in plan.vocabularies}
    return [one_hot(column, n_levels[column]) for column in plan.one_hot]


def _build_encoder(plan: EncodingPlan, group_lookups: list[Lookup]) -> TableEncoder:
    lookups = (*_indicators(plan), *group_lookups)
    return TableEncoder(plan.schema, plan.vocabularies, lookups)


def _start_training_matrix(
    plan: EncodingPlan, table: Table, batch: CodedBatch
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Fill in the features that need no targets; return a view for each group's."""
    indicators = _indicators(plan)
    widths = [lookup.width for lookup in indicators]
    widths += [1 + plan.projection.shape[1]] * len(plan.groups)
    matrix, blocks = _lay_out(table, widths)
    for lookup, block in zip(indicators, blocks, strict=False):
        block[:] = lookup.encode(batch.keys(lookup.columns))
    return matrix, blocks[len(indicators) :]


def _lay_out(table: Table, widths: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a matrix with the numeric columns filled in, and views of the rest."""
    matrix = table.new_matrix(sum(widths))
    stops = matrix.shape[1] - sum(widths) + np.cumsum(widths, dtype=int)
    return matrix, [
        matrix[:, stop - w : stop] for stop, w in zip(stops, widths, strict=True)
    ]
