"""``sklearn-ftrl fit``."""

import ast
from argparse import Namespace
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sklearn_ftrl._blend.estimator import BlendClassifier, BlendRegressor
from sklearn_ftrl._features.read.amounts import find_reading, parse_amount
from sklearn_ftrl._features.read.casts import Cast, loosen
from sklearn_ftrl._features.read.columns import Categories
from sklearn_ftrl._features.read.frames import naming_column, read_column
from sklearn_ftrl._features.reader import Given
from sklearn_ftrl._linear.classifier import FTRLClassifier
from sklearn_ftrl._linear.regressor import FTRLRegressor
from sklearn_ftrl._network.classifier import RpropClassifier
from sklearn_ftrl._network.regressor import RpropRegressor
from sklearn_ftrl._storage import save
from sklearn_ftrl._trees.classifier import GBDTClassifier
from sklearn_ftrl._trees.regressor import GBDTRegressor
from sklearn_ftrl.cli._files import (
    TableFile,
    is_svmlight,
    open_output,
    read_svmlight,
    select,
)

TASKS = ("classification", "regression")
FAMILIES: dict[str, tuple[type, type]] = {
    "trees": (GBDTClassifier, GBDTRegressor),
    "blend": (BlendClassifier, BlendRegressor),
    "ftrl": (FTRLClassifier, FTRLRegressor),
    "rprop": (RpropClassifier, RpropRegressor),
}
# Whole numbers are classes if there are so few, and they repeat so often on average.
MAX_CLASSES, MIN_ROWS_PER_CLASS, MAX_SHOWN_CLASSES = 20, 5, 6


def run_fit(options: Namespace) -> None:
    parameters = {"verbose": 1} | dict(map(_read_setting, options.set))
    if options.time_limit is not None:
        if options.model not in ("trees", "blend"):
            raise ValueError("--time-limit needs --model trees or --model blend.")
        parameters["time_limit"] = options.time_limit
    with open_output(options) as file:
        read = _read_svmlight if is_svmlight(options.file) else _read_table
        rows, marks = read(options)
        y, task = rows["y"], options.task or _choose_task(rows["y"])
        if task == "classification":
            rows["y"] = y = y.astype(np.int64) if _are_whole(y) else y
            classes = np.unique(y).tolist()
            shown = ", ".join(map(repr, classes[:MAX_SHOWN_CLASSES]))
            more = ", …" * (len(classes) > MAX_SHOWN_CLASSES)
            print(
                f"Classification of {len(y):,} rows into {len(classes)} classes: {shown}{more}."
            )
        else:
            print(
                f"Regression on {len(y):,} rows: the target is from {y.min():g} to {y.max():g}."
            )
        model = FAMILIES[options.model][TASKS.index(task)]().set_params(
            **marks | parameters
        )
        save(model._fit(Given(**rows), None).set_params(verbose=0), file)


def _read_setting(text: str) -> tuple[str, Any]:
    name, sign, value = text.partition("=")
    if not sign:
        raise ValueError(f"--set takes name=value, such as max_depth=4, got {text!r}.")
    with suppress(SyntaxError, ValueError):
        return name, ast.literal_eval(value)
    return name, {"true": True, "false": False, "none": None}.get(value, value)


def _read_svmlight(options: Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    for name in (
        "target",
        "drop",
        "categorical",
        "groups",
        "weight",
        "separator",
        "skip_rows",
        "encoding",
    ):
        if getattr(options, name):
            raise ValueError(
                f"--{name.replace('_', '-')} does not apply to an svmlight file."
            )
    return dict(zip("Xy", read_svmlight(options.file), strict=True)), {}


def _read_table(options: Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fields of `Given`, and the parameters that mark columns."""
    file = TableFile(options)
    if options.target is None:
        raise ValueError(
            f"Name the column to predict with --target, among {file.names[:30]}."
        )
    target, groups, weight = (
        n and file.find(n) for n in (options.target, options.groups, options.weight)
    )
    left_out = {target, groups, weight, *map(file.find, options.drop)}
    marked = [file.find(name).strip() for name in options.categorical]
    table = file.whole()
    # A separator at the end of each line makes a column of nothing.
    left_out |= {name for name in file.names if table[name].null_count == len(table)}
    names = [name for name in file.names if name not in left_out]
    y, has_target = _read_target(table, target, options.task)
    if not has_target.any():
        raise ValueError(f"No row has a value in {target!r}. Choose another --target.")
    if n_absent := int(np.count_nonzero(~has_target)):
        print(f"Left out {n_absent:,} row{'s' * (n_absent > 1)} with no {target!r}.")
        table, y = table.filter(has_target), y[has_target]
    if (
        y.dtype != object
        and len(np.unique(y)) > MAX_CLASSES
        and np.isclose(y[-1], y[:-1].sum())
    ):
        raise ValueError(
            f"The last row's {target!r} is the total of the others. Remove that row."
        )
    rows = {"X": select(table, names, [name.strip() for name in names]), "y": y}
    rows["is_untyped"] = file.is_csv
    if groups:
        codes = _read_levels(table, groups).codes
        # A row with no group is a group of its own.
        rows["groups"] = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    if weight:
        rows["weights"], _ = _read_target(table, weight, "regression")
    return rows, {"categorical_features": marked} if marked else {}


def _read_levels(table: Any, name: str) -> Categories:
    """Read a column of any format as a CSV file's would be."""
    with naming_column((name,), 0):
        texts = nw.from_native(table[name].cast("string"), series_only=True)
        return read_column(texts, as_categories=True)


def _read_target(table: Any, name: str, task: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return numbers if the column spells them, or else labels; and which rows have a value."""
    column = _read_levels(table, name)
    levels, counts = column.levels, column.count_rows()
    with naming_column((name,), 0):
        reading = find_reading(levels, counts)
    cast = Cast.of(column, [parse_amount(level, *reading) for level in levels])
    are_truths = {str(level).strip().lower() for level in levels} <= {"true", "false", ""}
    are_labels = are_truths or not cast.n_cast_rows or not cast.fits(must_parse=False)
    if task == "regression" or not (are_labels or (task and cast.failed)):
        if cast.failed:
            raise ValueError(
                f"Column {name!r} holds {cast.failed[0]!r} where a number is expected. Mend or "
                "remove that row or, if these are classes, pass --task classification."
            )
        return cast.values[column.codes], ~np.isnan(cast.values[column.codes])
    # Labels that differ by letter case or outer spaces take their commonest spelling.
    spellings = {
        loosen(levels[k]): str(levels[k]).strip() for k in np.argsort(counts, kind="stable")
    }
    labels = np.array([*(spellings[loosen(level)] for level in levels), ""], object)[
        column.codes
    ]
    return labels, labels != ""


def _are_whole(y: np.ndarray) -> bool:
    return y.dtype != object and bool(((y == y.round()) & (abs(y) < 2**53)).all())


def _choose_task(y: np.ndarray) -> str:
    n_values = len(np.unique(y))
    are_few = n_values <= max(2, min(MAX_CLASSES, len(y) / MIN_ROWS_PER_CLASS))
    return TASKS[not (y.dtype == object or (are_few and _are_whole(y)))]
