"""Refusing a minimum size of leaves that would leave the model a constant."""

from sklearn_ftrl._trees.boosting.options import TreeOptions
from sklearn_ftrl._trees.boosting.training_set import TrainingSet, total_weights

# Sums of weights may round to a little under a minimum that they meet.
SLACK = 1 + 1e-9


def require_room_to_split(
    options: TreeOptions, training: TrainingSet, leaf_width: int
) -> None:
    """Check the rows that the first tree grows from, once their gradients are encoded."""
    if options.min_samples_leaf:
        totals = total_weights(training.shards)
        if totals.total_weight * SLACK < 2 * options.min_samples_leaf:
            is_light = totals.n_rows >= 2 * options.min_samples_leaf
            raise ValueError(
                f"min_samples_leaf={options.min_samples_leaf:g} forbids every split: it counts "
                f"weight, and a tree's n_samples={totals.n_rows} rows weigh "
                f"{totals.total_weight:.6g} in all. "
                + ("Divide sample_weight by its mean." if is_light else "Lower it.")
            )
    # Without a centred bias, the Hessians may yet grow as the scores move.
    if options.is_node_weight_given and options.center_bias:
        hessians = training.gradient_totals()[:, 1].reshape(-1, leaf_width)
        total = hessians.sum(axis=1).max() * training.weighting.weight_unit
        # An oblivious split may have one light side.
        n_sides = 1 if options.grow_policy == "oblivious" else 2
        if total * SLACK < n_sides * options.min_node_weight:
            raise ValueError(
                f"min_node_weight={options.min_node_weight:g} forbids every split: the Hessians of "
                f"a tree's rows add up to {total:.3g}. Lower it, or set it to 'auto'."
            )
