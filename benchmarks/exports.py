"""The speed of exported SQL and C, and the memory of the command: python -m benchmarks.exports"""

import ctypes
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from benchmarks import report, tables
from benchmarks.workloads import dense
from sklearn_ftrl import GBDTClassifier, export, save

N_COLUMNS, N_ROWS, N_FILE_ROWS = 28, 1_000_000, 10_000_000
PEAK = "from sklearn_ftrl.cli import main; main(); print(open('/proc/self/status').read())"


def seconds(call: Callable[[], Any], number: int = 1, repeat: int = 3) -> float:
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def measure(folder: Path) -> Iterator[list[str]]:
    X, y = dense(N_ROWS, N_COLUMNS)
    frame = pd.DataFrame(X).add_prefix("x")
    model = GBDTClassifier(n_estimators=100, max_leaf_nodes=31).fit(
        frame[:100_000], y[:100_000]
    )
    database = duckdb.connect()
    database.from_df(frame).create("data")
    query = export.to_sql(model, table="data", dialect="duckdb")
    ratio = seconds(lambda: database.sql(query).fetchnumpy()) / seconds(
        lambda: model.predict(frame)
    )
    yield [
        "DuckDB on a million rows, 100 trees of 31 leaves",
        f"{ratio:.0f}× `predict`'s time",
    ]

    large = GBDTClassifier(n_estimators=1000, max_leaf_nodes=31).fit(X[:20_000], y[:20_000])
    (folder / "model.c").write_text(export.to_c(large))
    line = ["gcc", "-O2", "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm"]
    compiling = seconds(lambda: subprocess.run(line, cwd=folder, check=True), repeat=1)
    yield ["gcc -O2 on 1,000 trees of 31 leaves", f"{compiling:.1f} s"]
    row, outputs = X[:1].astype(float), np.empty(2)
    predict = ctypes.CDLL(str(folder / "model.so")).model_predict
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (row, outputs)]
    ratio = seconds(lambda: large.predict(row), 1000) / seconds(
        lambda: predict(*pointers), 1000
    )
    yield ["That C on one row, through ctypes", f"{ratio:.1f}× as fast as `predict`"]

    save(
        GBDTClassifier(n_estimators=100).fit(frame.iloc[:20_000, :8], y[:20_000]),
        folder / "m",
    )
    columns = ", ".join(f"round(x{k}, 2) AS x{k}" for k in range(8))
    rows = database.sql(f"SELECT {columns} FROM data, range({N_FILE_ROWS // N_ROWS})")
    rows.write_csv(str(folder / "rows.csv"))
    line = [
        sys.executable,
        "-c",
        PEAK,
        "predict",
        "m",
        "rows.csv",
        "--output",
        "scored.csv",
    ]
    start = timeit.default_timer()
    status = subprocess.check_output(line, cwd=folder, text=True)
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1000
    taken = timeit.default_timer() - start
    yield [
        "`sklearn-ftrl predict` on ten million rows of 8 columns",
        f"{peak:.0f} MB, {taken:.0f} s",
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = tables.markdown(["Work", "Measured"], list(measure(Path(folder))))
    print(table)
    (report.DOC / "measured" / "exports.md").write_text(table, "utf-8")


if __name__ == "__main__":
    main()
