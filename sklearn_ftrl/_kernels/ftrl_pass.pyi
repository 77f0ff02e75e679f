from typing import Any

import numpy as np

from sklearn_ftrl._kernels.ftrl_rows import RowReader

def learn(
    state: Any,
    reader: RowReader,
    visits: Any,
    tally: np.ndarray,
    fresh_tally: np.ndarray,
    n_threads: int,
    use_locking: bool,
) -> None: ...
