import numpy as np

def add_node_values(
    scores: np.ndarray,
    node_of_row: np.ndarray,
    values: np.ndarray,
    scores_out: np.ndarray,
    n_threads: int,
) -> None: ...
def tally_digits(
    targets: np.ndarray,
    scores: np.ndarray,
    node_of_row: np.ndarray,
    masses: np.ndarray,
    prefixes: np.ndarray,
    shift: int,
    n_threads: int,
) -> np.ndarray: ...
def leaf_quantiles(
    targets: np.ndarray,
    scores: np.ndarray,
    node_of_row: np.ndarray,
    masses: np.ndarray,
    n_nodes: int,
    share: float,
    n_threads: int,
) -> np.ndarray: ...
