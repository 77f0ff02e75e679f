"""Tune and score boosted trees, FTRL and Rprop on your CSV, Parquet or svmlight file.

    python examples/fit_your_file.py houses.csv --target price
    python examples/fit_your_file.py export.csv --target churn --decimal , --skip-rows 2
    python examples/fit_your_file.py reviews.svm.gz

Tables need `pip install pandas pyarrow`. A CSV file that could be read in two ways is
refused, with the option that settles it.
"""

import argparse
import csv
import re
import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import GridSearchCV, train_test_split

import sklearn_ftrl

try:
    import pandas as pd
except ImportError:
    pd = None

# A numeric target with more values than this is a quantity, unless --task says otherwise.
MOST_CLASSES = 20
# Enough for every fold of the search to hold every class.
FEWEST_ROWS, FEWEST_ROWS_PER_CLASS = 20, 5

# Digits and punctuation, with a unit or a month at most: 1,5  $12  3 kg  5 Jan 2024.
NUMBER_OR_DATE = (
    r"(?:[A-Z]{3} |[A-Za-z]+ \d+, )?\W*\d+"
    r"(?:(?:\W+|\W[A-Za-z]{3,9}\W+|[eET]\W?)\d+)*"
    r"\W*(?:Z| [A-Za-z]{1,3})?"
)
# These mean "no value" only among numbers or dates. Elsewhere NA may be North America.
NO_NUMBER = r"(?i)#?n/?a|<na>|-?nan|nat|null|none"
LAYOUT = "Check --target, --separator, --skip-rows (for a title) and --no-quotes."


def parse_options(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path, help=".csv, .tsv, .parquet or .svm")
    parser.add_argument("--target", help="the column to predict")
    parser.add_argument("--task", choices=["classification", "regression"])
    names = {"nargs": "+", "default": [], "metavar": "COLUMN"}
    parser.add_argument("--drop", help="columns to leave out", **names)
    parser.add_argument("--categorical", help="columns of codes, not of numbers", **names)
    add = parser.add_argument_group("CSV files").add_argument
    add("--skip-rows", type=int, default=0, metavar="N", help="lines above the header")
    add("--separator", metavar="MARK", help="such as ; or tab (default: found by pandas)")
    add("--quotes", action=argparse.BooleanOptionalAction, help='whether " encloses cells')
    add("--decimal", metavar="MARK", help="the decimal mark (default: .)")
    add("--thousands", metavar="MARK", help="the mark between thousands (default: none)")
    add("--missing", nargs="+", default=[], metavar="TEXT", help="more signs of no value")
    add("--date-format", default="ISO8601", help="such as %%d/%%m/%%Y (default: ISO8601)")
    add("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16 (default: UTF-8)")
    return parser.parse_args(arguments)


def read_file(options):
    """Return the features and the target."""
    suffixes = {suffix.lower() for suffix in options.file.suffixes}
    if suffixes & {".svm", ".svmlight", ".libsvm"}:
        return load_svmlight_file(str(options.file))
    if pd is None:
        raise ValueError("tables are read with pandas. Run: pip install pandas pyarrow")
    if options.target is None:
        raise ValueError("name the column to predict with --target.")
    is_parquet = ".parquet" in suffixes
    try:
        table = pd.read_parquet(options.file) if is_parquet else read_cells(options)
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"the lines make no table ({error}). {LAYOUT}") from error
    for name in [options.target, *options.drop, *options.categorical]:
        if name not in table:
            raise ValueError(f"there is no column {name!r} among {list(table)}.")
    table = table.drop(columns=options.drop)
    for name in table.columns.difference(options.categorical, sort=False):
        table[name] = unbox(table[name]) if is_parquet else parse(table[name], options)
    y = table.pop(options.target)
    if (is_absent := y.isna() | y.isin([np.inf, -np.inf])).any():
        row = is_absent.idxmax()
        raise ValueError(f"row {row} has no {y.name!r}, or an infinite one. Remove it.")
    codes = {name: "category" for name in table if name in options.categorical}
    return table.astype(codes), y.to_numpy()


