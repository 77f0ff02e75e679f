"""From the tree estimators' parameters to the checked `TreeOptions` of one fit."""

import math
from collections.abc import Mapping
from typing import Any

from sklearn_ftrl._base.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_real,
    is_auto,
)
from sklearn_ftrl._base.quantiles.tally import MAX_BINS
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._trees.boosting.options import (
    DEFAULT_OBLIVIOUS_DEPTH,
    UNLIMITED,
    TreeOptions,
)
from sklearn_ftrl._trees.boosting.units import WeightTotals
from sklearn_ftrl._trees.losses.base import Loss

MAX_OBLIVIOUS_DEPTH = 16
# With a full Hessian of k classes, each row and each cell holds about k² / 2 words.
MAX_FULL_HESSIAN_CLASSES = 100

MULTICLASS_STRATEGIES = ("tree_per_class", "diagonal_hessian", "full_hessian")


# With several models, each of these may be a list that has a value for each.
PER_MODEL = (
    "n_estimators", "learning_rate", "grow_policy", "max_leaf_nodes", "l2_regularization",
    "min_node_weight", "subsample", "sampling_method", "max_features", "max_features_per_tree",
    "random_thresholds",
)  # fmt: skip


def parameters_of_model(given: Mapping[str, Any], model: int) -> dict[str, Any]:
    """Return the parameters of one of the ``n_models``."""
    lists = {
        name: given[name] for name in PER_MODEL if isinstance(given[name], list | tuple)
    }
    for name, values in lists.items():
        if len(values) != given["n_models"]:
            raise ValueError(
                f"{name} must be one value, or a list of n_models={given['n_models']}, "
                f"got {values!r}."
            )
    return dict(given) | {name: values[model] for name, values in lists.items()}


def describe_options(options: TreeOptions) -> dict[str, Any]:
    """Return the values of the parameters that may be "auto"."""
    return {
        "learning_rate": options.learning_rate,
        "grow_policy": options.grow_policy,
        "multiclass_strategy": options.multiclass_strategy,
        "min_node_weight": options.min_node_weight,
        "random_thresholds": options.random_thresholds,
        "subsample": options.subsample,
        "sampling_method": options.sampling_method,
        "max_bins": options.max_bins,
        "max_features": options.max_features,
        "max_features_per_tree": options.max_features_per_tree,
        "max_leaf_nodes": _limit_or_none(options.max_leaves, UNLIMITED),
        "l2_regularization": options.l2,
        "max_delta_step": _limit_or_none(options.max_delta_step, math.inf),
    }


def _limit_or_none(limit: float, unlimited: float) -> float | None:
    return None if limit == unlimited else limit


def make_options(
    given: dict[str, Any], defaults: dict[str, Any], loss: Loss
) -> TreeOptions:
    """Check the parameters, with ``defaults`` in place of those left on "auto"."""
    defaults = defaults | {"max_delta_step": _limit_or_none(loss.safe_step, math.inf)}
    if "layer" in (given["boost_by"], given["refresh_bins"]):
        defaults["grow_policy"] = "depthwise"  # A leaf-wise tree has no layers.
    elif not (is_auto(given["max_leaf_nodes"]) and given["max_depth"] is None):
        # Whoever sets a size expects it to limit leaf-wise trees, and not oblivious ones.
        defaults["grow_policy"] = "leafwise"
    needs_uniform = given["boost_by"] == "layer" or given["refresh_bins"]
    if needs_uniform or not is_auto(given["subsample"]):
        defaults["sampling_method"] = "uniform"
    policy = (
        defaults["grow_policy"] if is_auto(given["grow_policy"]) else given["grow_policy"]
    )
    defaults["random_thresholds"] &= str(policy) == "mixed"
    chosen = {name: defaults.get(name, v) if is_auto(v) else v for name, v in given.items()}

    def real(name: str, if_none: Any = ..., **bounds: float) -> Any:
        if chosen[name] is None and if_none is not ...:
            return if_none
        return check_real(name, chosen[name], **bounds)

    def choice(name: str, *choices: str | None) -> Any:
        return check_choice(name, chosen[name], choices)

    # A regressor has no such parameter: its outputs share vector leaves.
    chosen.setdefault("multiclass_strategy", "diagonal_hessian")
    if loss.lines is not None:
        chosen["multiclass_strategy"] = "full_hessian"
    elif not loss.couples_outputs and chosen["multiclass_strategy"] == "full_hessian":
        # The outputs are independent, so the full Hessian is diagonal.
        chosen["multiclass_strategy"] = "diagonal_hessian"
    if str(center_bias := chosen["center_bias"]) != "unweighted":
        center_bias = check_flag("center_bias, unless 'unweighted',", center_bias)
    grow_policy = choice("grow_policy", "leafwise", "depthwise", "oblivious", "mixed")
    max_leaves, max_depth = _choose_size(given, chosen, grow_policy)
    options = TreeOptions(
        learning_rate=real("learning_rate", above=0),
        grow_policy=grow_policy,
        boost_by=choice("boost_by", "tree", "layer"),
        pruning=choice("pruning", "pre", "post"),
        multiclass_strategy=choice("multiclass_strategy", *MULTICLASS_STRATEGIES),
        max_leaves=max_leaves,
        max_depth=max_depth,
        l1=real("l1_regularization", at_least=0),
        l2=real("l2_regularization", at_least=0, at_most=1e100),
        tree_complexity=real("tree_complexity", at_least=0),
        min_node_weight=real("min_node_weight", at_least=0),
        is_node_weight_given=not is_auto(given["min_node_weight"]),
        min_samples_leaf=real("min_samples_leaf", 0.0, at_least=1),
        max_delta_step=real("max_delta_step", math.inf, above=0),
        center_bias=center_bias,
        max_bins=check_integer(
            "max_bins", chosen["max_bins"], at_least=2, at_most=MAX_BINS
        ),
        sketch_eps=real("sketch_eps", None, above=0, below=1),
        refresh_bins=choice("refresh_bins", None, "tree", "layer"),
        zero_as_missing=check_flag("zero_as_missing", chosen["zero_as_missing"]),
        subsample=real("subsample", above=0, at_most=1),
        sampling_method=choice("sampling_method", "uniform", "gradient_based"),
        max_features=real("max_features", above=0, at_most=1),
        max_features_per_tree=real("max_features_per_tree", above=0, at_most=1),
        random_thresholds=check_flag("random_thresholds", chosen["random_thresholds"]),
    )
    _refuse_conflicts(options, loss, given["loss"])
    return options


