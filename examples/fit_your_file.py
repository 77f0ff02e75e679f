"""Tune and score boosted trees, FTRL and Rprop on your CSV, Parquet or svmlight file.

    python examples/fit_your_file.py houses.csv --target price
    python examples/fit_your_file.py export.csv --target churn --decimal , --skip-rows 2
    python examples/fit_your_file.py reviews.svm.gz

Tables need `pip install pandas pyarrow`. A CSV file that could be read in two ways is
refused, with the option that settles it.
"""

import argparse
import re
import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_svmlight_file
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

import sklearn_ftrl

try:
    import pandas as pd
except ImportError:
    pd = None

SVMLIGHT_SUFFIXES = {".svm", ".svmlight", ".libsvm"}
SEPARATORS = ",;\t|"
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
THOUSANDS_OR_DECIMALS = r"-?(?:0|[1-9]\d{0,2}(?:\.\d{3})*)"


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
    add("--decimal", metavar="MARK", help="the decimal mark (default: .)")
    add("--thousands", metavar="MARK", help="the mark between thousands (default: none)")
    add("--missing", nargs="+", default=[], metavar="TEXT", help="more signs of no value")
    add("--date-format", default="ISO8601", help="such as %%d/%%m/%%Y (default: ISO8601)")
    add("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16 (default: UTF-8)")
    return parser.parse_args(arguments)


def read_file(options):
    """Return the features and the target."""
    suffixes = {suffix.lower() for suffix in options.file.suffixes}
    if suffixes & SVMLIGHT_SUFFIXES:
        return load_svmlight_file(str(options.file))
    if pd is None:
        raise ValueError("tables are read with pandas. Run: pip install pandas pyarrow")
    if options.target is None:
        raise ValueError("name the column to predict with --target.")
    table = pd.read_parquet(options.file) if ".parquet" in suffixes else read_csv(options)
    for name in [options.target, *options.drop, *options.categorical]:
        if name not in table:
            raise ValueError(f"there is no column {name!r} among {list(table)}.")
    table = table.drop(columns=options.drop)
    y = table.pop(options.target)
    if y.isna().any():
        raise ValueError(
            f"row {y.index[y.isna()][0]} has no {options.target!r}. Remove such rows, and "
            "any notes or totals below the table."
        )
    return table.astype(dict.fromkeys(options.categorical, "category")), y.to_numpy()


def read_csv(options):
    """Read the file as text to check its shape, then with types, and check those."""
    layout = {"skiprows": options.skip_rows, "encoding": options.encoding}
    layout["skipinitialspace"] = True
    layout["sep"] = find_separator(options, layout)
    cells = read_cells(options.file, **layout)
    text = options.categorical + misgrouped_columns(cells, options.thousands)
    table = pd.read_csv(
        options.file,
        header=0,
        names=list(cells),
        dtype=dict.fromkeys(text, str),
        decimal=options.decimal or ".",
        thousands=options.thousands,
        na_values=options.missing,
        low_memory=False,
        **layout,
    )
    table.index += 1
    table = table.dropna(how="all")
    for name, written in cells.items():
        if name in options.drop + options.categorical:
            continue
        if name.startswith("Unnamed: "):
            if table.pop(name).notna().any():
                raise ValueError(f"a column has no name. Name it, or pass --drop {name!r}.")
        elif not pd.api.types.is_numeric_dtype(table[name]):
            table[name] = as_dates_or_text(table[name], options.date_format)
        elif layout["sep"] != "," and options.decimal is None:
            check_points_are_decimal(name, written)
    return table


def read_cells(path, **layout):
    """Return the table as text. Refuse short rows and twin names, which pandas hides."""
    # Only this engine tells absent cells from empty ones.
    cells = pd.read_csv(
        path, header=None, dtype=str, keep_default_na=False, engine="python", **layout
    ).apply(lambda column: column.str.strip())
    is_short = cells.isna().any(axis=1) & (cells.fillna("") != "").any(axis=1)
    if is_short.any():
        raise ValueError(f"row {is_short.idxmax()} has fewer cells than the header.")
    names = pd.Index([name or f"Unnamed: {i}" for i, name in enumerate(cells.iloc[0])])
    if names.has_duplicates:
        raise ValueError(f"two columns are named {names[names.duplicated()][0]!r}.")
    return cells.iloc[1:].set_axis(names, axis=1).fillna("")


def misgrouped_columns(cells, thousands):
    """Name columns like 31.12.2024, from which pandas would drop "thousands" marks."""
    if thousands is None:
        return []
    stray_mark = re.compile(re.escape(thousands) + r"(?!\d{3}(?!\d))")
    return [name for name, written in cells.items() if any(map(stray_mark.search, written))]


def find_separator(options, layout):
    """Return the separator that makes the target one of the header's names."""
    for separator in SEPARATORS:
        first_row = pd.read_csv(options.file, sep=separator, nrows=0, **layout).columns
        if options.target in first_row.str.strip() and len(first_row) > 1:
            return separator
    raise ValueError(
        f"the first line, {SEPARATORS[-1].join(first_row)[:200]!r}, has no column "
        f"{options.target!r}. Check --target; if there are lines above the header, such as "
        "a title, count them in --skip-rows."
    )


