"""Tune and score the estimators in scikit-learn pipelines, on dense and CSR input.

It uses the real sets that scikit-learn bundles and a generated click log, so it needs no
network. For a file of your own, run sklearn-ftrl fit --help.
"""

import time

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from sklearn_ftrl import BlendClassifier, FTRLClassifier, GBDTClassifier, RpropRegressor

ROW = "{:<15}{:<7}{:<16}{:<24}{:<10}{:>8}{:>10}{:>9}"


def click_log(n_rows=20_000):
    """Return ids such as hour, site and user, with each advert's click and its price."""
    rng = np.random.default_rng(0)
    n_ids = [4, 24, 50, 300, 2_000]
    # A few ids are common and most are rare, as in real logs.
    ids = np.column_stack([(n ** rng.random(n_rows)).astype(int) for n in n_ids])
    appeal = sum(rng.normal(0, 0.8, n)[ids[:, field]] for field, n in enumerate(n_ids))
    appeal -= appeal.mean()
    was_clicked = rng.random(n_rows) < expit(appeal - 1.5)
    cents = 40 + 5 * appeal + rng.normal(0, 2, n_rows)
    return (ids, was_clicked), (ids, cents)


def tune_and_score(name, X, y, encoder, model, parameter, values):
    """Choose one parameter by cross-validation, and print the loss on held-out rows."""
    if is_classifier(model):
        loss, scoring, baseline = "log loss", "neg_log_loss", DummyClassifier()
    else:
        loss, scoring, baseline = "RMSE", "neg_root_mean_squared_error", DummyRegressor()
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    pipeline = Pipeline([("encoder", encoder), ("model", model)])
    grid = {f"model__{parameter}": values}
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=3, error_score="raise")

    start = time.perf_counter()
    search.fit(X, y)
    seconds = time.perf_counter() - start

    encoded = search.best_estimator_["encoder"].transform(X_test)
    print(
        ROW.format(
            name,
            "dense" if isinstance(encoded, np.ndarray) else "CSR",
            type(model).__name__,
            f"{parameter}={search.best_estimator_['model'].get_params()[parameter]}",
            loss,
            f"{-search.score(X_test, y_test):.3f}",
            f"{-get_scorer(scoring)(baseline.fit(X, y), X_test, y_test):.3f}",
            f"{seconds:.1f}",
        ),
        flush=True,
    )


def main():
    cancer = load_breast_cancer(return_X_y=True)
    digits = load_digits(return_X_y=True)
    diabetes = load_diabetes(return_X_y=True, scaled=False)
    clicks, prices = click_log()

    one_hot = OneHotEncoder(handle_unknown="ignore")
    trees = GBDTClassifier(n_estimators=100, learning_rate=0.1), "max_leaf_nodes", [4, 16]
    ftrl = FTRLClassifier(), "learning_rate", [0.1, 0.3, 1.0]
    blend = BlendClassifier(), "time_limit", [None]
    rprop = RpropRegressor(), "hidden_layer_sizes", [(), (8,)]

    header = "Data", "Input", "Estimator", "Chosen", "Loss", "Test", "Baseline", "Seconds"
    print(ROW.format(*header))
    tune_and_score("breast cancer", *cancer, VarianceThreshold(), *trees)
    tune_and_score("breast cancer", *cancer, StandardScaler(), *ftrl)
    tune_and_score("breast cancer", *cancer, VarianceThreshold(), *blend)
    tune_and_score("digits", *digits, VarianceThreshold(), *trees)
    tune_and_score("digits", *digits, MaxAbsScaler(), *ftrl)
    tune_and_score("diabetes", *diabetes, VarianceThreshold(), *rprop)
    tune_and_score("ad clicks", *clicks, one_hot, *trees)
    tune_and_score("ad clicks", *clicks, one_hot, *ftrl)
    tune_and_score("ad prices", *prices, one_hot, *rprop)
    print("\nLower is better. The baseline ignores X; seconds are for the whole search.")


if __name__ == "__main__":
    main()
