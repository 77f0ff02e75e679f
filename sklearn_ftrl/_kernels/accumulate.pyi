from typing import Any

import numpy as np

from sklearn_ftrl._kernels.cells import CellFormat
from sklearn_ftrl._kernels.histogram import Histogram
from sklearn_ftrl._kernels.partition import Partition

MAX_TILE_WIDTH: int
WINDOW: int

class Accumulator:
    def __init__(self, binned: Any, n_threads: int) -> None: ...
    def serve(
        self,
        partition: Partition,
        words: np.ndarray,
        cell_format: CellFormat,
        is_active: np.ndarray | None,
        least_hessian: float,
    ) -> None: ...
    def smaller_child(self, splits: np.ndarray, left: int) -> int: ...
    def fill(
        self, splits: np.ndarray, nodes: list[int], histograms: list[Histogram]
    ) -> None: ...
