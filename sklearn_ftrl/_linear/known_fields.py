"""The fields that a model with a hasher was trained on, and what later rows have instead."""

import warnings
from dataclasses import replace
from typing import Any
from weakref import finalize

from sklearn_ftrl._base.names import MAX_NAMES_SHOWN
from sklearn_ftrl._tables.hashing import signs
from sklearn_ftrl._tables.hashing.fields import ColumnFields, Fields, open_fields
from sklearn_ftrl._tables.hashing.scheme import Scheme
from sklearn_ftrl._tables.schema import check_width

# The fields that have had their warning, by the id of a scheme, which itself never changes.
_warned: dict[int, set[str]] = {}
# So many are remembered, since requests may bring new keys without end.
MAX_WARNED_FIELDS = 1000


def open_by_name(X: Any, scheme: Scheme) -> Fields:
    """Open rows; the columns of an array are taken to be those of the first training rows."""
    fields = open_fields(X)
    if isinstance(fields, ColumnFields) and scheme.known:
        if fields.names is None:
            fields.names = scheme.positions or scheme.known
            check_width(len(fields.names), fields.n_columns, "the model")
        elif not any(map(scheme.reads, fields.names)):
            raise ValueError(
                f"X has none of the model's fields, such as {scheme.known[0]!r}. Name its columns "
                "as in training."
            )
    return fields


def describe_fields(fields: Fields) -> dict[str, bool | None]:
    """Return each field, and whether it holds text or numbers, if that can be told."""
    types = signs.find_text(fields.heads())
    return {name: types.get(name) for name in fields.field_names}


def with_fields(scheme: Scheme, found: dict[str, bool | None]) -> Scheme:
    """Return a scheme that knows these fields too."""
    news = {
        name: is_text
        for name, is_text in found.items()
        if name not in scheme.types or (scheme.types[name] is None and is_text is not None)
    }
    if not news:
        return scheme
    types = scheme.types | news
    return replace(scheme, known=tuple(types), holds_text=tuple(types.values()))


def warn_of_changes(fields: Fields, scheme: Scheme) -> None:
    """Compare rows with those of training."""
    unseen = [name for name in fields.field_names if not scheme.reads(name)]
    warn_of_surprises(
        scheme, unseen + signs.find_changed_types(fields.heads(), scheme, scheme.types)
    )
    if isinstance(fields, ColumnFields) and scheme.positions:
        absent = [name for name in scheme.positions if name not in fields.field_names]
        if _first_time(scheme, [f"no {name}" for name in absent]):
            warnings.warn(
                f"X lacks {list_fields(absent)} that training had, which adds nothing. Pass it, or "
                "train without it.",
                stacklevel=2,
            )


def warn_of_surprises(scheme: Scheme, names: list[str]) -> None:
    """Warn, once for each, of fields that are unknown or have changed their type."""
    names = _first_time(scheme, names)
    for name in filter(scheme.reads, names):
        warnings.warn(
            signs.describe_changed_type(name, bool(scheme.types[name])), stacklevel=3
        )
    if unseen := [name for name in names if not scheme.reads(name)]:
        warnings.warn(
            f"X has {list_fields(unseen)} that training never had, which is ignored. Check the "
            "spelling, or drop it.",
            stacklevel=3,
        )


def list_fields(names: list[str]) -> str:
    if len(names) == 1:
        return f"the field {names[0]!r}"
    return f"a set of {len(names):,} fields, such as {names[:MAX_NAMES_SHOWN]},"


def _first_time(scheme: Scheme, names: list[str]) -> list[str]:
    if not names:
        return names
    if id(scheme) not in _warned:
        _warned[id(scheme)] = set()
        finalize(scheme, _warned.pop, id(scheme), None)
    warned = _warned[id(scheme)]
    new = [name for name in names if name not in warned and len(warned) < MAX_WARNED_FIELDS]
    warned.update(new)
    return new
