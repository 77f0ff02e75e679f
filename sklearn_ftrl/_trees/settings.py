"""The tree estimators' parameters, and what they decide for a fit."""

import copy
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from sklearn_ftrl._base.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_real,
    is_auto,
    is_list,
)
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.marks import refuse_ambiguous_marks
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._targets.classes import Classes, Labels
from sklearn_ftrl._targets.events import Events
from sklearn_ftrl._targets.grades import Grades
from sklearn_ftrl._targets.links import LOG, LOGIT
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import MIN_TRIAL_ROWS, Plan, Settings
from sklearn_ftrl._trees import defaults
from sklearn_ftrl._trees.constraints import Constraints
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.losses.classification import LabelLoss, LogLoss
from sklearn_ftrl._trees.losses.custom import CustomLoss
from sklearn_ftrl._trees.losses.ranking import RankingLoss
from sklearn_ftrl._trees.losses.regression import (
    CrossEntropyLoss,
    HuberLoss,
    MultiQuantileLoss,
    QuantileLoss,
    SquaredError,
    TweedieLoss,
)
from sklearn_ftrl._trees.losses.survival import CoxLoss, FailureTimeLoss

LOG_LINK_LOSSES = ("poisson", "gamma", "tweedie")
REGRESSION_LOSSES = (
    "squared_error", "absolute_error", "huber", "quantile", "cross_entropy", *LOG_LINK_LOSSES,
)  # fmt: skip


class TreeSettings(Settings):
    """The trees' own options are checked by `make_options`, once "auto" is resolved."""

    family_name = "GBDT"
    needs_finite, drops_zero_weights, encodes_folds = False, True, True
    # Whether ``linear_features`` was "auto", and now names a date.
    found_trend = False
    # Multiplies the automatic learning rate.
    rate_factor = 1.0

    def __init__(self, owner: str, given: Mapping[str, Any], target: Target) -> None:
        super().__init__(owner, given, target)
        self.n_models = self.integer("n_models", at_least=1)
        self.chooses_rounds = is_auto(given["n_estimators"])
        if given["time_limit"] is not None:  # Settings are made when a fit begins.
            self.deadline = time.monotonic() + self.real("time_limit", above=0)
        # The first of the models that get crosses of numbers, if any does.
        self.first_crossed_model: int | None = 1 if self.n_models > 1 else None
        if (crosses := given["numeric_crosses"]) is not None:
            is_crossed = check_flag("numeric_crosses, unless None,", crosses)
            self.first_crossed_model = 0 if is_crossed else None
        has_crosses = self.first_crossed_model is not None
        self.columns = self.columns._replace(needs_table=has_crosses)

    def with_parameters(self, changed: Mapping[str, Any]) -> "TreeSettings":
        """Return the settings with other values of parameters that only a booster reads."""
        settings = copy.copy(self)
        settings.given = {**self.given, **changed}
        return settings

    def can_spare_rows(self, n_rows: int) -> bool:
        return self.chooses_rounds and n_rows >= MIN_TRIAL_ROWS

    def needs_trial(self, plan: Plan) -> bool:
        """Left to itself, a fit holds rows out only to learn how many rounds to take."""
        is_free = self.early_stopping is None and not self.warm_start
        is_small = plan.rows.n_rows <= defaults.MAX_ROWS_TO_REFIT
        return is_free and plan.stops_early and is_small

    def constraints(self, columns: Columns) -> Constraints:
        monotonic, groups = self.given["monotonic_cst"], self.given["interaction_cst"]
        if isinstance(monotonic, dict):  # A list of directions marks no columns.
            refuse_ambiguous_marks(monotonic, columns.labels, "monotonic_cst")
        refuse_ambiguous_marks(groups, columns.labels, "interaction_cst")
        return Constraints.read(monotonic, groups, columns.names, columns.count)

    def encoding(self, columns: Columns) -> EncodingOptions:
        constraints = self.constraints(columns)
        directions = () if constraints.directions is None else constraints.directions
        monotonic = tuple(np.flatnonzero(directions).tolist())
        options = super().encoding(columns)
        return options._replace(may_pair=constraints.may_pair, monotonic=monotonic)

    def make_loss(self, target: Target) -> Loss:
        """Return a new loss, since one may calibrate itself to its rows."""
        name = self.given["loss"]
        match target:
            case Classes():
                kind = LabelLoss if isinstance(target, Labels) else LogLoss
                log_loss = kind(len(target.classes))
                if callable(name):
                    return CustomLoss(name, log_loss, is_labels=True)
                check_choice("loss, unless callable,", name, ("log_loss",))
                return log_loss
            case Grades():
                by_ndcg = self.choice("loss", "lambdarank", "pairwise") == "lambdarank"
                return RankingLoss(check_cutoff(self.given["ndcg_at"]), by_ndcg=by_ndcg)
            case Events():
                is_cox = self.choice("loss", "cox", "aft") == "cox"
                return CoxLoss() if is_cox else FailureTimeLoss()
        assert isinstance(target, Reals)
        return _make_regression_loss(self.given, target)


def check_cutoff(ndcg_at: Any) -> int:
    return check_integer("ndcg_at", ndcg_at, at_least=1)


def regression_target(loss: Any, quantile: Any, tweedie_power: Any) -> Reals:
    """Return the kind of y that a regressor's parameters ask for."""
    name = None if callable(loss) else loss
    if not callable(loss):
        check_choice("loss, unless callable,", loss, REGRESSION_LOSSES)
    power = check_real("tweedie_power", tweedie_power, at_least=1, at_most=2)
    if is_list(quantile):
        if name != "quantile":
            raise ValueError(f"A list of quantiles needs loss='quantile', got {loss!r}.")
        quantiles = tuple(check_real("quantile", q, above=0, below=1) for q in quantile)
        if not 0 < len(quantiles) == len(set(quantiles)):
            raise ValueError(f"quantile must list distinct values, got {quantile!r}.")
        return Reals(quantiles=quantiles)
    if name in LOG_LINK_LOSSES:
        return Reals("log", {"poisson": 1.0, "gamma": 2.0}.get(name, power))
    return Reals("logit" if name == "cross_entropy" else "identity")


def _make_regression_loss(given: Mapping[str, Any], target: Reals) -> Loss:
    name, n_outputs, delta = given["loss"], target.n_scores, given["huber_delta"]
    if target.quantiles:
        return MultiQuantileLoss(target.quantiles)
    if callable(name):
        return CustomLoss(name, SquaredError(n_outputs), is_labels=False)
    quantile = check_real("quantile", given["quantile"], above=0, below=1)
    delta = None if is_auto(delta) else check_real("huber_delta", delta, above=0)
    if target.link is LOG:
        return TweedieLoss(n_outputs, target.power)
    if target.link is LOGIT:
        return CrossEntropyLoss(n_outputs)
    if name in ("quantile", "absolute_error"):
        return QuantileLoss(n_outputs, quantile if name == "quantile" else 0.5)
    return HuberLoss(n_outputs, delta) if name == "huber" else SquaredError(n_outputs)
