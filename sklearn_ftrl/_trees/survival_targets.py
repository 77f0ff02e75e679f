"""Reading (event, time) pairs, in whatever holds them."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._base.targets import check_targets

FORM = "a structured array or a frame of two columns, (event, time)"


def check_events_and_times(y: Any, n_rows: int) -> np.ndarray:
    """Return (n_rows, 2) floats: 1 if the event was seen and 0 if not, and the time."""
    names, columns = _open_columns(y)
    if len(columns) != 2:
        raise ValueError(f"y must be {FORM}, but has {len(columns)}.")
    pair = [check_targets(column, n_rows, several_outputs=False) for column in columns]
    # The order may be either, so the event is known by its values, its dtype or its name.
    signs = [
        (np.isin(values, (0, 1)).all(), column.dtype == bool, name == "event")
        for values, column, name in zip(pair, columns, names, strict=True)
    ]
    events, times = pair[::-1] if signs[1] > signs[0] else pair
    if not np.isin(events, (0, 1)).all():
        raise ValueError(
            f"y must be {FORM}, but neither column holds only 0 and 1, or False and True. "
            "Recode the event, with 0 for a censored row."
        )
    if times.min() < 0:
        raise ValueError(
            f"y holds the negative time {times.min():g}. Count from each row's start, and mark "
            "censoring by the event alone."
        )
    return np.column_stack([events, times])


def _open_columns(y: Any) -> tuple[list[str], list[np.ndarray]]:
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )
    if (frame := open_frame(y)) is not None:
        names, columns = (
            frame.columns,
            [column.to_numpy() for column in frame.iter_columns()],
        )
    elif (y := np.asanyarray(y)).dtype.names:
        names, columns = y.dtype.names, [y[name] for name in y.dtype.names]
    else:
        columns = list(y.T) if y.ndim == 2 else [y]
        names = [""] * len(columns)
    return [str(name).lower() for name in names], columns


def as_structured(y: np.ndarray) -> np.ndarray:
    """Return checked pairs in scikit-survival's form."""
    pairs = np.empty(len(y), [("event", bool), ("time", np.float64)])
    pairs["event"], pairs["time"] = y.T
    return pairs
