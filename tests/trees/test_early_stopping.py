"""Early stopping, progress and callbacks."""

import numpy as np
import pytest
import sklearn
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_ftrl._base.hold_out import HoldOut
from tests.support import callback_on_round_end
from tests.trees.helpers import GROWTH_MODES, assert_same_trees, classifier, mixed_data


@pytest.fixture
def noisy():
    X, y, _ = mixed_data(1500)
    flipped = np.random.default_rng(0).random(len(y)) < 0.2
    y = np.array(["yes", "no"])[y ^ flipped]
    return X[:1000], y[:1000], {"X_val": X[1000:], "y_val": y[1000:]}


@pytest.mark.parametrize(
    "options",
    [*GROWTH_MODES.values(), {**GROWTH_MODES["depthwise"], "refresh_bins": "layer"}],
)
def test_the_best_round_is_kept_and_its_scores_are_true(noisy, options):
    X, y, validation = noisy
    weights = np.arange(500) % 3
    model = classifier(n_estimators=300, n_iter_no_change=5, **options)
    model.fit(X, y, sample_weight_val=weights, **validation)
    assert model.n_iter_ == model.validation_score_.argmax() == len(model.train_score_) - 6
    assert_same_trees(model, classifier(n_estimators=model.n_iter_, **options).fit(X, y))
    loss = log_loss(
        validation["y_val"], model.predict_proba(validation["X_val"]), sample_weight=weights
    )
    assert model.validation_score_.max() == pytest.approx(-loss)
    assert model.train_score_[model.n_iter_] == pytest.approx(
        -log_loss(y, model.predict_proba(X))
    )


def test_a_scorer_sees_the_users_labels(noisy):
    X, y, validation = noisy
    model = classifier(n_estimators=300, scoring="roc_auc").fit(X, y, **validation)
    auc = roc_auc_score(validation["y_val"], model.decision_function(validation["X_val"]))
    assert model.validation_score_.max() == pytest.approx(auc)
    assert model.n_iter_ < 100


def test_a_number_of_rounds_is_built_unless_stopping_is_asked_for(noisy):
    X, y, validation = noisy
    assert classifier(n_estimators=80).fit(X, y).n_iter_ == 80
    watched = classifier(n_estimators=80, early_stopping=False).fit(X, y, **validation)
    assert (watched.n_iter_, len(watched.validation_score_)) == (80, 81)
    assert classifier(n_estimators=80, early_stopping=True).fit(X, y).n_iter_ < 40


def test_a_larger_tol_stops_sooner(noisy):
    X, y, validation = noisy
    settings = {"n_estimators": 300, "learning_rate": 0.02, "n_iter_no_change": 3}
    loose, tight = (
        classifier(tol=tol, **settings).fit(X, y, **validation) for tol in (0.02, 0)
    )
    assert loose.n_iter_ < tight.n_iter_


def test_the_last_rows_can_be_the_validation_set(noisy):
    X, y, _ = noisy
    settings = {"n_estimators": 100, "early_stopping": True}
    inner = classifier(validation_split="last", validation_fraction=0.2, **settings).fit(
        X, y
    )
    outer = classifier(**settings).fit(X[:800], y[:800], X_val=X[800:], y_val=y[800:])
    assert_same_trees(inner, outer)


def test_a_random_split_is_stratified_and_leaves_a_lone_row_in_training():
    labels = np.repeat([0, 1, 2], [900, 100, 1])
    is_held_out = HoldOut(0.1, "random", seed=0, is_stratified=True).mask(labels, None)
    assert np.bincount(labels[is_held_out], minlength=3).tolist() == [90, 10, 0]


def test_a_warm_start_may_follow_an_early_stop(noisy):
    X, y, _ = noisy
    model = classifier(n_estimators=100, early_stopping=True, warm_start=True).fit(X, y)
    before = model.n_iter_
    assert model.fit(X, y).n_iter_ == before == model.validation_score_.argmax()


def test_a_pipeline_routes_and_transforms_validation_rows_in_a_search(noisy):
    X, y, validation = noisy
    with sklearn.config_context(enable_metadata_routing=True):
        trees = classifier(n_estimators=200).set_fit_request(X_val=True, y_val=True)
        steps = [("scale", StandardScaler()), ("trees", trees)]
        pipeline = Pipeline(steps, transform_input=["X_val"])
        search = GridSearchCV(
            pipeline, {"trees__max_leaf_nodes": [4, 15]}, cv=2, error_score="raise"
        )
        best = search.fit(
            100 + X, y, X_val=100 + validation["X_val"], y_val=validation["y_val"]
        )
    fitted = best.best_estimator_
    loss = log_loss(validation["y_val"], fitted.predict_proba(100 + validation["X_val"]))
    assert fitted[-1].validation_score_.max() == pytest.approx(-loss)
    assert fitted[-1].n_iter_ < 200


def test_validation_rows_are_checked(noisy):
    X, y, validation = noisy
    with pytest.raises(ValueError, match="together"):
        classifier().fit(X, y, X_val=X)
    with pytest.raises(ValueError, match="not among the classes"):
        classifier().fit(X, y, X_val=X[:1], y_val=["maybe"])
    with pytest.raises(ValueError, match="has 3 features"):
        classifier().fit(X, y, X_val=X[:, :3], y_val=y)
    with pytest.raises(ValueError, match="one weight per row"):
        classifier().fit(X, y, sample_weight_val=[1], **validation)


def test_progress_shows_loss_and_time_left_only_when_asked(noisy, capsys):
    X, y, _ = noisy
    classifier().fit(X, y)
    assert capsys.readouterr() == ("", "")
    classifier(verbose=1).fit(X, y)
    shown = capsys.readouterr().err
    assert all(part in shown for part in ("10/10", "loss=0.", "<00:00"))


def test_callbacks_see_each_round_and_can_stop_the_fit(noisy):
    X, y, _ = noisy
    seen = []

    def stop_at_three(fitted):
        seen.append(fitted.predict_proba(X))
        return fitted.n_iter_ == 3

    callback = callback_on_round_end(stop_at_three)
    model = classifier().set_callbacks(callback).fit(X, y)
    assert model.n_iter_ == 3
    np.testing.assert_array_equal(seen[:3], list(model.staged_predict_proba(X)))
