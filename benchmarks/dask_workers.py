"""Time depth-wise trees on two Dask workers, beside `xgboost.dask` and `lightgbm.dask`.

Run it as `python -m benchmarks.dask_workers`. It prints a Markdown table. The workers are
processes of one thread each, on the loopback interface, and hold the rows before the clock
starts. The client reaches them directly, as the peers' own sockets do. With `--traffic`
it counts the bytes of our messages instead.
"""

import argparse
import pickle
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from sklearn.metrics import log_loss

import sklearn_ftrl.dask
from benchmarks.workloads import dense
from sklearn_ftrl import GBDTClassifier
from sklearn_ftrl.dask._workers import _Link

N_COLUMNS, N_WORKERS, BLOCKS_PER_WORKER = 28, 2, 4
DEPTH, RATE, N_BINS = 6, 0.1, 255


def fit_ours(client: Client, X: Any, y: Any, n_trees: int) -> Any:
    model = GBDTClassifier(
        n_estimators=n_trees, learning_rate=RATE, grow_policy="depthwise", max_depth=DEPTH,
        max_bins=N_BINS, l2_regularization=1.0, min_node_weight=1.0, subsample=1.0,
        max_features=1.0, max_features_per_tree=1.0,
    )  # fmt: skip
    return sklearn_ftrl.dask.fit(model, X, y, client=client).predict_proba


def fit_xgboost(client: Client, X: Any, y: Any, n_trees: int) -> Any:
    import xgboost.dask
    from xgboost.collective import Config

    settings = {"objective": "binary:logistic", "eta": RATE, "max_depth": DEPTH}
    booster = xgboost.dask.train(
        client,
        {**settings, "max_bin": N_BINS},
        xgboost.dask.DaskQuantileDMatrix(client, X, y, max_bin=N_BINS),
        n_trees,
        coll_cfg=Config(tracker_host_ip="127.0.0.1"),
    )["booster"]
    return booster.inplace_predict


def fit_lightgbm(client: Client, X: Any, y: Any, n_trees: int) -> Any:
    from lightgbm.dask import DaskLGBMClassifier

    model = DaskLGBMClassifier(
        client=client, n_estimators=n_trees, learning_rate=RATE, max_depth=DEPTH,
        num_leaves=2**DEPTH, max_bin=N_BINS, reg_lambda=1.0, min_child_weight=1.0, verbose=-1,
    )  # fmt: skip
    return model.fit(X, y).booster_.predict


LIBRARIES: dict[str, Callable[..., Any]] = {
    "sklearn_ftrl": fit_ours,
    "xgboost": fit_xgboost,
    "lightgbm": fit_lightgbm,
}


def deal(client: Client, array: np.ndarray) -> da.Array:
    """Give each worker an equal share of the rows."""
    workers, blocks = sorted(client.nthreads()), []
    for index, block in enumerate(np.array_split(array, N_WORKERS * BLOCKS_PER_WORKER)):
        future = client.scatter(block, workers=[workers[index % N_WORKERS]], hash=False)
        blocks.append(da.from_delayed(future, block.shape, block.dtype))
    dealt = da.concatenate(blocks).persist()
    wait(dealt)
    return dealt


def count_bytes(client: Client, X: Any, y: Any, n_trees: int) -> np.ndarray:
    """Return the questions, bytes in and bytes out of the average worker in one fit."""
    counts, send, receive = np.zeros(3), _Link.send, _Link.receive

    def counting_send(link: _Link, calls: bytes) -> Any:
        counts[:2] += 1, len(calls)
        return send(link, calls)

    def counting_receive(link: _Link, answer: Any) -> Any:
        delivered = receive(link, answer)
        counts[2] += len(pickle.dumps(delivered, protocol=5))
        return delivered

    with mock.patch.multiple(_Link, send=counting_send, receive=counting_receive):
        fit_ours(client, X, y, n_trees)
    return counts / N_WORKERS


def report_traffic(client: Client, X: Any, y: Any) -> None:
    short, long = (count_bytes(client, X, y, n_trees) for n_trees in (1, 21))
    per_round = (long - short) / 20
    print("| Per worker | Questions | Bytes to it | Bytes from it |\n|---|--:|--:|--:|")
    for name, counts in [("Setting up", short - per_round), ("Each round", per_round)]:
        print(f"| {name} | {counts[0]:.1f} | {counts[1]:,.0f} | {counts[2]:,.0f} |")


def report_times(client: Client, X: Any, y: Any, options: argparse.Namespace) -> None:
    X_test, y_test = dense(100_000, N_COLUMNS, seed=1)
    few = [deal(client, array[:4000]) for array in (X_test, y_test)]
    lines = ["| Library | Seconds, best run | Test log loss |", "|---|--:|--:|"]
    for name in options.libraries:
        LIBRARIES[name](client, *few, 1)  # The workers import the library.
        times = []
        for _ in range(options.repeats):
            start = time.perf_counter()
            predict = LIBRARIES[name](client, X, y, options.trees)
            times.append(time.perf_counter() - start)
        loss = log_loss(y_test, predict(X_test))
        lines.append(f"| {name} | {min(times):.1f} | {loss:.5f} |")
    # At the end, since the peers print as they go.
    print(*lines, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument(
        "--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES)
    )
    parser.add_argument("--traffic", action="store_true")
    options = parser.parse_args()
    cluster = LocalCluster(
        n_workers=N_WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster, direct_to_workers=True) as client:
        X, y = (deal(client, array) for array in dense(options.rows, N_COLUMNS))
        if options.traffic:
            report_traffic(client, X, y)
        else:
            report_times(client, X, y, options)


if __name__ == "__main__":
    main()
