"""What the three FTRL estimators share: streams, weights, explanations and compact forms."""

import copy
from dataclasses import replace
from operator import attrgetter, is_
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.commit import as_update, between_updates, lock_of
from sklearn_ftrl._base.matrices import as_sparse_output, count_rows, drop_single_column
from sklearn_ftrl._batches.stream import Stream
from sklearn_ftrl._estimator import Estimator, validation_rows, with_parameters
from sklearn_ftrl._features.hashed import HashedFeatures
from sklearn_ftrl._features.naming import Namer
from sklearn_ftrl._features.reader import Given
from sklearn_ftrl._features.table import TableFeatures
from sklearn_ftrl._linear import prediction
from sklearn_ftrl._linear.by_column import Arrangement, in_column_units
from sklearn_ftrl._linear.model import LinearModel
from sklearn_ftrl._linear.one_dict import DictLearner
from sklearn_ftrl._linear.scorer import Scorer
from sklearn_ftrl._linear.settings import LinearSettings
from sklearn_ftrl._linear.stream import learn_batch
from sklearn_ftrl._linear.stream_tables import settle
from sklearn_ftrl._linear.train import run_trial, train
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import Family, Fitted

Self = TypeVar("Self", bound="BaseFTRL")

# By estimator: its `DictLearner`, how to read all that it rests on, and what that was.
_dict_learners: WeakKeyDictionary[Any, tuple[DictLearner, Any, Any]] = WeakKeyDictionary()
_STATE = "_model.state"
_FITTED = "_features", "_model", _STATE, f"{_STATE}.rule", f"{_STATE}.start_scores"


