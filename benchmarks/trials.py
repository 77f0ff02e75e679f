"""The calls that are timed. Whatever a function does before it returns is not timed."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction import FeatureHasher
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from benchmarks.models import CORES, HASH_BITS
from benchmarks.suite import Task

MakeModel = Callable[[Task], Any]

EXPLAINED_ROWS = 1_000


class Trial(NamedTuple):
    """A call to time, and how to get the test loss from what it returns."""

    call: Callable[[], Any]
    loss: Callable[[Any], float | None]


def fit(make_model: MakeModel, task: Task, threads: int | None = None) -> Trial:
    """Fit a new model, on all cores unless ``threads`` is given."""

    def call() -> Any:
        model = make_model(task)
        if threads is not None:
            _set_jobs(model, threads)
        return model.fit(task.X, task.y)

    _limit_openmp(threads or CORES)
    return Trial(call, task.loss)


def predict(make_model: MakeModel, task: Task, n_rows: int | None = None) -> Trial:
    """Call ``predict_proba`` on the test rows, or on the first few, with one thread."""
    model = fit(make_model, task).call()
    _limit_openmp(1)
    _set_jobs(model, 1)
    options = {"thread_count": 1} if _library(model) == "catboost" else {}
    X = task.X_test if n_rows is None else task.X_test[:n_rows]
    return Trial(partial(model.predict_proba, X, **options), lambda _: task.loss(model))


def predict_imported(make_model: MakeModel, task: Task) -> Trial:
    """Do as `predict` does, with our import of a LightGBM model."""
    from sklearn_ftrl import convert

    model = convert.from_lightgbm(fit(make_model, task).call()).set_params(n_jobs=1)
    return Trial(partial(model.predict_proba, task.X_test), lambda _: task.loss(model))


def explain(make_model: MakeModel, task: Task) -> Trial:
    """Compute exact SHAP values of the first test rows, on all cores."""
    model = fit(make_model, task).call()
    X = task.X_test[:EXPLAINED_ROWS]
    if _library(model) == "xgboost":
        from xgboost import DMatrix

        def call() -> np.ndarray:
            return model.get_booster().predict(DMatrix(X), pred_contribs=True)
    elif _library(model) == "lightgbm":
        call = partial(model.predict, X, pred_contrib=True)
    else:
        call = partial(model.shap_values, X)
    return Trial(call, lambda _: task.loss(model))


def grid_search(make_model: MakeModel, task: Task) -> Trial:
    """Search four learning rates over three folds in two processes, and refit.

    The peak memory that is recorded leaves those two processes out.
    """
    model, threads = make_model(task), max(1, CORES // 2)
    _limit_openmp(threads)
    _set_jobs(model, threads)
    grid = {"learning_rate": [0.03, 0.06, 0.1, 0.2]}
    search = GridSearchCV(
        model, grid, scoring="neg_log_loss", cv=3, n_jobs=2, error_score="raise"
    )
    return Trial(partial(search.fit, task.X, task.y), task.loss)


def transform(make_model: MakeModel, task: Task) -> Trial:
    """Fit a transformer and apply it."""
    return Trial(lambda: make_model(task).fit_transform(task.X), lambda _: None)


def feature_hasher(task: Task) -> Trial:
    """Build ``field=value`` strings a column at a time, and hash them in scikit-learn."""

    def call() -> Any:
        columns = [(f"{name}=" + column).tolist() for name, column in task.X.items()]
        hasher = FeatureHasher(2**HASH_BITS, input_type="string", dtype=np.float32)
        return hasher.transform(zip(*columns, strict=True))

    return Trial(call, lambda _: None)


def _library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def _set_jobs(model: Any, threads: int) -> None:
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=threads)


def _limit_openmp(threads: int) -> None:
    # Without the variable, scikit-learn uses physical cores only. Workers inherit it too.
    os.environ["OMP_NUM_THREADS"] = str(threads)
    threadpool_limits(threads, user_api="openmp")
