"""The kinds of column. Each is a `ColumnKind` in a module of its own, and a line in `KINDS`."""

from sklearn_ftrl._features.kinds.categories import CategoryKind
from sklearn_ftrl._features.kinds.dates import DateKind
from sklearn_ftrl._features.kinds.kind import ColumnKind
from sklearn_ftrl._features.kinds.numbers import NumberKind
from sklearn_ftrl._features.kinds.text import TextKind

# A column goes to the first kind that takes it. Features stand in the order of their places.
KINDS: tuple[ColumnKind, ...] = (
    DATES := DateKind(place=2),
    NumberKind(place=0),
    TextKind(place=3),
    CATEGORIES := CategoryKind(place=1),
)
KINDS_BY_PLACE = sorted(KINDS, key=lambda kind: kind.place)
