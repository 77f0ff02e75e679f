"""Feature blocks: the parts of the matrix that an encoder makes of a table.

A block knows its source columns, its features' names and its ONNX form, and its fields are
its stored form. So explanations, constraints and exports work for any kind of block.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.persistence import fields_of
from sklearn_ftrl._features.read.columns import Level
from sklearn_ftrl._features.vocabulary import CodedTable

# Features of some rows, and where each entry's feature is in the whole matrix.
Part = tuple[sp.csr_matrix, np.ndarray]


class ColumnNames(Protocol):
    """Words for a model's columns and their levels."""

    def column(self, position: int) -> str: ...

    def levels(self, columns: tuple[int, ...], keys: np.ndarray) -> str: ...


class GraphColumns(Protocol):
    """A graph whose inputs are the user's columns. The methods return names of tensors."""

    graph: Any

    def texts(self, position: int) -> str:
        """Return a column of text as a vector of strings, a missing one being empty."""

    def numbers(self, positions: Sequence[int]) -> str:
        """Return some columns as a float64 matrix."""

    def keys(self, positions: Sequence[int]) -> str:
        """Return each row's key for a category column, or for a pair of them."""


class Side(NamedTuple):
    """The condition for one side of a split, and whether missing values take that side."""

    condition: str
    takes_missing: bool = False


class Split(NamedTuple):
    """A tree's split on a feature, and whether that feature ``had_gaps`` in training."""

    threshold: float
    missing_left: bool
    had_gaps: bool
    zero_as_missing: bool

    def sides(self, name: str, limit: str) -> tuple[Side, Side]:
        left = Side(f"{name} ≤ {limit}", self.had_gaps and self.missing_left)
        return left, Side(f"{name} > {limit}", self.had_gaps and not self.missing_left)


@dataclass
class LateFeatures:
    """The feature and the spelling of each level or token that later batches brought to a column.

    ``loose`` has the features again, under what `loosen` makes of the levels.
    """

    features: dict[Level, int] = field(default_factory=dict)
    loose: dict[Level, int] = field(default_factory=dict)
    spellings: dict[Level, str] = field(default_factory=dict)


class Block(ABC):
    """Adjacent features that come from ``columns``, by default all from one or two."""

    columns: tuple[int, ...]
    # The field of the encoder that holds it.
    stored_in = "other_blocks"
    # Whether the features differ from the user's values, and are NaN where those are missing.
    is_derived, passes_gaps = True, False

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features."""

    @property
    def sources(self) -> np.ndarray:
        """The columns behind each feature, (width, 2); they are equal unless it is a pair's."""
        return np.tile((self.columns[0], self.columns[-1]), (self.width, 1))

    @property
    def direction(self) -> int:
        """1 if the features rise with their column, -1 if they fall, and 0 if neither."""
        return 0

    @property
    def uses_targets(self) -> bool:
        """Whether a training row would see its own target in what `transform` returns."""
        return False

    @property
    def is_two_indicators(self) -> bool:
        """Whether there are two features, and one of them is 1 where the other is 0."""
        return False

    def can_read(self, is_categorical: np.ndarray, n_codes: dict[int, int]) -> bool:
        """Check a stored block, given a flag for each of its columns and each vocabulary's size."""
        return not is_categorical.any()

    def equals(self, other: "Block") -> bool:
        return type(self) is type(other) and all(
            np.array_equal(ours, getattr(other, name), equal_nan=True)
            if isinstance(ours, np.ndarray)
            else ours == getattr(other, name)
            for name, ours in fields_of(self).items()
        )

    @abstractmethod
    def transform(self, rows: CodedTable) -> Any:
        """Return the features of new rows, as an array or as CSR."""

    def emptied(self) -> "Block":
        """Return a block of the same width with no tables, for a model that does not read it."""
        return self

    @abstractmethod
    def feature_name(self, index: int, names: ColumnNames) -> str:
        """Say how one of the features was derived."""

    def describe_split(
        self, index: int, split: Split, names: ColumnNames
    ) -> tuple[Side, Side] | None:
        """Return the left and right of a split, if there are better words than its threshold."""
        return None

    @abstractmethod
    def to_graph(self, inputs: GraphColumns) -> str:
        """Add the nodes that compute the features, as a float64 matrix."""

    def graph_product(self, inputs: GraphColumns, weights: np.ndarray) -> str:
        """Add the features times a matrix. A wide block need not be made dense for that."""
        return str(inputs.graph.add("MatMul", self.to_graph(inputs), weights))

    # A stream may bring new levels or words: see growth.py.

    def find_new(self, rows: CodedTable, late: LateFeatures) -> list[tuple[Level, str]]:
        """Return the levels or tokens, with their spellings, that have no feature yet."""
        return []

    def transform_late(
        self, rows: CodedTable, late: LateFeatures, start: int
    ) -> list[Part]:
        """Do as `transform` does, with the late features. The block's own begin at ``start``."""
        matrix = sp.csr_matrix(self.transform(rows)).sorted_indices()
        return [(matrix, start + matrix.indices)]

    def grown(self, late: LateFeatures, moved_codes: Any) -> tuple["Block", np.ndarray]:
        """Return the block with any late features in it, and the places there of old and late ones.

        ``moved_codes`` has the new code of each old level, of a gap, and then of each late level.
        """
        return self, np.arange(self.width)


def one_per_row(columns: np.ndarray, width: int) -> sp.csr_matrix:
    """Return a matrix with a 1 in the given column of each row, unless that is out of range."""
    is_set = (columns >= 0) & (columns < width)
    indptr = np.concatenate([[0], np.cumsum(is_set)])
    return sp.csr_matrix(
        (np.ones(indptr[-1]), columns[is_set], indptr), (len(columns), width)
    )


@dataclass(frozen=True)
class NumberBlock(Block):
    """The numeric columns as they are. A schema implies this block, so it is not stored."""

    columns: tuple[int, ...]

    is_derived, passes_gaps = False, True

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def sources(self) -> np.ndarray:
        return np.repeat(self.columns, 2).reshape(-1, 2)

    @property
    def direction(self) -> int:
        return 1

    def transform(self, rows: CodedTable) -> np.ndarray:
        return np.column_stack(
            [rows.table.numbers(column).values for column in self.columns]
        )

    def feature_name(self, index: int, names: ColumnNames) -> str:
        return names.column(self.columns[index])

    def to_graph(self, inputs: GraphColumns) -> str:
        return inputs.numbers(self.columns)
