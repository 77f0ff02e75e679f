"""Recognising data frames, and comparing their column names with the fitted ones."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from narwhals.dependencies import get_pyarrow

Names = tuple[str, ...] | None
MAX_NAMES_SHOWN = 5


def open_frame(X: Any) -> nw.DataFrame | None:
    """Return X as a narwhals frame, or None if it is not a frame."""
    if isinstance(X, np.ndarray | list | tuple) or sp.issparse(X):
        return None
    if (arrow := get_pyarrow()) is not None and isinstance(X, arrow.RecordBatch):
        X = arrow.Table.from_batches([X])
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    return frame if isinstance(frame, nw.DataFrame) else None


def column_names(frame: nw.DataFrame | None) -> Names:
    """Return the names as written; as in scikit-learn, None unless all are strings."""
    if frame is None:
        return None
    names = frame.columns
    return tuple(map(str, names)) if all(isinstance(name, str) for name in names) else None


def fitted_names(estimator: Any) -> Names:
    """Return the names of the columns that an estimator was fitted on."""
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else tuple(names)


def column_labels(frame: nw.DataFrame | None) -> Names:
    """Return as text the labels of a frame whose columns are not all named by strings."""
    has_labels = frame is not None and column_names(frame) is None
    return tuple(map(str, frame.columns)) if frame is not None and has_labels else None


def check_width(fitted: int, given: int, owner: str) -> None:
    """Refuse another number of columns than the fitted one, in scikit-learn's words."""
    if given != fitted:
        raise ValueError(
            f"X has {given} features, but {owner} is expecting {fitted} features as input."
        )


def check_input_features(estimator: Any, input_features: Any) -> None:
    """Compare the argument of ``get_feature_names_out`` with the fitted columns."""
    names = tuple(input_features)
    if names != (fitted_names(estimator) or names):
        raise ValueError("input_features is not equal to feature_names_in_.")
    if len(names) != estimator.n_features_in_:
        raise ValueError(
            "input_features should have length equal to the number of features "
            f"({estimator.n_features_in_}), got {len(names)}."
        )


def check_names(fitted: Sequence[str] | np.ndarray | None, given: Names) -> None:
    """Refuse names that differ from the fitted ones, in scikit-learn's words."""
    if fitted is None or given is None or tuple(fitted) == given:
        return
    findings = {
        "Feature names unseen at fit time:": sorted(set(given) - set(fitted)),
        "Feature names seen at fit time, yet now missing:": sorted(
            set(fitted) - set(given)
        ),
    }
    if not any(findings.values()):
        findings["Feature names must be in the same order as they were in fit."] = [
            f"{new!r} stands where {old!r} stood"
            for old, new in zip(fitted, given, strict=False)
            if old != new
        ]
    message = "The feature names should match those that were passed during fit.\n"
    for heading, items in findings.items():
        if len(items) > MAX_NAMES_SHOWN:
            items = [*items[:MAX_NAMES_SHOWN], "..."]
        if items:
            message += heading + "\n" + "".join(f"- {item}\n" for item in items)
    raise ValueError(message)


@contextmanager
def naming_errors(place: str) -> Iterator[None]:
    """Say in which rows a complaint about input arose."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"In {place}: {error}") from error
