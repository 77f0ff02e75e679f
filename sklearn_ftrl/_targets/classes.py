"""One class for each row, or any of several labels."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import log_expit, log_softmax

from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Dataset
from sklearn_ftrl._kernels.trees.loss import to_probabilities
from sklearn_ftrl._targets import checks
from sklearn_ftrl._targets.links import LOGIT, SOFTMAX, Link
from sklearn_ftrl._targets.target import (
    Residuals,
    Target,
    as_columns,
    fit_chance_residuals,
)


@dataclass(frozen=True, eq=False)
class Classes(Target):
    """Two classes have one raw score, the log-odds of the second; more have one each.

    Rows are trained on as their class's position among the sorted ``classes``.
    """

    classes: np.ndarray = field(default_factory=lambda: np.empty(0))
    is_discrete = True

    def __post_init__(self) -> None:
        is_list = self.classes.ndim == 1 and len(self.classes) != 1
        require(is_list, "classes_ does not list two classes or more")
        require((self.classes[1:] > self.classes[:-1]).all(), "classes_ is not sorted")

    @property
    def link(self) -> Link:
        return LOGIT if len(self.classes) == 2 else SOFTMAX

    @property
    def n_scores(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def read(self, y: Any, n_rows: int) -> np.ndarray:
        is_labels = checks.has_several_columns(y)
        return (checks.check_label_columns if is_labels else checks.check_labels)(y, n_rows)

    def learn(self, y: np.ndarray) -> "Classes":
        if len(self.classes):  # A stream's have been declared.
            return self
        if y.ndim == 2:
            return Labels(np.arange(y.shape[1]), y.dtype.name)
        return Classes(checks.find_classes(y))

    def encode(self, y: np.ndarray) -> np.ndarray:
        if y.ndim != 1:
            raise ValueError(
                f"y has shape {y.shape} here, but the model learns one class for each row."
            )
        return checks.encode_labels(y, self.classes)

    def decode(self, y: np.ndarray) -> np.ndarray:
        return self.classes[y]

    def answer(self, scores: np.ndarray) -> np.ndarray:
        is_binary = scores.shape[1] == 1
        places = (scores[:, 0] > 0).astype(np.intp) if is_binary else scores.argmax(1)
        return self.classes[places]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return a column for each class, also if there are two."""
        return to_probabilities(scores)

    def log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        is_binary = scores.shape[1] == 1
        return log_expit(scores * (-1, 1)) if is_binary else log_softmax(scores, axis=1)

    def name_output(self, output: int, *, is_raw: bool) -> str:
        raw = "log-odds" if self.link is LOGIT else "logit"
        return f"{raw if is_raw else 'probability'} of class {self.classes[output - self.n_scores]}"

    def fit_residuals(self, train: Dataset, *, has_offset: bool) -> Residuals:
        to_columns = partial(_one_hot, self.n_classes) if self.n_classes > 2 else as_columns
        return fit_chance_residuals(self.link, to_columns, train, has_offset)

    def weigh(self, class_weight: Any, totals: np.ndarray) -> np.ndarray | None:
        """Return one factor per class, given the sample weight that each class holds."""
        return checks.weigh_classes(class_weight, self.classes, totals)


@dataclass(frozen=True, eq=False)
class Labels(Classes):
    """A 0/1 column and a log-odds for each label. ``classes`` numbers them."""

    # Labels are predicted in the dtype that they came in.
    dtype: str = "int64"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(np.dtype(self.dtype).kind in "biuf", "the labels are not numbers")

    @property
    def link(self) -> Link:
        return LOGIT

    @property
    def n_scores(self) -> int:
        return len(self.classes)

    @property
    def n_classes(self) -> int:
        return 0

    def encode(self, y: np.ndarray) -> np.ndarray:
        if y.shape[1:] != self.classes.shape:
            raise ValueError(
                f"y has shape {y.shape} here, but the model learns {self.n_scores} labels."
            )
        return np.ascontiguousarray(y, np.int8)

    def decode(self, y: np.ndarray) -> np.ndarray:
        return y.astype(self.dtype)

    def answer(self, scores: np.ndarray) -> np.ndarray:
        return self.decode(scores > 0)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return LOGIT.invert(scores)

    def log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return log_expit(scores)

    def name_output(self, output: int, *, is_raw: bool) -> str:
        return f"{'log-odds' if is_raw else 'probability'} of label {output}"


def _one_hot(n_classes: int, y: np.ndarray) -> sp.csr_matrix:
    return sp.csr_matrix((np.ones(len(y)), y, np.arange(len(y) + 1)), (len(y), n_classes))
