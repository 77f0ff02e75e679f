"""A LightGBM model as one of our estimators."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._base.persistence import reporting_damage, require
from sklearn_ftrl._features.peer_input import PeerInput
from sklearn_ftrl._trees.forest.lines import Lines
from sklearn_ftrl.convert import _foreign as foreign
from sklearn_ftrl.convert._foreign import Refusal, by_code, refuse_unknown
from sklearn_ftrl.convert._groupings import Levels
from sklearn_ftrl.convert._lightgbm_files import ZERO, Description, read_description
from sklearn_ftrl.convert._linear_trees import with_vector_leaves
from sklearn_ftrl.convert._objectives import OBJECTIVES

# These predict their raw score, as our loss of the same purpose does.
LIKE = {"fair": "huber", "mape": "regression_l1", "rank_xendcg": "lambdarank"}


def from_lightgbm(model: Any, X: Any = None) -> Any:
    """Return our fitted estimator that predicts as a LightGBM model does, at its best iteration.

    Parameters
    ----------
    model : LightGBM estimator, Booster or path
        A file is the text of ``save_model`` or the JSON of ``dump_model``, and needs no LightGBM.
        It holds no class labels, so its classes are 0, 1 and so on.
    X : pandas frame, default=None
        Any rows with the columns and dtypes of training. LightGBM does not store which columns
        were pandas categories, so X is needed unless only one choice fits; an error says so.

    Returns
    -------
    estimator : GBDTClassifier, GBDTRegressor or GBDTRanker

    Raises
    ------
    ValueError
        If the file is damaged, or the model has something that ours cannot hold.
    """
    role, classes = None, None
    if hasattr(model, "get_params"):
        check_is_fitted(model)
        if model.get_params().get("pred_early_stop"):
            raise Refusal(
                "pred_early_stop has no equal here. Import the booster_, which uses every tree."
            )
        role, classes = foreign.role_of(model), getattr(model, "classes_", None)
        model = getattr(model, "booster_", model)
    foreign.check_sample(X)
    is_live = hasattr(model, "model_to_string")
    content = model.model_to_string().encode() if is_live else foreign.read_source(model)
    with reporting_damage("This is no LightGBM model, or it"), np.errstate(all="ignore"):
        return _to_estimator(read_description(content), role, classes, X)


def _to_estimator(found: Description, role: str | None, classes: Any, X: Any) -> Any:
    loss, factor = _read_objective(found.objective)
    blank = foreign.choose_estimator(found.objective, loss, role, found.trees_per_round > 1)
    missing_types = {node.missing_type for nodes in found.trees for node in nodes}
    if missing_types >= {"Zero", "NaN"}:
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
        trees, bias = foreign.as_log_odds(trees), np.zeros(1)
    require(len(found.ranges) == n_columns, "its columns are miscounted")
    # An array's columns, and a frame's that are numbered, have no names here.
    is_unnamed = all(n.isdigit() or n == f"Column_{at}" for at, n in enumerate(found.names))
    columns = foreign.choose_columns(blank, n_columns, [] if is_unnamed else found.names, X)
    levels = dict.fromkeys(found.categorical) | _pandas_levels(found, X)
    has_underscores = X is None and any("_" in name for name in columns.names or ())
    peer_input = PeerInput(has_underscores, rounds_integers=True)
    target = foreign.choose_target(blank, len(bias), classes)
    options: dict[str, Any] = {"learning_rate": found.learning_rate}
    if linear := sorted(
        {c for nodes in trees for node in nodes for c in node.linear_columns}
    ):
        if not levels.keys().isdisjoint(linear):
            raise Refusal("A slope on the codes of a category has no equal here.")
        trees = with_vector_leaves(trees, linear, len(bias))
        bias = np.zeros(len(bias) * (1 + len(linear)))
        options["lines"] = Lines.unscaled(
            np.array(linear) - np.searchsorted(sorted(levels), linear)
        )
    if "Zero" in missing_types:
        options |= {"zero_as_missing": True, "zero_radius": ZERO}
    return foreign.build_estimator(
        blank, target, columns, levels, trees, bias, peer_input, **options
    )


def _read_objective(objective: str) -> tuple[str | None, float]:
    """Return our loss, if any, and what turns LightGBM's raw scores into ours."""
    name, *words = objective.split()
    options = dict(word.partition(":")[::2] for word in words)
    if "sqrt" in options:
        return None, 1.0
    refuse_unknown("objective option", options, ("sigmoid", "num_class"))
    loss = OBJECTIVES["lightgbm"].get(LIKE.get(name, name))
    return loss, float(options.get("sigmoid", 1))


def _pandas_levels(found: Description, X: Any) -> dict[int, Levels]:
    """LightGBM stores the levels of a frame's category columns in order, but not which they are."""
    lists = found.pandas_categories
    if not lists:
        return {}
    if X is not None:
        sample = foreign.category_levels(X)
        if len(sample) != len(lists):
            raise Refusal(
                f"X has {len(sample)} category columns, but training had {len(lists)}."
            )
        for column, levels in zip(sample, lists, strict=True):
            if not _may_hold(found, column, levels):
                raise Refusal(
                    f"Column {found.names[column]!r} of X is a category, but was none in "
                    "training. Give X the dtypes of training."
                )
        return dict(zip(sample, map(by_code, lists), strict=True))
    matches = _match_columns(found)
    if len(matches) != 1:
        raise Refusal(
            "The model does not say which columns were pandas categories, and their values do "
            "not settle it. Pass X, a few rows of the training frame."
        )
    # A constant column is never read, and may hold anything.
    constant = {c: by_code([]) for c, known in enumerate(found.ranges) if known is None}
    return constant | {column: by_code(lists[index]) for column, index in matches.pop()}


def _may_hold(found: Description, column: int, levels: list[Any]) -> bool:
    """Return whether a column's values in training could have been the codes of these levels."""
    low, high = found.ranges[column] or (0, 0)
    least = -1 if column in found.categorical else 0  # The bin of missing levels.
    return least <= low and high < max(1, len(levels)) and low % 1 == high % 1 == 0


def _match_columns(found: Description) -> set[tuple[tuple[int, int], ...]]:
    """Return up to two ways to pair the lists of levels, in order, with columns that vary."""
    lists = found.pandas_categories
    # For each number of lists placed so far, ways to do so, as (column, list) pairs.
    ways: list[set[Any]] = [{()}, *(set() for _ in lists)]
    for column, known in enumerate(found.ranges):
        for index in reversed(range(len(lists))):
            if _may_hold(found, column, lists[index]):
                pair = () if known is None else ((column, index),)
                longer = {way + pair for way in ways[index]}
                ways[index + 1] = set(list(ways[index + 1] | longer)[:2])
    return ways[-1]
