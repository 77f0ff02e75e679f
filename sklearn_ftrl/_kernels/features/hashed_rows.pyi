from typing import Any

import numpy as np

def assemble(
    bags: list[Any], n_rows: int, n_columns: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
