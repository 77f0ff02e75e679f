"""What both estimators guarantee, whatever the data."""

import multiprocessing
import os
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_ftrl import RpropClassifier, RpropRegressor
from sklearn_ftrl._base import memory, moments
from sklearn_ftrl._network import model as network_model
from sklearn_ftrl._network.rprop import VARIANTS
from tests.network.problems import FUNCTIONS, outputs, problem
from tests.support import MATRIX_FORMS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=[RpropRegressor, RpropClassifier])
def model(request):
    return request.param(max_iter=60)


def assert_same(first, second, X):
    assert_array_equal(outputs(first, X), outputs(second, X))
    assert_array_equal(first.loss_curve_, second.loss_curve_)


@parametrize_with_checks([RpropRegressor(), RpropClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("hidden", [(), (16,)])
def test_every_form_of_a_matrix_gives_one_model(model, hidden):
    X, y = problem(model)
    expected = clone(model.set_params(hidden_layer_sizes=hidden)).fit(X, y)
    assert expected.score(X, y) > (0.8 if hidden else 0.4)
    for form in MATRIX_FORMS.values():
        assert_same(model.fit(form(X), y), expected, X)
        assert_array_equal(outputs(model, form(X)), outputs(expected, X))


def test_threads_do_not_change_the_model(model):
    X, y = problem(model, 5000)
    expected = clone(model).set_params(n_jobs=1).fit(X, y)
    for n_jobs in (2, 3, 10):
        assert_same(model.set_params(n_jobs=n_jobs).fit(X, y), expected, X)
    assert (
        outputs(model.set_params(random_state=1).fit(X, y), X) != outputs(expected, X)
    ).any()


@pytest.mark.parametrize(
    "model",
    [
        RpropRegressor(max_iter=80),
        RpropRegressor(max_iter=80, loss="huber"),
        RpropClassifier(max_iter=80, class_weight="balanced"),
    ],
)
def test_weights_are_repeats_in_any_order(model):
    X, y = problem(model)
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, len(y))
    repeats = rng.permutation(np.repeat(np.arange(len(y)), weights))
    expected = clone(model).fit(X[repeats], y[repeats])
    assert expected.score(X, y) > 0.85
    spoiled = np.where(weights[:, None] == 0, 1e300, X)
    assert_same(model.fit(spoiled, y, weights), expected, X)


def test_weights_that_sum_to_one_still_learn(model):
    X, y = problem(model)
    assert model.fit(X, y, np.full(len(y), 1 / len(y))).score(X, y) > 0.85


def test_rows_cut_into_many_pieces_fit_as_well(model, monkeypatch):
    X, y = problem(model)
    expected = clone(model).fit(X, y)
    for module in (moments, network_model):
        monkeypatch.setattr(module, "PIECE_ENTRIES", 256)
    model.fit(X, y)
    # Sums in another order round differently, and the paths then part.
    assert model.train_score_[0] == pytest.approx(expected.train_score_[0])
    assert model.score(X, y) == pytest.approx(expected.score(X, y), abs=0.02)
    assert_same(clone(model).fit(sp.csr_matrix(X), y), model, X)


@pytest.mark.parametrize("warm_start", [False, True])
def test_an_interrupted_fit_leaves_the_estimator_as_it_was(model, warm_start):
    X, y = problem(model)
    before = pickle.dumps(model.set_params(warm_start=warm_start).fit(X, y))
    calls = iter(range(5))

    def interrupt(*_):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return 0.0

    with pytest.raises(KeyboardInterrupt):
        model.set_params(scoring=interrupt).fit(X[:500], y[:500])
    model.set_params(scoring="loss")
    assert_same(model, pickle.loads(before), X)
    assert_same(model.fit(X, y), pickle.loads(before).fit(X, y), X)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("variant", VARIANTS)
def test_warm_started_single_iterations_equal_one_fit(model, variant, early_stopping):
    X, y = problem(model, 300)
    model.set_params(variant=variant, early_stopping=early_stopping, initial_step=0.2)
    expected = clone(model).set_params(max_iter=15, n_iter_no_change=15).fit(X, y)
    model.set_params(max_iter=1, warm_start=True)
    for _ in range(15):
        model = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert model.n_iter_ == expected.n_iter_ == 15
    assert_same(model, expected, X)
    assert_array_equal(model.train_score_, expected.train_score_)
    assert_array_equal(model.validation_score_, expected.validation_score_)


def test_a_warm_start_refuses_another_shape_and_names_ignored_columns(model):
    X, y = problem(model, 300)
    model.set_params(warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="features"):
        model.fit(X[:, 1:], y)
    with pytest.warns(UserWarning, match=r"\[8\], were constant"):
        model.fit(np.c_[X[:, :8], X[:, 1]], y)
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        model.set_params(hidden_layer_sizes=3).fit(X, y)


@pytest.mark.parametrize("scoring", ["loss", None])
def test_early_stopping_keeps_the_best_iteration(model, scoring):
    (X, y), (X_val, y_val) = problem(model, 60), problem(model, 300, seed=1)
    model.set_params(max_iter=1000, alpha=0, scoring=scoring, tol=0)
    scores = model.fit(X, y, X_val=X_val, y_val=y_val).validation_score_
    best = scores.argmax()
    assert len(scores) == len(model.train_score_) == model.n_iter_ + 1 == best + 11
    if scoring is None:
        assert model.score(X_val, y_val) == scores[best]
    shorter = (
        clone(model).set_params(max_iter=int(best)).fit(X, y, X_val=X_val, y_val=y_val)
    )
    assert_array_equal(outputs(model, X), outputs(shorter, X))
    model.set_params(warm_start=True).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.n_iter_ > best + 10


def test_validation_rows_are_only_scored_without_early_stopping(model):
    X, y = problem(model, 300)
    expected = clone(model.set_params(early_stopping=False)).fit(X, y)
    assert_same(model.fit(X, y, X_val=X, y_val=y), expected, X)
    assert_allclose(model.validation_score_, model.train_score_)
    assert expected.validation_score_.size == 0


def test_the_last_rows_can_be_held_out(model):
    X, y = problem(model, 500)
    expected = clone(model).fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    model.set_params(early_stopping=True, validation_split="last", validation_fraction=0.2)
    assert_same(model.fit(X, y), expected, X)


def test_the_iteration_limit_warns_and_leaves_a_usable_model(model, capsys):
    X, y = problem(model)
    with pytest.warns(ConvergenceWarning, match="max_iter=60"):
        model.set_params(verbose=1).fit(X, y)
    assert model.score(*problem(model, seed=1)) > 0.85
    assert len(model.loss_curve_) == model.n_iter_ == 60
    assert "60/60" in capsys.readouterr().err


@pytest.mark.parametrize("activation", FUNCTIONS)
def test_coefs_apply_to_the_data_as_given(model, activation):
    X, y = problem(model, 300)
    model.set_params(activation=activation).fit(X, y)
    units = X
    for weights, biases in zip(model.coefs_, model.intercepts_, strict=True):
        sums = units @ weights + biases
        units = FUNCTIONS[activation](sums)
    assert_allclose(sums.squeeze(), outputs(model, X), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("offset", [20240228, 1.7e9])
def test_adjacent_large_integers_are_separated(model, offset, form):
    y = np.arange(400) % 4
    X = form(offset + y[:, None].astype(float))
    assert model.fit(X, y >= 2).score(X, y >= 2) > 0.95


def test_constant_columns_predict_the_prior(model):
    X, y = np.full((100, 3), 7.0), (np.arange(100) < 30).astype(int)
    model.fit(X, y)
    mean = (
        model.predict_proba(X + 1)[:, 1] if is_classifier(model) else model.predict(X + 1)
    )
    assert_allclose(mean, 0.3, atol=1e-6)


def test_a_million_sparse_columns_stay_sparse(model):
    X, y = problem(model, 1000)
    wide = sp.hstack([sp.csr_matrix(X), sp.csr_matrix((1000, 10**6))], format="csr")
    assert_array_equal(outputs(model.fit(wide, y), wide), outputs(model.fit(X, y), X))


@pytest.mark.memory
def test_memory_does_not_grow_with_rows_times_units(model):
    X, y = problem(model, 20_000)
    model.set_params(hidden_layer_sizes=1000, max_iter=1, early_stopping=False, n_jobs=2)
    tracemalloc.start()
    model.fit(X, y).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000 * 1000 * 4 / 5


def test_read_only_inputs_and_models_work(model):
    X, y = problem(model, 300)
    X.flags.writeable = y.flags.writeable = False
    buffers = []
    data = pickle.dumps(
        model.set_params(warm_start=True).fit(X, y), 5, buffer_callback=buffers.append
    )
    frozen = pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])
    assert_same(frozen, model, X)
    assert_same(frozen.fit(X, y), model.fit(X, y), X)


