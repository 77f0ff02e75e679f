"""Deciding what each column of the first training rows is."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._base.parameters import is_auto
from sklearn_ftrl._tables.casts import cast_column, is_null, parse_date, parse_number
from sklearn_ftrl._tables.columns import (
    Categories,
    Column,
    ColumnError,
    Kind,
    Level,
    Numbers,
)
from sklearn_ftrl._tables.frames import name_column, naming_column
from sklearn_ftrl._tables.marks import as_marks, mark_columns
from sklearn_ftrl._tables.schema import (
    RawTable,
    Role,
    Schema,
    Table,
    as_array,
    check_shape,
    name_zone,
)
from sklearn_ftrl._tables.tokens import has_several_words

# Text is taken for numbers or dates if this share of it can be cast.
MIN_CAST_SHARE = 0.9
# Codes such as "250.01" repeat, where measurements are distinct in over this share of the rows.
MIN_DISTINCT_SHARE_OF_MEASUREMENTS = 0.05
# Free text is distinct in over this share of the rows.
MIN_DISTINCT_SHARE_OF_TEXT = 0.5
# A marked column with more fractional values than this is unlikely to be a category.
MAX_FRACTIONAL_LEVELS = 32
# With no more levels than this, a column is a category whatever they say.
MAX_FEW_LEVELS = 8
# Levels looked at first, to spare most columns a full cast.
N_PROBED_LEVELS = 100
FORMATTED_NUMBER = re.compile(r"[-+(]?[$€£¥]?\s?\d{1,3}([,. ']\d{3})*([.,]\d+)?\s?[%€$)]?")
FORMATTED_DATE = re.compile(
    r"(\d\d?([-./])\d\d?\2\d{4}|\d\d?/\d\d?/\d\d|\d{4}/\d\d?/\d\d?)([ T].*)?"
)


def needs_encoding(X: Any, categorical_features: Any) -> bool:
    """Return whether X has marked columns, or is a frame of more than plain numbers."""
    marks = as_marks(categorical_features)
    if marks.dtype == bool and not marks.any():
        shape = X.shape if hasattr(X, "shape") else as_array(X).shape
        mark_columns(marks, None, check_shape(shape)[1])
    elif marks.size:
        return True
    frame = open_frame(X)
    return frame is not None and not all(
        dtype.is_integer() or dtype.is_float() for dtype in frame.schema.values()
    )


def read_table(
    X: Any,
    categorical_features: Any = "from_dtype",
    date_features: Any = "auto",
    text_features: Any = "auto",
) -> Table:
    """Read training rows, and give them a schema by the estimators' three parameters."""
    raw = RawTable(X)
    is_marked, is_date, is_text = (
        mark_columns(marks, raw.names, raw.n_columns, name)
        for name, marks in [
            ("categorical_features", categorical_features),
            ("date_features", date_features),
            ("text_features", text_features),
        ]
    )
    by_dtype = categorical_features is not None
    table = raw.read(is_marked | is_text, by_dtype=by_dtype)
    kinds, is_categorical = table.schema.kinds.copy(), table.schema.is_categorical.copy()
    roles, zones = [Role.PLAIN] * len(kinds), [""] * len(kinds)
    orders: list[tuple[Level, ...]] = [()] * len(kinds)
    complaints = []
    for position in sorted({*table.columns, *np.flatnonzero(is_date).tolist()}):
        column = table.columns.get(position)
        with naming_column(raw.names, position):
            if is_marked[position] + 0 + is_date[position] + is_text[position] > 1:
                raise ColumnError("is listed as more than one of category, date and text.")
            if isinstance(column, Categories) and not (
                is_marked[position] or is_text[position]
            ):
                takes_dates = is_date[position] or is_auto(date_features)
                must_cast = is_date[position] or not by_dtype or raw.frame is None
                column = _cast_if_meant(
                    column, takes_dates=takes_dates, must_cast=must_cast
                )
            if is_date[position] and not (
                column and column.kind in (Kind.DATETIMES, Kind.NOTHING)
            ):
                raise ColumnError(
                    "is in date_features, but holds no dates. Convert it to datetimes."
                )
        if isinstance(column, Numbers):
            kinds[position], is_categorical[position] = column.kind, False
            if column.kind == Kind.DATETIMES:
                zones[position] = name_zone(column.zone)
                if is_date[position] or is_auto(date_features):
                    roles[position] = (
                        Role.FULL_CALENDAR if is_date[position] else Role.TESTED_CALENDAR
                    )
        elif column is not None:
            may_be_text = is_auto(text_features) and not (
                is_marked[position] or column.declared
            )
            if is_text[position] or (may_be_text and _is_free_text(column)):
                roles[position], kinds[position] = Role.WORDS, Kind.TEXT
            elif column.declared:
                roles[position], orders[position] = Role.ORDERED, column.declared
            elif column.declared is None and not is_marked[position]:
                roles[position] = Role.UNDECLARED
            if column.declared is None and (
                fault := _find_fault(column, is_marked[position])
            ):
                complaints.append(f"{name_column(raw.names, position)} {fault}")
    described = tuple(map(int, roles)), tuple(orders), tuple(zones)
    # A sparse matrix may have millions of columns, which are all plain.
    schema = Schema(
        raw.names, kinds, is_categorical, *(described if table.sparse is None else ())
    )
    table = schema.conform(table)
    return replace(table, complaints=(*complaints, *table.complaints))


