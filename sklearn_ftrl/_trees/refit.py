"""Setting the leaves of fitted trees from other rows, while their splits stay."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.parameters import is_auto
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._targets.events import Events
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._training import Fitted, Job
from sklearn_ftrl._trees.boosters import make_booster
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from sklearn_ftrl._trees.calibration import NEUTRAL_LINE, move_quantiles
from sklearn_ftrl._trees.crossing import with_crosses
from sklearn_ftrl._trees.forest.tree import Tree, replace_leaves
from sklearn_ftrl._trees.settings import TreeSettings
from sklearn_ftrl._trees.train import fit_baseline

# The leaves of the rows are looked up for as many rounds at a time as make this many.
MAX_LEAVES_AT_ONCE = 1 << 24
NO_INTERVALS = (
    "refit_leaves changed the predictions that they were calibrated for. Use fit."
)


def refit_parameters(given: dict[str, Any], earlier: Fitted) -> dict[str, Any]:
    """Return the parameters of a warm start that holds nothing out, and steps as the fit did."""
    if given["boost_by"] == "layer":
        raise ValueError(
            "refit_leaves cannot repeat the steps of boost_by='layer'. Use fit, or warm_start."
        )
    choices = earlier.history.choices
    given = given | {name: choices[name] for name in choices if is_auto(given.get(name))}
    if is_auto(given["learning_rate"]):
        given["learning_rate"] = earlier.model.learning_rate
        if math.isnan(given["learning_rate"]):
            raise ValueError(
                "The model's learning rate is unknown. Set learning_rate first."
            )
    return given | {"early_stopping": False, "warm_start": True}


def refit_leaves(settings: TreeSettings, job: Job) -> Fitted:
    """Boost again with the earlier model's trees, each of which only gets new leaves."""
    assert job.plan.earlier is not None
    _, _, earlier, history = job.plan.earlier
    job = with_crosses(settings, job)
    booster, rows = make_booster(settings, job, 0), job.rows
    X, per_round = rows.X, booster.trees_per_round  # type: ignore[attr-defined]
    # Each of several models gave its share of a step.
    rate = booster.options.learning_rate / settings.n_models
    booster.bias = booster.choose_bias()
    booster.training.shards.tell(TreeShard.set_scores, booster.bias)
    n_at_once = max(1, MAX_LEAVES_AT_ONCE // (rows.n_rows * per_round))
    for first in range(0, booster.n_rounds, n_at_once):
        part = booster.forest(first + n_at_once, first)
        part = replace(part, zero_radius=earlier.forest.zero_radius)
        leaves = part.leaves(X, count_threads(settings.n_jobs))
        for start in range(0, part.n_trees, per_round):
            trees = slice(first * per_round + start, first * per_round + start + per_round)
            of_round = leaves[:, start : start + per_round].T
            booster.trees[trees] = _refit_round(
                booster, booster.trees[trees], of_round, rate
            )
    forest = replace(booster.forest(), zero_radius=earlier.forest.zero_radius)
    model = replace(earlier, forest=forest, intervals=None)
    if isinstance(job.target, Reals):
        model = replace(model, why_no_intervals=NO_INTERVALS)
        if settings.given["loss"] == "quantile":
            given = {name: settings.given[name] for name in NEUTRAL_LINE}
            model = move_quantiles(
                model, {n: v for n, v in given.items() if not is_auto(v)}
            )
    elif isinstance(job.target, Events):
        model = replace(model, baseline=fit_baseline(settings, job, model))
    return job.fitted(model, History(history.choices))


def _refit_round(
    booster: Booster, trees: list[Tree], leaves: np.ndarray, rate: float
) -> list[Tree]:
    """Return a round's trees with new leaves, and add them to the rows' scores."""
    training, options = booster.training, booster.options
    shard, width = training.shards.only_shard(), trees[0].value.shape[1]
    assert shard is not None
    is_full = options.multiclass_strategy == "full_hessian" and width > 1
    formats = training.encode_gradients(
        booster.loss, width, is_full=is_full, may_pack=False
    )
    refitted = []
    for position, (tree, form) in enumerate(zip(trees, formats, strict=True)):
        nodes, n_nodes = shard.partitions.node_of_row, len(tree.left)
        nodes[:] = leaves[position]
        words = shard.gradients.words[position].T
        sums = np.column_stack([np.bincount(nodes, word, n_nodes) for word in words])
        gradients = sums[:, 0 : 2 * width : 2] * form.gradient_units
        hessians = sums[:, 1 : 2 * width : 2] * form.hessian_unit
        if is_full:
            pairs = sums[:, 2 * width :] * form.hessian_unit
            steps: Any = _solve(gradients, hessians + options.l2, pairs)
        elif (steps := booster.loss.leaf_steps(training, n_nodes)) is None:
            shrunk = np.sign(gradients) * np.maximum(abs(gradients) - options.l1, 0)
            steps = -shrunk / np.where(hessians > 0, hessians + options.l2, np.inf)
        values = rate * steps.clip(-options.max_delta_step, options.max_delta_step)
        # A leaf that too few of the rows reach keeps what it knew.
        totals = hessians.sum(axis=1, keepdims=True)
        values = np.where(
            (totals > 0) & (totals >= options.min_node_weight), values, tree.value
        )
        weights = tree.sum_leaves(np.bincount(nodes, shard.weights.combined, n_nodes) * 1.0)
        tree = replace_leaves(tree._replace(weight=weights), values, options.directions)
        shard.add_leaf_values(position, tree.value)
        refitted.append(tree)
    return refitted


def _solve(gradients: np.ndarray, diagonals: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return each node's Newton step under a full Hessian."""
    hessians = diagonals[:, :, None] * np.eye(gradients.shape[1])
    first, second = np.tril_indices(gradients.shape[1], -1)
    hessians[:, first, second] = hessians[:, second, first] = pairs
    return -np.linalg.solve(hessians, gradients[:, :, None])[:, :, 0]
