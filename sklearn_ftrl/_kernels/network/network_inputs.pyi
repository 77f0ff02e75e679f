from typing import Any

import numpy as np

class RowReader:
    def __init__(self, matrix: Any, rows: np.ndarray) -> None: ...

def measure_nonzeros(
    reader: RowReader,
    weights: np.ndarray,
    counts_out: np.ndarray,
    totals_out: np.ndarray,
    means_out: np.ndarray,
    variances_out: np.ndarray,
) -> None: ...
def standardise_rows(
    reader: RowReader,
    input_of_column: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    dense_out: np.ndarray,
    lengths_out: np.ndarray,
    indices_out: np.ndarray,
    values_out: np.ndarray,
) -> int: ...
