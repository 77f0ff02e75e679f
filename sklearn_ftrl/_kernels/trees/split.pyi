from typing import Any

from sklearn_ftrl._kernels.trees.binning import Bins
from sklearn_ftrl._kernels.trees.cells import CellFormat

class SplitFinder:
    def __init__(
        self, bins: Bins, cell_format: CellFormat, options: Any, n_threads: int
    ) -> None: ...
    def switch_to(self, bins: Bins, cell_format: CellFormat) -> bool: ...
