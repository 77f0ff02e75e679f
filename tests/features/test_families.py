"""Every family takes one table of all kinds, by every way of fitting, storing and exporting."""

import io
import pickle
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectFromModel

from sklearn_ftrl import (
    FTRLClassifier,
    FTRLClassifierCV,
    FTRLRegressor,
    GBDTRegressor,
    LeafEncoder,
    load,
    save,
)
from sklearn_ftrl.explain import tree_text
from tests.export.support import assert_serves_alike
from tests.features.support import (
    classifier,
    for_every_family,
    no_warnings,
    orders,
    regressor,
)
from tests.support import real_task

pytestmark = no_warnings

(X, Y), (NEW, NEW_Y) = orders(), orders(400, seed=1)
ODD = NEW.assign(city=NEW["city"].where(NEW.index % 3 > 0, "Quito"), member=np.nan)


@cache
def fitted(family):
    return regressor(family).fit(X, Y)


@for_every_family
def test_every_kind_of_column_is_learned(family):
    model = fitted(family)
    assert model.score(NEW, NEW_Y) > 0.85
    for column in X.columns[:-1]:
        shuffled = NEW.assign(**{column: NEW[column].iloc[::-1].reset_index(drop=True)})
        assert model.score(shuffled, NEW_Y) < model.score(NEW, NEW_Y) - 0.03, column


@for_every_family
@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_the_frame_library_does_not_matter(family, library):
    def convert(frame):
        if library == "pyarrow":
            return pa.table(frame)
        grades = pl.Enum(list(frame["grade"].cat.categories))
        return pl.from_pandas(frame).with_columns(
            pl.col("grade").cast(pl.String).cast(grades)
        )

    expected = fitted(family).predict(NEW)
    assert_array_equal(fitted(family).predict(convert(NEW)), expected)
    assert_array_equal(regressor(family).fit(convert(X), Y).predict(NEW), expected)


@for_every_family
def test_batches_give_the_same_features(family):
    batches = [(X[a:b], Y[a:b]) for a, b in pairwise([0, 200, 200, 900, 1500])]
    model = regressor(family).fit_batches(batches)
    assert_allclose(
        *(
            sp.csr_array(m._features.transform(NEW)).toarray()
            for m in (model, fitted(family))
        ),
        atol=1e-6,
    )
    assert model.score(NEW, NEW_Y) > 0.85


@for_every_family
def test_a_stored_and_an_exported_model_predict_alike(family):
    save(fitted(family), file := io.BytesIO())
    for model in (
        load(io.BytesIO(file.getvalue())),
        pickle.loads(pickle.dumps(fitted(family))),
    ):
        assert_array_equal(model.predict(ODD), fitted(family).predict(ODD))
    assert_serves_alike(fitted(family), pd.concat([NEW, ODD.assign(member=True)]))


@for_every_family
def test_validation_rows_scorers_and_classes_work_on_tables(family):
    labels, new_labels = (np.digitize(y, [4, 6]) for y in (Y, NEW_Y))
    model = classifier(family, scoring="accuracy").fit(
        X, labels, X_val=NEW, y_val=new_labels
    )
    assert model.score(NEW, new_labels) == model.validation_score_.max() > 0.7


@pytest.mark.parametrize(
    ("family", "rounds", "total"),
    [("GBDT", "n_estimators", 6), ("Rprop", "max_iter", 3), ("FTRL", "max_iter", 3)],
)
def test_a_warm_start_on_the_same_table_equals_one_fit(family, rounds, total):
    model = regressor(family, **{rounds: 3}).fit(X, Y)
    model.set_params(warm_start=True, **{rounds: total}).fit(X, Y)
    assert_array_equal(
        model.predict(NEW), regressor(family, **{rounds: 6}).fit(X, Y).predict(NEW)
    )


@pytest.mark.parametrize("family", ["GBDT", "FTRL"])
def test_shapley_values_belong_to_the_columns_and_add_up(family):
    model = fitted(family)
    values = model.shap_values(ODD)
    assert values.shape == ODD.shape
    assert_allclose(
        values.sum(axis=1) + model.expected_value_, model.predict(ODD), atol=1e-9
    )
    assert abs(values).mean(axis=0)[[4, 5]].min() > 0.7


