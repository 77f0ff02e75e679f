"""The fitted way from a user's table to the matrix that a model reads.

The matrix holds the numeric columns in their order; then ranks, indicators for trees, and the
statistics of each column and pair; then any other blocks.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, to_canonical_csr
from sklearn_ftrl._base.persistence import fields_of
from sklearn_ftrl._tables.blocks import Block, NumberBlock
from sklearn_ftrl._tables.categories import Lookup
from sklearn_ftrl._tables.crosses import Crosses
from sklearn_ftrl._tables.indicators import Indicators
from sklearn_ftrl._tables.numbers import ScaledNumbers
from sklearn_ftrl._tables.schema import Schema, Table
from sklearn_ftrl._tables.text import TextScores, Words
from sklearn_ftrl._tables.vocabulary import CodedTable, Vocabulary


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """Blocks of features, and the levels that they know.

    Attributes
    ----------
    scaled_numbers
        What takes the place of the numeric columns, unless they are used as they are.
    rules
        The version of the rules by which it was planned.
    """

    schema: Schema
    vocabularies: tuple[Vocabulary, ...]
    lookups: tuple[Lookup, ...]
    other_blocks: tuple[Block, ...] = ()
    scaled_numbers: ScaledNumbers | None = None
    is_sparse: bool = False
    rules: int = 1

    def __post_init__(self) -> None:
        n_codes = {v.column: v.n_codes for v in self.vocabularies}
        categorical = set(np.flatnonzero(self.is_categorical).tolist())
        if not n_codes.keys() <= categorical:
            raise ValueError("Only category columns may have a vocabulary.")
        # A sparse matrix may have millions of columns, so only those in use are listed.
        blocks = list(
            filter(None, (self.scaled_numbers, *self.lookups, *self.other_blocks))
        )
        used = {
            c
            for block in blocks
            for c in block.columns
            if 0 <= c < len(self.is_categorical)
        }
        numeric = used - categorical
        # What each kind of block reads; numbers are the default.
        readable = {
            Lookup: n_codes.keys(),
            Indicators: n_codes.keys(),
            Words: categorical,
            TextScores: categorical,
        }
        for block in blocks:
            if not set(block.columns) <= readable.get(type(block), numeric):
                raise ValueError(
                    "Every column of a block needs a vocabulary, or the right kind."
                )
            if (
                isinstance(block, Indicators)
                and not 0 < n_codes[block.columns[0]] - block.width < 3
            ):
                raise ValueError("Indicators need a feature for each level.")

    @property
    def is_categorical(self) -> np.ndarray:
        """One flag per column of the user's."""
        return self.schema.is_categorical

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """The parts of the matrix, in order."""
        numeric = tuple(np.flatnonzero(~self.is_categorical).tolist())
        derived = (*self.lookups, *self.other_blocks)
        return (
            (self.scaled_numbers or NumberBlock(numeric), *derived) if numeric else derived
        )

    @cached_property
    def sources(self) -> np.ndarray:
        """The user's columns behind each feature, (n_features, 2); equal unless a pair."""
        return np.vstack([block.sources for block in self.blocks]).astype(np.int32)

    @property
    def crosses(self) -> Crosses | None:
        """The crosses of numeric columns, which come last if there are any."""
        return next(
            (block for block in self.other_blocks if isinstance(block, Crosses)), None
        )

    def with_crosses(self, crosses: Crosses | None) -> "TableEncoder":
        others = [block for block in self.other_blocks if block is not self.crosses]
        return replace(self, other_blocks=(*others, crosses) if crosses else tuple(others))

    def locate(self, feature: int) -> tuple[Block, int]:
        """Return the block that has a feature, and the feature's place in it."""
        for block in self.blocks:
            if feature < block.width:
                break
            feature -= block.width
        return block, feature

    def read(self, X: Any) -> Table:
        """Read new rows, checking their columns' number, names, order and kinds."""
        return self.schema.read(X)

    def transform(self, table: Table, *, checks_levels: bool = False) -> Matrix:
        """Return the features of rows that took no part in the fit."""
        rows = CodedTable(table, self.vocabularies)
        if checks_levels:
            rows.warn_of_unseen_levels()
        return self.assemble(
            table, (block.transform(rows) for block in self.derived_blocks)
        )

    def transform_pieces(self, table: Table, n_values: int) -> Iterator[Matrix]:
        """Do as `transform` does, checks included, for runs of rows of about ``n_values``."""
        rows = CodedTable(table, self.vocabularies)
        rows.warn_of_unseen_levels()
        size = (
            table.n_rows
            if table.sparse is not None
            else max(1024, n_values // len(self.sources))
        )
        for start in range(0, table.n_rows, size):
            piece = rows.piece(slice(start, start + size))
            yield self.assemble(
                piece.table, (b.transform(piece) for b in self.derived_blocks)
            )

    @property
    def derived_blocks(self) -> list[Block]:
        """The blocks other than numbers that are used as they are."""
        return [block for block in self.blocks if not isinstance(block, NumberBlock)]

    def assemble(self, table: Table, parts: Iterable[Any]) -> Matrix:
        """Put the features of the `derived_blocks` side by side, after any plain numbers."""
        if self.is_sparse:
            return to_canonical_csr(
                sp.hstack(list(map(sp.csr_matrix, parts)), "csr", np.float64)
            )
        width = sum(block.width for block in self.derived_blocks)
        matrix = (
            np.empty((table.n_rows, width))
            if self.scaled_numbers
            else table.new_matrix(width)
        )
        start = matrix.shape[1] - width
        for part in parts:
            matrix[:, start : start + part.shape[1]] = (
                part.toarray() if sp.issparse(part) else part
            )
            start += part.shape[1]
        return table.finish_matrix(matrix)

    def without_unread_tables(self, is_read: np.ndarray) -> "TableEncoder":
        """Empty the blocks of which a model reads no feature; all features keep their places."""
        stops = np.cumsum([block.width for block in self.blocks])
        kept = {
            id(block): block
            if is_read[stop - block.width : stop].any()
            else block.emptied()
            for block, stop in zip(self.blocks, stops, strict=True)
        }
        lookups: Any = tuple(kept[id(block)] for block in self.lookups)
        coded = {
            column for lookup in lookups if len(lookup.keys) for column in lookup.columns
        }
        return replace(
            self,
            vocabularies=tuple(
                v if v.column in coded else Vocabulary(v.column, ())
                for v in self.vocabularies
            ),
            lookups=lookups,
            other_blocks=tuple(kept[id(block)] for block in self.other_blocks),
        )

    def encodes_like(self, other: "TableEncoder") -> bool:
        """Return whether both give the same features, apart from those that the other emptied."""
        ours, theirs = (
            {v.column: v.levels for v in one.vocabularies} for one in (self, other)
        )
        return (
            all(levels in ((), ours.get(column)) for column, levels in theirs.items())
            and len(self.blocks) == len(other.blocks)
            and all(
                _are_equal(block, given) or _are_equal(block.emptied(), given)
                for block, given in zip(self.blocks, other.blocks, strict=True)
            )
        )


def _are_equal(first: Block, second: Block) -> bool:
    return type(first) is type(second) and all(
        np.array_equal(ours, theirs, equal_nan=True)
        if isinstance(ours, np.ndarray)
        else ours == theirs
        for ours, theirs in zip(
            fields_of(first).values(), fields_of(second).values(), strict=True
        )
    )
