"""An XGBoost model as one of our estimators."""

import json
import warnings
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._base.parameters import check_flag
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._tables.columns import Level
from sklearn_ftrl._trees.base import BaseGBDT
from sklearn_ftrl._trees.classifier import GBDTClassifier
from sklearn_ftrl._trees.ranker import GBDTRanker
from sklearn_ftrl._trees.regressor import LOG_LINK_LOSSES, GBDTRegressor
from sklearn_ftrl.convert._foreign import (
    ForeignModel,
    Node,
    Refusal,
    Sample,
    as_log_odds,
    by_code,
    own_codes,
    read_source,
    reporting_damage,
)
from sklearn_ftrl.convert._objectives import OBJECTIVES

# These predict their raw score, as our loss of the same purpose does.
LIKE = {"reg:squaredlogerror": "reg:squarederror", "rank:map": "rank:ndcg"}


def from_xgboost(
    model: Any,
    X: Any = None,
    *,
    zero_as_missing: bool = False,
    use_best_iteration: bool = True,
) -> Any:
    """Return our fitted estimator that predicts as an XGBoost model does.

    As in XGBoost, and unlike in our own models, an absent entry of a sparse matrix is missing.

    Parameters
    ----------
    model : XGBoost estimator, Booster or path
        A file is the JSON of ``save_model``, and needs no XGBoost.
    X : pandas frame, default=None
        Any rows with the columns and dtypes of training. It supplies the category columns' levels
        if the model lacks them, as before XGBoost 3.1.
    zero_as_missing : bool, default=False
        Whether the model was given ``missing=0``, which only an estimator remembers.
    use_best_iteration : bool, default=True
        After early stopping, leave out the later rounds, as XGBoost's estimators do.

    Returns
    -------
    estimator : GBDTClassifier, GBDTRegressor or GBDTRanker

    Raises
    ------
    ValueError
        If the file is damaged, or the model has something that ours cannot hold.
    """
    zero_as_missing, sample = check_flag("zero_as_missing", zero_as_missing), Sample.of(X)
    check_flag("use_best_iteration", use_best_iteration)
    if hasattr(model, "get_booster"):
        check_is_fitted(model)
        if not (model.missing is None or model.missing == 0 or np.isnan(model.missing)):
            raise Refusal(
                f"The model takes {model.missing} for missing, and ours only NaN or 0. Import its "
                "get_booster(), and replace that value by NaN."
            )
        zero_as_missing, model = zero_as_missing or model.missing == 0, model.get_booster()
    content = (
        bytes(model.save_raw("json")) if hasattr(model, "save_raw") else read_source(model)
    )
    if content.startswith((b"{L", b"binf")):
        raise Refusal(
            "This is one of XGBoost's binary files. Save it under a name that ends in .json."
        )
    with reporting_damage("XGBoost"):
        foreign = _interpret(json.loads(content)["learner"], sample, use_best_iteration)
        foreign.zero_as_missing = zero_as_missing
        return foreign.to_estimator()


