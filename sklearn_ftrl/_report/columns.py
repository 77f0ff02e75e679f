"""What became of each of the user's columns."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.hashed import HashedFeatures
from sklearn_ftrl._features.kinds import CATEGORIES
from sklearn_ftrl._features.kinds.words import TextBlock
from sklearn_ftrl._features.naming import Namer
from sklearn_ftrl._features.profile import MAX_COLUMNS
from sklearn_ftrl._features.read.schema import Role
from sklearn_ftrl._features.reading import kind_of
from sklearn_ftrl._training import Fitted

# Of more columns, only so many are listed: the most important.
MAX_LISTED_COLUMNS = MAX_COLUMNS
MAX_NAMED_FEATURES = 3


class ColumnReport(NamedTuple):
    """One column of a `Report`.

    Attributes
    ----------
    type : {"number", "category", "date", "text", "tags", "vector", "struct", "ignored"}
    note : str
        The features that were derived from the column, or why it is ignored.
    importance : float or None
        Its share of all the columns' importance. None if the model cannot tell.
    drift : str
        How it differs in the rows that were given to `report`, if it does.
    """

    type: str
    note: str
    importance: float | None
    drift: str = ""


def describe_columns(fitted: Fitted) -> dict[int, ColumnReport]:
    """Return the listed columns by position, in their order."""
    features = fitted.features
    if isinstance(features, HashedFeatures):
        types = ("number" if t is False else "category" for t in features.scheme.holds_text)
        described = {p: ColumnReport(kind, "hashed", None) for p, kind in enumerate(types)}
    else:
        shares = _share_importance(fitted)
        positions = _choose_listed(features, shares or {})
        derived = _name_derived(features)
        described = {
            p: _describe(
                features, p, derived, None if shares is None else shares.get(p, 0.0)
            )
            for p in positions
        }
    for position in described.keys() & features.columns.offset_columns:
        described[position] = ColumnReport("ignored", "added as the offset", None)
    return described


def _share_importance(fitted: Fitted) -> dict[int, float] | None:
    """Add up the features' importances by column; a pair's is divided equally."""
    if (found := fitted.model.importances()) is None:
        return None
    positions, sizes = found
    if encoder := fitted.features.encoder:
        positions, sizes = encoder.sources[positions].ravel(), np.repeat(sizes, 2)
    columns, places = np.unique(positions, return_inverse=True)
    totals = np.bincount(places, sizes, len(columns)) / (sizes.sum() or 1)
    largest = np.argsort(-totals, kind="stable")[: None if encoder else MAX_LISTED_COLUMNS]
    return dict(zip(columns[largest].tolist(), totals[largest].tolist(), strict=True))


def _choose_listed(features: Features, shares: dict[int, float]) -> list[int]:
    if features.columns.count <= MAX_LISTED_COLUMNS:
        return list(range(features.columns.count))
    return sorted(list(shares)[:MAX_LISTED_COLUMNS])


def _name_derived(features: Features) -> dict[int, tuple[list[str], int]]:
    """Return each column's first few derived features, and how many it has in all."""
    names: dict[int, list[str]] = defaultdict(list)
    counts: dict[int, int] = defaultdict(int)
    namer = Namer(features)
    if (encoder := features.encoder) is None:
        return {}
    for block in encoder.blocks if encoder.schema.parts else encoder.derived_blocks:
        for index, sources in enumerate(encoder.schema.owners[block.sources].tolist()):
            for position in set(sources):
                counts[position] += 1
                if len(names[position]) < MAX_NAMED_FEATURES:
                    names[position].append(block.feature_name(index, namer))
    return {position: (names[position], count) for position, count in counts.items()}


def _describe(
    features: Features,
    position: int,
    derived: dict[int, tuple[list[str], int]],
    importance: float | None,
) -> ColumnReport:
    if features.encoder is None:
        return ColumnReport("number", "", importance)
    schema = features.encoder.schema
    kind = kind_of(schema, position)
    has_words = (
        isinstance(b, TextBlock) and position in b.columns for b in features.encoder.blocks
    )
    if schema.role(position) == Role.LEVELS_AND_WORDS and not any(has_words):
        kind = CATEGORIES
    if schema.is_categorical[position] and position not in derived:
        return ColumnReport("ignored", kind.why_ignored, importance)
    names, count = derived.get(position, ([], 0))
    more = f" and {count - len(names):,} more" if count > len(names) else ""
    is_itself = names == [features.columns.name(position)]
    return ColumnReport(kind.name, "" if is_itself else ", ".join(names) + more, importance)
