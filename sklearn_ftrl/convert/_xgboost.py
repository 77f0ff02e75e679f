"""An XGBoost model as one of our estimators."""

import json
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._base.parameters import check_flag
from sklearn_ftrl._base.persistence import reporting_damage, require
from sklearn_ftrl._features.peer_input import PeerInput
from sklearn_ftrl.convert import _foreign as foreign
from sklearn_ftrl.convert._foreign import Refusal, refuse_unknown
from sklearn_ftrl.convert._groupings import Levels, Node
from sklearn_ftrl.convert._objectives import OBJECTIVES

# These predict their raw score, as our loss of the same purpose does.
LIKE = {"reg:squaredlogerror": "reg:squarederror", "rank:map": "rank:ndcg"}
MAJOR_VERSIONS = (1, 2, 3)
Json = dict[str, Any]
# The keys of each object in a file, by the key that leads to it. Any other might change the
# predictions. Those of the attributes and the objective serve only training.
KEYS = {
    "file": "learner version",
    "learner": "attributes feature_names feature_types gradient_booster learner_model_param "
    "objective",
    "learner_model_param": "base_score boost_from_average num_class num_feature num_target",
    "gradient_booster": "name gbtree model weight_drop",
    "gbtree": "name model",
    "model": "cats gbtree_model_param iteration_indptr tree_info trees weight_drop",
    "gbtree_model_param": "num_parallel_tree num_trees size_leaf_vector",
    "cats": "enc feature_segments sorted_idx",
    "enc": "offsets type utf8_bytes values",
    "trees": "base_weights categories categories_nodes categories_segments categories_sizes "
    "default_left id leaf_child_counts leaf_weights left_children loss_changes parents "
    "right_children split_conditions split_indices split_type sum_hessian tree_param",
    "tree_param": "num_deleted num_feature num_nodes size_leaf_vector",
}


def from_xgboost(
    model: Any,
    X: Any = None,
    *,
    zero_as_missing: bool = False,
    use_best_iteration: bool | None = None,
) -> Any:
    """Return our fitted estimator that predicts as an XGBoost model does.

    As in XGBoost, and unlike in our own models, an absent entry of a sparse matrix is missing,
    and an ``offset`` replaces the base score.

    Parameters
    ----------
    model : XGBoost estimator, Booster or path
        A file is the JSON of ``save_model``, and needs no XGBoost.
    X : pandas frame, default=None
        Any rows with the columns and dtypes of training. It is needed if the model lacks its
        category columns' levels, as before XGBoost 3.1; an error then says so.
    zero_as_missing : bool, default=False
        Whether the model was given ``missing=0``, which only an estimator remembers.
    use_best_iteration : bool or None, default=None
        Whether to leave out the rounds after the best one of early stopping. None does as the
        model's own ``predict``: an estimator and its file leave them out, and a Booster and its
        file do not.

    Returns
    -------
    estimator : GBDTClassifier, GBDTRegressor or GBDTRanker

    Raises
    ------
    ValueError
        If the file is damaged, or the model has something that ours cannot hold.
    """
    zero_as_missing = check_flag("zero_as_missing", zero_as_missing)
    foreign.check_sample(X)
    if use_best_iteration is not None:
        check_flag("use_best_iteration", use_best_iteration)
    role = None
    if hasattr(model, "get_booster"):
        check_is_fitted(model)
        if not (model.missing is None or model.missing == 0 or np.isnan(model.missing)):
            raise Refusal(
                f"The model takes {model.missing} for missing, and ours only NaN or 0. Import its "
                "get_booster(), and replace that value by NaN."
            )
        role = foreign.role_of(model)
        zero_as_missing, model = zero_as_missing or model.missing == 0, model.get_booster()
    is_live = hasattr(model, "save_raw")
    content = bytes(model.save_raw("json")) if is_live else foreign.read_source(model)
    if content.startswith((b"{L", b"binf")):
        raise Refusal(
            "This is one of XGBoost's binary files. Save it under a name that ends in .json."
        )
    with reporting_damage("This is no XGBoost model, or it"), np.errstate(all="ignore"):
        stored = json.loads(content)
        learner, version = stored["learner"], stored["version"]
        if version[0] not in MAJOR_VERSIONS:
            refuse_unknown("format version", [".".join(map(str, version))], ())
        if learner["gradient_booster"]["name"] == "gblinear":
            raise Refusal("The model is a gblinear, which has no trees.")
        _check_keys("file", stored)
        if not is_live and (wrapper := learner["attributes"].get("scikit_learn")):
            role = json.loads(wrapper).get("_estimator_type")
        use_best = role is not None if use_best_iteration is None else use_best_iteration
        best = learner["attributes"].get("best_iteration") if use_best else None
        return _to_estimator(learner, role, best, zero_as_missing, X)


