"""Imported XGBoost models predict as XGBoost does."""

import json
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from sklearn_ftrl.convert import from_xgboost
from tests.convert.support import assert_alike, numbers, on_thresholds, orders
from tests.export.support import assert_serves_alike

xgboost = pytest.importorskip("xgboost")
QUICK = {"n_estimators": 12, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}
KINDS = {
    "regression": ("Regressor", {}, lambda s: s),
    "poisson": ("Regressor", {"objective": "count:poisson"}, abs),
    "gamma": ("Regressor", {"objective": "reg:gamma", "gamma": 2}, abs),
    "absolute": ("Regressor", {"objective": "reg:absoluteerror"}, lambda s: s),
    "outputs": ("Regressor", {}, lambda s: np.c_[s, s * s]),
    "dart": ("Regressor", {"booster": "dart", "rate_drop": 0.3}, lambda s: s),
    "binary": ("Classifier", {"max_cat_to_onehot": 99}, lambda s: s > 1),
    "classes": (
        "Classifier",
        {"num_parallel_tree": 2, "subsample": 0.5},
        lambda s: np.digitize(s, [0, 1]),
    ),
    "labels": ("Classifier", {}, lambda s: np.c_[s > 0, s > 1].astype(int)),
    "ranking": ("Ranker", {}, lambda s: np.digitize(s, [0, 1])),
}


def fit(kind, X, signal, **more):
    name, parameters, to_target = KINDS[kind]
    options = {"qid": np.arange(len(signal)) // 10} if name == "Ranker" else {}
    return getattr(xgboost, f"XGB{name}")(**QUICK, **parameters, **more).fit(
        X, to_target(signal), **options
    )


@pytest.mark.parametrize("kind", KINDS)
def test_an_estimator_its_booster_and_its_file_predict_alike_on_frames(kind, tmp_path):
    peer, (X, _) = fit(kind, *orders()), orders(seed=1)
    X.loc[::7, "discount"] = np.nan
    peer.save_model(tmp_path / "model.json")
    for source in (peer, peer.get_booster(), tmp_path / "model.json"):
        assert_alike(from_xgboost(source, X[:1]), peer, X)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_float32_comparisons_and_absent_entries_agree(form):
    X, signal = numbers()
    peer = fit("regression", form(X), signal)
    ours = pickle.loads(pickle.dumps(from_xgboost(peer)))
    edges, sparse = on_thresholds(ours, X), sp.csr_matrix(X)
    sparse.data[::5] = 0
    for rows in (
        edges,
        edges.astype(np.float32),
        X,
        sparse,
        sparse[:3],
        sparse.astype(np.float32),
    ):
        assert_alike(ours, peer, rows)
    theirs = peer.get_booster().predict(xgboost.DMatrix(sparse), pred_contribs=True)
    assert_allclose(ours.shap_values(sparse).toarray(), theirs[:, :-1], atol=1e-4)
    assert_serves_alike(ours, sparse)


def test_zeros_as_missing_vector_leaves_and_the_best_iteration_carry_over():
    X, signal = numbers()
    X, y = np.nan_to_num(X), np.digitize(signal, [0, 1])
    peer = fit("regression", X, signal, missing=0)
    assert_alike(from_xgboost(peer), peer, X)
    assert_alike(from_xgboost(peer.get_booster(), zero_as_missing=True), peer, X)
    peer = xgboost.XGBClassifier(
        multi_strategy="multi_output_tree", early_stopping_rounds=3, n_jobs=1
    )
    peer.fit(X[:999], y[:999], eval_set=[(X[999:], y[999:])], verbose=False)
    assert_alike(from_xgboost(peer), peer, X)
    assert from_xgboost(peer, use_best_iteration=False).n_iter_ == peer.best_iteration + 4


def test_a_booster_uses_every_round_as_its_own_predict_does(tmp_path):
    X, signal = numbers()
    train, held = (
        xgboost.DMatrix(X[:999], signal[:999]),
        xgboost.DMatrix(X[999:], signal[999:]),
    )
    stopped = xgboost.train(
        {"nthread": 1}, train, 99, evals=[(held, "held")], early_stopping_rounds=2,
        verbose_eval=False,
    )  # fmt: skip
    continued = xgboost.train({"nthread": 1}, train, 5, xgb_model=stopped)
    continued.save_model(path := tmp_path / "model.json")
    for source in (continued, path):
        assert_allclose(
            from_xgboost(source).predict(X[999:]), continued.predict(held), atol=1e-5
        )
    assert (
        from_xgboost(stopped, use_best_iteration=True).n_iter_ == stopped.best_iteration + 1
    )


def changed(peer, path, change):
    stored = json.loads(peer.get_booster().save_raw("json"))
    change(stored, stored["learner"]["gradient_booster"])
    path.write_text(json.dumps(stored))
    return path


def test_darts_weights_are_found_inside_the_model(tmp_path):
    def move(stored, booster):
        if "gbtree" in booster:
            model = booster.pop("gbtree")["model"] | {
                "weight_drop": booster.pop("weight_drop")
            }
            booster.update(name="gbtree", model=model)

    X, signal = numbers()
    peer = fit("dart", X, signal)
    assert_alike(from_xgboost(changed(peer, tmp_path / "model.json", move)), peer, X)


def test_vector_leaves_without_statistics_predict_but_do_not_explain(tmp_path):
    def drop(stored, booster):
        for tree in booster["model"]["trees"]:
            for key in ("loss_changes", "sum_hessian"):
                tree.pop(key, None)

    X, signal = numbers()
    peer = fit("outputs", X, signal, multi_strategy="multi_output_tree")
    ours = from_xgboost(changed(peer, tmp_path / "model.json", drop))
    assert_alike(ours, peer, X)
    with pytest.raises(ValueError, match="weights and gains"):
        ours.shap_values(X)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda stored, booster: stored.update(version=[4, 0, 0]), "4.0.0"),
        (lambda stored, booster: booster["model"].update(scales=[2]), "scales"),
        (lambda stored, booster: booster["model"]["trees"][1].update(slopes=[]), "slopes"),
        (lambda stored, booster: booster.update(name="gbcubic"), "gbcubic"),
    ],
)
def test_what_a_later_version_adds_is_refused_by_name(change, name, tmp_path):
    path = changed(fit("regression", *numbers(200)), tmp_path / "model.json", change)
    with pytest.raises(ValueError, match=f"'{name}', which this release does not know"):
        from_xgboost(path)


