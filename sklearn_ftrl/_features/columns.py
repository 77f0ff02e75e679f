"""The columns that a model was fitted on, and the checks that later rows have the same."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import MAX_COLUMNS
from sklearn_ftrl._base.names import (
    Names,
    check_names,
    check_width,
    column_labels,
    column_names,
    open_frame,
)
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.warning import warn


@dataclass(frozen=True)
class Columns:
    """The user's columns.

    Attributes
    ----------
    owner
        The name of the estimator's class, for messages.
    names, labels
        The columns' names if all are strings; otherwise a frame's labels, as text.
    offset_columns, has_offset
        Where X holds the offset, and whether the model has one, there or as an argument.
    """

    owner: str
    count: int
    names: Names = None
    labels: Names = None
    offset_columns: tuple[int, ...] = ()
    has_offset: bool = False

    def __post_init__(self) -> None:
        require(0 < self.count <= MAX_COLUMNS, "n_features_in_ is out of range")
        are_named = self.names is None or len(self.names) == self.count
        require(are_named, "feature_names_in_ does not name each column")
        require(all(0 <= c < self.count for c in self.offset_columns), "the offset is lost")

    @classmethod
    def of(cls, owner: str, X: Any, count: int) -> "Columns":
        frame = open_frame(X)
        return cls(owner, count, column_names(frame), column_labels(frame))

    def check(self, frame: Any, count: int) -> None:
        """Compare later rows, whose ``frame`` is None if they are no data frame."""
        names = column_names(frame)
        check_names(self.names, names)
        check_width(self.count, count, self.owner)
        self.check_labels(frame)
        # Users filter these by their words, which are scikit-learn's.
        if names is None and self.names is not None:
            warn(
                f"X does not have valid feature names, but {self.owner} was fitted with feature "
                "names"
            )
        elif names is not None and self.names is None:
            warn(f"X has feature names, but {self.owner} was fitted without feature names")

    def check_labels(self, frame: Any) -> None:
        if self.labels is not None and frame is not None:
            check_names(self.labels, tuple(map(str, frame.columns)))

    def name(self, position: int) -> str:
        return f"x{position}" if self.names is None else self.names[position]

    def name_array(self) -> np.ndarray:
        if self.names is None:
            raise AttributeError(f"This {self.owner} was fitted without feature names.")
        return np.array(self.names, object)
