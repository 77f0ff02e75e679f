"""Imported LightGBM models predict as LightGBM does."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.exceptions import NotFittedError

from sklearn_ftrl import GBDTRanker, explain, load, save
from sklearn_ftrl.convert import from_lightgbm
from sklearn_ftrl.export import to_onnx
from tests.convert.support import assert_alike, numbers, on_thresholds, orders
from tests.export.support import assert_serves_alike
from tests.support import raw_scores

lightgbm = pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
QUICK = {"n_estimators": 15, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5}
KINDS = {
    "regression": ("Regressor", {}, lambda s: s),
    "poisson": ("Regressor", {"objective": "poisson"}, abs),
    "quantile": ("Regressor", {"objective": "quantile"}, lambda s: s),
    "forest": (
        "Regressor",
        {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1},
        abs,
    ),
    "zeros": ("Regressor", {"zero_as_missing": True}, lambda s: s),
    "no_missing": ("Regressor", {"use_missing": False}, lambda s: s),
    "stumps": ("Regressor", {"min_child_samples": 9999}, lambda s: s),
    "binary": ("Classifier", {"sigmoid": 0.7}, lambda s: s > 1),
    "classes": ("Classifier", {"boosting_type": "dart"}, lambda s: np.digitize(s, [0, 1])),
    "two_by_softmax": (
        "Classifier",
        {"objective": "multiclass", "num_class": 2},
        lambda s: s > 1,
    ),
    "ranking": ("Ranker", {}, lambda s: np.digitize(s, [0, 1])),
}


def fit(kind, X, signal, **options):
    name, parameters, to_target = KINDS[kind]
    options |= {"group": [10] * (len(signal) // 10)} if name == "Ranker" else {}
    return getattr(lightgbm, f"LGBM{name}")(**QUICK, **parameters).fit(
        X, to_target(signal), **options
    )


@pytest.mark.parametrize("kind", KINDS)
def test_an_estimator_its_booster_and_its_files_predict_alike_on_frames(kind, tmp_path):
    peer, (X, _) = fit(kind, *orders()), orders(seed=1)
    X["shop"] = X["shop"].cat.rename_categories({"shop 5": "new"})
    X.loc[::7, "discount"] = np.nan
    peer.booster_.save_model(tmp_path / "model.txt")
    (tmp_path / "windows.txt").write_bytes(
        (tmp_path / "model.txt").read_bytes().replace(b"\n", b"\r\n")
    )
    (tmp_path / "model.json").write_text(
        json.dumps(peer.booster_.dump_model(), default=int)
    )
    for source in (peer, peer.booster_, *tmp_path.iterdir()):
        ours = from_lightgbm(source, X[:1])
        if kind == "two_by_softmax":
            assert_allclose(ours.predict_proba(X), peer.booster_.predict(X), atol=1e-9)
        else:
            assert_alike(ours, peer, X)
    assert isinstance(ours, GBDTRanker) == (kind == "ranking")


@pytest.mark.parametrize("kind", ["regression", "no_missing", "zeros"])
def test_thresholds_gaps_and_sparse_rows_agree(kind):
    X, signal = numbers()
    peer = fit(kind, X, signal)
    ours = from_lightgbm(peer)
    edges = on_thresholds(ours, X)
    if kind == "zeros":  # LightGBM takes up to 1e-35 for 0, and so for missing.
        edges = np.vstack([edges, np.full((2, X.shape[1]), [[1e-36], [-1e-36]])])
    for rows in (
        edges,
        edges.astype(np.float32),
        sp.csr_matrix(X),
        np.full_like(X, np.nan),
    ):
        assert_alike(ours, peer, rows)


# Older versions of LightGBM have only eval_set.
@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
def test_labels_the_best_iteration_and_coded_categories_carry_over():
    X, signal = numbers()
    X[:, 1], y = (
        np.arange(len(X)) % 50,
        np.where(signal + np.arange(len(X)) % 5 > 3, "yes", "no"),
    )
    peer = lightgbm.LGBMClassifier(**QUICK | {"n_estimators": 200, "learning_rate": 0.5})
    stop = [lightgbm.early_stopping(3, verbose=False)]
    peer.fit(
        X[:999],
        y[:999],
        eval_set=[(X[999:], y[999:])],
        callbacks=stop,
        categorical_feature=[1],
    )
    ours = from_lightgbm(peer)
    X[:3, 1] = -1, 999, np.nan
    assert ours.n_iter_ == peer.best_iteration_ < 200
    assert_array_equal(ours.predict(X), peer.predict(X))
    assert_alike(ours, peer, X)


def test_an_imported_model_explains_saves_and_exports():
    X, signal = orders()
    peer = fit("regression", X, signal)
    ours = from_lightgbm(peer, X[:1])
    assert_allclose(
        ours.shap_values(X), peer.predict(X, pred_contrib=True)[:, :-1], atol=1e-8
    )
    text = "".join(explain.tree_text(ours, tree) for tree in range(15))
    assert "shop in {" in text and "grouping" not in text
    save(ours, file := io.BytesIO())
    assert_alike(load(io.BytesIO(file.getvalue())), peer, X.astype({"shop": "category"}))
    assert_array_equal(
        ours.predict(X.astype({"shop": object, "size": int})), ours.predict(X)
    )
    assert_serves_alike(ours, X)


def test_an_export_keeps_the_conventions_of_the_import():
    X, signal = orders()
    for rows in (X[["unit price", "shop"]], X[["unit price", "discount"]]):
        assert_serves_alike(from_lightgbm(fit("zeros", rows, signal)), rows)
    with pytest.raises(ValueError, match="Pass a frame"):
        to_onnx(from_lightgbm(fit("zeros", X, signal), X[:1]), np.zeros((1, 6)))
    days = 20240101 + np.arange(len(X))[:, None] % 28
    assert_serves_alike(from_lightgbm(fit("regression", days, np.sin(days[:, 0]))), days)


def test_a_regressor_of_shares_exports_and_explains_shares():
    X, signal = numbers()
    peer = lightgbm.LGBMRegressor(objective="cross_entropy", **QUICK).fit(X, expit(signal))
    assert_serves_alike(ours := from_lightgbm(peer), X)
    assert_allclose(
        ours._target.link.invert(raw_scores(ours, X)), peer.predict(X), atol=1e-9
    )


def test_category_columns_are_certain_or_asked_for():
    X, signal = orders()
    X["size"] = X["size"].cat.as_ordered()
    certain = X.drop(columns=["constant", "is_gift"])
    assert_alike(from_lightgbm(peer := fit("regression", certain, signal)), peer, certain)
    with pytest.raises(
        ValueError, match="Pass X"
    ):  # The flags might be a category's codes.
        from_lightgbm(fit("regression", X, signal))
    X.insert(3, "twin", X["size"].cat.codes.to_numpy()[::-1])
    peer = fit("regression", X, signal)
    with pytest.raises(ValueError, match="Pass X"):
        from_lightgbm(peer)
    assert_alike(from_lightgbm(peer, X[:1]), peer, X)
    with pytest.raises(ValueError, match="category columns, but training had"):
        from_lightgbm(peer, pd.DataFrame(np.zeros((1, 7))))
    with pytest.raises(ValueError, match="order of training"):
        from_lightgbm(peer, X.iloc[:1, ::-1])
    with pytest.raises(ValueError, match="'discount' of X is a category"):
        from_lightgbm(peer, X[:1].astype({"discount": "category", "size": int}))


def test_numbers_that_are_no_codes_are_refused():
    X, signal = orders()
    X = X[["shop", "discount"]]
    ours = from_lightgbm(fit("regression", X, signal))
    assert_array_equal(ours.predict(X.to_numpy()), ours.predict(X))
    with pytest.raises(ValueError, match="holds -1, which is neither a level"):
        ours.predict(X.assign(shop=X["shop"].cat.codes))
    rows = np.c_[np.arange(len(X)) % 5 + 1, X["discount"]]
    ours = from_lightgbm(fit("regression", rows, signal, categorical_feature=[0]))
    with pytest.raises(ValueError, match="whole numbers"):
        ours.predict(rows + 0.5)
    with pytest.raises(ValueError, match="knows only numbers"):
        ours.predict(pd.DataFrame(rows).astype({0: "category"}))


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("version=v4", "version=v5", "v5"),
        ("label_index=0", "output_scale=2", "output_scale"),
        ("shrinkage=1", "leaf_scale=2", "leaf_scale"),
        ("objective=regression", "objective=regression cube", "cube"),
    ],
)
def test_what_a_later_version_adds_is_refused_by_name(old, new, name, tmp_path):
    text = fit("regression", *numbers(200)).booster_.model_to_string()
    (path := tmp_path / "model.txt").write_text(text.replace(old, new))
    with pytest.raises(ValueError, match=f"'{name}', which this release does not know"):
        from_lightgbm(path)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"pred_early_stop": True}, "pred_early_stop"),
        ({"reg_sqrt": True}, "sqrt"),
        ({"objective": lambda y, p: (p - y, np.ones(len(y)))}, "'custom' has no equal"),
    ],
)
def test_what_has_no_equal_is_refused_by_name(parameters, message):
    peer = lightgbm.LGBMRegressor(**QUICK, **parameters)
    with pytest.raises(NotFittedError):
        from_lightgbm(peer)
    with pytest.raises(ValueError, match=message):
        from_lightgbm(peer.fit(*numbers()))
