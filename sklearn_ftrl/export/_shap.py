"""Boosted trees as the dictionary that ``shap.TreeExplainer`` reads."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._trees.base import BaseGBDT
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree import Tree
from sklearn_ftrl.export._averaging import average_out
from sklearn_ftrl.export._float32 import (
    FLOAT32_BITS,
    are_too_close,
    inexact_thresholds,
    warn_of_rounding,
)

# shap divides by a node's weight, so a node that no row reached gets this share of its
# parent's weight: too small to change any sum.
EMPTY_SHARE = 2.0**-60


def to_shap(model: Any) -> dict[str, Any]:
    """Describe boosted trees for ``shap.TreeExplainer``. This does not import shap.

    Parameters
    ----------
    model : GBDTClassifier or GBDTRegressor
        Fitted without categories or text. Any calendar parts are averaged out.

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
    check_is_fitted(model)
    _refuse_categories(model)
    forest = model._forest
    if (forest.feature >= model.n_features_in_).any():
        warnings.warn(
            "shap cannot derive the calendar parts that these trees use, so this describes the "
            "model averaged over them. Use its shap_values, or fit with date_features=None.",
            stacklevel=2,
        )
    if forest.zero_as_missing:
        warnings.warn(
            "shap knows nothing of zero_as_missing=True. Replace the zeros by NaN in all the "
            "data that you give it, or use the model's shap_values.",
            stacklevel=2,
        )
    warn_of_rounding(
        [c for c, t in inexact_thresholds(model, FLOAT32_BITS).items() if are_too_close(t)],
        getattr(model, "feature_names_in_", None),
        "Against background rows shap compares in float32, and its values may not add up: "
        "give it no background rows.",
    )
    description = {
        "trees": [
            _describe_tree(forest, tree, index)
            for index in range(forest.n_trees)
            for tree in average_out(
                _with_positive_weights(forest.tree(index)), model.n_features_in_
            )
        ],
        "base_offset": forest.bias.copy() if len(forest.bias) > 1 else forest.bias.item(),
        "tree_output": "raw_value",
        "input_dtype": np.float64,
        "internal_dtype": np.float64,
    }
    if is_classifier(model) and len(forest.bias) == 1:
        description |= {"tree_output": "log_odds", "objective": "binary_crossentropy"}
    elif (
        is_regressor(model)
        and len(forest.bias) == 1
        and model._make_loss().has_log_link == getattr(model, "_has_log_link", False)
    ):
        # Not for several outputs: shap would compare them all with one target.
        loss = model.get_params()["loss"]
        description["objective"] = loss if isinstance(loss, str) else None
    return description


def _refuse_categories(model: BaseGBDT) -> None:
    if model._encoder is not None and model._encoder.is_categorical.any():
        names = model._encoder.schema.names
        positions = np.flatnonzero(model._encoder.is_categorical).tolist()
        columns = [names[position] for position in positions] if names else positions
        raise ValueError(
            f"shap cannot read the categorical columns {columns}. Use the model's "
            "shap_values, which explains them."
        )


def _describe_tree(forest: Forest, tree: Tree, index: int) -> dict[str, np.ndarray]:
    is_split = tree.left > 0
    left, right = np.where(is_split, tree.left, -1), np.where(is_split, tree.left + 1, -1)
    values = np.zeros((len(left), len(forest.bias)))
    first_output = index % forest.trees_per_round
    values[:, first_output : first_output + tree.value.shape[1]] = tree.value
    return {
        "children_left": left,
        "children_right": right,
        "children_default": np.where(tree.missing_left, left, right),
        "features": tree.feature.copy(),
        "thresholds": tree.threshold.copy(),
        "values": values,
        "node_sample_weight": tree.weight,
    }


def _with_positive_weights(tree: Tree) -> Tree:
    weights = tree.weight.copy()
    if not weights.all():
        for node in np.flatnonzero(tree.left):
            children = weights[tree.left[node] : tree.left[node] + 2]
            children[children == 0] = weights[node] * (
                EMPTY_SHARE if children.any() else 0.5
            )
    return tree._replace(weight=weights)
