"""What other libraries call our parameters, and the errors that point from their names to ours.

`convert.translate_params` and the table in doc/parameters.md come from the same list.
"""

import inspect
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


class Spellings(NamedTuple):
    """Each library's names are joined by spaces; that of its scikit-learn wrapper comes first."""

    ours: str
    lightgbm: str = ""
    xgboost: str = ""
    catboost: str = ""


PARAMETERS = [
    Spellings("loss", "objective application", "objective", "loss_function objective"),
    Spellings(
        "n_estimators",
        "n_estimators num_iterations num_boost_round num_round num_trees",
        "n_estimators num_boost_round",
        "iterations n_estimators num_boost_round num_trees",
    ),
    Spellings(
        "learning_rate",
        "learning_rate eta shrinkage_rate",
        "learning_rate eta",
        "learning_rate eta",
    ),
    Spellings(
        "max_leaf_nodes", "num_leaves max_leaves", "max_leaves", "max_leaves num_leaves"
    ),
    Spellings("max_depth", "max_depth", "max_depth", "depth max_depth"),
    Spellings("grow_policy", "", "grow_policy", "grow_policy"),
    Spellings("multiclass_strategy", "", "multi_strategy"),
    Spellings("l1_regularization", "reg_alpha lambda_l1", "reg_alpha alpha"),
    Spellings(
        "l2_regularization",
        "reg_lambda lambda_l2 lambda",
        "reg_lambda lambda",
        "l2_leaf_reg reg_lambda",
    ),
    Spellings(
        "tree_complexity", "min_split_gain min_gain_to_split", "gamma min_split_loss"
    ),
    Spellings(
        "min_node_weight",
        "min_child_weight min_sum_hessian_in_leaf min_sum_hessian",
        "min_child_weight",
    ),
    Spellings(
        "min_samples_leaf",
        "min_child_samples min_data_in_leaf min_data",
        "",
        "min_data_in_leaf min_child_samples",
    ),
    Spellings("max_delta_step", "max_delta_step", "max_delta_step"),
    Spellings("center_bias", "boost_from_average", "", "boost_from_average"),
    Spellings("max_bins", "max_bin", "max_bin", "border_count max_bin"),
    Spellings("zero_as_missing", "zero_as_missing", "missing"),
    Spellings("subsample", "subsample bagging_fraction", "subsample", "subsample"),
    Spellings(
        "max_features",
        "feature_fraction_bynode colsample_bynode",
        "colsample_bynode",
        "rsm colsample_bylevel",
    ),
    Spellings(
        "max_features_per_tree", "colsample_bytree feature_fraction", "colsample_bytree"
    ),
    Spellings("categorical_features", "categorical_feature", "", "cat_features"),
    Spellings("text_features", "", "", "text_features"),
    Spellings(
        "monotonic_cst",
        "monotone_constraints",
        "monotone_constraints",
        "monotone_constraints",
    ),
    Spellings("interaction_cst", "interaction_constraints", "interaction_constraints"),
    Spellings(
        "class_weight",
        "class_weight scale_pos_weight is_unbalance",
        "scale_pos_weight",
        "class_weights scale_pos_weight auto_class_weights",
    ),
    Spellings("quantile", "alpha", "quantile_alpha"),
    Spellings("huber_delta", "alpha", "huber_slope"),
    Spellings("tweedie_power", "tweedie_variance_power", "tweedie_variance_power"),
    Spellings("ndcg_at", "lambdarank_truncation_level", "lambdarank_num_pair_per_sample"),
    Spellings("scoring", "metric eval_metric", "eval_metric", "eval_metric"),
    Spellings(
        "n_iter_no_change",
        "early_stopping_rounds early_stopping_round",
        "early_stopping_rounds",
        "early_stopping_rounds od_wait",
    ),
    Spellings("n_jobs", "n_jobs num_threads nthread", "n_jobs nthread", "thread_count"),
    Spellings(
        "random_state", "random_state seed", "random_state seed", "random_seed random_state"
    ),
]
# Arguments of `fit`.
FIT_ARGUMENTS = [
    Spellings("X_val and y_val", "eval_set eval_X eval_y", "eval_set", "eval_set"),
    Spellings("sample_weight_val", "eval_sample_weight", "sample_weight_eval_set"),
    Spellings("offset", "init_score", "base_margin", "baseline"),
    Spellings("offset_val", "eval_init_score", "base_margin_eval_set"),
    Spellings("groups", "group", "qid group", "group_id"),
    Spellings("groups_val", "eval_group", "eval_qid eval_group"),
    Spellings("warm_start", "init_model", "xgb_model", "init_model"),
]
ADVICE = {
    "enable_categorical": "Category columns need no switch here.",
    "callbacks": "Pass scikit-learn's callbacks to set_callbacks, or set early_stopping=True.",
    "verbosity": "Use verbose.",
    **dict.fromkeys(
        (
            "monotonic_cst",
            "interaction_cst",
            "monotone_constraints",
            "interaction_constraints",
        ),
        "Only trees keep constraints. Use GBDTClassifier or GBDTRegressor.",
    ),
}


def advise(given: Iterable[str], estimator: Any) -> str:
    """Return a sentence for each name that another library uses, or "" if there is none."""
    parameters = inspect.signature(type(estimator)).parameters
    sentences = []
    for name in given:
        rows = [r for r in PARAMETERS + FIT_ARGUMENTS if name in " ".join(r).split()]
        found = [
            f"the constructor's {row.ours}"
            if row.ours in parameters
            else f"fit's {row.ours}"
            for row in rows
            if row.ours in parameters or row in FIT_ARGUMENTS
        ]
        if found:
            sentences.append(f"For {name}, use {' or '.join(found)}.")
        elif name in ADVICE:
            sentences.append(ADVICE[name])
    return " ".join(sentences)


def refuse_peer_names(
    given: Iterable[str],
    known: Collection[str],
    estimator: Any,
    error: type[Exception],
    head: str,
) -> None:
    """Raise if some unknown names are a peer's. ``head`` is the usual message, given the name."""
    unknown = [name for name in given if name not in known]
    if unknown and (advice := advise(unknown, estimator)):
        raise error(f"{head.format(unknown[0])} {advice}")


def with_peer_advice(method: Method) -> Method:
    """Name our spelling when a method is given a peer's. Its signature stays as it is."""
    known = frozenset(inspect.signature(method).parameters)

    @wraps(method)
    def checked(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not known.issuperset(kwargs):
            name = f"{type(self).__name__}.{method.__name__}()"
            head = name + " got an unexpected keyword argument {!r}."
            refuse_peer_names(kwargs, known, self, TypeError, head)
        return method(self, *args, **kwargs)

    return cast(Method, checked)