def test_derived_features_are_named_and_counted_by_their_columns():
    model = fitted("GBDT")
    assert model.feature_importances_[[4, 5]].min() > 0.15
    text = "".join(tree_text(model, tree) for tree in range(10))
    assert all(words in text for words in ("hour(when) ≤ 12.5", "grade ≤ g", "memo)"))
    apart = regressor("GBDT", interaction_cst="no_interactions").fit(X, Y)
    for tree in apart._model.forest.trees():
        assert (
            len(set(apart._features.encoder.sources[tree.feature[tree.left > 0]].ravel()))
            == 1
        )
    assert LeafEncoder(GBDTRegressor(n_estimators=3)).fit_transform(X, Y).shape[0] == len(X)


def test_weights_are_read_by_name_in_the_columns_own_units():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "metres": rng.normal(5000, 300, 3000),
            "zip": pd.Categorical(rng.choice(["1", "2", "3"], 3000)),
        }
    )
    y = 0.01 * frame["metres"] + 4 * (frame["zip"] == "2")
    for model, weights in [
        (ftrl := FTRLRegressor().fit(frame, y), ftrl.coef_),
        (
            net := regressor("Rprop", hidden_layer_sizes=(), max_iter=300).fit(frame, y),
            net.coefs_[0][:, 0],
        ),
    ]:
        named = dict(zip(model.get_feature_names_out(), weights, strict=True))
        assert named["metres"] == pytest.approx(0.01, rel=0.02)
        assert named["zip = 2"] - named["zip = 3"] == pytest.approx(4, rel=0.02)
    by_hand = (
        np.c_[frame["metres"], pd.get_dummies(frame["zip"])] @ ftrl.coef_ + ftrl.intercept_
    )
    assert_allclose(ftrl.predict(frame), by_hand)
    assert_allclose(ftrl.sparsify().coef_.toarray()[0], ftrl.densify().coef_)
    assert list(FTRLRegressor().fit(np.eye(2), [1, 2]).get_feature_names_out()) == [
        "x0",
        "x1",
    ]


@pytest.mark.parametrize("cls", [FTRLClassifier, FTRLClassifierCV])
def test_a_stream_learns_later_levels_and_words_however_it_is_cut(cls):
    order, labels = X["city"].fillna("").argsort().to_numpy(), Y > 5
    models = []
    for size in (37, 700):
        model = cls().partial_fit(X.iloc[order[:60]], labels[order[:60]], [False, True])
        for start in range(60, len(X), size):
            model.partial_fit(
                X.iloc[order[start : start + size]], labels[order[start : start + size]]
            )
        models.append(model)
    assert_array_equal(*(model.predict_proba(NEW) for model in models))
    assert "city = city 9" in model.get_feature_names_out()
    assert model.score(NEW, NEW_Y > 5) > 0.75
    assert_serves_alike(model, NEW)


def test_a_refused_batch_adds_no_level():
    model = FTRLRegressor().partial_fit(X, Y)
    before = model.get_feature_names_out(), model.predict(NEW)
    with pytest.raises(ValueError, match="Column 'price' holds infinity"):
        model.partial_fit(ODD.assign(price=np.inf), NEW_Y)
    assert_array_equal(model.get_feature_names_out(), before[0])
    assert_array_equal(model.predict(NEW), before[1])


@for_every_family
def test_columns_that_tell_nothing_give_the_prior(family):
    ids = [f"id-{i}" for i in range(300)]
    for frame in (
        {"id": ids},
        {"none": [None] * 300},
        {"memo": [f"{i}a {i}b" for i in range(300)]},
    ):
        model = regressor(family).fit(pd.DataFrame(frame), Y[:300])
        assert_allclose(model.predict(pd.DataFrame(frame)[:3]), Y[:300].mean(), atol=0.4)


def test_tables_that_no_tree_reads_are_not_stored():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(20_000, 2)), columns=["a", "b"])
    with_levels = numbers.assign(
        **{f"c{i}": pd.Categorical(rng.integers(150, size=20_000)) for i in range(8)}
    )
    sizes = []
    for frame in numbers, with_levels:
        model = GBDTRegressor(n_estimators=30, max_leaf_nodes=16).fit(
            frame, numbers["a"] + numbers["b"]
        )
        save(model, file := io.BytesIO())
        sizes.append(file.tell())
    assert sizes[1] < 2 * sizes[0]
    assert_serves_alike(model, with_levels[:200])


