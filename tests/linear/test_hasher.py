"""FTRL with a hasher inside: one object, its file, and its scorer."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_ftrl import (
    FieldHasher,
    FTRLClassifier,
    FTRLClassifierCV,
    FTRLRegressor,
    load,
    save,
)
from tests.support import raw_scores

pytestmark = pytest.mark.filterwarnings("error")
HASHERS = {
    "plain": {},
    "crosses": {"crosses": [("site", "ad"), ("tags", "site", "price")], "missing": "token"},
    "pairs": {"crosses": "pairs", "ids_as_text": True},
    "raw": {"numbers": "raw", "categorical_features": ["ad"], "n_features": 500},
}
MODELS = {
    "binary": (FTRLClassifier, {}, lambda s: s > 0),
    "classes": (FTRLClassifier, {}, lambda s: np.digitize(s, [-0.5, 0.5])),
    "labels": (FTRLClassifier, {}, lambda s: np.c_[s > 0, s > 1].astype(int)),
    "grid": (FTRLClassifierCV, {}, lambda s: np.where(s > 0, "click", "skip")),
    "mean": (FTRLRegressor, {}, lambda s: s),
    "counts": (FTRLRegressor, {"loss": "poisson"}, lambda s: abs(s).round()),
}


def log(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    site, ad = rng.integers(6, size=n_rows), rng.integers(40, size=n_rows)
    columns = {
        "site": [f"s{s}" for s in site],
        "ad": ad,
        "price": np.where(ad % 9, rng.lognormal(2, size=n_rows), np.nan),
        "tags": [["a", "b", "c"][: s % 3] for s in ad],
        "country": "NO",
    }
    return pd.DataFrame(columns), (site - 2.5) / 2 + 0.3 * rng.normal(size=n_rows)


def build(kind="binary", hasher="plain", **parameters):
    cls, fixed, _ = MODELS[kind]
    return cls(hasher=FieldHasher(**HASHERS[hasher]), **fixed, **parameters)


def answers(model, X):
    found = getattr(model, "predict_proba", model.predict)(X)
    return found[:, 1] if model._target.n_classes == 2 else found


@pytest.mark.parametrize("hasher", HASHERS)
@pytest.mark.parametrize("kind", MODELS)
def test_one_object_its_file_and_its_scorer_answer_as_the_pipeline_does(kind, hasher):
    (X, signal), model = log(), build(kind, hasher, max_iter=2)
    y, rows = MODELS[kind][2](signal), X.to_dict("records")
    pipeline = make_pipeline(clone(model.hasher), clone(model).set_params(hasher=None)).fit(
        X, y
    )
    expected = answers(pipeline[1], pipeline[0].transform(X))
    assert_allclose(answers(clone(model).fit(rows, y), X), expected, rtol=1e-5)
    save(model.fit(X, y), file := io.BytesIO())
    loaded = load(io.BytesIO(file.getvalue()))
    assert_array_equal(answers(loaded, X.iloc[:, ::-1]), expected)

    scorer = pickle.loads(pickle.dumps(loaded.to_scorer()))
    assert_allclose([scorer(row) for row in rows], expected, rtol=1e-5, atol=1e-7)
    context = {name: rows[0][name] for name in ("site", "price")}
    candidates = [
        {"ad": 3, "tags": ["a"]},
        {},
        {"ad": 5, "site": "s4"},
        {"country": "NO", "tags": "b"},
    ]
    merged = answers(model, [context | one for one in candidates])
    assert_allclose(scorer(candidates, shared=context), merged, rtol=1e-5, atol=1e-7)

    values = model.shap_values(rows)
    assert_allclose(values, model.shap_values(X), rtol=1e-5, atol=1e-7)
    assert_allclose(
        values.sum(axis=1) + model.expected_value_, raw_scores(model, X), atol=1e-5
    )


@pytest.mark.parametrize("kind", MODELS)
def test_single_dicts_batches_and_checkpoints_give_one_model(kind):
    X, signal = log(1300)
    y, rows = MODELS[kind][2](signal), X.to_dict("records")
    first = (
        {"classes": np.unique(y)} if y.ndim == 1 and kind not in ("mean", "counts") else {}
    )
    whole = build(kind, "crosses").partial_fit(X, y, **first)
    stream = (
        build(kind, "crosses")
        .partial_fit([], [], **first)
        .partial_fit(rows[:1020], y[:1020])
    )
    for at in range(1020, 1300):
        stream.partial_fit(rows[at : at + 1], y[at : at + 1], **first)
        stream = pickle.loads(pickle.dumps(stream)) if at == 1200 else stream
    assert_array_equal(answers(stream.partial_fit(X[:0], y[:0]), X), answers(whole, X))
    assert stream.n_samples_seen_ == whole.n_samples_seen_ == 1300
    assert stream.progressive_loss_ == whole.progressive_loss_ == whole.last_batch_loss_
    assert stream._model.state.fresh_start_loss == pytest.approx(
        whole._model.state.fresh_start_loss
    )


def test_a_single_dict_is_still_checked_and_follows_new_parameters():
    X, signal = log(1100)
    model, row = build().partial_fit(X, signal > 0, [False, True]), X[:1].to_dict("records")
    chance = model.partial_fit(row, [True]).predict_proba(row)[0, 1]
    assert model.partial_fit(row, [True]).last_batch_loss_ == pytest.approx(-np.log(chance))
    before = copy.deepcopy(model)
    for y in ([2], ["True"], [np.nan], [True, True]):
        with pytest.raises(ValueError):
            model.partial_fit(row, y)
    with pytest.raises(ValueError, match="l1_regularization"):
        model.set_params(l1_regularization=-1).partial_fit(row, [True])
    with pytest.raises(ValueError, match="hasher has changed"):
        model.set_params(l1_regularization=0, hasher__crosses="pairs").partial_fit(
            row, [True]
        )
    assert_array_equal(answers(model, X), answers(before, X))


def test_batches_validation_and_searches_take_raw_rows():
    X, signal = log()
    y, rows = signal > 0, X.to_dict("records")
    rows[350]["rare"] = "key"
    batches = [(rows[:300], y[:300]), ([], []), (rows[300:], y[300:])]
    model = build(scoring="roc_auc").fit_batches(batches, X_val=X, y_val=y)
    assert model.feature_names_in_.tolist() == [*X.columns, "rare"]
    assert model.validation_score_[-1] > 0.95
    search = GridSearchCV(build(), {"hasher__crosses": [None, "pairs"]}, cv=2)
    assert search.fit(X, y).best_score_ > 0.85


@pytest.mark.parametrize("use", ["predict", "scorer"])
def test_an_unknown_field_gets_one_warning(use):
    X, signal = log()
    model, row = build("mean").fit(X, signal), X.to_dict("records")[1]
    ask = model.to_scorer() if use == "scorer" else lambda row: model.predict([row])[0]
    with pytest.warns(UserWarning, match="the field 'Site' that training never had"):
        assert ask(row | {"Site": "s1"}) == ask(row)
    assert ask(row | {"ad": "7"}) == ask(row | {"ad": 7})
    ask(row | {"ad": "7", "Site": "s1"})


def test_a_stream_learns_a_new_field_and_a_frame_that_lacks_one_is_refused():
    X, signal = log()
    model = build("mean").partial_fit(X, signal)
    with pytest.warns(UserWarning, match="'device' that training has not had") as caught:
        for _ in range(2):
            model.partial_fit(X.assign(device=np.where(signal > 0, "a", "b")), signal)
    assert len(caught) == 1 and model.n_features_in_ == 6
    with pytest.raises(ValueError, match="lacks the field 'site'"):
        model.predict(X.drop(columns="site"))
    with pytest.raises(ValueError, match="none of the model's fields"):
        model.predict(X.rename(columns=str.upper))


def test_importances_speak_of_fields_and_ignore_constant_ones():
    X, signal = log()
    found = build("classes").fit(X, np.digitize(signal, [-0.5, 0.5])).field_importances(X)
    assert next(iter(found)) == "site" and found["country"] < 1e-12 and set(found) == set(X)


def test_a_scorer_is_frozen_thread_safe_and_takes_offsets():
    X, signal = log()
    model, rows = build().fit(X, signal > 0, offset=signal), X.to_dict("records")
    scorer, expected = model.to_scorer(), model.predict_proba(X, offset=signal)[:, 1]
    model.partial_fit(X, signal < 0, offset=signal)
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(
            [*pool.map(lambda r, o: scorer(r, offset=o), rows, signal)], expected
        )
    with pytest.raises(AttributeError):
        scorer._weights = None
    with pytest.raises(TypeError, match="dict or a list of dicts"):
        scorer(X)
    with pytest.raises(ValueError, match="fitted with hasher"):
        FTRLRegressor().fit([[1.0]], [1.0]).to_scorer()
    with pytest.raises(ValueError, match="trained with an offset"):
        scorer(rows[0])


@pytest.mark.parametrize("mark", ["categorical_features", "date_features", "text_features"])
def test_a_mark_beside_a_hasher_is_refused(mark):
    X, signal = log()
    with pytest.raises(ValueError, match=mark):
        FTRLClassifier(hasher=FieldHasher(), **{mark: ["site"]}).fit(X, signal > 0)
