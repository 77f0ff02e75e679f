"""The fields that a model with a hasher was trained on, and what later rows have instead."""

from dataclasses import replace
from typing import Any
from weakref import finalize

from sklearn_ftrl._base.names import MAX_NAMES_SHOWN, check_width
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._features.hashing import signs
from sklearn_ftrl._features.hashing.fields import ColumnFields, Fields, open_fields
from sklearn_ftrl._features.hashing.scheme import Scheme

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


def check_fields(fields: Fields, scheme: Scheme) -> None:
    """Compare rows with those of training."""
    needed = scheme.positions if isinstance(fields, ColumnFields) else None
    if absent := [name for name in needed or () if name not in fields.field_names]:
        raise ValueError(
            f"X lacks {list_fields(absent)} that training had. Add it, as nulls if its values are "
            "not known."
        )
    unknown: dict[str, list[Any]] = {
        name: [] for name in fields.field_names if not scheme.reads(name)
    }
    _check_values(scheme, fields.heads() | unknown)


def check_surprises(scheme: Scheme, surprises: list[tuple[str, Any]]) -> None:
    """Check the fields of a dict that are unknown, or whose value has another type."""
    _check_values(scheme, {name: [value] for name, value in surprises})


def _check_values(scheme: Scheme, heads: signs.Heads) -> None:
    changed = signs.check_types(heads, scheme, scheme.types)
    for name in _first_time(scheme, list(changed)):
        warn(changed[name])
    if unknown := _first_time(scheme, [name for name in heads if not scheme.reads(name)]):
        warn(
            f"X has {list_fields(unknown)} that training never had, which is ignored. Check the "
            "spelling, or drop it."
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
