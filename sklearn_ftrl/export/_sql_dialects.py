"""How each database spells the few things in which they differ."""

import math
from typing import Any, NamedTuple


class Dialect(NamedTuple):
    """Templates, each for one column or constant.

    ``stage`` keeps an engine from copying a step's formulas into every place that uses them.
    """

    real: str
    infinity: str
    number: str
    date: str
    duration: str
    text: str = "CAST({0} AS TEXT)"
    divide_integers: str = "/"
    largest: str = "GREATEST"
    stage: str = "MATERIALIZED "
    max_columns: int = 1600

    def literal(self, value: Any) -> str:
        if isinstance(value, str):
            if "\0" in value:
                raise ValueError(f"SQL cannot hold the NUL in {value!r}. Rename it.")
            return "'" + value.replace("'", "''") + "'"
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, int):
            return f"({value})" if value < 0 else str(value)
        if math.isnan(value):
            return "CAST(NULL AS DOUBLE PRECISION)"
        # With an exponent, no engine takes it for a decimal.
        digits = repr(abs(float(value)))
        digits = self.real.format(digits if "e" in digits else f"{digits}e0")
        digits = self.infinity if math.isinf(value) else digits
        return f"(-{digits})" if value < 0 else digits


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


_NUMBER = "NULLIF(CAST({0} AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))"
_DUCKDB_NUMBER = _NUMBER.format(
    "COALESCE(TRY_CAST({0} AS DOUBLE), CAST(CAST({0} AS BOOLEAN) AS DOUBLE))"
)
_INFINITY = "CAST('Infinity' AS DOUBLE PRECISION)"
_EPOCH = "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)"
# PostgreSQL has no cast from a boolean to a real. As text, a real keeps all its digits.
_POSTGRESQL_NUMBER = _NUMBER.format(
    "CASE LOWER({0}::text) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {0}::text END"
)
# SQLite would cast '$12' to 0 in silence. Its JSON parser takes 'true', and raises at that.
_SQLITE_STRICT = "CAST(json_extract(LOWER(NULLIF(TRIM({0}), '')), '$') AS REAL)"
_SQLITE_NUMBER = (
    "CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) ELSE "
    + _SQLITE_STRICT
    + " END"
)
_SQLITE_DATE = (
    "COALESCE(strftime('%s', {0}) + (strftime('%f', {0}) - strftime('%S', {0})), "
    f"{_SQLITE_STRICT})"
)

DIALECTS = {
    "duckdb": Dialect(
        "{0}",
        _INFINITY,
        _DUCKDB_NUMBER,
        _EPOCH,
        _EPOCH,
        divide_integers="//",
        stage="",
        max_columns=10**6,
    ),
    "postgresql": Dialect("'{0}'::float8", _INFINITY, _POSTGRESQL_NUMBER, _EPOCH, _EPOCH),
    "sqlite": Dialect(
        "{0}", "9e999", _SQLITE_NUMBER, _SQLITE_DATE, _SQLITE_NUMBER, largest="MAX"
    ),
}
