"""The five steps of every fit: read, hold out, encode, train and commit."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.metrics import check_scoring

from sklearn_ftrl._base.commit import draft_of, shallow_copy
from sklearn_ftrl._base.groups import number_groups, warn_of_shared_groups
from sklearn_ftrl._base.hold_out import HoldOut
from sklearn_ftrl._base.matrices import Matrix, check_matrix, check_weights
from sklearn_ftrl._base.metrics import has_several, is_loss, name_metrics
from sklearn_ftrl._base.names import naming_errors
from sklearn_ftrl._base.offsets import check_offset, warn_of_missing_offset
from sklearn_ftrl._base.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_real,
    draw_seed,
    is_auto,
)
from sklearn_ftrl._base.peer_names import refuse_peer_names, with_peer_advice
from sklearn_ftrl._base.persistence import Persistent, require
from sklearn_ftrl._base.progress import CallbackSupportMixin, Progress, with_callbacks
from sklearn_ftrl._base.rows import Dataset, Rows, has_several_groups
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
    split
        Whether "random" rows are held out, or the "last".
    """

    rows: Dataset
    seed: int
    resumes: bool
    stops_early: bool
    refits: bool = False
    split: str = "random"
    groups_are_copies: bool = False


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
    params_: dict[str, Any]
    _seed: int
    _has_offset = False
    # Whether a classifier's y has a 0/1 column for each of several labels.
    _is_multilabel = False
    # Otherwise routing would refuse groups that are meant for a splitter alone.
    __metadata_request__fit: ClassVar = {"groups": False}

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

    def set_params(self: Self, **params: Any) -> Self:
        """Set parameters by name, and return the estimator."""
        head = f"Invalid parameter {{!r}} for estimator {type(self).__name__}."
        refuse_peer_names(params, self.get_params(deep=False), self, ValueError, head)
        return super().set_params(**params)

    @with_peer_advice
    def fit(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
        groups_val: Any = None,
        offset: Any = None,
        offset_val: Any = None,
    ) -> Self:
        """Fit the model. After an error or Ctrl-C, the estimator is as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            An absent sparse entry is 0. A frame may hold categories, dates, text and gaps;
            the trees take NaN in an array too.
        y : array-like of shape (n_samples,)
            Classifiers also take a 0/1 column for each label, dense or sparse, and the tree and
            Rprop regressors a column for each output.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight 2 equals a repeated row, and weight 0 a dropped one.
        X_val, y_val, sample_weight_val : default=None
            Rows on which to score each round, for early stopping.
        groups : array-like of shape (n_samples,), default=None
            Labels of the rows that belong together, such as one patient's. A group stays whole
            when rows are held out, and in the folds of target statistics. None looks for copies
            and ids.
        groups_val : array-like, default=None
            The groups of ``X_val``. Any that is in ``groups`` too gives a warning.
        offset, offset_val : array-like of shape (n_samples,) or (n_samples, n_scores), default=None
            Added to the raw scores of X and of ``X_val``: the logarithm of an exposure, or another
            model's scores. Pass it again to predict.

        Returns
        -------
        self : object
        """

        def read(draft: Learner, reset: bool) -> tuple[Rows, Rows | None]:
            if not reset:
                draft._admit_columns(X)
            rows = draft._read_rows(
                X, y, sample_weight, reset=reset, groups=groups, offset=offset
            )
            if groups_val is not None and (groups is None or X_val is None):
                raise ValueError("groups_val needs groups, X_val and y_val.")
            if (offset_val is not None) != (offset is not None and X_val is not None):
                raise ValueError("offset_val goes with offset and X_val: pass all three.")
            validation = draft._read_validation(
                X_val, y_val, sample_weight_val, groups=groups_val, offset=offset_val
            )
            if groups_val is not None:
                warn_of_shared_groups(groups, groups_val, np.shape(groups_val)[0])
            return rows, validation

        return self._fit(read, X=X, y=y, sample_weight=sample_weight)

    @with_callbacks
    def _fit(self: Self, read: Read, **given: Any) -> Self:
        with draft_of(self) as draft, Progress(self, draft, **given) as progress:
            draft._check_parameters()
            resumes = self.warm_start and self.__sklearn_is_fitted__()
            rows, validation = read(draft, not resumes)
            draft._note_offset(rows, resumes=resumes)
            plan = draft._plan(rows, resumes=resumes, has_validation=validation is not None)
            holds_out = validation is None and draft._holds_out(plan)
            plan = draft._inspect(plan, holds_out=holds_out)
            draft.params_ = {}
            for name in ("train_scores_", "validation_scores_"):
                if not resumes or not has_several(draft.scoring):
                    draft.__dict__.pop(name, None)
            train, validation = draft._hold_out(plan.rows, validation, plan)
            train, validation = draft._encode(train, validation, plan)
            progress.n_runs = (1 + plan.refits) * draft._count_models()
            draft._train(train, validation, plan, progress)
            if plan.refits and not progress.was_stopped:
                growth = rows.n_rows / train.n_rows
                del train, validation  # The refit needs their memory.
                draft._refit(
                    draft._encode(plan.rows, None, plan)[0], growth, plan, progress
                )
            draft._note_choices(draft._chosen_parameters(plan))
        return self

    def _count_models(self) -> int:
        return 1

    def _chosen_parameters(self, plan: Plan) -> dict[str, Any]:
        """Return the values with which a finished fit could be repeated."""
        return {
            "early_stopping": plan.stops_early and not plan.refits,
            "validation_split": plan.split,
        }

    def _note_choices(self, chosen: dict[str, Any]) -> None:
        """Add to ``params_`` those of the values whose parameters are on "auto"."""
        automatic = {
            name: v for name, v in chosen.items() if is_auto(getattr(self, name, None))
        }
        self.params_ = vars(self).get("params_", {}) | automatic

    def _check_parameters(self) -> None:
        if not is_auto(self.early_stopping):
            check_flag("early_stopping, unless 'auto',", self.early_stopping)
        check_real("validation_fraction", self.validation_fraction, above=0, below=1)
        check_choice("validation_split", self.validation_split, ("auto", "random", "last"))
        check_integer("n_iter_no_change", self.n_iter_no_change, at_least=1)
        check_real("tol", self.tol, at_least=0)
        check_flag("warm_start", self.warm_start)
        count_threads(self.n_jobs)
        if not isinstance(self.verbose, bool):
            check_integer("verbose", self.verbose, at_least=0)
        for metric in self._metrics().values():
            if not is_loss(metric):
                check_scoring(self, metric)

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
        groups: Any = None,
        offset: Any = None,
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
        groups = None if groups is None else number_groups(groups, len(y))
        if offset is not None:
            offset = check_offset(offset, len(y), self._offset_width())
        return Rows(X, self._encode_y(y), weights, groups, offset)

    def _read_validation(self, X: Any, y: Any, weights: Any, **others: Any) -> Rows | None:
        if not has_validation_data(X, y, weights):
            return None
        with naming_errors("the validation rows"):
            return self._read_rows(
                X, y, weights, reset=False, name="sample_weight_val", **others
            )

    def _note_offset(self, rows: Dataset, *, resumes: bool) -> None:
        if getattr(rows, "offset", None) is not None:
            self._has_offset = True
        elif not resumes:
            self.__dict__.pop("_has_offset", None)
        elif self._has_offset:
            warn_of_missing_offset()

    def _offset_width(self) -> int:
        return 1

    @property
    def _n_classes(self) -> int:
        """The number of classes of which each row has one; 0 for any other kind of target."""
        return 0 if self._is_multilabel else len(getattr(self, "classes_", ()))

    def _admit_columns(self, X: Any) -> None:
        """Make room for what is new in the rows from which a fitted model goes on learning."""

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
            stops_early = has_validation or (
                self._can_spare_rows(rows.n_rows) and has_several_groups(rows)
            )
        split = "random" if is_auto(self.validation_split) else self.validation_split
        return Plan(rows, seed, resumes, bool(stops_early), split=split)

    def _holds_out(self, plan: Plan) -> bool:
        """Return whether the fit may hold rows out, if it was given none to score."""
        return plan.stops_early

    def _inspect(self, plan: Plan, *, holds_out: bool) -> Plan:
        """Return the plan with any groups and order that the rows show."""
        return plan

    def _can_spare_rows(self, n_rows: int) -> bool:
        """Return whether ``early_stopping="auto"`` holds rows out."""
        return False

    def _hold_out(
        self, rows: Dataset, validation: Dataset | None, plan: Plan
    ) -> tuple[Dataset, Dataset | None]:
        if plan.stops_early and validation is None:
            return self._split(rows, plan)
        return rows, validation

    def _hold_out_rule(self, plan: Plan) -> HoldOut:
        return HoldOut(self.validation_fraction, plan.split, plan.seed, self._n_classes > 0)

    def _split(self, rows: Dataset, plan: Plan) -> tuple[Dataset, Dataset | None]:
        return rows.split(self._hold_out_rule(plan))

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

    def _metrics(self) -> dict[str, Any]:
        return name_metrics(self.scoring)

    def _scores_by_loss(self) -> bool:
        """Return whether the loss is the only metric, so that no scorer needs rows."""
        return all(map(is_loss, self._metrics().values()))

    def _stops_by_loss(self) -> bool:
        return is_loss(next(iter(self._metrics().values())))

    def _apply_scorer(
        self, metric: Any, fitted_attributes: dict[str, Any], rows: Rows
    ) -> float:
        """Apply a metric to encoded rows, and a copy of the draft with these attributes."""
        model = shallow_copy(self)
        model.__dict__.pop("feature_names_in_", None)
        if rows.offset is not None:  # A scorer passes none.
            model.__dict__["_scores"] = lambda X, _: model._raw_scores(X) + rows.offset
        model.__dict__.update(fitted_attributes)
        return self._call_scorer(metric, model, rows)

    def _call_scorer(self, metric: Any, model: "Learner", rows: Rows) -> float:
        extra = {} if rows.weights is None else {"sample_weight": rows.weights}
        scorer = check_scoring(model, metric)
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

    def _scores(self, X: Any, offset: Any) -> np.ndarray:
        """Return the raw scores with the user's offset."""
        scores = self._raw_scores(X)
        if offset is None and not self._has_offset:
            return scores
        return scores + self._read_offset(offset, len(scores))

    def _read_offset(self, offset: Any, n_rows: int) -> np.ndarray:
        if offset is None and self._has_offset:
            warn_of_missing_offset()
        return check_offset(0 if offset is None else offset, n_rows, self._offset_width())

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
        for name in vars(self).keys() & {"params_", "train_scores_", "validation_scores_"}:
            stored_attribute(self, name, dict)
        for name in vars(self).keys() & {"_has_offset", "_is_multilabel"}:
            stored_attribute(self, name, bool)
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
