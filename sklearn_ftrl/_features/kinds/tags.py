"""Columns of lists of tags. A row's tags become one text, whose words they are."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sklearn_ftrl._features.blocks import Block
from sklearn_ftrl._features.kinds.kind import Hints
from sklearn_ftrl._features.kinds.nested import as_cells
from sklearn_ftrl._features.kinds.text import TextKind
from sklearn_ftrl._features.kinds.tokens import TAG_MARK
from sklearn_ftrl._features.read.columns import (
    LIST_TYPES,
    Column,
    ColumnError,
    Kind,
    to_categories,
    to_level,
)
from sklearn_ftrl._features.read.schema import Detected, Role, Schema


class TagKind(TextKind):
    """Takes the lists and sets that are no vectors."""

    name, parameter = "tags", ""
    why_ignored = "no tag comes twice"

    def detect(self, column: Any, hints: Hints) -> Detected:
        items = (item for cell in column.values if cell is not None for item in cell)
        if any(isinstance(item, float | np.floating) and item % 1 > 0 for item in items):
            raise ColumnError(
                "holds lists of fractional numbers, of several lengths. Pad them to one length, "
                "or summarise them."
            )
        return Detected(Kind.LISTS, True, Role.TAGS)

    def accepts(self, schema: Schema, position: int) -> bool:
        return schema.role(position) == Role.TAGS

    def conform(self, schema: Schema, position: int, column: Any) -> tuple[Column, str]:
        cells = as_cells(column, Kind.LISTS)
        texts = [None if cell is None else _join(cell) for cell in cells]
        return to_categories(np.arange(len(texts)), texts)._replace(kind=Kind.LISTS), ""

    def choices(self, schema: Schema, blocks: Sequence[Block]) -> dict[str, Any]:
        return {}


def _join(cell: Any) -> str:
    """Order, repeats, letter case and outer spaces make no difference."""
    if any(isinstance(item, (*LIST_TYPES, Mapping)) for item in cell):
        raise ColumnError("holds lists or dicts within lists. Flatten them.")
    levels = (to_level(item)[0] for item in cell)
    tags = {str(level).strip().casefold() for level in levels if level is not None}
    return "".join(TAG_MARK + tag.replace(TAG_MARK, " ") for tag in sorted(tags))
