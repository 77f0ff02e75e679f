"""One part of the rows, and their weights as whole numbers.

A tree's shard is built up by job: weights, then scores, then partitions, then histograms.
Its methods return small results, which add up over shards.
"""

from dataclasses import replace

import numpy as np

from sklearn_ftrl._base.memory import copy_with
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import Site
from sklearn_ftrl._trees.boosting.units import Weighting, WeightTotals


class WeightShard:
    """Rows of positive weight. Validation rows (``is_held_out``) fill no histogram."""

    def __init__(self, rows: Rows, site: Site, *, is_held_out: bool = False) -> None:
        self.X, self.weights, self.n_rows = rows.X, rows.weights, len(rows.y)
        self._n_threads, self._allocate = site.n_threads, site.allocate
        self._runs, self._is_held_out = site.runs or [(0, self.n_rows)], is_held_out
        # The kernels read one output after another.
        by_output = rows.y.reshape(self.n_rows, -1).T
        self.targets = copy_with(site.allocate, by_output, np.float64)
        self._rows = replace(rows, X=None, y=self.targets.T)

    def weight_totals(self) -> WeightTotals:
        if self.weights is None:
            return WeightTotals(self.n_rows, float(self.n_rows), float(self.n_rows), 1.0)
        n_repeats = np.maximum(self.weights, 1).sum()
        return WeightTotals(self.n_rows, self.weights.sum(), n_repeats, self.weights.min())

    def class_counts(self, n_classes: int, unit: float) -> np.ndarray:
        """Return each class's sample weight, in whole units."""
        labels = self.targets[0].astype(np.intp)
        if self.weights is None:
            return np.bincount(labels, minlength=n_classes) / unit
        return np.bincount(labels, np.maximum(np.rint(self.weights / unit), 1), n_classes)

    def set_weighting(self, weighting: Weighting) -> None:
        """Fix each row's class weight, and its mass: its whole weight, in whole units."""
        self._weighting = weighting
        self._class_weights = self._loss_weights = self.masses = None
        factors, weights = weighting.class_weights, self.weights
        if weighting.is_uniform and not self._is_held_out:
            return
        by_class, by_row = np.ones(1), np.ones(self.n_rows) if weights is None else weights
        self._loss_weights = weights
        if factors is not None:
            by_class = factors[self.targets[0].astype(np.intp)]
            self._class_weights = copy_with(self._allocate, by_class)
            self._loss_weights = copy_with(self._allocate, by_class * by_row)
        # Round before applying the sample weight, so that weight 2 equals two rows exactly.
        units = np.rint(by_class * weighting.weight_unit / weighting.mass_unit)
        masses = np.rint(units * (by_row / weighting.weight_unit))
        self.masses = copy_with(self._allocate, np.maximum(masses, by_class > 0))
