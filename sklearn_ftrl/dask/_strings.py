"""Finding the columns of lists that Dask has turned into strings.

By default Dask converts every column of objects to its string dtype when it makes a frame, so
that ``["a", "b"]`` arrives as ``"['a', 'b']"``. The text cannot be trusted to give the list
back: NumPy, for one, prints only the ends of a long array.
"""

import re
from typing import Any

# How Python and NumPy print a list, an array, a set, a dict or a tuple.
_ITEM = r"""\s*(?:b?'|"[^"]*'|-?\d|np\.|None|nan|True|False|[\[({])"""
PRINTED_COLLECTION = re.compile(
    rf"\[\]|\{{\}}|\(\)|set\(\)|\[{_ITEM}.*\]|(?:frozenset\()?\{{{_ITEM}.*\}}\)?|\({_ITEM}.*,.*\)",
    re.DOTALL,
)
# Free text may look like that now and then, so it takes over this share of a block's first rows.
MAX_PRINTED_SHARE, N_JUDGED_ROWS = 0.1, 1000


def check_strings(X: Any) -> Any:
    """Return a block of X, unless one of its columns holds printed collections."""
    for name, column in X.items() if hasattr(X, "columns") else ():
        if column.dtype.name != "string":
            continue
        texts = column.dropna().iloc[:N_JUDGED_ROWS].tolist()
        printed = list(filter(PRINTED_COLLECTION.fullmatch, texts))
        if len(printed) > MAX_PRINTED_SHARE * len(texts):
            raise ValueError(
                f"Column {name!r} holds strings such as {printed[0][:40]!r}, which is what "
                "Dask makes of lists. To keep lists, call dask.config.set("
                "{'dataframe.convert-string': False}) before making the frame. If strings are "
                "meant, convert the column with astype(object)."
            )
    return X
