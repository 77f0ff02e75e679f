"""The package's warnings, which point at the user's own line."""

import sys
import warnings

# The packages through which a user's call may come.
LIBRARIES = ("sklearn_ftrl", "sklearn", "joblib", "contextlib")


class DataWarning(UserWarning):
    """Something about the data, or about a choice of yours, deserves a look."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    frame, level = sys._getframe(), 1
    while (
        frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in LIBRARIES
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
