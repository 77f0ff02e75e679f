"""Finding the columns whose values a model tells apart, but float32 does not."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.names import Names, open_frame
from sklearn_ftrl._features.read.frames import read_column
from sklearn_ftrl._features.read.schema import as_array
from sklearn_ftrl._network.model import NetworkModel
from sklearn_ftrl.export._exported import Exported
from sklearn_ftrl.export._graph import Tensor

# A row of any data may lie within rounding of a threshold. Only a larger share is refused.
MAX_SHARE_AT_RISK = 0.01
# Up to a tenth of new rows of short decimals lie midway between two fitted values.
MAX_SHARE_ON_THRESHOLDS, MAX_ROWS_ON_THRESHOLDS = 0.15, 5
FLOAT32_BITS = 24
FLOAT32_MAX = float(np.finfo(np.float32).max)
# Times in whole quarter hours have thresholds at multiples of this, far from every row.
HALF_QUARTER_HOUR = 450
# Dates as YYYYMMDD; 2001 to 2039 in seconds, milli-, micro- and nanoseconds from 1970.
TIME_RANGES = [(1.9e7, 2.1e7), (1e9, 2.2e9), (1e12, 2.2e12), (1e15, 2.2e15), (1e18, 2.2e18)]


def inexact_thresholds(exported: Exported, n_bits: int) -> dict[int, np.ndarray]:
    """Return each numeric column's sorted thresholds of over ``n_bits`` significant bits."""
    forest, encoder = exported.forest, exported.features.encoder
    if forest is None:
        return {}
    is_split = (forest.left > 0) & (abs(forest.threshold) < FLOAT32_MAX)
    columns, thresholds = forest.feature[is_split], forest.threshold[is_split]
    is_kept = np.ldexp(np.frexp(thresholds)[0], n_bits) % 1 != 0
    is_kept &= thresholds % HALF_QUARTER_HOUR != 0
    if encoder is not None:  # Its first features are the numbers.
        is_kept &= columns < np.count_nonzero(~encoder.is_categorical)
        columns = encoder.sources[columns, 0]
    columns, thresholds = columns[is_kept], thresholds[is_kept]
    return {c: np.unique(thresholds[columns == c]) for c in np.unique(columns).tolist()}


def are_too_close(thresholds: np.ndarray) -> bool:
    """Guess from one column's thresholds whether many values lie within rounding of them."""
    # A single threshold says nothing of the spacing, so times are known by their size.
    if any(low < thresholds[0] <= thresholds[-1] < high for low, high in TIME_RANGES):
        return True
    steps, gaps = np.spacing(abs(thresholds[1:]).astype(np.float32)), np.diff(thresholds)
    return bool(np.sum(steps / np.maximum(gaps, steps)) > MAX_SHARE_AT_RISK * len(gaps))


def check_inputs(exported: Exported, inputs: list[Tensor], X_sample: Any = None) -> None:
    """Refuse float32 inputs for the columns that rounding would make the model misread."""
    dtypes = [tensor.dtype for tensor in inputs for _ in range(tensor.width)]
    narrow = {column for column, dtype in enumerate(dtypes) if dtype == np.float32}
    if not narrow:
        return
    # One more bit allows for midpoints of float32 values, as a fit on float32 rows gives.
    thresholds = inexact_thresholds(exported, FLOAT32_BITS + 1)
    thresholds = {column: thresholds[column] for column in narrow & thresholds.keys()}
    at_risk = [column for column, values in thresholds.items() if are_too_close(values)]
    if (encoder := exported.features.encoder) is not None:
        at_risk += [v.column for v in encoder.vocabularies if any(map(_rounds, v.levels))]
        at_risk += _far_from_zero(encoder.scaled_numbers) if encoder.scaled_numbers else []
    elif isinstance(exported.model, NetworkModel):
        at_risk += _far_from_zero(exported.model.network.input_scaling)
    if X_sample is not None and thresholds:
        at_risk += _columns_on_thresholds(X_sample, thresholds)
    remedy = "Export with float64 inputs."
    refuse_rounding(narrow.intersection(at_risk), exported.features.columns.names, remedy)


def _far_from_zero(scaling: Any) -> list[int]:
    """Return the scaled columns whose spread is only a few steps of float32."""
    steps = abs(scaling.centres) / 2**FLOAT32_BITS
    return np.array(scaling.columns)[steps > MAX_SHARE_AT_RISK * scaling.scales].tolist()


def _rounds(level: Any) -> bool:
    is_in_range = not isinstance(level, str) and abs(level) < FLOAT32_MAX
    return is_in_range and float(np.float32(level)) != level


def _columns_on_thresholds(X: Any, thresholds: dict[int, np.ndarray]) -> set[int]:
    """Return the columns in which many rows equal a threshold in float32."""
    frame, found = open_frame(X), set()
    if frame is None:
        X = sp.csc_matrix(X) if sp.issparse(X) else as_array(X)
    for position, limits in thresholds.items():
        data: Any = X[:, position] if frame is None else frame[:, position]
        values = data.data if sp.issparse(X) else data
        column: Any = read_column(values, as_categories=False)
        n_equal = np.isin(column.values, limits.astype(np.float32)).sum()
        if n_equal > max(MAX_ROWS_ON_THRESHOLDS, MAX_SHARE_ON_THRESHOLDS * X.shape[0]):
            found.add(position)
    return found


def refuse_rounding(columns: Iterable[int], names: Names, remedy: str) -> None:
    """Raise if there are any such columns."""
    if labels := [column if names is None else names[column] for column in sorted(columns)]:
        raise ValueError(
            f"The model tells apart values of the columns {labels} that float32 rounds "
            f"together. {remedy} Or round those columns, or subtract an offset from them, "
            "and fit again."
        )
