"""The levels that a fit has seen, and new rows in their codes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._features.read.casts import as_number, loosen
from sklearn_ftrl._features.read.columns import Categories, ColumnError, Level
from sklearn_ftrl._features.read.frames import name_column, naming_column
from sklearn_ftrl._features.read.schema import Role, Table

# Levels are "nearly all unseen" from this share of this many rows, if the fit led us to expect
# under that share.
UNSEEN_SHARE, MIN_JUDGED_ROWS, MAX_EXPECTED_UNSEEN_SHARE = 0.9, 20, 0.5

REMEDY = "Write them as in fit, or fit again."


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The levels of one column. The two codes after theirs mean missing and unseen.

    ``singleton_share`` is the share of the training rows whose level occurred once, which
    estimates how many new rows will have an unseen one. With ``ignores_case``, a level that differs
    from just one of these by letter case or outer spaces is that one.
    """

    column: int
    levels: tuple[Level, ...]
    singleton_share: float = 1.0
    ignores_case: bool = False

    def __post_init__(self) -> None:
        if len(set(self.levels)) != len(self.levels):
            raise ValueError("A vocabulary's levels must be distinct.")

    @property
    def n_codes(self) -> int:
        """The number of levels, plus two."""
        return len(self.levels) + 2

    @cached_property
    def _code_of(self) -> dict[Level, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _code_of_number(self) -> dict[Level, int]:
        """The codes of the levels that are or spell a number, unless two spell the same."""
        numbers = list(map(as_number, self.levels))
        counts = Counter(numbers)
        return {
            n: code
            for code, n in enumerate(numbers)
            if not isinstance(n, str) and counts[n] == 1
        }

    @cached_property
    def _code_of_spelling(self) -> dict[Level, int]:
        """The codes under `loosen`, unless two levels share a spelling."""
        if not self.ignores_case:
            return self._code_of_number
        spellings = list(map(loosen, self.levels))
        counts = Counter(spellings)
        return {one: code for code, one in enumerate(spellings) if counts[one] == 1}

    def code_levels(self, levels: Sequence[Level]) -> np.ndarray:
        """Return the codes of some levels, and then of a gap. 7, 7.0 and "7" are one level."""
        unseen = len(self.levels) + 1
        codes = [self._code_of.get(level, unseen) for level in levels]
        if unseen in codes and self._code_of_spelling:
            respell = loosen if self.ignores_case else as_number
            codes = [
                self._code_of_spelling.get(respell(level), unseen)
                if code == unseen
                else code
                for code, level in zip(codes, levels, strict=True)
            ]
        return np.array([*codes, len(self.levels)], np.int32)

    def encode(self, column: Categories) -> np.ndarray:
        """Return each row's code."""
        if column.levels == self.levels:
            return np.where(column.codes < 0, np.int32(len(self.levels)), column.codes)
        return self.code_levels(column.levels).take(column.codes)

    def find_fault(self, column: Categories, codes: np.ndarray) -> str:
        """Say if the column has nearly no level that the fit had, as after a change of format."""
        is_words = (
            self.levels
            and not self._code_of_number
            and self.singleton_share <= MAX_EXPECTED_UNSEEN_SHARE
        )
        if (
            is_words
            and column.levels
            and not any(isinstance(as_number(level), str) for level in column.levels)
        ):
            fault = f"held text such as {self.levels[0]!r} in fit but now holds numbers. {REMEDY}"
            # One number may be a new level, such as the model 500.
            if len(column.levels) > 1:
                raise ColumnError(fault)
            return fault
        if len(codes) < MIN_JUDGED_ROWS or self.singleton_share > MAX_EXPECTED_UNSEEN_SHARE:
            return ""
        is_unseen, n_present = codes > len(self.levels), int((column.codes >= 0).sum())
        if np.count_nonzero(is_unseen) <= UNSEEN_SHARE * max(n_present, MIN_JUDGED_ROWS):
            return ""
        unseen = np.unique(column.codes[is_unseen])
        # The rows of one new shop are no fault, nor are those of later days.
        if len(unseen) < min(len(self.levels), 5) or self._is_continued_by(
            [column.levels[code] for code in unseen]
        ):
            return ""
        return (
            f"has levels that fit never saw in {is_unseen.mean():.0%} of the rows, such as "
            f"{column.levels[unseen[0]]!r}, where fit had {self.levels[0]!r}. {REMEDY}"
        )

    def _is_continued_by(self, levels: Sequence[Level]) -> bool:
        """Return whether the levels are numbers that count on from ours, as periods do."""
        numbers = [list(map(as_number, x)) for x in (self.levels, levels)]
        # In an array of strings, each would take the room of the longest.
        if any(isinstance(number, str) for part in numbers for number in part):
            return False
        ours, theirs = map(np.array, numbers)
        if len(ours) < 2 or not {ours.dtype.kind, theirs.dtype.kind} <= set("iuf"):
            return False
        return bool(0 < theirs.min() - ours.max() <= np.diff(np.sort(ours)).max())


class CodedTable:
    """A table whose category columns are put in the codes of fitted vocabularies, once each."""

    def __init__(self, table: Table, vocabularies: Iterable[Vocabulary]) -> None:
        self.table, self.vocabularies = table, {v.column: v for v in vocabularies}
        self._codes: dict[int, np.ndarray] = {}

    def codes(self, position: int) -> np.ndarray:
        if position not in self._codes:
            column = self.table.categories(position)
            self._codes[position] = self.vocabularies[position].encode(column)
        return self._codes[position]

    def piece(self, rows: slice) -> "CodedTable":
        """Return a run of the rows, without coding them again."""
        piece = CodedTable(self.table.take(rows), self.vocabularies.values())
        piece._codes = {position: codes[rows] for position, codes in self._codes.items()}
        return piece

    def keys(self, columns: tuple[int, ...]) -> tuple[np.ndarray, int]:
        """Return each row's key for one column or a pair, and how many keys there can be."""
        keys = self.codes(columns[0]).astype(np.int64)
        n_keys = self.vocabularies[columns[0]].n_codes
        for position in columns[1:]:
            size = self.vocabularies[position].n_codes
            keys, n_keys = keys * size + self.codes(position), n_keys * size
        return keys, n_keys

    def warn_of_unseen_levels(self) -> None:
        for position, vocabulary in self.vocabularies.items():
            if self.table.schema.role(position) == Role.LEVELS_AND_WORDS:
                continue  # New strings are expected, and are read by their words.
            with naming_column(self.table.names, position):
                fault = vocabulary.find_fault(
                    self.table.categories(position), self.codes(position)
                )
            if fault:
                warn(f"{name_column(self.table.names, position)} {fault}")
