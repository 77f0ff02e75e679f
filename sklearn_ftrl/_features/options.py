"""How a family wants the features of a table."""

from collections.abc import Callable
from typing import NamedTuple


class EncodingOptions(NamedTuple):
    """How a family wants its features.

    Attributes
    ----------
    for_trees
        Whether they may hold NaN and have any scale.
    is_sparse
        Whether every level and word gets a feature of its own, in a sparse matrix.
    is_stream
        Whether the rows are only the first of more, which may bring other levels and dates.
    may_pair, monotonic
        Which columns may meet in one feature, and those that have a monotonic constraint.
    parts
        The calendar parts of each date column, if the user has listed them.
    """

    for_trees: bool = True
    is_sparse: bool = False
    is_stream: bool = False
    may_pair: Callable[[int, int], bool] | None = None
    monotonic: tuple[int, ...] = ()
    parts: dict[int, list[str]] | None = None
