from collections.abc import Callable
from typing import Any

import numpy as np

from sklearn_ftrl._kernels.features.records import RecordHasher

class RecordScorer:
    def __init__(
        self,
        hasher: RecordHasher,
        complain: Callable[[list[str]], None],
        columns: np.ndarray,
        weights: np.ndarray,
        intercepts: np.ndarray,
    ) -> None: ...
    def score_one(self, fields: Any) -> float: ...
    def score_all(self, rows: list[Any], shared: dict[str, Any]) -> np.ndarray: ...