@with_parameters
class BaseFTRL(Estimator):
    """A linear model whose weights are derived on demand from FTRL's state."""

    _family, _model_class = Family(LinearSettings, train, run_trial), LinearModel

    hasher: Any = None
    categorical_features: Any = "from_dtype"
    date_features: Any = "auto"
    text_features: Any = "auto"
    offset_column: Any = None
    learning_rate: Any = "auto"
    learning_rate_power: float = -0.5
    initial_accumulator_value: float = 0.0
    l1_regularization: Any = 0.0
    l2_shrinkage: float = 0.0
    beta: float = 0.1
    fit_intercept: bool = True
    scale: bool | str = "auto"
    max_iter: int | str = "auto"
    shuffle: bool = True
    early_stopping: bool | str = "auto"
    scoring: Any = "loss"
    validation_fraction: float = 0.2
    validation_split: str = "auto"
    n_iter_no_change: int = 2
    tol: float = 1e-7
    warm_start: bool = False
    n_jobs: int | None = None
    use_locking: bool = False
    random_state: Any = 0
    verbose: int = 0

    def fit_batches(
        self: Self,
        batches: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from more rows than memory holds, reading them anew for each pass.

        ``shuffle`` mixes the rows within windows of about 17 million values. For a stream
        that can be read only once, use `partial_fit`.

        Parameters
        ----------
        batches : iterable or callable
            A re-iterable, or a function that returns an iterator, of ``(X, y)`` or
            ``(X, y, sample_weight)``. Every pass must give the same batches.
        X_val, y_val, sample_weight_val : default=None
            Rows in memory on which to score each pass.

        Returns
        -------
        self
        """
        return self._fit(Stream(batches), validation_rows(X_val, y_val, sample_weight_val))

    def _is_empty_batch(self, X: Any, y: Any) -> bool:
        return self.hasher is not None and count_rows(X) == 0 == len(y)

    def _learn_batch(self: Self, target: Target, given: Given) -> Self:
        earlier = self._fitted() if self.__sklearn_is_fitted__() else None
        return self._commit(learn_batch(self._settings(), target, given, earlier))

    def _learn_one_dict(self, X: Any, y: Any, classes: Any = None) -> bool:
        """Under the lock, learn one plain dict without a batch's steps; say if X was one."""
        is_one_dict = type(X) is list and len(X) == 1 and type(X[0]) is dict
        features = self.__dict__.get("_features")
        if not (is_one_dict and type(features) is HashedFeatures):
            return False
        if self.hasher is None or self._model.first_rows is not None:
            return False
        found = _dict_learners.get(self)
        if found is None or not all(map(is_, found[2], found[1](self))):
            learner = DictLearner(self._settings(), self._fitted())
            hasher = [f"hasher.{name}" for name in self.hasher.get_params()]
            read = attrgetter(*self.get_params(deep=False), *hasher, *_FITTED)
            found = _dict_learners[self] = learner, read, read(self)
        has_learned = found[0].learn(X[0], y, classes)
        self._history = found[0].fitted.history
        return has_learned

    def _settled(self) -> Fitted:
        features, target, model, history = self._fitted()
        features, model = settle(features, model)
        return Fitted(features, target, model, history)

    @property
    @between_updates
    def coef_(self) -> Any:
        """The weights, derived anew at each reading; sparse after `sparsify`.

        Their shape is (1, n_features) for two classes, and (n_classes, n_features) for
        more. `get_feature_names_out` names the features; numbers keep their units.
        """
        features, _, model, _ = self._settled()
        if features.scaler is features.encoder is None:
            return prediction.coefficients(model.state, model.setting)
        weights = in_column_units(features, model)[0].T
        if model.state.is_sparsified:
            return as_sparse_output(sp.csr_matrix(weights))
        return weights

    @property
    @between_updates
    def intercept_(self) -> np.ndarray:
        """The intercept: one per class if there are more than two, and otherwise one."""
        features, _, model, _ = self._settled()
        if features.scaler is features.encoder is None:
            return np.asarray(model.intercepts())
        return in_column_units(features, model)[1]

    @between_updates
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = super().get_feature_names_out(input_features)
        features = self._settled().features
        if arrangement := Arrangement.of(features.encoder):
            return arrangement.rename(names, Namer(features, input_features))
        return names

    get_feature_names_out.__doc__ = Estimator.get_feature_names_out.__doc__

    @property
    def learning_rate_(self) -> float:
        """The learning rate in use."""
        return float(self._fitted().model.learning_rate)

    @property
    @between_updates
    def progressive_loss_(self) -> float:
        """The weighted mean loss of the rows so far, each scored before it was learned.

        It covers every `partial_fit` and the first pass of a `fit` from scratch.
        """
        return float(self._fitted().model.progressive_loss)

    @property
    def last_batch_loss_(self) -> float:
        """The same for the last batch of `partial_fit` alone; after `fit`, for all its rows."""
        loss = self._fitted().model.last_batch_loss
        return self.progressive_loss_ if loss is None else float(loss)

    @property
    def n_samples_seen_(self) -> int:
        """The rows of positive weight that have been given to learn from, over all calls."""
        return int(self._fitted().model.n_samples_seen)

    @between_updates
    def predict_uncertainty(self, X: Any) -> np.ndarray:
        """Score how little the model has seen of each row's features.

        The score adds up the features' current step sizes, each times its absolute
        value in the row. It ranks rows, and is not a confidence interval.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_classes) for more than two classes
        """
        features, _, model, _ = self._fitted()
        matrix = features.transform(X)
        model.require_training_state("predict_uncertainty")
        scores = prediction.uncertainty(model.state, model.setting, matrix)
        return drop_single_column(scores)

    @as_update
    def sparsify(self: Self) -> Self:
        """Store only the features that have been seen, and make `coef_` sparse.

        Nothing is lost: `densify`, or more training, restores the full table.

        Returns
        -------
        self
        """
        fitted = self._settled()
        model = replace(fitted.model, state=fitted.model.state.compact())
        return self._commit(fitted._replace(model=model))

    @as_update
    def densify(self: Self) -> Self:
        """Undo `sparsify`.

        Returns
        -------
        self
        """
        model = self._fitted().model
        self._model = replace(model, state=model.state.copy())
        return self

    @between_updates
    def to_predictor(self: Self) -> Self:
        """Return a copy that can only predict, whose size follows the non-zero weights.

        Returns
        -------
        estimator
            Of the same class and with the same predictions. Its `coef_` is sparse.
        """
        fitted = self._settled()
        seen = fitted.model.state.compact().select(fitted.model.setting)
        weights = prediction.derive_weights(seen.terms[0], seen.cells[:-1])
        state = seen.compact(np.count_nonzero(weights, 1) > 0)
        state.is_frozen = True
        model = replace(
            fitted.model, state=state, setting=0, first_rows=None, first_numbers=None
        )
        features = fitted.features
        if isinstance(features, TableFeatures):
            features = replace(features, evidence=None)
        return self._with(fitted._replace(features=features, model=model))

    @between_updates
    def to_scorer(self) -> Scorer:
        """Return a small, frozen object that hashes and scores requests in one compiled call.

        It can be pickled, and many threads may call it. The model must have a ``hasher``.

        Returns
        -------
        scorer : callable
            ``scorer(row)`` takes a dict. It gives the probability of ``classes_[1]``, a vector of
            them for more classes or several labels, or a regressor's prediction.
            ``scorer(rows, shared=context)`` gives an array for a list of dicts that all have the
            fields of ``context`` too, which are hashed once. Both take ``offset=``.
        """
        features, _, model, _ = self._fitted()
        if not isinstance(features, HashedFeatures):
            raise ValueError(
                "A scorer reads raw fields, so the model must be fitted with hasher=FieldHasher(). "
                "For a small model of matrices, use to_predictor."
            )
        columns, weights = prediction.held_weights(model.state, model.setting)
        if features.scaler is not None:
            weights = in_column_units(features, model)[0][columns]
        is_used = weights.any(axis=1)
        return Scorer(
            features.scheme, model.state.loss, columns[is_used].astype(np.int32), weights[is_used],
            self.intercept_, features.columns.has_offset, features.columns.offset_columns,
        )  # fmt: skip

    @property
    @between_updates
    def expected_value_(self) -> Any:
        """The raw prediction for a row of zeros: a float, or an array with one per class."""
        features, _, model, _ = self._fitted()
        intercepts = model.intercepts() if features.encoder else self.intercept_
        return float(intercepts[0]) if len(intercepts) == 1 else intercepts

    @between_updates
    def shap_values(self, X: Any) -> Any:
        """Return what each column adds to each row's raw prediction: weight times value.

        These are the Shapley values against a row of zeros, so absent entries get none.
        A table's numbers are measured from their means, and its columns own their features.
        With a ``hasher`` the columns are the fields in ``feature_names_in_``, and those of a cross
        share its value equally.
        A row's values and `expected_value_` add up to its ``decision_function``, or to a
        regressor's prediction (its logarithm for the Poisson loss).

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_classes)
            For sparse X, a CSR matrix, or a list with one for each of several classes.
        """
        features, _, model, _ = self._settled()
        if features.scaler is None:
            values = features.linear_shap(X, model.weights)
        else:
            weights = in_column_units(features, model)[0]
            values = features.linear_shap(X, lambda k: weights if k is None else weights[k])
        return features.with_offset_values(values, X)

    @between_updates
    def field_importances(self, X: Any) -> dict[str, float]:
        """Return how far each field moves the raw scores of some rows, the furthest first.

        That is the mean distance of its `shap_values` from their mean, summed over any classes,
        so a field that never varies has none.

        Parameters
        ----------
        X : frame, array or list of dicts

        Returns
        -------
        dict of str to float
        """
        if sp.issparse(X):
            raise TypeError("A sparse matrix has no fields. Use a hasher, or read coef_.")
        values = np.atleast_3d(self.shap_values(X))
        sizes = abs(values - values.mean(axis=0)).mean(axis=0).sum(axis=1)
        name = self._features.columns.name
        return {name(k): float(sizes[k]) for k in np.argsort(-sizes, kind="stable")}

    def _stored_state(self) -> dict[str, Any]:
        stored = super()._stored_state()
        if not self.__sklearn_is_fitted__():
            return stored
        features, _, model, _ = self._settled()
        packed = replace(model, state=model.state.packed())
        return stored | {"_features": features, "_model": packed}

    def __getstate__(self) -> dict[str, Any]:
        # Pickle reads the arrays later, when another thread may be training the model.
        with lock_of(self):
            stored = super().__getstate__()
            if "_model" in stored and stored["_model"].state.can_learn_in_place:
                stored["_model"].state = copy.deepcopy(stored["_model"].state)
            return stored
