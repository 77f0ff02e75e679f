"""What the trees' parameters mean when they are left on "auto"."""

from typing import Any, NamedTuple

# With fewer rows, a validation split says too little, and costs too much.
MIN_ROWS_TO_HOLD_OUT = 500
MAX_AUTO_ROUNDS = 2000


class Shape(NamedTuple):
    """The general properties of a training set from which defaults are chosen."""

    n_rows: int
    n_features: int
    n_outputs: int
    is_classification: bool
    is_sparse: bool


def choose_defaults(shape: Shape, *, chooses_rounds: bool) -> dict[str, Any]:
    """Return a value for each parameter that may be "auto".

    ``n_estimators`` is the number of rounds when nothing stops the fit early.
    """
    return {
        "n_estimators": 200,
        # A chosen number of rounds comes with the rate that people expect of it.
        "learning_rate": 0.05 if chooses_rounds else 0.1,
        "grow_policy": "leafwise",
        "max_leaf_nodes": 31,
        "multiclass_strategy": "tree_per_class",
        "l2_regularization": 1.0,
        "min_node_weight": 1.0,
        "max_features": 1.0,
        "max_features_per_tree": 1.0,
    }
