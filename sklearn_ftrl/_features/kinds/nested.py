"""What the columns of lists and of structs share."""

from typing import Any

import numpy as np

from sklearn_ftrl._features.kinds.kind import ColumnKind
from sklearn_ftrl._features.read.columns import (
    Categories,
    Cells,
    Column,
    ColumnError,
    Kind,
    is_blank,
)
from sklearn_ftrl._features.read.schema import Role, Schema


def as_cells(column: Any, kind: Kind) -> np.ndarray:
    """Return the lists or the dicts of a column that held such in the fit."""
    if isinstance(column, Cells) and column.kind == kind:
        return column.values
    if not is_blank(column):
        raise ColumnError(
            f"held {kind.describe()} in fit but now holds {column.kind.describe()}. "
            "Convert it back."
        )
    return np.full(len(column[0]), None)


class HolderKind(ColumnKind):
    """Its columns hold *parts*, each of which is read as a column. They keep only their gaps."""

    role: Role
    holds: Kind

    def accepts(self, schema: Schema, position: int) -> bool:
        return schema.role(position) == self.role

    def conform(self, schema: Schema, position: int, column: Any) -> tuple[Column, str]:
        codes = [-(cell is None) for cell in as_cells(column, self.holds)]
        return Categories(np.array(codes, np.int32), (self.name,), self.holds), ""
