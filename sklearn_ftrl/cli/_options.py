"""The commands and their options."""

import argparse
from pathlib import Path
from typing import Any

from sklearn_ftrl.cli._describe import run_export, run_report
from sklearn_ftrl.cli._fit import FAMILIES, TASKS, run_fit
from sklearn_ftrl.cli._predict import run_predict
from sklearn_ftrl.export._sql_dialects import DIALECTS

COLUMNS: dict[str, Any] = {
    "nargs": "+",
    "action": "extend",
    "default": [],
    "metavar": "COLUMN",
}
FILE = "a CSV, TSV, Parquet, JSON Lines or svmlight file"


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sklearn-ftrl",
        description="From a file to a model, and on to its predictions.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, purpose: str, *, reads_rows: bool = True) -> Any:
        one = commands.add_parser(name, help=purpose, description=purpose)
        one.set_defaults(run=run)
        if name != "fit":
            one.add_argument("model", type=Path, help="a file from fit or from save")
        if reads_rows:
            add = one.add_argument_group("CSV files").add_argument
            add("--separator", metavar="MARK", help="such as ; or tab (default: found)")
            add("--skip-rows", type=int, metavar="N", help="lines above the header")
            add("--encoding", help="utf-8 (the default), utf-16 or latin-1")
        return one.add_argument

    add = command("fit", run_fit, "Fit a model, and print its report.")
    add("file", type=Path, help=FILE)
    add("--target", metavar="COLUMN", help="what to predict")
    add("--output", type=Path, required=True, help="the model file to write")
    add("--task", choices=TASKS, help="(default: by the target's values)")
    add("--model", choices=FAMILIES, default="trees", help="(default: trees)")
    add("--time-limit", type=float, metavar="SECONDS", help="for trees or the blend")
    add("--drop", help="columns to leave out", **COLUMNS)
    add("--categorical", help="columns of codes, not of quantities", **COLUMNS)
    add(
        "--groups", metavar="COLUMN", help="rows that share its value are held out together"
    )
    add("--weight", metavar="COLUMN", help="how many times each row counts")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="any parameter")

    add = command("predict", run_predict, "Write the predictions for a file of any size.")
    add("file", type=Path, help=FILE)
    add("--output", type=Path, help="a .csv, .tsv or .parquet file (default: print CSV)")
    add("--keep", help="columns to copy, such as an id", **COLUMNS)
    add("--coverage", type=float, metavar="SHARE", help="add a band, such as 0.9")
    add("--reasons", type=int, metavar="N", help="add each row's strongest reasons")

    add = command("report", run_report, "Describe a model, and how new rows have drifted.")
    add("file", type=Path, nargs="?", help=FILE)
    add("--output", type=Path, help="an .html or a text file (default: print)")

    add = command(
        "export", run_export, "Write a model as SQL, C or ONNX.", reads_rows=False
    )
    add("--to", choices=("sql", "c", "onnx"), required=True)
    add("--output", type=Path, help="the file to write (default: print SQL or C)")
    add("--table", help="for SQL, the table to score (default: data)")
    add("--dialect", choices=DIALECTS, help="for SQL (default: duckdb)")
    add("--keep", help="for SQL, columns to pass on", **COLUMNS)
    return parser
