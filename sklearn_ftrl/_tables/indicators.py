"""An indicator for each level of a column, for the families that take no NaN."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._tables.blocks import Block, ColumnNames, OnnxColumns, one_per_row
from sklearn_ftrl._tables.vocabulary import CodedTable

# With up to this many levels, an unseen one is the mixture of them all. With more, it sets no
# indicator, which a model of many small weights reads as the same.
MAX_MIXED_LEVELS = 32


@dataclass(frozen=True, eq=False)
class Indicators(Block):
    """A feature for each of ``n_codes`` codes, the last of which may be the missing value's.

    ``shares`` holds the features of any other code, or is empty if they are all 0.
    """

    columns: tuple[int, ...]
    n_codes: int
    shares: np.ndarray

    def __post_init__(self) -> None:
        is_sound = (
            self.shares.shape in ((0,), (self.n_codes,)) and self.shares.dtype == np.float64
        )
        if not (is_sound and len(self.columns) == 1 and self.n_codes > 0):
            raise ValueError(
                "Indicators need one column, and a share for each code or none."
            )

    @classmethod
    def fit(cls, column: int, counts: list[int], n_missing: int) -> "Indicators":
        """Take each level's number of rows."""
        counts = counts + [n_missing] * (n_missing > 0)
        shares = (
            np.array(counts) / sum(counts)
            if len(counts) <= MAX_MIXED_LEVELS
            else np.empty(0)
        )
        return cls((column,), len(counts), shares)

    @property
    def width(self) -> int:
        return self.n_codes

    def transform(self, rows: CodedTable) -> sp.csr_matrix:
        codes = rows.codes[self.columns[0]]
        matrix, is_other = one_per_row(codes, self.width), codes >= self.width
        if len(self.shares) and is_other.any():
            return matrix + sp.csr_matrix(is_other[:, None]) @ sp.csr_matrix(self.shares)
        return matrix

    def feature_name(self, index: int, names: ColumnNames) -> str:
        (column,) = self.columns
        return f"{names.column(column)} = {names.levels(column, np.array([index]))}"

    def to_onnx(self, inputs: OnnxColumns) -> str:
        return self.onnx_product(inputs, np.eye(self.width))

    def onnx_product(self, inputs: OnnxColumns, weights: np.ndarray) -> str:
        other = self.shares @ weights if len(self.shares) else np.zeros(weights.shape[1])
        return str(
            inputs.graph.add(
                "Gather", np.vstack([weights, other, other]), inputs.keys(self.columns)
            )
        )
