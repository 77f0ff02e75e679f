"""Columns of structs, or of dicts. Each field is a column, of any kind."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_ftrl._features.kinds.kind import Hints
from sklearn_ftrl._features.kinds.nested import HolderKind, as_cells
from sklearn_ftrl._features.read.columns import Cells, ColumnError, Kind, Level, as_objects
from sklearn_ftrl._features.read.schema import Detected, Role

# Every row pays for every field, so dicts with more keys in all are no structs.
MAX_FIELDS = 1000


class StructKind(HolderKind):
    """A field that a row lacks is missing, and one that the fit never saw is left out."""

    name, role, holds = "struct", Role.STRUCT, Kind.STRUCTS

    def detect(self, column: Cells, hints: Hints) -> Detected | None:
        if column.kind != Kind.STRUCTS:
            return None
        if hints.is_listed:
            raise ColumnError("holds structs, so it can be no category or text. Unlist it.")
        keys = sorted({str(key) for cell in column.values if cell for key in cell})
        if len(keys) > MAX_FIELDS:
            raise ColumnError(
                f"holds dicts with {len(keys):,} different keys, too many for fields. Pass the "
                "keys as lists of tags, or use FTRL with hasher=FieldHasher()."
            )
        return Detected(Kind.STRUCTS, True, self.role, keys=tuple(keys))

    def open(self, column: Any, keys: Sequence[Level]) -> list[np.ndarray]:
        cells = [
            {str(key): value for key, value in cell.items()} if cell else {}
            for cell in as_cells(column, Kind.STRUCTS)
        ]
        if keys and (found := set().union(*cells)) and found.isdisjoint(keys):
            raise ColumnError(
                f"had fields such as {keys[0]!r} in fit, but now has only others, such as "
                f"{min(found)!r}. Name them as in fit."
            )
        return [as_objects([cell.get(str(key)) for cell in cells]) for key in keys]
