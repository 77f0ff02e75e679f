"""A model comes back from a file or a pickle as it went in."""

import copy
import json
import pickle
from dataclasses import is_dataclass, replace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import sklearn_ftrl as sf
from sklearn_ftrl._base import persistence
from sklearn_ftrl._blend.model import Member
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._storage.registry import MODELS, PARTS
from tests.storage import specimens
from tests.storage.files import pack, unpack
from tests.storage.specimens import NAMES, X, Y, answers, rows_for, specimen, train_further
from tests.support import callback_on_round_end

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def through_file(model, path):
    sf.save(model, path)
    return sf.load(path)


def through_pickle(model, path):
    return pickle.loads(pickle.dumps(model))


@pytest.fixture(params=[through_file, through_pickle])
def restore(request, tmp_path):
    return lambda model: request.param(model, tmp_path / "a.model")


def plain(value):
    """Return all of a model's state in a form that `assert_equal` compares."""
    if isinstance(value, persistence.Persistent):
        return type(value), plain(vars(value))
    if isinstance(value, State):
        value = value.packed()
    if isinstance(value, Member):
        value = replace(value, seconds=0.0)  # No two fits take the same time.
    if is_dataclass(value):
        return type(value), plain(persistence.fields_of(value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    return (value.dtype.str, value.shape, value) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("name", NAMES)
def test_state_and_answers_are_identical(name, restore):
    model = specimen(name)
    expected = answers(model, rows_for(name))
    restored = restore(model)
    assert_equal(plain(restored), plain(model))
    assert_array_equal(answers(restored, rows_for(name)), expected)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "ftrl_predictor"])
def test_training_goes_on_as_without_the_break(name, restore):
    if name in specimens.RECIPES:
        make, rows, y = specimens.RECIPES[name]
        unbroken = specimens.fit(make(), rows, y)
    else:
        unbroken = specimens.OTHERS[name]()
    resumed = train_further(restore(unbroken), name)
    assert_equal(plain(resumed), plain(train_further(unbroken, name)))


def test_every_public_model_is_registered_and_has_a_specimen():
    public = [getattr(sf, name) for name in sf.__all__]
    assert {cls for cls in public if hasattr(cls, "_check_state")} <= set(MODELS.values())
    assert {type(specimen(name)) for name in NAMES} == set(MODELS.values())
    assert not MODELS.keys() & PARTS.keys()


@pytest.mark.parametrize("name", NAMES)
def test_the_files_of_every_released_format_open(name):
    assert (
        specimens.STORE / f"format-{persistence.FORMAT_VERSION}" / f"{name}.model"
    ).exists()
    for path in specimens.STORE.glob(f"format-*/{name}.model"):
        expected = json.loads(path.with_name("answers.json").read_text())[name]
        model = sf.load(path)
        assert_allclose(
            answers(model, rows_for(name)[:6]), expected, rtol=1e-12, atol=1e-14
        )
        if name != "ftrl_predictor":
            assert np.isfinite(answers(train_further(model, name), rows_for(name))).all()


def test_one_model_gives_one_file_whatever_it_has_cached(tmp_path):
    make, rows, y = specimens.RECIPES["gbdt_table"]
    model = make().fit(rows, y)
    sf.save(model, tmp_path / "before")
    model.predict(rows)
    sf.save(model, tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["é", "猫\n"]),
        np.array(["a", "b"], object),
        np.array([False, True]),
        np.array([-1.0, 3.0], np.float32),
        np.array([0, 2**64 - 1], np.uint64),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_values_and_dtype(labels, restore):
    model = sf.FTRLClassifier().fit(X, labels[(Y > 2) * 1])
    assert_array_equal(restore(model).predict(X), model.predict(X), strict=True)


def test_frames_keep_their_names_and_odd_levels(restore):
    pd = pytest.importorskip("pandas")
    levels = [2**70, 2**70 + 1, -np.inf, 0.1, "0.1", "", b"\xff", None]
    frame = pd.DataFrame({"é": levels * 15, "day": pd.to_datetime(X[:, 0], unit="D")})
    model = sf.GBDTRegressor(n_estimators=9, categorical_features=frame.columns)
    restored = restore(model.fit(frame, np.arange(120) % 8 + Y))
    assert_array_equal(restored.predict(frame), model.predict(frame))
    assert list(restored.categorical_features) == list(restored.feature_names_in_)
    with pytest.raises(ValueError, match="same order"):
        restored.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    "parameters",
    [
        {"class_weight": {0: 1.5, np.int64(1): np.float32(2)}},
        {"interaction_cst": [{0, 1}, (1, 2), frozenset([0]), range(2)]},
        {"monotonic_cst": np.array([1, 0, 0], ">i4")},
        {"random_state": np.random.RandomState(3), "subsample": 0.5},
    ],
    ids=lambda parameters: next(iter(parameters)),
)
def test_an_unfitted_model_keeps_parameters_of_any_plain_form(parameters, restore):
    model = sf.GBDTClassifier(n_estimators=3, **parameters)
    restored, y = restore(model), (Y > 2) * 1
    with pytest.raises(NotFittedError):
        restored.predict(X)
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_array_equal(restored.fit(X, y).predict_proba(X), expected)


