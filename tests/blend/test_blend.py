"""The blend: its members, weights, time limit, and what it shares with the other estimators."""

import io
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

import sklearn_ftrl as sf
from sklearn_ftrl import BlendClassifier, BlendRegressor, explain, export
from sklearn_ftrl._blend import members
from tests.export.support import assert_serves_alike, run


def table(n_rows, seed=0):
    X, y = make_friedman1(n_rows, 5, noise=1, random_state=seed)
    rng = np.random.default_rng(seed)
    frame, shop = pd.DataFrame(X).add_prefix("x"), rng.integers(20, size=n_rows)
    frame["shop"] = [f"s{k}" for k in shop]
    frame.loc[rng.random(n_rows) < 0.05, "x4"] = np.nan
    return frame, y + shop % 3


@pytest.fixture(scope="module")
def blend():
    return BlendRegressor().fit(*table(600))


@pytest.mark.slow
@parametrize_with_checks([BlendClassifier(), BlendRegressor()])
def test_scikit_learn_check(estimator, check):
    check(estimator)


def test_it_beats_default_trees_and_its_bands_cover(blend):
    X, y = table(3000, 1)
    assert blend.score(X, y) > sf.GBDTRegressor().fit(*table(600)).score(X, y)
    low, high = blend.predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.04)


def test_the_report_lists_each_member(blend):
    report = explain.report(blend)
    assert len(report.members) == blend.n_iter_ == 5
    assert sum(blend.weights_.values()) == pytest.approx(1)
    assert {
        n: one.weight for n, one in report.members.items() if one.weight
    } == blend.weights_
    best = min(one.held_out_loss for one in report.members.values())
    assert report.held_out_loss < best < report.constant_loss
    assert "oblivious trees" in str(report) and "oblivious trees" in report._repr_html_()


def test_threads_and_storage_change_nothing(blend):
    (X, y), file = table(600), io.BytesIO()
    sf.save(blend, file)
    file.seek(0)
    for other in (
        sf.load(file),
        pickle.loads(pickle.dumps(blend)),
        BlendRegressor(n_jobs=1).fit(X, y),
    ):
        assert_array_equal(other.predict(X), blend.predict(X))


def test_onnx_gives_its_predictions_and_bands(blend):
    X, _ = table(50, 1)
    graph = assert_serves_alike(blend, X, tol=1e-5, coverage=0.8)
    _, *ends = run(graph, export.onnx_inputs(graph, X))
    assert_allclose(np.hstack(ends), blend.predict_interval(X, 0.8), atol=1e-3)


def test_a_member_without_weight_is_not_refitted(monkeypatch):
    def useless(candidates, seconds):
        return members.Tried(
            np.full((len(candidates.held_out().rows.y), 1), 1e3), None, 1.0
        )

    monkeypatch.setattr(members.Candidates, "_try_network", useless)
    model = BlendRegressor().fit(*table(100))
    assert explain.report(model).members["network"].weight == 0


@pytest.mark.filterwarnings("ignore:The fit reached time_limit")
def test_more_time_buys_more_members(monkeypatch):
    def count_members(time_limit):
        # Each look at this clock takes a millisecond.
        monkeypatch.setattr("time.monotonic", itertools.count(step=0.001).__next__)
        return BlendRegressor(time_limit=time_limit, n_jobs=1).fit(*table(200)).n_iter_

    assert count_members(0.1) == 1 < count_members(1000)


def test_sparse_rows_and_text_bring_ftrl():
    X = sp.random(300, 3000, density=0.01, format="csr", random_state=0)
    y = X[:, :1500].sum(axis=1).A1 > X[:, 1500:].sum(axis=1).A1
    names = list(explain.report(BlendClassifier().fit(X, y)).members)
    assert names == ["leaf-wise trees", "FTRL", "random-threshold trees"]
    texts = pd.DataFrame(
        {"note": [f"a {'fine' if b else 'poor'} buy {k}" for k, b in enumerate(y)]}
    )
    model = BlendClassifier(text_features=["note"]).fit(texts, y)
    assert "FTRL" in explain.report(model).members and model.score(texts, y) == 1


def test_copies_of_noise_are_not_learned():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 4)).repeat(3, axis=0), rng.integers(2, size=100).repeat(3)
    assert abs(BlendClassifier().fit(X, y).predict_proba(X) - 0.5).mean() < 0.15


@pytest.mark.parametrize(
    "how", ["given", "groups", "weights", "time", "offset", "infinity"]
)
@pytest.mark.slow
def test_it_takes_what_the_trees_take(how):
    (X, y), (X_new, y_new), rows = table(200), table(300, 1), np.arange(200)
    arguments = {
        "given": {"X_val": X_new, "y_val": y_new},
        "groups": {"groups": rows // 4},
        "weights": {"sample_weight": rows % 3},
    }
    parameters = {
        "time": {"validation_split": "last"},
        "offset": {"offset_column": "x3", "loss": "poisson"},
    }
    X.loc[0, "x0"] = np.inf if how == "infinity" else 0
    model = BlendRegressor(**parameters.get(how, {})).fit(X, y, **arguments.get(how, {}))
    assert model.score(X_new, y_new) > 0.6


def test_class_weights_move_the_probabilities():
    X, y = table(200)
    plain, weighed = (
        BlendClassifier(class_weight=weights).fit(X, y > 20).predict_proba(X)[:, 1].mean()
        for weights in (None, {True: 10, False: 1})
    )
    assert weighed > plain


def test_what_it_cannot_do_is_refused_with_the_way_forward(blend):
    with pytest.raises(AttributeError, match=r"no exact Shapley values\. Use GBDT"):
        blend.shap_values(table(5)[0])
    with pytest.raises(TypeError, match="Fit trees"):
        explain.reasons(blend, table(5)[0])
    with pytest.raises(TypeError, match="Use GBDT"):
        BlendRegressor(monotonic_cst=[1])
