"""Another library's parameters as ours."""

import ast
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sklearn_ftrl._base.parameters import check_choice, is_list
from sklearn_ftrl._base.peer_names import PARAMETERS
from sklearn_ftrl._base.warning import warn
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
    "bagging_freq", "use_best_model", "poisson_max_delta_step",
}  # fmt: skip
# Without these, a model would answer another question, or read columns that it must not.
ESSENTIAL = {
    "loss", "class_weight", "monotonic_cst", "interaction_cst", "categorical_features",
    "zero_as_missing", "ignore_column", "ignored_features", "feature_types",
}  # fmt: skip
# LightGBM's main names, and the aliases that it knows for each.
LIGHTGBM_ALIASES = {
    "objective": "app loss application objective_type",
    "boosting": "boost boosting_type",
    "num_iterations": "n_iter nrounds max_iter num_tree num_round num_trees num_rounds "
    "num_iteration num_boost_round n_estimators",
    "learning_rate": "eta shrinkage_rate",
    "num_leaves": "max_leaf num_leaf max_leaves max_leaf_nodes",
    "lambda_l1": "reg_alpha l1_regularization",
    "lambda_l2": "lambda reg_lambda l2_regularization",
    "min_gain_to_split": "min_split_gain",
    "min_sum_hessian_in_leaf": "min_hessian min_sum_hessian min_child_weight "
    "min_sum_hessian_per_leaf",
    "min_data_in_leaf": "min_data min_samples_leaf min_child_samples min_data_per_leaf",
    "max_delta_step": "max_leaf_output max_tree_output",
    "max_bin": "max_bins",
    "bagging_fraction": "bagging sub_row subsample",
    "bagging_freq": "subsample_freq",
    "feature_fraction": "sub_feature colsample_bytree",
    "feature_fraction_bynode": "colsample_bynode sub_feature_bynode",
    "categorical_feature": "cat_column cat_feature categorical_column categorical_features",
    "ignore_column": "blacklist ignore_feature",
    "monotone_constraints": "mc monotonic_cst monotone_constraint",
    "is_unbalance": "unbalance unbalanced_sets",
    "num_class": "num_classes",
    "metric": "metrics metric_types",
    "early_stopping_round": "early_stopping n_iter_no_change early_stopping_rounds",
    "num_threads": "n_jobs nthread nthreads num_thread",
    "seed": "random_seed random_state",
}
# These have no equal here, but at these values they ask for what we do anyway.
USUAL_VALUES = {
    "boosting_type": ("Plain",), "boosting": ("gbdt",), "booster": ("gbtree",),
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
    ("xgboost", "lambdarank"): {"ndcg_at": 32},
    **{
        ("catboost", loss): {"center_bias": False}
        for loss in ("log_loss", "huber", "poisson", "tweedie")
    },
}
# The options in a CatBoost loss, as in "Quantile:alpha=0.1".
LOSS_OPTIONS = {
    "alpha": "quantile",
    "delta": "huber_delta",
    "variance_power": "tweedie_power",
}


