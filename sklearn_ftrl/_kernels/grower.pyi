from typing import Any

import numpy as np

from sklearn_ftrl._kernels.histogram import Histogram
from sklearn_ftrl._kernels.split import SplitFinder

class Grower:
    splits: np.ndarray
    is_done: bool
    def __init__(
        self, rules: Any, n_outputs: int, key: int, spare_histograms: list[Histogram]
    ) -> None: ...
    def open_nodes(self) -> list[int]: ...
    def to_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
    def grow(
        self,
        source: Any,
        finder: SplitFinder,
        ranks: np.ndarray | None,
        n_drawn: int,
        one_layer: bool,
    ) -> None: ...
