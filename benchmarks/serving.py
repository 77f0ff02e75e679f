"""A click model behind a request, beside Vowpal Wabbit's Python binding.

Run ``python -m benchmarks.serving``; it writes ``doc/measured/serving.md``. Both get dicts of the
22 fields of ``avazu`` as strings, so building Vowpal Wabbit's lines of text is timed.
"""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import suite
from benchmarks.models import HASH_BITS
from benchmarks.report import DOC
from benchmarks.tables import markdown
from sklearn_ftrl import FieldHasher, FTRLClassifier, save

N_TURNS, N_CANDIDATES = 7, 100
# These describe the advertisement. The other 13 fields are the context of a request.
CANDIDATE_FIELDS = ("banner_pos", *(f"C{number}" for number in range(14, 22)))

Row = dict[str, str]
Call = Callable[[Any], Any]


def as_line(row: Row) -> str:
    return " ".join([f"{name}={value}" for name, value in row.items()])


def microseconds(calls: Sequence[Call], inputs: Sequence[Any]) -> np.ndarray:
    """Return each call's median time for an input, with the calls taking turns."""
    times = np.empty((N_TURNS, len(calls)))
    for turn, place in np.ndindex(times.shape):
        call, start = calls[place], time.perf_counter()
        for given in inputs:
            call(given)
        times[turn, place] = time.perf_counter() - start
    return np.median(times, axis=0) / len(inputs) * 1e6


def as_requests(rows: list[Row]) -> list[tuple[list[Row], Row]]:
    candidates = [{name: row[name] for name in CANDIDATE_FIELDS} for row in rows]
    return [
        (
            candidates[start : start + N_CANDIDATES],
            {k: v for k, v in rows[start].items() if k not in CANDIDATE_FIELDS},
        )
        for start in range(0, len(rows), N_CANDIDATES)
    ]


def measure() -> str:
    from vowpalwabbit import Workspace

    task = suite.task("avazu")
    rows, new_rows = (X.astype(str).to_dict("records") for X in (task.X, task.X_test))
    ours = FTRLClassifier(hasher=FieldHasher(n_features=2**HASH_BITS))
    theirs = Workspace(f"--quiet --ftrl --loss_function logistic -b {HASH_BITS}")

    def our_update(example: tuple[Row, int]) -> None:
        ours.partial_fit([example[0]], [example[1]])

    def their_update(example: tuple[Row, int]) -> None:
        theirs.learn(f"{2 * example[1] - 1} | {as_line(example[0])}")

    def their_ranking(request: tuple[list[Row], Row]) -> list[float]:
        context = as_line(request[1])
        return [theirs.predict(f"| {context} {as_line(row)}") for row in request[0]]

    ours.partial_fit(rows, task.y, classes=[0, 1])
    for example in zip(rows, task.y.tolist(), strict=True):
        their_update(example)
    with TemporaryDirectory() as folder:
        paths = Path(folder, "ours"), Path(folder, "theirs")
        save(ours, paths[0])
        theirs.save(paths[1])
        sizes = [path.stat().st_size / 1000 for path in paths]

    scorer = ours.to_scorer()
    works: dict[str, tuple[Sequence[Call], Sequence[Any]]] = {
        "`scorer(row)`": (
            (scorer, lambda row: theirs.predict(f"| {as_line(row)}")),
            new_rows,
        ),
        f"{N_CANDIDATES} candidates of 9 fields that share 13": (
            (lambda request: scorer(*request), their_ranking),
            as_requests(new_rows),
        ),
        "`partial_fit` of one dict": (
            (our_update, their_update),
            list(zip(new_rows, task.y_test.tolist(), strict=True)),
        ),
    }
    table = []
    for title, work in works.items():
        our_time, their_time = microseconds(*work)
        speed = f"{their_time / our_time:.1f}× its speed"
        table.append([title, f"{our_time:,.1f} µs", f"{their_time:,.1f} µs", speed])
    size = f"{sizes[0] / sizes[1]:.2f}× its size"
    table.append(["`save`, able to learn on", *(f"{kb:,.0f} kB" for kb in sizes), size])
    return markdown(["Work", "Ours", "Vowpal Wabbit", "Ratio"], table)


if __name__ == "__main__":
    if not suite.OPEN_SUITE.is_dir():
        sys.exit(f"Skipped: the real data sets are not in {suite.OPEN_SUITE}.")
    text = measure()
    (DOC / "measured" / "serving.md").write_text(text, encoding="utf-8")
    print(text)
