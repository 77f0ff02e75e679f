"""Checks between the attributes of a loaded estimator; each dataclass checks itself."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import MAX_COLUMNS
from sklearn_ftrl._base.persistence import conforms, require

MAX_SEED = 2**32 - 1
MAX_COUNT = 2**62
# A warm start keeps a score for each earlier round.
MAX_ROUNDS = 10**9


def check_columns(model: Any) -> None:
    """Check the number and the names of the columns seen in fit."""
    require_count(model, "n_features_in_", 1, MAX_COLUMNS)
    if hasattr(model, "_column_labels"):
        stored_attribute(model, "_column_labels", tuple[str, ...])
    if hasattr(model, "feature_names_in_"):
        names = stored_attribute(model, "feature_names_in_", np.ndarray)
        require(
            names.shape == (model.n_features_in_,) and conforms(names.tolist(), list[str]),
            "feature_names_in_ does not name each column",
        )


def stored_attribute(owner: Any, name: str, annotation: Any) -> Any:
    """Return an attribute, which must be of the given type."""
    value = vars(owner)[name]
    require(conforms(value, annotation), f"{name} is not of the expected type")
    return value


def require_count(owner: Any, name: str, least: int, most: int) -> None:
    """Check that an attribute is an integer within bounds."""
    require(least <= stored_attribute(owner, name, int) <= most, f"{name} is out of range")
