from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

BUCKET: int
WHOLE: int
EXACT: int
RAW: int
IDS_AS_TEXT: int
WORDS: int
ID_BUCKETS: int
PHRASES: int
CALENDAR: int
SKIPPED: int
HELD_TEXT: int
HELD_NUMBERS: int
UNKNOWN: int
INTEGER_SALT: int
FLOAT_SALT: int
HOUR_SALT: int
WEEKDAY_SALT: int
WORD_SALT: int
RAW_TOKEN: int
MISSING_TOKEN: int

class RecordHasher:
    def __init__(self, scheme: Any) -> None: ...
    def hash_all(
        self, records: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
    def hash_one(
        self, fields: Mapping[str, Any]
    ) -> tuple[np.ndarray, np.ndarray] | None: ...
