"""Reading the first training rows, and the columns that one batch cannot settle.

Those are the columns of a frame that are blank so far, or hold strings. Their first values are
kept, and each further batch decides them again, until there are enough.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._features.detection import (
    Findings,
    Marks,
    detect_columns,
    detect_table,
    finish_table,
)
from sklearn_ftrl._features.outcomes import GetOutcomes, Outcomes
from sklearn_ftrl._features.read.columns import (
    Categories,
    Kind,
    Level,
    is_blank,
    to_categories,
)
from sklearn_ftrl._features.read.schema import RawTable, Schema, Table
from sklearn_ftrl._features.reading import open_parts

N_SETTLING_VALUES = 1024
# A stream cannot wait for its end to refuse an ambiguous column, so it waits for this many values.
N_VALUES_TO_REFUSE = 100


@dataclass(frozen=True, eq=False)
class Evidence:
    """By position: an unsettled column's values so far, their rows' `Outcomes`, and any error."""

    texts: dict[int, tuple[Level, ...]]
    outcomes: dict[int, np.ndarray]
    refusals: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        shapes = {position: (len(texts),) for position, texts in self.texts.items()}
        is_whole = shapes == {p: values.shape for p, values in self.outcomes.items()}
        require(is_whole and self.refusals.keys() <= shapes.keys(), "first values are lost")

    def weigh(
        self, schema: Schema, table: Table, marks: Marks, outcomes: GetOutcomes
    ) -> tuple[Schema, "Evidence"]:
        """Decide the unsettled columns again, with a batch from `Marks.read`."""
        columns = _with_parts(schema, table)
        judged = {
            position: self._join(position, columns[position], outcomes)
            for position in self.texts
            if not is_blank(columns[position])
        }
        findings = detect_columns(schema, judged, marks)
        evidence = self._after(judged, findings, marks)
        if marks.is_stream:
            evidence.refuse(N_VALUES_TO_REFUSE)
        return findings.schema, evidence

    def refuse(self, n_values: int = 0) -> None:
        """Raise if a column is still ambiguous after so many values."""
        for position, message in self.refusals.items():
            if len(self.texts[position]) >= n_values:
                raise ValueError(message)

    def _join(
        self, position: int, column: Any, outcomes: GetOutcomes
    ) -> tuple[Any, GetOutcomes]:
        if not (earlier := self.texts[position]):
            return column, outcomes
        texts, values = _present_texts(column, outcomes)
        joined = to_categories(np.arange(len(earlier) + len(texts)), [*earlier, *texts])
        values = np.append(self.outcomes[position], values)
        return joined, partial(Outcomes, values, outcomes().is_discrete)

    def _after(
        self, judged: dict[int, Any], findings: Findings, marks: Marks
    ) -> "Evidence":
        """Return the evidence once some columns, each with its targets, have been decided."""
        texts, outcomes = dict(self.texts), dict(self.outcomes)
        for position, (column, targets) in judged.items():
            is_open = position in findings.refusals or (
                isinstance(column, Categories)
                and column.kind == Kind.TEXT
                and column.declared is None
                and set(marks.listing(position)) <= {"date_features"}
                and column.count_rows().sum() < N_SETTLING_VALUES
            )
            if is_open or is_blank(column):
                kept, values = _present_texts(column, targets)
                step = slice(None, None, len(kept) // N_SETTLING_VALUES + 1)
                texts[position], outcomes[position] = tuple(kept[step]), values[step]
            elif position in texts:
                del texts[position], outcomes[position]
        refusals = {p: message for p, message in self.refusals.items() if p not in judged}
        refusals |= {p: message for p, message in findings.refusals.items() if p in texts}
        return Evidence(texts, outcomes, refusals)


def read_first_rows(
    X: Any, given: Iterable[Any] = (), outcomes: Any = None, *, mode: str = "whole"
) -> tuple[Table, Evidence | None]:
    """Give training rows a schema, by the values of the three parameters that mark columns.

    They are the "whole" of the rows, all the "untyped" cells of a CSV file, or the first of
    "batches" or of a "stream".
    """
    marks = Marks.of(raw := RawTable(X), *given)._replace(
        is_stream=mode == "stream", is_untyped=mode == "untyped"
    )
    table, evidence = marks.read(raw), None
    findings = detect_table(table, marks, outcomes)
    if mode in ("batches", "stream") and marks.by_dtype:
        judged = {p: (c, outcomes) for p, c in _with_parts(findings.schema, table).items()}
        evidence = Evidence({}, {})._after(judged, findings, marks)
        if marks.is_stream:
            evidence.refuse(N_VALUES_TO_REFUSE)
    elif findings.refusals:
        raise ValueError(next(iter(findings.refusals.values())))
    return finish_table(
        findings.schema, table, marks
    ), evidence if evidence and evidence.texts else None


def _with_parts(schema: Schema, table: Table) -> dict[int, Any]:
    """Return the columns, and the parts of vectors and structs, with nothing cast."""
    columns = dict(table.columns)
    for holder in sorted(schema.parts_by_holder):
        if holder in columns:
            columns |= open_parts(schema, holder, columns[holder], by_dtype=True)
    return columns


def _present_texts(column: Any, outcomes: GetOutcomes) -> tuple[list[Level], np.ndarray]:
    """A batch that holds no text says nothing about how the others' is written."""
    if not (isinstance(column, Categories) and column.kind == Kind.TEXT):
        return [], np.empty(0)
    rows = np.flatnonzero(column.codes >= 0)
    return [column.levels[code] for code in column.codes[rows]], outcomes().values[rows]
