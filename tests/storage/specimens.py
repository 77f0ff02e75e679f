"""A small fitted model of each kind, and what it answers.

``python -m tests.storage.specimens`` stores them in ``models/format-N``. Run it until format
N is released, and never after: later releases must open those very files.
"""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import sklearn_ftrl as sf
from sklearn_ftrl._base.persistence import FORMAT_VERSION
from sklearn_ftrl.optim import FTRLProximal

STORE = Path(__file__).parent / "models"

# Plain arithmetic, so that no library's release changes the rows.
ROW = np.arange(120)
X = np.column_stack([ROW * 7 % 11 - 5, ROW * 5 % 13 / 4, ROW % 9 == 0]).astype(float)
Y = X[:, 0] + X[:, 1] ** 2
LABELS = np.array(["high", "low", "middle"])[np.digitize(Y, [0, 4])]
TABLE = np.array(
    [
        [f"city {i % 10}", i * 3 % 11, "SML"[i % 3] if i % 7 else None, X[i, 1]]
        for i in range(len(ROW))
    ],
    dtype=object,
)


ORDERS = pd.DataFrame(
    {
        "price": np.where(ROW % 7, X[:, 1], np.nan),
        "city": TABLE[:, 0],
        "grade": pd.Categorical.from_codes(ROW % 3, list("SML"), ordered=True),
        "when": pd.date_range("2024-03-01", periods=120, freq="5h", tz="+01:00"),
        "memo": [f"order {i} was {label}" for i, label in enumerate(LABELS)],
    }
)


def _trees(cls, **parameters):
    return cls(n_estimators=2, max_leaf_nodes=4, learning_rate=0.5, **parameters)


def fit(model, rows, y):
    return model.fit(rows, y, **({"groups": ROW // 6} if hasattr(model, "ndcg_at") else {}))


def _stepped():
    optimizer = FTRLProximal(np.zeros(3), learning_rate=0.5)
    optimizer.step([1.0, -2.0, 0.0])
    return optimizer


# For each name, how to make the model, and the rows and targets to fit it on.
RECIPES = {
    "gbdt_classifier": (lambda: _trees(sf.GBDTClassifier), X, LABELS),
    "gbdt_regressor": (lambda: _trees(sf.GBDTRegressor, loss="poisson"), X, Y + 5),
    "gbdt_table": (
        lambda: _trees(sf.GBDTRegressor, categorical_features=[0, 1, 2]),
        TABLE,
        np.c_[Y, ROW % 10],
    ),
    "ftrl_classifier": (lambda: sf.FTRLClassifier(l1_regularization=1.0), X, Y > 2),
    "ftrl_regressor": (lambda: sf.FTRLRegressor(max_iter=2), X, Y),
    "ftrl_grid": (lambda: sf.FTRLClassifierCV(learning_rate=[0.1, 0.5]), X, LABELS),
    "rprop_classifier": (
        lambda: sf.RpropClassifier(hidden_layer_sizes=3, max_iter=4),
        X,
        LABELS,
    ),
    "rprop_regressor": (lambda: sf.RpropRegressor(hidden_layer_sizes=3, max_iter=4), X, Y),
    "gbdt_frame": (lambda: _trees(sf.GBDTRegressor, date_features=["when"]), ORDERS, Y),
    "ftrl_frame": (lambda: sf.FTRLRegressor(max_iter=2), ORDERS, Y),
    "rprop_frame": (
        lambda: sf.RpropRegressor(hidden_layer_sizes=2, max_iter=4, date_features=["when"]),
        ORDERS,
        Y,
    ),
    "gbdt_ranker": (lambda: _trees(sf.GBDTRanker), X, np.digitize(Y, [0, 4])),
    "gbdt_survival": (lambda: _trees(sf.GBDTSurvival), X, np.c_[ROW % 3 > 0, Y + 6]),
    "gbdt_intervals": (
        lambda: _trees(
            sf.GBDTRegressor, loss="quantile", quantile=[0.2, 0.7], early_stopping=True
        ),
        ORDERS.iloc[:, :3],
        Y,
    ),
    "gbdt_forecast": (
        lambda: _trees(
            sf.GBDTRegressor,
            linear_features={"when": 9},
            early_stopping=True,
            validation_split="last",
        ),
        ORDERS.assign(
            price=[f"${value:.2f}" for value in Y], box=[{"tags": ["a"]}] * len(Y)
        ),
        Y,
    ),
    "rprop_adam": (
        lambda: sf.RpropRegressor(
            hidden_layer_sizes=2, max_iter=2, solver="adam", numeric_embeddings=True
        ),
        X,
        Y,
    ),
    "blend_classifier": (sf.BlendClassifier, X[:30], Y[:30] > 2),
    "blend_regressor": (sf.BlendRegressor, X[:30], Y[:30]),
    "gbdt_labels": (lambda: _trees(sf.GBDTClassifier), X, np.c_[Y > 0, Y > 4]),
    "ftrl_hashed": (
        lambda: sf.FTRLClassifier(
            hasher=sf.FieldHasher(crosses=[(1, 2)], text_features=["memo"])
        ),
        ORDERS,
        LABELS,
    ),
    "field_hasher": (lambda: sf.FieldHasher(n_features=8, crosses=[(0, 2)]), TABLE, None),
    "leaf_encoder": (lambda: sf.LeafEncoder(_trees(sf.GBDTRegressor)), X, Y),
}
OTHERS = {
    "ftrl_predictor": lambda: specimen("ftrl_classifier").to_predictor(),
    "ftrl_proximal": _stepped,
    "quantile_sketch": lambda: sf.QuantileSketch(eps=0.2).update(Y).update(X[:5, 0]),
}
NAMES = [*RECIPES, *OTHERS]


@cache
def specimen(name):
    """Return a fitted model, which the caller must not change."""
    if name in OTHERS:
        return OTHERS[name]()
    make, rows, y = RECIPES[name]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Rprop|Adam) was still improving")
        return fit(make(), rows, y)


def rows_for(name):
    return RECIPES[name][1] if name in RECIPES else X


def answers(model, rows):
    """Return numbers that depend on all that a model has learned."""
    if isinstance(model, FTRLProximal):
        return np.array([model.weights, model.z, model.n])
    if isinstance(model, sf.QuantileSketch):
        return model.quantile(np.linspace(0, 1, 9))
    if hasattr(model, "transform"):
        return model.transform(rows).toarray()
    return getattr(model, "predict_proba", model.predict)(rows)


def train_further(model, name):
    """Go on in the way that the model offers, and return it."""
    if isinstance(model, FTRLProximal):
        model.step([0.5, 0.5, 0.5])
        return model
    if isinstance(model, sf.QuantileSketch):
        return model.update(Y / 3)
    _, rows, y = RECIPES[name]
    if hasattr(model, "partial_fit"):
        model.partial_fit(rows, y)
    if hasattr(model, "n_estimators"):
        model.n_estimators = 4
    if hasattr(model, "warm_start"):
        model.warm_start = True
    return fit(model, rows, y)


def main():
    folder = STORE / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for name in NAMES:
        sf.save(specimen(name), folder / f"{name}.model")
        expected = answers(specimen(name), rows_for(name)[:6]).tolist()
        lines.append(f'"{name}": {json.dumps(expected)}')
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
