"""Another thread sees a model before an update or after it, never in between."""

import copy
import io
import pickle
import threading
from concurrent import futures
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_ftrl import FTRLClassifier, FTRLClassifierCV, GBDTRegressor, load, save
from sklearn_ftrl._kernels.linear import ftrl_pass
from tests.base.families import (
    for_every_estimator,
    ignore_convergence,
    make,
    outputs,
    problem,
)
from tests.base.test_processes import run_in_child

pytestmark = ignore_convergence


def through_file(model, X):
    save(model, file := io.BytesIO())
    return load(io.BytesIO(file.getvalue())).predict_proba(X)


READERS = {
    "save": through_file,
    "pickle": lambda model, X: pickle.loads(pickle.dumps(model)).predict_proba(X),
    "predict": lambda model, X: model.predict_proba(X),
}


@pytest.mark.parametrize("cls", [FTRLClassifier, FTRLClassifierCV])
@pytest.mark.parametrize("reader", READERS)
def test_a_reader_waits_for_the_end_of_a_batch(cls, reader, monkeypatch):
    X, y = problem("FTRLClassifier")
    model = cls().partial_fit(X, y, [0, 1])
    expected = copy.deepcopy(model).partial_fit(X, 1 - y).predict_proba(X)
    learn, readings = ftrl_pass.learn, []

    def learn_in_halves(state, rows, visits, *others):
        learn(state, rows, type(visits)(*(array[:100] for array in visits)), *others)
        readings.append(pool.submit(READERS[reader], model, X))
        with suppress(futures.TimeoutError):
            readings[0].result(timeout=0.2)
        learn(state, rows, type(visits)(*(array[100:] for array in visits)), *others)

    monkeypatch.setattr(ftrl_pass, "learn", learn_in_halves)
    with ThreadPoolExecutor(1) as pool:
        model.partial_fit(X, 1 - y)
    assert_allclose(readings[0].result(), expected, rtol=1e-12)


def test_every_checkpoint_of_a_running_stream_is_of_whole_batches(tmp_path):
    X = sp.random(
        500, 2**16, density=3e-4, format="csr", random_state=np.random.default_rng(0)
    )
    y = np.arange(500) % 2
    model, stop = FTRLClassifier().partial_fit(X, y, [0, 1]), threading.Event()
    replica, checkpoints = copy.deepcopy(model), []

    def stream():
        while not stop.wait(1e-4):
            model.partial_fit(X, y)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(stream)
        try:
            for _ in range(10):
                save(model, tmp_path / "a.model")
                checkpoints += [
                    load(tmp_path / "a.model"),
                    pickle.loads(pickle.dumps(model)),
                ]
        finally:
            stop.set()
        running.result()
    for checkpoint in checkpoints:
        while replica._model.state.n_visits < checkpoint._model.state.n_visits:
            replica.partial_fit(X, y)
        assert_array_equal(checkpoint.coef_, replica.coef_)


def test_batches_from_two_threads_are_all_learned():
    X, y = problem("FTRLClassifier", 3000)
    model, expected = FTRLClassifier(), FTRLClassifier()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: model.partial_fit(X, y, [0, 1]), range(20)))
    for _ in range(20):
        expected.partial_fit(X, y, [0, 1])
    assert_array_equal(model.coef_, expected.coef_)


@for_every_estimator
def test_during_a_fit_the_earlier_model_predicts_and_pickles(name):
    X, y = problem(name)
    model, seen = make(name).fit(X, y), []
    expected = outputs(model, X)

    def look(*_):
        seen.extend([outputs(model, X), outputs(copy.deepcopy(model), X)])
        return 0.0

    X_new, y_new = problem(name, n_classes=3)
    model.set_params(scoring=look).fit(X_new[:, :4], y_new)
    assert model.n_features_in_ == 4
    assert_array_equal(seen, [expected] * max(1, len(seen)))


@pytest.mark.filterwarnings("ignore:Column .shop. has levels that fit never saw")
def test_a_prediction_that_a_new_fit_overtakes_is_made_again():
    frame = pd.DataFrame({"shop": list("abcdefghijkl") * 20, "size": np.arange(240) % 7})
    model, calls = GBDTRegressor(n_estimators=3).fit(frame, np.arange(240) % 12), count()
    other = frame.assign(shop=list("xy") * 120)

    transform = model._features.encoder.transform

    def overtaken(table, **options):
        if next(calls) == 0:
            model.fit(other, frame["size"])
        return transform(table, **options)

    model._features.encoder.__dict__["transform"] = overtaken
    assert_array_equal(model.predict(frame), model.predict(frame))
    assert next(calls) == 1


def test_overlapping_predictions_give_blas_its_threads_back():
    code = """
        from threadpoolctl import threadpool_info
        from concurrent.futures import ThreadPoolExecutor

        def threads():
            return max(i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas")

        X, y = problem("RpropRegressor", 20_000)
        with ThreadPoolExecutor(1) as pool:
            model = pool.submit(make("RpropRegressor").fit, X[:300], y[:300]).result()
        before = threads()
        with ThreadPoolExecutor(2) as pool:
            for _ in range(30):
                list(pool.map(model.predict, [X[:5000], X]))
                print(threads() == before)
    """
    assert set(run_in_child(code, OPENBLAS_NUM_THREADS="2")) == {"True"}