def _check_keys(name: str, value: Any) -> None:
    for part in value if isinstance(value, list) else [value]:
        refuse_unknown("key", part, KEYS[name].split())
        for key in part.keys() & KEYS.keys():
            _check_keys(key, part[key])


def _to_estimator(
    learner: Json, role: str | None, best: str | None, zero_as_missing: bool, X: Any
) -> Any:
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    refuse_unknown("booster", [booster["name"]], ("gbtree", "dart"))
    n_targets, n_classes = int(shape.get("num_target", 1)), int(shape["num_class"])
    objective, n_outputs = learner["objective"]["name"], max(n_classes, n_targets)
    loss = OBJECTIVES["xgboost"].get(LIKE.get(objective, objective))
    blank = foreign.choose_estimator(objective, loss, role, n_classes > 1)
    if loss == "quantile" and n_targets > 1:
        raise Refusal(
            "The model has several quantile_alpha, which may cross; ours are sorted."
        )
    model = booster.get("gbtree", booster)["model"]
    # DART's weights lie beside the model in older files, and in it in newer ones.
    weights = booster.get("weight_drop") or model.get("weight_drop")
    missing_type = "Zero" if zero_as_missing else "NaN"
    pairs = zip(model["trees"], weights or [1.0] * len(model["trees"]), strict=True)
    trees = [_read_tree(tree, weight, missing_type) for tree, weight in pairs]
    trees = _by_round(model, trees, n_outputs, best)
    base = np.array(shape["base_score"].strip("[]").split(","), float).astype(np.float32)
    bias = np.full(n_outputs, base, float)
    if n_classes == 2:
        trees, bias = foreign.as_log_odds(trees), np.diff(bias)
    target = foreign.choose_target(blank, len(bias), is_multilabel=n_targets > 1)
    if not objective.startswith("multi:"):  # Elsewhere the base score is a prediction.
        bias = target.link.apply(bias)
    names = learner.get("feature_names") or []
    names = [] if all(name.isdigit() for name in names) else names
    columns = foreign.choose_columns(blank, int(shape["num_feature"]), names, X)
    levels, peer_input = _read_levels(learner, model, trees, X), PeerInput(base_score=bias)
    options: Json = {"zero_as_missing": zero_as_missing, "absent_is_missing": True}
    return foreign.build_estimator(
        blank, target, columns, levels, trees, bias, peer_input, **options
    )


