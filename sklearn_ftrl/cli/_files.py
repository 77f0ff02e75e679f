"""Reading rows from files, with one library call for each format, and writing whole files."""

import glob
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from sklearn.datasets import load_svmlight_file

from sklearn_ftrl._base.extras import import_from_extra
from sklearn_ftrl._base.matrices import MAX_COLUMNS
from sklearn_ftrl._storage.files import open_for_saving
from sklearn_ftrl.export._sql_dialects import DIALECTS

BATCH_ROWS, SVMLIGHT_BATCH_BYTES = 100_000, 2**25
LAYOUT = "Check --separator, --skip-rows and --encoding."
# DuckDB must fetch nothing, and its buffers must not grow with the machine.
DUCKDB = {"autoinstall_known_extensions": False, "threads": 2}
# A folder named like year=2024 must not add a column.
READ_CSV = "FROM read_csv({}, header=true, all_varchar=true, hive_partitioning=false)"
READ_JSON = "FROM read_json({}, sample_size=-1, hive_partitioning=false)"
READERS = {
    ".parquet": "FROM read_parquet({}, hive_partitioning=false)",
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), READ_JSON),
}


import_extra = partial(import_from_extra, extra="cli", needed_by="The command")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz").removesuffix(".zst")).suffix


def is_svmlight(path: Path) -> bool:
    return _suffix(path) in (".svm", ".svmlight", ".libsvm")


def read_svmlight(path: Path, **part: Any) -> Any:
    # Guessing whether columns count from 0 or 1 could go another way in each file.
    return load_svmlight_file(str(path), zero_based=True, **part)


class TableFile:
    """A table's names, and its rows in Arrow's form. The cells of a CSV file stay text."""

    def __init__(self, options: Namespace) -> None:
        self._duckdb, self.path = import_extra("duckdb"), options.file
        import_extra("pyarrow")
        if not self.path.is_file():
            raise FileNotFoundError(f"There is no file {str(self.path)!r}.")
        database, suffix = self._duckdb.connect(config=DUCKDB), _suffix(self.path)
        database.execute("SET enable_progress_bar = false")
        separator = "\t" if options.separator == "tab" else options.separator
        given = {"sep": separator, "skip": options.skip_rows, "encoding": options.encoding}
        spell = DIALECTS["duckdb"].literal
        added = "".join(
            f", {k}={spell(value)}" for k, value in given.items() if value is not None
        )
        self.is_csv = suffix not in READERS
        if added and not self.is_csv:
            raise ValueError(
                "--separator, --skip-rows and --encoding are for CSV files alone."
            )
        path = spell(glob.escape(str(self.path.resolve())))
        with self._reading():
            self._rows = database.sql(READERS.get(suffix, READ_CSV).format(path + added))
        self.names: list[str] = self._rows.columns

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (self._duckdb.Error, OSError) as error:
            # What follows the cause is advice on DuckDB's own options.
            cause = (
                str(error)
                .partition("Possible ")[0]
                .partition("The search space")[0]
                .strip()
            )
            advice = LAYOUT * self.is_csv
            raise ValueError(
                f"{self.path} cannot be read: {cause[:400]} {advice}"
            ) from error

    def find(self, name: str) -> str:
        """Return the file's spelling of a name, letter case and outer spaces aside."""
        found = [
            own for own in self.names if own.strip().casefold() == name.strip().casefold()
        ]
        if name not in found and len(found) != 1:
            listed = ", ".join(repr(own[:40]) for own in self.names[:12])
            raise ValueError(
                f"{self.path} has {len(found) or 'no'} columns named {name!r}. Its header has "
                f"{listed}{', …' * (len(self.names) > 12)}. {LAYOUT * self.is_csv}"
            )
        return name if name in found else found[0]

    def batches(self) -> Iterator[Any]:
        """Yield tables of the rows that are not wholly empty."""
        arrow = import_extra("pyarrow")
        with self._reading():
            reader = self._rows.filter("concat(*COLUMNS(*)) <> ''")
            reader = reader.to_arrow_reader(BATCH_ROWS)
        while True:
            with self._reading():
                batch = next(reader, None)
            if batch is None:
                return
            yield arrow.table(batch)

    def whole(self) -> Any:
        if not (tables := list(self.batches())):
            raise ValueError(f"{self.path} has no rows. {LAYOUT * self.is_csv}")
        return import_extra("pyarrow").concat_tables(tables)

    def columns_for(self, model: Any) -> list[str]:
        if not hasattr(model, "feature_names_in_"):
            raise ValueError(
                "The model was fitted without names, so it needs an svmlight file."
            )
        return [self.find(name) for name in model.feature_names_in_]


def select(table: Any, columns: Sequence[str], names: Sequence[str]) -> Any:
    """Return a model's columns under its names. Spaces around a text mean nothing."""
    arrow, trim = (
        import_extra("pyarrow"),
        import_extra("pyarrow.compute").utf8_trim_whitespace,
    )
    chosen = [
        trim(one) if one.type == arrow.string() else one
        for one in table.select(columns).columns
    ]
    return arrow.table(chosen, list(names))


def svmlight_batches(path: Path, n_columns: int) -> Iterator[Any]:
    """Yield rows of a model's width. It has learned nothing of any later column."""
    is_plain = path.suffix.lower() == _suffix(path)
    for start in range(0, path.stat().st_size if is_plain else 1, SVMLIGHT_BATCH_BYTES):
        length = SVMLIGHT_BATCH_BYTES if is_plain else -1
        X, _ = read_svmlight(path, offset=start, length=length, n_features=MAX_COLUMNS)
        X.resize(X.shape[0], n_columns)
        if X.shape[0]:
            yield X


@contextmanager
def open_output(options: Namespace) -> Iterator[IO[bytes]]:
    """Open ``--output``, which appears whole or not at all, or else the standard output."""
    if options.output is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    for given in (getattr(options, name, None) for name in ("file", "model")):
        is_file = isinstance(given, Path) and given.exists() and options.output.exists()
        if is_file and options.output.samefile(given):
            raise ValueError(f"--output would overwrite {given}. Choose another name.")
    with open_for_saving(options.output) as file:
        yield file
