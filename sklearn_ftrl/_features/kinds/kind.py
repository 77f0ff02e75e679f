"""What a kind of column does, from the first training rows to its blocks of features."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._features.blocks import Block
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.outcomes import GetOutcomes
from sklearn_ftrl._features.read.columns import Column, Level
from sklearn_ftrl._features.read.schema import Detected, Schema, Table
from sklearn_ftrl._features.summary import Batch, Training
from sklearn_ftrl._features.vocabulary import CodedTable, Vocabulary


class Hints(NamedTuple):
    """What the parameters say about one column and one kind.

    Attributes
    ----------
    is_listed, is_auto
        Whether the kind's parameter lists the column, and whether it is "auto".
    must_parse
        Whether strings have to spell values, because the column may not hold levels.
    is_stream
        Whether the rows come from `partial_fit`.
    outcomes
        Gives the rows' targets, if they are known. Few columns need them.
    is_untyped
        Whether every column came as text, so that digits as text are no sign of a code.
    """

    is_listed: bool
    is_auto: bool
    must_parse: bool
    is_stream: bool
    outcomes: GetOutcomes | None
    is_untyped: bool = False


class FittedBlock(NamedTuple):
    """A block, and the vocabularies that it reads.

    If it uses targets, ``cross_fit(rows, folds)`` encodes training rows without their own.
    """

    block: Block
    vocabularies: Sequence[Vocabulary] = ()
    cross_fit: Callable[[CodedTable, np.ndarray], Any] | None = None


@dataclass(frozen=True)
class ColumnKind(ABC):
    """Detects its columns, holds later rows to them, summarises them and fits their blocks."""

    place: int
    name = ""
    # The estimators' parameter that lists columns of this kind, if there is one.
    parameter = ""
    # For a report, if `fit` may give a column no features.
    why_ignored = ""

    @abstractmethod
    def detect(self, column: Any, hints: Hints) -> Detected | None:
        """Return None to leave a column to later kinds. A listed one must be taken or refused."""

    @abstractmethod
    def accepts(self, schema: Schema, position: int) -> bool:
        """Return whether a column of a schema is of this kind."""

    @abstractmethod
    def conform(self, schema: Schema, position: int, column: Any) -> tuple[Column, str]:
        """Return a column whose type has changed as the schema has it, and any warning."""

    def summarise(self, batch: Batch, options: EncodingOptions) -> dict[Any, Any]:
        """Return values that have a ``merge`` method, under the same keys for every batch."""
        return {}

    def fit(self, training: Training) -> list[FittedBlock]:
        """Return the blocks of all the columns of this kind."""
        return []

    def open(self, column: Any, keys: Sequence[Level]) -> list[np.ndarray]:
        """Return the values of a column's parts, if this kind's columns have any."""
        return []

    def refit(self, training: Training, blocks: Sequence[Block]) -> list[FittedBlock]:
        """Fit again this kind's own among the ``blocks`` of a warm start, which all use targets."""
        return []

    def choices(self, schema: Schema, blocks: Sequence[Block]) -> dict[str, Any]:
        """Return the value of the kind's parameter that would give these blocks again."""
        return {}

    def columns(self, table: Table) -> dict[int, Any]:
        """Return a table's columns of this kind, by position."""
        return {p: c for p, c in table.columns.items() if self.accepts(table.schema, p)}

    def summaries(self, training: Training) -> dict[Any, Any]:
        """Return what `summarise` gave, merged over all the batches."""
        return training.summary.by_kind[self.name]
