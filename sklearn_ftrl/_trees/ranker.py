"""Gradient-boosted trees that rank the rows of each query."""

from typing import Any, ClassVar

from sklearn_ftrl._base.groups import number_groups
from sklearn_ftrl._base.matrices import check_weights
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._estimator import with_parameters
from sklearn_ftrl._targets.grades import Grades, require_queries
from sklearn_ftrl._trees.docs import with_shared_docs
from sklearn_ftrl._trees.estimator import BaseGBDT
from sklearn_ftrl._trees.losses.ranking import Queries
from sklearn_ftrl._trees.settings import check_cutoff


@with_shared_docs
@with_parameters
class GBDTRanker(BaseGBDT):
    """Gradient-boosted trees that put the most relevant rows of each query first.

    `fit` and `score` need ``groups``: each row's query, in any order. y holds whole grades
    from 0, for an irrelevant row, upwards. A query counts with the mean weight of its rows.

    Parameters
    ----------
    loss : {"lambdarank", "pairwise"}, default="lambdarank"
        LambdaMART, which raises NDCG at the cut-off, or the logistic loss of pairs of rows,
        which cares for the whole order.
    ndcg_at : int, default=10
        The cut-off of NDCG, in the loss and in `score`.
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn_ftrl import GBDTRanker
    >>> X, grades, queries = [[1], [3], [2]] * 20, [0, 2, 1] * 20, sorted([*range(20)] * 3)
    >>> GBDTRanker().fit(X, grades, groups=queries).predict(X[:3]).argsort().tolist()
    [0, 2, 1]
    """

    _target_class = Grades
    __metadata_request__score: ClassVar = {"groups": True}

    loss: str = "lambdarank"
    ndcg_at: int = 10

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
    ) -> float:
        """Return the mean NDCG at `ndcg_at` of the queries that have a relevant row.

        A row's gain is ``2**grade - 1``, and rows of equal score share their places.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
        groups : array-like of shape (n_samples,)
            Each row's query.
        offset : array-like of shape (n_samples,), default=None

        Returns
        -------
        float
        """
        scores = self.predict(X, offset=offset)
        require_queries(groups, "groups")
        y = self._target.read(y, len(scores))
        weights = check_weights(sample_weight, len(y))
        groups = number_groups(groups, len(y))
        rows = Rows(scores, y, weights, groups).without_zero_weights()
        if not rows.y.any():
            raise ValueError("NDCG needs a relevant row, but every grade in y is 0.")
        queries = Queries.of(rows, check_cutoff(self.ndcg_at))
        return queries.ndcg(rows.X, count_threads(self.n_jobs))
