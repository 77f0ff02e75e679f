"""The trees with nothing tuned, from a few rows to wide text, and frames end to end."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine, make_friedman1
from sklearn.metrics import log_loss, r2_score

from sklearn_ftrl import GBDTClassifier, GBDTRegressor
from sklearn_ftrl._features.kinds.levels import LevelSummary
from sklearn_ftrl._trees import defaults as gbdt_defaults
from sklearn_ftrl._trees.defaults import Shape, choose_defaults
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.settings import REGRESSION_LOSSES
from tests.features.support import read_table
from tests.support import real_task
from tests.trees.helpers import assert_same_trees, mixed_data

CITY = 'city, "as written" [1]'


def shops(n_rows, seed=0):
    """Return a frame and a noisy target, to which "opened" adds nothing."""
    rng = np.random.default_rng(seed)
    city, brand = rng.integers(20, size=n_rows), rng.integers(-1, 11, n_rows)
    size, tier = rng.normal(size=n_rows), rng.integers(3, size=n_rows)
    X = pd.DataFrame(
        {
            CITY: [f"c{code}" for code in city],
            "size": size,
            "brand": pd.Categorical(brand),
            "tier": np.array(["low", "mid", None])[tier],
            "opened": pd.to_datetime(rng.integers(9000, size=n_rows), unit="D"),
        }
    )
    signal = 2 * np.sin(city) + size + 2 * (brand == -1) + (tier == 2)
    return X, signal + rng.normal(scale=0.5, size=n_rows)


@pytest.fixture(scope="module", params=["regression", "two classes", "three classes"])
def fitted(request):
    """Return a model fitted to shops, and new rows with their targets."""
    X, y = shops(1500)
    model = GBDTRegressor()
    if request.param != "regression":
        cuts = [0.5] if request.param == "two classes" else [-0.5, 1.5]
        model, y = GBDTClassifier(), np.array(["a", "b", "c"])[np.digitize(y, cuts)]
    return model.fit(X[:1000], y[:1000]), X[1000:], y[1000:]


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def test_fifty_rows_are_enough_to_learn():
    X, y = load_wine(return_X_y=True)
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [50])
    for labels in (y, y == 1):
        model = GBDTClassifier().fit(X[train], labels[train])
        assert log_loss(labels[test], model.predict_proba(X[test])) < 0.3
    X, y = make_friedman1(550, random_state=0)
    assert GBDTRegressor().fit(X[:50], y[:50]).score(X[50:], y[50:]) > 0.5


def test_few_features_all_meet_in_one_tree():
    X = np.random.default_rng(0).integers(2, size=(400, 3))
    assert GBDTClassifier().fit(X, X.sum(axis=1) % 2).score(X, X.sum(axis=1) % 2) == 1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_wide_text_is_learned_whatever_holds_it(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=900)
    topical = 10 * y[:, None] + rng.integers(10, size=(900, 2))
    words = np.hstack([topical, rng.integers(2500, size=(900, 10))])
    X = sp.csr_array((np.ones(words.size), words.ravel(), 12 * np.arange(901)), (900, 2500))
    model = GBDTClassifier(early_stopping=False).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.9
    assert_same_trees(model, clone(model).fit(X[:400].toarray(), y[:400]))


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_every_loss_learns_at_any_scale_of_the_target(loss):
    X, y = make_friedman1(700, random_state=0)
    for scale in (1e-6, 1 / 30 if loss == "cross_entropy" else 1e6):
        model = GBDTRegressor(loss=loss, early_stopping=False).fit(X[:400], scale * y[:400])
        assert r2_score(y[400:], model.predict(X[400:]) / scale) > 0.8


def test_weights_that_sum_to_one_do_not_stop_learning():
    X, y, _ = mixed_data(256)
    light = GBDTClassifier().fit(X, y, sample_weight=np.full(256, 1 / 256))
    assert_allclose(scores(light, X), scores(GBDTClassifier().fit(X, y), X), atol=1e-3)


@pytest.mark.parametrize("n_levels", [1000, 10**12])
@pytest.mark.parametrize("n_classes", [0, 3, 20])
def test_a_column_of_random_ids_changes_no_prediction(n_classes, n_levels):
    X, y = shops(5000)
    model = GBDTRegressor()
    if n_classes:
        model, y = GBDTClassifier(n_estimators=5), y.argsort().argsort() * n_classes // 5000
    ids = np.random.default_rng(1).integers(n_levels, size=len(y)).astype(str)
    plain, with_ids = (
        scores(model.fit(frame[:4000], y[:4000]), frame[4000:])
        for frame in (X, X.assign(id=ids))
    )
    assert_array_equal(with_ids, plain)


@pytest.mark.parametrize("shift", [0, 1e9])
def test_ids_are_kept_if_their_targets_or_counts_tell_something(shift):
    rng = np.random.default_rng(0)
    noise, telling = rng.integers(300, size=(2, 3000))
    X = np.column_stack([noise, telling, rng.geometric(0.01, 3000)])
    y = shift + 0.5 * (telling[:, None] % 2) + rng.normal(size=(3000, 1))
    y = np.column_stack([rng.normal(size=3000), y])
    first, second = (
        LevelSummary.of_each(read_table(X[rows], [0, 1, 2]).columns, y[rows].T)
        for rows in (slice(1000), slice(1000, None))
    )
    # Where rounding hides the variance, no column is dropped.
    assert [first[p].merge(second[p]).is_noise for p in range(3)] == [
        not shift,
        False,
        False,
    ]


def test_the_refit_has_more_rounds_for_its_rows_and_params_rebuild_it():
    X, y = mixed_data(6000)[0], np.random.default_rng(0).random(6000)
    y = y < 1 / (1 + np.exp(X[:, 0]))
    model = GBDTClassifier().fit(X, y)
    scores = model.validation_score_
    assert len(scores) == scores.argmax() + 1 + model.n_iter_no_change
    earliest_tie = np.argmax(scores >= scores.max() - 0.5 / 1200)
    assert model.n_iter_ == pytest.approx(earliest_tie / 0.8, abs=1)
    assert_same_trees(model, GBDTClassifier(**model.params_).fit(X, y))


def test_a_handful_of_rows_get_fixed_rounds_and_very_many_no_second_fit(monkeypatch):
    X, y, _ = mixed_data(600)
    few = GBDTClassifier().fit(X[:39], y[:39])
    assert (few.n_iter_, few.learning_rate_, len(few.validation_score_)) == (150, 0.075, 0)
    monkeypatch.setattr(gbdt_defaults, "MAX_ROWS_TO_REFIT", 599)
    many = GBDTClassifier().fit(X, y)
    assert_same_trees(many, GBDTClassifier(early_stopping=True).fit(X, y))


def test_a_given_number_of_rounds_changes_no_other_setting():
    X, _, y = mixed_data(600)
    short, long = (GBDTRegressor(n_estimators=n).fit(X, y) for n in (3, 30))
    assert (long.n_iter_, long.learning_rate_) == (30, 0.1)
    assert_allclose(short.predict(X), list(long.staged_predict(X))[2])


@pytest.mark.parametrize("n_classes", [0, 2, 10])
@pytest.mark.parametrize("n_features", [1, 30, 10**6])
def test_settings_ignore_the_size_of_small_data_and_bound_large_data(n_features, n_classes):
    tiny, small, huge = (
        choose_defaults(Shape(n_rows, n_features, n_classes), Loss(1), chooses_rounds=True)
        for n_rows in (10, 100, 10**7)
    )
    assert tiny == small
    assert small["learning_rate"] < huge["learning_rate"] <= 0.4
    assert small["max_leaf_nodes"] < huge["max_leaf_nodes"] <= 255
    assert gbdt_defaults.auto_rounds(10**7, stops_early=True) == 500


@pytest.mark.parametrize(("name", "most"), [("criteo", 0.4588), ("avazu", 0.3925)])
def test_real_clicks_need_no_tuning(name, most):
    task = real_task(name)
    assert task.loss(GBDTClassifier().fit(task.X, task.y)) < most


def test_a_frame_is_learned_and_reported_by_its_own_columns(fitted):
    model, X, y = fitted
    assert model.score(X, y) > 0.78
    assert model.feature_names_in_.tolist() == list(X)
    importances = dict(zip(X, model.feature_importances_, strict=True))
    assert sum(importances.values()) == pytest.approx(1)
    assert importances[CITY] > importances["size"] > importances["opened"]


def test_swapped_columns_are_named_in_prediction_and_in_validation_rows(fitted):
    model, X, y = fitted
    swapped = X[[CITY, "opened", "brand", "tier", "size"]]
    with pytest.raises(ValueError, match=r"size.*opened|opened.*size"):
        model.predict(swapped)
    with pytest.raises(ValueError, match=r"size.*opened|opened.*size"):
        clone(model).fit(X, y, X_val=swapped, y_val=y)


def test_category_codes_never_matter_even_for_unseen_levels(fitted):
    model, X, _ = fitted
    recoded = X.assign(brand=X["brand"].cat.set_categories(range(30, -5, -1)))
    assert_array_equal(scores(model, recoded), scores(model, X))
    first, second = (X.assign(**{CITY: name, "tier": name}) for name in ("a", "z"))
    assert_array_equal(scores(model, first), scores(model, second))
    assert np.isfinite(scores(model, first)).all()


def test_minus_one_is_a_level_like_any_other():
    X, y = shops(400)
    codes = X[["brand", "size"]].to_numpy(float)
    model = GBDTRegressor(categorical_features=[0])
    from_zero = codes + np.array([1, 0])
    shifted = clone(model).fit(from_zero, y).predict(from_zero)
    assert_array_equal(model.fit(codes, y).predict(codes), shifted)
    minus_one, zero = model.predict([[-1, 0], [0, 0]])
    assert minus_one > zero + 0.5


@pytest.mark.filterwarnings("error:X does not have valid feature names")
def test_polars_strings_are_categories(fitted):
    polars = pytest.importorskip("polars")
    model, X, y = fitted
    frame = polars.from_pandas(X.astype({"brand": int}))
    assert frame.schema[CITY] == polars.String
    assert_array_equal(scores(model, frame), scores(model, X))
    model = clone(model).set_params(n_estimators=5, categorical_features=["brand"])
    assert_same_trees(clone(model).fit(frame, y), model.fit(X, y))


@pytest.mark.parametrize("model", [GBDTClassifier(), GBDTRegressor()])
def test_constraints_name_the_users_columns(model):
    X, y = shops(450)
    groups = [[CITY], ["size", "brand"]]
    model = clone(model).set_params(monotonic_cst={"size": 1}, interaction_cst=groups)
    model.fit(X, y > 0.5)
    sweep = X.iloc[[0] * 50].assign(size=np.linspace(-3, 3, 50))
    rises = np.diff(scores(model, sweep))
    assert rises.min() >= 0 < rises.max()
    gap = scores(model, X.assign(**{CITY: "c2"})) - scores(model, X.assign(**{CITY: "c5"}))
    assert gap[0] > 0
    assert_allclose(gap, gap[0])
    with pytest.raises(ValueError, match="'brand'"):
        model.set_params(monotonic_cst={"brand": 1}).fit(X, y > 0.5)


def test_empty_and_constant_columns_predict_the_prior():
    X = pd.DataFrame({"empty": [None] * 600, "gaps": np.nan, "same": "x"})
    y = np.arange(600) % 4 == 0
    assert_allclose(GBDTClassifier().fit(X, y).predict_proba(X)[:, 1], 0.25, atol=1e-6)
    assert_allclose(GBDTRegressor().fit(X, y).predict(X), 0.25, atol=1e-6)


def test_large_levels_of_one_count_keep_their_identity():
    rng = np.random.default_rng(0)
    key, sizes = np.arange(8000) % 80, 10 ** rng.uniform(0, 3, 80)
    X, y = pd.DataFrame({"key": key.astype(str)}), sizes[key] * rng.normal(1, 0.01, 8000)
    found = GBDTRegressor().fit(X, y).predict(X[:80])
    assert np.median(abs(found / sizes - 1)) < 0.01


@pytest.mark.filterwarnings("ignore:Column .unit. has levels that fit never saw")
def test_an_id_does_not_crowd_out_the_traits_of_new_units():
    rng = np.random.default_rng(0)
    unit = np.arange(3000) // 5
    X = pd.DataFrame({"unit": [f"u{i}" for i in unit], "age": rng.normal(size=600)[unit]})
    y = 2 * X["age"] + rng.normal(size=600)[unit] + rng.normal(size=3000)
    assert GBDTRegressor().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.55