def _probe(column: Categories) -> list[str]:
    """Return a few levels from all over a column, leaving out what stands for missing."""
    levels = column.levels[:: max(1, len(column.levels) // N_PROBED_LEVELS)]
    return [str(level) for level in levels if not is_null(level)]


def _cast_if_meant(column: Categories, *, takes_dates: bool, must_cast: bool) -> Column:
    """Return text as dates or numbers if that is what it holds, or if nothing else will do."""
    probed = _probe(column)
    if not must_cast and (column.declared is not None or not probed):
        return column
    is_dates = takes_dates and 2 * sum(map(bool, map(parse_date, probed))) > len(probed)
    # Digits alone are as often ids or codes as quantities, so it takes a fraction to tell.
    is_measured = len(column.levels) > MIN_DISTINCT_SHARE_OF_MEASUREMENTS * len(
        column.codes
    ) and any("." in level and parse_number(level) is not None for level in probed)
    if not (must_cast or is_dates or is_measured):
        return column
    result = cast_column(column, Kind.DATETIMES if is_dates else Kind.NUMBERS)
    is_meant = result.n_cast_rows >= MIN_CAST_SHARE * (
        result.n_cast_rows + result.n_failed_rows
    )
    if must_cast and not is_meant:
        raise ColumnError(
            f"holds text, such as {result.failed[0]!r}, where numbers or dates are expected. "
            "Convert it, or fit with it among the categorical_features."
        )
    return result.column if is_meant else column


def _is_free_text(column: Categories) -> bool:
    counts, probed = column.count_rows(), _probe(column)
    # A gap written as "" or "none" should not hide the text around it.
    n_rows = counts.sum() - counts.max(initial=1) + 1
    return bool(
        np.count_nonzero(counts) > max(MAX_FEW_LEVELS, MIN_DISTINCT_SHARE_OF_TEXT * n_rows)
        and 2 * sum(map(has_several_words, probed)) > len(probed)
    )


def _find_fault(column: Categories, is_marked: bool) -> str:
    """Say why the levels of a column with no category dtype may be no categories at all."""
    if is_marked:
        n_fractional = sum(isinstance(level, float) for level in column.levels)
        return (column.kind == Kind.NUMBERS and n_fractional > MAX_FRACTIONAL_LEVELS) * (
            f"is marked as categorical, but has {n_fractional:,} fractional values, like a "
            "measurement. Has a step dropped or moved columns? Mark columns by name."
        )
    probed = _probe(column)
    if len(column.levels) <= max(
        MAX_FEW_LEVELS, MIN_DISTINCT_SHARE_OF_MEASUREMENTS * len(column.codes)
    ):
        return ""
    is_dates = 2 * sum(map(bool, map(FORMATTED_DATE.fullmatch, probed))) > len(probed)
    formatted = [
        text
        for text in probed
        if FORMATTED_NUMBER.fullmatch(text) and parse_number(text) is None
    ]
    if not (is_dates or 4 * len(formatted) > len(probed)):
        return ""
    return (
        f"looks like {'dates' if is_dates else 'numbers'} in a format that is ambiguous, such as "
        f"{(probed if is_dates else formatted)[0]!r}, and is not read as such. Convert it, or give "
        "it a category dtype."
    )
