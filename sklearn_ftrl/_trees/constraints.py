"""Monotonic and interaction constraints, from the user's columns to the trees' features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from sklearn_ftrl._base.names import Names
from sklearn_ftrl._base.parameters import is_list
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.marks import find_column
from sklearn_ftrl._trees.boosting.options import TreeOptions

# Groups × columns; "pairwise" grows as the cube of the columns.
MAX_GROUP_CELLS = 2**28


@dataclass(frozen=True)
class Constraints:
    """By column: the direction of each, and its membership of each interaction group."""

    directions: np.ndarray | None
    membership: np.ndarray | None

    @classmethod
    def read(
        cls, monotonic_cst: Any, interaction_cst: Any, names: Names, n_columns: int
    ) -> "Constraints":
        """Check the two parameters."""
        return cls(
            _read_directions(monotonic_cst, names, n_columns),
            _read_groups(interaction_cst, names, n_columns),
        )

    def may_pair(self, first: int, second: int) -> bool:
        """Return whether two columns may meet in one derived feature."""
        groups = self.membership
        return groups is None or bool((groups[:, first] & groups[:, second]).any())

    def impose(
        self, options: TreeOptions, encoder: TableEncoder | None, n_outputs: int
    ) -> TreeOptions:
        """Return the options with these constraints on the features that the trees see."""
        directions, membership = self.directions, self.membership
        if directions is not None and n_outputs > 1:
            raise ValueError(
                "monotonic_cst needs a single score, so it cannot be used when y has several "
                "classes (more than two) or outputs."
            )
        if encoder is not None:
            first, second = encoder.sources.T
            if directions is not None:
                directions = _direct_features(directions, encoder)
            if membership is not None:
                membership = membership[:, first] & membership[:, second]
        return replace(options, directions=directions, interactions=membership)


def _direct_features(directions: np.ndarray, encoder: TableEncoder) -> np.ndarray:
    """Return each feature's direction; all of a constrained column's must follow its order."""
    signs = np.repeat(
        [b.direction for b in encoder.blocks], [b.width for b in encoder.blocks]
    )
    signs[np.isin(encoder.sources[:, 0], list(encoder.schema.parts_by_holder))] = 0
    is_constrained = directions[encoder.sources] != 0
    unordered = encoder.sources[is_constrained & (signs == 0)[:, None]].tolist()
    if unordered:
        names = encoder.schema.names
        raise ValueError(
            f"monotonic_cst is set for column {names[unordered[0]] if names else unordered[0]!r}, "
            "whose categories have no order, or whose calendar parts, words or fields have none. "
            "Pass it as numbers or as an ordered category."
        )
    return (directions[encoder.sources[:, 0]] * signs).astype(np.int8)


def _read_directions(given: Any, names: Names, n_columns: int) -> np.ndarray | None:
    if given is None:
        return None
    if isinstance(given, Mapping):
        directions = np.zeros(n_columns, dtype=object)
        for column, direction in given.items():
            directions[find_column(column, names, n_columns, "monotonic_cst")] = direction
    else:
        directions = np.asarray(given)
    if directions.shape != (n_columns,) or not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must give -1, 0 or 1 for each of the {n_columns} columns, or be "
            f"a dict of those by column; got {given!r}."
        )
    return directions.astype(np.int8) if directions.any() else None


def _read_groups(given: Any, names: Names, n_columns: int) -> np.ndarray | None:
    if given is None:
        return None
    if isinstance(given, str) and given in ("pairwise", "no_interactions"):
        size = 2 if given == "pairwise" else 1
        _check_group_count(n_columns**size // size, n_columns)
        given = list(combinations(range(n_columns), size))
    if not is_list(given) or not all(map(is_list, given)):
        raise ValueError(
            "interaction_cst must be 'pairwise', 'no_interactions' or a list of groups, each "
            f"a list of column positions or names; got {given!r}."
        )
    _check_group_count(len(given), n_columns)
    membership = np.zeros((len(given) + 1, n_columns), dtype=bool)
    for members, group in zip(membership, given, strict=False):
        columns = [find_column(mark, names, n_columns, "interaction_cst") for mark in group]
        members[columns] = True
    # As in scikit-learn, the columns that are not listed form one more group.
    membership[-1] = ~membership.any(axis=0)
    return membership


def _check_group_count(n_groups: int, n_columns: int) -> None:
    if n_groups * n_columns > MAX_GROUP_CELLS:
        raise ValueError(
            f"interaction_cst makes {n_groups} groups over {n_columns} columns; their product "
            f"may be at most {MAX_GROUP_CELLS}. List fewer groups, or limit max_depth instead."
        )
