"""Fields that have changed between text and numbers since training, and so hash apart."""

import re
from collections.abc import Mapping
from typing import Any

from sklearn_ftrl._features.hashing.scheme import Scheme
from sklearn_ftrl._features.read.casts import parse_number
from sklearn_ftrl._kernels.features import records

# Text that is hashed as the whole number that it spells.
ID_TEXT = re.compile(r"[0-9]+(\.0)?|-[1-9][0-9]*")

Heads = Mapping[str, list[Any]]


def find_text(heads: Heads) -> dict[str, bool]:
    """Tell the fields of text from those of numbers, leaving out those of both or neither."""
    found = {
        name: {isinstance(value, str) for value in values if _is_plain(value)}
        for name, values in heads.items()
    }
    return {name: types.pop() for name, types in found.items() if len(types) == 1}


def check_types(
    heads: Heads, scheme: Scheme, held_text: Mapping[str, bool | None]
) -> dict[str, str]:
    """Refuse a number that training had in the other spelling, unless both hash alike.

    ``ids_as_text=False`` asks to keep them apart. Then return a warning for each such field.
    """
    changed = {}
    for name, values in heads.items():
        was_text, rule = held_text.get(name), scheme.rule_of(name)
        if was_text is None or rule & (records.WORDS | records.SKIPPED):
            continue
        for value in values:
            if isinstance(value, str) != was_text and _hashes_apart(value, rule):
                before, now = ("text", "numbers") if was_text else ("numbers", "text")
                changed[name] = (
                    f"Column {name!r} held {before} in fit but now holds {now}, such as "
                    f"{value!r}, which is hashed apart. Convert it back."
                )
    if changed and scheme.ids_as_text:
        raise ValueError(next(iter(changed.values())))
    return changed


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | int | float) and value == value


def _hashes_apart(value: Any, rule: int) -> bool:
    if not _is_plain(value) or parse_number(value) is None:
        return False
    is_id = ID_TEXT.fullmatch(value) if isinstance(value, str) else value % 1 == 0
    return not (is_id and rule & records.IDS_AS_TEXT)
