"""The descriptions of the parameters that mark columns, for every family's docstrings."""

from textwrap import indent

COLUMN_PARAMETERS = """\
categorical_features : "from_dtype", None or array-like, default="from_dtype"
    A mask, positions or names of columns that are categorical, besides a frame's text and
    category columns. None means that no column is.
date_features : "auto", None or array-like, default="auto"
    The datetime columns that also get their hour, weekday, day, month and day of the year,
    as far as their span and resolution allow. "auto" keeps the parts that the target follows.
    A dict lists the parts of each column.
text_features : "auto", None or array-like, default="auto"
    The columns of free text, which are read by their words. "auto" takes those that are
    mostly distinct and of several words.
offset_column : str, int, list or None, default=None
    The column of X that is added to the raw scores, such as the logarithm of an exposure; or
    a list with one for each score. The model learns nothing else from it."""
INDENTED_COLUMN_PARAMETERS = indent(COLUMN_PARAMETERS, "    ").lstrip()