def _choose_size(
    given: dict[str, Any], chosen: dict[str, Any], grow_policy: str
) -> tuple[int, int]:
    """Return the most leaves and the greatest depth."""
    leaves, depth = chosen["max_leaf_nodes"], chosen["max_depth"]
    if depth is not None:
        depth = check_integer("max_depth, unless None for no limit,", depth, at_least=1)
    if grow_policy == "oblivious":
        if given["max_leaf_nodes"] is not None and not is_auto(given["max_leaf_nodes"]):
            raise ValueError(
                "max_leaf_nodes cannot be set with grow_policy='oblivious', whose trees are "
                "complete. Use max_depth."
            )
        depth = depth or DEFAULT_OBLIVIOUS_DEPTH
        name = "max_depth, with grow_policy='oblivious',"
        return UNLIMITED, check_integer(name, depth, at_most=MAX_OBLIVIOUS_DEPTH)
    if grow_policy == "depthwise" and depth and is_auto(given["max_leaf_nodes"]):
        leaves = None
    if leaves is not None:
        leaves = check_integer(
            "max_leaf_nodes, unless None for no limit,", leaves, at_least=2
        )
    return min(leaves or UNLIMITED, UNLIMITED), min(depth or UNLIMITED, UNLIMITED)


def _refuse_conflicts(options: TreeOptions, loss: Loss, loss_name: Any) -> None:
    if options.multiclass_strategy == "full_hessian":
        subject = "multiclass_strategy='full_hessian'"
        if options.l1 > 0:
            raise ValueError(f"{subject} needs l1_regularization=0.")
        if options.l2 == 0:
            raise ValueError(
                f"{subject} needs l2_regularization above 0, since the Hessian is singular."
            )
        if loss.lines and loss.n_outputs > MAX_FULL_HESSIAN_CLASSES:
            raise ValueError(
                f"A linear leaf holds at most {MAX_FULL_HESSIAN_CLASSES} intercepts and slopes, "
                f"but would need {loss.n_outputs}. List fewer linear_features."
            )
        if loss.n_outputs > MAX_FULL_HESSIAN_CLASSES:
            raise ValueError(
                f"{subject} takes at most {MAX_FULL_HESSIAN_CLASSES} classes, got "
                f"{loss.n_outputs}. Use 'diagonal_hessian'."
            )
    if options.grow_policy in ("leafwise", "mixed") and options.changes_by_layer:
        name = "boost_by" if options.boost_by == "layer" else "refresh_bins"
        raise ValueError(
            f"{name}='layer' needs layers: use grow_policy='depthwise' or 'oblivious', not "
            f"{options.grow_policy!r}."
        )
    if options.sampling_method != "uniform" and (
        options.boost_by == "layer" or options.refresh_bins
    ):
        raise ValueError(
            "sampling_method='gradient_based' needs boost_by='tree' and refresh_bins=None."
        )
    if options.boost_by == "layer" and not loss.has_curvature:
        raise ValueError(
            f"loss={loss_name!r} has no curvature, which boost_by='layer' needs. Use "
            "boost_by='tree' or loss='huber'."
        )


def warn_of_light_rows(options: TreeOptions, totals: WeightTotals) -> None:
    """``min_samples_leaf`` counts weight, so weights below 1 can make the trees small.

    If it forbids every split, the booster refuses it.
    """
    if not options.min_samples_leaf:
        return
    by_weight = totals.total_weight // options.min_samples_leaf
    by_rows = totals.n_rows // options.min_samples_leaf
    wanted = min(by_rows, options.max_leaves, 2 ** min(options.max_depth, 30))
    if 0 < by_weight - 1 < (wanted - 1) / 2:
        warn(
            f"min_samples_leaf={options.min_samples_leaf:g} counts weight, not rows, and the "
            f"{totals.n_rows:,} rows weigh {totals.total_weight:.3g} in all, so a tree can have "
            f"only {by_weight:.0f} of its {wanted:.0f} leaves. Divide sample_weight by "
            "its mean."
        )
