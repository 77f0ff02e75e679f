"""A table: columns of any kind, from which an encoder derives the features."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, drop_single_column
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._features.blocks import one_per_row
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.evidence import Evidence
from sklearn_ftrl._features.features import Features, WeightsOf
from sklearn_ftrl._features.growth import GrowingEncoder
from sklearn_ftrl._features.kinds.lookup import KeyedTables, Lookup
from sklearn_ftrl._features.kinds.numbers import ScaledNumbers
from sklearn_ftrl._features.naming import Namer
from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._features.read.schema import RawTable, Table
from sklearn_ftrl._features.scaler import Scaler
from sklearn_ftrl._features.vocabulary import CodedTable

# Wider tables are scored in pieces of so many values, which stay in cache. A sparse matrix
# stores few of its values, so its pieces can be larger.
MAX_NARROW_FEATURES, PIECE_VALUES, SPARSE_PIECE_VALUES = 200, 2**21, 2**26


@dataclass(frozen=True, eq=False)
class TableFeatures(Features):
    """Until it is fitted, the encoder holds only the schema.

    While a stream brings new levels and words, ``growing`` derives the features in its place.
    ``evidence`` holds the first values of the columns that it has yet to settle.
    """

    encoder: TableEncoder
    growing: GrowingEncoder | None = None
    evidence: Evidence | None = None

    def check(self) -> None:
        super().check()
        kinds = self.encoder.schema.kinds
        is_whole = (self.encoder.schema.width, kinds.dtype) == (
            self.columns.count,
            np.uint8,
        )
        is_whole &= all(
            0 <= p < len(kinds) for p in (self.evidence.texts if self.evidence else ())
        )
        require(is_whole and kinds.max() <= sum(Kind), "the schema lacks a column's kind")
        require(self.scaler is self.growing is None, "a table is not in its stored form")

    @property
    def width(self) -> int:
        return len(self.encoder.sources) if self.growing is None else self.growing.width

    def _read(self, X: Any) -> Table:
        source = RawTable(X)
        # Where both sides have names, the schema compares them.
        if source.names is None or self.columns.names is None:
            self.columns.check(source.frame, source.n_columns)
        return self.encoder.read(source)

    def encode(self, checked: Table) -> Matrix:
        return self.encoder.transform(checked)

    def encode_new(self, table: Table) -> Matrix:
        """Do as `encode` does, after saying what is odd about the rows."""
        if self.growing is not None:
            return self.growing.transform(table)
        return self.encoder.transform(table, checks_levels=True)

    def transform(self, X: Any) -> Matrix:
        return self.encode_new(self.read(X).warn())

    def scores(self, model: Any, X: Any, n_jobs: int | None) -> np.ndarray:
        if (keyed := self._keyed_tables) is None or sp.issparse(X):
            return super().scores(model, X, n_jobs)
        table, lookups = self.read(X).warn(), self.encoder.lookups
        rows, matrix = (
            CodedTable(table, self.encoder.vocabularies),
            table.new_matrix(len(lookups)),
        )
        rows.warn_of_unseen_levels()
        for place, lookup in enumerate(lookups, -len(lookups)):
            matrix[:, place] = np.minimum(rows.keys(lookup.columns)[0], len(lookup.keys))
        return np.asarray(model.keyed_scores(matrix, keyed, n_jobs))

    @cached_property
    def _keyed_tables(self) -> KeyedTables | None:
        blocks: Any = self.encoder.derived_blocks
        # A float32 matrix must hold the keys.
        are_keyed = (
            blocks
            and self.peer_input
            and all(
                isinstance(block, Lookup) and block.is_grouping and len(block.keys) < 2**24
                for block in blocks
            )
        )
        return KeyedTables(tuple(block.values for block in blocks)) if are_keyed else None

    def pieces(self, X: Any) -> Iterator[Matrix]:
        is_sparse = self.encoder.is_sparse
        if self.growing is not None or not (is_sparse or self.width > MAX_NARROW_FEATURES):
            return super().pieces(X)
        n_values = SPARSE_PIECE_VALUES if is_sparse else PIECE_VALUES
        return self.encoder.transform_pieces(self.read(X).warn(), n_values)

    def with_numbers(self, numbers: ScaledNumbers) -> "TableFeatures":
        """Return the features with another scaling of the same numbers."""
        encoder, growing = replace(self.encoder, scaled_numbers=numbers), copy(self.growing)
        if growing is not None:
            growing.encoder = encoder
        return replace(self, encoder=encoder, growing=growing)

    def linear_shap(self, X: Any, weights_of: WeightsOf) -> np.ndarray:
        matrix = self.transform(X)
        to_columns = one_per_row(self.encoder.sources[:, 0], self.columns.count)
        by_output = (to_columns.multiply(w[:, None]) for w in weights_of(None).T)
        parts = [(matrix @ weights).toarray() for weights in by_output]
        return drop_single_column(np.stack(parts, axis=2))

    def names(self, namer: Namer) -> list[str]:
        return [
            b.feature_name(at, namer) for b in self.encoder.blocks for at in range(b.width)
        ]

    @property
    def number_scaler(self) -> Scaler | None:
        numbers = self.encoder.scaled_numbers
        return numbers.scaler if numbers else None

    def choices(self) -> dict[str, Any]:
        return self.encoder.chosen_marks()
