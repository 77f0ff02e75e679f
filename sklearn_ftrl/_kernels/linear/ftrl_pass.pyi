from typing import Any

import numpy as np

from sklearn_ftrl._kernels.linear.ftrl_rows import RowReader

def learn(
    state: Any,
    reader: RowReader,
    visits: Any,
    tallies: tuple[np.ndarray, np.ndarray, np.ndarray],
    n_threads: int,
    use_locking: bool,
) -> None: ...
def learn_one(
    state: Any, columns: np.ndarray, values: np.ndarray, target: float
) -> list[float]: ...
