"""The user's ``groups``: labels of any type for the rows that belong together."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.hold_out import first_occurrences
from sklearn_ftrl._base.warning import warn


def number_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Return the position of the first row of each row's group."""
    return first_occurrences(_check_groups(groups, n_rows, "groups"))


def warn_of_shared_groups(groups: Any, groups_val: Any, n_validation_rows: int) -> None:
    """Validation rows of a group that was trained on flatter the model."""
    held_out = _check_groups(groups_val, n_validation_rows, "groups_val").tolist()
    shared = set(np.asarray(groups).ravel().tolist()).intersection(held_out)
    if shared:
        warn(
            f"{len(shared):,} of the groups in groups_val, such as {min(shared)!r}, are in groups "
            "too, so the validation score is too good. Split by group, as GroupShuffleSplit does."
        )


def _check_groups(groups: Any, n_rows: int, name: str) -> np.ndarray:
    labels = np.asarray(groups)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} needs a label for each of the {n_rows} rows, got shape {labels.shape}."
        )
    try:
        distinct = np.unique(labels)
        is_sound = not (distinct != distinct).any() and distinct[0] is not None
    except TypeError:
        is_sound = False
    if not is_sound:
        raise ValueError(
            f"{name} has missing labels, or labels of several types. Give each row a label of "
            "one type; a row that stands alone can have its own."
        )
    return labels.ravel()
