"""Default trees on later dates: real series and panels, and generated series."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import suite
from benchmarks.tables import markdown
from sklearn_ftrl import GBDTRegressor

Split = tuple[pd.DataFrame, pd.DataFrame]
# Each is a function of the share of the days that have passed, and of noise.
GENERATED = {
    "A random walk": lambda share, noise: 100 + noise.cumsum(),
    "A random walk with drift": lambda share, noise: 100 + (noise + 0.3).cumsum(),
    "A line and noise": lambda share, noise: 100 + 40 * share + 2 * noise,
}
N_GENERATED = 100


def real_splits(name: str) -> Iterator[Split]:
    """Forecast two years from each of four dates, a year apart."""
    table = pd.read_parquet(suite.OPEN_SUITE / f"{name}.parquet")
    months = np.sort(table["date"].unique())[::-1]
    for skipped in range(0, 48, 12):
        known = table[table["date"] <= months[skipped]]
        is_past = known["date"] <= months[skipped + 24]
        yield known[is_past], known[~is_past]


def generated_splits(make: Any) -> Iterator[Split]:
    for noise in np.random.default_rng(0).normal(size=(N_GENERATED, 450)):
        y = make(np.arange(450) / 400, noise)
        table = pd.DataFrame({"date": pd.date_range("2020", periods=450), "target": y})
        yield table[:400], table[400:]


def measure(past: pd.DataFrame, future: pd.DataFrame) -> list[float]:
    X, X_test, y = (
        past.drop(columns="target"),
        future.drop(columns="target"),
        future["target"],
    )
    model, plain = (
        GBDTRegressor(linear_features=choice).fit(X, past["target"])
        for choice in ("auto", None)
    )
    errors = [abs(one.predict(X_test) - y).sum() / y.sum() for one in (model, plain)]
    low, high = model.predict_interval(X_test).T
    return [
        *errors,
        bool(model.params_["linear_features"]),
        np.mean((low <= y) & (y <= high)),
    ]


def forecasts() -> str:
    real = "air_passengers", "drug_sales", "us_employment"
    cases = {f"`{name}`": real_splits(name) for name in real}
    cases |= {name: generated_splits(make) for name, make in GENERATED.items()}
    formats = ".1%", ".1%", ".0%", ".0%"
    rows = [
        [
            name,
            *map(format, np.mean([measure(*split) for split in splits], axis=0), formats),
        ]
        for name, splits in cases.items()
    ]
    return markdown(
        ["Series", "Error", "With no trend", "Fits with a trend", "90% covers"], rows
    )
