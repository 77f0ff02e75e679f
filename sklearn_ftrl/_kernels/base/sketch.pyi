import numpy as np

def sort_columns(starts: np.ndarray, entries: np.ndarray) -> None: ...
def tally_sorted(
    starts: np.ndarray, values: np.ndarray, masses: np.ndarray, workspace: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
def summarise_tally(
    starts: np.ndarray, values: np.ndarray, masses: np.ndarray
) -> np.ndarray: ...
def merge_summaries(
    starts_a: np.ndarray, entries_a: np.ndarray, starts_b: np.ndarray, entries_b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
def query_ranks(entries: np.ndarray, ranks: np.ndarray) -> np.ndarray: ...
def prune_summaries(
    starts: np.ndarray, entries: np.ndarray, budget: int
) -> tuple[np.ndarray, np.ndarray]: ...
def find_cuts(
    starts: np.ndarray,
    values: np.ndarray,
    masses: np.ndarray,
    zero_masses: np.ndarray,
    is_pruned: np.ndarray,
    max_bins: int,
) -> tuple[np.ndarray, np.ndarray]: ...
