"""The weights of one shard's rows, and the same as whole numbers, whose sums are exact."""

from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.memory import Allocator, copy_with
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._trees.boosting.units import Weighting


class RowWeights(NamedTuple):
    """What a `Weighting` makes of some rows. None stands for a weight of 1 in every row."""

    weight_unit: float = 1.0
    mass_unit: float = 1.0
    by_class: np.ndarray | None = None
    # Sample weight times class weight...
    combined: np.ndarray | None = None
    # ...and the same in whole mass units.
    masses: np.ndarray | None = None


def weigh_rows(rows: Rows, weighting: Weighting, allocate: Allocator) -> RowWeights:
    """Return each row's class weight, combined weight and mass."""
    by_class = np.ones(1)
    by_row = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    kept_by_class, combined = None, rows.weights
    if weighting.class_weights is not None:
        by_class = weighting.class_weights[rows.y[:, 0].astype(np.intp)]
        kept_by_class = copy_with(allocate, by_class)
        combined = copy_with(allocate, by_class * by_row)
    # Round before applying the sample weight, so that weight 2 equals two rows exactly.
    units = np.rint(by_class * weighting.weight_unit / weighting.mass_unit)
    masses = np.rint(units * (by_row / weighting.weight_unit))
    masses = copy_with(allocate, np.maximum(masses, by_class > 0))
    return RowWeights(
        weighting.weight_unit, weighting.mass_unit, kept_by_class, combined, masses
    )
