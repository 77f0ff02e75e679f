"""An indicator for each level of a column, for the families that take no NaN."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._features.blocks import (
    Block,
    ColumnNames,
    GraphColumns,
    LateFeatures,
    Part,
    one_per_row,
)
from sklearn_ftrl._features.read.casts import loosen
from sklearn_ftrl._features.read.columns import Level
from sklearn_ftrl._features.vocabulary import CodedTable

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
        is_few = len(counts) <= MAX_MIXED_LEVELS
        shares = np.array(counts) / sum(counts) if is_few else np.empty(0)
        return cls((column,), len(counts), shares)

    @property
    def width(self) -> int:
        return self.n_codes

    @property
    def is_two_indicators(self) -> bool:
        return self.width == 2

    def can_read(self, is_categorical: np.ndarray, n_codes: dict[int, int]) -> bool:
        return 0 < n_codes.get(self.columns[0], 0) - self.width < 3

    def transform(self, rows: CodedTable) -> sp.csr_matrix:
        return self._of_codes(rows.codes(self.columns[0]))

    def _of_codes(self, codes: np.ndarray) -> sp.csr_matrix:
        matrix, is_other = one_per_row(codes, self.width), codes >= self.width
        if len(self.shares) and is_other.any():
            return matrix + sp.csr_matrix(is_other[:, None]) @ sp.csr_matrix(self.shares)
        return matrix

    def feature_name(self, index: int, names: ColumnNames) -> str:
        return f"{names.column(self.columns[0])} = {names.levels(self.columns, np.array([index]))}"

    def to_graph(self, inputs: GraphColumns) -> str:
        return self.graph_product(inputs, np.eye(self.width))

    def graph_product(self, inputs: GraphColumns, weights: np.ndarray) -> str:
        other = self.shares @ weights if len(self.shares) else np.zeros(weights.shape[1])
        by_code = np.vstack([weights, other, other])
        return str(inputs.graph.add("Gather", by_code, inputs.keys(self.columns)))

    def _find_late(
        self, rows: CodedTable, late: LateFeatures
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return which of the rows' levels the vocabulary lacks, and their late features or -1."""
        known = rows.vocabularies[self.columns[0]]
        levels = rows.table.categories(self.columns[0]).levels
        is_unseen = known.code_levels(levels)[:-1] > len(known.levels)
        features = np.full(len(levels), -1)
        for code in np.flatnonzero(is_unseen).tolist() if late.features else ():
            level = levels[code]
            features[code] = late.features.get(level) or late.loose.get(loosen(level), -1)
        return is_unseen, features

    def find_new(self, rows: CodedTable, late: LateFeatures) -> list[tuple[Level, str]]:
        column = rows.table.categories(self.columns[0])
        is_unseen, features = self._find_late(rows, late)
        codes = np.flatnonzero(is_unseen & (features < 0) & (column.count_rows() > 0))
        return [(column.levels[code], "") for code in codes]

    def transform_late(
        self, rows: CodedTable, late: LateFeatures, start: int
    ) -> list[Part]:
        (position,) = self.columns
        by_level = np.append(self._find_late(rows, late)[1], -1)
        features = by_level[rows.table.categories(position).codes]
        is_late = features >= 0
        own = self._of_codes(np.where(is_late, -1, rows.codes(position))).sorted_indices()
        return [
            (one_per_row(is_late - 1, 1), features[is_late]),
            (own, start + own.indices),
        ]

    def grown(self, late: LateFeatures, moved_codes: Any) -> tuple[Block, np.ndarray]:
        # The missing value's feature, if there is one, stays the last.
        moved, width = moved_codes[: self.width], self.width + len(late.features)
        shares = np.bincount(moved, self.shares, width) if len(self.shares) else self.shares
        places = np.append(moved, moved_codes[-len(late.features) :])
        return Indicators(self.columns, width, shares), places
