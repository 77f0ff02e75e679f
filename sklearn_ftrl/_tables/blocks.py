"""Feature blocks: the parts of the matrix that an encoder makes of a table.

A block knows its source columns, its features' names and its ONNX form, and its fields are
its stored form. So explanations, constraints and exports work for any kind of block.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._tables.vocabulary import CodedTable


class ColumnNames(Protocol):
    """Words for a model's columns and their levels."""

    def column(self, position: int) -> str: ...

    def levels(self, position: int, codes: np.ndarray) -> str: ...


class OnnxColumns(Protocol):
    """A graph whose inputs are the user's columns. The methods return names of tensors."""

    graph: Any

    def texts(self, position: int) -> str:
        """Return a column of text as a vector of strings, a missing one being empty."""

    def numbers(self, positions: Sequence[int]) -> str:
        """Return some columns as a float64 matrix."""

    def keys(self, positions: Sequence[int]) -> str:
        """Return each row's key for a category column, or for a pair of them."""


class Block(ABC):
    """Adjacent features that come from ``columns``, by default all from one or two."""

    columns: tuple[int, ...]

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

    @abstractmethod
    def transform(self, rows: CodedTable) -> Any:
        """Return the features of new rows, as an array or as CSR."""

    def emptied(self) -> "Block":
        """Return a block of the same width with no tables, for a model that does not read it."""
        return self

    @abstractmethod
    def feature_name(self, index: int, names: ColumnNames) -> str:
        """Say how one of the features was derived."""

    @abstractmethod
    def to_onnx(self, inputs: OnnxColumns) -> str:
        """Add the nodes that compute the features, as a float64 matrix."""

    def onnx_product(self, inputs: OnnxColumns, weights: np.ndarray) -> str:
        """Add the features times a matrix. A wide block need not be made dense for that."""
        return str(inputs.graph.add("MatMul", self.to_onnx(inputs), weights))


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

    def to_onnx(self, inputs: OnnxColumns) -> str:
        return inputs.numbers(self.columns)