def _by_round(
    model: Json, trees: list[list[Node]], n_outputs: int, best: str | None
) -> list[list[Node]]:
    """With several trees for each output in a round, XGBoost lists those of one output together."""
    sizes = model["gbtree_model_param"]
    require(len(trees) == int(sizes["num_trees"]) > 0, "some trees are missing")
    width = max(len(node.value) for node in trees[0])
    require(0 < n_outputs <= len(trees) * width, "it has no whole round of trees")
    by_output: list[list[Any]] = [[] for _ in range(n_outputs // width)]
    for tree, output in zip(trees, model["tree_info"], strict=True):
        by_output[output].append(tree)
    rounds = list(zip(*by_output, strict=True))
    if best is not None:
        rounds = rounds[: (int(best) + 1) * int(sizes["num_parallel_tree"])]
    return [tree for one_round in rounds for tree in one_round]


def _read_tree(tree: Json, weight: float, missing_type: str) -> list[Node]:
    refuse_unknown("split_type", set(tree.get("split_type", ())), (0, 1))
    conditions = np.array(tree["split_conditions"], np.float32)
    width = max(1, int(tree["tree_param"]["size_leaf_vector"]))
    values, places = conditions[:, None], range(len(conditions))
    if width > 1:
        stored = tree.get("leaf_weights", tree["base_weights"])
        values = np.array(stored, np.float32).reshape(-1, width)
        places = tree["right_children"] if "leaf_weights" in tree else places
    leaves = (values.astype(np.float64) * weight).tolist()
    spans = (tree.get(f"categories_{part}", ()) for part in ("nodes", "segments", "sizes"))
    sets = {
        node: frozenset(map(int, tree["categories"][start : start + size]))
        for node, start, size in zip(*spans, strict=True)
    }
    # Older versions store no statistics for trees with vector leaves.
    gains, hessians = (
        tree.get(key, [0] * len(conditions)) if width > 1 else tree[key]
        for key in ("loss_changes", "sum_hessian")
    )
    keys = "left_children", "right_children", "split_indices", "default_left"
    thresholds, nodes = _to_thresholds(conditions).tolist(), []
    rows = zip(*(tree[key] for key in keys), thresholds, gains, hessians, strict=True)
    for index, (left, right, column, is_left, threshold, gain, hessian) in enumerate(rows):
        if left < 0:
            nodes.append(Node(tuple(leaves[places[index]]), float(hessian)))
        else:
            split = (int(left), int(right)), int(column), float(gain), threshold
            sides = bool(is_left), missing_type, sets.get(index)
            nodes.append(Node((), 0.0, *split, *sides, lists_right=True))
    return nodes


def _to_thresholds(conditions: np.ndarray) -> np.ndarray:
    """Return the greatest float64 that, rounded to float32, lies below each condition."""
    below = np.nextafter(conditions, np.float32(-np.inf))
    middle = below.astype(np.float64) / 2 + conditions.astype(np.float64) / 2
    is_below = middle.astype(np.float32) < conditions
    return np.where(is_below, middle, np.nextafter(middle, -np.inf))


def _read_levels(
    learner: Json, model: Json, trees: list[list[Node]], X: Any
) -> dict[int, Levels | None]:
    sample = foreign.category_levels(X)
    stored = dict(enumerate(model.get("cats", {}).get("enc", ())))
    marked = {at for at, kind in enumerate(learner.get("feature_types", ())) if kind == "c"}
    marked |= {node.column for nodes in trees for node in nodes if node.codes is not None}
    levels: dict[int, Levels | None] = dict.fromkeys(marked)
    for column in marked:
        if categories := _decode(stored.get(column, {}), has_sample=X is not None):
            levels[column] = foreign.by_code(categories)
        elif column in sample:
            levels[column] = sample[column]
            if not foreign.listed_codes(trees, column) <= sample[column].keys():
                raise Refusal(
                    f"Column {column} of X has fewer categories than in training. Give X the "
                    "dtypes of training, with all their categories."
                )
        elif X is None and not stored and (names := learner.get("feature_names")):
            raise Refusal(
                f"The model does not hold the levels of column {names[column]!r}. Pass X, a "
                "few rows of the training frame."
            )
    return levels


def _decode(encoding: Json, *, has_sample: bool) -> list[Any]:
    """Return a column's categories: numbers, or strings that are stored as their bytes."""
    if "offsets" not in encoding:
        return list(encoding.get("values", ()))
    is_whole = "utf8_bytes" in encoding
    text = bytes(byte % 256 for byte in encoding["utf8_bytes" if is_whole else "values"])
    # Before 3.5, XGBoost counts characters where it means bytes, and cuts other text short.
    if is_whole or text.isascii():
        return [text[start:stop].decode() for start, stop in pairwise(encoding["offsets"])]
    if not has_sample:
        raise Refusal(
            "XGBoost has not stored levels that go beyond ASCII whole. Pass X, a few rows of the "
            "training frame."
        )
    return []
