"""Which numeric columns to cross."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.kinds.crosses import Crosses
from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._trees.constraints import Constraints

N_CROSSED_COLUMNS = 6
# A short fit ranks the columns.
PILOT_ROUNDS, PILOT_RATE = 25, 0.25


def choose_crosses(
    encoder: TableEncoder, gains: np.ndarray, constraints: Constraints
) -> Crosses | None:
    """Pair the columns of the highest gains, given one gain for each feature."""
    numeric = np.flatnonzero(~encoder.is_categorical)
    gains = gains[: len(numeric)] * (encoder.schema.kinds[numeric] == Kind.NUMBERS)
    if constraints.directions is not None:
        gains = gains * (constraints.directions[numeric] == 0)
    best = np.argsort(-gains, kind="stable")[
        : min(N_CROSSED_COLUMNS, np.count_nonzero(gains))
    ]
    pairs = [
        pair
        for pair in combinations(np.sort(numeric[best]).tolist(), 2)
        if constraints.may_pair(*pair)
    ]
    return Crosses(tuple(np.ravel(pairs).tolist())) if pairs else None


def add_crosses(crosses: Crosses, is_categorical: np.ndarray, rows: Rows) -> Rows:
    return replace(rows, X=crosses.append_to(rows.X, is_categorical))
