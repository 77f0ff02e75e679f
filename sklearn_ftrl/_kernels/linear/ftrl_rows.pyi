import numpy as np

class RowReader:
    def __init__(
        self,
        values: np.ndarray,
        indices: np.ndarray | None = None,
        indptr: np.ndarray | None = None,
    ) -> None: ...

def multiply(
    reader: RowReader,
    first_row: int,
    table: np.ndarray,
    absolute: bool,
    products_out: np.ndarray,
) -> None: ...
def measure_norms(reader: RowReader, rows: np.ndarray, norms_out: np.ndarray) -> None: ...
def shuffle(items: np.ndarray, seed: int) -> None: ...
def mark_first_sightings(items: np.ndarray, is_seen: np.ndarray) -> np.ndarray: ...
