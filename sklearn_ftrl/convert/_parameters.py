"""Another library's parameters as ours."""

import ast
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from sklearn_ftrl._base.parameters import check_choice, is_list
from sklearn_ftrl._base.peer_names import PARAMETERS
from sklearn_ftrl.convert._objectives import METRICS, OBJECTIVES, PEERS

# No peer samples or stops early unless it is asked to.
SHARED_DEFAULTS = {
    "subsample": 1.0, "max_features": 1.0, "max_features_per_tree": 1.0, "max_delta_step": None,
    "early_stopping": False,
}  # fmt: skip
DEFAULTS: dict[str, dict[str, Any]] = {
    "lightgbm": {
        "n_estimators": 100, "learning_rate": 0.1, "grow_policy": "leafwise", "max_leaf_nodes": 31,
        "max_depth": None, "l2_regularization": 0.0, "min_node_weight": 1e-3,
        "min_samples_leaf": 20, "max_bins": 255,
    },
    "xgboost": {
        "n_estimators": 100, "learning_rate": 0.3, "grow_policy": "depthwise",
        "max_leaf_nodes": None, "max_depth": 6, "l2_regularization": 1.0, "min_node_weight": 1.0,
        "max_bins": 256,
    },
    "catboost": {
        "n_estimators": 1000, "learning_rate": 0.03, "grow_policy": "oblivious",
        "max_leaf_nodes": None, "max_depth": 6, "l2_regularization": 3.0, "min_node_weight": 0.0,
        "max_bins": 255,
    },
}  # fmt: skip
# These do not change the model, or are read together with another.
HARMLESS = {
    "verbose", "verbosity", "silent", "logging_level", "importance_type", "num_class", "device",
    "device_type", "task_type", "enable_categorical", "validate_parameters", "force_row_wise",
    "force_col_wise", "deterministic", "allow_writing_files", "train_dir", "subsample_for_bin",
    "subsample_freq", "bagging_freq", "use_best_model",
}  # fmt: skip
# These have no equal here, but at these values they ask for what we do anyway.
USUAL_VALUES = {
    "boosting_type": ("gbdt", "Plain"), "boosting": ("gbdt",), "booster": ("gbtree",),
    "tree_method": ("auto", "hist"), "colsample_bylevel": (1,), "num_parallel_tree": (1,),
    "sampling_method": ("uniform",), "linear_tree": (False,), "extra_trees": (False,),
}  # fmt: skip
POLICIES = {"lossguide": "leafwise", "depthwise": "depthwise", "symmetrictree": "oblivious"}
STRATEGIES = {
    "one_output_per_tree": "tree_per_class",
    "multi_output_tree": "diagonal_hessian",
}
# The loss that each of these belongs to. The peers accept them beside any other too.
OF_LOSS = {
    "quantile": "quantile",
    "huber_delta": "huber",
    "tweedie_power": "tweedie",
    "ndcg_at": "lambdarank",
}
# What the peers' losses do where ours would do otherwise.
LOSS_DEFAULTS: dict[tuple[str, str], dict[str, Any]] = {
    ("lightgbm", "quantile"): {"quantile": 0.9},
    ("lightgbm", "huber"): {"huber_delta": 0.9},
    ("lightgbm", "lambdarank"): {"ndcg_at": 30},
    ("xgboost", "huber"): {"huber_delta": 1.0},
    ("xgboost", "poisson"): {"max_delta_step": 0.7},
}
# The options in a CatBoost loss, as in "Quantile:alpha=0.1".
LOSS_OPTIONS = {
    "alpha": "quantile",
    "delta": "huber_delta",
    "variance_power": "tweedie_power",
}


