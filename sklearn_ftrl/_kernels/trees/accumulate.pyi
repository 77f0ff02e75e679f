from typing import Any

import numpy as np

from sklearn_ftrl._kernels.trees.cells import CellFormat
from sklearn_ftrl._kernels.trees.partition import Partition
from sklearn_ftrl._kernels.trees.source import Source

MAX_TILE_WIDTH: int
WINDOW: int

class Accumulator(Source):
    def __init__(self, binned: Any, n_threads: int) -> None: ...
    def serve(
        self,
        partition: Partition,
        words: np.ndarray,
        cell_format: CellFormat,
        is_active: np.ndarray | None,
        least_hessian: float,
    ) -> None: ...
    def sum_nodes(
        self, splits: np.ndarray, nodes: list[int]
    ) -> tuple[np.ndarray, list[Any]]: ...