def test_levels_that_the_file_lacks_come_from_the_frame(tmp_path):
    X, signal = orders()
    peer = fit("regression", X, signal)
    model = json.loads(peer.get_booster().save_raw("json"))
    model["learner"]["gradient_booster"]["model"].pop("cats", None)
    (path := tmp_path / "old.json").write_text(json.dumps(model))
    with pytest.raises(ValueError, match=r"levels of column 'shop'\. Pass X"):
        from_xgboost(path)
    assert_alike(from_xgboost(path, X[:1]), peer, X)
    with pytest.raises(ValueError, match="fewer categories"):
        from_xgboost(path, X[:1].astype({"shop": object}).astype({"shop": "category"}))
    X["shop"] = X["shop"].cat.rename_categories(lambda name: f"café {name}")
    assert_alike(from_xgboost(peer := fit("regression", X, signal), X[:1]), peer, X)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"booster": "gblinear"}, "gblinear"),
        ({"objective": "survival:cox"}, "'survival:cox' has no equal"),
        (
            {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]},
            "several quantile_alpha",
        ),
        ({"missing": -999}, "takes -999 for missing"),
    ],
)
def test_what_has_no_equal_is_refused_by_name(parameters, message):
    X, signal = numbers()
    with pytest.raises(ValueError, match=message):
        from_xgboost(
            xgboost.XGBRegressor(n_estimators=2, **parameters).fit(np.nan_to_num(X), signal)
        )


def test_a_binary_file_is_told_from_a_damaged_one(tmp_path):
    fit("regression", *numbers()).save_model(tmp_path / "model.ubj")
    with pytest.raises(ValueError, match=r"ends in \.json"):
        from_xgboost(tmp_path / "model.ubj")
