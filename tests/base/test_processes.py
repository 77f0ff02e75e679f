"""Threads, forks, signals and limits on memory. Whatever could hang runs in a child."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from sklearn_ftrl._base import threads
from sklearn_ftrl._base.threads import count_threads
from tests.base.families import (
    for_every_estimator,
    ignore_convergence,
    make,
    outputs,
    problem,
)

pytestmark = ignore_convergence
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

PRELUDE = """
import os, pickle, resource, signal, threading, warnings
import numpy as np, scipy.sparse as sp
from tests.base.families import QUICK, make, outputs, problem
warnings.simplefilter("ignore")
"""


def run_in_child(code, before="", **environment):
    result = subprocess.run(
        [sys.executable, "-c", before + PRELUDE + textwrap.dedent(code)],
        cwd=Path(__file__).parents[2],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@for_every_estimator
def test_many_threads_predict_from_one_model(name):
    X, y = problem(name, 3000)
    expected, model = outputs(make(name).fit(X, y), X), make(name).fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        sizes = [1, 30, 3000] * 16
        for size, found in zip(
            sizes, pool.map(lambda n: outputs(model, X[:n]), sizes), strict=True
        ):
            np.testing.assert_allclose(found, expected[:size], atol=1e-12)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_fits_in_joblib_workers_equal_the_plain_one(backend):
    names = ["GBDTClassifier", "FTRLClassifier", "RpropRegressor"] * 2
    fitted = Parallel(2, backend=backend)(
        delayed(make(name).fit)(*problem(name, 20_000)) for name in names
    )
    for name, model in zip(names, fitted, strict=True):
        X, y = problem(name, 20_000)
        np.testing.assert_allclose(
            outputs(model, X), outputs(make(name).fit(X, y), X), atol=1e-9
        )


def test_the_default_number_of_threads_obeys_threadpoolctl():
    with threadpool_limits(1):
        assert count_threads(None) == 1


@on_linux
def test_a_forked_child_fits_after_its_parent_used_threads():
    code = """
        def fit_all():
            for name in QUICK:
                make(name, n_jobs=2).fit(*problem(name, 40_000))

        fit_all()
        if (child := os.fork()) == 0:
            signal.alarm(120)
            fit_all()
            os._exit(0)
        print(os.waitpid(child, 0)[1])
    """
    assert run_in_child(code) == ["0"]


THREADED_WORK = {
    "lightgbm": "lightgbm.LGBMRegressor(verbose=-1).fit(numpy.eye(99), numpy.arange(99))",
    "torch": "torch.ones(10**6).exp().sum()",
    "xgboost": "xgboost.XGBRegressor().fit(numpy.eye(99), numpy.arange(99))",
}


@pytest.mark.parametrize("library", THREADED_WORK)
def test_another_openmp_library_may_run_first(library):
    pytest.importorskip(library)
    code = """
        for name in QUICK:
            X, y = problem(name, 40_000)
            print(make(name, n_jobs=2).fit(X, y).score(X, y) > 0.5)
    """
    before = f"import numpy, {library}; {THREADED_WORK[library]}"
    assert set(run_in_child(code, before=before)) == {"True"}


@on_linux
def test_ctrl_c_ends_an_endless_fit_and_leaves_the_model():
    code = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for name in QUICK:
            X, y = problem(name, 20_000)
            X += np.random.default_rng(0).random(X.shape)
            model = make(name).fit(X[:300], y[:300])
            endless = "n_estimators" if "GBDT" in name else "max_iter"
            model.set_params(**{endless: 10**8}, n_iter_no_change=10**8)
            before = pickle.dumps(model)
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                model.fit(X, y)
            except KeyboardInterrupt:
                print(pickle.dumps(model) == before)
    """
    assert run_in_child(code) == ["True"] * 7


