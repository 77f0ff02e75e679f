"""Stale and repeated messages change nothing."""

from functools import reduce
from operator import add, methodcaller

import numpy as np
import pytest

from sklearn_ftrl._trees.boosting.histograms import LayerSums
from sklearn_ftrl.dask._stamps import Contribution, LogReader, StampedAccumulator
from tests.support import assert_matches, known_cases

UNIT, N_NODES = 2.0**-40, 3


def as_sums(entries):
    listed = [None] * N_NODES
    for node, bucket, *sums in entries:
        words = np.rint(np.array([sums]) / UNIT).astype(np.int64)
        listed[node] = np.array([bucket], np.int32), words
    return LayerSums(np.zeros((N_NODES, 1, 2), np.int64), listed)


@known_cases("accumulate")
def test_known_sums_leave_out_stale_updates(case):
    accumulator = StampedAccumulator(case["params"]["stamp"])
    n_accepted = sum(
        accumulator.add(Contribution(update["stamp"], host_id, as_sums(update["entries"])))
        for host_id, update in enumerate(case["input"]["updates"])
    )
    total = reduce(add, accumulator.take())
    entries = [
        [node, bucket, *words * UNIT]
        for node, listed in enumerate(total.listed)
        for bucket, words in zip(*listed or ((), ()), strict=True)
    ]
    assert n_accepted == case["expected"]["accepted"]
    assert_matches(entries, case["expected"]["entries"], case["tol"])


def test_each_host_counts_once_and_in_a_fixed_order():
    accumulator = StampedAccumulator(7)
    arrivals = [(7, 1, "b"), (7, 1, "again"), (6, 0, "stale"), (7, 0, "a")]
    kept = [accumulator.add(Contribution(*arrival)) for arrival in arrivals]
    assert kept == [True, False, False, True]
    assert accumulator.take() == ["a", "b"]
    assert not accumulator.add(Contribution(7, 2, "late"))


def test_a_host_applies_each_call_once_and_notices_a_gap():
    shard, log = (
        [],
        [methodcaller("append", 1), None, methodcaller("append", 2), methodcaller("copy")],
    )
    reader = LogReader(5, shard)
    reader.catch_up(0, log[:2])
    assert reader.catch_up(0, log) == reader.catch_up(2, log[2:]) == (4, 5, [1, 2])
    with pytest.raises(RuntimeError, match="missed calls"):
        reader.catch_up(6, log)