def translate_params(params: Mapping[str, Any], library: str) -> dict[str, Any]:
    """Return the arguments with which our trees do as another library's would.

    The library's own defaults are filled in. One warning names the settings that have no equal
    here, and only tune the fit.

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

    Raises
    ------
    ValueError
        If the objective, class weights, constraints or the reading of columns have no equal here.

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
    spellings = _resolve_aliases(given, library)
    given = {name: given[spelling] for name, spelling in spellings.items()}
    ours: dict[str, Any] = {}
    lost = []
    for name, value in given.items():
        targets = [row.ours for row in PARAMETERS if name in getattr(row, library).split()]
        is_kept = bool(targets) or name in HARMLESS or value in USUAL_VALUES.get(name, ())
        try:
            for target in targets:
                found = _translate(target, name, value, library)
                if "class_weight" in found.keys() & ours.keys():
                    raise ValueError("The peer would multiply two sets of weights.")
                ours |= found
        except (KeyError, SyntaxError, TypeError, ValueError):
            is_kept = False
        if not is_kept:
            lost.append(f"{spellings[name]}={value!r}")
            if ESSENTIAL & {name, *targets}:
                raise ValueError(
                    f"The {library} parameter {lost[-1]} has no equal here, and a model without "
                    "it would mean something else. Remove it, and set ours yourself."
                )
    if lost:
        warn(
            f"These {library} parameters have no equal here, and are left out: {', '.join(lost)}."
        )
    return _complete(ours, given, library)


def _resolve_aliases(given: dict[str, Any], library: str) -> dict[str, str]:
    """Return the names that count, each with its given spelling; a later one beats an earlier."""
    if library != "lightgbm":
        return {name: name for name in sorted(given)}  # XGBoost applies them in this order.
    spellings = {name: name for name in given}
    for main, aliases in LIGHTGBM_ALIASES.items():
        if found := [spellings.pop(n) for n in (main, *aliases.split()) if n in spellings]:
            spellings[main] = found[0]
    return spellings


def _translate(ours: str, name: str, value: Any, library: str) -> dict[str, Any]:
    """Return our arguments for one of theirs; raise if its value has no equal."""
    if ours == "loss":
        return _translate_loss(value, library)
    if ours == "n_iter_no_change":
        return {ours: value, "early_stopping": True} if value > 0 else {}
    if ours == "class_weight":
        value = _translate_weights(name, value)
        return {} if value is None else {ours: value}
    if ours == "n_jobs":
        value = value if abs(value) else None
    elif ours in ("max_depth", "max_leaf_nodes", "max_delta_step", "min_samples_leaf"):
        value = value if value > 0 else None
    elif ours == "scoring":
        names = value if is_list(value) else str(value).split(",")
        if library == "xgboost":  # Its last metric decides when to stop, and our first.
            names = names[::-1]
        scorers = [*dict.fromkeys(METRICS[library][n.partition("@")[0]] for n in names)]
        value = scorers[0] if len(scorers) == 1 else scorers
    elif ours == "grow_policy":
        value = POLICIES[value.lower()]
    elif ours == "multiclass_strategy":
        value = STRATEGIES[value]
    elif ours == "max_bins":
        value += library == "catboost"  # It counts the borders between bins.
    elif name == "missing":
        value = {0: True}[value] if value == value else False
    elif ours == "categorical_features" and isinstance(value, str):
        value = "from_dtype" if value in ("auto", "") else _read_columns(value)
    elif ours == "monotonic_cst":
        value = _translate_directions(value, library)
    elif ours == "interaction_cst" and isinstance(value, str):
        groups = ast.literal_eval(f"[{value}]" if library == "lightgbm" else value)
        value = list(groups[0] if groups and any(map(is_list, groups[0])) else groups)
    return {ours: value}


def _read_columns(text: str) -> list[Any]:
    """Read LightGBM's "0,2" or "name:a,b"."""
    items = text.removeprefix("name:").split(",")
    return items if text.startswith("name:") else list(map(int, items))


def _translate_directions(value: Any, library: str) -> Any:
    if isinstance(value, str) and ":" in value:
        value = dict(item.split(":") for item in value.split(","))
    elif isinstance(value, str):
        value = [int(item) for item in value.strip("()[] ").split(",") if item.strip()]
    if library != "catboost":
        return value
    # CatBoost stores positions as text, and a list may stop before the last column.
    pairs = value.items() if isinstance(value, Mapping) else enumerate(value)
    return {int(k) if str(k).isdigit() else k: int(direction) for k, direction in pairs}


def _translate_loss(objective: Any, library: str) -> dict[str, Any]:
    if library != "catboost":
        return {"loss": OBJECTIVES[library][objective]}
    name, _, options = str(objective).partition(":")
    ours = {"loss": OBJECTIVES[library][name]}
    for option in filter(None, options.split(";")):
        key, _, text = option.partition("=")
        ours[LOSS_OPTIONS[key]] = ast.literal_eval(text)
    return ours


