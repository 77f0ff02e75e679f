"""Log loss, for two classes or more."""

import numpy as np

from sklearn_ftrl._kernels.loss import LossKind, logarithms
from sklearn_ftrl._trees.losses.base import Loss, Statistics


class LogLoss(Loss):
    """Logistic loss on one score for two classes, and softmax loss for more."""

    is_bounded = measures_evidence = True
    # A leaf that holds only a class of probability p has the Newton step 1 / p.
    safe_step = 5.0

    def __init__(self, n_classes: int) -> None:
        super().__init__(1 if n_classes == 2 else n_classes)
        self.kind = LossKind.LOGISTIC if n_classes == 2 else LossKind.SOFTMAX

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        totals = statistics.class_totals()
        # A class whose weight is zero, or whose rows are all held out, is merely very rare.
        logs = logarithms(np.maximum(totals / totals.sum(), 1e-16))
        return logs[1:] - logs[0] if self.n_outputs == 1 else logs - logs.mean()
