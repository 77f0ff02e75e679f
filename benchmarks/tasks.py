"""Intervals, quantiles, offsets, ranking, survival, several labels and forecasts.

Run ``python -m benchmarks.tasks [JOB ...]``; it writes ``doc/measured/JOB.md``. Each figure is
the mean of five splits.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_pinball_loss, mean_poisson_deviance, ndcg_score
from sklearn.model_selection import KFold

from benchmarks import suite, workloads
from benchmarks.forecasts import forecasts
from benchmarks.report import DOC
from benchmarks.tables import markdown
from sklearn_ftrl import GBDTClassifier, GBDTRanker, GBDTRegressor, GBDTSurvival
from sklearn_ftrl._trees.losses.survival import Timeline

SEEDS = range(5)
QUANTILES = (0.1, 0.5, 0.9)
REGRESSIONS = (
    "california_housing", "diamonds", "nls_wages", "concrete", "protein", "king_county",
    "bike_hours", "tweet_retweets",
)  # fmt: skip


def timed(call: Callable[..., Any], *given: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*given, **options), time.perf_counter() - start


def mean_over_splits(measure: Callable[..., Any], *given: Any) -> np.ndarray:
    return np.mean([measure(*given, seed) for seed in SEEDS], axis=0)


def measure_intervals(name: str, seed: int) -> Iterator[float]:
    task = suite.task(name, seed=seed)
    model = GBDTRegressor().fit(task.X, task.y)
    errors = abs(task.y_test - model.predict(task.X_test))
    for coverage in (0.8, 0.9):
        low, high = model.predict_interval(task.X_test, coverage).T
        covered = np.mean((low <= task.y_test) & (task.y_test <= high))
        yield from (covered, np.mean(high - low) / (2 * np.quantile(errors, covered)))


def intervals() -> str:
    rows = []
    for name in REGRESSIONS:
        found = mean_over_splits(lambda *given: list(measure_intervals(*given)), name)
        rows.append([f"`{name}`", *map(format, found, [".1%", ".2f"] * 2)])
    return markdown(["Set", "80% covers", "Its width", "90% covers", "Its width"], rows)


def for_lightgbm(X: pd.DataFrame) -> pd.DataFrame:
    """Give dates as their moment and calendar parts, and leave out free text."""
    for name, dates in X.select_dtypes(["datetime", "datetimetz"]).items():
        parts = ("hour", "dayofweek", "day", "month", "dayofyear")
        X = X.assign(**{f"{name}_{part}": getattr(dates.dt, part) for part in parts})
        X[name] = dates.astype("int64")
    return X.select_dtypes(exclude=["object", "string"])


def measure_quantiles(name: str, seed: int) -> list[float]:
    from lightgbm import LGBMRegressor

    task = suite.task(name, seed=seed)
    ours, our_time = timed(
        GBDTRegressor(loss="quantile", quantile=QUANTILES).fit, task.X, task.y
    )
    X, X_test = for_lightgbm(task.X), for_lightgbm(task.X_test)
    peers = [LGBMRegressor(objective="quantile", alpha=q, verbose=-1) for q in QUANTILES]
    their_time = sum(timed(peer.fit, X, task.y)[1] for peer in peers)
    both = ours.predict(task.X_test).T, [peer.predict(X_test) for peer in peers]
    our_loss, their_loss = (
        sum(
            mean_pinball_loss(task.y_test, columns[k], alpha=q)
            for k, q in enumerate(QUANTILES)
        )
        for columns in both
    )
    covered = [
        np.mean((low <= task.y_test) & (task.y_test <= high)) for low, _, high in both
    ]
    return [our_loss / their_loss, our_time / their_time, *covered]


def quantiles() -> str:
    formats = [".3f", ".1f", ".1%", ".1%"]
    rows = [
        [f"`{name}`", *map(format, mean_over_splits(measure_quantiles, name), formats)]
        for name in REGRESSIONS
    ]
    header = [
        "Set",
        "Our loss over theirs",
        "Our time over theirs",
        "Ours cover",
        "Theirs cover",
    ]
    return markdown(header, rows)


def measure_offsets(seed: int) -> list[float]:
    from catboost import CatBoostRegressor, Pool
    from lightgbm import LGBMRegressor

    train, test = suite.frames("motor_claims", seed)
    X, X_test = (rows.drop(columns=["exposure", "target"]) for rows in (train, test))
    y, offset, exposure = train["target"], np.log(train["exposure"]), test["exposure"]
    start = np.log(y.sum() / train["exposure"].sum())
    ours = GBDTRegressor(loss="poisson").fit(X, y, offset=offset)
    pool = Pool(
        X, y, cat_features=list(X.select_dtypes("category")), baseline=offset + start
    )
    catboost = CatBoostRegressor(
        loss_function="Poisson", verbose=0, allow_writing_files=False
    )
    lightgbm = LGBMRegressor(objective="poisson", verbose=-1).fit(
        X, y, init_score=offset + start
    )
    predictions = [
        ours.predict(X_test, offset=np.log(exposure)),
        *(
            m.predict(X_test) * exposure * np.exp(start)
            for m in (catboost.fit(pool), lightgbm)
        ),
    ]
    balance = ours.predict(X, offset=offset).sum() / y.sum()
    return [*(mean_poisson_deviance(test["target"], each) for each in predictions), balance]


def offsets() -> str:
    row = ["`motor_claims`", *(f"{x:.5f}" for x in mean_over_splits(measure_offsets))]
    return markdown(
        ["Set", "Ours", "CatBoost", "LightGBM", "Our total over the true"], [row]
    )


def mean_ndcg(rows: pd.DataFrame, scores: np.ndarray) -> float:
    queries = rows[["qid", "target"]].assign(score=scores).groupby("qid")
    found = [
        ndcg_score([2.0 ** query["target"] - 1], [query["score"]], k=10)
        if len(query) > 1
        else 1
        for _, query in queries
        if query["target"].any()
    ]
    return float(np.mean(found))


def measure_ranking(name: str, seed: int) -> list[float]:
    from lightgbm import LGBMRanker
    from xgboost import XGBRanker

    train, test = suite.frames(name, seed)
    train = train.sort_values("qid", kind="stable")
    X, X_test = (rows.drop(columns=["qid", "target"]) for rows in (train, test))
    y, queries = train["target"], train["qid"]
    models = [
        GBDTRanker().fit(X, y, groups=queries),
        GBDTRanker(loss="pairwise").fit(X, y, groups=queries),
        LGBMRanker(verbose=-1).fit(X, y, group=train.groupby("qid").size()),
        XGBRanker().fit(X, y, qid=queries),
    ]
    return [mean_ndcg(test, model.predict(X_test)) for model in models]


def time_ranking(n_rows: int = 1_000_000, length: int = 100) -> str:
    from lightgbm import LGBMRanker

    X, y = workloads.dense(n_rows, 28, 4)
    equal = {"n_estimators": 100, "learning_rate": 0.1}
    ours = GBDTRanker(
        **equal, max_leaf_nodes=63, l2_regularization=1, min_node_weight=1, max_features=1,
        max_features_per_tree=1,
    )  # fmt: skip
    theirs = LGBMRanker(
        **equal, num_leaves=63, reg_lambda=1, min_child_weight=1, min_child_samples=0,
        lambdarank_truncation_level=10, verbose=-1,
    )  # fmt: skip
    our_time = timed(ours.fit, X, y, groups=np.arange(n_rows) // length)[1]
    their_time = timed(theirs.fit, X, y, group=[length] * (n_rows // length))[1]
    return (
        f"\nOn {n_rows:,} rows of 28 columns in queries of {length}, at the "
        "[equal settings](performance.md#method) and a cut-off of 10,\n"
        f"a fit takes {our_time:.1f} s, and `LGBMRanker`'s {their_time:.1f} s.\n"
    )


def ranking() -> str:
    rows = [
        [f"`{name}`", *(f"{x:.4f}" for x in mean_over_splits(measure_ranking, name))]
        for name in ("mq2008", "rank_sample")
    ]
    header = ["Set", "Ours", "Ours, pairwise", "`LGBMRanker`", "`XGBRanker`"]
    return markdown(header, rows) + time_ranking()


def tuned_xgboost(X: pd.DataFrame, y: np.ndarray) -> Any:
    """Choose the depth and the rounds of a Cox model by five-fold concordance."""
    from xgboost import XGBRegressor

    signed = np.where(y[:, 0] > 0, y[:, 1], -y[:, 1])
    make = partial(
        XGBRegressor, objective="survival:cox", learning_rate=0.03, subsample=0.7,
        enable_categorical=True,
    )  # fmt: skip
    scores = dict.fromkeys(product((2, 3, 4), (100, 200, 400)), 0.0)
    for depth, (train, test) in product((2, 3, 4), list(KFold(5).split(X))):
        model = make(max_depth=depth, n_estimators=400).fit(X.iloc[train], signed[train])
        for n_rounds in (100, 200, 400):
            risks = model.predict(X.iloc[test], iteration_range=(0, n_rounds))
            scores[depth, n_rounds] += Timeline.of(y[test], None).concordance(risks)
    depth, n_rounds = max(scores, key=scores.__getitem__)
    return make(max_depth=depth, n_estimators=n_rounds).fit(X, signed)


def measure_survival(name: str, seed: int) -> list[float]:
    both = suite.frames(name, seed)
    X, X_test = (rows.drop(columns=["event", "time"]) for rows in both)
    y, y_test = (rows[["event", "time"]].to_numpy(float) for rows in both)
    models = (
        GBDTSurvival().fit(X, y),
        GBDTSurvival(loss="aft").fit(X, y),
        tuned_xgboost(X, y),
    )
    return [
        Timeline.of(y_test, None).concordance(model.predict(X_test)) for model in models
    ]


def survival() -> str:
    rows = [
        [f"`{name}`", *(f"{x:.4f}" for x in mean_over_splits(measure_survival, name))]
        for name in ("rotterdam", "nafld")
    ]
    return markdown(["Set", "Ours", 'Ours, `"aft"`', "XGBoost, tuned"], rows)


def measure_labels(seed: int) -> list[float]:
    both = suite.frames("yeast", seed)
    (X, X_test), (Y, Y_test) = (
        [rows.filter(like=part) for rows in both] for part in ("Att", "target")
    )
    shared, shared_time = timed(GBDTClassifier().fit, X, Y)
    apart, times = zip(
        *(timed(GBDTClassifier().fit, X, Y[label]) for label in Y), strict=True
    )
    chances = shared.predict_proba(X_test).T, [m.predict_proba(X_test)[:, 1] for m in apart]
    losses = [log_loss(Y_test.to_numpy().T.ravel(), np.ravel(each)) for each in chances]
    return [*losses, shared_time / sum(times)]


def labels() -> str:
    row = ["`yeast`", *map(format, mean_over_splits(measure_labels), [".4f", ".4f", ".2f"])]
    return markdown(
        ["Set", "Shared trees", "A model for each label", "Time over theirs"], [row]
    )


JOBS = {
    job.__name__: job
    for job in (intervals, quantiles, offsets, ranking, survival, labels, forecasts)
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(JOBS):
        sys.exit(f"No job is named {min(unknown)}. The jobs are {', '.join(JOBS)}.")
    if not suite.OPEN_SUITE.is_dir():
        sys.exit(f"Skipped: the real data sets are not in {suite.OPEN_SUITE}.")
    warnings.simplefilter("ignore")
    for name in names or JOBS:
        text = JOBS[name]()
        (DOC / "measured" / f"{name}.md").write_text(text, encoding="utf-8")
        print(text, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