@on_linux
@pytest.mark.memory
def test_what_cannot_fit_in_memory_is_refused_under_a_cap():
    code = """
        X, y = problem("GBDTClassifier", 4000, n_classes=100)
        dense = np.random.default_rng(0).random((4000, 500))
        wide = sp.csr_array((np.ones(4000), np.arange(4000), np.arange(4001)), (4000, 2**31 - 1))
        crowded = sp.csr_array((np.ones(2**20), (np.arange(2**20) % 4000, np.arange(2**20))))
        full = {"multiclass_strategy": "full_hessian", "max_bins": 4000}
        attempts = [
            (make("GBDTClassifier", **full), dense, "Lower max_bins"),
            (make("GBDTClassifier"), wide, "Drop the empty columns"),
            (make("FTRLClassifier"), wide, "Hash them into fewer"),
            (make("FTRLClassifierCV"), crowded, "Hash them into fewer"),
            (make("RpropClassifier"), wide, "Hash them into fewer"),
            (make("RpropClassifier", hidden_layer_sizes=(10**4, 10**4)), X, "Use smaller"),
        ]
        make("GBDTClassifier").fit(dense, y < 50)
        in_use = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**31,) * 2)
        for model, matrix, remedy in attempts:
            try:
                model.fit(matrix, y)
            except MemoryError as error:
                assert remedy in str(error) and "would take about" in str(error), error
                print(hasattr(model, "n_features_in_"))
    """
    assert run_in_child(code) == ["False"] * 6


@on_linux
@pytest.mark.memory
@pytest.mark.parametrize("name", ["GBDTClassifier", "FTRLClassifier", "RpropRegressor"])
@pytest.mark.slow
def test_a_thousand_fits_leak_nothing(name):
    code = f"""
        import ctypes, gc, sys

        class Statistics(ctypes.Structure):
            _fields_ = [("fields", ctypes.c_size_t * 10)]

        mallinfo = ctypes.CDLL(None).mallinfo2
        mallinfo.restype = Statistics

        def bytes_after(n_fits):
            for index in range(n_fits):
                matrix = (X, sparse)[index % 2]
                outputs(make(name, **rounds).fit(matrix, y), matrix)
            sys._clear_type_cache()
            gc.collect()
            fields = mallinfo().fields
            return fields[4] + fields[7]  # Mapped and on the heap.

        name = {name!r}
        rounds = {{"n_estimators" if "GBDT" in name else "max_iter": 2}}
        X, y = problem(name, 100)
        sparse = sp.csr_array(X)
        # Python 3.10 gives each function a cache at its 1,024th call, dense or sparse.
        before = bytes_after(2100 if sys.version_info < (3, 11) else 200)
        print(bytes_after(1000) - before)
    """
    # All of Python's objects then come from malloc, which can count them. Its smallest block
    # has 32 bytes, so one leaked in each fit would pass the bound.
    assert int(run_in_child(code, PYTHONMALLOC="malloc")[0]) < 30_000


def test_a_serial_build_warns_once_when_threads_are_asked_for(monkeypatch, recwarn):
    monkeypatch.setattr(threads.runtime, "has_openmp", lambda: False)
    threads._warn_of_one_thread.cache_clear()
    assert threads.count_threads(None) == threads.count_threads(1) == 1 and not recwarn.list
    assert threads.count_threads(4) == threads.count_threads(-1) == 1
    assert ["without OpenMP" in str(warning.message) for warning in recwarn] == [True]


def test_a_forked_child_is_serial_where_threads_would_hang(monkeypatch):
    monkeypatch.setattr(threads.runtime, "has_openmp", lambda: True)
    monkeypatch.setattr(threads.runtime, "can_release_threads", lambda: False)
    monkeypatch.setenv("KMP_INIT_AT_FORK", "FALSE")
    assert threads.count_threads(4) == 4
    monkeypatch.setattr(threads, "_IMPORTING_PROCESS", -1)
    threads._warn_of_one_thread.cache_clear()
    with pytest.warns(UserWarning, match="KMP_INIT_AT_FORK=TRUE"):
        assert threads.count_threads(4) == 1
    monkeypatch.setenv("KMP_INIT_AT_FORK", "TRUE")
    assert threads.count_threads(4) == 4