def _interpret(
    learner: dict[str, Any], sample: Sample | None, use_best: bool
) -> ForeignModel:
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] == "gblinear":
        raise Refusal("The model is a gblinear, which has no trees.")
    model = booster.get("gbtree", booster)["model"]
    n_targets, n_columns = int(shape.get("num_target", 1)), int(shape["num_feature"])
    n_outputs = max(int(shape["num_class"]), n_targets)
    estimator = _choose_estimator(learner["objective"], n_targets)
    weights = booster.get("weight_drop") or [1.0] * len(model["trees"])
    trees = [_read_tree(*pair) for pair in zip(model["trees"], weights, strict=True)]
    require(
        len(trees) == int(model["gbtree_model_param"]["num_trees"]) > 0,
        "some trees are missing",
    )
    width = max(len(node.value) for node in trees[0])
    require(0 < n_outputs <= len(trees) * width, "it has no whole round of trees")

    # With several trees for each output in a round, XGBoost lists those of one output together.
    by_output: list[list[Any]] = [[] for _ in range(n_outputs // width)]
    for tree, output in zip(trees, model["tree_info"], strict=True):
        by_output[output].append(tree)
    rounds = list(zip(*by_output, strict=True))
    if use_best and (best := learner["attributes"].get("best_iteration")) is not None:
        rounds = rounds[
            : (int(best) + 1) * int(model["gbtree_model_param"]["num_parallel_tree"])
        ]
    trees = [tree for one_round in rounds for tree in one_round]

    bias = _read_bias(
        shape["base_score"], learner["objective"]["name"], estimator, n_outputs
    )
    if int(shape["num_class"]) == 2:
        trees, bias = as_log_odds(trees, bias)
    names = learner.get("feature_names") or []
    names = None if all(name.isdigit() for name in names) else names
    names = sample.names_for(n_columns) if sample else names
    levels = _read_levels(learner, model, trees, sample)
    return ForeignModel(
        estimator, trees, bias, n_columns, names, levels, absent_is_missing=True,
        is_multilabel=n_targets > 1,
    )  # fmt: skip


def _choose_estimator(objective: dict[str, Any], n_targets: int) -> BaseGBDT:
    name = objective["name"]
    loss = OBJECTIVES["xgboost"].get(LIKE.get(name, name))
    if loss is None:
        raise Refusal(
            f"The objective {name!r} has no equal here, so the model cannot be imported."
        )
    if loss == "quantile" and n_targets > 1:
        raise Refusal(
            "The model has several quantile_alpha, which may cross; ours are sorted."
        )
    if loss in ("lambdarank", "pairwise"):
        return GBDTRanker(loss=loss)
    return GBDTClassifier() if loss == "log_loss" else GBDTRegressor(loss=loss)


def _read_bias(text: str, objective: str, estimator: Any, n_outputs: int) -> np.ndarray:
    """The base score is a prediction, except for several classes."""
    scores = np.array([float(part) for part in text.strip("[]").split(",")], np.float32)
    scores = np.broadcast_to(scores.astype(np.float64), n_outputs)
    if objective == "binary:logistic":
        return logit(scores)
    return np.log(scores) if estimator.loss in LOG_LINK_LOSSES else scores


def _read_tree(tree: dict[str, Any], weight: float) -> list[Node]:
    conditions = np.array(tree["split_conditions"], np.float32)
    width = max(1, int(tree["tree_param"]["size_leaf_vector"]))
    values, places = conditions[:, None], range(len(conditions))
    if width > 1:
        values = np.array(
            tree.get("leaf_weights", tree["base_weights"]), np.float32
        ).reshape(-1, width)
        places = tree["right_children"] if "leaf_weights" in tree else places
    leaves = (values.astype(np.float64) * weight).tolist()
    spans = (tree.get(f"categories_{part}", ()) for part in ("nodes", "segments", "sizes"))
    sets = {
        node: frozenset(map(int, tree["categories"][start : start + size]))
        for node, start, size in zip(*spans, strict=True)
    }
    nodes = []
    for index, (left, right, column, threshold, default_left, gain, hessian) in enumerate(
        zip(
            tree["left_children"], tree["right_children"], tree["split_indices"],
            _to_thresholds(conditions).tolist(), tree["default_left"], tree["loss_changes"],
            tree["sum_hessian"], strict=True,
        )
    ):  # fmt: skip
        if left < 0:
            nodes.append(Node(value=tuple(leaves[places[index]]), weight=float(hessian)))
        else:
            test = int(column), threshold, bool(default_left), float(gain), sets.get(index)
            nodes.append(Node((int(left), int(right)), (), 0.0, *test, lists_right=True))
    return nodes


def _to_thresholds(conditions: np.ndarray) -> np.ndarray:
    """Return the greatest float64 that, rounded to float32, lies below each condition."""
    below = np.nextafter(conditions, np.float32(-np.inf))
    middle = below.astype(np.float64) / 2 + conditions.astype(np.float64) / 2
    return np.where(
        middle.astype(np.float32) < conditions, middle, np.nextafter(middle, -np.inf)
    )


def _read_levels(
    learner: dict[str, Any],
    model: dict[str, Any],
    trees: list[list[Node]],
    sample: Sample | None,
) -> dict[int, dict[int, Level]]:
    stored = dict(enumerate(model.get("cats", {}).get("enc", ())))
    marked = {
        column
        for column, kind in enumerate(learner.get("feature_types", ()))
        if kind == "c"
    }
    levels, unknown = {}, []
    for column in marked | {
        n.column for nodes in trees for n in nodes if n.codes is not None
    }:
        categories = _decode(stored.get(column, {}), has_sample=sample is not None)
        if categories:
            levels[column] = by_code(categories)
        elif sample is not None and column in sample.levels:
            levels[column] = sample.levels[column]
        else:
            levels[column] = own_codes(trees, column)
            unknown.append(column)
    if unknown and not stored and sample is None and learner.get("feature_names"):
        name = learner["feature_names"][unknown[0]]
        warnings.warn(
            f"The model does not hold the levels of column {name!r}, so it will take their codes. "
            "To use the levels, pass X, a few rows of the training frame.",
            stacklevel=4,
        )
    return levels


def _decode(encoding: dict[str, Any], *, has_sample: bool) -> list[Any]:
    """Return a column's categories: numbers, or strings that are stored as their bytes."""
    if "offsets" not in encoding:
        return list(encoding.get("values", ()))
    text = bytes(byte % 256 for byte in encoding["values"])
    # XGBoost counts characters where it means bytes, and so cuts any other text short.
    if text.isascii():
        return [text[start:stop].decode() for start, stop in pairwise(encoding["offsets"])]
    if not has_sample:
        raise Refusal(
            "XGBoost has not stored levels that go beyond ASCII whole. Pass X, a few rows of the "
            "training frame."
        )
    return []
