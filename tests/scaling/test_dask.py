"""Fits on a real cluster of worker processes, on the loopback interface."""

import os
import signal

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.metrics import log_loss

from sklearn_ftrl import FTRLClassifier, FTRLClassifierCV, RpropClassifier, RpropRegressor
from tests.scaling.support import coarse_data, linear_data, shop_frame
from tests.support import real_task
from tests.trees.helpers import GROWTH_MODES, assert_same_trees, classifier, regressor

distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
on_dask = pytest.importorskip("sklearn_ftrl.dask")
workers = pytest.importorskip("sklearn_ftrl.dask._workers")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=3, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def spread(client, *columns, n_workers=3, n_blocks=7):
    """Deal blocks of rows to the workers in turn, such that lost ones can be made again."""
    client.wait_for_workers(3)
    addresses = sorted(client.nthreads())[:n_workers]
    edges = np.linspace(0, columns[0].shape[0], n_blocks + 1).astype(int)

    def place(block, index):
        future = client.submit(
            block.copy, workers=[addresses[index % n_workers]],
            allow_other_workers=True, pure=False,
        )  # fmt: skip
        return da.from_delayed(future, block.shape, meta=np.empty((0,) * block.ndim))

    return [
        da.concatenate([place(c[edges[i] : edges[i + 1]], i) for i in range(n_blocks)])
        for c in columns
    ]


def before_question(monkeypatch, method, count, action):
    """Call ``action(group)`` just before the shards are asked something the n-th time."""
    ask, asked = workers.WorkerGroup.ask, []

    def spy(group, name, *args, **kwargs):
        asked.append(name)
        if name == method and asked.count(name) == count:
            action(group)
        return ask(group, name, *args, **kwargs)

    monkeypatch.setattr(workers.WorkerGroup, "ask", spy)
    return asked


@pytest.mark.parametrize(
    ("n_workers", "mode", "form"),
    [
        (1, "depthwise", np.asarray),
        (2, "leafwise", sp.csr_matrix),
        (3, "oblivious_layer", np.asarray),
    ],
)
def test_trees_are_bit_identical_on_any_number_of_workers(client, n_workers, mode, form):
    X, y, _ = coarse_data(n_classes=3)
    weights = np.random.default_rng(0).integers(4, size=len(y)) * 0.7
    model = classifier(
        **GROWTH_MODES[mode], n_estimators=3, subsample=0.8, early_stopping=True
    )
    on_dask.fit(model, *spread(client, form(X), y, weights, n_workers=n_workers), client)
    assert_same_trees(model, clone(model).fit(X, y, weights))


def test_a_depthwise_tree_takes_one_question_a_layer_and_two_more(client, monkeypatch):
    X, y, _ = coarse_data()
    asked = before_question(monkeypatch, None, 0, None)
    on_dask.fit(
        classifier(**GROWTH_MODES["depthwise"]), *spread(client, X, y), None, client
    )
    assert asked.count("sum_nodes") == 10 * 4
    # Setting up takes a few, and gradients are encoded again when their unit changes.
    assert len(asked) <= 10 * (4 + 2) + 8


@pytest.mark.parametrize("is_remote", [False, True])
def test_validation_rows_stop_the_fit_and_progress_shows(client, is_remote, capsys):
    X, _, y = coarse_data()
    model = regressor(
        n_estimators=60, learning_rate=1.0, max_leaf_nodes=6, n_iter_no_change=1, verbose=1
    )
    X_val, y_val = spread(client, X[:300], y[:300]) if is_remote else (X[:300], y[:300])
    train = spread(client, X[300:], y[300:])
    on_dask.fit(model, *train, client=client, X_val=X_val, y_val=y_val)
    assert model.n_iter_ < 60
    assert "validation_loss" in capsys.readouterr().err
    expected = clone(model).fit(X[300:], y[300:], X_val=X[:300], y_val=y[:300])
    assert_same_trees(model, expected)


def test_frames_with_strings_and_empty_partitions_fit_and_predict_lazily(client):
    X, y = shop_frame()
    frame = dd.from_pandas(X.assign(y=y, row=range(len(y))), npartitions=5)
    frame = frame[frame["row"] >= 1000]
    model = classifier(n_estimators=4)
    on_dask.fit(model, frame[list(X)], frame["y"], client=client)
    expected = clone(model).fit(X[1000:], y[1000:])
    lazy = (
        on_dask.predict_proba(model, frame[list(X)]),
        on_dask.predict(model, frame[list(X)]),
    )
    assert all(isinstance(array, da.Array) for array in lazy)
    probabilities, labels = client.gather(client.compute(list(lazy)))
    np.testing.assert_allclose(probabilities, expected.predict_proba(X[1000:]), atol=1e-6)
    np.testing.assert_array_equal(labels, model.predict(X[1000:]))


