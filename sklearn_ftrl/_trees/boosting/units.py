"""Choosing the fixed-point units in which weights, gradients and Hessians are summed.

Every unit is a power of two that depends only on the present totals over all the rows,
so that any sharding and any warm start choose alike.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._kernels.trees.cells import CellFormat

PACKED_BITS, WIDE_BITS, MASS_BITS = 30, 61, 51
# A gradient and a Hessian share one word if the average row's Hessian is this many units...
MIN_UNITS_PER_ROW = 64
# ...and at most this share of the gradients is "blurred": rounded to under four units.
MAX_BLURRED_SHARE = 0.05
# Split gains square the sums and multiply them by others, which must not overflow.
MAX_TOTAL = 1e100
# Rows that are drawn by size count several times, so their sums may exceed the totals. They get a
# spare bit, which it would take this many more rows than expected to use up.
MIN_ROWS_TO_OVERFLOW = 128


def unit_for(total: float, bits: int) -> float:
    """Return a power of two of which ``total`` is about ``2**bits`` units, and under twice that.

    The last bits of a float total depend on the order of its terms. The factor 0.5371 moves
    the point at which the unit doubles away from common totals, such as 512 rows.
    """
    return math.ldexp(1.0, max(math.frexp(total * 0.5371)[1], -800) - bits)


class WeightTotals(NamedTuple):
    """The weights of all the training rows."""

    n_rows: int
    total_weight: float
    # A weight above 1 counts as that many rows, and one below as one row.
    n_repeats: float
    least_weight: float


@dataclass(frozen=True)
class Weighting:
    """How every shard turns its weights into integers."""

    totals: WeightTotals
    # The total of sample weight times class weight.
    total: float
    class_weights: np.ndarray | None = None
    # Each class's part of the total.
    class_totals: np.ndarray | None = None

    @property
    def count_unit(self) -> float:
        """The unit of sample weight."""
        return unit_for(self.totals.total_weight, MASS_BITS)

    @property
    def mass_unit(self) -> float:
        """The unit of sample weight times class weight."""
        return unit_for(self.total, MASS_BITS)

    @property
    def weight_unit(self) -> float:
        """What weights are divided by, so that an unweighted gradient does not round to 0."""
        return max(1.0, unit_for(self.totals.total_weight, 32))

    @property
    def is_uniform(self) -> bool:
        """Whether every row weighs 1."""
        return (
            self.class_weights is None
            and self.totals.least_weight == self.totals.n_repeats / self.totals.n_rows == 1
        )

    @property
    def is_even(self) -> bool:
        """Whether the lightest row still weighs enough units of a packed cell."""
        least = min(self.totals.least_weight, 1.0)
        if self.class_weights is not None:
            least *= self.class_weights[self.class_weights > 0].min()
        return least / self.total >= MIN_UNITS_PER_ROW / 2**PACKED_BITS


class Units(NamedTuple):
    """The units of one round's trees, by output."""

    gradient: tuple[float, ...]
    hessian: tuple[float, ...]
    is_packed: bool

    def formats(
        self, leaf_width: int, count_unit: float, is_full: bool
    ) -> list[CellFormat]:
        """Return the cell format of each tree."""
        return [
            CellFormat(
                self.gradient[first : first + leaf_width],
                self.hessian[first],
                count_unit,
                self.is_packed,
                is_full,
            )
            for first in range(0, len(self.gradient), leaf_width)
        ]


def choose_units(
    totals: np.ndarray,
    weighting: Weighting,
    leaf_width: int,
    *,
    may_pack: bool,
    is_bounded: bool,
    spare_bits: int = 0,
) -> Units:
    """Return the units for the totals of a gradient pass; packed if that loses nothing."""
    gradients, hessians, blurred = (totals.T * weighting.weight_unit).tolist()
    if not all(total < MAX_TOTAL for total in gradients + hessians):
        raise ValueError(
            f"The gradients add up to more than {MAX_TOTAL:g}. Scale y and sample_weight "
            "down; if training diverged, lower learning_rate or set max_delta_step."
        )
    # The outputs of a vector leaf share the unit of the largest Hessian.
    shared = hessians if leaf_width == 1 else [max(hessians)] * leaf_width
    n_repeats = weighting.totals.n_repeats
    is_packed = bool(
        may_pack
        and weighting.is_even
        and all(
            own / unit_for(total, PACKED_BITS) >= MIN_UNITS_PER_ROW * n_repeats
            for own, total in zip(hessians, shared, strict=True)
        )
        and (is_bounded or max(blurred) <= MAX_BLURRED_SHARE * n_repeats)
    )
    bits = (PACKED_BITS if is_packed else WIDE_BITS) - spare_bits
    return Units(
        tuple(unit_for(total, bits) for total in gradients),
        tuple(unit_for(total, bits) for total in shared),
        is_packed,
    )


def usual_size(totals: np.ndarray, cell_format: CellFormat, n_drawn: float) -> float:
    """Return the size from which rows are always drawn, given their tree's totals."""
    gradients = totals[:, 0] / cell_format.gradient_units
    size = (gradients.sum() + totals[:, 1].sum() / cell_format.hessian_unit) / n_drawn
    # Rounded, so that the order in which the totals were added does not matter.
    unit = unit_for(size, 4)
    bits = PACKED_BITS if cell_format.is_packed else WIDE_BITS
    return min(math.ceil(size / unit * 1.0371) * unit, 2**bits / MIN_ROWS_TO_OVERFLOW)
