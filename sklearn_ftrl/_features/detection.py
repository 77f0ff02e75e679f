"""Deciding what each column of the training rows is."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.parameters import is_auto
from sklearn_ftrl._features.kinds import FLAT_KINDS, NESTED_KINDS
from sklearn_ftrl._features.kinds.categories import find_measurements
from sklearn_ftrl._features.kinds.kind import Hints
from sklearn_ftrl._features.marks import mark_columns
from sklearn_ftrl._features.outcomes import GetOutcomes
from sklearn_ftrl._features.read.casts import AmbiguousColumn
from sklearn_ftrl._features.read.columns import Cells, ColumnError, Kind, Numbers
from sklearn_ftrl._features.read.frames import name_column, naming_column
from sklearn_ftrl._features.read.schema import Detected, RawTable, Role, Schema, Table
from sklearn_ftrl._features.reading import conform, open_parts

# Stands for a sparse matrix's column of numbers, which is never read by itself.
SPARSE_COLUMN = Numbers(np.empty(0), Kind.NUMBERS)
PARAMETERS = "categorical_features", "date_features", "text_features"


class Marks(NamedTuple):
    """The three parameters that mark columns, by name: as given, and as masks.

    ``by_dtype`` says whether a column that is not listed may hold levels.
    """

    given: dict[str, Any]
    masks: dict[str, np.ndarray]
    by_dtype: bool
    is_stream: bool = False
    is_untyped: bool = False

    @classmethod
    def of(cls, raw: RawTable, *values: Any) -> "Marks":
        given = dict(zip(PARAMETERS, values or ("from_dtype", "auto", "auto"), strict=True))
        masks = {
            name: mark_columns(given[name], raw.names, raw.n_columns, name)
            for name in given
        }
        return cls(given, masks, given[PARAMETERS[0]] is not None and raw.frame is not None)

    def read(self, raw: RawTable) -> Table:
        """Return the columns with nothing cast yet."""
        is_marked = self.masks["categorical_features"] | self.masks["text_features"]
        return raw.read(is_marked, by_dtype=self.by_dtype)

    def listing(self, position: int) -> list[str]:
        """Return the parameters that list a column."""
        return [
            name for name, mask in self.masks.items() if mask[position : position + 1].any()
        ]

    def detect(self, position: int, column: Any, outcomes: GetOutcomes | None) -> Detected:
        """Ask the kind whose parameter lists the column, or else each kind in turn."""
        if len(listed := self.listing(position)) > 1:
            raise ColumnError("is listed as more than one of category, date and text.")
        kinds: Any = [kind for kind in FLAT_KINDS if not listed or kind.parameter in listed]
        if isinstance(column, Cells):
            if "date_features" in listed:
                raise ColumnError("is in date_features, but holds no dates. Unlist it.")
            kinds = NESTED_KINDS
        hints = Hints(
            bool(listed),
            False,
            not self.by_dtype,
            self.is_stream,
            outcomes,
            self.is_untyped,
        )
        answers = (
            kind.detect(
                column, hints._replace(is_auto=is_auto(self.given.get(kind.parameter)))
            )
            for kind in kinds
        )
        return next(filter(None, answers))


class Findings(NamedTuple):
    """A schema, and the errors of the columns that two readings fit. Those are levels so far."""

    schema: Schema
    refusals: dict[int, str]


def detect_columns(
    schema: Schema, columns: Mapping[int, tuple[Any, GetOutcomes | None]], marks: Marks
) -> Findings:
    """Decide some columns, each given with its rows' targets, and then any parts of theirs."""
    refusals = {}
    while columns:
        found = {}
        for position, (column, outcomes) in columns.items():
            with naming_column(schema.names, position):
                try:
                    found[position] = marks.detect(position, column, outcomes)
                except AmbiguousColumn as error:
                    refusals[position] = f"{name_column(schema.names, position)} {error}"
                    found[position] = Detected(Kind.TEXT, True, Role.UNDECLARED)
        schema = schema.with_columns(found)
        parts: dict[int, Any] = {}
        for holder in (position for position, one in found.items() if one.keys):
            schema, (column, outcomes) = (
                schema.with_parts(holder, found[holder].keys),
                columns[holder],
            )
            parts |= {
                p: (part, outcomes)
                for p, part in open_parts(schema, holder, column, by_dtype=True).items()
            }
        columns = parts
    return Findings(schema, refusals)


def detect_table(table: Table, marks: Marks, outcomes: GetOutcomes | None) -> Findings:
    """Decide all the columns of a table from `Marks.read`."""
    # A sparse matrix may have millions of columns, and only the marked ones are looked at.
    marked = np.flatnonzero(np.any(list(marks.masks.values()), axis=0)).tolist()
    positions = sorted({*table.columns, *marked})
    columns = {p: (table.columns.get(p, SPARSE_COLUMN), outcomes) for p in positions}
    return detect_columns(table.schema, columns, marks)


def finish_table(schema: Schema, table: Table, marks: Marks) -> Table:
    """Hold the first rows to their schema, and say what is odd about them."""
    table = conform(schema, table)
    warnings = [
        f"{name_column(schema.names, position)} {warning}"
        for position in np.flatnonzero(marks.masks["categorical_features"]).tolist()
        if (warning := find_measurements(table.categories(position)))
    ]
    return replace(table, pending_warnings=(*warnings, *table.pending_warnings))
