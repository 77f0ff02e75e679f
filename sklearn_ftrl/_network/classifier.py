"""Classification with a network trained by Rprop."""

from functools import reduce
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin

from sklearn_ftrl._base.parameters import check_choice
from sklearn_ftrl._base.targets import (
    check_labels,
    encode_labels,
    find_classes,
    weigh_classes,
)
from sklearn_ftrl._batches.sources import Group
from sklearn_ftrl._network.learner import SHARED_DOC, RpropLearner, Sample
from sklearn_ftrl._network.passes import Loss
from sklearn_ftrl._network.scaling import TargetScaling

# Keeps the first log-odds of a class without weight finite.
MIN_PRIOR = 1e-12
# No one penalty suits both clean and noisy labels, so rows are held out once they are many.
MANY_ROWS = 10_000


class RpropClassifier(ClassifierMixin, RpropLearner):
    __doc__ = f"""A small neural network for classification, with no learning rate to tune.

    X is standardised inside, and may be sparse.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(64,)
        The width of each hidden layer; ``()`` gives logistic regression.
    loss : {{"log_loss"}}, default="log_loss"
        Logistic for two classes, and softmax for more.
    class_weight : dict or "balanced", default=None
        A factor on each class's sample weights, in the validation loss too.
    early_stopping : bool or "auto", default="auto"
        Whether validation rows decide when to stop. ``"auto"`` means if ``X_val`` is given
        or there are more than 10,000 rows.
    {SHARED_DOC}
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_ftrl import RpropClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> RpropClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        *,
        hidden_layer_sizes: Any = (64,),
        loss: str = "log_loss",
        class_weight: Any = None,
        activation: str = "relu",
        alpha: float | str = "auto",
        variant: str = "irprop+",
        initial_step: float = 0.01,
        eta_plus: float = 1.2,
        eta_minus: float = 0.5,
        min_step: float = 1e-6,
        max_step: float = 1.0,
        max_iter: int = 1000,
        tol: float = 3e-4,
        n_iter_no_change: int = 10,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float = 0.1,
        validation_split: str = "random",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the second class's log-odds, or one score per class if there are more.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        outputs = self._predict_outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probabilities, in the order of ``classes_``."""
        return softmax(self._class_scores(X), axis=1)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`, without its underflow."""
        return log_softmax(self._class_scores(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable label."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def _class_scores(self, X: Any) -> np.ndarray:
        outputs = self._predict_outputs(X)
        if outputs.shape[1] == 1:
            return np.hstack([np.zeros_like(outputs), outputs])
        return outputs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("loss", self.loss, ("log_loss",))

    def _check_y(self, y: Any, n_rows: int, *, reset: bool) -> np.ndarray:
        labels = check_labels(y, n_rows)
        if reset:
            self.classes_ = find_classes(labels)
        return encode_labels(labels, self.classes_)

    def _can_spare_rows(self, n_rows: int) -> bool:
        return n_rows > MANY_ROWS

    def _class_totals(self, sample: Sample) -> np.ndarray:
        return np.bincount(sample.y, sample.weights, len(self.classes_))

    def _reweigh(self, sample: Sample, train: Sample) -> Sample:
        factors = weigh_classes(self.class_weight, self.classes_, self._class_totals(train))
        if factors is None:
            return sample
        weights = sample.weights * factors[sample.y]
        counts = weights > 0
        if not counts.any():
            raise ValueError("class_weight gives every validation row zero weight.")
        return Sample(sample.X, sample.rows[counts], sample.y[counts], weights[counts])

    def _describe_targets(self, sample: Sample) -> tuple[TargetScaling, np.ndarray]:
        return self._describe_classes(self._class_totals(sample))

    def _describe_shards(self, shards: Group) -> tuple[TargetScaling, np.ndarray]:
        totals = reduce(np.add, shards.ask("class_totals", len(self.classes_)))
        return self._describe_classes(totals)

    def _describe_classes(self, totals: np.ndarray) -> tuple[TargetScaling, np.ndarray]:
        log_priors = np.log(np.maximum(totals / totals.sum(), MIN_PRIOR))
        scores = np.diff(log_priors) if len(totals) == 2 else log_priors
        return TargetScaling.identity(len(scores)), scores

    def _network_targets(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.float64)[:, None]

    def _network_loss(self) -> Loss:
        return Loss("log_loss", np.zeros(1))
