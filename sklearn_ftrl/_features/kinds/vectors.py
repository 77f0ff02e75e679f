"""Columns of vectors of one length, such as embeddings. Each entry is a column of numbers."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from sklearn_ftrl._features.kinds.kind import Hints
from sklearn_ftrl._features.kinds.nested import HolderKind, as_cells
from sklearn_ftrl._features.read.columns import Cells, ColumnError, Kind, Level
from sklearn_ftrl._features.read.schema import Detected, Role


class VectorKind(HolderKind):
    """Takes lists of numbers, if all have one length and no parameter calls them categories."""

    name, role, holds = "vector", Role.VECTOR, Kind.LISTS

    def detect(self, column: Cells, hints: Hints) -> Detected | None:
        cells = [cell for cell in column.values if cell is not None]
        if hints.is_listed or len(set(map(len, cells))) != 1 or not len(cells[0]):
            return None
        if isinstance(cells[0], set | frozenset):
            return None
        if not all(item is None or isinstance(item, Real | np.bool_) for item in cells[0]):
            return None
        return Detected(Kind.LISTS, True, self.role, keys=tuple(range(len(cells[0]))))

    def open(self, column: Any, keys: Sequence[Level]) -> list[np.ndarray]:
        cells, gap = as_cells(column, Kind.LISTS), np.full(len(keys), np.nan, np.float32)
        if lengths := {len(cell) for cell in cells if cell is not None} - {len(keys)}:
            raise ColumnError(
                f"held vectors of length {len(keys)} in fit but now has one of {min(lengths)}. "
                "Give them all the fitted length or, if they are tags, fit with the column "
                "among the categorical_features."
            )
        matrix = np.array([gap if cell is None else cell for cell in cells])
        try:
            return list((matrix if matrix.dtype.kind == "f" else matrix.astype(float)).T)
        except (TypeError, ValueError):
            raise ColumnError(
                "holds vectors with more than numbers. Convert them."
            ) from None
