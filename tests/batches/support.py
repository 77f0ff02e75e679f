"""Data and batchings that several tests use."""

from itertools import pairwise

import numpy as np
import pandas as pd

from sklearn_ftrl._batches.shards import LocalShards, Site
from sklearn_ftrl._batches.stream import Stream
from tests.trees.helpers import mixed_data

SLOPES = np.linspace(-1, 1, 12)


def coarse_data(n_rows=3000, n_classes=2, seed=0):
    """Return dense, sparse and gappy columns with fewer distinct values than bins."""
    X, labels, target = mixed_data(n_rows, n_classes, seed)
    return X.round(1), labels, target


def shop_frame(n_rows=4000, seed=0):
    """Return a frame whose last rows bring a new shop, and labels that depend on shops."""
    rng = np.random.default_rng(seed)
    shop, price = rng.integers(30, size=n_rows), rng.normal(size=n_rows).round(1)
    shop[-200:] = 30
    day = rng.choice(["mon", "sat", None], n_rows)
    X = pd.DataFrame({"shop": [f"s{i}" for i in shop], "price": price, "day": day})
    return X, np.where(np.sin(shop) + price + rng.normal(size=n_rows) > 0, "buy", "leave")


def cut(*columns, at=(0, 1, 1, 700, 1900)):
    """Return uneven batches, among them one of a single row and an empty one."""
    edges = [*at, columns[0].shape[0]]
    return [tuple(column[a:b] for column in columns) for a, b in pairwise(edges)]


def linear_data(n_rows=20_000, seed=0):
    """Return half-empty columns, noisy labels and a noisy target, all linear in them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 12)) * (rng.random((n_rows, 12)) < 0.5)
    score = X @ SLOPES + 0.5
    return X, (score + rng.logistic(size=n_rows) > 0) * 1, score + rng.normal(size=n_rows)


class Dealt(Stream):
    """Makes each batch a shard that learns beside the others, as on a cluster."""

    is_local = False

    def to_shards(self, build, sizes, n_jobs):
        site = Site(1)
        return LocalShards([build(rows, site) for rows in self.results()])


def fit_side_by_side(model, X, y, n_shards):
    edges = np.linspace(0, len(y), n_shards + 1).astype(int)
    return model._fit(Dealt(cut(X, y, at=edges[:-1])), None)
