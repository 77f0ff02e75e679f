"""Rows as the library of an imported model reads them, where that differs from our way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.names import column_names, open_frame
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.read.casts import as_number
from sklearn_ftrl._features.read.columns import Level, to_categories
from sklearn_ftrl._features.read.frames import name_column
from sklearn_ftrl._features.read.schema import Table


@dataclass(frozen=True, eq=False)
class PeerInput:
    """What is done to the rows of an imported model.

    Attributes
    ----------
    underscores_spaces
        LightGBM writes a space in a column's name as an underscore, so its models take either.
    rounds_integers
        LightGBM reads an array of integers as float32.
    needs_dense
        XGBoost takes an absent entry for missing, which a sparse table of categories cannot say.
    level_columns, code_columns
        The category columns whose levels stand for other codes, and those that held the codes.
    base_score
        XGBoost puts an offset in the place of this bias, and does not add the two.
    """

    underscores_spaces: bool = False
    rounds_integers: bool = False
    needs_dense: bool = False
    level_columns: tuple[int, ...] = ()
    code_columns: tuple[int, ...] = ()
    base_score: np.ndarray | None = None

    def check(self, encoder: TableEncoder | None) -> None:
        known = {v.column for v in encoder.vocabularies} if encoder else set()
        is_sound = {*self.level_columns, *self.code_columns} <= known
        require(is_sound, "a column of levels or codes is not a category")

    def prepare(self, X: Any) -> Any:
        if self.needs_dense and sp.issparse(X):
            raise ValueError(
                "An XGBoost model with category columns needs dense rows or a frame."
            )
        X = _underscore_spaces(X) if self.underscores_spaces else X
        return round_integers(X) if self.rounds_integers else X

    def decode(self, X: Any, checked: Any, encoder: TableEncoder | None) -> Any:
        """Return the checked rows of X with levels in place of any codes."""
        _check_codes(X, checked, self.code_columns)
        if encoder is None or not self.level_columns:
            return checked
        return _decode_levels(X, checked, encoder, self.level_columns)


def _underscore_spaces(X: Any) -> Any:
    """Return a frame with the names that LightGBM stores for its columns."""
    frame = open_frame(X)
    names = column_names(frame) or ()
    renamed = {name: name.replace(" ", "_") for name in names if " " in name}
    return frame.rename(renamed).to_native() if frame is not None and renamed else X


def round_integers(X: Any) -> Any:
    """Return an array or list of integers as float32, and anything else as it is."""
    array = np.asarray(X) if isinstance(X, list | tuple) else X
    is_integer = isinstance(array, np.ndarray) and array.dtype.kind in "iu"
    return array.astype(np.float32) if is_integer else X


def _check_codes(X: Any, table: Table, columns: Sequence[int]) -> None:
    """Refuse values that the library would turn into other codes before using them."""
    for column in columns:
        name = name_column(table.names, column)
        for level in table.categories(column).levels:
            if isinstance(level, float) and level % 1:
                raise ValueError(
                    f"{name} holds {level}, but its categories are whole numbers. Cut off the "
                    "fractions, as the model's library does."
                )
        # For a model of an array, the library takes the codes of a pandas category.
        if table.names is None and hasattr(X, "iloc"):
            categories = list(getattr(X.dtypes.iloc[column], "categories", ()))
            if categories != list(range(len(categories))):
                raise ValueError(
                    f"{name} has the category dtype, but the model knows only numbers. Pass the "
                    "numbers of training, such as its cat.codes."
                )


def _decode_levels(
    X: Any, table: Table, encoder: TableEncoder, columns: Sequence[int]
) -> Table:
    """Turn numbers into levels, in the columns that were pandas categories in training.

    The libraries read an array as codes. Where the levels are numbers too, the array could
    as well hold those, so it is refused.
    """
    known = {v.column: v.levels for v in encoder.vocabularies}
    frame, decoded = open_frame(X), dict(table.columns)
    # No library reads an array that has words in it, so such a one holds levels.
    if frame is None and not all(_are_numbers(table.categories(c).levels) for c in known):
        return table
    for column in columns:
        given, levels = table.categories(column), known[column]
        if not (given.levels and _are_numbers(given.levels)):
            continue
        name = name_column(table.names, column)
        has_number = any(_are_numbers([level]) for level in levels)
        if frame is not None and (has_number or not frame[:, column].dtype.is_numeric()):
            continue
        if has_number:
            raise ValueError(
                f"{name} was a category with levels such as {levels[0]!r}, so an array could "
                "hold its levels or its codes. Pass a frame, with the levels."
            )
        codes: Any = list(map(as_number, given.levels))
        if unknown := [code for code in codes if code not in range(len(levels))]:
            raise ValueError(
                f"{name} holds {unknown[0]}, which is neither a level, such as {levels[0]!r}, nor "
                f"a code from 0 to {len(levels) - 1}. Write a missing level as NaN."
            )
        decoded[column] = to_categories(given.codes, [levels[code] for code in codes])
    return replace(table, columns=decoded)


def _are_numbers(levels: Sequence[Level]) -> bool:
    return not any(isinstance(as_number(level), str) for level in levels)
