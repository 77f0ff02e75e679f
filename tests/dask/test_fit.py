"""Fits on a real cluster of worker processes, on the loopback interface."""

import gc
import os
import signal
import time
from concurrent.futures import Future
from functools import partial
from itertools import chain

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.metrics import log_loss

from sklearn_ftrl import (
    FTRLClassifier,
    FTRLClassifierCV,
    FTRLRegressor,
    GBDTRegressor,
    RpropClassifier,
    RpropRegressor,
)
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from tests.batches.support import coarse_data, linear_data, shop_frame
from tests.features import support as tables
from tests.features.support import for_every_family, orders
from tests.support import real_task
from tests.trees.helpers import GROWTH_MODES, assert_same_trees, classifier, regressor

dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
on_dask = pytest.importorskip("sklearn_ftrl.dask")
blocks = pytest.importorskip("sklearn_ftrl.dask._blocks")
workers = pytest.importorskip("sklearn_ftrl.dask._workers")


def spread(client, *columns, n_workers=3, n_blocks=5):
    """Deal blocks of rows to the workers in turn, such that lost ones can be made again."""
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
    gather, asked = workers.WorkerShards._gather, []

    def spy(group, call):
        asked.append(call.args[0].__name__)
        if asked[-1] == method and asked.count(method) == count:
            action(group)
        return gather(group, call)

    monkeypatch.setattr(workers.WorkerShards, "_gather", spy)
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


@pytest.mark.slow
@for_every_family
def test_every_family_takes_dates_text_and_gaps(client, family):
    (X, y), (new, new_y) = orders(), orders(400, seed=1)
    frame = dd.from_pandas(X.assign(y=y), npartitions=4)
    model = tables.regressor(family)
    on_dask.fit(model, frame[list(X)], frame["y"], client=client)
    in_memory = clone(model).fit(X, y)
    np.testing.assert_array_equal(
        model.get_feature_names_out(), in_memory.get_feature_names_out()
    )
    assert model.score(new, new_y) > in_memory.score(new, new_y) - 0.03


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
        FTRLClassifier(early_stopping=True, max_iter=2),
        FTRLClassifierCV(max_iter=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_other_families_lose_under_half_a_percent(client, model):
    (X, y, _), (X_test, y_test, _) = linear_data(), linear_data(seed=1)
    fitted = on_dask.fit(clone(model), *spread(client, sp.csr_matrix(X), y), client=client)
    losses = [log_loss(y_test, m.predict_proba(X_test)) for m in (fitted, model.fit(X, y))]
    assert losses[0] < 1.005 * losses[1]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        classifier(**GROWTH_MODES["depthwise"], n_estimators=3, max_bins=16, subsample=0.8),
        FTRLClassifier(max_iter=1),
        RpropClassifier(max_iter=8),
    ],
    ids=["trees", "ftrl", "rprop"],
)
def test_the_model_depends_on_the_blocks_and_not_on_their_workers(client, model):
    X, y, _ = linear_data(6000)
    weights = np.random.default_rng(0).random(len(y))
    model, results = clone(model).set_params(early_stopping=True, random_state=0), []
    for n_workers in (1, 2, 3):
        data = spread(client, X, y, weights, n_workers=n_workers, n_blocks=11)
        on_dask.fit(model, *data, client)
        scores = model.train_score_, model.validation_score_
        results.append(np.concatenate([model.predict_proba(X)[:, 1], *scores]))
    np.testing.assert_array_equal(results[1:], results[:1] * 2)


def test_trees_on_frames_do_not_depend_on_the_workers(client):
    X, y = shop_frame()
    table = X.assign(noise=np.random.default_rng(0).random(len(y)), y=y)
    addresses, results = sorted(client.nthreads()), []
    for n_workers in (1, 3):
        parts = [
            client.submit(table[i::10].copy, workers=[addresses[i % n_workers]], pure=False)
            for i in range(10)
        ]
        frame = dd.from_delayed(parts, meta=table[:0])
        model = classifier(**GROWTH_MODES["depthwise"], n_estimators=3, max_bins=16)
        on_dask.fit(model, frame.drop(columns="y"), frame["y"], client=client)
        results.append(model.predict_proba(table.drop(columns="y")))
    np.testing.assert_array_equal(*results)


def test_many_small_blocks_make_few_shards_that_are_shared_evenly():
    sizes = np.array([0, *[100] * 200])
    shards = blocks.group_blocks(sizes)
    assert sorted(chain(*shards)) == list(range(1, 201))
    assert [len(shard) for shard in shards] == [25] * 8
    placed = blocks.place_shards(shards, sizes, ["a"] * 199 + ["b", "c"])
    assert sorted(map(len, placed.values())) == [2, 3, 3]


