"""Parameters that mark columns by name, by position or with a mask."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.names import Names
from sklearn_ftrl._base.parameters import is_list
from sklearn_ftrl._features.kinds.calendar import PARTS


def as_marks(chosen: Any, parameter: str = "categorical_features") -> np.ndarray:
    """Return a 1-D array of flags, positions or names, which may be empty."""
    default = "from_dtype" if parameter == "categorical_features" else "auto"
    if chosen is None or (isinstance(chosen, str) and chosen == default):
        return np.empty(0, int)
    items = list(chosen) if np.iterable(chosen) and not isinstance(chosen, str) else [None]
    if all(isinstance(item, str) for item in items):
        return np.array(items, object)
    marks = np.array(items)
    if marks.ndim != 1 or marks.dtype.kind not in "biu":
        raise ValueError(
            f"{parameter} must be its default, None, a boolean mask, or a list of column "
            f"positions or of column names, got {chosen!r}."
        )
    return marks


def mark_columns(
    chosen: Any, names: Names, n_columns: int, parameter: str = "categorical_features"
) -> np.ndarray:
    """Return the mask of the columns that a parameter marks."""
    marks = as_marks(chosen, parameter)
    if marks.dtype == bool:
        if len(marks) != n_columns:
            raise ValueError(
                f"{parameter} is a mask of {len(marks)} flags for {n_columns} columns."
            )
        return marks
    is_marked = np.zeros(n_columns, bool)
    is_marked[[find_column(mark, names, n_columns, parameter) for mark in marks]] = True
    return is_marked


def find_column(mark: Any, names: Names, n_columns: int, parameter: str) -> int:
    """Return the position of a column that is given by name or position."""
    if isinstance(mark, str):
        if names is None or mark not in names:
            remedy = "Use positions." if names is None else "Check its spelling."
            raise ValueError(
                f"{parameter} names {mark!r}, but X has no such column. {remedy}"
            )
        return names.index(mark)
    if not isinstance(mark, int | np.integer) or not 0 <= mark < n_columns:
        raise ValueError(
            f"{parameter} must hold names or positions 0 to {n_columns - 1}, got {mark}."
        )
    return int(mark)


def refuse_ambiguous_marks(
    marks: Any, labels: tuple[str, ...] | None, parameter: str
) -> None:
    """A number marks a position, which may not be meant if another column has it for its name."""
    if labels is None:
        return
    if is_list(marks):
        for mark in marks:
            refuse_ambiguous_marks(mark, labels, parameter)
    elif (
        isinstance(marks, int | np.integer)
        and str(marks) in labels[:marks] + labels[marks + 1 :]
    ):
        raise ValueError(
            f"{marks} in {parameter} is ambiguous: it is a position, and also the name of the "
            f"column at position {labels.index(str(marks))}. Name the columns with strings, as "
            "X.rename(columns=str) does, and use those."
        )


def read_parts(
    date_features: Any, names: Names, n_columns: int
) -> dict[int, list[str]] | None:
    """Return the calendar parts by position, if ``date_features`` is a dict of them."""
    if not isinstance(date_features, dict):
        return None
    if not all(
        is_list(parts) and set(parts) <= set(PARTS) for parts in date_features.values()
    ):
        raise ValueError(
            f"A dict for date_features needs lists of {list(PARTS)}, got {date_features!r}."
        )
    return {
        find_column(mark, names, n_columns, "date_features"): list(parts)
        for mark, parts in date_features.items()
    }