def as_dates_or_text(column, date_format):
    """Return a text column as dates or words. Misspelt numbers must not pass as words."""
    column = column.astype("string").str.strip()
    values = column.dropna()
    is_figure = values.str.fullmatch(NUMBER_OR_DATE)
    if 2 * is_figure.sum() <= len(values):
        return column
    not_number = pd.to_numeric(values, errors="coerce").isna()
    dates = pd.to_datetime(column, format=date_format, errors="coerce", utc=True)
    not_date = dates[values.index].isna()
    if not not_date.any() and not_number.any():
        return dates.dt.tz_localize(None)
    # Show a word among the figures if there is one, or else the first odd figure.
    row = (2 * ~is_figure + (not_number & not_date)).astype(int).idxmax()
    raise ValueError(
        f"column {column.name!r} looks like numbers or dates, but {values[row]!r} in row "
        f"{row} is neither. Say how the file is written with --decimal, --thousands, "
        f"--missing or --date-format, or pass --categorical {column.name!r}."
    )


def check_points_are_decimal(name, written):
    """Where commas do not separate cells, 1.234 often means a thousand and more."""
    written = written[written.str.contains(r"\d")]
    with_point = written[written.str.contains(".", regex=False)]
    if len(with_point) and written.str.fullmatch(THOUSANDS_OR_DECIMALS).all():
        raise ValueError(
            f"the point in {with_point.iloc[0]!r} in column {name!r} may mark decimals or "
            "thousands. Pass either --decimal . or --decimal , --thousands ."
        )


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


def as_numbers(X):
    """Return the input for FTRL and Rprop, which take only numbers, and its encoder."""
    if sp.issparse(X):
        return X, MaxAbsScaler()
    numbers, dates, categories = columns_by_kind(X).values()
    days = {name: (X[name] - X[name].min()) / pd.Timedelta(days=1) for name in dates}
    X = X.assign(**days).astype(
        dict.fromkeys(numbers, float) | dict.fromkeys(categories, str)
    )
    scaled = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore")
    return X, make_column_transformer((scaled, numbers + dates), (one_hot, categories))


def print_scores(X, y, has_classes):
    """Tune each estimator on three quarters of the rows, and score it on the rest."""
    if has_classes:
        kind, scoring, baseline = "Classifier", "neg_log_loss", DummyClassifier()
        unit = 1
    else:
        kind, scoring = "Regressor", "neg_root_mean_squared_error"
        # FTRL's steps are about as long as its learning rate, whatever the target's unit.
        baseline, unit = DummyRegressor(), y.std() or 1
        y = (y - y.mean()) / unit
    trees, ftrl, rprop = (
        getattr(sklearn_ftrl, f"{name}{kind}") for name in ("GBDT", "FTRL", "Rprop")
    )
    X_numeric, encoder = as_numbers(X)
    candidates = [
        (X, "passthrough", baseline, {}),
        (X, "passthrough", trees(), {"model__max_depth": [4, 8]}),
        (X_numeric, encoder, ftrl(), {"model__learning_rate": [0.03, 0.1, 0.3, 1.0]}),
        (X_numeric, encoder, rprop(), {"model__hidden_layer_sizes": [(), (16,)]}),
    ]
    loss = "Test log loss" if has_classes else "Test RMSE"
    print(f"\n{'Estimator':<17}{loss:>14}{'Seconds':>9}  Chosen")
    for features, preparation, model, grid in candidates:
        X_train, X_test, y_train, y_test = train_test_split(
            features, y, stratify=y if has_classes else None, random_state=0
        )
        pipeline = Pipeline([("prepare", preparation), ("model", model)])
        search = GridSearchCV(pipeline, grid, scoring=scoring, cv=3, error_score="raise")
        start = time.perf_counter()
        search.fit(X_train, y_train)
        seconds = time.perf_counter() - start
        chosen = [
            f"{k.removeprefix('model__')}={v}" for k, v in search.best_params_.items()
        ]
        test_loss = -unit * search.score(X_test, y_test)
        print(f"{type(model).__name__:<17}{test_loss:>14.5g}{seconds:>9.1f} ", *chosen)


def main(arguments=None):
    options = parse_options(arguments)
    try:
        X, y = read_file(options)
        has_classes = is_classification(y, options.task)
    except UnicodeError:
        sys.exit(
            f"{options.file}: the text is not {options.encoding}. Pass its --encoding."
        )
    except (ImportError, LookupError, OSError, ValueError) as error:
        sys.exit(f"{options.file}: {error}")
    target = f"{len(np.unique(y))} classes" if has_classes else "a quantity"
    print(f"{X.shape[0]:,} rows and {X.shape[1]:,} features; the target is {target}.")
    for kind, names in ({} if sp.issparse(X) else columns_by_kind(X)).items():
        print(f"Read as {kind}: {', '.join(names) or 'none'}")
    print_scores(X, y, has_classes)


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # Column names may be in any script.
    main()
