"""Sums, differences and ratios of pairs of numeric columns."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, to_canonical_csr
from sklearn_ftrl._features.blocks import Block, ColumnNames, GraphColumns
from sklearn_ftrl._features.vocabulary import CodedTable

# Each one's sign, and its operator in NumPy and in ONNX.
OPERATIONS = (("+", np.add, "Add"), ("−", np.subtract, "Sub"), ("/", np.divide, "Div"))


@dataclass(frozen=True, eq=False)
class Crosses(Block):
    """Each operation in turn, on every pair. ``columns`` lists the pairs end to end."""

    columns: tuple[int, ...]

    passes_gaps = True

    def __post_init__(self) -> None:
        if not self.columns or len(self.columns) % 2:
            raise ValueError("Crosses need pairs of columns.")

    @property
    def width(self) -> int:
        return len(self.sources)

    @property
    def sources(self) -> np.ndarray:
        return np.tile(np.reshape(self.columns, (-1, 2)), (len(OPERATIONS), 1))

    def transform(self, rows: CodedTable) -> np.ndarray:
        return _cross(
            np.column_stack([rows.table.numbers(column).values for column in self.columns])
        )

    def append_to(self, features: Matrix, is_categorical: np.ndarray) -> Matrix:
        """Add the crosses to encoded rows, which begin with the numeric columns."""
        values = features[:, (np.cumsum(~is_categorical) - 1)[list(self.columns)]]
        if sp.issparse(features):
            return to_canonical_csr(
                sp.hstack([features, sp.csr_matrix(_cross(values.toarray()))], "csr")
            )
        return np.hstack([features, _cross(values)])

    def feature_name(self, index: int, names: ColumnNames) -> str:
        first, second = map(names.column, self.sources[index].tolist())
        return f"{first} {OPERATIONS[2 * index // len(self.columns)][0]} {second}"

    def to_graph(self, inputs: GraphColumns) -> str:
        graph = inputs.graph
        # As in `_cross`, -0.0 becomes 0.0. onnxruntime would drop an Add of zero.
        sides = [graph.add("Sum", inputs.numbers(self.columns[i::2]), 0.0) for i in (0, 1)]
        crosses = graph.join([graph.add(operator, *sides) for _, _, operator in OPERATIONS])
        return str(graph.cast(graph.cast(crosses, np.float32), np.float64))


def _cross(values: np.ndarray) -> np.ndarray:
    """Trees take the infinities and gaps of a division by zero as they come."""
    # Adding zero removes the sign of -0.0, which a sparse matrix would not keep.
    values = values.astype(np.float64) + 0.0
    with np.errstate(all="ignore"):
        crosses = [
            operation(values[:, ::2], values[:, 1::2]) for _, operation, _ in OPERATIONS
        ]
        return np.hstack(crosses).astype(np.float32)
