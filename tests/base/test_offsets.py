"""Offsets, in every family."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import is_classifier
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score

from sklearn_ftrl import FTRLClassifier, FTRLRegressor, GBDTClassifier, GBDTRegressor
from tests.base.families import (
    for_every_estimator,
    ignore_convergence,
    make,
    outputs,
    problem,
)

pytestmark = ignore_convergence


def claims(n_rows=4000):
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(n_rows, 3)), rng.uniform(0.05, 3, n_rows)
    return X, rng.poisson(exposure * np.exp(0.5 * X[:, 0] - 1)), np.log(exposure)


def raw(model, X, **options):
    return getattr(model, "decision_function", model.predict)(X, **options)


@for_every_estimator
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_model_learns_only_what_its_offset_leaves(name, n_classes):
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(3000, 2)), rng.normal(0, 0.5, (3000, n_classes)) + 4
    offset[:, 0] += 2 * X[:, 0]
    y = (offset + rng.gumbel(size=offset.shape)).argmax(axis=1)
    if "Regressor" in name:
        y, offset = offset[:, 0] + rng.normal(size=3000), offset[:, 0]
    elif n_classes == 2:
        offset = offset[:, 1] - offset[:, 0]
    model = make(name).fit(X, y, offset=offset + 7)
    own = raw(model, X, offset=7).reshape(3000, -1)
    own = own - own.mean(axis=1, keepdims=True) * (own.shape[1] > 1)
    assert abs(own.mean(axis=0)).max() < 0.2 and own.std(axis=0).max() < 0.35
    assert_allclose(raw(model, X, offset=offset), raw(model, X, offset=0) + offset)
    assert model.score(X, y, offset=offset + 7) > model.score(X, y, offset=7) + 0.05


@for_every_estimator
def test_a_forgotten_offset_is_an_error_until_the_next_fit(name):
    X, y = problem(name)
    model = pickle.loads(pickle.dumps(make(name).fit(X, y, offset=X[:, 0])))
    with pytest.raises(ValueError, match="trained with an offset"):
        outputs(model, X)
    assert_array_equal(outputs(model.fit(X, y), X), outputs(make(name).fit(X, y), X))


@for_every_estimator
@pytest.mark.parametrize("scoring", ["loss", None])
def test_validation_scores_include_the_offset(name, scoring):
    X, y = problem(name, 600)
    offset, model = X[:, 0] - X[:, 1], make(name, scoring=scoring)
    rows = {"X_val": X[400:], "y_val": y[400:], "offset_val": offset[400:]}
    model.fit(X[:400], y[:400], offset=offset[:400], **rows)
    best = model.validation_score_[1:].max()
    if scoring is None:
        assert model.score(X[400:], y[400:], offset=offset[400:]) >= best - 1e-9
    elif is_classifier(model):
        chances = model.predict_proba(X[400:], offset=offset[400:])
        assert log_loss(y[400:], chances) == pytest.approx(-best, abs=1e-5)


@for_every_estimator
@pytest.mark.parametrize(
    ("offset", "message"),
    [
        (np.zeros(299), r"shape of the raw scores, \(300,\)"),
        (np.zeros((300, 2)), "shape of the raw scores"),
        (np.r_[np.nan, np.zeros(299)], "NaN"),
        (np.r_[-np.inf, np.zeros(299)], "exposure of 0"),
        (["a"] * 300, "real numbers"),
    ],
)
def test_a_bad_offset_names_its_cause(name, offset, message):
    X, y = problem(name)
    with pytest.raises(ValueError, match=message):
        make(name).fit(X, y, offset=offset)
    with pytest.raises(ValueError, match=message):
        make(name).fit(X, y).predict(X, offset=offset)


def test_validation_rows_and_batches_must_not_lose_the_offset():
    X, y, offset = claims(100)
    with pytest.raises(ValueError, match="offset_val goes with"):
        GBDTRegressor().fit(X, y, offset=offset, X_val=X, y_val=y)
    with pytest.raises(TypeError, match="see offset_column"):
        FTRLRegressor().fit_batches([(X, y, None, offset)])


@pytest.mark.parametrize("cls", [GBDTRegressor, FTRLRegressor])
def test_weighted_poisson_totals_balance(cls):
    X, y, offset = claims()
    weights = np.arange(len(y)) % 3 + 0.5
    model = cls(loss="poisson").fit(X, y, weights, offset=offset)
    assert weights @ model.predict(X, offset=offset) == pytest.approx(
        weights @ y, rel=0.002
    )


def test_the_trees_start_from_the_best_constant_beside_the_offset():
    X, y, offset = claims()
    counts = GBDTRegressor(loss="poisson", n_estimators=1).fit(X, y, offset=offset)
    assert np.exp(counts._model.forest.bias + offset).sum() == pytest.approx(y.sum())
    events = GBDTClassifier(n_estimators=1).fit(X, y > 0, offset=9 * offset + 30)
    assert expit(events._model.forest.bias + 9 * offset + 30).mean() == pytest.approx(
        np.mean(y > 0)
    )
    labels, scores = np.minimum(y, 2), np.c_[offset, -offset, 0 * offset + 5]
    classes = GBDTClassifier(n_estimators=1).fit(X, labels, offset=scores)
    shares = softmax(classes._model.forest.bias + scores, axis=1).mean(axis=0)
    assert_allclose(shares, np.bincount(labels) / len(y), atol=1e-5)


def test_boosting_on_a_models_scores_continues_that_model():
    X, y, _ = claims(500)
    fixed = {"max_features": 1.0, "max_features_per_tree": 1.0}
    first = GBDTRegressor(n_estimators=5, **fixed).fit(X, y).predict(X)
    second = GBDTRegressor(n_estimators=5, center_bias=False, **fixed).fit(
        X, y, offset=first
    )
    whole = GBDTRegressor(n_estimators=10, **fixed).fit(X, y)
    assert_allclose(second.predict(X, offset=first), whole.predict(X), atol=1e-9)
    assert_allclose(
        [*second.staged_predict(X, offset=first)][-1], whole.predict(X), atol=1e-9
    )


def test_any_batching_of_a_stream_with_offsets_gives_one_model():
    X, y, offset = claims(1500)
    whole = FTRLClassifier(shuffle=False, max_iter=1).fit(X, y > 0, offset=offset)
    stream = FTRLClassifier()
    for rows in np.split(np.arange(1500), [1, 7, 300, 1100]):
        stream.partial_fit(X[rows], y[rows] > 0, [False, True], offset=offset[rows])
        stream = pickle.loads(pickle.dumps(stream))
    assert_array_equal(stream.coef_, whole.coef_)


def test_an_offset_is_routed_to_fit_and_to_score():
    X, y, offset = claims(1500)
    with sklearn.config_context(enable_metadata_routing=True):
        model = FTRLRegressor(loss="poisson").set_fit_request(offset=True)
        model.set_score_request(offset=True)
        routed = cross_val_score(model, X, y, cv=KFold(2), params={"offset": offset})
    model.fit(X[:750], y[:750], offset=offset[:750])
    assert routed[1] == model.score(X[750:], y[750:], offset=offset[750:])
