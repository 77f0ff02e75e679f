import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_ftrl import FTRLClassifier, FTRLClassifierCV
from tests.linear.support import ONE_PASS, assert_same_model, problem, stream

GRID = {"learning_rate": [0.001, 0.3], "l1_regularization": [0.0, 5.0, 500.0]}


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
@pytest.mark.parametrize("l2", [0.5, [0.0, 3.0]])
@pytest.mark.parametrize("shared", [{"shuffle": False}, {"learning_rate_power": -0.7}])
def test_each_candidate_equals_its_separate_fit(kind, l2, shared, simd_level):
    X, y = problem(kind)
    search = FTRLClassifierCV(**GRID, l2_regularization=l2, max_iter=1, **shared).fit(X, y)
    for index, candidate in enumerate(search.candidates_):
        alone = FTRLClassifier(**candidate, max_iter=1, **shared).fit(X, y)
        assert_same_model(search.get_candidate(index), alone)
        assert search.candidate_scores_[index] == -alone.progressive_loss_
    assert search.best_index_ == search.candidate_scores_.argmax()
    assert search.best_params_["learning_rate"] == search.learning_rate_ == 0.3
    winner = search.get_candidate(search.best_index_)
    np.testing.assert_array_equal(search.predict_proba(X), winner.predict_proba(X))
    np.testing.assert_array_equal(
        search.predict_uncertainty(X), winner.predict_uncertainty(X)
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"early_stopping": False}, {"validation_split": "last"}, {"scoring": "roc_auc"}],
)
def test_the_winner_is_trained_again_on_all_rows_and_can_go_on(options):
    X, y = problem("binary")
    search = FTRLClassifierCV(**options).fit(X, y)
    alone = FTRLClassifier(**search.best_params_, max_iter=search.n_iter_).fit(X, y)
    assert_same_model(search, alone)
    if (
        "validation_split" not in options
    ):  # Windows of time are judged by their median gain.
        assert search.candidate_scores_.max() == search.validation_score_[search.n_iter_]
    with pytest.raises(ValueError, match="Only the winner"):
        search.get_candidate((search.best_index_ + 1) % 8)

    assert_same_model(search.partial_fit(X, y), alone.partial_fit(X, y))
    for model in (search, alone):
        model.set_params(warm_start=True, max_iter=1).fit(X, y)
    assert_same_model(search, alone)


@pytest.mark.parametrize("early_stopping", ["auto", False])
def test_given_validation_rows_pick_the_winner(early_stopping):
    X, y = problem("binary")
    search = FTRLClassifierCV(**GRID, early_stopping=early_stopping)
    # With the labels turned over, the best model is one that learns nothing.
    search.fit(X, y, X_val=X, y_val=1 - y)
    assert search.best_params_["l1_regularization"] == 500
    alone = FTRLClassifier(**search.best_params_, max_iter=search.n_iter_).fit(X, y)
    assert_same_model(search, alone)


def test_weighted_rows_do_not_favour_memorising():
    noise = np.random.default_rng(0).integers(0, 2, 600)
    X = sp.random(600, 2000, density=0.01, format="csr", random_state=0)
    search = FTRLClassifierCV(learning_rate=[0.001, 1.0], max_iter=1)
    assert search.fit(X, noise, np.full(600, 10)).best_params_["learning_rate"] == 0.001


def test_the_winner_of_a_stream_can_change():
    X, y = problem("binary", n_rows=4000)
    search = FTRLClassifierCV(learning_rate=[0.02, 1.0], l2_regularization=0)
    noise = np.random.default_rng(0).permutation(y[:200])
    assert stream(search, X[:200], noise).best_index_ == 0
    assert search.partial_fit(X, y).best_index_ == 1


def test_a_grid_cannot_change_in_the_middle_of_a_stream():
    X, y = problem("binary")
    search = FTRLClassifierCV(**GRID, **ONE_PASS).fit(X, y).set_params(learning_rate=0.1)
    with pytest.raises(ValueError, match="grid"):
        search.partial_fit(X, y)


@pytest.mark.parametrize("values", [[], [0.1, 0.0], [[0.1]], "fast", None])
def test_a_bad_grid_is_named(values):
    with pytest.raises((ValueError, TypeError), match="learning_rate"):
        FTRLClassifierCV(learning_rate=values).fit(*problem("binary"))