def translate_params(params: Mapping[str, Any], library: str) -> dict[str, Any]:
    """Return the arguments with which our trees do as another library's would.

    The library's own defaults are filled in. One warning names whatever has no equal here.

    Parameters
    ----------
    params : dict
        Its parameters, under the names of its own interface or of its scikit-learn wrapper, as
        ``get_params()`` gives them. A value of None is left at its default.
    library : {"lightgbm", "xgboost", "catboost"}

    Returns
    -------
    arguments : dict
        For `GBDTClassifier`, `GBDTRegressor` or `GBDTRanker`, as the objective says.

    Examples
    --------
    >>> from sklearn_ftrl.convert import translate_params
    >>> ours = translate_params({"num_leaves": 63, "max_depth": -1}, "lightgbm")
    >>> ours["max_leaf_nodes"], ours["max_depth"], ours["min_samples_leaf"]
    (63, None, 20)
    """
    check_choice("library", library, PEERS)
    if not isinstance(params, Mapping):
        raise TypeError(
            f"params must be a dict, such as get_params() gives, got {params!r}."
        )
    given = {name: value for name, value in params.items() if value is not None}
    ours: dict[str, Any] = {}
    lost = []
    for name, value in given.items():
        targets = [row.ours for row in PARAMETERS if name in getattr(row, library).split()]
        try:
            for target in targets:
                ours |= _translate(target, name, value, library)
        except (KeyError, SyntaxError, TypeError, ValueError):
            targets = []
        if not (targets or name in HARMLESS or value in USUAL_VALUES.get(name, ())):
            lost.append(f"{name}={value!r}")
    if lost:
        warnings.warn(
            f"These {library} parameters have no equal here, and are left out: {', '.join(lost)}.",
            stacklevel=2,
        )
    return _complete(ours, given, library)


def _translate(ours: str, name: str, value: Any, library: str) -> dict[str, Any]:
    """Return our arguments for one of theirs; raise if its value has no equal."""
    if ours == "loss":
        return _translate_loss(value, library)
    if ours == "n_iter_no_change":
        return {ours: value, "early_stopping": True} if value > 0 else {}
    if ours == "class_weight":
        value = _translate_weights(name, value)
        return {} if value is None else {ours: value}
    if ours in (
        "max_depth",
        "max_leaf_nodes",
        "max_delta_step",
        "min_samples_leaf",
        "n_jobs",
    ):
        value = value if value > 0 or (ours == "n_jobs" and value < 0) else None
    elif ours == "scoring":
        names = value if is_list(value) else str(value).split(",")
        scorers = list(
            dict.fromkeys(METRICS[library][one.partition("@")[0]] for one in names)
        )
        value = scorers[0] if len(scorers) == 1 else scorers
    elif ours == "grow_policy":
        value = POLICIES[value.lower()]
    elif ours == "multiclass_strategy":
        return {} if value == "one_output_per_tree" else {"_strategy": STRATEGIES[value]}
    elif ours == "max_bins":
        value += library == "catboost"  # It counts the borders between bins.
    elif name == "missing":
        value = {0: True}[value] if value == value else False
    elif ours == "categorical_features" and isinstance(value, str):
        value = {"auto": "from_dtype"}[value]
    elif ours in ("monotonic_cst", "interaction_cst") and isinstance(value, str):
        value = list(ast.literal_eval(value))
    return {ours: value}


def _translate_loss(objective: Any, library: str) -> dict[str, Any]:
    name, _, options = (
        str(objective).partition(":") if library == "catboost" else (objective, "", "")
    )
    ours = {"loss": OBJECTIVES[library][name]}
    for option in filter(None, options.split(";")):
        key, _, text = option.partition("=")
        ours[LOSS_OPTIONS[key]] = ast.literal_eval(text)
    return ours


def _translate_weights(name: str, value: Any) -> Any:
    if name == "scale_pos_weight":
        return None if value == 1 else {1: value}
    if name in ("is_unbalance", "auto_class_weights"):
        return {True: "balanced", False: None, "Balanced": "balanced", "None": None}[value]
    return dict(enumerate(value)) if isinstance(value, list | tuple | np.ndarray) else value


def _complete(ours: dict[str, Any], given: dict[str, Any], library: str) -> dict[str, Any]:
    """Fill in the defaults, and drop what the peer ignores beside its other settings."""
    loss, strategy = ours.get("loss", ""), ours.pop("_strategy", "tree_per_class")
    ours = {name: v for name, v in ours.items() if OF_LOSS.get(name, loss) == loss}
    result = (
        DEFAULTS[library] | SHARED_DEFAULTS | LOSS_DEFAULTS.get((library, loss), {}) | ours
    )
    if loss == "log_loss":
        result["multiclass_strategy"] = strategy
    if library == "lightgbm" and not (
        given.get("subsample_freq") or given.get("bagging_freq")
    ):
        result["subsample"] = 1.0
    if library == "catboost" and result["grow_policy"] == "leafwise":
        result["max_leaf_nodes"] = result["max_leaf_nodes"] or 31
    if result["grow_policy"] == "oblivious":
        result.pop("min_samples_leaf", None)
        result["max_leaf_nodes"] = None
    return result
