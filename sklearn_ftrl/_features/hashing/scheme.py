"""Everything that decides where a field's value lands."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import MAX_COLUMNS
from sklearn_ftrl._base.persistence import fields_of
from sklearn_ftrl._features.hashing import values
from sklearn_ftrl._features.hashing.bags import Bag, with_name
from sklearn_ftrl._features.hashing.phrases import split_off_phrases
from sklearn_ftrl._features.kinds.tokens import Tokens, has_several_words
from sklearn_ftrl._features.read.columns import LIST_TYPES, ColumnError, Kind, to_level
from sklearn_ftrl._features.read.frames import name_column, naming_column
from sklearn_ftrl._kernels.features import hashing, records

NUMBER_RULES = {
    "auto": records.BUCKET | records.WHOLE,
    "buckets": records.BUCKET,
    "raw": records.RAW,
}


@dataclass(frozen=True)
class Scheme:
    """`FieldHasher`'s parameters, with fields by name.

    A model's scheme also has the fields that it was trained on, and ignores any other.

    Attributes
    ----------
    known, holds_text
        Those fields, and whether each held text or numbers; None if it held both, or neither.
    positions
        The columns by which the parameters' positions were read.
    skipped
        Fields that add nothing, since they hold the model's offset.
    id_buckets, phrases, calendar
        Whether ``ids_as_text``, ``text_features`` and ``date_features`` are "auto".
    """

    n_features: int
    crosses: tuple[tuple[str, ...], ...]
    exact_fields: frozenset[str]
    numbers: str
    missing: str
    text_fields: frozenset[str] = frozenset()
    ids_as_text: bool = False
    crosses_all: bool = False
    known: tuple[str, ...] | None = None
    holds_text: tuple[bool | None, ...] = ()
    positions: tuple[str, ...] | None = None
    skipped: frozenset[str] = frozenset()
    id_buckets: bool = False
    phrases: bool = False
    calendar: bool = False

    def __post_init__(self) -> None:
        if not (
            0 < self.n_features <= MAX_COLUMNS
            and self.numbers in NUMBER_RULES
            and all(len(names) > 1 and not self.crosses_all for names in self.crosses)
            and len(self.known or ()) == len(self.holds_text)
        ):
            raise ValueError("The settings of the hashed fields do not fit together.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(fields_of(self).values())  # Without the compiled hasher.

    def without_fields(self) -> "Scheme":
        return replace(self, known=None, holds_text=(), positions=None, skipped=frozenset())

    @cached_property
    def types(self) -> dict[str, bool | None]:
        """`holds_text` by name."""
        return dict(zip(self.known or (), self.holds_text, strict=True))

    def reads(self, name: str) -> bool:
        return self.known is None or name in self.types

    def crosses_among(self, names: Iterable[str]) -> list[tuple[str, ...]]:
        """Return the crosses all of whose fields are among some."""
        present = set(names)
        if self.crosses_all:
            return list(combinations(sorted(present), 2))
        return [cross for cross in self.crosses if present.issuperset(cross)]

    def rule_of(self, name: str | None) -> int:
        """Return the flags that say what a field's values add."""
        rule = values.LABELS if name in self.exact_fields else NUMBER_RULES[self.numbers]
        if self.ids_as_text and rule & records.WHOLE:
            rule |= records.IDS_AS_TEXT
        if name not in self.exact_fields:
            rule |= records.ID_BUCKETS * (self.id_buckets and self.numbers == "auto")
            rule |= records.PHRASES * self.phrases | records.CALENDAR * self.calendar
        rule |= records.SKIPPED * (name in self.skipped)
        return rule | records.WORDS * (name in self.text_fields)

    def hash_named(self, name: str, data: Any) -> list[Bag]:
        """Return the tokens of one field, given as a series or an array.

        Only the first bag takes part in crosses. A second has the words of phrases.
        """
        if name in self.text_fields:
            cells = data.tolist() if isinstance(data, np.ndarray) else data.to_list()
            alone = replace(self, crosses=()).without_fields().record_hasher
            return [Bag(*alone.hash_all([{name: cell} for cell in cells]))]
        with naming_column((name,), 0):
            hinted = values.hash_field(data, self.rule_of(name))
            bag, words = split_off_phrases(hinted, data)
        bag = values.with_missing_tokens(bag) if self.missing == "token" else bag
        token = hashing.hash_objects(values.as_objects([name]))[0].item()
        return [with_name(token, one) for one in (bag, words) if one is not None]

    @cached_property
    def record_hasher(self) -> records.RecordHasher:
        return records.RecordHasher(self)

    # The rest serves that hasher.

    def rules(self) -> tuple[dict[str, int], int]:
        """Return the rules of some fields, and that of all the others."""
        if self.known is None:
            listed = self.exact_fields | self.text_fields
            return {name: self.rule_of(name) for name in listed}, self.rule_of(None)
        held = {True: records.HELD_TEXT, False: records.HELD_NUMBERS, None: 0}
        rules = {name: self.rule_of(name) | held[self.types[name]] for name in self.known}
        return rules, records.UNKNOWN

    @staticmethod
    def as_dict(row: Any) -> dict[Any, Any]:
        if not isinstance(row, Mapping):
            raise TypeError(
                f"Each row must be a dict of its fields, got a {type(row).__name__}."
            )
        return dict(row)

    @staticmethod
    def weighted_items(cell: Any) -> Iterable[tuple[Any, float]]:
        return zip(values.as_items(cell), values.weights_of(cell), strict=True)

    @staticmethod
    def words_of(text: str) -> list[int]:
        return list(Tokens.of([str.__str__(text)]).tokens.tolist())

    @staticmethod
    def words_of_phrase(text: str) -> list[int]:
        return Scheme.words_of(text) if has_several_words(text) else []

    seconds_of = staticmethod(values.seconds_of)

    @staticmethod
    def plain(item: Any) -> tuple[Any, bool]:
        """Return a scalar as a string, a number or None, and whether it is a moment in time."""
        if isinstance(item, (*LIST_TYPES, Mapping)):
            raise ColumnError(values.NESTED)
        level, kind = to_level(item)
        return level, kind == Kind.DATETIMES

    @staticmethod
    def name_error(name: str, error: Exception) -> ValueError:
        fault = str(error)
        if isinstance(error, OverflowError):
            fault = values.TOO_LARGE.get(fault, values.TOO_LARGE["float64"])
        return ValueError(f"{name_column((name,), 0)} {fault}")
