"""Boosted trees as the dictionary that ``shap.TreeExplainer`` reads."""

from typing import Any

import numpy as np

from sklearn_ftrl._features.naming import Namer
from sklearn_ftrl._targets.classes import Classes
from sklearn_ftrl._targets.links import LOGIT
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._trees.estimator import BaseGBDT
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl.export._exported import Exported
from sklearn_ftrl.export._float32 import (
    FLOAT32_BITS,
    are_too_close,
    inexact_thresholds,
    refuse_rounding,
)

# shap divides by a node's weight, so a node that no row reached gets this share of its
# parent's weight: too small to change any sum.
EMPTY_SHARE = 2.0**-60


def to_shap(model: Any) -> dict[str, Any]:
    """Describe boosted trees for ``shap.TreeExplainer``. This does not import shap.

    Parameters
    ----------
    model : GBDTClassifier or GBDTRegressor
        Its trees must split on numeric columns alone: not on categories, text, calendar
        parts or crosses. A model that shap cannot explain exactly is refused.

    Returns
    -------
    description : dict
        Its output is the raw prediction: a logit, or the logarithm of the mean under a log link.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_ftrl import GBDTRegressor
    >>> from sklearn_ftrl.export import to_shap
    >>> model = GBDTRegressor(n_estimators=5).fit(*load_diabetes(return_X_y=True))
    >>> len(to_shap(model)["trees"])
    5
    """
    if not isinstance(model, BaseGBDT):
        raise TypeError(
            f"to_shap takes a GBDTClassifier or GBDTRegressor, got {type(model).__name__}."
        )
    exported = Exported.of(model)
    forest, target = exported.model.forest, exported.target
    _refuse_differences(exported)
    forest.require_statistics()
    description = {
        "trees": [_describe_tree(forest, index) for index in range(forest.n_trees)],
        "base_offset": forest.bias.copy() if len(forest.bias) > 1 else forest.bias.item(),
        "tree_output": "raw_value",
        "input_dtype": np.float64,
        "internal_dtype": np.float64,
    }
    if len(forest.bias) > 1:  # shap would compare all the outputs with one target.
        return description
    if isinstance(target, Classes):
        return description | {"tree_output": "log_odds", "objective": "binary_crossentropy"}
    # The parameter may have been set to another loss since the fit.
    if isinstance(target, Reals) and target.link is model._blank_target().link is not LOGIT:
        loss = model.get_params()["loss"]
        description["objective"] = loss if isinstance(loss, str) else None
    return description


def _refuse_differences(exported: Exported) -> None:
    """Raise if shap would compute other scores than the model does."""
    _, features, target, model = exported
    forest, columns, encoder = model.forest, features.columns, features.encoder
    is_split, remedy = forest.left > 0, "Use the model's shap_values"
    if columns.offset_columns:
        raise ValueError(f"shap has no place for an offset_column. {remedy}.")
    if forest.lines:
        raise ValueError(
            f"shap has no linear leaves. {remedy}, or fit with linear_features=None."
        )
    if encoder and (
        places := np.flatnonzero(encoder.is_categorical[: columns.count]).tolist()
    ):
        labels = list(map(columns.name, places)) if columns.names else places
        raise ValueError(
            f"shap cannot read the categorical columns {labels}. {remedy}, which explains them."
        )
    if encoder and (last := forest.feature[is_split].max(initial=0)) >= columns.count:
        block, index = encoder.locate(int(last))
        raise ValueError(
            "shap cannot derive the features that these trees use, such as "
            f"{block.feature_name(index, Namer(features))!r}. {remedy}, or fit with "
            "date_features=None, numeric_crosses=False and n_models=1."
        )
    is_zero_misled = (forest.threshold >= 0) != forest.missing_left.astype(bool)
    if forest.zero_as_missing and is_zero_misled[is_split].any():
        raise ValueError(
            f"shap cannot take zeros as missing. {remedy}, or replace the zeros by NaN and "
            "fit with zero_as_missing=False."
        )
    if isinstance(target, Reals) and len(target.quantiles) > 1:
        raise ValueError(
            f"shap cannot sort a row's quantiles, as predict does. {remedy}, or fit a model "
            "for each quantile."
        )
    thresholds = inexact_thresholds(exported, FLOAT32_BITS)
    at_risk = [column for column, values in thresholds.items() if are_too_close(values)]
    advice = f"Against background rows shap compares in float32. {remedy}."
    refuse_rounding(at_risk, columns.names, advice)


def _describe_tree(forest: Forest, index: int) -> dict[str, np.ndarray]:
    tree = forest.tree(index)
    is_split, weights = tree.left > 0, tree.weight.copy()
    left, right = np.where(is_split, tree.left, -1), np.where(is_split, tree.left + 1, -1)
    values = np.zeros((len(left), len(forest.bias)))
    first_output = index % forest.trees_per_round
    values[:, first_output : first_output + tree.value.shape[1]] = tree.value
    for node in () if weights.all() else np.flatnonzero(is_split):
        children = weights[left[node] : right[node] + 1]
        children[children == 0] = weights[node] * (EMPTY_SHARE if children.any() else 0.5)
    return {
        "children_left": left,
        "children_right": right,
        "children_default": np.where(tree.missing_left, left, right),
        "features": tree.feature.copy(),
        "thresholds": tree.threshold.copy(),
        "values": values,
        "node_sample_weight": weights,
    }
