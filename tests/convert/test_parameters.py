"""Translated parameters, the hints in errors, and the manual's tables of both.

After a change to the names, run ``python -m tests.convert.test_parameters``.
"""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from benchmarks.tables import markdown
from sklearn_ftrl import GBDTClassifier, GBDTRanker, GBDTRegressor
from sklearn_ftrl._base.peer_names import FIT_ARGUMENTS, PARAMETERS
from sklearn_ftrl.convert import translate_params
from sklearn_ftrl.convert._objectives import METRIC_NAMES, OBJECTIVE_NAMES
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


def test_one_warning_names_all_that_has_no_equal():
    given = {"boosting_type": "dart", "objective": "mape", "cat_l2": 3, "num_leaves": 7}
    with pytest.warns(
        UserWarning, match="boosting_type='dart', objective='mape', cat_l2=3"
    ) as caught:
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
