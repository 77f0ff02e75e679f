"""Which numeric columns to cross."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.kinds.crosses import Crosses
from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._training import Job
from sklearn_ftrl._trees.boosters import make_booster
from sklearn_ftrl._trees.constraints import Constraints
from sklearn_ftrl._trees.settings import TreeSettings

N_CROSSED_COLUMNS = 6
# A short fit ranks the columns.
PILOT_ROUNDS = 25


def with_crosses(settings: TreeSettings, job: Job) -> Job:
    """Add crosses of the columns that a pilot fit finds useful, or those of a warm start."""
    encoder, earlier = job.features.encoder, job.plan.earlier
    if encoder is None:
        return job
    if earlier is not None:
        crosses = earlier.features.encoder.crosses if earlier.features.encoder else None
    else:
        pilot = make_booster(settings, replace(job, held_out=None), None)
        for _ in range(PILOT_ROUNDS):
            pilot.add_round()
        constraints = settings.constraints(job.features.columns)
        crosses = choose_crosses(encoder, pilot.forest().feature_gains(), constraints)
    if crosses is None:
        return job
    add = partial(add_crosses, crosses, encoder.is_categorical)
    features = replace(job.features, encoder=encoder.with_crosses(crosses))
    rows, held_out = job.rows.map(add), job.held_out and job.held_out.map(add)
    return replace(job, features=features, rows=rows, held_out=held_out)


def choose_crosses(
    encoder: TableEncoder, gains: np.ndarray, constraints: Constraints
) -> Crosses | None:
    """Pair the columns of the highest gains, given one gain for each feature."""
    numeric = np.flatnonzero(~encoder.is_categorical)
    gains = gains[: len(numeric)] * (encoder.schema.kinds[numeric] == Kind.NUMBERS)
    owners = encoder.schema.owners
    if constraints.directions is not None:
        gains = gains * (constraints.directions[owners[numeric]] == 0)
    best = np.argsort(-gains, kind="stable")[
        : min(N_CROSSED_COLUMNS, np.count_nonzero(gains))
    ]
    pairs = [
        pair
        for pair in combinations(np.sort(numeric[best]).tolist(), 2)
        if constraints.may_pair(*owners[list(pair)])
    ]
    return Crosses(tuple(np.ravel(pairs).tolist())) if pairs else None


def add_crosses(crosses: Crosses, is_categorical: np.ndarray, rows: Rows) -> Rows:
    return replace(rows, X=crosses.append_to(rows.X, is_categorical))