def test_pickle_stores_a_model_with_callables():
    model = sf.GBDTRegressor(n_estimators=2, loss=squared_loss).fit(X, Y)
    restored = through_pickle(model, None)
    assert restored.loss is squared_loss
    assert_array_equal(restored.predict(X), model.predict(X))


def squared_loss(y, scores):
    return scores - y, np.ones_like(y)


@pytest.mark.parametrize("name", ["gbdt_table", "ftrl_grid", "rprop_regressor"])
def test_joblib_may_map_a_model_read_only(name, tmp_path):
    joblib.dump(specimen(name), tmp_path / "a.joblib")
    mapped, rows = joblib.load(tmp_path / "a.joblib", mmap_mode="r"), rows_for(name)
    assert_array_equal(answers(mapped, rows), answers(specimen(name), rows))


def test_a_sketch_takes_all_of_an_addition_or_nothing():
    sketch = sf.QuantileSketch().update([1], [6e307])
    copy.copy(sketch).update([2], [1e307])
    with pytest.raises(ValueError, match="too large to add up"):
        sketch.update([2], [6e307])
    with pytest.raises(ValueError, match="too large to add up"):
        sketch.merge(sketch)
    assert (sketch.total_weight, sketch.quantile(1)) == (6e307, 1)


def test_a_shallow_copy_shares_the_state_and_carries_no_version():
    model = specimen("gbdt_classifier")
    twin = copy.copy(model)
    assert twin._model.forest is model._model.forest
    assert vars(twin).keys() == vars(copy.deepcopy(model)).keys() == vars(model).keys()


def test_files_and_pickles_pass_through_the_migrations(tmp_path, monkeypatch):
    sf.save(specimen("ftrl_regressor"), tmp_path / "old")
    pickled = pickle.dumps(specimen("ftrl_regressor"))
    monkeypatch.setattr(
        persistence, "FORMAT_VERSION", (stored := persistence.FORMAT_VERSION) + 2
    )
    monkeypatch.setitem(
        persistence.MIGRATIONS, stored, lambda cls, state: state | {"tol": 5}
    )
    monkeypatch.setitem(
        persistence.MIGRATIONS, stored + 1, lambda cls, s: s | {"tol": s["tol"] * 2}
    )
    assert sf.load(tmp_path / "old").tol == pickle.loads(pickled).tol == 10


def test_a_parameter_younger_than_the_file_takes_its_default(tmp_path):
    sf.save(sf.FTRLRegressor(beta=7.0), tmp_path / "a")
    description, data = unpack((tmp_path / "a").read_bytes())
    del description["fields"]["beta"]
    (tmp_path / "a").write_bytes(pack(description, data))
    assert sf.load(tmp_path / "a").get_params() == sf.FTRLRegressor().get_params()


@pytest.mark.parametrize("name", ["gbdt_table", "ftrl_grid", "rprop_classifier"])
def test_a_model_fitted_on_batches_comes_back(name, restore):
    make, rows, y = specimens.RECIPES[name]
    model = make().fit_batches([(rows[:60], y[:60]), (rows[60:], y[60:])])
    assert_equal(plain(restore(model)), plain(model))


@pytest.mark.parametrize("name", ["gbdt_table", "ftrl_grid", "rprop_classifier"])
def test_a_callback_can_store_the_model_so_far(name, restore):
    make, rows, y = specimens.RECIPES[name]
    snapshots = []
    callback = callback_on_round_end(
        lambda fitted: snapshots.append(copy.copy(fitted).set_callbacks())
    )
    make().set_callbacks(callback).fit(rows, y)
    assert len(snapshots) > 1
    for model in snapshots:
        assert_array_equal(answers(restore(model), rows), answers(model, rows))


@pytest.mark.parametrize("name", NAMES)
def test_buffers_beside_a_pickle_may_lie_at_odd_addresses(name):
    buffers = []
    pickled = pickle.dumps(specimen(name), 5, buffer_callback=buffers.append)
    shifted = [memoryview(b"." + buffer.raw())[1:] for buffer in buffers]
    model = pickle.loads(pickled, buffers=shifted)
    buffers.clear()
    pickle.dumps(model, 5, buffer_callback=buffers.append)
    assert all(np.asarray(buffer).flags.aligned for buffer in buffers)
    rows = rows_for(name)
    np.testing.assert_array_equal(answers(model, rows), answers(specimen(name), rows))
