"""Fit trees to a Parquet file through `fit_batches`, and to the same rows in memory.

Run it as `python -m benchmarks.beyond_memory`, on Linux. It prints a Markdown table. Each fit
has a process of its own and takes 20 rounds, so reading and binning weigh more than in a
long fit. The batched time includes reading the file; the time in memory does not.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import log_loss

from benchmarks.workloads import dense
from sklearn_ftrl import GBDTClassifier

N_COLUMNS, BATCH_ROWS = 28, 250_000
WAYS = ("fit_batches", "fit")


def write_file(path: Path, n_rows: int) -> None:
    """Write a row group for each batch."""
    names = [*(f"x{column}" for column in range(N_COLUMNS)), "y"]
    schema = pa.schema({name: pa.int8() if name == "y" else pa.float32() for name in names})
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, n_rows, BATCH_ROWS):
            X, y = dense(min(BATCH_ROWS, n_rows - start), N_COLUMNS, seed=1 + start)
            writer.write_table(pa.table([*X.T.copy(), y.astype(np.int8)], schema=schema))


def read_batches(path: Path) -> Iterator[tuple[pa.Table, np.ndarray]]:
    with pq.ParquetFile(path) as file:
        for index in range(file.num_row_groups):
            table = file.read_row_group(index)
            yield table.drop_columns("y"), table["y"].to_numpy()


def load_file(path: Path) -> tuple[np.ndarray, np.ndarray]:
    n_rows, start = pq.read_metadata(path).num_rows, 0
    X, y = np.empty((n_rows, N_COLUMNS), np.float32), np.empty(n_rows, np.int8)
    for table, labels in read_batches(path):
        rows = slice(start, start + len(labels))
        X[rows], y[rows], start = np.column_stack(table.columns), labels, rows.stop
    return X, y


def fit(way: str, path: Path, n_rounds: int) -> tuple[float, GBDTClassifier]:
    """Return the seconds that a fit takes, and its model."""
    model = GBDTClassifier(n_estimators=n_rounds, grow_policy="depthwise", max_depth=6)
    rows = load_file(path) if way == "fit" else ()
    start = time.perf_counter()
    if rows:
        model.fit(*rows)
    else:
        model.fit_batches(lambda: read_batches(path), cache_dir=path.parent)
    return time.perf_counter() - start, model


def anonymous_megabytes(pid: int) -> float:
    """Return a process's resident memory that no file backs."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) * 1024 / 1e6


def measure(way: str, path: Path, n_rounds: int) -> tuple[float, float, GBDTClassifier]:
    """Return seconds, the peak of anonymous memory as seen every 20 ms, and the model."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pid, peak = pool.submit(os.getpid).result(), 0.0
        running = pool.submit(fit, way, path, n_rounds)
        while not running.done():
            peak = max(peak, anonymous_megabytes(pid))
            time.sleep(0.02)
        seconds, model = running.result()
    return seconds, peak, model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--folder", help="for the file and the cache: 330 bytes a row")
    options = parser.parse_args()
    X_test, y_test = dense(100_000, N_COLUMNS)
    print(f"{options.rows:,} rows, {options.rounds} depth-wise trees of depth 6\n")
    print("| Method | Seconds | Peak anonymous MB | Test log loss |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = Path(folder) / "rows.parquet"
        write_file(path, options.rows)
        for way in options.ways:
            seconds, peak, model = measure(way, path, options.rounds)
            names = getattr(model, "feature_names_in_", None)
            rows = X_test if names is None else pa.table(list(X_test.T.copy()), list(names))
            loss = log_loss(y_test, model.predict_proba(rows))
            print(f"| `{way}` | {seconds:.1f} | {peak:.0f} | {loss:.5f} |", flush=True)


if __name__ == "__main__":
    main()
