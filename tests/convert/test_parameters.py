"""Translated parameters, the hints in errors, and the manual's tables of both.

After a change to the names, run ``python -m tests.convert.test_parameters``.
"""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from packaging.version import Version
from sklearn.model_selection import GridSearchCV

from benchmarks.tables import markdown
from sklearn_ftrl import GBDTClassifier, GBDTRanker, GBDTRegressor
from sklearn_ftrl._base.peer_names import FIT_ARGUMENTS, PARAMETERS
from sklearn_ftrl.convert import translate_params
from sklearn_ftrl.convert._objectives import METRIC_NAMES, OBJECTIVE_NAMES
from sklearn_ftrl.convert._parameters import LIGHTGBM_ALIASES
from tests.convert.support import numbers

PAGE = Path(__file__).parents[2] / "doc" / "parameters.md"
TABLES = {
    "Parameter": PARAMETERS,
    "In `fit`": FIT_ARGUMENTS,
    "`loss`": OBJECTIVE_NAMES,
    "`scoring`": METRIC_NAMES,
}
pytestmark = pytest.mark.filterwarnings("error")


def with_current_tables(page):
    for title, rows in TABLES.items():
        cells = [
            [
                ", ".join(f"`{name}`" for name in names.split() if name != "and")
                for names in row
            ]
            for row in rows
        ]
        table = markdown([title, "LightGBM", "XGBoost", "CatBoost"], cells).replace(
            "--:", "---"
        )
        page, count = re.subn(
            rf"^\| {title} +\| LightGBM.*\n(\|.*\n)*", table, page, flags=re.M
        )
        assert count == 1
    return page


def test_the_manual_has_the_tables_that_the_code_uses():
    assert PAGE.read_text("utf-8") == with_current_tables(PAGE.read_text("utf-8"))


def test_every_name_in_the_table_is_ours():
    ours = {
        name
        for cls in (GBDTClassifier, GBDTRegressor, GBDTRanker)
        for name in cls().get_params()
    }
    assert {row.ours for row in PARAMETERS} <= ours


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize(
    "changes", [{}, {"max_depth": 3, "reg_lambda": 30, "learning_rate": 0.5}]
)
def test_a_wrappers_parameters_give_nearly_its_model(library, changes):
    module, (X, y) = pytest.importorskip(library), numbers()
    X = X.round(1)
    cls = module.LGBMRegressor if library == "lightgbm" else module.XGBRegressor
    peer = cls(n_estimators=10, verbosity=0 - (library == "lightgbm"), **changes).fit(X, y)
    ours = GBDTRegressor(**translate_params(peer.get_params(), library)).fit(X, y)
    assert abs(ours.predict(X) - peer.predict(X)).mean() < 0.02 * y.std()


@pytest.mark.parametrize(
    ("library", "given", "expected"),
    [
        ("lightgbm", {"lambda_l2": 7, "reg_lambda": 0}, {"l2_regularization": 7}),
        ("lightgbm", {"num_round": 7, "n_estimators": 100}, {"n_estimators": 7}),
        (
            "lightgbm",
            {"lambdarank_truncation_level": 5},
            {"loss": "lambdarank", "ndcg_at": 5},
        ),
        ("lightgbm", {"interaction_constraints": "[0,1]"}, {"interaction_cst": [[0, 1]]}),
        ("lightgbm", {"cat_feature": "name:a,b"}, {"categorical_features": ["a", "b"]}),
        ("lightgbm", {"objective": "l1", "scale_pos_weight": 3}, {"class_weight": None}),
        ("xgboost", {"learning_rate": 0.5, "eta": 0.1}, {"learning_rate": 0.5}),
        (
            "xgboost",
            {"eval_metric": ["logloss", "auc"]},
            {"scoring": ["roc_auc", "neg_log_loss"]},
        ),
        ("catboost", {"monotone_constraints": {"1": -1}}, {"monotonic_cst": {1: -1}}),
        ("catboost", {"monotone_constraints": "age:1"}, {"monotonic_cst": {"age": 1}}),
        ("catboost", {"loss_function": "Logloss"}, {"center_bias": False}),
        (
            "catboost",
            {"loss_function": "MultiClass"},
            {"multiclass_strategy": "full_hessian"},
        ),
        ("lightgbm", {"bagging_fraction": 0.5}, {"subsample": 1.0}),
        ("lightgbm", {"subsample": 0.5, "bagging_freq": 1}, {"subsample": 0.5}),
        (
            "lightgbm",
            {"objective": "quantile", "alpha": 0.2},
            {"quantile": 0.2, "huber_delta": None},
        ),
        ("lightgbm", {"objective": "huber"}, {"huber_delta": 0.9}),
        (
            "lightgbm",
            {"objective": "binary", "is_unbalance": True},
            {"class_weight": "balanced"},
        ),
        (
            "lightgbm",
            {"metric": "auc,l1"},
            {"scoring": ["roc_auc", "neg_mean_absolute_error"]},
        ),
        (
            "xgboost",
            {"alpha": 2, "max_depth": 0},
            {"l1_regularization": 2, "max_depth": None},
        ),
        (
            "xgboost",
            {"monotone_constraints": "(1,0)", "missing": np.nan},
            {"monotonic_cst": [1, 0]},
        ),
        (
            "xgboost",
            {"early_stopping_rounds": 5},
            {"early_stopping": True, "n_iter_no_change": 5},
        ),
        (
            "xgboost",
            {"objective": "multi:softprob"},
            {"multiclass_strategy": "tree_per_class"},
        ),
        (
            "catboost",
            {"border_count": 31, "depth": 4},
            {"max_bins": 32, "grow_policy": "oblivious"},
        ),
        (
            "catboost",
            {"loss_function": "MultiQuantile:alpha=0.1,0.9"},
            {"quantile": (0.1, 0.9)},
        ),
        (
            "catboost",
            {"grow_policy": "Lossguide"},
            {"max_leaf_nodes": 31, "n_estimators": 1000},
        ),
    ],
)
def test_values_keep_their_meaning(library, given, expected):
    found = translate_params(given, library)
    assert {name: found.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("library", "given"),
    [
        (
            "lightgbm",
            {"objective": "poisson", "reg_lambda": 50, "poisson_max_delta_step": 0.4},
        ),
        ("lightgbm", {"objective": "multiclass", "num_class": 3, "min_child_samples": 1}),
        ("xgboost", {"objective": "count:poisson", "gamma": 1, "max_delta_step": 2}),
        ("xgboost", {"objective": "multi:softprob", "gamma": 1, "reg_lambda": 20}),
    ],
)
def test_a_peers_enlarged_hessians_are_allowed_for(library, given):
    module, (X, signal) = pytest.importorskip(library), numbers()
    if library == "xgboost" and Version(module.__version__) >= Version("3.5"):
        pytest.skip("These Hessians now depend on the targets, so no factor gives them.")
    X, y = X.round(1), np.digitize(signal, [0, 1])
    kind = "Classifier" if "multi" in given["objective"] else "Regressor"
    cls = getattr(module, ("LGBM" if library == "lightgbm" else "XGB") + kind)
    peer = cls(n_estimators=5, max_depth=3, verbosity=0 - (library == "lightgbm"), **given)
    ours = GBDTClassifier if kind == "Classifier" else GBDTRegressor
    found, expected = (
        getattr(model.fit(X, y), "predict_proba", model.predict)(X)
        for model in (ours(**translate_params(peer.get_params(), library)), peer)
    )
    assert abs(found - expected).mean() < 0.02 * expected.std()


