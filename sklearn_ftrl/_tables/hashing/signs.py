"""Signs in a field's first values that it will be hashed otherwise than its owner expects."""

import warnings
from collections.abc import Mapping
from typing import Any

from sklearn_ftrl._tables.hashing.scheme import Scheme
from sklearn_ftrl._tables.roles import MAX_FEW_LEVELS

# Names and addresses have fewer words than sentences do.
MIN_WORDS_OF_TEXT = 5

Heads = Mapping[str, list[Any]]


def find_text(heads: Heads) -> dict[str, bool]:
    """Tell the fields of text from those of numbers, leaving out those of both or neither."""
    found = {
        name: {
            isinstance(v, str)
            for v in values
            if isinstance(v, str | int | float) and v == v
        }
        for name, values in heads.items()
    }
    return {name: types.pop() for name, types in found.items() if len(types) == 1}


def describe_changed_type(name: str, was_text: bool) -> str:
    before, now = ("text", "numbers") if was_text else ("numbers", "text")
    return (
        f"Column {name!r} held {before} in fit but now holds {now}, and 7 and '7' are hashed "
        "apart. Convert it back, or train with FieldHasher(ids_as_text=True)."
    )


def find_changed_types(
    heads: Heads, scheme: Scheme, fitted: Mapping[str, bool | None]
) -> list[str]:
    """Return the fields that have changed between text and numbers, where that matters."""
    return [
        name
        for name, is_text in find_text(heads).items()
        if fitted.get(name) not in (None, is_text) and scheme.minds_type(name)
    ]


def warn_of_free_text(heads: Heads, scheme: Scheme) -> None:
    """A sentence that is hashed whole never comes again, so nothing can be learned from it."""
    for name, values in heads.items():
        if (
            len(values) <= MAX_FEW_LEVELS
            or name in scheme.text_fields | scheme.exact_fields
        ):
            continue
        texts = [value for value in values if isinstance(value, str)]
        sentences = {
            text for text in texts if text.count(" ", 0, 200) >= MIN_WORDS_OF_TEXT - 1
        }
        if len(sentences) > max(MAX_FEW_LEVELS, 0.7 * len(texts)):
            warnings.warn(
                f"Column {name!r} looks like free text, but each value is hashed whole. List it in "
                "FieldHasher's text_features to hash its words, or in categorical_features.",
                stacklevel=3,
            )
