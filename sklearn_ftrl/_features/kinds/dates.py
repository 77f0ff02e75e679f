"""Columns of dates. Each counts as a number, and may also get parts of the calendar."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._features.blocks import Block
from sklearn_ftrl._features.kinds.calendar import Calendar
from sklearn_ftrl._features.kinds.cycles import shown_parts, supported_parts
from sklearn_ftrl._features.kinds.kind import ColumnKind, Detected, FittedBlock, Hints
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.read.casts import (
    conform_values,
    parse_date,
    parse_if_most_can,
    probe_levels,
)
from sklearn_ftrl._features.read.columns import Categories, Column, ColumnError, Kind
from sklearn_ftrl._features.read.schema import Role, Schema, name_zone
from sklearn_ftrl._features.summary import Batch, DrawnRows, Training, pool_targets

ROLES = Role.TESTED_CALENDAR, Role.FULL_CALENDAR


class DateKind(ColumnKind):
    """Takes datetimes, and strings that spell them."""

    name, parameter = "date", "date_features"

    def detect(self, column: Any, hints: Hints) -> Detected | None:
        is_wanted = hints.is_listed or hints.is_auto
        must_parse = hints.is_listed or hints.must_parse
        if (
            is_wanted
            and isinstance(column, Categories)
            and _spells_dates(column, must_parse)
        ):
            column = parse_if_most_can(column, Kind.DATETIMES, must_parse=must_parse)
        is_parsed = not isinstance(column, Categories)
        if is_parsed and column.kind == Kind.DATETIMES:
            role = Role.FULL_CALENDAR if hints.is_listed else Role.TESTED_CALENDAR
            role = role if is_wanted else Role.PLAIN
            return Detected(column.kind, role=role, zone=name_zone(column.zone))
        if hints.is_listed and not (is_parsed and column.kind == Kind.NOTHING):
            raise ColumnError(
                "is in date_features, but holds no dates. Convert it to datetimes."
            )
        return Detected(column.kind) if hints.is_listed else None

    def accepts(self, schema: Schema, position: int) -> bool:
        holds_dates = int(schema.kinds[position]) == Kind.DATETIMES
        return schema.role(position) in ROLES or (
            holds_dates and not schema.is_categorical[position]
        )

    def conform(self, schema: Schema, position: int, column: Any) -> tuple[Column, str]:
        column, warning = conform_values(
            column, Kind.DATETIMES, "dates, written as 2024-12-31,"
        )
        schema.check_zone(position, column)
        return column, warning

    def summarise(self, batch: Batch, options: EncodingOptions) -> dict[int, DrawnRows]:
        positions = batch.table.schema.columns_with(*ROLES)
        return {p: batch.draw(p, lambda column: column) for p in positions}

    def fit(self, training: Training) -> list[FittedBlock]:
        drawn = self.summaries(training)
        calendars = [
            _fit_calendar(training, position, drawn[position]) for position in drawn
        ]
        return [FittedBlock(one) for one in calendars if one is not None and one.parts]

    def choices(self, schema: Schema, blocks: Sequence[Block]) -> dict[str, Any]:
        parts = {b.columns[0]: list(b.parts) for b in blocks if isinstance(b, Calendar)}
        chosen = {schema.mark(p): parts.get(p, []) for p in schema.columns_with(*ROLES)}
        return {self.parameter: chosen or None}


def _spells_dates(column: Categories, must_parse: bool) -> bool:
    if column.declared is not None and not must_parse:
        return False
    probed = probe_levels(column)
    return 2 * sum(map(bool, map(parse_date, probed))) > len(probed)


def _fit_calendar(training: Training, position: int, drawn: DrawnRows) -> Calendar | None:
    options = training.options
    is_tested = training.summary.schema.role(position) == Role.TESTED_CALENDAR
    if position in options.monotonic and is_tested:
        return None
    pieces, targets, weights, _ = drawn.join()
    calendar = Calendar.of_zone(position, pieces[0].zone, is_one_hot=not options.for_trees)
    if options.parts is not None:
        return replace(calendar, parts=tuple(options.parts[position]))
    moments = np.concatenate([piece.values for piece in pieces])
    is_dated = np.isfinite(moments)
    seconds = calendar.local_seconds(moments[is_dated])
    if options.is_stream:  # Its first rows cannot show the cycles to come.
        parts = ["hour", "weekday"]
    elif is_tested and len(seconds):
        parts = shown_parts(seconds, pool_targets(targets[is_dated]), weights[is_dated])
    else:
        parts = supported_parts(seconds)
    if calendar.is_one_hot:  # Indicators of single days would only learn them by heart.
        parts = [part for part in parts if part != "day_of_year"]
    if options.is_sparse and {"hour", "weekday"} <= set(parts):
        parts.append("hour_of_week")
    return replace(calendar, parts=tuple(parts))