def test_overlapping_fits_restore_the_blas_threads(model):
    X, y = problem(model, 300)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = [library["num_threads"] for library in threadpool_info()]
        first, *others = pool.map(lambda _: clone(model).fit(X, y), range(6))
        assert [library["num_threads"] for library in threadpool_info()] == before
    for other in others:
        assert_same(other, first, X)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_can_fit(model):
    X, y = problem(model, 5000)
    model.set_params(n_jobs=2, max_iter=3).fit(X, y)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(model.fit, (X, y)).get(timeout=60), model, X)


def test_frame_columns_keep_their_names_and_order(model):
    X, y = problem(model, 100)
    frame = pd.DataFrame(X[:, :3], columns=["a,b", "[c]", '"d"'])
    assert list(model.fit(frame, y).feature_names_in_) == list(frame.columns)
    swapped = frame.iloc[:, ::-1]
    with pytest.raises(ValueError, match="same order"):
        model.predict(swapped)
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame, y, X_val=swapped, y_val=y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layer_sizes", (8, 0)),
        ("hidden_layer_sizes", 2.5),
        ("hidden_layer_sizes", None),
        ("hidden_layer_sizes", ""),
        ("hidden_layer_sizes", iter((8, 8))),
        ("activation", "gelu"),
        ("loss", "hinge"),
        ("alpha", -1),
        ("variant", "adam"),
        ("initial_step", 0),
        ("eta_plus", 1),
        ("eta_minus", 1),
        ("min_step", 2),
        ("max_step", np.inf),
        ("max_iter", 0),
        ("tol", np.nan),
        ("n_jobs", 0),
    ],
)
def test_bad_parameters_are_named(model, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        model.set_params(**{name: value}).fit(*problem(model, 30))


def test_bad_data_is_refused_by_its_cause(model):
    X, y = problem(model, 30)
    malformed = sp.csr_matrix(X)
    malformed.indices[-1] = 99
    for arguments, cause in [
        ({"X": X * np.nan}, "NaN"),
        ({"X": X * 1e200}, "too large"),
        ({"X": malformed}, "malformed"),
        ({"sample_weight": -np.ones(30)}, "negative"),
        ({"sample_weight": np.full(30, np.nan)}, "NaN"),
        ({"sample_weight": np.zeros(30)}, "zero"),
        ({"X_val": sp.csr_matrix(X[:, 1:]), "y_val": y}, "features"),
        ({"X_val": X * 1e100, "y_val": y}, "validation loss"),
        ({"X_val": X, "y_val": y, "sample_weight_val": -np.ones(30)}, "sample_weight_val"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(**{"X": X, "y": y, **arguments})
        assert not hasattr(model, "n_features_in_")


def test_divergence_is_an_error_that_names_the_remedy(model):
    with pytest.raises(ValueError, match="Lower initial_step"):
        model.set_params(initial_step=1e40, max_step=1e40).fit(*problem(model, 100))


def test_a_scorer_never_sees_rows_of_zero_weight(model):
    X, y = problem(model, 200)
    model.set_params(scoring="accuracy" if is_classifier(model) else "r2", max_iter=5)
    expected = clone(model).fit(X[1:], y[1:], X_val=X[1:], y_val=y[1:])
    X[0], weights = 1e308, np.arange(200) > 0
    model.fit(X, y, weights, X_val=X, y_val=y, sample_weight_val=weights)
    assert_allclose(model.train_score_, expected.train_score_, atol=1e-12)
    assert_allclose(model.validation_score_, expected.validation_score_, atol=1e-12)


def test_what_the_machine_cannot_hold_is_refused_with_a_remedy(model, monkeypatch):
    monkeypatch.setattr(memory, "machine_bytes", lambda: 2**20)
    X, y = problem(model, 30)
    with pytest.raises(MemoryError, match=r"100,000 columns.*Hash"):
        model.fit(sp.csr_matrix((30, 100_000)), y)
    with pytest.raises(MemoryError, match="smaller hidden_layer_sizes"):
        model.set_params(hidden_layer_sizes=(200, 200)).fit(X, y)
    assert not hasattr(model, "n_features_in_")
