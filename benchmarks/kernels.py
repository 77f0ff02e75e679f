"""Cycles per element of the hot kernels on one thread, beside what the hardware allows.

Run ``python -m benchmarks.kernels``; it writes ``doc/measured/kernels.md``.
"""

import re
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import workloads
from benchmarks.report import DOC
from benchmarks.tables import markdown
from sklearn_ftrl import FTRLClassifier, GBDTClassifier
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import LocalShards, Site
from sklearn_ftrl._kernels.trees import binning
from sklearn_ftrl._kernels.trees.grower import Grower, grow_trees
from sklearn_ftrl._kernels.trees.histogram import HistogramPool
from sklearn_ftrl._kernels.trees.source import FunctionSource
from sklearn_ftrl._kernels.trees.split import SplitFinder
from sklearn_ftrl._trees.boosting.options import TreeOptions
from sklearn_ftrl._trees.boosting.training_set import TrainingSet, choose_weighting
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from sklearn_ftrl._trees.losses.classification import LogLoss

# What one core can start in a cycle: an assumption, about right for AVX2 cores since 2020.
LOADS, STORES, VECTOR_OPERATIONS = 3, 2, 4
# Cycles between divisions, and between square roots, of four doubles.
DIVISION, ROOT = 4.5, 8.5

METHOD = f"""
From `python -m benchmarks.kernels`: the best of five runs on one thread, times the clock rate
that the system reports, {{clock:.2f}} GHz. A boosted clock makes the true counts higher. The limit
is that of the scarcest unit, with all data in the first-level cache, on a core that starts
{LOADS} loads, {STORES} stores and {VECTOR_OPERATIONS} vector operations a cycle, a division of four
doubles every {DIVISION} cycles and a square root every {ROOT}.
"""


class Kernel(NamedTuple):
    name: str
    element: str
    run: Callable[[], Any]
    n_elements: float
    limit: float
    limited_by: str


def training_kernels() -> Iterator[Kernel]:
    X, y = workloads.dense(100_000, 200)
    shard = TreeShard(Rows(X, y), Site(1))
    loss, options = LogLoss(2), TreeOptions(max_leaves=2)
    shards = LocalShards([shard])
    training = TrainingSet(shards, choose_weighting(shards), 1, is_in_memory=True)
    bins = training.find_bins(options, None)
    shard.set_bins(bins, None)
    shard.set_scores(np.zeros(1))
    formats = training.encode_gradients(loss)
    shard.begin_tree(0, 1.0, 0)
    source, n_cells = shard.accumulator(0, None), int(bins.first_cells[-1])
    no_splits = np.empty((0, 4), np.int32)
    columns = np.empty(X.shape[::-1], np.uint8)

    def bin_values() -> None:
        binning.bin_dense(X, bins, columns, 1)

    def encode() -> None:
        shard.encode(loss, formats, False)

    def fill() -> Any:
        return source.sum_nodes(no_splits, [0])

    yield Kernel("Binning", "value", bin_values, X.size, 9 / LOADS, "9 loads")
    yield Kernel(
        "Gradients",
        "row",
        encode,
        len(y),
        70 / 4 / VECTOR_OPERATIONS,
        "about 70 operations",
    )
    yield Kernel("Histogram", "row and feature", fill, X.size, 2 / LOADS, "2 loads")

    # The grower is given one ready histogram, so that only its copy and the scan are timed.
    root, finder, pools = (
        fill(),
        SplitFinder(bins, formats[0], options, 1),
        [HistogramPool()],
    )
    partition = shard.partitions.trees[0].drawn
    rows, halves = np.arange(len(y), dtype=np.int32), np.array([[0, 0, 127, 1]], np.int32)

    def scan() -> None:
        grower = Grower(options, 1, 0)
        grower.prepare(FunctionSource(lambda *_: root), finder, None, 0)
        grow_trees([grower], pools)

    def divide() -> None:
        partition.restart(rows.copy())
        partition.follow(halves)

    yield Kernel("Gain scan", "cell", scan, n_cells, 2 / STORES, "2 stores")
    yield Kernel("Partition", "row", divide, len(y), 2 / LOADS, "2 loads")


def other_kernels() -> Iterator[Kernel]:
    X, y = workloads.dense(20_000, 28)
    forest = (
        GBDTClassifier(n_estimators=1000, max_leaf_nodes=63, n_jobs=1)
        .fit(X, y)
        ._model.forest
    )
    n_tests = len(X) * np.count_nonzero(forest.left)
    limit = 6 / 32 / VECTOR_OPERATIONS
    yield Kernel(
        "Prediction",
        "row and split",
        lambda: forest.scores(X, 1),
        n_tests,
        limit,
        "6 operations",
    )

    X, y = workloads.clicks(300_000)
    model = FTRLClassifier().partial_fit(X, y, classes=[0, 1])
    limit = (2 * ROOT + DIVISION) / 4
    yield Kernel(
        "FTRL",
        "entry",
        lambda: model.partial_fit(X, y),
        X.nnz,
        limit,
        "2 roots, 1 division",
    )


def main() -> None:
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(
        r"cpu MHz\s*: ([\d.]+)", cpuinfo.read_text() if cpuinfo.exists() else ""
    )
    if found is None:
        raise SystemExit("Skipped: this system does not report its clock rate.")
    hertz, rows = float(found[1]) * 1e6, []
    for kernels in (training_kernels(), other_kernels()):
        for kernel in kernels:
            cycles = (
                min(timeit.repeat(kernel.run, number=1, repeat=5))
                * hertz
                / kernel.n_elements
            )
            figures = f"{cycles:.2f}", f"{kernel.limit:.2f}"
            rows.append([kernel.name, kernel.element, *figures, kernel.limited_by])
    text = markdown(["Kernel", "Per", "Cycles", "Limit", "Set by"], rows)
    text += METHOD.format(clock=hertz / 1e9)
    (DOC / "measured" / "kernels.md").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
