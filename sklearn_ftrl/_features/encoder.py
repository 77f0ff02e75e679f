"""The fitted way from a user's table to the matrix that a model reads.

The matrix holds the numeric columns in their order; then ranks, indicators for trees, and the
statistics of each column and pair; then any other blocks.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, to_canonical_csr
from sklearn_ftrl._features.blocks import Block, NumberBlock
from sklearn_ftrl._features.kinds import KINDS
from sklearn_ftrl._features.kinds.crosses import Crosses
from sklearn_ftrl._features.kinds.lookup import Lookup
from sklearn_ftrl._features.kinds.numbers import ScaledNumbers
from sklearn_ftrl._features.read.schema import Schema, Table
from sklearn_ftrl._features.reading import read_later_rows
from sklearn_ftrl._features.vocabulary import CodedTable, Vocabulary


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """Blocks of features, and the levels that they know.

    Attributes
    ----------
    scaled_numbers
        What takes the place of the numeric columns, unless they are used as they are.
    n_rows, largest_target
        The rows behind the statistics, and what scaled their targets; 0 if that is not known.
    """

    schema: Schema
    vocabularies: tuple[Vocabulary, ...]
    lookups: tuple[Lookup, ...]
    other_blocks: tuple[Block, ...] = ()
    scaled_numbers: ScaledNumbers | None = None
    is_sparse: bool = False
    n_rows: int = 0
    largest_target: float = 0.0

    def __post_init__(self) -> None:
        n_codes = {v.column: v.n_codes for v in self.vocabularies}
        if not n_codes.keys() <= set(np.flatnonzero(self.is_categorical).tolist()):
            raise ValueError("Only category columns may have a vocabulary.")
        for block in self.derived_blocks:
            columns = np.array(block.columns, np.int64)
            is_in_range = ((columns >= 0) & (columns < len(self.is_categorical))).all()
            if not (is_in_range and block.can_read(self.is_categorical[columns], n_codes)):
                raise ValueError(
                    "Every column of a block needs a vocabulary, or the right kind."
                )

    def with_blocks(
        self, blocks: Sequence[Block], vocabularies: Iterable[Vocabulary]
    ) -> "TableEncoder":
        """Replace all the `derived_blocks`, and the vocabularies of some columns."""
        known = {v.column: v for v in (*self.vocabularies, *vocabularies)}
        stored: dict[str, Any] = {"scaled_numbers": [], "lookups": [], "other_blocks": []}
        for block in blocks:
            stored[block.stored_in].append(block)
        return replace(
            self,
            vocabularies=tuple(known[column] for column in sorted(known)),
            lookups=tuple(stored["lookups"]),
            other_blocks=tuple(stored["other_blocks"]),
            scaled_numbers=next(iter(stored["scaled_numbers"]), None),
        )

    @property
    def is_categorical(self) -> np.ndarray:
        """One flag per column, which is False for numbers and dates."""
        return self.schema.is_categorical

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """The parts of the matrix, in order."""
        if self.scaled_numbers or self.is_categorical.all():
            return self.derived_blocks
        numbers = NumberBlock(tuple(np.flatnonzero(~self.is_categorical).tolist()))
        return numbers, *self.derived_blocks

    @property
    def derived_blocks(self) -> tuple[Block, ...]:
        """The blocks other than numbers that are used as they are."""
        scaled = (self.scaled_numbers,) if self.scaled_numbers else ()
        return *scaled, *self.lookups, *self.other_blocks

    @cached_property
    def sources(self) -> np.ndarray:
        """The user's columns behind each feature, (n_features, 2); equal unless a pair."""
        positions = np.vstack([block.sources for block in self.blocks])
        return (self.schema.owners[positions] if self.schema.parts else positions).astype(
            np.int32
        )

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
        return read_later_rows(self.schema, X)

    def check_values(self, table: Table) -> None:
        """Refuse what `transform` would refuse, without deriving all the features."""
        if self.scaled_numbers is not None:
            self.scaled_numbers.transform(CodedTable(table, ()))

    def chosen_marks(self) -> dict[str, Any]:
        """Return the ``date_features`` and ``text_features`` that give these features."""
        marks: dict[str, Any] = {}
        for kind in KINDS:
            marks |= kind.choices(self.schema, self.derived_blocks)
        return marks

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
        is_dense = table.sparse is None
        size = max(1024, n_values // len(self.sources)) if is_dense else table.n_rows
        for start in range(0, table.n_rows, size):
            piece = rows.piece(slice(start, start + size))
            yield self.assemble(
                piece.table, (b.transform(piece) for b in self.derived_blocks)
            )

    def assemble(self, table: Table, parts: Iterable[Any]) -> Matrix:
        """Put the features of the `derived_blocks` side by side, after any plain numbers."""
        if self.is_sparse or (self.scaled_numbers and table.sparse is not None):
            first, *others = (sp.csr_matrix(part, dtype=np.float64) for part in parts)
            return to_canonical_csr(sp.hstack([first, *others], "csr") if others else first)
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
        flags = np.split(is_read, np.cumsum([block.width for block in self.blocks])[:-1])
        blocks = [
            block if is_block_read.any() else block.emptied()
            for block, is_block_read in zip(self.blocks, flags, strict=True)
            if block.is_derived
        ]
        kept = self.with_blocks(blocks, ())
        coded = {c for lookup in kept.lookups if len(lookup.keys) for c in lookup.columns}
        unused = [
            Vocabulary(v.column, ()) for v in self.vocabularies if v.column not in coded
        ]
        return self.with_blocks(blocks, unused)
