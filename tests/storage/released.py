"""Models as a release stored them: a file and a pickle of each, with what they answered.

``python -m tests.storage.released NAME`` writes ``models/release-NAME``. Run it once, on the
released commit: later releases must open those very files.
"""

import pickle
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.pipeline import Pipeline, make_pipeline

import sklearn_ftrl as sf
from tests.storage.specimens import LABELS, OTHERS, ROW, STORE, TABLE, X, Y, answers

FRAME = pd.DataFrame(
    {
        "city": [f"city {i % 10}" for i in ROW],
        "shop": pd.Categorical(ROW * 7 % 12),
        "size": [("S", "M", "L")[i % 3] if i % 7 else None for i in ROW],
        "grade": pd.Categorical.from_codes(ROW * 3 % 4, list("DCBA"), ordered=True),
        "memo": [f"order {i} was {'late' if i % 2 else 'on time'}" for i in ROW],
        "sold": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(ROW * 5, "h"),
        "wait": pd.to_timedelta(ROW % 5, "m"),
        "member": ROW % 4 == 0,
        "price": np.where(ROW % 17 == 0, np.nan, X[:, 1]),
        "count": X[:, 0].astype(int),
    }
)
# Levels that training never saw, and gaps in columns that had none.
LATER_FRAME = FRAME.assign(
    city=FRAME["city"].where(ROW % 5 > 0, "new city"),
    size=FRAME["size"].where(ROW % 4 > 0, "XL"),
    count=FRAME["count"].where(ROW % 3 > 0),
)
NUMBERS = pd.DataFrame(X, columns=["a", "b", "c"])
GAPPY = np.where((ROW % 4 == 0)[:, None], np.nan, X)
CSR = sp.csr_matrix(X)
RECORDS = [{"site": f"s{i % 7}", "tags": ["a", f"t{i % 3}"], "n": int(i)} for i in ROW]
SHOPS = pd.DataFrame({"shop": [f"shop {i * 7 % 40}" for i in ROW], "price": X[:, 1]})
LOG = pd.DataFrame(
    {
        "ad": ROW % 9,
        "code": [str(i % 5) for i in ROW],
        "title": [
            f"the order number {i} was {'late' if i % 2 else 'on time'}" for i in ROW
        ],
        "sold": FRAME["sold"],
    }
)
BY_ROW = {"groups": ROW // 6, "offset": ROW % 5 / 10}
FRAME_Y = Y + ROW % 10 + ROW * 7 % 12 + ROW / 20 + 3 * (ROW % 3)


class Case(NamedTuple):
    """How to make a model, what it learns from, and the rows that it is asked about."""

    make: Callable[[], Any]
    X: Any = X
    y: Any = Y
    asked: Any = None
    is_streamed: bool = False
    # More arguments of `fit`, with a value for each row.
    by_row: tuple[str, ...] = ()

    @property
    def rows(self):
        return (self.X if self.asked is None else self.asked)[:24]


def trees(cls, **parameters):
    return lambda: cls(**{"n_estimators": 3, "learning_rate": 0.5, **parameters})


def network(cls, **parameters):
    return lambda: cls(**{"hidden_layer_sizes": 3, "max_iter": 4, **parameters})


def small_hasher(**parameters):
    return sf.FieldHasher(n_features=32, **parameters)


CASES = {
    "trees_binary": Case(trees(sf.GBDTClassifier), X, Y > 2, GAPPY),
    "trees_classes": Case(trees(sf.GBDTClassifier), X, LABELS),
    "trees_per_class": Case(
        trees(sf.GBDTClassifier, multiclass_strategy="tree_per_class"), CSR, LABELS
    ),
    "trees_full_hessian": Case(
        trees(sf.GBDTClassifier, multiclass_strategy="full_hessian"), X, LABELS
    ),
    "trees_oblivious": Case(trees(sf.GBDTRegressor, grow_policy="oblivious", max_depth=2)),
    "trees_layers": Case(trees(sf.GBDTRegressor, boost_by="layer", max_depth=2), GAPPY),
    "trees_poisson": Case(trees(sf.GBDTRegressor, loss="poisson"), NUMBERS, Y + 5),
    "trees_quantile": Case(trees(sf.GBDTRegressor, loss="quantile", quantile=0.8)),
    "trees_outputs": Case(trees(sf.GBDTRegressor), X, np.c_[Y, ROW % 10]),
    "trees_stopped": Case(trees(sf.GBDTRegressor, early_stopping=True)),
    "trees_marked": Case(trees(sf.GBDTRegressor, categorical_features=[0, 1, 2]), TABLE),
    "trees_frame": Case(
        trees(sf.GBDTRegressor, n_estimators=8), FRAME, FRAME_Y, LATER_FRAME
    ),
    "trees_frame_classes": Case(trees(sf.GBDTClassifier), FRAME, LABELS, LATER_FRAME),
    "ftrl_binary": Case(lambda: sf.FTRLClassifier(l1_regularization=1.0), CSR, Y > 2),
    "ftrl_classes": Case(sf.FTRLClassifier, NUMBERS, LABELS),
    "ftrl_stream": Case(sf.FTRLClassifier, X, LABELS, is_streamed=True),
    "ftrl_regressor": Case(sf.FTRLRegressor, NUMBERS),
    "ftrl_poisson": Case(lambda: sf.FTRLRegressor(loss="poisson"), X, Y + 5),
    "ftrl_grid": Case(sf.FTRLClassifierCV, X, LABELS),
    "ftrl_grid_stream": Case(sf.FTRLClassifierCV, CSR, Y > 2, is_streamed=True),
    "rprop_binary": Case(network(sf.RpropClassifier, early_stopping=True), CSR, Y > 2),
    "rprop_classes": Case(network(sf.RpropClassifier), NUMBERS, LABELS),
    "rprop_layers": Case(network(sf.RpropRegressor, hidden_layer_sizes=(3, 2))),
    "rprop_linear": Case(
        network(sf.RpropRegressor, hidden_layer_sizes=(), loss="huber"), X, np.c_[Y, ROW]
    ),
    "hasher_frame": Case(lambda: small_hasher(crosses=[("city", "size")]), FRAME),
    "hasher_dicts": Case(lambda: small_hasher(missing="token"), RECORDS),
    "leaf_encoder": Case(lambda: sf.LeafEncoder(trees(sf.GBDTRegressor)()), FRAME, FRAME_Y),
    "pipeline_hasher": Case(
        lambda: make_pipeline(small_hasher(), sf.FTRLClassifier()), FRAME, LABELS
    ),
    "pipeline_leaves": Case(
        lambda: make_pipeline(sf.LeafEncoder(trees(sf.GBDTRegressor)()), sf.FTRLRegressor())
    ),
}
# Format 2 brought these.
CASES |= {
    "trees_dates": Case(
        trees(sf.GBDTRegressor, n_estimators=8, date_features=["sold"]), FRAME, FRAME_Y
    ),
    "trees_text": Case(trees(sf.GBDTClassifier), LOG[["title", "ad"]], ROW % 2),
    "trees_crosses": Case(trees(sf.GBDTRegressor, numeric_crosses=True), NUMBERS),
    "trees_models": Case(trees(sf.GBDTRegressor, n_models=2), FRAME, FRAME_Y, LATER_FRAME),
    "trees_bands": Case(
        trees(sf.GBDTRegressor, early_stopping=True, learning_rate=0.1),
        SHOPS,
        X[:, 1] + ROW % 2,
    ),
    "trees_quantiles": Case(trees(sf.GBDTRegressor, loss="quantile", quantile=[0.7, 0.2])),
    "trees_labels": Case(trees(sf.GBDTClassifier), X, np.c_[Y > 0, Y > 4]),
    "trees_offset": Case(
        trees(sf.GBDTRegressor, loss="poisson"), NUMBERS, Y + 5, by_row=("offset",)
    ),
    "trees_numbered": Case(trees(sf.GBDTRegressor), pd.DataFrame(X, columns=[4, 2, 9])),
    "trees_metrics": Case(
        trees(sf.GBDTClassifier, scoring=["loss", "roc_auc"], early_stopping=True), X, Y > 2
    ),
    "trees_ranker": Case(
        trees(sf.GBDTRanker), X, np.digitize(Y, [0, 4]), by_row=("groups",)
    ),
    "trees_cox": Case(trees(sf.GBDTSurvival), X, np.c_[ROW % 3 > 0, Y + 6 + ROW / 1000]),
    "trees_aft": Case(trees(sf.GBDTSurvival, loss="aft"), X, np.c_[ROW % 3 > 0, Y + 6]),
    "ftrl_frame": Case(sf.FTRLRegressor, FRAME, FRAME_Y, LATER_FRAME),
    "ftrl_frame_stream": Case(sf.FTRLClassifier, FRAME, LABELS, LATER_FRAME, True),
    "ftrl_gap_later": Case(sf.FTRLRegressor, NUMBERS, Y, NUMBERS.where(NUMBERS > 0)),
    "ftrl_labels": Case(sf.FTRLClassifier, X, np.c_[Y > 0, Y > 4]),
    "ftrl_offset": Case(sf.FTRLClassifier, X, Y > 2, by_row=("offset",)),
    "ftrl_hashed": Case(lambda: sf.FTRLClassifier(hasher=small_hasher()), LOG, LABELS),
    "ftrl_hashed_stream": Case(
        lambda: sf.FTRLClassifierCV(hasher=small_hasher(crosses="pairs", ids_as_text=True)),
        RECORDS,
        Y > 2,
        is_streamed=True,
    ),
    "rprop_frame": Case(network(sf.RpropRegressor), FRAME, FRAME_Y, LATER_FRAME),
    "rprop_gap_later": Case(
        network(sf.RpropRegressor), NUMBERS, Y, NUMBERS.where(NUMBERS > 0)
    ),
    "rprop_labels": Case(network(sf.RpropClassifier), X, np.c_[Y > 0, Y > 4]),
    "hasher_log": Case(small_hasher, LOG),
    "hasher_words": Case(
        lambda: small_hasher(text_features=["title"], ids_as_text=True), LOG
    ),
}


def imported(library, rows):
    """The peers are imported only here, since the stored models must open without them."""
    if library == "lightgbm":
        import lightgbm

        peer = lightgbm.LGBMRegressor(n_estimators=3, min_child_samples=5, verbose=-1)
        return sf.convert.from_lightgbm(peer.fit(rows, FRAME_Y), rows)
    import xgboost

    peer = xgboost.XGBRegressor(n_estimators=3, max_depth=3, enable_categorical=True)
    return sf.convert.from_xgboost(peer.fit(rows, FRAME_Y))


PEER_FRAME = pd.DataFrame({"the shop": FRAME["shop"], "unit price": FRAME["price"]})
ASKED = {
    "lightgbm_frame": PEER_FRAME,
    "lightgbm_numbers": NUMBERS.rename(columns={"a": "a b"}),
    "xgboost_frame": PEER_FRAME,
    "xgboost_sparse": CSR,
    "hasher_unfitted": LOG,
    "ftrl_scorer": RECORDS,
}
# Made from another model, or by other methods than `fit`.
DERIVED = {
    "ftrl_sparsified": lambda: fit(CASES["ftrl_binary"]).sparsify(),
    "ftrl_predictor": lambda: fit(CASES["ftrl_binary"]).to_predictor(),
    "ftrl_proximal": OTHERS["ftrl_proximal"],
    "quantile_sketch": OTHERS["quantile_sketch"],
    "lightgbm_frame": lambda: imported("lightgbm", PEER_FRAME),
    "lightgbm_numbers": lambda: imported("lightgbm", ASKED["lightgbm_numbers"]),
    "xgboost_frame": lambda: imported("xgboost", PEER_FRAME),
    "xgboost_sparse": lambda: imported("xgboost", CSR),
    "hasher_unfitted": small_hasher,
    "ftrl_scorer": lambda: fit(CASES["ftrl_hashed_stream"]).to_scorer(),
}
NAMES = [*CASES, *DERIVED]


def case_of(name):
    if name in ASKED:
        return Case(None, ASKED[name])
    return CASES.get(name, CASES["ftrl_binary"])


def arguments(case, rows=slice(None)):
    return {name: BY_ROW[name][rows] for name in case.by_row}


def all_answers(model, case):
    """Return what the model predicts, followed by any bands or curves."""
    if callable(model):
        return model(case.rows)
    offset = arguments(case, slice(24)).get("offset")
    if offset is not None:
        return getattr(model, "predict_proba", model.predict)(case.rows, offset=offset)
    found = answers(model, case.rows)
    if hasattr(model, "predict_survival"):
        return np.c_[found, model.predict_survival(case.rows, [4, 8, 12])]
    if case is CASES["trees_bands"]:
        return np.c_[found, model.predict_interval(case.rows, 0.8)]
    return found


def fit(case):
    if case.is_streamed:
        return case.make().partial_fit(case.X[:60], case.y[:60], np.unique(case.y))
    return case.make().fit(case.X, case.y, **arguments(case))


def go_on(model, case):
    """Let a model learn more, in the way that it offers; return None if it offers none."""
    if isinstance(model, sf.optim.FTRLProximal):
        model.step([0.5, 0.5, 0.5])
    elif isinstance(model, sf.QuantileSketch):
        model.update(Y / 3)
    elif isinstance(model, Pipeline):
        model[-1].partial_fit(model[0].transform(case.X), case.y)
    elif hasattr(model, "partial_fit"):
        model.partial_fit(case.X[60:], case.y[60:], **arguments(case, slice(60, None)))
    elif hasattr(model, "n_estimators"):
        model.set_params(warm_start=True, n_estimators=10, n_models=1)
        model.fit(case.X, case.y, **arguments(case))
    elif hasattr(model, "warm_start"):
        model.set_params(warm_start=True).fit(case.X, case.y)
    else:
        return None
    return model


def main(release):
    warnings.filterwarnings("ignore", "Rprop was still improving")
    folder = STORE / f"release-{release}"
    folder.mkdir()
    expected = {}
    for name in NAMES:
        case = case_of(name)
        model = DERIVED[name]() if name in DERIVED else fit(case)
        # Predicting first fills caches, which a pickle of a model in use holds too.
        expected[name] = all_answers(model, case)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        if not (isinstance(model, Pipeline) or callable(model)):
            sf.save(model, folder / f"{name}.model")
        if name not in ("ftrl_predictor", *ASKED) and go_on(model, case) is not None:
            expected[f"{name}, continued"] = all_answers(model, case)
    np.savez_compressed(folder / "answers.npz", **expected)


if __name__ == "__main__":
    main(sys.argv[1])