def test_a_pair_of_columns_that_each_look_random_is_still_found():
    rng = np.random.default_rng(0)
    codes = rng.integers(20, size=(6000, 2))
    frame, y = (
        pd.DataFrame(codes, columns=["a", "b"]).astype("category"),
        codes.sum(axis=1) % 2,
    )
    assert (
        classifier("GBDT").fit(frame[:5000], y[:5000]).score(frame[5000:], y[5000:]) > 0.99
    )


@pytest.mark.parametrize(
    ("name", "catboost"),
    [("bike_hours", 38.644), ("king_county", 0.15542), ("tweet_retweets", 0.97809)],
)
def test_real_frames_with_dates_and_text_need_no_preparation(name, catboost):
    task = real_task(name)
    assert task.loss(GBDTRegressor().fit(task.X, task.y)) < 1.02 * catboost


def test_many_classes_get_few_features_of_few_values_and_are_learned():
    rng = np.random.default_rng(0)
    codes, effects = (
        rng.integers([20, 50, 100], size=(4000, 3)),
        rng.normal(size=(3, 100, 30)),
    )
    y = (
        3 * sum(effects[i, codes[:, i]] for i in range(3)) + rng.gumbel(size=(4000, 30))
    ).argmax(1)
    frame = pd.DataFrame(codes, columns=list("abc")).map("v{}".format)
    model = classifier("GBDT").fit(frame[:3000], y[:3000])
    assert len(model.get_feature_names_out()) == 3 * 17
    forest = model._model.forest
    assert len(set(forest.threshold[forest.feature == 1])) < 32
    assert model.score(frame[3000:], y[3000:]) > 0.4


@pytest.mark.parametrize("used", ["size", "kind"])
def test_a_selector_never_takes_one_columns_weight_for_anothers(used):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"id": [f"r{i}" for i in range(300)], "kind": rng.choice(["p", "q"], 300)}
    )
    X["size"] = rng.normal(size=300)
    y = 5 * X["size"] if used == "size" else 5.0 * (X["kind"] == "p")
    selector = SelectFromModel(FTRLRegressor()).fit(X, y)
    assert selector.get_feature_names_out().tolist() == [used]
    model = selector.estimator_
    assert model.get_feature_names_out().tolist() == ["id (ignored)", "kind = q", "size"]
    by_hand = (
        np.c_[np.ones(300), X["kind"] == "q", X["size"]] @ model.coef_ + model.intercept_
    )
    assert_allclose(by_hand, model.predict(X), atol=1e-9)
    wider = X.assign(kind=rng.choice(["p", "q", "r"], 300), other_id=X["id"])
    assert len(FTRLRegressor().fit(wider, y).coef_) > wider.shape[1]


@pytest.mark.parametrize("n_later_rows", [2999, 3300])
@pytest.mark.parametrize("kind", ["category", "text"])
def test_a_warm_start_on_overlapping_rows_does_not_see_their_targets(kind, n_later_rows):
    rng = np.random.default_rng(0)
    keys = rng.integers(0, 600, (7000, 3))
    y = rng.normal(size=600)[keys[:, 0]] + 2 * rng.normal(size=7000)
    y[3100] = 40  # It would halve the scale of the statistics, which the trees rely on.
    cells = [f"w{a} v{b} u{c}" if kind == "text" else f"k{a}" for a, b, c in keys]
    X = pd.DataFrame({"key": cells, "size": rng.normal(size=7000)})

    model = GBDTRegressor(n_estimators=20, warm_start=True).fit(X[:3000], y[:3000])
    model.set_params(n_estimators=40).fit(X[:n_later_rows], y[:n_later_rows])
    whole = GBDTRegressor(n_estimators=40).fit(X[:n_later_rows], y[:n_later_rows])
    assert model.score(X[4000:], y[4000:]) > whole.score(X[4000:], y[4000:]) - 0.02
