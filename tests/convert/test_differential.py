"""Models drawn at random predict as their libraries do.

Each seed draws an objective, a booster, columns, a mode of missing values, a margin, an input
container and a source. ``.ci/peer-check`` runs many more, on other versions of the libraries.
"""

import io
import json
import os
import random

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import is_classifier

from sklearn_ftrl import load, save
from sklearn_ftrl.convert import from_lightgbm, from_xgboost

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
SEEDS = range(int(os.environ.get("SKLEARN_FTRL_PEER_TRIALS", "30")))
N_ROWS = 400
TARGETS = {
    "real": lambda s: s,
    "reals": lambda s: np.c_[s, s * s],
    "positive": lambda s: np.exp(s / 3),
    "share": expit,
    "binary": lambda s: (s > np.median(s)).astype(int),
    "labels": lambda s: np.c_[s > np.median(s), s > s.mean() + 1].astype(int),
    "classes": lambda s: np.digitize(s, np.quantile(s, [0.2, 0.6])),
}
LIGHTGBM_TASKS = {
    ("Regressor", "real"): "regression regression_l1 huber fair quantile mape",
    ("Regressor", "positive"): "poisson gamma tweedie",
    ("Regressor", "share"): "cross_entropy",
    ("Regressor", "binary"): "binary",
    ("Classifier", "binary"): "binary cross_entropy",
    ("Classifier", "classes"): "multiclass",
    ("Ranker", "classes"): "lambdarank rank_xendcg",
}
XGBOOST_TASKS = {
    ("Regressor", "real"): "reg:squarederror reg:absoluteerror reg:pseudohubererror "
    "reg:quantileerror",
    ("Regressor", "reals"): "reg:squarederror",
    ("Regressor", "positive"): "count:poisson reg:gamma reg:tweedie reg:squaredlogerror",
    ("Regressor", "share"): "reg:logistic binary:logistic",
    ("Classifier", "binary"): "binary:logistic reg:logistic",
    ("Classifier", "labels"): "binary:logistic",
    ("Classifier", "classes"): "multi:softprob",
    ("Ranker", "classes"): "rank:ndcg rank:pairwise",
}
BEYOND_ASCII = list("zéüa東b")
LEVELS = [
    list("fedcba"),
    [1, 2, 3, 4, 5, 6],
    [50, 7, 0, 9, 3, 1],
    list(range(6)),
    BEYOND_ASCII,
]


class Case:
    """Training rows, new rows and their target, in a form that the seed chooses."""

    def __init__(self, seed, tasks, *, has_order):
        self.chance = chance = random.Random(seed)
        self.rng = rng = np.random.default_rng(seed)
        (self.wrapper, self.target), objectives = chance.choice(list(tasks.items()))
        self.objective = chance.choice(objectives.split())
        self.form = chance.choice(["frame"] * 4 + ["float64", "float32", "int64", "sparse"])
        n_rows = 2 * N_ROWS
        codes = rng.integers(6, size=(3, n_rows))
        columns = {
            "unit price": rng.normal(size=n_rows) * (rng.random(n_rows) < 0.7),
            "day": 20240101 + rng.integers(28, size=n_rows),
            "children": codes[0],
            "shop": codes[1],
            "grade": codes[2],
        }
        signal = columns["unit price"] + np.sin(columns["day"]) + np.cos(2 * codes).sum(0)
        if self.form == "int64":
            columns["unit price"] = (10 * columns["unit price"]).astype(int)
        else:
            # The first rows with gaps are either the training rows or the new ones.
            columns["unit price"][chance.choice([0, N_ROWS]) :: 9] = np.nan
        names = chance.sample(list(columns), len(columns))
        frame = pd.DataFrame(columns)[names]
        self.levels = []
        if self.form == "frame":
            for name in chance.sample(["shop", "grade"], chance.randrange(3)):
                self.levels.append(chance.choice(LEVELS))
                frame[name] = pd.Categorical.from_codes(
                    np.where(rng.random(n_rows) < 0.1, -1, frame[name]),
                    self.levels[-1],
                    ordered=has_order and chance.random() < 0.4,
                )
        self.listed = [names.index("children")] if chance.random() < 0.3 else []
        self.X, self.new = (self.contain(frame[i : i + N_ROWS]) for i in (0, N_ROWS))
        self.y = TARGETS[self.target](signal[:N_ROWS])

    def contain(self, frame):
        if self.form == "sparse":
            return sp.csr_matrix(frame.to_numpy(float))
        return frame if self.form == "frame" else frame.to_numpy(self.form)

    def read(self, convert, source, **options):
        """Import the model, with a row of the frame if that is asked for, and store it."""
        try:
            model = convert(source, **options)
        except ValueError as error:
            assert "Pass X" in str(error) and self.form == "frame"
            model = convert(source, self.X[:1], **options)
        save(model, file := io.BytesIO())
        return load(io.BytesIO(file.getvalue()))

    def compare(self, ours, peer, rows, their_rows=None):
        assert is_classifier(ours) == (self.wrapper == "Classifier")
        method = "predict_proba" if is_classifier(ours) else "predict"
        expected = getattr(peer, method)(rows if their_rows is None else their_rows)
        assert_allclose(getattr(ours, method)(rows), expected, rtol=1e-5, atol=1e-5)

    def new_codes(self):
        return self.new.apply(
            lambda c: c.cat.codes.where(c.notna()) if c.dtype == "category" else c
        ).to_numpy(float)

    def compare_codes(self, ours, peer):
        """Give an array to the model of a frame, where its numbers have one reading."""
        codes = self.new_codes()
        if any(levels in LEVELS[1:3] for levels in self.levels):
            with pytest.raises(ValueError, match="its levels or its codes"):
                ours.predict(codes)
        else:
            self.compare(ours, peer, codes)


