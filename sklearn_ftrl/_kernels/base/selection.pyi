import numpy as np

def make_workspace(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
def select_cuts(
    column: np.ndarray,
    max_bins: int,
    zero_as_missing: bool,
    workspace: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, int, int] | None: ...
