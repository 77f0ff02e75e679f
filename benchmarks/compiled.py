"""Predictors that compile a forest before they use it. Compiling is not timed.

lleaves and TL2cgen take LightGBM's trees. YDF grows its own, at the nearest settings it has.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import log_loss

from benchmarks import models
from benchmarks.measure import Contestant
from benchmarks.suite import Task
from benchmarks.trials import Trial


def lleaves(task: Task) -> Trial:
    from lleaves import Model

    _lightgbm_trees(task).save_model("trees.txt")
    model = Model("trees.txt")
    model.compile(use_fp64=False)
    return _trial(partial(model.predict, task.X_test, n_jobs=1), task)


def tl2cgen(task: Task) -> Trial:
    from tl2cgen import DMatrix, Predictor, export_lib
    from treelite.frontend import from_lightgbm

    # A library is loaded once under each name, and the warm-up has its own trees.
    library = f"./trees_{len(task.y)}.so"
    export_lib(
        from_lightgbm(_lightgbm_trees(task)),
        "gcc",
        library,
        {"parallel_comp": models.CORES},
    )
    predictor = Predictor(library, nthread=1)
    return _trial(lambda: predictor.predict(DMatrix(task.X_test)), task)


def ydf(task: Task) -> Trial:
    from ydf import GradientBoostedTreesLearner

    learner = GradientBoostedTreesLearner(
        label="y",
        num_trees=models.ROUNDS,
        shrinkage=models.RATE,
        growing_strategy="BEST_FIRST_GLOBAL",
        max_num_nodes=models.LEAVES,
        max_depth=-1,
        l2_regularization=models.L2,
        min_examples=1,
        discretize_numerical_columns=True,
        validation_ratio=0.0,
        early_stopping="NONE",
    )
    model = learner.train({"X": task.X, "y": task.y}, verbose=0)
    return _trial(partial(model.predict, {"X": task.X_test}, num_threads=1), task)


def _lightgbm_trees(task: Task) -> Any:
    return models.lightgbm(task).fit(task.X, task.y).booster_


def _trial(predict: Callable[[], np.ndarray], task: Task) -> Trial:
    return Trial(predict, lambda chances: float(log_loss(task.y_test, chances.ravel())))


PREDICTORS = {
    "YDF": Contestant(ydf),
    "lleaves": Contestant(lleaves),
    "TL2cgen": Contestant(tl2cgen),
}
