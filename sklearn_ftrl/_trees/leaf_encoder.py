"""The leaves of boosted trees as features for a linear model."""

from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._base.commit import shallow_copy
from sklearn_ftrl._base.hold_out import draw_held_out
from sklearn_ftrl._base.matrices import as_sparse_output, check_weights, count_rows
from sklearn_ftrl._base.names import check_input_features
from sklearn_ftrl._base.parameters import check_real, draw_seed
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.transformer import SparseTransformer
from sklearn_ftrl._trees.base import BaseGBDT
from sklearn_ftrl._trees.crossing import add_crosses
from sklearn_ftrl._trees.forest.forest import Forest

Encoder = TypeVar("Encoder", bound="LeafEncoder")


class LeafEncoder(SparseTransformer):
    """Fit boosted trees, and turn each row into indicators of the leaves that it reaches.

    Parameters
    ----------
    estimator : GBDTClassifier or GBDTRegressor
        A clone of it is fitted.
    train_fraction : float, default=1.0
        The share of the rows that the trees see, drawn from each class apart. All the
        rows are transformed.
    random_state : int, RandomState instance or None, default=0
        Draws those rows.

    Attributes
    ----------
    estimator_ : GBDTClassifier or GBDTRegressor
        The fitted trees.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they are all strings.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_ftrl import FTRLClassifier, GBDTClassifier, LeafEncoder
    >>> X, y = make_circles(400, noise=0.1, factor=0.4, random_state=0)
    >>> leaves = LeafEncoder(GBDTClassifier(n_estimators=20))
    >>> model = make_pipeline(leaves, FTRLClassifier()).fit(X, y)
    >>> model.predict([[0, 0], [1, 0]]).tolist()
    [1, 0]
    """

    def __init__(
        self, estimator: BaseGBDT, *, train_fraction: float = 1.0, random_state: Any = 0
    ) -> None:
        self.estimator = estimator
        self.train_fraction = train_fraction
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        if isinstance(self.estimator, BaseGBDT):
            tags.target_tags = get_tags(self.estimator).target_tags
        return tags

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, if they are all strings."""
        return self.estimator_.feature_names_in_

    def fit(self: Encoder, X: Any, y: Any, sample_weight: Any = None) -> Encoder:
        """Fit the trees.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self : object
        """
        self.estimator_, _ = self._fit_trees(X, y, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None) -> sp.csr_matrix:
        """Fit the trees, and return the leaves that the rows reached in training.

        With category columns this differs from ``fit(X, y).transform(X)``: a row's own
        label is kept out of its target statistics, so that the next step cannot read it.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        leaves : float32 CSR matrix of shape (n_samples, n_leaves)
        """
        trees, weights = self._fit_trees(X, y, sample_weight)
        nodes = trees.apply(X)
        if trees._encoder is not None:
            rows, training_nodes = _replay_training(trees, X, y, weights)
            nodes[rows] = training_nodes
        leaves = _to_indicators(trees._forest, nodes)
        self.estimator_ = trees
        return leaves

    def transform(self, X: Any) -> sp.csr_matrix:
        """Return a 1 for the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)

        Returns
        -------
        leaves : float32 CSR matrix of shape (n_samples, n_leaves)
        """
        check_is_fitted(self)
        trees = self.estimator_
        return _to_indicators(trees._forest, trees.apply(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return names such as ``tree3_leaf12``, with the node numbers of ``apply``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the fitted columns.

        Returns
        -------
        names : object ndarray of shape (n_leaves,)
        """
        check_is_fitted(self)
        if input_features is not None:
            check_input_features(self, input_features)
        names = [
            f"tree{index}_leaf{node}"
            for index, tree in enumerate(self.estimator_._forest.trees())
            for node in np.flatnonzero(tree.left == 0)
        ]
        return np.array(names, dtype=object)

    def _check_state(self) -> None:
        if "estimator_" in vars(self):
            trees = self.estimator_
            is_sound = isinstance(trees, BaseGBDT) and trees.__sklearn_is_fitted__()
            require(is_sound, "its estimator_ is not a fitted model of trees")

    def _fit_trees(self, X: Any, y: Any, weights: Any) -> tuple[BaseGBDT, Any]:
        """Return fitted trees, and the weights that they were given."""
        if not isinstance(self.estimator, BaseGBDT):
            raise TypeError(
                "estimator must be a GBDTClassifier or a GBDTRegressor, got "
                f"{self.estimator!r}."
            )
        fraction = check_real("train_fraction", self.train_fraction, above=0, at_most=1)
        seed = draw_seed(self.random_state)
        trees = clone(self.estimator)
        if fraction < 1:
            y = trees._read_y(y, count_rows(X) or len(np.atleast_1d(y)))
            weights = check_weights(weights, len(y))
            labels = np.unique(y, return_inverse=True)[1] if is_classifier(trees) else None
            is_hidden = draw_held_out(
                len(y), fraction=1 - fraction, split="random", seed=seed, labels=labels,
                weights=weights,
            )  # fmt: skip
            # Weight 0 drops a row, from any kind of table.
            weights = np.where(is_hidden, 0.0, 1.0 if weights is None else weights)
        return trees.fit(X, y, sample_weight=weights), weights


def _replay_training(
    trees: BaseGBDT, X: Any, y: Any, weights: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows behind the target statistics, and their leaves when cross-fitted."""
    rows: Any = trees._read_rows(X, y, weights, reset=False)
    weights = check_weights(weights, len(np.asarray(y)))
    positions = np.arange(len(rows.y)) if weights is None else np.flatnonzero(weights)
    plan = (
        shallow_copy(trees)
        ._plan(rows, resumes=False, has_validation=False)
        ._replace(seed=trees._seed)
    )
    plan = trees._inspect(plan, holds_out=plan.stops_early)
    rows = plan.rows
    if plan.stops_early and not plan.refits:
        # Early stopping kept some rows from the trees, and so from the statistics.
        is_kept = ~trees._hold_out_rule(plan).mask(rows.y, rows.weights, rows.groups)
        positions, rows = positions[is_kept], rows.take(is_kept)
    encoded: Any = trees._fit_encoder(rows, plan.seed)[1]
    assert trees._encoder is not None
    if crosses := trees._encoder.crosses:
        encoded = add_crosses(crosses, trees._encoder.is_categorical, encoded)
    return positions, trees._forest.leaves(encoded.X, trees._threads_for(encoded.X))


def _to_indicators(forest: Forest, nodes: np.ndarray) -> sp.csr_matrix:
    """Turn (n_rows, n_trees) node numbers into a column per leaf."""
    column_of_node = np.cumsum(forest.left == 0, dtype=np.int32) - 1
    columns = column_of_node[nodes + forest.first_node[:-1]].ravel()
    indptr = np.arange(len(nodes) + 1, dtype=np.int64) * forest.n_trees
    shape = (len(nodes), int(column_of_node[-1]) + 1)
    ones = np.ones(len(columns), np.float32)
    return as_sparse_output(sp.csr_matrix((ones, columns, indptr), shape))
