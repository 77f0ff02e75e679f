"""Features that are looked up by a *key*, which numbers a level or a pair of levels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_ftrl._features.blocks import (
    Block,
    ColumnNames,
    GraphColumns,
    LateFeatures,
    Side,
    Split,
)
from sklearn_ftrl._features.vocabulary import CodedTable

# Enough for any split on an indicator. Of more levels, a few are named and the rest counted.
MAX_LEVELS_LISTED, N_EXAMPLE_LEVELS = 8, 3


def find_keys(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return each key's position among some sorted ones, or else their number."""
    positions = known.searchsorted(keys)
    positions[known.take(positions, mode="clip") != keys] = len(known)
    return positions


@dataclass(frozen=True, eq=False)
class Lookup(Block):
    """The features of one column or pair, as a table with a row per key.

    Attributes
    ----------
    columns : tuple of one or two column positions
    keys : int64 (n_keys,), rising
    values : float32 (n_keys + 1, n_features)
        The last row serves every other key.
    is_rank
        Whether its one feature is the place of a level in their order.
    has_count
        Whether target statistics come after a count.
    is_grouping
        Whether each feature only ranks the levels for the splits of an imported model.
    """

    columns: tuple[int, ...]
    keys: np.ndarray
    values: np.ndarray
    is_rank: bool = False
    has_count: bool = True
    is_grouping: bool = False

    stored_in = "lookups"

    def __post_init__(self) -> None:
        if len(self.columns) not in (1, 2) or self.keys.ndim != 1:
            raise ValueError("A lookup needs one or two columns and a list of keys.")
        if (self.keys[1:] <= self.keys[:-1]).any():
            raise ValueError("A lookup's keys must rise.")
        if (self.keys.dtype, self.values.dtype) != (np.int64, np.float32):
            raise ValueError(
                "A lookup has the wrong dtype: it needs int64 keys and float32 values."
            )
        if (
            self.values.ndim != 2
            or not self.width
            or len(self.values) != len(self.keys) + 1
        ):
            raise ValueError("A lookup needs a row of values per key, and one more.")

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def is_indicators(self) -> bool:
        """Of a column's other features, only a rank can be missing for an unseen level."""
        return not self.is_rank and bool(np.isnan(self.values[-1, 0]))

    @property
    def direction(self) -> int:
        if self.is_indicators and len(self.keys) <= 2:
            return -1 if self.values[0, 0] > self.values[-2:, 0][0] else 1
        return int(self.is_rank)

    @property
    def uses_targets(self) -> bool:
        return not (self.is_rank or self.is_indicators or self.is_grouping)

    def can_read(self, is_categorical: np.ndarray, n_codes: dict[int, int]) -> bool:
        return set(self.columns) <= n_codes.keys()

    def transform(self, rows: CodedTable) -> np.ndarray:
        if not len(self.keys):
            return self.values.repeat(rows.table.n_rows, axis=0)
        keys, n_possible = rows.keys(self.columns)
        if n_possible > len(keys):
            return self.values.take(find_keys(keys, self.keys), axis=0)
        by_key = self.values.take(find_keys(np.arange(n_possible), self.keys), axis=0)
        return by_key.take(keys, axis=0)

    def emptied(self) -> "Lookup":
        if self.is_rank or self.is_indicators:  # Their tables are small.
            return self
        return replace(self, keys=self.keys[:0].copy(), values=self.values[-1:].copy())

    def grown(self, late: LateFeatures, moved_codes: Any) -> tuple[Block, np.ndarray]:
        keys = moved_codes[self.keys].astype(np.int64)
        return replace(self, keys=keys), np.arange(self.width)

    def feature_name(self, index: int, names: ColumnNames) -> str:
        name = " × ".join(map(names.column, self.columns))
        if self.is_rank:
            return f"rank({name})"
        if self.is_grouping:
            return f"grouping_{index}({name})"
        if self.is_indicators:
            codes = self.keys[self.values[:-1, index] == 1]
            return f"{name} = {names.levels(self.columns, codes)}"
        if index < self.has_count:
            return f"count({name})"
        is_alone = self.width == 1 + self.has_count
        return f"effect({name})" if is_alone else f"effect_{index - self.has_count}({name})"

    def describe_split(
        self, index: int, split: Split, names: ColumnNames
    ) -> tuple[Side, Side] | None:
        """Name the last rank on the left, or the levels that go the other way from unseen ones."""
        name = " × ".join(map(names.column, self.columns))
        values = self.values[:, index].astype(np.float64)
        if self.is_rank and split.threshold < np.inf:
            last = np.where(values <= split.threshold, values, -1)[:-1].argmax()
            return split.sides(name, names.levels(self.columns, self.keys[[last]]))
        is_missing = np.isnan(values) | (split.zero_as_missing & (values == 0))
        goes_left = np.where(is_missing, split.missing_left, values <= split.threshold)
        listed = np.flatnonzero(goes_left[:-1] != goes_left[-1])
        is_count = index < self.has_count and not self.is_indicators
        most = MAX_LEVELS_LISTED if len(self.columns) == 1 else N_EXAMPLE_LEVELS
        if is_count and not 0 < len(listed) <= most:
            return None  # A count reads well as it is.
        if len(listed) <= most:
            levels = names.levels(self.columns, self.keys[listed])
        else:  # The most frequent serve as examples.
            counts = np.floor(self.values[listed, 0]) * self.has_count
            examples = listed[np.argsort(-counts, kind="stable")[:N_EXAMPLE_LEVELS]]
            levels = names.levels(self.columns, self.keys[examples])
            levels += f" and {len(listed) - len(examples):,} more"
        if not len(listed):
            sides = Side(f"{name} at no known level"), Side(f"{name} at any level")
        elif len(listed) == 1:
            sides = Side(f"{name} = {levels}"), Side(f"{name} ≠ {levels}")
        else:
            sides = Side(f"{name} in {{{levels}}}"), Side(f"{name} not in {{{levels}}}")
        return sides[::-1] if goes_left[-1] else sides

    def to_graph(self, inputs: GraphColumns) -> str:
        graph, n_keys = inputs.graph, len(self.keys)
        # LabelEncoder needs at least one key, so add -1, which no row has.
        known = [*self.keys.tolist(), -1]
        rows = graph.translate(inputs.keys(self.columns), known, range(n_keys + 1), n_keys)
        return str(graph.cast(graph.add("Gather", self.values, rows), np.float64))


@dataclass(frozen=True, eq=False)
class KeyedTables:
    """The values of an imported model's groupings, which are far too many to write for each row.

    They are neither NaN nor 0. A row's *key* is its place in a table.
    """

    tables: tuple[np.ndarray, ...]


def one_hot(column: int, n_levels: int, *, marks_first: bool = False) -> Lookup:
    """Return indicators of the levels; a missing or unseen level is NaN in all.

    One indicator tells two levels apart: the second's, unless ``marks_first``.
    """
    width = n_levels if n_levels > 2 else 1
    values = np.eye(
        n_levels + 1, width, 0 if marks_first else width - n_levels, dtype=np.float32
    )
    values[-1] = np.nan
    return Lookup((column,), np.arange(n_levels, dtype=np.int64), values)


def rank_lookup(column: int, ranks: np.ndarray, otherwise: float) -> Lookup:
    """Return a rank for each code, and ``otherwise`` for a missing or undeclared level."""
    values = np.append(ranks, otherwise).astype(np.float32)[:, None]
    return Lookup((column,), np.arange(len(ranks), dtype=np.int64), values, is_rank=True)
