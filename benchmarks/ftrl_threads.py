"""Time one ordered FTRL pass on one thread, on lock-free threads and on locking threads.

Run it as `python -m benchmarks.ftrl_threads`. It prints a Markdown table.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.metrics import log_loss

from benchmarks.workloads import clicks, dense, text
from sklearn_ftrl import FTRLClassifier


def scattered(n_rows: int, seed: int = 0) -> tuple[sp.csr_matrix, np.ndarray]:
    """Return rows of 200 features out of a million, so that two rows seldom share one."""
    width, band = 200, 5000
    columns = np.random.default_rng(seed).integers(band, size=(n_rows, width), dtype="i4")
    columns += band * np.arange(width, dtype="i4")
    X = sp.csr_matrix(
        (np.ones(columns.size, "f4"), columns.ravel(), width * np.arange(n_rows + 1)),
        shape=(n_rows, width * band),
    )
    return X, (np.cos(columns[:, :2]).sum(axis=1) > 0).astype(int)


SHAPES: dict[str, tuple[Callable[..., Any], int]] = {
    "`clicks({:_})`": (clicks, 1_000_000),
    "`text({:_})`": (text, 200_000),
    "`scattered({:_})`": (scattered, 200_000),
    "`dense({:_}, 28)`": (partial(dense, n_columns=28), 1_000_000),
}


def compare(
    workload: Callable[..., Any], n_rows: int, n_threads: int, repeats: int
) -> list[str]:
    """Return each mode's least time and its test loss; the modes take turns."""
    X, y = workload(n_rows)
    X_test, y_test = workload(n_rows // 10, seed=1)
    models = [
        FTRLClassifier(max_iter=1, shuffle=False, n_jobs=n_jobs, use_locking=use_locking)
        for n_jobs, use_locking in [(1, False), (n_threads, False), (n_threads, True)]
    ]
    seconds = np.empty((repeats, len(models)))
    for turn, mode in np.ndindex(seconds.shape):
        start = time.perf_counter()
        models[mode].fit(X, y)
        seconds[turn, mode] = time.perf_counter() - start
    return [
        f"{least:.2f} s, loss {log_loss(y_test, model.predict_proba(X_test)):.4f}"
        for least, model in zip(seconds.min(axis=0), models, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=joblib.cpu_count())
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="share of the rows to use")
    options = parser.parse_args()
    threads = f"{options.threads} threads"
    print(f"| Rows | One thread | {threads}, lock-free | {threads}, locking |")
    print("|---|---|---|---|")
    for title, (workload, all_rows) in SHAPES.items():
        n_rows = round(options.scale * all_rows)
        cells = compare(workload, n_rows, options.threads, options.repeats)
        print("|", " | ".join([title.format(n_rows), *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
