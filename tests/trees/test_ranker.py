"""Ranking: the kernel against its definition, and the estimator as users meet it."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_ftrl import GBDTRanker
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.trees import ranking
from sklearn_ftrl._targets.checks import check_targets
from sklearn_ftrl._trees.losses.ranking import Queries, RankingLoss, divide_long_queries
from tests.trees.helpers import assert_same_trees

both_losses = pytest.mark.parametrize("loss", ["lambdarank", "pairwise"])


def searches(n_rows=1500, n_queries=60, seed=0):
    rng = np.random.default_rng(seed)
    X, queries = rng.normal(size=(n_rows, 4)), rng.integers(n_queries, size=n_rows)
    return X, np.digitize(X[:, 0] + 0.5 * rng.normal(size=n_rows), [0.3, 1, 1.7]), queries


def pair_weights(grades, scores, cutoff):
    """Return one query's matrix of weights, in which the better row of a pair comes first."""
    n, is_better = len(grades), grades[:, None] > grades
    if cutoff is None:
        apart = abs(np.arange(n)[:, None] - np.arange(n))
        return is_better * (np.minimum(apart, n - apart) <= 32) / max(1, min(n - 1, 64))
    gains, by_place = 2.0**grades - 1, (np.arange(n) < cutoff) / np.log2(np.arange(n) + 2)
    discounts, ideal = (
        by_place[np.argsort(np.argsort(-scores))],
        np.sort(gains)[::-1] @ by_place,
    )
    return (
        is_better
        * abs((gains[:, None] - gains) * (discounts[:, None] - discounts))
        / (ideal or 1)
    )


@pytest.mark.parametrize("cutoff", [1, 5, 1000, None])
@pytest.mark.parametrize("n_threads", [1, 3])
def test_derivatives_match_finite_differences(cutoff, n_threads, simd_level):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(5), [1, 2, 30, 65, 150]))
    grades, scores = rng.integers(4, size=248).astype(float), rng.normal(size=248)
    weights = rng.uniform(0.5, 2, 248)
    queries = Queries.of(Rows(None, grades, weights, groups), cutoff or 1)
    matrix = np.zeros((248, 248))
    for rows in (np.flatnonzero(groups == query) for query in range(5)):
        both = np.outer(weights[rows], weights[rows]) / weights[rows].mean()
        matrix[np.ix_(rows, rows)] = both * pair_weights(grades[rows], scores[rows], cutoff)

    def loss(s):
        return (matrix * np.logaddexp(0, s - s[:, None])).sum()

    gradients, hessians = weights * ranking.derivatives(
        queries, scores, bool(cutoff), n_threads
    )
    for row in range(0, 248, 9):
        up, down = (loss(scores + step * (np.arange(248) == row)) for step in (1e-3, -1e-3))
        assert gradients[row] == pytest.approx((up - down) / 2e-3, abs=1e-6)
        assert hessians[row] == pytest.approx(
            (up + down - 2 * loss(scores)) / 1e-6, abs=1e-5
        )
    if cutoff is None:
        total = queries.weights @ ranking.pair_losses(queries, scores, n_threads)
        assert total == pytest.approx(loss(scores))


@pytest.mark.parametrize("cutoff", [1, 3, 100])
def test_the_score_is_scikit_learns_ndcg_with_ties_and_weights(cutoff, simd_level):
    X, y, queries = searches()
    y[queries < 5] = 0
    model = GBDTRanker(n_estimators=1, max_leaf_nodes=4, ndcg_at=cutoff).fit(
        X, y, groups=queries
    )
    expected = [
        ndcg_score([2.0 ** y[queries == q] - 1], [model.predict(X[queries == q])], k=cutoff)
        for q in range(5, 60)
    ]
    found = model.score(X, y, queries + 1, groups=queries)
    assert found == pytest.approx(np.average(expected, weights=np.arange(6, 61)))


@both_losses
def test_the_order_of_rows_the_ids_and_the_threads_do_not_matter(loss, simd_level):
    X, y, queries = searches(3000)
    queries[queries < 20] = 0  # Long enough to be divided.
    order, fixed = (
        np.random.default_rng(1).permutation(3000),
        {"loss": loss, "n_estimators": 5},
    )
    first = GBDTRanker(**fixed, n_jobs=1).fit(X, y, groups=queries)
    names = np.char.add("q", queries.astype(str))
    assert_same_trees(
        first, GBDTRanker(**fixed, n_jobs=3).fit(X[order], y[order], groups=names[order])
    )