def _translate_weights(name: str, value: Any) -> Any:
    if name == "scale_pos_weight":
        return None if value == 1 else [1, value]
    if name in ("is_unbalance", "auto_class_weights"):
        return {True: "balanced", False: None, "Balanced": "balanced", "None": None}[value]
    return list(value) if isinstance(value, list | tuple | np.ndarray) else value


def _complete(ours: dict[str, Any], given: dict[str, Any], library: str) -> dict[str, Any]:
    """Fill in the defaults, and drop what the peer ignores beside its other settings."""
    if library == "lightgbm" and "ndcg_at" in ours:
        ours.setdefault("loss", "lambdarank")  # A ranker's objective is None by default.
    objective = str(given.get("objective", given.get("loss_function")))
    is_softmax = objective.lower().startswith(("multiclass", "softmax", "multi:"))
    loss, strategy = ours.get("loss", ""), ours.pop("multiclass_strategy", "tree_per_class")
    if library == "catboost" and objective.startswith("Multi"):
        is_penalised = ours.get("l2_regularization") != 0
        strategy = "full_hessian" if is_penalised else "diagonal_hessian"
    # The peers weigh only a second class by these.
    weighs_second = given.get("scale_pos_weight", 1) != 1 or given.get("is_unbalance")
    if weighs_second and (is_softmax or loss not in ("", "log_loss")):
        ours.pop("class_weight", None)
    ours = {name: v for name, v in ours.items() if OF_LOSS.get(name, loss) == loss}
    result = DEFAULTS[library] | SHARED_DEFAULTS
    result |= LOSS_DEFAULTS.get((library, loss), {}) | ours
    if loss == "log_loss":
        result["multiclass_strategy"] = strategy
    is_centred = result.get("center_bias", True)
    if library == "lightgbm" and weighs_second and "class_weight" in result and is_centred:
        result["center_bias"] = "unweighted"  # These weights act only on its gradients.
    if library == "lightgbm" and not given.get("bagging_freq"):
        result["subsample"] = 1.0
    if library == "lightgbm" and loss == "huber" and result["max_delta_step"] is None:
        # Its Hessian is 1, so no step exceeds the greatest gradient.
        result["max_delta_step"] = result["huber_delta"]
    _allow_for_hessians(result, _hessian_factor(given, loss, library, is_softmax))
    if library == "catboost" and result["grow_policy"] == "leafwise":
        result["max_leaf_nodes"] = result["max_leaf_nodes"] or 31
    if result["grow_policy"] == "oblivious":
        result.pop("min_samples_leaf", None)
        result["max_leaf_nodes"] = None
    return result


def _hessian_factor(
    given: dict[str, Any], loss: str, library: str, is_softmax: bool
) -> float:
    """Return the factor by which the peer multiplies the true Hessian, to shorten its steps."""
    if library == "catboost":
        return 1.0
    if loss == "poisson":
        name = "max_delta_step" if library == "xgboost" else "poisson_max_delta_step"
        return math.exp(given.get(name, 0.7))
    if is_softmax and library == "xgboost":
        return 2.0
    n_classes = given.get("num_class", 1) if is_softmax else 1
    return n_classes / (n_classes - 1) if n_classes > 1 else 1.0


def _allow_for_hessians(result: dict[str, Any], factor: float) -> None:
    """Change the settings so that true Hessians give the trees of ones ``factor`` times as large.

    The peer's step G / (factor·H + λ) is 1 / factor of ours with the penalty λ / factor.
    """
    if factor == 1:
        return
    for name in ("learning_rate", "l2_regularization", "min_node_weight"):
        result[name] /= factor
    for name in ("tree_complexity", "max_delta_step"):
        if result.get(name):
            result[name] *= factor
