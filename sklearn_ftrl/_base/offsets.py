"""Offsets: a known part of each row's raw score, such as the logarithm of its exposure."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import fill_masked

# Beyond this, sums of squares would overflow.
MAX_OFFSET = 1e100


def check_offset(
    offset: Any, n_rows: int, n_scores: int, name: str = "offset"
) -> np.ndarray:
    """Return a finite (n_rows, n_scores) array; one number serves all."""
    values = np.asarray(fill_masked(offset))
    try:
        values = values.astype(
            np.float64, casting="unsafe" if values.dtype == object else "safe"
        )
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold real numbers, and no missing values.") from None
    shape = (n_rows,) if n_scores == 1 else (n_rows, n_scores)
    if values.shape not in ((), shape, (n_rows, n_scores)):
        raise ValueError(
            f"{name} must have the shape of the raw scores, {shape}, got {values.shape}."
        )
    if not (abs(values) < MAX_OFFSET).all():
        raise ValueError(
            f"{name} contains NaN, infinity or huge values, as the logarithm of an exposure of 0 "
            "does. Drop those rows."
        )
    if values.ndim == 0:
        return np.full((n_rows, n_scores), values)
    return np.ascontiguousarray(values.reshape(n_rows, n_scores))


def missing_offset() -> ValueError:
    return ValueError(
        "The model was trained with an offset, but is given none here. Pass offset=, or offset=0 "
        "for the model's own part. Scorers and cross_val_predict pass none: for those, put the "
        "offset in a column of X, and name that in offset_column."
    )
