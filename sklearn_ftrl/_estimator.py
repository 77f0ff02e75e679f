"""What all the estimators share: each is its parameters and the values that a fit leaves.

_features   how the user's X becomes a matrix
_target     how y becomes numbers, and scores become answers
_model      a forest, FTRL's weights or a network: matrix in, scores out
_history    what the fit chose, and its scores by round
"""

import inspect
from dataclasses import make_dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, check_scoring, r2_score

from sklearn_ftrl._base.commit import as_update, between_updates, lock_of, shallow_copy
from sklearn_ftrl._base.history import History, first_curve
from sklearn_ftrl._base.matrices import drop_single_column
from sklearn_ftrl._base.names import check_input_features
from sklearn_ftrl._base.peer_names import refuse_peer_names, with_peer_advice
from sklearn_ftrl._base.persistence import Persistent, require, stored_attribute
from sklearn_ftrl._base.progress import CallbackSupportMixin, Progress, with_callbacks
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.naming import Namer
from sklearn_ftrl._features.reader import Given
from sklearn_ftrl._fit import Input, fit
from sklearn_ftrl._report.report import print_report
from sklearn_ftrl._targets.classes import Classes
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import Family, Fitted

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:  # It is in Python from 3.11 on, and only type checkers read it.

    def dataclass_transform(**_):
        return lambda decorator: decorator


Self = TypeVar("Self", bound="Estimator")


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_parameters(cls: type[Self]) -> type[Self]:
    """Give an estimator the constructor of a dataclass: its base's parameters, and its own.

    It does not become a dataclass, which tools such as Dask would rebuild without its model.
    """
    own = {n: kind for n, kind in inspect.get_annotations(cls).items() if n[0] != "_"}
    cls._parameters = cls._parameters | {n: (n, own[n], vars(cls)[n]) for n in own}
    for name in own:
        delattr(cls, name)
    plain = make_dataclass(cls.__name__, cls._parameters.values(), kw_only=True)
    constructor = vars(plain)["__init__"]
    constructor.__module__ = cls.__module__
    cls.__init__ = with_peer_advice(constructor)  # type: ignore[method-assign]
    return cls


