"""Rprop beside `MLPRegressor`: test error against time, and against the size of the data.

Run `python -m benchmarks.rprop_curves`. It draws the guide's picture from the real
regression sets and prints a table for generated data of growing size. `MLPRegressor` gets
standardised X and y, and that step is not timed; Rprop gets the raw values.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import suite
from benchmarks.charts import BLUE, GREY, ORANGE
from benchmarks.suite import Task
from sklearn_ftrl import RpropRegressor

PICTURE = Path(__file__).resolve().parents[1] / "doc" / "images" / "rprop_curves.png"
SETS = ("california_housing", "diamonds", "nls_wages")
SIZES = (2_000, 8_000, 32_000, 128_000, 512_000)
# How many times Rprop's time Adam gets to reach Rprop's error, and the most seconds.
ADAM_ALLOWANCE, ADAM_SECONDS = 10, 8


class Point(NamedTuple):
    """One model. Its error is the test RMSE over the target's standard deviation."""

    seconds: float
    error: float
    n_iterations: int


def one_hot_and_imputed(task: Task) -> Task:
    encoder = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_include="category"),
        ),
        remainder=SimpleImputer(strategy="median"),
    )
    return task._replace(
        X=encoder.fit_transform(task.X), X_test=encoder.transform(task.X_test)
    )


def standardised(task: Task) -> Task:
    scale, mean, spread = (
        StandardScaler().fit(task.X).transform,
        task.y.mean(),
        task.y.std(),
    )
    return task._replace(
        X=scale(task.X),
        X_test=scale(task.X_test),
        y=(task.y - mean) / spread,
        y_test=(task.y_test - mean) / spread,
    )


def fit_once(model: Any, task: Task) -> Point:
    start = perf_counter()
    model.fit(task.X, task.y)
    return Point(perf_counter() - start, task.loss(model) / task.y.std(), model.n_iter_)


def longer_fits(make: Callable[[int], Any], task: Task, seconds: float) -> Iterator[Point]:
    """Fit afresh with twice the iterations, until a fit stops by itself or takes long."""
    for max_iter in 2 ** np.arange(2, 12):
        yield (point := fit_once(make(max_iter), task))
        if point.n_iterations < max_iter or point.seconds > 0.75 * seconds:
            return


def adam_epochs(task: Task, seconds: float) -> Iterator[Point]:
    """Score Adam after each epoch; the scoring is not timed."""
    # With an integer seed, each call of partial_fit would shuffle the rows alike.
    model = MLPRegressor(random_state=np.random.RandomState(0))
    task, elapsed, n_epochs = standardised(task), 0.0, 0
    while elapsed < seconds:
        start = perf_counter()
        model.partial_fit(task.X, task.y)
        elapsed, n_epochs = elapsed + perf_counter() - start, n_epochs + 1
        yield Point(elapsed, task.loss(model), n_epochs)


def draw_curves(seconds: float) -> Figure:
    def rprop(max_iter: int) -> Any:
        return RpropRegressor(max_iter=max_iter)

    def lbfgs(max_iter: int) -> Any:
        return MLPRegressor(solver="lbfgs", max_iter=max_iter, random_state=0)

    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(SETS)), SETS, strict=True):
        task = one_hot_and_imputed(suite.task(name))
        curves = [
            ("RpropRegressor", BLUE, longer_fits(rprop, task, seconds)),
            ("MLPRegressor, Adam", ORANGE, adam_epochs(task, seconds)),
            ("MLPRegressor, L-BFGS", GREY, longer_fits(lbfgs, standardised(task), seconds)),
        ]
        lowest = np.inf
        for label, colour, points in curves:
            times, errors, _ = np.transpose(list(points))
            axes.plot(times, errors, ".-", markersize=4, color=colour, label=label)
            lowest = min(lowest, errors.min())
        axes.set(title=name, xscale="log", xlabel="seconds of training")
        axes.set_ylim(0.97 * lowest, 1.4 * lowest)
        axes.xaxis.set(
            major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter()
        )
    figure.axes[0].set_ylabel("test RMSE / standard deviation")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def print_sizes(sizes: tuple[int, ...]) -> None:
    """Compare a default fit with the first of Adam's epochs that is as good."""
    print("| Rows | Test error | Rprop iterations | Rprop, s | Adam epochs | Adam, s |")
    print("|--:|--:|--:|--:|--:|--:|")
    X_test, y_test = make_friedman1(20_000, noise=1, random_state=1)
    for n_rows in sizes:
        X, y = make_friedman1(n_rows, noise=1, random_state=0)
        task = Task("friedman", "table", True, X, X_test, y, y_test)
        ours = fit_once(RpropRegressor(), task)
        for adam in adam_epochs(task, min(ADAM_ALLOWANCE * ours.seconds, ADAM_SECONDS)):
            if adam.error <= ours.error:
                break
        over = "" if adam.error <= ours.error else "over "
        print(
            f"| {n_rows:,} | {ours.error:.3f} | {ours.n_iterations} | {ours.seconds:.2f} "
            f"| {over}{adam.n_iterations} | {over}{adam.seconds:.2f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, default=PICTURE, help="where to draw")
    parser.add_argument("--seconds", type=float, default=3, help="length of each curve")
    parser.add_argument("--sizes", type=int, nargs="*", default=SIZES, help="rows to try")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    # The first fit of a process also pays for loading libraries.
    RpropRegressor().fit(*make_friedman1(100, random_state=0))
    if suite.OPEN_SUITE.is_dir():
        options.picture.parent.mkdir(parents=True, exist_ok=True)
        draw_curves(options.seconds).savefig(options.picture, dpi=110)
    else:
        print(f"No picture: the real data sets are not in {suite.OPEN_SUITE}.")
    print_sizes(options.sizes)


if __name__ == "__main__":
    main()
