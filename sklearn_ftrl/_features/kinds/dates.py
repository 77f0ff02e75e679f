"""Columns of dates. Each counts as a number, and may also get parts of the calendar."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._features.blocks import Block
from sklearn_ftrl._features.kinds.calendar import Calendar
from sklearn_ftrl._features.kinds.cycles import shown_parts, supported_parts
from sklearn_ftrl._features.kinds.far_dates import without_far_dates
from sklearn_ftrl._features.kinds.kind import ColumnKind, FittedBlock, Hints
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.read.casts import (
    MAX_FEW_LEVELS,
    AmbiguousColumn,
    Cast,
    probe_levels,
)
from sklearn_ftrl._features.read.clocks import find_zone, name_zone, offsets_at, to_utc
from sklearn_ftrl._features.read.columns import (
    Categories,
    Column,
    ColumnError,
    Kind,
    Numbers,
    is_blank,
    to_level,
)
from sklearn_ftrl._features.read.schema import Detected, Role, Schema
from sklearn_ftrl._features.read.written_dates import find_order, may_be_date, parse_moment
from sklearn_ftrl._features.summary import Batch, DrawnRows, Training, pool_targets

ROLES = Role.TESTED_CALENDAR, Role.FULL_CALENDAR
# In a column's reading: its times came with offsets from UTC, and each stays on its own clock.
LOCAL = "local"


class DateKind(ColumnKind):
    """Takes datetimes, and strings that spell them."""

    name, parameter = "date", "date_features"

    def detect(self, column: Any, hints: Hints) -> Detected | None:
        is_wanted = hints.is_listed or hints.is_auto
        found = None
        if is_wanted and isinstance(column, Categories):
            found = _detect_text(column, must_parse=hints.is_listed or hints.must_parse)
        elif isinstance(column, Numbers) and column.kind == Kind.DATETIMES:
            found = Detected(column.kind, zone=name_zone(column.zone))
        if found is not None:
            role = Role.FULL_CALENDAR if hints.is_listed else Role.TESTED_CALENDAR
            return found._replace(role=role if is_wanted else Role.PLAIN)
        if hints.is_listed and not (
            isinstance(column, Numbers) and column.kind == Kind.NOTHING
        ):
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
        fitted = schema.column(position)
        order, clock = fitted.reading or ("", "")
        if isinstance(column, Categories):
            cast, offsets = _cast(column, order)
            warning = cast.warning(
                f"dates with the {order}" if order else "dates, written as 2024-12-31,"
            )
            # A schema of format 1 does not say whether there was a zone.
            zone = fitted.zone if schema.zones else "UTC"
            moments = _to_fitted_clock(cast.values, offsets, zone, is_local=clock == LOCAL)
            return Numbers(moments[column.codes], Kind.DATETIMES), warning
        is_same = bool(column.zone) == bool(fitted.zone) and clock != LOCAL
        if is_same or not schema.zones or column.kind != Kind.DATETIMES or is_blank(column):
            return column, ""
        local, offsets = column.values, np.full(len(column.values), np.nan)
        if column.zone is not None:
            local = local + (offsets := offsets_at(local, column.zone))
        moments = _to_fitted_clock(local, offsets, fitted.zone, is_local=clock == LOCAL)
        return Numbers(moments, Kind.DATETIMES), ""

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
        if max(schema.columns_with(*ROLES), default=0) >= schema.width:
            return {}  # No parameter can name a struct's field.
        parts = {b.columns[0]: list(b.parts) for b in blocks if isinstance(b, Calendar)}
        chosen = {schema.mark(p): parts.get(p, []) for p in schema.columns_with(*ROLES)}
        return {self.parameter: chosen or None}


def _detect_text(column: Categories, *, must_parse: bool) -> Detected | None:
    if not (must_parse or column.declared is None):
        return None
    probed = probe_levels(column)
    if 2 * sum(map(may_be_date, probed)) <= len(probed):
        return None
    try:
        order = find_order(column.levels, column.count_rows())
    except AmbiguousColumn:
        if must_parse or len(column.levels) > MAX_FEW_LEVELS:
            raise
        return None
    cast, offsets = _cast(column, order)
    if not cast.fits(must_parse=must_parse):
        return None
    written = offsets[column.codes][np.isfinite(offsets[column.codes])]
    if not written.any():
        return Detected(
            Kind.DATETIMES, zone="UTC" * bool(len(written)), reading=(order, "")
        )
    usual = dt.timedelta(seconds=np.sort(written)[len(written) // 2] * written.all())
    return Detected(
        Kind.DATETIMES, zone=name_zone(dt.timezone(usual)), reading=(order, LOCAL)
    )


def _cast(column: Categories, order: str) -> tuple[Cast, np.ndarray]:
    """Return each level's time by its own clock, and that clock's offset from UTC or else NaN."""
    moments = [parse_moment(level, order) for level in column.levels]
    local: Any = [m and to_level(m.replace(tzinfo=None))[0] for m in moments]
    offsets = [m and to_level(m.utcoffset())[0] for m in moments]
    return Cast.of(column, local), np.array([*offsets, None], np.float64)


def _to_fitted_clock(
    local: np.ndarray, offsets: np.ndarray, zone_name: str, *, is_local: bool
) -> np.ndarray:
    """Return moments in UTC or, if the fit had written offsets, each by its own clock."""
    is_naive = np.isnan(offsets)
    offsets, zone = np.nan_to_num(offsets), find_zone(zone_name or "UTC")
    if not zone_name and offsets.any():
        raise ColumnError(
            "had no time zone in fit but now has one, so the same digits may be another moment. "
            "Remove its zone, as in fit."
        )
    if zone is None:
        if (is_naive & ~np.isnan(local)).any():
            raise ColumnError(
                f"had the time zone {zone_name} in fit but now has none. Set it."
            )
        return local - offsets
    if is_local:  # A time in UTC has lost its own clock.
        return np.where(is_naive | (offsets != 0), local, local + offsets_at(local, zone))
    return np.where(is_naive, to_utc(local, zone), local - offsets)


def _fit_calendar(training: Training, position: int, drawn: DrawnRows) -> Calendar | None:
    options = training.options
    is_tested = training.summary.schema.role(position) == Role.TESTED_CALENDAR
    if position in options.monotonic and is_tested:
        return None
    pieces, targets, weights, _ = drawn.join()
    fitted = training.summary.schema.column(position)
    zone = None if LOCAL in fitted.reading else pieces[0].zone or find_zone(fitted.zone)
    calendar = Calendar.of_zone(position, zone, is_one_hot=not options.for_trees)
    if options.parts is not None:
        return replace(calendar, parts=tuple(options.parts[position]))
    moments = without_far_dates(np.concatenate([piece.values for piece in pieces]))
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
