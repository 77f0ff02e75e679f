"""What all the estimators share: all-or-nothing fits, validation data and scoring."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import check_scoring

from sklearn_ftrl._base.early_stopping import ScoreHistory, hold_out
from sklearn_ftrl._base.matrices import check_matrix, check_weights
from sklearn_ftrl._base.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_real,
    is_auto,
)
from sklearn_ftrl._base.persistence import Persistent
from sklearn_ftrl._base.progress import CallbackSupportMixin, with_callbacks
from sklearn_ftrl._base.stored_state import check_learner
from sklearn_ftrl._base.targets import check_labels, check_targets
from sklearn_ftrl._base.threads import count_threads

Method = TypeVar("Method", bound=Callable[..., Any])


class Rows(NamedTuple):
    """Checked rows. A classifier's ``y`` holds positions in ``classes_``."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None

    @property
    def n_rows(self) -> int:
        return len(self.y)

    def take(self, is_chosen: np.ndarray) -> "Rows":
        """Return a copy of the rows under a mask."""
        weights = None if self.weights is None else self.weights[is_chosen]
        return Rows(self.X[is_chosen], self.y[is_chosen], weights)


def all_or_nothing(fit: Method) -> Method:
    """Put the estimator's attributes back if ``fit`` fails or is interrupted.

    The method must rebind fitted attributes, never change their contents.
    """
    fit_with_callbacks = with_callbacks(fit)

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(self.__dict__)
        try:
            return fit_with_callbacks(self, *args, **kwargs)
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    return cast(Method, guarded)


class Learner(Persistent, CallbackSupportMixin, BaseEstimator):
    """The parameters and steps that trees, FTRL and Rprop have in common."""

    early_stopping: bool | str
    scoring: Any
    validation_fraction: float
    validation_split: str
    n_iter_no_change: int
    tol: float
    warm_start: bool
    n_jobs: int | None
    random_state: Any
    verbose: int
    classes_: np.ndarray
    n_features_in_: int

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's ``locals()``, unchanged, as scikit-learn asks."""
        self.__dict__.update(
            {k: v for k, v in arguments.items() if k not in ("self", "__class__")}
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "n_iter_" in self.__dict__

    def _check_state(self) -> None:
        if self.__sklearn_is_fitted__():
            check_learner(self)

    def _require_fitted(self) -> None:
        # `check_is_fitted` builds the tags, which costs more than scoring a row.
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call 'fit' first."
            )

    def _check_shared_parameters(self) -> None:
        if not is_auto(self.early_stopping):
            check_flag("early_stopping, unless 'auto',", self.early_stopping)
        check_real("validation_fraction", self.validation_fraction, above=0, below=1)
        check_choice("validation_split", self.validation_split, ("random", "last"))
        check_integer("n_iter_no_change", self.n_iter_no_change, at_least=1)
        check_real("tol", self.tol, at_least=0)
        check_flag("warm_start", self.warm_start)
        count_threads(self.n_jobs)
        if not isinstance(self.verbose, bool):
            check_integer("verbose", self.verbose, at_least=0)
        if not self._scores_by_loss():
            check_scoring(self, self.scoring)

    def _check_y(self, y: Any, n_rows: int, *, reset: bool) -> np.ndarray:
        """Return y as numbers, and record (``reset``) or compare its classes or shape."""
        raise NotImplementedError

    def _check_rows(
        self, X: Any, y: Any, weights: Any, *, reset: bool, name: str = "sample_weight"
    ) -> Rows:
        """Check finite rows, and leave those of zero weight in place."""
        X = check_matrix(self, X, reset=reset, allow_nan=False)
        weights = check_weights(weights, X.shape[0], name=name)
        if is_classifier(self) and weights is not None and not weights.all():
            # Such rows count as dropped, so they must not bring a class of their own.
            y = check_labels(y, len(weights))
            y = y[np.where(weights > 0, np.arange(len(y)), weights.argmax())]
        return Rows(X, self._check_y(y, X.shape[0], reset=reset), weights)

    def _stops_early(self, *, has_validation: bool) -> bool:
        """Resolve ``early_stopping``: ``"auto"`` means whenever ``X_val`` is given."""
        return has_validation if is_auto(self.early_stopping) else bool(self.early_stopping)

    def _new_history(self) -> ScoreHistory:
        return ScoreHistory(self.n_iter_no_change, self.tol)

    def _hold_out(self, y: np.ndarray, weights: np.ndarray | None, seed: int) -> np.ndarray:
        """Return the mask of an internal validation split."""
        is_held_out = hold_out(
            len(y),
            fraction=self.validation_fraction,
            split=self.validation_split,
            seed=seed,
            labels=y if is_classifier(self) else None,
            weights=weights,
        )
        if not is_held_out.any():
            raise ValueError(
                f"Too few rows (n_samples={len(y)}) to hold any out for early stopping. "
                "Pass X_val and y_val, or set early_stopping=False."
            )
        return is_held_out

    def _scores_by_loss(self) -> bool:
        return isinstance(self.scoring, str) and self.scoring == "loss"

    def _score_snapshot(self, fitted_attributes: dict[str, Any], rows: Rows) -> float:
        """Apply ``scoring`` to a copy of this estimator that has the given attributes."""
        snapshot = copy.copy(self)
        snapshot.__dict__.pop("feature_names_in_", None)
        snapshot.__dict__.update(fitted_attributes)
        y = self.classes_[rows.y] if is_classifier(self) else rows.y
        extra = {} if rows.weights is None else {"sample_weight": rows.weights}
        return float(check_scoring(snapshot, self.scoring)(snapshot, rows.X, y, **extra))


def read_y(y: Any, n_rows: int, *, has_labels: bool) -> np.ndarray:
    """Return y as an array that rows can be taken from, before its classes are known."""
    if has_labels:
        return check_labels(y, n_rows)
    return check_targets(y, n_rows, several_outputs=True)


def has_validation_data(X_val: Any, y_val: Any, sample_weight_val: Any) -> bool:
    """Return whether validation data was passed, refusing a part of it."""
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val must be passed together.")
    if X_val is None and sample_weight_val is not None:
        raise ValueError("sample_weight_val needs X_val and y_val.")
    return X_val is not None
