"""Gradient-boosted trees for the time until an event."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.hold_out import HoldOut
from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.matrices import check_weights, refuse_times
from sklearn_ftrl._base.parameters import check_choice
from sklearn_ftrl._base.peer_names import with_peer_advice
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.stored_state import stored_attribute
from sklearn_ftrl._kernels import survival
from sklearn_ftrl._trees.docs import with_shared_docs
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.losses.survival import CoxLoss, FailureTimeLoss, Timeline
from sklearn_ftrl._trees.ordering import OrderingGBDT
from sklearn_ftrl._trees.survival_curves import BaselineCurve
from sklearn_ftrl._trees.survival_targets import as_structured, check_events_and_times


@with_shared_docs
class GBDTSurvival(OrderingGBDT):
    """Gradient-boosted trees for the time until an event, when some rows leave before theirs.

    y is a structured array or a frame of two columns: whether the event was seen, and the time
    of the event or of leaving. `predict` gives the risk.

    Parameters
    ----------
    loss : {"cox", "aft"}, default="cox"
        Cox's partial likelihood, under which the risk is the logarithm of the hazard ratio, or a
        log-logistic accelerated failure time, under which it is minus that of the median time.
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn_ftrl import GBDTSurvival
    >>> X = [[0], [1]] * 50
    >>> y = [(day < 90, day + 100 * (day % 2 == 0)) for day in range(1, 101)]
    >>> curves = GBDTSurvival().fit(X, y).predict_survival([[0], [1]], [0, 100])
    >>> (curves > 0.5).tolist()
    [[True, False], [True, True]]
    """

    loss: str
    _baseline: BaselineCurve

    @with_peer_advice
    def __init__(
        self,
        *,
        loss: str = "cox",
        n_models: int = 1,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        grow_policy: str = "auto",
        boost_by: str = "tree",
        pruning: str = "pre",
        l1_regularization: float = 0.0,
        l2_regularization: float | str = "auto",
        tree_complexity: float = 0.0,
        min_node_weight: float | str = "auto",
        min_samples_leaf: float | None = None,
        max_delta_step: float | str | None = "auto",
        center_bias: bool = True,
        max_bins: int = 255,
        sketch_eps: float | None = None,
        refresh_bins: str | None = None,
        zero_as_missing: bool = False,
        subsample: float | str = "auto",
        max_features: float | str = "auto",
        max_features_per_tree: float | str = "auto",
        categorical_features: Any = "from_dtype",
        date_features: Any = "auto",
        text_features: Any = "auto",
        numeric_crosses: bool | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float = 0.15,
        validation_split: str = "auto",
        n_iter_no_change: int = 50,
        tol: float = 0.0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    @between_updates
    def predict_survival(self, X: Any, times: Any, *, offset: Any = None) -> np.ndarray:
        """Return each row's chance of having had no event by each time.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        times : array-like of shape (n_times,)
            In the units of y. Cox's curves stay level after the last event in training.
        offset : array-like of shape (n_samples,), default=None
            Added to the risk, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        risks = self.predict(X, offset=offset)
        refuse_times("times", times)
        times = np.atleast_1d(np.asarray(times, np.float64))
        if times.ndim != 1 or not (times >= 0).all():
            raise ValueError("times must be a list of numbers, none negative or missing.")
        return self._baseline.survival(risks, times)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> float:
        """Return Harrell's concordance: the share of comparable pairs that the risk gets right."""
        risks = self.predict(X, offset=offset)
        y, weights = self._read_y(y, len(risks)), check_weights(sample_weight, len(risks))
        concordance = Timeline.of(y, weights).concordance(risks)
        if np.isnan(concordance):
            raise ValueError("The concordance needs an event that another row outlasts.")
        return concordance

    def _make_loss(self) -> Loss:
        is_cox = check_choice("loss", self.loss, ("cox", "aft")) == "cox"
        return CoxLoss() if is_cox else FailureTimeLoss()

    def _read_y(self, y: Any, n_rows: int) -> np.ndarray:
        return check_events_and_times(y, n_rows)

    def _decode_y(self, y: np.ndarray) -> np.ndarray:
        return as_structured(y)

    def _read_rows(self, *given: Any, **options: Any) -> Rows:
        rows = super()._read_rows(*given, **options)
        if not rows.y[:, 0].any():
            raise ValueError(
                "y holds no event at all: every row is censored. The event must be 1 or True "
                "where it was seen."
            )
        return rows

    def _plan(self, rows: Dataset, *, resumes: bool, has_validation: bool) -> Plan:
        if resumes and (self.loss == "cox") != bool(len(self._baseline.times)):
            raise ValueError("warm_start cannot change the loss. Set warm_start=False.")
        return super()._plan(rows, resumes=resumes, has_validation=has_validation)

    def _hold_out_rule(self, plan: Plan) -> HoldOut:
        return super()._hold_out_rule(plan)._replace(is_stratified=True)  # By the event.

    def _split(self, rows: Dataset, plan: Plan) -> tuple[Dataset, Dataset | None]:
        train, validation = super()._split(rows, plan)
        assert isinstance(train, Rows)
        if not train.y[:, 0].any():
            raise ValueError(
                "Only the held-out rows have events. Use validation_split='random'."
            )
        return train, validation

    def _encoding_targets(self, y: np.ndarray) -> Any:
        """Levels are told apart by their events, less those that their times would lead to."""
        gradients = survival.cox(Timeline.of(y, None), np.zeros(len(y)))[1][0]
        return -gradients[:, None]

    def _after_trees(self, train: Dataset, validation: Dataset | None, plan: Plan) -> None:
        assert isinstance(train, Rows)
        fit = BaselineCurve.of_cox if self.loss == "cox" else BaselineCurve.of_failure_times
        self._baseline = fit(train, self._score_rows(train)[:, 0])

    def _check_stored_outputs(self, n_outputs: int) -> None:
        super()._check_stored_outputs(n_outputs)
        stored_attribute(self, "_baseline", BaselineCurve)
