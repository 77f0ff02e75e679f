"""What the four tree estimators share: batches, stages, leaves and explanations."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.commit import between_updates, lock_of, shallow_copy
from sklearn_ftrl._base.matrices import as_sparse_output, drop_single_column
from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._batches.cache import Cache
from sklearn_ftrl._batches.stream import Stream
from sklearn_ftrl._estimator import Estimator, validation_rows, with_parameters
from sklearn_ftrl._features.reader import Given
from sklearn_ftrl._fit import fit
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._training import Family
from sklearn_ftrl._trees.forest.tree_shap import (
    LinearLeafExplainer,
    TreeExplainer,
    rescale_values,
)
from sklearn_ftrl._trees.model import TreeModel, threads_for
from sklearn_ftrl._trees.refit import refit_leaves, refit_parameters
from sklearn_ftrl._trees.settings import TreeSettings
from sklearn_ftrl._trees.train import train
from sklearn_ftrl._trees.trial import run_trial

Self = TypeVar("Self", bound="BaseGBDT")


@with_parameters
class BaseGBDT(Estimator):
    """Gradient-boosted trees, for any target."""

    _family, _model_class = Family(TreeSettings, train, run_trial), TreeModel

    n_models: int = 1
    n_estimators: int | str = "auto"
    learning_rate: float | str = "auto"
    max_leaf_nodes: int | str | None = "auto"
    max_depth: int | None = None
    grow_policy: str = "auto"
    boost_by: str = "tree"
    pruning: str = "pre"
    l1_regularization: float = 0.0
    l2_regularization: float | str = "auto"
    tree_complexity: float = 0.0
    min_node_weight: float | str = "auto"
    min_samples_leaf: float | None = None
    max_delta_step: float | str | None = "auto"
    center_bias: bool | str = True
    max_bins: int | str = "auto"
    sketch_eps: float | None = None
    refresh_bins: str | None = None
    zero_as_missing: bool = False
    subsample: float | str = "auto"
    sampling_method: str = "auto"
    max_features: float | str = "auto"
    max_features_per_tree: float | str = "auto"
    random_thresholds: bool | str = "auto"
    categorical_features: Any = "from_dtype"
    date_features: Any = "auto"
    text_features: Any = "auto"
    offset_column: Any = None
    numeric_crosses: bool | None = None
    linear_features: Any = "auto"
    monotonic_cst: Any = None
    interaction_cst: Any = None
    early_stopping: bool | str = "auto"
    scoring: Any = "loss"
    validation_fraction: float = 0.2
    validation_split: str = "auto"
    n_iter_no_change: int = 50
    tol: float = 0.0
    time_limit: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: int = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit_batches(
        self: Self,
        batches: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        rows_per_layer: int | None = None,
        cache_dir: Any = None,
    ) -> Self:
        """Fit the trees to more rows than memory holds.

        Parameters
        ----------
        batches : iterable or callable
            A re-iterable, or a function that returns an iterator, of ``(X, y)`` or
            ``(X, y, sample_weight)`` in the forms that `fit` takes. Every pass must give
            the same batches.
        X_val, y_val, sample_weight_val : default=None
            Validation rows for early stopping, in memory.
        rows_per_layer : int, default=None
            Grow each layer from the next so many rows, rounded up to whole batches, and
            keep no cache. It needs ``boost_by="layer"``. None uses all rows for each layer.
        cache_dir : path, default=None
            The folder for the memory-mapped cache, of which nothing remains afterwards.
            None is the system's temporary folder.

        Returns
        -------
        self : object
        """
        self._require_batch_training()
        if rows_per_layer is not None:
            rows_per_layer = check_integer("rows_per_layer", rows_per_layer, at_least=1)
            if self.boost_by != "layer":
                raise ValueError("rows_per_layer needs boost_by='layer'.")
            if cache_dir is not None:
                raise ValueError("With rows_per_layer there is no cache. Drop cache_dir.")
        cache = None if rows_per_layer else Cache(cache_dir)
        source = Stream(batches, cache, rows_per_layer)
        return self._fit(source, validation_rows(X_val, y_val, sample_weight_val))

    def refit_leaves(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
    ) -> Self:
        """Keep the trees' splits, and set their leaves from these rows alone.

        It updates a model on new rows in a fraction of the time of a fit. A leaf that too few of
        the rows reach keeps its value. The model loses its intervals and its curves of scores.

        Parameters
        ----------
        X, y, sample_weight, groups, offset
            As in `fit`, with the columns and the classes that it had.

        Returns
        -------
        self : object
        """
        with lock_of(self):
            before = shallow_copy(self)
        earlier = before._fitted()
        before.__dict__.update(refit_parameters(before.get_params(deep=False), earlier))
        family = self._family._replace(train=refit_leaves)
        given, settings = Given(X, y, sample_weight, groups, offset), before._settings()
        fitted = fit(
            family, settings, given, None, earlier, Progress.silent(), before._with
        )
        return self._commit(fitted)

    @property
    def n_trees_per_iteration_(self) -> int:
        """The number of trees in a round."""
        return int(self._fitted().model.forest.trees_per_round)

    @property
    def learning_rate_(self) -> float:
        """The rate that was used."""
        return float(self._fitted().model.learning_rate)

    @between_updates
    def _staged(
        self, X: Any, offset: Any, answer: Callable[[Any, np.ndarray], np.ndarray]
    ) -> Iterator[np.ndarray]:
        """Yield what a function makes of the target and the raw scores after each round."""
        features, target, model, _ = self._fitted()
        matrix = features.transform(X)
        added = features.offset(X, offset, matrix.shape[0], target.n_offsets)
        stages = model.forest.staged_scores(matrix, threads_for(matrix, self.n_jobs))
        return (answer(target, s if added is None else s + added) for s in stages)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Yield what `predict` gives after each round."""
        return self._staged(X, offset, lambda target, scores: target.answer(scores))

    @between_updates
    def apply(self, X: Any) -> np.ndarray:
        """Return the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)

        Returns
        -------
        leaves : ndarray of shape (n_samples, n_iter * n_trees_per_iteration)
            Node numbers within each tree. Trees are in the order of rounds, then classes.
        """
        matrix = self._fitted().features.transform(X)
        return self._model.forest.leaves(matrix, threads_for(matrix, self.n_jobs))

    @property
    @between_updates
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the total gain; a derived pair's is divided equally."""
        features, _, model, _ = self._fitted()
        model.forest.require_statistics()
        gains = model.forest.feature_gains()
        if features.encoder is not None:
            columns = features.encoder.sources.ravel()
            gains = np.bincount(columns, np.repeat(gains / 2, 2), features.columns.count)
        return gains / (gains.sum() or 1.0)

    @property
    def expected_value_(self) -> Any:
        """The mean raw prediction in training: a float, or an array for several outputs."""
        expected = self._explainer().expected_value()
        return float(expected[0]) if len(expected) == 1 else expected

    @between_updates
    def shap_values(self, X: Any) -> Any:
        """Return what each column adds to each row's raw prediction.

        A row's values and `expected_value_` add up to its ``decision_function``, or to a
        regressor's prediction (its logarithm for the Poisson, gamma and Tweedie losses, and its
        log-odds for cross-entropy), less any ``offset=``. All the features derived from a category
        column count as that column. Those of a pair of columns count as one more, whose value is
        divided equally between them.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
            For sparse X, a CSR matrix, or a list with one for each output.
        """
        features, target, model, _ = self._fitted()
        matrix, explainer = features.transform(X), self._explainer()
        is_sparse = sp.issparse(X)
        width = len(explainer.columns) if is_sparse else features.columns.count
        places: Any = slice(None) if is_sparse else explainer.columns
        values = np.zeros((matrix.shape[0], width, model.n_scores))
        for rows, batch in explainer.batches(matrix, count_threads(self.n_jobs)):
            if isinstance(target, Reals) and target.quantiles:  # Predictions are sorted.
                expected = self.expected_value_
                totals = target.answer(batch.sum(1) + expected) - expected
                batch = rescale_values(batch, totals)
            values[rows, places] = batch
        if not is_sparse:
            return features.with_offset_values(drop_single_column(values), X)
        matrices = [
            _widen(values[:, :, output], explainer.columns, features.columns.count)
            for output in range(model.n_scores)
        ]
        by_output = matrices[0] if len(matrices) == 1 else matrices
        return features.with_offset_values(by_output, X)

    def _explainer(self) -> TreeExplainer | LinearLeafExplainer:
        features, _, model, _ = self._fitted()
        model.forest.require_statistics()
        sources = features.encoder.sources if features.encoder else None
        kind = LinearLeafExplainer if model.forest.lines else TreeExplainer
        return kind(model.forest, sources)


def _widen(values: np.ndarray, columns: np.ndarray, n_columns: int) -> sp.csr_matrix:
    """Return a matrix that holds the non-zero values in the given columns."""
    n_rows = len(values)
    indptr = np.arange(n_rows + 1, dtype=np.int64) * len(columns)
    arrays = values.ravel(), np.tile(columns, n_rows), indptr
    matrix = sp.csr_matrix(arrays, shape=(n_rows, n_columns))
    matrix.eliminate_zeros()
    return as_sparse_output(matrix)
