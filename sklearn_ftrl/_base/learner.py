"""The five steps of every fit: read, hold out, encode, train and commit."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import check_scoring

from sklearn_ftrl._base.commit import draft_of, shallow_copy
from sklearn_ftrl._base.hold_out import HoldOut
from sklearn_ftrl._base.matrices import Matrix, check_matrix, check_weights
from sklearn_ftrl._base.names import naming_errors
from sklearn_ftrl._base.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_real,
    draw_seed,
    is_auto,
)
from sklearn_ftrl._base.persistence import Persistent, require
from sklearn_ftrl._base.progress import CallbackSupportMixin, Progress, with_callbacks
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.stored_state import (
    MAX_ROUNDS,
    check_columns,
    require_count,
    stored_attribute,
)
from sklearn_ftrl._base.targets import drop_single_column
from sklearn_ftrl._base.threads import count_threads

Self = TypeVar("Self", bound="Learner")
# Given the draft and whether it starts afresh, returns the training and validation rows.
Read = Callable[[Any, bool], tuple[Dataset, Dataset | None]]


class Plan(NamedTuple):
    """What a fit has decided once it has read its rows.

    Attributes
    ----------
    rows
        All the rows that were given for training, before any are held out or encoded.
    resumes
        Whether it goes on from the fitted model.
    stops_early
        Whether validation rows decide which round is kept. If none were given, some are
        held out.
    refits
        Whether it then trains again, on all the rows.
    """

    rows: Dataset
    seed: int
    resumes: bool
    stops_early: bool
    refits: bool = False


class Learner(Persistent, CallbackSupportMixin, BaseEstimator):
    """The base of trees, FTRL and Rprop. A family supplies `_train` and `_raw_scores`."""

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
    n_features_in_: int
    n_iter_: int
    train_score_: np.ndarray
    validation_score_: np.ndarray
    _seed: int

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

    def fit(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the model. After an error or Ctrl-C, the estimator is as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            An absent sparse entry is 0. A frame may hold categories, dates, text and gaps;
            the trees take NaN in an array too.
        y : array-like of shape (n_samples,)
            The tree and Rprop regressors also take shape (n_samples, n_outputs).
        sample_weight : array-like of shape (n_samples,), default=None
            Weight 2 equals a repeated row, and weight 0 a dropped one.
        X_val, y_val, sample_weight_val : default=None
            Rows on which to score each round, for early stopping.

        Returns
        -------
        self : object
        """

        def read(draft: Learner, reset: bool) -> tuple[Rows, Rows | None]:
            rows = draft._read_rows(X, y, sample_weight, reset=reset)
            return rows, draft._read_validation(X_val, y_val, sample_weight_val)

        return self._fit(read, X=X, y=y, sample_weight=sample_weight)

    @with_callbacks
    def _fit(self: Self, read: Read, **given: Any) -> Self:
        with draft_of(self) as draft, Progress(self, draft, **given) as progress:
            draft._check_parameters()
            resumes = self.warm_start and self.__sklearn_is_fitted__()
            rows, validation = read(draft, not resumes)
            plan = draft._plan(rows, resumes=resumes, has_validation=validation is not None)
            train, validation = draft._hold_out(rows, validation, plan)
            train, validation = draft._encode(train, validation, plan)
            progress.n_runs += plan.refits
            draft._train(train, validation, plan, progress)
            if plan.refits and not progress.was_stopped:
                growth = rows.n_rows / train.n_rows
                del train, validation  # The refit needs their memory.
                draft._refit(draft._encode(rows, None, plan)[0], growth, plan, progress)
        return self

    def _check_parameters(self) -> None:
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

    # Read

    def _read_rows(
        self,
        X: Any,
        y: Any,
        weights: Any,
        *,
        reset: bool,
        name: str = "sample_weight",
        may_be_empty: bool = False,
    ) -> Rows:
        """Check rows, and record (``reset``) or compare their columns and classes.

        Rows of zero weight stay in place, so that X is not copied.
        """
        X = self._read_X(X, reset=reset)
        weights = check_weights(weights, X.shape[0], name=name, allow_all_zero=may_be_empty)
        y = self._read_y(y, X.shape[0])
        if weights is not None and not weights.all():
            # Such rows count as dropped, so they must not bring a class or target of their own.
            y = y[np.where(weights > 0, np.arange(len(y)), weights.argmax())]
        if reset:
            self._learn_y(y)
        return Rows(X, self._encode_y(y), weights)

    def _read_validation(self, X: Any, y: Any, weights: Any) -> Rows | None:
        if not has_validation_data(X, y, weights):
            return None
        with naming_errors("the validation rows"):
            return self._read_rows(X, y, weights, reset=False, name="sample_weight_val")

    def _read_X(self, X: Any, *, reset: bool) -> Any:
        """Check X, and record (``reset``) or compare its columns."""
        return check_matrix(self, X, reset=reset, allow_nan=False)

    def _read_y(self, y: Any, n_rows: int) -> np.ndarray:
        """Return y as an array, which needs no knowledge of the other rows."""
        raise NotImplementedError

    def _learn_y(self, y: np.ndarray) -> None:
        """Record the classes, or the number of outputs."""

    def _encode_y(self, y: np.ndarray) -> np.ndarray:
        """Return y as the numbers to train on, refusing what `_learn_y` rules out."""
        raise NotImplementedError

    # Hold out

    def _plan(self, rows: Dataset, *, resumes: bool, has_validation: bool) -> Plan:
        seed = self._seed if resumes else draw_seed(self.random_state)
        stops_early = self.early_stopping
        if is_auto(stops_early):
            stops_early = has_validation or self._can_spare_rows(rows.n_rows)
        return Plan(rows, seed, resumes, bool(stops_early))

    def _can_spare_rows(self, n_rows: int) -> bool:
        """Return whether ``early_stopping="auto"`` holds rows out."""
        return False

    def _hold_out(
        self, rows: Dataset, validation: Dataset | None, plan: Plan
    ) -> tuple[Dataset, Dataset | None]:
        if plan.stops_early and validation is None:
            return self._split(rows, plan)
        return rows, validation

    def _hold_out_rule(self, seed: int) -> HoldOut:
        return HoldOut(
            self.validation_fraction, self.validation_split, seed, is_classifier(self)
        )

    def _split(self, rows: Dataset, plan: Plan) -> tuple[Dataset, Dataset | None]:
        return rows.split(self._hold_out_rule(plan.seed))

    # Encode and train

    def _encode(
        self, train: Dataset, validation: Dataset | None, plan: Plan
    ) -> tuple[Dataset, Dataset | None]:
        """Return the rows with X as the matrix that the family trains on."""
        return train, validation

    def _train(
        self, train: Dataset, validation: Dataset | None, plan: Plan, progress: Progress
    ) -> None:
        """Set the fitted attributes."""
        raise NotImplementedError

    def _refit(self, rows: Dataset, growth: float, plan: Plan, progress: Progress) -> None:
        """Train again, on ``growth`` times as many rows as `_train` had."""
        raise NotImplementedError

    def _scores_by_loss(self) -> bool:
        return isinstance(self.scoring, str) and self.scoring == "loss"

    def _apply_scorer(self, fitted_attributes: dict[str, Any], rows: Rows) -> float:
        """Apply ``scoring`` to encoded rows, and a copy of the draft with these attributes."""
        model = shallow_copy(self)
        model.__dict__.pop("feature_names_in_", None)
        model.__dict__.update(fitted_attributes)
        extra = {} if rows.weights is None else {"sample_weight": rows.weights}
        scorer = check_scoring(model, self.scoring)
        return float(scorer(model, rows.X, self._decode_y(rows.y), **extra))

    def _decode_y(self, y: np.ndarray) -> np.ndarray:
        return y

    # Predict

    def _require_fitted(self) -> None:
        # `check_is_fitted` builds the tags, which costs more than scoring a row.
        if "n_iter_" not in self.__dict__:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call 'fit' first."
            )

    def _to_features(self, X: Any) -> Matrix:
        """Return new rows as the matrix that the fitted model reads."""
        self._require_fitted()
        return self._read_X(X, reset=False)

    def _raw_scores(self, X: Any) -> np.ndarray:
        """Return (n_rows, n_outputs) scores, before any link function."""
        raise NotImplementedError

    def _raw_predict(self, X: Any) -> np.ndarray:
        return drop_single_column(self._raw_scores(X))

    def _check_state(self) -> None:
        if not self.__sklearn_is_fitted__():
            return
        check_columns(self)
        require_count(self, "n_iter_", 0, MAX_ROUNDS)
        for name in vars(self).keys() & {
            "loss_curve_",
            "train_score_",
            "validation_score_",
        }:
            curve = stored_attribute(self, name, np.ndarray)
            require(curve.ndim == 1 and curve.dtype == np.float64, f"{name} is not a curve")
        self._check_stored_outputs(self._check_stored_model())

    def _check_stored_model(self) -> int:
        """Check the family's own attributes after loading; return the number of scores."""
        raise NotImplementedError

    def _check_stored_outputs(self, n_outputs: int) -> None:
        require_count(self, "n_outputs_", n_outputs, n_outputs)


def has_validation_data(X_val: Any, y_val: Any, sample_weight_val: Any) -> bool:
    """Return whether validation data was passed, refusing a part of it."""
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val must be passed together.")
    if X_val is None and sample_weight_val is not None:
        raise ValueError("sample_weight_val needs X_val and y_val.")
    return X_val is not None