@pytest.mark.parametrize("labels", [(1, 2), ("no", "yes")])
def test_scale_pos_weight_weighs_the_second_class_whatever_its_label(labels):
    X, signal = numbers(300)
    y = np.array(labels)[(signal > 2).astype(int)]
    ours = translate_params({"scale_pos_weight": 5, "n_estimators": 3}, "xgboost")
    found = GBDTClassifier(**ours).fit(X, y)
    expected = GBDTClassifier(**ours | {"class_weight": {labels[1]: 5}}).fit(X, y)
    assert (found.predict_proba(X) == expected.predict_proba(X)).all()
    with pytest.raises(ValueError, match="2 weights for 3 classes"):
        found.fit(X, np.digitize(signal, [0, 1]))


@pytest.mark.parametrize("weights", [{"scale_pos_weight": 5}, {"is_unbalance": True}])
def test_lightgbms_weights_of_a_class_do_not_move_the_start(weights):
    lightgbm, (X, signal) = pytest.importorskip("lightgbm"), numbers()
    X, y = X.round(1), signal > 2
    peer = lightgbm.LGBMClassifier(
        n_estimators=3, max_depth=3, min_child_samples=1, verbose=-1, **weights
    ).fit(X, y)
    ours = GBDTClassifier(**translate_params(peer.get_params(), "lightgbm")).fit(X, y)
    assert abs(ours.predict_proba(X) - peer.predict_proba(X)).mean() < 0.002


def test_lightgbms_aliases_are_those_of_its_own_table():
    table = pytest.importorskip("lightgbm").basic._ConfigAliases
    for main, aliases in LIGHTGBM_ALIASES.items():
        assert table.get(main) <= {main, *aliases.split()}


@pytest.mark.parametrize(
    ("library", "given"),
    [
        ("lightgbm", {"objective": "mape"}),
        ("lightgbm", {"class_weight": "balanced", "scale_pos_weight": 2}),
        ("xgboost", {"missing": -999}),
        ("catboost", {"ignored_features": [0]}),
    ],
)
def test_what_changes_the_models_meaning_is_not_left_out(library, given):
    with pytest.raises(ValueError, match=f"{list(given)[-1]}=.* has no equal"):
        translate_params(given, library)


def test_one_warning_names_all_that_has_no_equal():
    given = {"boosting_type": "dart", "cat_l2": 3, "num_leaves": 7}
    with pytest.warns(UserWarning, match="cat_l2=3, boosting_type='dart'") as caught:
        assert translate_params(given, "lightgbm")["max_leaf_nodes"] == 7
    assert len(caught) == 1
    GBDTRegressor(**translate_params({"iterations": 2}, "catboost")).fit(*numbers())


def test_a_peers_name_is_answered_with_ours():
    X, y = numbers(50)
    with pytest.raises(TypeError, match=r"'num_leaves'.*max_leaf_nodes.*l2_regularization"):
        GBDTClassifier(num_leaves=7, reg_lambda=1)
    with pytest.raises(TypeError, match="For eval_set, use fit's X_val and y_val"):
        GBDTRegressor().fit(X, y, eval_set=[(X, y)])
    with pytest.raises(
        ValueError, match=r"Invalid parameter 'colsample_bytree'.*max_features_per_tree"
    ):
        GridSearchCV(GBDTRegressor(), {"colsample_bytree": [1]}).fit(X, y)
    with pytest.raises(ValueError, match="max_depth, unless None for no limit"):
        GBDTRegressor(max_depth=-1).fit(X, y)
    with pytest.raises(TypeError, match=r"unexpected keyword argument 'nonsense'$"):
        GBDTRegressor(nonsense=1)
    assert "max_leaf_nodes" in inspect.signature(GBDTRanker).parameters


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text("utf-8")), "utf-8")
