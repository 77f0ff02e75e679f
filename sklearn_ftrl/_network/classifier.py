"""Classification with a network trained by Rprop."""

from typing import Any

import numpy as np
from scipy.special import logit

from sklearn_ftrl._base.classifier import Classifier
from sklearn_ftrl._base.parameters import check_choice
from sklearn_ftrl._base.targets import weigh_classes
from sklearn_ftrl._batches.shards import Shards
from sklearn_ftrl._network.docs import SHARED_DOC
from sklearn_ftrl._network.learner import RpropLearner
from sklearn_ftrl._network.passes import Loss
from sklearn_ftrl._network.scaling import TargetScaling
from sklearn_ftrl._network.shard import NetworkShard

# Keeps the first log-odds of a class without weight finite.
MIN_PRIOR = 1e-12
# Beyond this, "auto" stops early, since no one penalty suits both clean and noisy labels.
MANY_ROWS = 10_000


class RpropClassifier(Classifier, RpropLearner):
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

    loss: str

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
        date_features: Any = "auto",
        text_features: Any = "auto",
        max_iter: int = 1000,
        tol: float = 3e-4,
        n_iter_no_change: int = 10,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float = 0.1,
        validation_split: str = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("loss", self.loss, ("log_loss",))

    def _can_spare_rows(self, n_rows: int) -> bool:
        return n_rows > MANY_ROWS

    def _class_factors(self, shards: Shards[NetworkShard]) -> np.ndarray | None:
        if self._is_multilabel:
            return None
        totals = shards.add_up(NetworkShard.class_totals, len(self.classes_))
        return weigh_classes(self.class_weight, self.classes_, totals)

    def _describe_targets(
        self, shards: Shards[NetworkShard], *, is_in_memory: bool
    ) -> tuple[TargetScaling, np.ndarray]:
        if self._is_multilabel:
            totals = shards.add_up(NetworkShard.label_totals)
            priors = totals / shards.add_up(NetworkShard.total_weight)
            scores = logit(np.clip(priors, MIN_PRIOR, 1 - MIN_PRIOR))
        else:
            totals = shards.add_up(NetworkShard.class_totals, len(self.classes_))
            log_priors = np.log(np.maximum(totals / totals.sum(), MIN_PRIOR))
            scores = np.diff(log_priors) if len(totals) == 2 else log_priors
        if self._has_offset:
            offsets = shards.add_up(NetworkShard.offset_totals)
            scores = scores - offsets / shards.add_up(NetworkShard.total_weight)
        return TargetScaling.identity(len(scores)), scores

    def _network_loss(self) -> Loss:
        return Loss("label_loss" if self._is_multilabel else "log_loss", np.zeros(1))
