"""Several outputs share each tree, so one of a much larger scale would choose every split."""

from dataclasses import replace
from functools import reduce

import numpy as np

from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._features.kinds.numbers import NumberRange

# Outputs are balanced if their spreads differ by more than this.
MAX_SPREAD_RATIO = 16


def find_output_factors(data: Dataset) -> np.ndarray | None:
    """Return powers of two that bring each output to the widest one's scale, if that is needed."""
    ranges = [
        reduce(NumberRange.merge, parts)
        for parts in zip(*data.collect(_measure), strict=True)
    ]
    spreads = np.sqrt([one.variance * (one.low < one.high) for one in ranges])
    ratios = np.divide(spreads.max(), spreads, out=np.ones(len(spreads)), where=spreads > 0)
    return np.exp2(np.rint(np.log2(ratios))) if ratios.max() > MAX_SPREAD_RATIO else None


def scale_outputs(factors: np.ndarray, rows: Rows) -> Rows:
    offset = None if rows.offset is None else rows.offset * factors
    return replace(rows, y=rows.y * factors, offset=offset)


def _measure(rows: Rows) -> list[NumberRange]:
    return [
        NumberRange.of(np.clip(column, -1e100, 1e100), rows.weights) for column in rows.y.T
    ]
