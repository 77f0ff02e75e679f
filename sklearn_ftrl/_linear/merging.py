"""Merging the FTRL cells of shards that have learned side by side from one model.

A merge sums the changes to n, averages the weights, and rebuilds z = −w·D − sign(w)·l1.
Summing the changes to z instead overshoots once the shards near the optimum by themselves.

A shard's weight in the average is its *share*: the part of a feature's updates that it makes.
Weighting by the change to n has the same expectation, but would favour the shards that met the
rare label, whose gradients are large.

Averaging alone would divide the progress by the number of shards. So each shard shrinks its n
first, until its steps are 1 / share times as long. Small moves then add up as they would in
one process, and no step is longer than an untrained model's first.

The last term is clip(z, −l1, l1), the part of z that is *held* back by l1. Its changes are
summed like those of n. That gives the formula above wherever the shards agree on the sign, and
lets a weight at zero gather evidence from all the shards.

All arrays of cells here end with the intercept's.
"""

from dataclasses import replace

import numpy as np

from sklearn_ftrl._linear.prediction import Derivation, derive_curvatures, derive_weights
from sklearn_ftrl._linear.state import Rule, State, Terms


def lengthen_steps(state: State, cells: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return cells of the same weights, whose steps are longer by ``1 / shares``."""
    exponent = -state.rule.power
    n = cells[:, 1] * shares[:, None] ** (1 / exponent if exponent else 0)
    return _build_cells(state, *_split_cells(state, cells), n)


def shard_contribution(
    state: State, before: np.ndarray, after: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return a shard's share of the weights, and its changes to the held part and to n."""
    weights, held = _split_cells(state, after)
    held -= _apply(_held_by_l1, state, before)
    return np.stack([shares[:, None] * weights, held, after[:, 1] - before[:, 1]], axis=1)


def merge_contributions(state: State, contributions: np.ndarray) -> np.ndarray:
    """Return a state's cells, given the sum of all the shards' contributions."""
    held = _apply(_held_by_l1, state, state.cells) + contributions[:, 1]
    n = state.cells[:, 1] + contributions[:, 2]
    return _build_cells(state, contributions[:, 0], held, n)


def under_rule(state: State, rule: Rule) -> State:
    """Return the state under another rule. New penalties move the weights; new rates do not.

    It shares the arrays unless z had to be rebuilt.
    """
    penalised = replace(state, rule=replace(state.rule, l1=rule.l1, l2=rule.l2))
    # z depends on neither of these two.
    same_z = replace(
        penalised.rule, shrinkage=rule.shrinkage, fit_intercept=rule.fit_intercept
    )
    if same_z == rule:
        return replace(state, rule=rule)
    before = penalised.compact()
    after, cells = replace(before, rule=rule), before.cells
    weights, held = _split_cells(before, cells)
    return replace(after, cells=_build_cells(after, weights, held, cells[:, 1])).copy()


def _held_by_l1(terms: Terms, cells: np.ndarray) -> np.ndarray:
    return np.clip(cells[:, 0], -terms.table[1], terms.table[1])


def _split_cells(state: State, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and the held part of z, from which `_build_cells` gives z back."""
    return _apply(derive_weights, state, cells), _apply(_held_by_l1, state, cells)


def _build_cells(
    state: State, weights: np.ndarray, held: np.ndarray, n: np.ndarray
) -> np.ndarray:
    return np.stack([held - weights * _apply(derive_curvatures, state, n), n], axis=1)


def _apply(function: Derivation, state: State, cells: np.ndarray) -> np.ndarray:
    """Apply a function with the features' terms, and to the last row with the intercept's."""
    features, intercept = state.terms
    return np.concatenate([function(features, cells[:-1]), function(intercept, cells[-1:])])