@pytest.mark.parametrize("fails", [False, True])
def test_shards_and_blocks_are_freed_when_fit_ends(client, fails):
    def count():
        def on_worker(dask_worker):
            shards = [o for o in gc.get_objects() if type(o).__name__ == TreeShard.__name__]
            return len(shards) + len(dask_worker.data) + len(dask_worker.state.long_running)

        return sum(client.run(on_worker).values())

    def loss(y, scores):
        return 1 / 0 if fails else (scores - y, np.ones_like(scores))

    X, _, y = coarse_data()
    data, kept = (da.from_array(X, (500, -1)), da.from_array(y, 500)), None
    gc.collect()
    gc.disable()
    try:
        try:
            on_dask.fit(regressor(n_estimators=2, loss=loss), *data, client=client)
        except ZeroDivisionError as error:
            kept = error  # A notebook keeps the traceback too.
        assert (kept is not None) == fails
        deadline = time.monotonic() + 20
        while count() and time.monotonic() < deadline:
            time.sleep(0.1)
        assert count() == 0
    finally:
        gc.enable()


def test_the_scheduler_sees_no_idle_worker_during_a_fit(client, monkeypatch):
    seen = []

    def look(dask_scheduler):
        return dask_scheduler.workers_to_close(n=3), [
            dask_scheduler.check_idle() for _ in range(2)
        ]

    def ask_scheduler(group):
        seen.append(client.run_on_scheduler(look))

    before_question(monkeypatch, "sum_nodes", 11, ask_scheduler)
    X, y, _ = coarse_data()
    model = classifier(**GROWTH_MODES["depthwise"], n_estimators=3)
    on_dask.fit(model, *spread(client, X, y), client=client)
    assert seen == [([], [None, None])]


def test_an_answer_that_never_comes_is_asked_for_again(client, monkeypatch):
    def lose_the_next_question(group):
        link = group._links[0]
        link.send = lambda calls: (vars(link).pop("send"), Future())[1]

    monkeypatch.setattr(workers, "MAX_SILENT_SECONDS", 2)
    before_question(monkeypatch, "sum_nodes", 5, lose_the_next_question)
    X, y, _ = coarse_data()
    model = classifier(**GROWTH_MODES["depthwise"], n_estimators=3)
    on_dask.fit(model, *spread(client, X, y), client=client)
    assert_same_trees(model, clone(model).fit(X, y))


@pytest.mark.slow
def test_slow_tasks_and_slow_answers_are_waited_for(client, monkeypatch, tmp_path):
    def slowly(name, value):
        if not (tmp_path / name).exists():
            (tmp_path / name).touch()
            time.sleep(3)
        return value

    monkeypatch.setattr(workers, "MAX_SILENT_SECONDS", 2)
    monkeypatch.setattr(workers, "MAX_ATTEMPTS", 1)
    X, _, y = coarse_data()
    lazy_y = da.from_array(y).map_blocks(partial(slowly, "task"), meta=y[:0])
    model = regressor(n_estimators=1, loss=lambda y, p: slowly("loss", (p - y, p * 0 + 1)))
    with dask.config.set({"distributed.scheduler.no-workers-timeout": "1s"}):
        on_dask.fit(model, da.from_array(X), lazy_y, client=client)
    assert model.n_iter_ == 1


def test_a_cluster_without_workers_ends_the_fit():
    X, y, _ = coarse_data()
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        dask.config.set({"distributed.scheduler.no-workers-timeout": "1s"}),
        pytest.raises(TimeoutError, match="has no workers"),
    ):
        on_dask.fit(classifier(), da.from_array(X), da.from_array(y), client=client)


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
@pytest.mark.slow
def test_ending_a_worker_mid_fit_leaves_the_model_as_it_would_be(
    client, model, question, monkeypatch
):
    X, y, _ = coarse_data()
    X = np.nan_to_num(X)
    data = spread(client, X, y)
    undisturbed = on_dask.fit(clone(model), *data, client=client)
    ended = []

    def end_a_worker(group):
        ended.append(client.who_has([group._links[-1]._future]).popitem()[1][0])
        os.kill(client.run(os.getpid, workers=ended)[ended[0]], signal.SIGKILL)

    # By default, questions go through the scheduler.
    monkeypatch.setattr(client, "direct_to_workers", False)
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
    with pytest.raises(TypeError, match="one of this package's"):
        on_dask.predict(object(), lazy_X)
    model = RpropClassifier()
    with pytest.raises(ValueError, match=r"In batch \d: Input X contains NaN"):
        on_dask.fit(model, lazy_X, lazy_y, client=client)
    assert vars(model) == vars(RpropClassifier())


@pytest.mark.parametrize("cls", [GBDTRegressor, FTRLRegressor])
def test_an_offset_column_reaches_the_workers(client, cls):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    counts = rng.poisson(np.exp(X[:, 0] / 2 + X[:, 1])).astype(float)
    options = {"max_iter": 1}
    if cls is GBDTRegressor:  # Small trees ask the workers fewer questions.
        options = {"n_estimators": 10, "learning_rate": 0.5, "max_leaf_nodes": 4}
    model = cls(loss="poisson", offset_column=1, **options)
    on_dask.fit(model, *spread(client, X, counts), client=client)
    assert model.predict(X).sum() == pytest.approx(counts.sum(), rel=0.02)
    np.testing.assert_allclose(model.predict(X + np.array([0, 1])), np.e * model.predict(X))
