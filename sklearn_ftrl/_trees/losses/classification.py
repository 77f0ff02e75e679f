"""Log loss, for two classes or more, or for several labels."""

import numpy as np

from sklearn_ftrl._kernels.trees.loss import LossKind, logarithms
from sklearn_ftrl._trees.losses.base import Loss, Statistics

# A label that no row has, or every row, is merely very rare or common.
MIN_LABEL_SHARE = 1e-9


class LogLoss(Loss):
    """Logistic loss on one score for two classes, and softmax loss for more."""

    is_bounded = True
    # A leaf that holds only a class of probability p has the Newton step 1 / p.
    safe_step = 5.0

    def __init__(self, n_classes: int) -> None:
        super().__init__(1 if n_classes == 2 else n_classes)
        self.kind = LossKind.LOGISTIC if n_classes == 2 else LossKind.SOFTMAX

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        totals = statistics.class_totals()
        # A class whose weight is zero, or whose rows are all held out, is merely very rare.
        logs = logarithms(np.maximum(totals / totals.sum(), 1e-16))
        start = logs[1:] - logs[0] if self.n_outputs == 1 else logs - logs.mean()
        return self._allow_for_offset(start, statistics)


class LabelLoss(LogLoss):
    """The sum of several labels' logistic losses."""

    couples_outputs = False

    def __init__(self, n_labels: int) -> None:
        super().__init__(2)
        self.n_outputs = n_labels

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        shares = mean_shares(statistics)
        return self._allow_for_offset(logarithms(shares / (1 - shares)), statistics)


def mean_shares(statistics: Statistics) -> np.ndarray:
    """Return the mean of each output's targets, kept away from 0 and 1."""
    return statistics.means(of_targets=True).clip(MIN_LABEL_SHARE, 1 - MIN_LABEL_SHARE)