@both_losses
def test_a_default_fit_ranks_a_frame_and_holds_out_whole_queries(loss, monkeypatch):
    X, y, queries = searches()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        site=[f"s{i % 20}" for i in range(1500)]
    )
    seen, prepare = [], RankingLoss.prepare
    monkeypatch.setattr(
        RankingLoss,
        "prepare",
        lambda loss, rows: seen.append(set(rows.groups)) or prepare(loss, rows),
    )
    model = GBDTRanker(loss=loss).fit(frame, y, groups=queries)
    assert len(seen[0] | seen[1]) == 60 and not seen[0] & seen[1]
    X, y, queries = searches(seed=1)
    frame[list("abcd")] = X
    assert model.score(frame, y, groups=queries) > 0.87
    assert_allclose(
        model.shap_values(frame).sum(1) + model.expected_value_,
        model.predict(frame),
        atol=1e-9,
    )


@both_losses
def test_odd_queries_are_harmless_and_a_long_one_is_no_burden(loss):
    X, y, queries = searches(100_000, 1)
    queries[:50], queries[50:90], y[50:90] = np.arange(1, 51), 99, 2
    model = GBDTRanker(loss=loss, n_estimators=10, l2_regularization=0.1).fit(
        X, y, groups=queries
    )
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.1
    with pytest.raises(ValueError, match="No query has rows of two grades"):
        model.fit(X[:90], y[:90], groups=queries[:90])


def test_a_few_long_queries_are_learned_as_well_as_many_short_ones():
    X, y, queries = searches(12_000, 3)
    X_new, y_new, new_queries = searches(60_000, 200, seed=1)
    few, many = (
        GBDTRanker(n_estimators=60)
        .fit(X, y, groups=groups)
        .score(X_new, y_new, groups=new_queries)
        for groups in (queries, np.arange(12_000) // 40)
    )
    assert few > many - 0.01


def test_long_queries_are_divided_into_lists_of_like_grades():
    sizes, n_relevant = [199, 1000, 1000, 1000], [150, 19, 30, 600]
    queries = np.repeat(np.arange(4), sizes)
    grades = np.concatenate(
        [np.arange(n) < k for n, k in zip(sizes, n_relevant, strict=True)]
    )
    keys = np.random.default_rng(0).random(len(grades))
    lists = divide_long_queries(Rows(None, np.c_[grades, keys], None, queries), 10).groups
    found = [
        (*set(queries[lists == one]), grades[lists == one].sum())
        for one in np.unique(lists)
    ]
    assert found == [(0, 150), (1, 19)] + [(2, 10)] * 3 + [(3, 60)] * 10


@pytest.mark.parametrize("scoring", [None, "loss"])
def test_early_stopping_follows_the_ndcg_of_the_validation_queries(scoring):
    (X, y, queries), (X_val, y_val, others) = searches(), searches(seed=1)
    model = GBDTRanker(n_estimators=20, scoring=scoring)
    model.fit(X, y, groups=queries, X_val=X_val, y_val=y_val, groups_val=others + 60)
    best = model.validation_score_.max() + (scoring == "loss")
    assert best == pytest.approx(model.score(X_val, y_val, groups=others))


def test_a_search_routes_the_queries_by_itself():
    X, y, queries = searches()
    search = GridSearchCV(GBDTRanker(), {"n_estimators": [1, 20]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, y, groups=queries)
    train, test = next(search.cv.split(X, y, queries))
    model = GBDTRanker(n_estimators=20).fit(X[train], y[train], groups=queries[train])
    expected = model.score(X[test], y[test], groups=queries[test])
    assert search.cv_results_["split0_test_score"][1] == expected
    assert_array_equal(search.predict(X), search.best_estimator_.predict(X))


def test_bad_input_names_its_cause():
    X, y, queries = searches(100, 5)
    model = GBDTRanker(n_estimators=1)
    for grades, message in [
        (y - 1, "holds -1"),
        (y + 0.5, "whole numbers"),
        (y + 2000, "to 1000"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, grades, groups=queries)
    with pytest.raises(ValueError, match=r"needs groups:.*enable_metadata_routing"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="needs groups_val"):
        model.fit(X, y, groups=queries, X_val=X, y_val=y)
    with pytest.raises(ValueError, match="a label for each of the 100 rows"):
        model.fit(X, y, groups=[50, 50])
    with pytest.raises(ValueError, match="needs groups"):
        model.fit(X, y, groups=queries).score(X, y)
    with pytest.raises(TypeError, match="cannot train on batches"):
        model.fit_batches([(X, y)])


class OneQuery(GBDTRanker):
    """The checks pass no groups, and any real y: here all rows are one query, and y is rounded."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, sample_weight, groups=one_query(y))

    def score(self, X, y):
        return super().score(X, y, groups=one_query(y))

    def _read_y(self, y, n_rows):
        return np.minimum(abs(check_targets(y, n_rows, several_outputs=False)).round(), 30)


def one_query(y):
    return None if y is None else np.zeros(len(np.asarray(y)))


REPEATS = "A repeated row takes a second place in the ranking, which a weight does not."


@parametrize_with_checks(
    [OneQuery()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": REPEATS
        for form in ("dense", "sparse")
    },
)
def test_scikit_learn_check(estimator, check):
    check(estimator)
