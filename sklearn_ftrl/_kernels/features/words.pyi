from collections.abc import Sequence

import numpy as np

def tokenise(
    texts: Sequence[str], codes: np.ndarray, factors: np.ndarray, pair_factor: int
) -> tuple[np.ndarray, np.ndarray]: ...
