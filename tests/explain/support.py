"""Shapley values by their definition, and a small table to explain."""

from itertools import combinations
from math import comb

import numpy as np
import pytest


def expectation(tree, node, row, is_known, zero_as_missing):
    """Follow the row at known features, and the training weights at the others."""
    left = tree.left[node]
    if not left:
        return tree.value[node]
    children = left, left + 1
    if is_known[tree.feature[node]]:
        value = row[tree.feature[node]]
        is_missing = np.isnan(value) or (zero_as_missing and value == 0)
        goes_left = tree.missing_left[node] if is_missing else value <= tree.threshold[node]
        shares = [goes_left, not goes_left]
    else:
        weights = tree.weight[left : left + 2]
        shares = weights / weights.sum() if weights.any() else [0.5, 0.5]
    return sum(
        share * expectation(tree, child, row, is_known, zero_as_missing)
        for share, child in zip(shares, children, strict=True)
        if share
    )


def worth(forest, row, is_known):
    scores = forest.bias.copy()
    for index, tree in enumerate(forest.trees()):
        value = expectation(tree, 0, row, is_known, forest.zero_as_missing)
        first = index * len(value) % len(scores)
        scores[first : first + len(value)] += value
    return scores


def shapley(forest, row, player_of_feature, n_players):
    """Return (n_players, n_outputs) values, from the worth of every coalition."""
    worths = {
        frozenset(team): worth(forest, row, np.isin(player_of_feature, team))
        for size in range(n_players + 1)
        for team in combinations(range(n_players), size)
    }
    values = np.zeros((n_players, len(forest.bias)))
    for team, before in worths.items():
        for player in set(range(n_players)) - team:
            gain = worths[team | {player}] - before
            values[player] += gain / (n_players * comb(n_players - 1, len(team)))
    return values


def numbers(n_rows=300):
    """Return four columns with zeros and gaps, and a score in which they interact."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4)) * (rng.random((n_rows, 4)) < 0.8)
    X[:, 3] = X[:, 2] + 0.1 * X[:, 3]  # Twins leave nodes of oblivious trees empty.
    score = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3]
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, score


def shop(n_rows=600, library="pandas"):
    """Return a frame with a column of each kind, and a score that depends on most."""
    rng = np.random.default_rng(0)
    city, size, days = (rng.integers(n, size=n_rows) for n in (15, 3, 400))
    price = rng.normal(size=n_rows)
    columns = {
        "receipt": [f"r{i}" for i in range(n_rows)],
        "city": [f"city{i}" if i else None for i in city],
        "price in $, or $": price,
        "size": np.array(["S", "M", "L"])[size].tolist(),
        "day": (np.datetime64("2024-01-01") + days).astype("datetime64[us]"),
    }
    score = (city % 3) * (1 + price) + 2 * (size == 1) - (size == 2) + 2 * (days > 200)
    return pytest.importorskip(library).DataFrame(columns), score
