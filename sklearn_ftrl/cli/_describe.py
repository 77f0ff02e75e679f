"""``sklearn-ftrl report`` and ``sklearn-ftrl export``."""

from argparse import Namespace
from itertools import islice
from typing import Any

import scipy.sparse as sp

from sklearn_ftrl import explain, export
from sklearn_ftrl.cli._files import import_extra, open_output
from sklearn_ftrl.cli._predict import load_estimator, read_batches

# Drift is judged on the first million rows or so.
MAX_DRIFT_BATCHES = 10
PAGE = '<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{}</title>\n{}'


def run_report(options: Namespace) -> None:
    model = load_estimator(options)
    report = explain.report(model, options.file and _read_first_rows(options, model))
    is_page = options.output and options.output.suffix.lower() in (".html", ".htm")
    text = PAGE.format(report.title, report._repr_html_()) if is_page else str(report)
    with open_output(options) as file:
        file.write(f"{text}\n".encode())


def _read_first_rows(options: Namespace, model: Any) -> Any:
    if not (
        parts := [X for X, _ in islice(read_batches(options, model, []), MAX_DRIFT_BATCHES)]
    ):
        raise ValueError(f"{options.file} has no rows.")
    return (
        sp.vstack(parts)
        if sp.issparse(parts[0])
        else import_extra("pyarrow").concat_tables(parts)
    )


def run_export(options: Namespace) -> None:
    if options.to != "sql" and (options.table or options.dialect or options.keep):
        raise ValueError("--table, --dialect and --keep need --to sql.")
    if options.to == "onnx" and options.output is None:
        raise ValueError("ONNX is not text. Name a file with --output.")
    model = load_estimator(options)
    if options.to == "onnx":
        content = export.to_onnx(model).SerializeToString()
    elif options.to == "c":
        content = export.to_c(model).encode()
    else:
        table, dialect = (options.table or "data").split("."), options.dialect or "duckdb"
        content = export.to_sql(
            model, table=table, dialect=dialect, keep=options.keep
        ).encode()
    with open_output(options) as file:
        file.write(content)