class Estimator(Persistent, CallbackSupportMixin, BaseEstimator):
    """The base of trees, FTRL and Rprop. A subclass names its family, model and target."""

    _parameters: ClassVar[dict[str, Any]] = {}
    _family: ClassVar[Family]
    _model_class: ClassVar[type]
    _target_class: ClassVar[type[Target]]
    _features: Features
    _target: Target
    _model: Any
    _history: History
    n_jobs: int | None
    # Groups that a splitter keeps apart must stay apart in the fit's own held-out rows too.
    __metadata_request__fit: ClassVar = {"groups": True}

    def _blank_target(self) -> Target:
        """Return the kind of y that the parameters ask for."""
        return self._target_class()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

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
            model's scores. Pass it again to predict, or use ``offset_column``.

        Returns
        -------
        self : object
        """
        if groups_val is not None and (groups is None or X_val is None):
            raise ValueError("groups_val needs groups, X_val and y_val.")
        if (offset_val is not None) != (offset is not None and X_val is not None):
            raise ValueError("offset_val goes with offset and X_val: pass all three.")
        held_out = validation_rows(X_val, y_val, sample_weight_val, groups_val, offset_val)
        return self._fit(Given(X, y, sample_weight, groups, offset), held_out)

    @with_callbacks
    def _fit(self: Self, given: Input, validation: Input | None) -> Self:
        with lock_of(self):
            # Parameters that are set while the fit runs do not reach it.
            before = shallow_copy(self)
        settings = before._settings()
        for metric in settings.metrics.scorers:
            check_scoring(self, metric)
        is_warm = settings.warm_start and before.__sklearn_is_fitted__()
        earlier = before._settled() if is_warm else None
        with Progress(self, *given[:3] if isinstance(given, Given) else ()) as progress:
            fitted = fit(
                self._family, settings, given, validation, earlier, progress, before._with
            )
            progress.finish(fitted)
        self._commit(fitted)
        if settings.verbose:
            print_report(type(self).__name__, self._settled())
        return self

    def _settings(self) -> Any:
        given = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return self._family.settings(type(self).__name__, given, self._blank_target())

    def _require_batch_training(self) -> None:
        """Refuse at once a target that needs all the rows in one place."""
        if not issubclass(self._target_class, Classes | Reals):
            raise TypeError(
                f"{type(self).__name__} compares rows with each other, so it cannot train on "
                "batches or on Dask. Use fit, if need be on a sample."
            )

    @as_update
    def _commit(self: Self, fitted: Fitted) -> Self:
        self.__dict__.update(fitted.attributes())
        return self

    def _with(self: Self, fitted: Fitted) -> Self:
        """Return an estimator of these parameters and other fitted values."""
        estimator = shallow_copy(self)
        estimator.__dict__.update(fitted.attributes())
        return estimator

    def _fitted(self) -> Fitted:
        if "_model" not in self.__dict__:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call 'fit' first."
            )
        return Fitted(self._features, self._target, self._model, self._history)

    def _settled(self) -> Fitted:
        """Return the fitted values, with any of a stream's late features sorted in."""
        return self._fitted()

    def _scores(self, X: Any, offset: Any) -> np.ndarray:
        """Return (n_rows, n_scores) raw scores, with any offset."""
        if "_model" not in self.__dict__:
            self._fitted()
        features = self._features
        scores = features.scores(self._model, X, self.n_jobs)
        if offset is None and not features.columns.has_offset:
            return scores
        added = features.offset(X, offset, len(scores), self._target.n_offsets)
        return scores if added is None else scores + added

    @between_updates
    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return each row's class, labels or quantities, or a score that puts the rows in order.

        A ranker's score is higher for a more relevant row, and a survival model's for a row that
        is more at risk.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        offset : array-like of shape (n_samples,) or (n_samples, n_scores), default=None
            Added to the raw scores, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_outputs) if there are several
        """
        scores = self._scores(X, offset)
        return self._target.answer(scores)

    @between_updates
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the features that the model reads, in the order of its weights.

        For numbers alone they are the columns' names. A table gives others too, such as
        ``city = Oslo``, ``hour(when)`` or ``price is missing``, and a hasher ``hash0`` and so on.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the columns, if the fit had none.

        Returns
        -------
        names : object ndarray of shape (n_features_out,)
        """
        features = self._settled().features
        if input_features is not None:
            check_input_features(self, input_features)
        return np.array(features.names(Namer(features, input_features)), object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns in `fit`, or of the fields that a ``hasher`` has met."""
        return self._fitted().features.columns.count

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, if they were all strings."""
        return self._fitted().features.columns.name_array()

    @property
    def n_iter_(self) -> int:
        """The rounds in the model, those of earlier warm-started fits included."""
        return int(self._fitted().model.n_iter)

    @property
    def params_(self) -> dict[str, Any]:
        """What each "auto" chose. With ``set_params(**params_)``, a fit gives the same model."""
        return self._fitted().history.choices

    @property
    def train_score_(self) -> np.ndarray:
        """The first metric on the training rows, before the first round and after each."""
        return first_curve(self._fitted().history.train)

    @property
    def validation_score_(self) -> np.ndarray:
        """The first metric on the validation rows, before the first round and after each."""
        return first_curve(self._fitted().history.validation)

    @property
    def train_scores_(self) -> dict[str, np.ndarray]:
        """`train_score_` for each metric, if ``scoring`` was a list or dict."""
        return self._listed_history().train

    @property
    def validation_scores_(self) -> dict[str, np.ndarray]:
        """`validation_score_` for each metric, if ``scoring`` was a list or dict."""
        return self._listed_history().validation

    def _listed_history(self) -> History:
        if not (history := self._fitted().history).is_listed:
            raise AttributeError("Scores by metric need a list or dict for scoring.")
        return history

    def _check_state(self) -> None:
        if "_target" in vars(self):
            stored_attribute(self, "_target", self._target_class)
        if not self.__sklearn_is_fitted__():
            return
        stored_attribute(self, "_history", History)
        features = stored_attribute(self, "_features", Features)
        features.check()
        model = stored_attribute(self, "_model", self._model_class)
        require(model.n_features == features.width, "it has another number of features")
        require(model.n_scores == self._target.n_scores, "it has another number of outputs")
        model.check(features, self._target)


def validation_rows(X: Any, y: Any, weights: Any, *others: Any) -> Given | None:
    """Return the validation rows if they were passed, refusing a part of them."""
    if (X is None) != (y is None):
        raise ValueError("X_val and y_val must be passed together.")
    if X is None and weights is not None:
        raise ValueError("sample_weight_val needs X_val and y_val.")
    return None if X is None else Given(X, y, weights, *others)


class Classifier(ClassifierMixin, Estimator):
    """For one class in each row, or for several labels."""

    _target_class = Classes
    _target: Classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> np.ndarray:
        """The sorted classes, or the numbers of several labels."""
        if "_target" not in vars(self):
            self._fitted()
        return self._target.classes

    @between_updates
    def decision_function(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return the log-odds of ``classes_[1]``, or a score for each of more classes or labels.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        offset : array-like of shape (n_samples,) or (n_samples, n_scores), default=None
            Added to the raw scores, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        return drop_single_column(self._scores(X, offset))

    @between_updates
    def predict_proba(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return (n_samples, n_classes) probabilities, in the order of ``classes_``."""
        scores = self._scores(X, offset)
        return self._target.probabilities(scores)

    @between_updates
    def predict_log_proba(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return the logarithms of `predict_proba`, without its underflow."""
        scores = self._scores(X, offset)
        return self._target.log_probabilities(scores)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> float:
        """Return the accuracy. With several labels, a row is right if all of them are."""
        predicted = self.predict(X) if offset is None else self.predict(X, offset=offset)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))


class Regressor(RegressorMixin, Estimator):
    """For quantities. y may have several columns, each with a raw score."""

    _target_class = Reals
    _target: Reals

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @property
    def n_outputs_(self) -> int:
        """The number of columns of y, or of quantiles."""
        return self._fitted().target.n_scores

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> float:
        """Return R², the share of the targets' variance that the predictions explain."""
        predicted = self.predict(X) if offset is None else self.predict(X, offset=offset)
        return float(r2_score(y, predicted, sample_weight=sample_weight))
