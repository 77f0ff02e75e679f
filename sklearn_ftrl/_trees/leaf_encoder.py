"""The leaves of boosted trees as features for a linear model."""

from hashlib import sha256
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._base.hold_out import HoldOut
from sklearn_ftrl._base.matrices import as_sparse_output, check_weights, count_rows
from sklearn_ftrl._base.names import check_input_features
from sklearn_ftrl._base.parameters import check_real, draw_seed
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.transformer import SparseTransformer
from sklearn_ftrl._features.reader import Given, Reader
from sklearn_ftrl._fit import encode, hold_out_rule, make_plan
from sklearn_ftrl._trees.crossing import add_crosses
from sklearn_ftrl._trees.estimator import BaseGBDT
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.model import threads_for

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

    # After `fit`, what tells the training rows, if `transform` would leak their labels.
    _training_digest: str | None = None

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
        trees, _ = self._fit_trees(X, y, sample_weight)
        digest = _digest(trees.apply(X)) if _reads_target_statistics(trees) else None
        self.estimator_, self._training_digest = trees, digest
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None) -> sp.csr_matrix:
        """Fit the trees, and return the leaves that the rows reached in training.

        A row's own label is kept out of the target statistics of categories and text, so
        that the next step cannot read it.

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
        if trees._features.encoder is not None:
            rows, training_nodes = _replay_training(trees, X, y, weights)
            nodes[rows] = training_nodes
        leaves = _to_indicators(trees._model.forest, nodes)
        # A pipeline may predict its own training rows, so `transform` must now take them.
        self.estimator_, self._training_digest = trees, None
        return leaves

    def transform(self, X: Any) -> sp.csr_matrix:
        """Return a 1 for the leaf that each row reaches in each tree.

        If the trees read target statistics, the table that was passed to `fit` is refused,
        since its leaves would give its labels away. Use `fit_transform` for it.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)

        Returns
        -------
        leaves : float32 CSR matrix of shape (n_samples, n_leaves)
        """
        check_is_fitted(self)
        nodes = self.estimator_.apply(X)
        if self._training_digest is not None and self._training_digest == _digest(nodes):
            raise ValueError(
                "These are the rows that fit was given. The trees read statistics of their "
                "labels, which transform would leak to the next step. Call "
                "fit_transform(X, y) in place of fit and transform."
            )
        return _to_indicators(self.estimator_._model.forest, nodes)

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
            for index, tree in enumerate(self.estimator_._model.forest.trees())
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
            y = trees._blank_target().read(y, count_rows(X) or len(np.atleast_1d(y)))
            weights = check_weights(weights, len(y))
            labels = np.unique(y, return_inverse=True)[1] if is_classifier(trees) else y
            hold_out = HoldOut(1 - fraction, "random", seed, is_classifier(trees))
            is_hidden = hold_out.draw(labels, weights)
            # Weight 0 drops a row, from any kind of table.
            weights = np.where(is_hidden, 0.0, 1.0 if weights is None else weights)
        return trees.fit(X, y, sample_weight=weights), weights


def _reads_target_statistics(trees: BaseGBDT) -> bool:
    if (encoder := trees._features.encoder) is None:
        return False
    features = np.unique(trees._model.forest.feature[trees._model.forest.left > 0]).tolist()
    return any(block.uses_targets for block, _ in map(encoder.locate, features))


def _digest(nodes: np.ndarray) -> str:
    """Return a fingerprint of the rows' leaves that ignores the order of the rows."""
    factors = np.random.RandomState(0).randint(2**31, size=nodes.shape[1], dtype=np.int64)
    keys = np.einsum("ij,j->i", nodes, factors, dtype=np.int64)
    return sha256(np.sort(keys).astype("<i8").tobytes()).hexdigest()


def _replay_training(
    trees: BaseGBDT, X: Any, y: Any, weights: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows behind the target statistics, and their leaves when cross-fitted."""
    settings, (features, target, model, _) = trees._settings(), trees._fitted()
    reader = Reader(features, target)
    rows: Any = reader.read(Given(X, y, weights))
    positions = (
        np.arange(len(rows.y)) if rows.weights is None else np.flatnonzero(rows.weights)
    )
    plan = make_plan(
        settings,
        reader,
        rows.without_zero_weights(),
        None,
        has_validation=False,
        seed=model.seed,
    )
    rows = plan.rows
    if plan.stops_early:  # That kept some rows from the trees, and so from the statistics.
        is_kept = ~hold_out_rule(settings, target, plan).mask(
            rows.y, rows.weights, rows.groups
        )
        positions, rows = positions[is_kept], rows.take(is_kept)
    encoded: Any = encode(settings, reader, rows, plan)[1]
    if features.encoder and (crosses := features.encoder.crosses):
        encoded = add_crosses(crosses, features.encoder.is_categorical, encoded)
    return positions, model.forest.leaves(encoded.X, threads_for(encoded.X, trees.n_jobs))


def _to_indicators(forest: Forest, nodes: np.ndarray) -> sp.csr_matrix:
    """Turn (n_rows, n_trees) node numbers into a column per leaf."""
    column_of_node = np.cumsum(forest.left == 0, dtype=np.int32) - 1
    columns = column_of_node[nodes + forest.first_node[:-1]].ravel()
    indptr = np.arange(len(nodes) + 1, dtype=np.int64) * forest.n_trees
    shape = (len(nodes), int(column_of_node[-1]) + 1)
    ones = np.ones(len(columns), np.float32)
    return as_sparse_output(sp.csr_matrix((ones, columns, indptr), shape))