def read_cells(options):
    """Return a CSV file's cells as text, with the rows numbered from 1."""
    separator = options.separator or ("tab" if ".tsv" in options.file.suffixes else None)
    cells = pd.read_csv(
        options.file,
        sep="\t" if separator == "tab" else separator,
        quoting=csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL,
        encoding=options.encoding,
        skiprows=options.skip_rows,
        skipinitialspace=True,
        header=None,  # Or pandas would hide twin names.
        dtype="string[python]",
        keep_default_na=False,
        engine="python",  # Only this engine tells absent cells from empty ones.
    )
    refuse_two_readings(cells.stack().dropna(), cells.shape[1], options)
    cells = cells.apply(lambda column: column.str.strip())
    names = pd.Index([name or f"Unnamed: {i}" for i, name in enumerate(cells.iloc[0])])
    cells = cells[cells.fillna("").ne("").any(axis=1)].loc[1:].set_axis(names, axis=1)
    if options.target not in names:
        raise ValueError(f"the header {list(names)} lacks {options.target!r}. {LAYOUT}")
    if names.has_duplicates:
        raise ValueError(f"two columns are named {names[names.duplicated()][0]!r}.")
    if (is_short := cells.isna().any(axis=1)).any():
        raise ValueError(f"row {is_short.idxmax()} has fewer cells than the header.")
    cells = cells.mask(cells.isin(["", *options.missing]))
    for name in names.difference(options.drop + options.categorical):
        if name.startswith("Unnamed: ") and cells.pop(name).count():
            raise ValueError(f"a column has no name. Name it, or pass --drop {name!r}.")
    return cells


def refuse_two_readings(texts, n_columns, options):
    """Refuse quotes that may have swallowed rows, and points that may mark thousands."""
    tall = texts[texts.str.contains("\n")]
    marks_per_line = tall.str.count("[,;\t|]") / tall.str.count("[\r\n]+")
    if options.quotes is None and len(tall) and marks_per_line.min() >= n_columns - 1:
        row = tall.index[0][0]
        raise ValueError(f'a " in row {row} joins rows. Pass --no-quotes, or --quotes.')
    dotted = texts[texts.str.fullmatch(r"-?\d*\.\d+ *")]
    may_group = len(dotted) and dotted.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3} *").all()
    if may_group and not (options.decimal or options.thousands):
        value = dotted.iloc[0]
        raise ValueError(f"{value} is ambiguous. Pass --decimal . or --thousands .")


def parse(column, options):
    """Return text as numbers, dates or words. Misspelt numbers must not pass as words."""
    values = column.dropna()
    if len(values) and values.str.fullmatch("(?i)true|false").all():
        return column.str.lower() == "true"
    values = figures = values[~values.str.fullmatch(NO_NUMBER)]
    if mark := options.thousands:  # Only before three digits: 31.12.2024 is no number.
        mark = r"\s" if mark == " " else re.escape(mark)
        figures = values.str.replace(mark + r"(?=\d{3}(?!\d))", "", regex=True)
    mark = options.decimal or "."
    figures = figures.str.translate(str.maketrans(mark + ".", "." + mark))
    numbers = pd.to_numeric(figures.astype(object), errors="coerce")
    dates = pd.to_datetime(values, format=options.date_format, errors="coerce", utc=True)
    # A number is a date only if it is written in full: 20240101, but not 202411.
    dates = dates.where(numbers.isna() | (dates.dt.strftime(options.date_format) == values))
    parsed = dates.dt.tz_localize(None) if 2 * dates.count() > len(values) else numbers
    if parsed.notna().all():
        signs = pd.to_numeric(options.missing, errors="coerce")  # -99 stands for -99.0 too.
        return parsed.mask(numbers.notna() & numbers.isin(signs)).reindex(column.index)
    if (parsed.notna() | values.str.fullmatch(NUMBER_OR_DATE)).mean() <= 0.5:
        return column
    row = parsed.isna().idxmax()
    raise ValueError(
        f"column {column.name!r} looks like numbers or dates, but {values[row]!r} in row "
        f"{row} is neither. Say how the file is written with --decimal, --thousands, "
        f"--missing or --date-format, or pass --categorical {column.name!r}."
    )


def unbox(column):
    """Give a dtype to Parquet's decimals, dates and times, which pandas leaves as objects."""
    kind = pd.api.types.infer_dtype(column)
    if kind == "time":
        return pd.to_timedelta(column.map(str, na_action="ignore"))
    return column.astype({"decimal": float, "date": "M8[s]"}.get(kind, column.dtype))


