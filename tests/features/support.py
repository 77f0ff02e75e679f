"""The three families, quick to fit, for tests that give each the same table."""

import numpy as np
import pandas as pd
import pytest

import sklearn_ftrl
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.evidence import read_first_rows
from sklearn_ftrl._features.fitting import fit_encoder
from sklearn_ftrl._features.options import EncodingOptions

SETTINGS = {
    "GBDT": {"n_estimators": 60},
    "FTRL": {},
    "Rprop": {"max_iter": 80, "early_stopping": True},
}

for_every_family = pytest.mark.parametrize("family", SETTINGS)
# Clean data gives no warning at all.
no_warnings = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


def regressor(family, **parameters):
    return getattr(sklearn_ftrl, f"{family}Regressor")(**{**SETTINGS[family], **parameters})


def classifier(family, **parameters):
    return getattr(sklearn_ftrl, f"{family}Classifier")(
        **{**SETTINGS[family], **parameters}
    )


def hourly(n_days=84, zone=None, seed=0):
    """Return hourly times, and a target that follows their local hour and weekday."""
    when = pd.Series(pd.date_range("2024-02-01", periods=24 * n_days, freq="h", tz=zone))
    signal = np.sin(when.dt.hour / 24 * 2 * np.pi) + 1.5 * (when.dt.day_of_week >= 5)
    return when.to_frame("when"), signal.to_numpy() + np.random.default_rng(seed).normal(
        0, 0.5, len(when)
    )


def memos(n_rows=1200, words=("refund", "thanks"), space=" ", seed=0):
    """Return distinct texts, each with one of two words that gives its label."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n_rows)
    fillers = (
        [f"w{i}" for i in range(300)] if space else [chr(0x4E00 + i) for i in range(300)]
    )
    texts = [
        space.join(rng.permutation([*rng.choice(fillers, 6), words[label]]))
        for label in labels
    ]
    return pd.DataFrame({"memo": texts}), labels


def orders(n_rows=1500, seed=0):
    """Return a frame with every kind of column and gaps in most, and a target of them all."""
    rng = np.random.default_rng(seed)
    (memo, late), city, grade = (
        memos(n_rows, seed=seed + 100),
        *rng.integers(20, size=(2, n_rows)),
    )
    when = pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(
        rng.integers(24 * 200, size=n_rows), "h"
    )
    price, size = rng.lognormal(5, 0.5, n_rows), rng.integers(3, size=n_rows)
    frame = pd.DataFrame(
        {
            "price": price,
            "city": [f"city {code}" for code in city],
            "size": pd.Categorical.from_codes(size, ["1", "10", "100"]),
            "grade": pd.Categorical.from_codes(
                grade, [f"g{i}" for i in range(20)], ordered=True
            ),
            "when": when,
            "memo": memo["memo"],
            "member": rng.random(n_rows) < 0.3,
        }
    )
    y = (
        price / 100
        + np.sin(city)
        + (size == 1)
        + grade / 6
        + 2 * (when.hour > 12)
        + 2 * late
    )
    frame = frame.mask(rng.random(frame.shape) < [0.02] * 6 + [0]).astype({"member": bool})
    return frame, np.asarray(y) + rng.normal(0, 0.3, n_rows)


def fit_table(table, targets, weights, *, groups=None, **given):
    """Return an encoder for (n_rows, n_targets) targets, and the training rows' features."""
    rows = Rows(table, np.zeros(table.n_rows), weights, groups)
    given = {"seed": 0, "options": EncodingOptions(), **given}
    encoder, encoded = fit_encoder(rows, lambda _: (targets, weights), **given)
    return encoder, encoded.X


def read_table(X, categorical_features="from_dtype"):
    return read_first_rows(X, (categorical_features, "auto", "auto"))[0]
