"""The FTRL estimators' parameters, and what they decide for a fit."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from sklearn_ftrl._base.hold_out import HoldOut, TooFewRowsError
from sklearn_ftrl._base.parameters import check_flag, check_integer, check_real, is_auto
from sklearn_ftrl._base.pooling import hash_pairs
from sklearn_ftrl._base.rows import Dataset, Rows, class_totals
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.hashing.field_hasher import FieldHasher
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.scaler import Scaler
from sklearn_ftrl._linear.auto_scaling import fit_scaler, scale_late_columns
from sklearn_ftrl._linear.first_rows import deciding_rows
from sklearn_ftrl._linear.start import MAX_TRIAL_ROWS
from sklearn_ftrl._linear.state import MIN_LEARNING_RATE, Rule
from sklearn_ftrl._linear.updates import Options
from sklearn_ftrl._targets.classes import Classes
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import MIN_TRIAL_ROWS, Plan, Settings

GRID_PARAMETERS = ("learning_rate", "l1_regularization", "l2_regularization")
# The automatic grid, in multiples of `FTRLClassifier`'s automatic rate.
AUTO_RATE_FACTORS = (0.25, 1.0, 2.0, 4.0)
COLUMN_DEFAULTS = {
    "categorical_features": "from_dtype",
    "date_features": "auto",
    "text_features": "auto",
}


class LinearSettings(Settings):
    """One learning rate and one pair of penalties."""

    family_name, is_grid = "FTRL", False

    def __init__(self, owner: str, given: Mapping[str, Any], target: Target) -> None:
        super().__init__(owner, given, target)
        if (hasher := given["hasher"]) is not None:
            _check_hasher(hasher, given)
            self.columns = self.columns._replace(hasher=hasher)
        self.has_auto_rate = is_auto(given["learning_rate"])
        self.fit_intercept = self.rule(auto_rate=1.0).fit_intercept
        self.max_iter = self.unless_auto(check_integer, "max_iter", at_least=1)
        scale = self.unless_auto(check_flag, "scale")
        self.scales = self.has_auto_rate if scale is None else scale
        self.shuffle, self.use_locking = self.flag("shuffle"), self.flag("use_locking")
        # Whether the rate and the number of passes are both the fit's to choose.
        self.is_free = self.has_auto_rate and self.max_iter is None and self.shuffle

    def _grid(self, auto_rate: float) -> list[list[Any]]:
        """Return the rates, the l1 and the l2 penalties to train side by side."""
        rate, l1, l2 = (self.given[name] for name in GRID_PARAMETERS)
        return [[auto_rate if self.has_auto_rate else rate], [l1], [l2]]

    def rule(self, auto_rate: float) -> Rule:
        rates, l1, l2 = zip(*product(*self._grid(auto_rate)), strict=True)
        return Rule(
            tuple(
                check_real("learning_rate", r, at_least=MIN_LEARNING_RATE) for r in rates
            ),
            tuple(check_real("l1_regularization", penalty, at_least=0) for penalty in l1),
            tuple(check_real("l2_regularization", penalty, at_least=0) for penalty in l2),
            power=self.real("learning_rate_power", at_most=0),
            initial_accumulator=self.real("initial_accumulator_value", at_least=0),
            shrinkage=self.real("l2_shrinkage", at_least=0),
            beta=self.real("beta", at_least=0),
            fit_intercept=self.flag("fit_intercept"),
        )

    def options(self, target: Target, all_rows: Dataset | None) -> Options:
        """Return how to make a pass; a stream cannot give ``all_rows``."""
        n_threads = 1 if self.n_jobs is None else count_threads(self.n_jobs)
        if not isinstance(target, Classes):
            return Options(n_threads=n_threads, use_locking=self.use_locking)
        rate = self.real("negative_sampling_rate", above=0, at_most=1)
        if rate < 1 and target.n_classes != 2:
            raise ValueError(
                f"negative_sampling_rate needs two classes, and there are "
                f"{len(target.classes)}{' labels' * (not target.n_classes)}. Leave it at 1."
            )
        factors, n_classes = None, target.n_classes
        if self.class_weight is not None:
            totals = class_totals(all_rows, n_classes) if all_rows else np.zeros(n_classes)
            factors = target.weigh(self.class_weight, totals)
        return Options(factors, rate, n_threads, self.use_locking)

    def needs_trial(self, plan: Plan) -> bool:
        is_new = self.early_stopping is None and not self.warm_start
        return (
            self.is_free and is_new and MIN_TRIAL_ROWS <= plan.rows.n_rows < MAX_TRIAL_ROWS
        )

    def split(self, rows: Dataset, rule: HoldOut, plan: Plan) -> tuple[Dataset, Dataset]:
        """A trial holds rows out by their content if it can, so that weights remain repeats."""
        if not isinstance(rows, Rows):
            return rows.split(rule)
        has_copies = plan.found_groups == "copies"
        if (
            plan.has_trial
            and plan.split == "random"
            and (rows.groups is None or has_copies)
        ):
            hashes = hash_pairs(rows.X, np.zeros(len(rows.y), dtype=np.int8), plan.seed + 1)
            distinct = np.unique(
                hashes if rows.weights is None else hashes[rows.weights > 0]
            )
            # Equal rows that are no copies may be a whole level, which no fold should lack.
            if self.is_grid or has_copies or len(distinct) == rows.n_rows:
                if not len(drawn := distinct[rule.places(len(distinct))]):
                    raise TooFewRowsError
                return _split_by_weights(rows, (drawn[0] <= hashes) & (hashes <= drawn[-1]))
        return _split_by_weights(
            rows, rule.mask(rows.y, rows.weights, rows.groups, rows.times)
        )

    def encoding(self, columns: Columns) -> EncodingOptions:
        return super().encoding(columns)._replace(is_sparse=True)

    def fit_scaler(self, rows: Dataset, n_features: int) -> Scaler | None:
        if not self.scales:
            return None
        # Rows in their given order are scaled as `partial_fit` would scale them.
        deciding = rows if self.shuffle else deciding_rows(rows)
        scaler = fit_scaler(deciding, n_features, may_centre=self.fit_intercept)
        return scaler if self.shuffle else scale_late_columns(scaler, deciding, rows)  # type: ignore[arg-type]


class GridSettings(LinearSettings):
    """Lists of learning rates and penalties, of which each combination is a candidate."""

    is_grid = True

    def _grid(self, auto_rate: float) -> list[list[Any]]:
        grid = {name: self.given[name] for name in GRID_PARAMETERS}
        if self.has_auto_rate:
            grid["learning_rate"] = [factor * auto_rate for factor in AUTO_RATE_FACTORS]
        for name, values in grid.items():
            if np.ndim(values) and not len(values):
                raise ValueError(f"{name} must hold at least one value to try.")
        return [list(values) if np.ndim(values) else [values] for values in grid.values()]

    def needs_trial(self, plan: Plan) -> bool:
        return not (plan.earlier and plan.earlier.model.state.n_visits)


def _check_hasher(hasher: Any, given: Mapping[str, Any]) -> None:
    if not isinstance(hasher, FieldHasher):
        raise TypeError(f"hasher must be a FieldHasher or None, got {hasher!r}.")
    for name, default in COLUMN_DEFAULTS.items():
        if not (isinstance(given[name], str) and given[name] == default):
            raise ValueError(f"With a hasher, set {name} on the FieldHasher.")


def _split_by_weights(rows: Rows, is_held_out: np.ndarray) -> tuple[Rows, Rows]:
    """Return training and validation rows, told apart by weights so that X is shared."""
    weights = 1.0 if rows.weights is None else rows.weights
    return (
        replace(rows, weights=np.where(is_held_out, 0.0, weights)),
        replace(rows, weights=np.where(is_held_out, weights, 0.0)),
    )
