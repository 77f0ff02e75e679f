from typing import Any

import numpy as np

from sklearn_ftrl._kernels.trees.histogram import HistogramPool
from sklearn_ftrl._kernels.trees.source import Source
from sklearn_ftrl._kernels.trees.split import SplitFinder

class Grower:
    splits: np.ndarray
    is_done: bool
    def __init__(self, options: Any, n_outputs: int, key: int) -> None: ...
    def open_nodes(self) -> list[int]: ...
    def to_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
    def prepare(
        self, source: Source, finder: SplitFinder, ranks: np.ndarray | None, n_drawn: int
    ) -> None: ...

def grow_trees(growers: list[Grower], pools: list[HistogramPool]) -> None: ...
