"""Checks and encoding of labels and regression targets."""

from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from narwhals.dependencies import get_pandas
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from sklearn_ftrl._base.matrices import fill_masked, refuse_times
from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._base.names import open_frame


def _require_rows(y: Any, n_rows: int) -> None:
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} "
            f"rows and y has {len(y)}."
        )


def _require_given(y: Any) -> None:
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )


def check_labels(y: Any, n_rows: int) -> np.ndarray:
    """Return class labels of any type as a 1-D array."""
    _require_given(y)
    if np.ma.is_masked(y):
        raise ValueError("y contains masked labels. Drop those rows.")
    given, y = y, column_or_1d(_from_frame_library(y), warn=True)
    _require_rows(y, n_rows)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("Input y contains NaN or infinity. Drop those rows.")
    if y.dtype.kind == "U" and isinstance(given, list | tuple):
        # NumPy has turned any NaN among the strings into the label "nan".
        _require_only_strings(np.array(given, object).ravel())
    elif y.dtype.kind == "O" and any(isinstance(label, str) for label in y):
        _require_only_strings(y)
    elif y.dtype.kind == "O":
        return _from_objects(y)
    elif y.dtype.kind in "Mm" and np.isnat(y).any():
        raise ValueError("y contains missing labels. Drop those rows.")
    elif y.dtype.kind not in "biuUMm":
        check_classification_targets(y)
    return y


def check_label_columns(y: Any, n_rows: int) -> np.ndarray:
    """Return a 0/1 column for each label, dense and in its own dtype."""
    if sp.issparse(y):
        require_memory(
            8 * y.shape[0] * y.shape[1], f"{y.shape[1]:,} labels", "Drop the rarest ones."
        )
        y = y.toarray()
    y = np.asarray(_from_frame_library(fill_masked(y)))
    _require_rows(y, n_rows)
    is_sound = y.ndim == 2 and (
        y.dtype.kind in "biuf" or all(isinstance(one, Real | np.bool_) for one in y.flat)
    )
    if not (is_sound and ((y == 0) | (y == 1)).all()):
        raise ValueError(
            "y should be a 1d array of classes, or hold only 0 and 1 in a column for each label. "
            f"It has shape {y.shape} and other values; for several targets of many classes, use "
            "MultiOutputClassifier."
        )
    return y if y.dtype.kind in "biuf" else y.astype(np.int64)


def has_several_columns(y: Any) -> bool:
    shape = getattr(y, "shape", None) or np.asarray(y, object).shape
    return len(shape) == 2 and shape[1] > 1


def _from_frame_library(y: Any) -> Any:
    """Take labels out of a nullable or Arrow dtype, which scikit-learn would make floats."""
    if isinstance(y, np.ndarray | list | tuple) or sp.issparse(y):
        return y
    if (frame := open_frame(y)) is not None:
        return np.column_stack(
            [_from_frame_library(c.to_native()) for c in frame.iter_columns()]
        )
    return np.asarray(y)


def _from_objects(y: np.ndarray) -> np.ndarray:
    """Return numbers and booleans in their own dtype, and dates and the like as they are."""
    types = set(map(type, y))
    if types & {type(None), type(getattr(get_pandas(), "NA", None))} or (y != y).any():
        raise ValueError("y contains missing labels. Drop those rows.")
    if all(issubclass(found, int | float | np.number | np.bool_) for found in types):
        numbers = np.array(y.tolist())
        # Integers that no one dtype holds stay exact as objects.
        if numbers.dtype.kind != "O" and numbers.tolist() == y.tolist():
            return check_labels(numbers, len(y))
    try:
        np.unique(y)
    except TypeError:
        names = sorted(found.__name__ for found in types)
        raise ValueError(
            f"Unknown label type: y holds {names}, which cannot be sorted. Convert them to strings."
        ) from None
    return y


def _require_only_strings(labels: np.ndarray) -> None:
    if not all(issubclass(found, str) for found in set(map(type, labels))):
        raise ValueError("y mixes strings with missing values or other types.")


def find_classes(y: np.ndarray) -> np.ndarray:
    """Return the sorted distinct labels, of which there must be two or more."""
    # Asking for counts makes NumPy sort, which is ten times as fast as hashing numbers.
    classes = np.unique(y) if y.dtype.kind in "OSU" else np.unique(y, return_counts=True)[0]
    if len(classes) < 2:
        raise ValueError(
            f"y holds one class only, {classes.tolist()}; at least 2 are needed."
        )
    return classes


def encode_labels(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position in the sorted ``classes``, as int32."""
    try:
        codes = np.minimum(np.searchsorted(classes, y), len(classes) - 1)
        is_unknown = classes[codes] != y
    except TypeError:
        is_unknown = np.ones(len(y), dtype=bool)
    if is_unknown.any():
        raise ValueError(
            f"y contains labels that are not among the classes {classes[:20].tolist()}, "
            f"such as {y[is_unknown][:3].tolist()}."
        )
    return codes.astype(np.int32)


def weigh_classes(
    class_weight: Any, classes: np.ndarray, class_totals: np.ndarray
) -> np.ndarray | None:
    """Return one factor per class, given the sample weight that each class holds."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        is_present = class_totals > 0
        even_share = class_totals.sum() / is_present.sum()
        return even_share / np.where(is_present, class_totals, even_share)
    if isinstance(class_weight, list | tuple):
        if len(class_weight) != len(classes):
            raise ValueError(
                f"class_weight lists {len(class_weight)} weights for {len(classes)} classes."
            )
        class_weight = dict(zip(classes.tolist(), class_weight, strict=True))
    if not isinstance(class_weight, dict):
        raise ValueError(
            f"class_weight must be None, 'balanced', a list or a dict, got {class_weight!r}."
        )
    labels = classes.tolist()
    # As in scikit-learn, spare keys are fine if no class goes without: a fold may lack one.
    if set(class_weight) - set(labels) and set(labels) - set(class_weight):
        raise ValueError(
            f"class_weight names {list(class_weight)}, but the classes are {labels}."
        )
    factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
    if not (np.isfinite(factors).all() and (factors >= 0).all()):
        raise ValueError("class_weight must hold finite, non-negative numbers.")
    if class_totals.any() and not (factors * class_totals).any():
        raise ValueError("class_weight gives every row zero weight.")
    return factors


def check_targets(y: Any, n_rows: int, *, several_outputs: bool) -> np.ndarray:
    """Return finite float64 targets of shape (n_rows,) or (n_rows, n_outputs)."""
    _require_given(y)
    refuse_times("y", y)
    try:
        y = check_array(fill_masked(y), ensure_2d=False, dtype=np.float64, input_name="y")
    except ValueError as error:
        if "could not convert string" in str(error):
            raise ValueError(
                f"y holds text ({error}). For labels, use a classifier."
            ) from None
        raise
    if not several_outputs:
        y = column_or_1d(y, warn=True)
    _require_rows(y, n_rows)
    return np.require(y, np.float64, ["C", "A"])
