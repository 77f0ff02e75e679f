"""The options by which trees grow, checked and with nothing left on "auto"."""

from dataclasses import dataclass, replace

import numpy as np

UNLIMITED = 2**30
DEFAULT_OBLIVIOUS_DEPTH = 6


@dataclass(frozen=True)
class TreeOptions:
    """How trees are grown; names and meanings follow the estimators' parameters."""

    learning_rate: float = 0.1
    grow_policy: str = "leafwise"
    boost_by: str = "tree"
    pruning: str = "pre"
    multiclass_strategy: str = "tree_per_class"
    max_leaves: int = UNLIMITED
    max_depth: int = UNLIMITED
    l1: float = 0.0
    l2: float = 1.0
    tree_complexity: float = 0.0
    min_node_weight: float = 0.0
    # Only a minimum that the user has set is refused for forbidding every split.
    is_node_weight_given: bool = False
    min_samples_leaf: float = 0.0
    max_delta_step: float = np.inf
    center_bias: bool | str = True
    max_bins: int = 255
    sketch_eps: float | None = None
    refresh_bins: str | None = None
    zero_as_missing: bool = False
    subsample: float = 1.0
    sampling_method: str = "uniform"
    max_features: float = 1.0
    max_features_per_tree: float = 1.0
    random_thresholds: bool = False
    # By feature: -1, 0 or 1 as int8.
    directions: np.ndarray | None = None
    # (n_groups, n_features) bool: the features on a path must all lie in one group.
    interactions: np.ndarray | None = None

    @property
    def changes_by_layer(self) -> bool:
        """Whether gradients or bins change while a tree grows."""
        return self.boost_by == "layer" or self.refresh_bins == "layer"

    @property
    def least_side_hessian(self) -> float:
        """The least sum of Hessians on each side of a split. Oblivious splits have no limit."""
        return 0.0 if self.grow_policy == "oblivious" else self.min_node_weight

    def in_turn(self) -> list["TreeOptions"]:
        """Return the options of each kind of round. Unlike trees err in unlike ways."""
        if self.grow_policy != "mixed":
            return [self]
        leafwise = replace(self, grow_policy="leafwise")
        depth = min(self.max_depth, DEFAULT_OBLIVIOUS_DEPTH)
        return [
            leafwise,
            replace(leafwise, random_thresholds=True),
            replace(self, grow_policy="oblivious", max_leaves=UNLIMITED, max_depth=depth),
        ]

    def leaf_width(self, n_outputs: int) -> int:
        """Return the number of outputs that one tree adds to."""
        return 1 if self.multiclass_strategy == "tree_per_class" else n_outputs
