"""A LightGBM model as one of our estimators."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._tables.columns import Level
from sklearn_ftrl._trees.base import BaseGBDT
from sklearn_ftrl._trees.classifier import GBDTClassifier
from sklearn_ftrl._trees.ranker import GBDTRanker
from sklearn_ftrl._trees.regressor import GBDTRegressor
from sklearn_ftrl.convert._foreign import (
    ForeignModel,
    Refusal,
    Sample,
    as_log_odds,
    by_code,
    own_codes,
    read_source,
    reporting_damage,
)
from sklearn_ftrl.convert._lightgbm_files import Description, read_description
from sklearn_ftrl.convert._objectives import OBJECTIVES

# These predict their raw score, as our loss of the same purpose does.
LIKE = {
    "fair": "huber",
    "mape": "regression_l1",
    "cross_entropy": "binary",
    "rank_xendcg": "lambdarank",
}


def from_lightgbm(model: Any, X: Any = None) -> Any:
    """Return our fitted estimator that predicts as a LightGBM model does, at its best iteration.

    Parameters
    ----------
    model : LightGBM estimator, Booster or path
        A file is the text of ``save_model`` or the JSON of ``dump_model``, and needs no LightGBM.
        It holds no class labels, so its classes are 0, 1 and so on.
    X : pandas frame, default=None
        Any rows with the columns and dtypes of training. It is needed only if the model does not
        show which columns were categories; an error then says so.

    Returns
    -------
    estimator : GBDTClassifier, GBDTRegressor or GBDTRanker

    Raises
    ------
    ValueError
        If the file is damaged, or the model has something that ours cannot hold.
    """
    if hasattr(model, "get_params"):
        check_is_fitted(model)
    booster, sample = getattr(model, "booster_", model), Sample.of(X)
    is_live = hasattr(booster, "model_to_string")
    content = booster.model_to_string().encode() if is_live else read_source(model)
    with reporting_damage("LightGBM"):
        foreign = _interpret(read_description(content), sample)
        foreign.classes = getattr(model, "classes_", None)
        estimator = foreign.to_estimator()
    if sample is None and any("_" in name for name in foreign.names or ()):
        estimator._underscores_spaces = True
    return estimator


def _interpret(found: Description, sample: Sample | None) -> ForeignModel:
    estimator, factor = _choose_estimator(found.objective)
    if found.missing_types >= {"Zero", "NaN"}:
        raise Refusal(
            "Only some of the model's splits have zero_as_missing; ours is for all."
        )
    require(0 < found.trees_per_round <= len(found.trees), "it has no whole round of trees")
    if found.is_averaged:
        factor *= found.trees_per_round / len(found.trees)
    trees = [
        [node._replace(value=tuple(factor * v for v in node.value)) for node in nodes]
        for nodes in found.trees
    ]
    bias, n_columns = np.zeros(found.trees_per_round), len(found.names)
    if len(bias) == 2:
        trees, bias = as_log_odds(trees, bias)
    require(len(found.ranges) == n_columns, "its columns are miscounted")
    # An array's columns, and a frame's that are numbered, have no names here.
    is_named = not all(
        name.isdigit() or name == f"Column_{column}"
        for column, name in enumerate(found.names)
    )
    names = sample.names_for(n_columns) if sample else found.names if is_named else None
    levels = {column: own_codes(trees, column) for column in found.categorical}
    return ForeignModel(
        estimator, trees, bias, n_columns, names, levels | _pandas_levels(found, sample),
        zero_as_missing="Zero" in found.missing_types, learning_rate=found.learning_rate,
    )  # fmt: skip


def _choose_estimator(objective: str) -> tuple[BaseGBDT, float]:
    """Return an unfitted estimator, and what turns LightGBM's raw scores into its."""
    name, *options = objective.split()
    loss = OBJECTIVES["lightgbm"].get(LIKE.get(name, name))
    if loss is None or "sqrt" in options:
        raise Refusal(
            f"The objective {objective!r} has no equal here, so the model cannot be imported."
        )
    if loss == "log_loss":
        slopes = [
            float(o.removeprefix("sigmoid:")) for o in options if o.startswith("sigmoid:")
        ]
        return GBDTClassifier(), slopes[0] if slopes else 1.0
    return GBDTRanker() if loss == "lambdarank" else GBDTRegressor(loss=loss), 1.0


def _pandas_levels(
    found: Description, sample: Sample | None
) -> dict[int, dict[int, Level]]:
    """LightGBM stores the levels of a frame's category columns in order, but not which they are."""
    lists = found.pandas_categories
    if not lists:
        return {}
    if sample is not None:
        if len(sample.levels) != len(lists):
            raise Refusal(
                f"X has {len(sample.levels)} category columns, but training had {len(lists)}."
            )
        return dict(zip(sample.levels, map(by_code, lists), strict=True))
    matches = _match_columns(found)
    if len(matches) != 1:
        raise Refusal(
            "The model does not show which columns were categories, as when some are ordered. "
            "Pass X, a few rows of the training frame."
        )
    # A constant column is never read, and may hold anything.
    constant: Any = {
        column: {} for column, known in enumerate(found.ranges) if known is None
    }
    return dict(constant) | {
        column: by_code(lists[index]) for column, index in matches.pop()
    }


def _match_columns(found: Description) -> set[tuple[tuple[int, int], ...]]:
    """Return up to two of the best ways to pair lists of levels with the columns, in order."""
    lists = found.pandas_categories
    # For each number of lists placed: the best score, and the (column, list) pairs that reach it.
    best: dict[int, tuple[int, set[Any]]] = {0: (0, {()})}
    for column, known in enumerate(found.ranges):
        for index, (score, ways) in sorted(best.items(), reverse=True):
            if index == len(lists):
                continue
            if known is not None:
                (low, high), last = known, len(lists[index]) - 1
                is_set = column in found.categorical
                if not (-is_set <= low and high <= last and low % 1 == high % 1 == 0):
                    continue
                score += 4 if is_set else 1 + (high == last)
                ways = {(*way, (column, index)) for way in ways}
            other_score, others = best.get(index + 1, (-1, set()))
            if score >= other_score:
                best[index + 1] = (
                    score,
                    set(list(ways | others if score == other_score else ways)[:2]),
                )
    return best.get(len(lists), (0, set()))[1]