def is_classification(y, task):
    """Say whether the target holds classes, and check that it can be used so."""
    if len(y) < FEWEST_ROWS:
        raise ValueError(f"there are {len(y)} rows, and tuning needs {FEWEST_ROWS}.")
    values, counts = np.unique(y, return_counts=True)
    is_numeric = y.dtype.kind in "iuf"
    if task is None:
        is_few_codes = is_numeric and len(values) <= MOST_CLASSES and (y == y.round()).all()
        task = "classification" if is_few_codes or not is_numeric else "regression"
    if task == "regression" and not is_numeric:
        raise ValueError(f"regression needs a numeric target, not {str(values[0])!r}.")
    if task == "regression" and np.isclose(y[-1], y[:-1].sum()) and (y > 0).all():
        raise ValueError("the last row's target is the total of the others. Remove it.")
    if task == "classification" and counts.min() < FEWEST_ROWS_PER_CLASS:
        raise ValueError(
            f"class {str(values[counts.argmin()])!r} has under {FEWEST_ROWS_PER_CLASS} "
            "rows. Mend or remove them, or for a quantity pass --task regression."
        )
    return task == "classification"


def columns_by_kind(table):
    numbers = list(table.select_dtypes(["number", "bool"], exclude="timedelta"))
    dates = list(table.select_dtypes(["datetime", "datetimetz", "timedelta"]))
    categories = [name for name in table if name not in numbers + dates]
    return {"numbers": numbers, "dates": dates, "categories": categories}


def print_scores(X, y, has_classes):
    """Tune each estimator on three quarters of the rows, and score it on the rest."""
    if has_classes:
        kind, scoring, baseline = "Classifier", "neg_log_loss", DummyClassifier()
    else:
        kind, scoring, baseline = (
            "Regressor",
            "neg_root_mean_squared_error",
            DummyRegressor(),
        )
    trees, ftrl, rprop = (
        getattr(sklearn_ftrl, f"{name}{kind}") for name in ("GBDT", "FTRL", "Rprop")
    )
    # No scale suits an infinity, so for all but the trees it becomes a gap.
    finite = X if sp.issparse(X) else X.replace([np.inf, -np.inf], np.nan)
    candidates = [
        (X, baseline, {}),
        (X, trees(), {"max_depth": [4, 8]}),
        (finite, ftrl(), {"l2_regularization": [0.1, 1.0, 10.0]}),
        (finite, rprop(), {"hidden_layer_sizes": [(), (16,)]}),
    ]
    loss = "Test log loss" if has_classes else "Test RMSE"
    print(f"\n{'Estimator':<17}{loss:>14}{'Seconds':>9}  Chosen")
    for features, model, grid in candidates:
        X_train, X_test, y_train, y_test = train_test_split(
            features, y, stratify=y if has_classes else None, random_state=0
        )
        search = GridSearchCV(model, grid, scoring=scoring, cv=3, error_score="raise")
        start = time.perf_counter()
        search.fit(X_train, y_train)
        seconds = time.perf_counter() - start
        chosen = [f"{name}={value}" for name, value in search.best_params_.items()]
        test_loss = -search.score(X_test, y_test)
        print(f"{type(model).__name__:<17}{test_loss:>14.5g}{seconds:>9.1f} ", *chosen)


def main(arguments=None):
    options = parse_options(arguments)
    try:
        X, y = read_file(options)
        has_classes = is_classification(y, options.task)
        target = f"one of {np.unique(y)}" if has_classes else "a quantity"
        print(f"{X.shape[0]:,} rows and {X.shape[1]:,} features; the target is {target}.")
        for kind, names in ({} if sp.issparse(X) else columns_by_kind(X)).items():
            print(f"Read as {kind}: {', '.join(names) or 'none'}")
        print_scores(X, y, has_classes)
    except UnicodeError:
        sys.exit(f"{options.file}: unreadable text. Pass its --encoding, or save as CSV.")
    except (ImportError, LookupError, OSError, ValueError) as error:
        sys.exit(f"{options.file}: {error}")


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # Column names may be in any script.
    main()
