"""The kinds of column. Each is a `ColumnKind` in a module of its own, and an entry here."""

from sklearn_ftrl._features.kinds.categories import CategoryKind
from sklearn_ftrl._features.kinds.dates import DateKind
from sklearn_ftrl._features.kinds.kind import ColumnKind
from sklearn_ftrl._features.kinds.numbers import NumberKind
from sklearn_ftrl._features.kinds.structs import StructKind
from sklearn_ftrl._features.kinds.tags import TagKind
from sklearn_ftrl._features.kinds.text import TextKind
from sklearn_ftrl._features.kinds.vectors import VectorKind

# A column goes to the first kind that takes it. Features stand in the order of their places.
FLAT_KINDS: tuple[ColumnKind, ...] = (
    DATES := DateKind(place=2),
    NumberKind(place=0),
    TextKind(place=3),
    CATEGORIES := CategoryKind(place=1),
)
NESTED_KINDS = StructKind(place=4), VectorKind(place=5), TagKind(place=6)
KINDS = *FLAT_KINDS, *NESTED_KINDS
KINDS_BY_PLACE = sorted(KINDS, key=lambda kind: kind.place)