@pytest.mark.parametrize("seed", SEEDS)
def test_lightgbm(seed, tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    case = Case(seed, LIGHTGBM_TASKS, has_order=True)
    choose = case.chance.choice
    forest = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}
    parameters = {
        "objective": case.objective,
        "sigmoid": choose([1, 0.7]),
        "max_cat_to_onehot": choose([1, 9]),
        **choose([{}, {"boosting_type": "dart"}, {"data_sample_strategy": "goss"}, forest]),
        **choose([{}, {"zero_as_missing": True}, {"use_missing": False}]),
    }
    options = {"categorical_feature": case.listed} if case.listed else {}
    if case.wrapper == "Ranker":
        options["group"] = [10] * (N_ROWS // 10)
    if case.target != "classes" and "subsample" not in parameters and choose([0, 1]):
        options["init_score"] = case.rng.normal(size=N_ROWS) / 2
    peer = getattr(lightgbm, f"LGBM{case.wrapper}")(
        n_estimators=6, min_child_samples=5, min_data_per_group=5, verbose=-1, n_jobs=1,
        **parameters,
    ).fit(case.X, case.y, **options)  # fmt: skip

    peer.booster_.save_model(text := tmp_path / "model.txt")
    (dump := tmp_path / "model.json").write_text(
        json.dumps(peer.booster_.dump_model(), default=int)
    )
    # Only a wrapper knows that a logistic objective serves the other purpose.
    is_usual = (case.objective in ("binary", "multiclass")) == is_classifier(peer)
    source = choose([peer, peer.booster_, text, dump]) if is_usual else peer
    ours = case.read(from_lightgbm, source)
    case.compare(ours, peer, case.new)
    if case.form == "frame":
        case.compare_codes(ours, peer)


@pytest.mark.parametrize("seed", SEEDS)
def test_xgboost(seed, tmp_path):
    xgboost = pytest.importorskip("xgboost")
    case = Case(seed, XGBOOST_TASKS, has_order=False)
    choose = case.chance.choice
    boosters = [
        {},
        {"booster": "dart", "rate_drop": 0.4},
        {"grow_policy": "lossguide", "max_leaves": 6, "gamma": 0.5},
    ]
    if case.objective not in ("reg:absoluteerror", "reg:quantileerror"):
        boosters.append({"num_parallel_tree": 2, "subsample": 0.6})
    is_wide = case.y.ndim == 2 or case.objective == "multi:softprob"
    if is_wide and not case.levels:
        boosters += 2 * [{"multi_strategy": "multi_output_tree"}]
    parameters = {
        "objective": case.objective,
        "missing": choose([np.nan, np.nan, 0]),
        "max_cat_to_onehot": choose([1, 9]),
        **choose(boosters),
        **({"quantile_alpha": 0.3} if "quantile" in case.objective else {}),
    }
    is_coded = case.form not in ("frame", "sparse") and "multi_strategy" not in parameters
    if case.listed and is_coded:
        parameters["feature_types"] = ["c" if c in case.listed else "q" for c in range(5)]
    options = {"qid": np.arange(N_ROWS) // 10} if case.wrapper == "Ranker" else {}
    shape = (N_ROWS, 3) if case.objective == "multi:softprob" else case.y.shape
    margin = case.rng.uniform(0, 1, shape)
    if choose([0, 1]):
        options["base_margin"] = margin
    peer = getattr(xgboost, f"XGB{case.wrapper}")(
        n_estimators=5, max_depth=4, n_jobs=1, enable_categorical=True, **parameters
    ).fit(case.X, case.y, **options)

    peer.save_model(path := tmp_path / "model.json")
    is_usual = case.objective.startswith(("binary", "multi")) == is_classifier(peer)
    source = choose([peer, path, peer.get_booster() if is_usual else peer])
    told = {} if source is peer else {"zero_as_missing": parameters["missing"] == 0}
    ours = case.read(from_xgboost, source, **told)
    # XGBoost 3.2 confuses levels beyond ASCII when it predicts a frame, but not their codes.
    new = case.new_codes() if BEYOND_ASCII in case.levels else case.new
    case.compare(ours, peer, case.new, new)
    # With DART, the wrapper's own shortcut in older versions adds the margin to every tree.
    rows = xgboost.DMatrix(
        new, base_margin=margin, missing=peer.missing, enable_categorical=True,
        feature_types=peer.feature_types,
    )  # fmt: skip
    expected = peer.get_booster().predict(rows, validate_features=False)
    if is_classifier(ours):
        found = ours.predict_proba(case.new, offset=margin)
        found = found[:, 1] if case.target == "binary" else found
    else:
        found = ours.predict(case.new, offset=margin)
    assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    if case.form == "frame":
        case.compare_codes(ours, peer)
