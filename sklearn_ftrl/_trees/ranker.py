"""Gradient-boosted trees that rank the rows of each query."""

import warnings
from typing import Any, ClassVar

import numpy as np

from sklearn_ftrl._base.groups import number_groups
from sklearn_ftrl._base.hold_out import first_occurrences
from sklearn_ftrl._base.learner import Learner, Plan
from sklearn_ftrl._base.matrices import check_weights
from sklearn_ftrl._base.parameters import check_choice, check_integer
from sklearn_ftrl._base.peer_names import with_peer_advice
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.targets import check_targets
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._trees.docs import with_shared_docs
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.losses.ranking import Queries, RankingLoss
from sklearn_ftrl._trees.ordering import OrderingGBDT

# A grade this far below a query's best would have no gain at all.
MAX_GRADE = 1000


@with_shared_docs
class GBDTRanker(OrderingGBDT):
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

    loss: str
    ndcg_at: int
    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__score: ClassVar = {"groups": True}

    @with_peer_advice
    def __init__(
        self,
        *,
        loss: str = "lambdarank",
        ndcg_at: int = 10,
        n_models: int = 1,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        grow_policy: str = "auto",
        boost_by: str = "tree",
        pruning: str = "pre",
        l1_regularization: float = 0.0,
        l2_regularization: float | str = "auto",
        tree_complexity: float = 0.0,
        min_node_weight: float | str = "auto",
        min_samples_leaf: float | None = None,
        max_delta_step: float | str | None = "auto",
        center_bias: bool = True,
        max_bins: int = 255,
        sketch_eps: float | None = None,
        refresh_bins: str | None = None,
        zero_as_missing: bool = False,
        subsample: float | str = "auto",
        max_features: float | str = "auto",
        max_features_per_tree: float | str = "auto",
        categorical_features: Any = "from_dtype",
        date_features: Any = "auto",
        text_features: Any = "auto",
        numeric_crosses: bool | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float = 0.15,
        validation_split: str = "auto",
        n_iter_no_change: int = 50,
        tol: float = 0.0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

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
        _require_queries(groups, "groups")
        n_rows = len(scores)
        rows = Rows(
            scores,
            self._read_y(y, n_rows),
            check_weights(sample_weight, n_rows),
            number_groups(groups, n_rows),
        ).without_zero_weights()
        if not rows.y.any():
            raise ValueError("NDCG needs a relevant row, but every grade in y is 0.")
        return Queries.of(rows, self._cutoff()).ndcg(rows.X, count_threads(self.n_jobs))

    def _cutoff(self) -> int:
        return check_integer("ndcg_at", self.ndcg_at, at_least=1)

    def _make_loss(self) -> Loss:
        name = check_choice("loss", self.loss, ("lambdarank", "pairwise"))
        return RankingLoss(self._cutoff(), by_ndcg=name == "lambdarank")

    def _read_rows(self, *given: Any, **options: Any) -> Rows:
        rows = super()._read_rows(*given, **options)
        _require_queries(rows.groups, "groups_val" if "name" in options else "groups")
        return rows

    def _read_y(self, y: Any, n_rows: int) -> np.ndarray:
        grades = check_targets(y, n_rows, several_outputs=False)
        is_wrong = (grades < 0) | (grades > MAX_GRADE) | (grades % 1 != 0)
        if is_wrong.any():
            raise ValueError(
                f"Grades must be whole numbers from 0 to {MAX_GRADE}, but y holds "
                f"{grades[is_wrong][0]:g}. Bin a negative, fractional or large relevance into a "
                "few grades."
            )
        return grades

    def _hold_out(
        self, rows: Dataset, validation: Dataset | None, plan: Plan
    ) -> tuple[Dataset, Dataset | None]:
        assert isinstance(rows, Rows) and rows.groups is not None
        if (rows.y == rows.y[first_occurrences(rows.groups)]).all():
            warnings.warn(
                "No query has rows of two grades, so there is nothing to learn. groups must give "
                "each row's query, not the queries' sizes or the rows' ids.",
                stacklevel=2,
            )
        return super()._hold_out(rows, validation, plan)

    def _call_scorer(self, metric: Any, model: Learner, rows: Rows) -> float:
        if metric is not None:
            return super()._call_scorer(metric, model, rows)
        assert isinstance(model, GBDTRanker)
        return Queries.of(rows, self._cutoff()).ndcg(model.predict(rows.X), 1)


def _require_queries(groups: Any, name: str) -> None:
    if groups is None:
        raise ValueError(
            f"GBDTRanker needs {name}: each row's query id. A search or a pipeline passes it on "
            "after sklearn.set_config(enable_metadata_routing=True)."
        )