def test_flight_delays_lose_under_half_a_percent(client):
    task = real_task("flight_delays")
    frame = dd.from_pandas(task.X.assign(y=task.y), npartitions=6)
    model = classifier(**GROWTH_MODES["depthwise"], n_estimators=20)
    fitted = on_dask.fit(clone(model), frame[list(task.X)], frame["y"], client=client)
    assert task.loss(fitted) < 1.005 * task.loss(model.fit(task.X, task.y))


def test_arrays_are_rechunked_and_a_local_loss_function_travels(client):
    X, labels, target = coarse_data()
    y = np.c_[labels, target]
    model = regressor(n_estimators=2, loss=lambda y, p: (p - y, np.ones_like(p)))
    lazy_X = da.from_array(X, chunks=(700, 4))
    on_dask.fit(model, lazy_X, da.from_array(y, chunks=(1100, 1)), client=client)
    assert_same_trees(model, clone(model).fit(X, y))
    predictions = on_dask.predict(model, lazy_X)
    assert predictions.shape == y.shape
    np.testing.assert_array_equal(client.compute(predictions).result(), model.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        RpropClassifier(hidden_layer_sizes=(), early_stopping=True),
        FTRLClassifier(early_stopping=True, max_iter=3),
        FTRLClassifierCV(max_iter=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_other_families_lose_under_half_a_percent(client, model):
    (X, y, _), (X_test, y_test, _) = linear_data(), linear_data(seed=1)
    fitted = on_dask.fit(clone(model), *spread(client, sp.csr_matrix(X), y), client=client)
    losses = [log_loss(y_test, m.predict_proba(X_test)) for m in (fitted, model.fit(X, y))]
    assert losses[0] < 1.005 * losses[1]


def test_a_contribution_delivered_twice_or_late_is_dropped(client, monkeypatch):
    receive, earlier = workers._Link.receive, []

    def deliver_too_much(link, answer):
        delivered = receive(link, answer)
        earlier.extend(delivered)
        return earlier[-6:] + delivered

    monkeypatch.setattr(workers._Link, "receive", deliver_too_much)
    X, y, _ = coarse_data()
    model = classifier(**GROWTH_MODES["depthwise"], n_estimators=3)
    on_dask.fit(model, *spread(client, X, y), client=client)
    assert len({contribution.shard_id for contribution in earlier}) > 1
    assert_same_trees(model, clone(model).fit(X, y))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "question"),
    [
        (classifier(**GROWTH_MODES["depthwise_layer"], early_stopping=True), "sum_nodes"),
        (RpropRegressor(max_iter=15), "loss_and_gradient"),
        (FTRLClassifier(max_iter=1), "learn_piece"),
    ],
    ids=["trees", "rprop", "ftrl"],
)
def test_ending_a_worker_mid_fit_leaves_the_model_as_it_would_be(
    client, model, question, monkeypatch
):
    X, y, _ = coarse_data()
    X = np.nan_to_num(X)
    data = spread(client, X, y)
    undisturbed = on_dask.fit(clone(model), *data, client=client)
    ended = []

    def end_a_worker(group):
        ended.append(group._links[1]._home.worker)
        os.kill(client.run(os.getpid, workers=ended)[ended[0]], signal.SIGKILL)

    before_question(monkeypatch, question, 11, end_a_worker)
    on_dask.fit(model, *data, client=client)
    assert ended[0] not in client.nthreads()
    np.testing.assert_array_equal(model.train_score_, undisturbed.train_score_)
    np.testing.assert_array_equal(model.predict(X), undisturbed.predict(X))


def test_bad_input_is_named_and_leaves_the_estimator_unfitted(client):
    X, y, _ = coarse_data()
    lazy_X, lazy_y = spread(client, X, y)
    with pytest.raises(TypeError, match="y must be a Dask array"):
        on_dask.fit(classifier(), lazy_X, y, client=client)
    with pytest.raises(ValueError, match="3000 rows, but y has 10"):
        on_dask.fit(classifier(), lazy_X, lazy_y[:10], client=client)
    with pytest.raises(TypeError, match="one of this package's"):
        on_dask.fit(object(), lazy_X, lazy_y, client=client)
    model = RpropClassifier()
    with pytest.raises(ValueError, match=r"In batch \d: Input X contains NaN"):
        on_dask.fit(model, lazy_X, lazy_y, client=client)
    assert vars(model) == vars(RpropClassifier())
