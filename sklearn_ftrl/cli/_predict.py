"""``sklearn-ftrl predict``."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from sklearn_ftrl._estimator import Classifier, Estimator
from sklearn_ftrl._storage import load
from sklearn_ftrl.cli._files import (
    TableFile,
    import_extra,
    is_svmlight,
    open_output,
    select,
    svmlight_batches,
)
from sklearn_ftrl.explain import reasons

# A spreadsheet would run a cell that begins so, unless it is a plain number.
FORMULA, NUMBER = r"^\s*[-+=@]|^[\t\r]", r"^[-+]?[\d.,]+([eE][-+]?\d+)?$"


def load_estimator(options: Namespace) -> Any:
    if not isinstance(model := load(options.model), Estimator):
        raise TypeError(
            f"{options.model} holds a {type(model).__name__}, which does not predict."
        )
    return model


def read_batches(
    options: Namespace, model: Any, keep: list[str]
) -> Iterator[tuple[Any, Any]]:
    """Yield the model's X and the kept columns, for each batch of a file."""
    if is_svmlight(options.file):
        if keep:
            raise ValueError("An svmlight file has no columns to --keep.")
        yield from ((X, {}) for X in svmlight_batches(options.file, model.n_features_in_))
        return
    file = TableFile(options)
    columns, kept = file.columns_for(model), list(map(file.find, keep))
    for table in file.batches():
        yield (
            select(table, columns, model.feature_names_in_),
            {name: table[name] for name in kept},
        )


def run_predict(options: Namespace) -> None:
    model, suffix = (
        load_estimator(options),
        options.output.suffix.lower() if options.output else "",
    )
    tables: Iterator[Any] = (
        _score(options, model, *batch)
        for batch in read_batches(options, model, options.keep)
    )
    if suffix != ".parquet":
        tables = map(_keep_text_as_text, tables)
    if (first := next(tables, None)) is None:
        raise ValueError(f"{options.file} has no rows.")
    with open_output(options) as file:
        if suffix == ".parquet":
            writer = import_extra("pyarrow.parquet").ParquetWriter(file, first.schema)
        else:
            csv = import_extra("pyarrow.csv")
            style = csv.WriteOptions(delimiter="\t" if suffix == ".tsv" else ",")
            writer = csv.CSVWriter(file, first.schema, write_options=style)
        with writer:
            for table in chain([first], tables):
                writer.write_table(table)


def _score(options: Namespace, model: Any, X: Any, kept: dict[str, Any]) -> Any:
    results = _name_outputs("prediction", model.predict(X))
    if isinstance(model, Classifier):
        names = (f"probability_{label}" for label in model.classes_)
        results |= dict(zip(names, model.predict_proba(X).T, strict=True))
    if options.coverage is not None:
        if not hasattr(model, "predict_interval"):
            raise ValueError("--coverage needs a regression by trees or by the blend.")
        bands = model.predict_interval(X, options.coverage)
        results |= _name_outputs("lower", bands[..., 0]) | _name_outputs(
            "upper", bands[..., 1]
        )
    if options.reasons is not None:
        results |= _give_reasons(model, X, options.reasons)
    if clashes := kept.keys() & results.keys():
        raise ValueError(
            f"--keep has {min(clashes)!r}, which is a result's name too. Rename it."
        )
    return import_extra("pyarrow").table(kept | results)


def _name_outputs(name: str, values: np.ndarray) -> dict[str, Any]:
    if values.ndim == 1:
        return {name: values}
    return {f"{name}_{place}": column for place, column in enumerate(values.T)}


def _give_reasons(model: Any, X: Any, top: int) -> dict[str, Any]:
    table, arrow = reasons(model, X, top), import_extra("pyarrow")
    columns: dict[str, Any] = {}
    for rank in range(1, min(top, model.n_features_in_) + 1):
        is_ranked = table["rank"] == rank
        rows, names, values = (table[key][is_ranked] for key in ("row", "column", "value"))
        texts, effects = np.full(X.shape[0], None), np.zeros(X.shape[0])
        texts[rows] = [
            f"{name} = {'missing' if value is None else value}"
            for name, value in zip(names, values, strict=True)
        ]
        effects[rows] = table["effect"][is_ranked]
        columns |= {
            f"reason_{rank}": arrow.array(texts, "string"),
            f"effect_{rank}": effects,
        }
    return columns


def _keep_text_as_text(table: Any) -> Any:
    """Put an apostrophe before each cell or name that a spreadsheet would run."""
    arrow, compute = import_extra("pyarrow"), import_extra("pyarrow.compute")

    def guard(cells: Any) -> Any:
        if cells.type != arrow.string():
            return cells
        is_formula, is_number = (
            compute.match_substring_regex(cells, p) for p in (FORMULA, NUMBER)
        )
        guarded = compute.binary_join_element_wise("'", cells, "")
        return compute.if_else(compute.and_not(is_formula, is_number), guarded, cells)

    names = guard(arrow.array(table.column_names)).to_pylist()
    return arrow.table(list(map(guard, table.columns)), names)
