"""Trees' leaves as features."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_circles
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from sklearn_ftrl import FTRLClassifier, GBDTClassifier, GBDTRegressor, LeafEncoder
from tests.support import MATRIX_FORMS

X, y = make_circles(300, noise=0.1, factor=0.4, random_state=0)


def encoder(train_fraction=1.0, **settings):
    trees = GBDTClassifier(**{"n_estimators": 5, "grow_policy": "leafwise"} | settings)
    return LeafEncoder(trees, train_fraction=train_fraction)


def root_weight(fitted):
    return fitted.estimator_._model.forest.weight[0]


@estimator_checks.parametrize_with_checks(
    [
        LeafEncoder(GBDTClassifier(n_estimators=5)),
        LeafEncoder(GBDTRegressor(n_estimators=5)),
    ]
)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform,
    ],
)
def test_scikit_learn_check_of_names(check):
    check("LeafEncoder", encoder())


@pytest.mark.parametrize(
    "settings",
    [
        {"multiclass_strategy": "tree_per_class"},
        {"multiclass_strategy": "diagonal_hessian", "grow_policy": "oblivious"},
    ],
)
def test_each_row_has_a_one_for_its_leaf_in_each_tree(settings):
    fitted = encoder(**settings).fit(X, y + (X[:, 0] > 0))
    leaves, names = fitted.transform(X), fitted.get_feature_names_out()
    assert (leaves.format, leaves.dtype, leaves.shape[1]) == ("csr", "float32", len(names))
    assert leaves.has_canonical_format and (leaves.data == 1).all()
    for row, nodes in zip(leaves, fitted.estimator_.apply(X), strict=True):
        assert list(names[row.indices]) == [f"tree{t}_leaf{n}" for t, n in enumerate(nodes)]


def test_leaves_let_a_linear_model_learn_a_circle():
    X_test, y_test = make_circles(300, noise=0.1, factor=0.4, random_state=1)
    model = make_pipeline(encoder(n_estimators=20), FTRLClassifier()).fit(X, y)
    assert model.score(X_test, y_test) > 0.95
    assert FTRLClassifier().fit(X, y).score(X_test, y_test) < 0.7


@pytest.mark.parametrize("form", MATRIX_FORMS)
def test_every_form_of_a_matrix_gives_the_same_leaves(form):
    holed = np.where(abs(X) < 0.3, 0, X)
    expected = encoder(0.5).fit_transform(holed, y)
    assert (encoder(0.5).fit_transform(MATRIX_FORMS[form](holed), y) != expected).nnz == 0


def test_the_trees_see_their_fraction_of_the_weighted_rows():
    weights = np.where(np.arange(len(y)) < 100, 0.0, 2.0)
    given = weights.copy()
    assert root_weight(encoder(0.3).fit(X, y)) == 90
    assert root_weight(encoder(0.5).fit(X, y, weights)) == pytest.approx(200, abs=2)
    assert_array_equal(weights, given)


def test_a_small_fraction_keeps_every_class():
    labels = np.array(["common", "usual"])[y]
    labels[7] = "rare"
    assert "rare" in encoder(0.05).fit(X, labels).estimator_.classes_


def test_the_seed_chooses_the_rows():
    def scores(seed):
        fitted = encoder(0.5).set_params(random_state=seed).fit(X, y)
        return fitted.estimator_.decision_function(X)

    assert_array_equal(scores(1), scores(1))
    assert not np.array_equal(scores(1), scores(2))


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    ("fraction", "settings"),
    [
        (1.0, {}),
        (0.6, {}),
        (1.0, {"early_stopping": True}),
        (1.0, {"n_estimators": "auto"}),
    ],
)
def test_training_rows_do_not_carry_their_own_labels(library, fraction, settings):
    rng, n_rows = np.random.default_rng(0), 3000
    users = rng.integers(1500, size=n_rows)
    clicks = rng.random(n_rows) < rng.choice([0.2, 0.8], 1500)[users]
    log = pytest.importorskip(library).DataFrame({"user": [f"u{user}" for user in users]})
    fitted = encoder(fraction, **settings)
    leaves = fitted.fit_transform(log, clicks)

    def accuracy(features):
        return FTRLClassifier().fit(features, clicks).score(features, clicks)

    assert list(fitted.feature_names_in_) == ["user"]
    assert accuracy(leaves) < accuracy(fitted.transform(log)) - 0.08


def test_transform_after_fit_refuses_the_rows_whose_labels_it_would_leak():
    rng = np.random.default_rng(0)
    users = rng.integers(400, size=1200)
    clicks = rng.random(1200) < rng.choice([0.2, 0.8], 400)[users]
    log = pytest.importorskip("pandas").DataFrame({"user": [f"u{user}" for user in users]})
    seen, later = log[:900], log[900:]
    fitted = pickle.loads(pickle.dumps(encoder().fit(seen, clicks[:900])))
    for rows in seen, seen[::-1]:
        with pytest.raises(ValueError, match=r"leak.*fit_transform"):
            fitted.transform(rows)
    expected = fitted.transform(later)
    pipeline = make_pipeline(fitted, FTRLClassifier()).fit(seen, clicks[:900])
    assert (pipeline[0].transform(later) != expected).nnz == 0
    assert pipeline.score(seen, clicks[:900]) > 0.7
    # Few levels become indicators, which hold no label.
    few = log.assign(user=np.where(clicks, "a", "b"))
    leaves = encoder().fit(few, clicks).transform(few)
    assert (leaves != encoder().fit_transform(few, clicks)).nnz == 0


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"train_fraction": 0}, ValueError, "train_fraction"),
        ({"train_fraction": 1.5}, ValueError, "train_fraction"),
        ({"random_state": "a"}, ValueError, "random_state"),
        ({"estimator__learning_rate": -1}, ValueError, "learning_rate"),
        ({"estimator": DecisionTreeClassifier()}, TypeError, "GBDTClassifier"),
    ],
)
def test_a_refused_fit_leaves_the_earlier_trees(change, error, cause):
    fitted = encoder().fit(X, y)
    before = fitted.transform(X)
    with pytest.raises(error, match=cause):
        fitted.set_params(**change).fit(X[:, :1], y)
    assert (fitted.transform(X) != before).nnz == 0


@pytest.mark.parametrize(
    ("labels", "weights", "cause"),
    [(None, None, "y is None"), (y[1:], None, "299"), (y, -np.ones(300), "negative")],
)
def test_bad_labels_and_weights_are_refused_before_rows_are_drawn(labels, weights, cause):
    with pytest.raises(ValueError, match=cause):
        encoder(0.5).fit(X, labels, weights)


def test_a_stored_encoder_must_hold_fitted_trees():
    damaged = encoder().fit(X, y)
    damaged.estimator_ = damaged.estimator
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(damaged))


def test_the_given_estimator_stays_unfitted():
    with pytest.raises(NotFittedError):
        encoder().fit(X, y).estimator.predict(X)
