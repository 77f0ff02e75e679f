"""Every row meets its own target, whatever graph the collections come from."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import sklearn_ftrl
from sklearn_ftrl import FTRLClassifier, FTRLRegressor, RpropClassifier, RpropRegressor
from tests.support import real_task
from tests.trees.helpers import GROWTH_MODES, assert_same_trees, classifier, regressor

dask = pytest.importorskip("dask")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
on_dask = pytest.importorskip("sklearn_ftrl.dask")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

COLUMNS = ["a", "b"]
TABLE = pd.DataFrame(
    np.random.default_rng(0).normal(size=(2000, 3)).round(1), columns=[*COLUMNS, "unused"]
).assign(key=np.arange(2000) % 97, y=lambda table: 3 * table["a"])
TREES = regressor(**GROWTH_MODES["depthwise"], n_estimators=2, learning_rate=1.0)


def frame():
    return dd.from_pandas(TABLE, npartitions=4)


def sampled():
    return frame().map_partitions(lambda part: part.sample(frac=1))


def shuffled():
    return frame().shuffle("key", shuffle_method="disk", ignore_index=True)


def merged():
    keys = dd.from_pandas(pd.DataFrame({"key": range(97), "other": 1}), npartitions=3)
    return frame().merge(keys, on="key", broadcast=False)


def score(client, X, y, model=TREES, **options):
    model = on_dask.fit(clone(model), X, y, client=client, **options)
    has_names = hasattr(model, "feature_names_in_")
    return model.score(TABLE[COLUMNS] if has_names else TABLE[COLUMNS].values, TABLE["y"])


@pytest.fixture
def files(tmp_path):
    dd.from_pandas(TABLE, npartitions=8).to_parquet(tmp_path)
    return dd.read_parquet(tmp_path)


@pytest.mark.parametrize(
    ("make", "model"),
    [
        (sampled, TREES),
        (shuffled, RpropRegressor(hidden_layer_sizes=(), max_iter=30)),
        (merged, FTRLRegressor(max_iter=1)),
    ],
    ids=["sampled", "shuffled", "merged"],
)
def test_rows_keep_their_targets_through_steps_of_random_order(client, make, model):
    rows = make()
    assert score(client, rows[COLUMNS], rows["y"], model) > 0.95


def test_weights_and_validation_rows_stay_paired_too(client):
    def spoil(table):
        return table.assign(y=table["y"].where(table["b"] > 0, 100), w=table["b"] > 0)

    train, held_out = (rows.map_partitions(spoil) for rows in (sampled(), shuffled()))
    model = on_dask.fit(
        clone(TREES), train[COLUMNS], train["y"], train["w"], client,
        X_val=held_out[COLUMNS], y_val=held_out["y"], sample_weight_val=held_out["w"],
    )  # fmt: skip
    assert model.validation_score_[-1] == pytest.approx(model.train_score_[-1])
    assert model.score(TABLE[COLUMNS], TABLE["y"]) > 0.95


def test_slices_of_one_array_share_its_random_steps(client):
    table = da.from_array(TABLE.values, (500, -1))
    table = table.map_blocks(lambda block: np.random.default_rng().permutation(block))
    assert score(client, table[:, :2], table[:, -1]) > 0.95


@pytest.mark.parametrize(
    "take",
    [
        lambda rows: (rows[COLUMNS], rows["y"]),
        lambda rows: (rows[COLUMNS].to_dask_array(), rows["y"]),
        lambda rows: (rows[COLUMNS].values, rows["y"].values),
        lambda rows: (rows[COLUMNS], rows["y"].values),
        lambda rows: (rows[COLUMNS], rows["y"].repartition(npartitions=3)),
        lambda rows: (rows[COLUMNS], rows["y"].reset_index(drop=True)),
    ],
    ids=["frames", "array_X", "arrays", "array_y", "repartitioned", "reset"],
)
def test_parquet_files_give_the_model_of_their_rows(client, files, take):
    model = on_dask.fit(clone(TREES), *take(files), client=client)
    assert_same_trees(model, clone(TREES).fit(TABLE[COLUMNS], TABLE["y"]))


def test_only_the_columns_in_use_are_read_and_only_once(client, tmp_path):
    def read(part, columns=None):
        with open(tmp_path / str(part), "a") as log:
            print(*sorted(columns), file=log)
        return TABLE[part::2][columns]

    rows = dd.from_map(read, [0, 1], meta=TABLE[:0])
    score(client, rows[COLUMNS], rows["y"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a b y\n"] * 2


@pytest.mark.parametrize(
    "take",
    [
        lambda rows: (rows[COLUMNS].to_dask_array(), rows["y"]),
        lambda rows: (rows[COLUMNS].values, rows["y"].values),
        lambda rows: (rows[COLUMNS], frame()["y"]),
    ],
    ids=["array_X", "arrays", "indexes"],
)
def test_rows_that_were_shuffled_apart_are_refused(client, take):
    with pytest.raises(ValueError, match=r"rows of y are not known.*of X.*persist"):
        score(client, *take(sampled()))


def test_the_remedy_of_persisting_first_works(client):
    rows = client.persist(sampled())
    assert score(client, rows[COLUMNS].values, rows["y"].values) > 0.95


def test_doubtful_pairs_are_refused_and_the_remedies_work(client):
    rows = frame()
    renumbered = rows["y"].map_partitions(lambda y: y.set_axis(y.index + 5000))
    with pytest.raises(ValueError, match=r"their indexes differ.*reset_index"):
        score(client, rows[COLUMNS], renumbered)
    both = (part.reset_index(drop=True) for part in (rows[COLUMNS], renumbered))
    assert score(client, *both) > 0.95
    noisy = rows["y"].map_partitions(lambda y: y + np.random.random(len(y)) / 100)
    with pytest.raises(ValueError, match=r"change whenever Dask computes them.*persist"):
        score(client, rows[COLUMNS], noisy.values)
    assert score(client, rows[COLUMNS], client.persist(noisy).values) > 0.95


def test_predictions_line_up_with_the_partitions_of_X(client, files):
    model = clone(TREES).fit(TABLE[COLUMNS], TABLE["y"])
    predictions = on_dask.predict(model, files[COLUMNS])
    assert predictions.numblocks == (files.npartitions,)
    np.testing.assert_array_equal(
        client.compute(predictions).result(), model.predict(TABLE[COLUMNS])
    )
    piped = on_dask.predict(make_pipeline(model), files[COLUMNS])
    np.testing.assert_array_equal(*client.gather(client.compute([piped, predictions])))
    with pytest.raises(ValueError, match=r"would not line up.*persist"):
        on_dask.predict(model, shuffled()[COLUMNS])


@pytest.mark.parametrize(
    "make",
    [
        lambda client: client.persist(shuffled()),
        lambda client: merged(),
        lambda client: frame().shuffle("key", shuffle_method="p2p"),
    ],
    ids=["persisted", "merged", "p2p"],
)
def test_predictions_line_up_with_shuffled_rows(client, make):
    model = clone(TREES).fit(TABLE[COLUMNS], TABLE["y"])
    with client.as_current(), dask.config.set(scheduler=client):
        rows = make(client)
        predictions = on_dask.predict(model, rows[COLUMNS]).compute()
        np.testing.assert_array_equal(predictions, model.predict(rows.compute()[COLUMNS]))


def test_predictions_share_the_random_steps_of_an_array(client):
    model = clone(TREES).fit(TABLE[COLUMNS].values, TABLE["y"])
    X = da.from_array(TABLE[COLUMNS].values, (500, -1))
    X = X.map_blocks(lambda block: np.random.default_rng().permutation(block)) + 0
    rows, predictions = client.gather(client.compute([X, on_dask.predict(model, X)]))
    np.testing.assert_array_equal(predictions, model.predict(rows))


@pytest.mark.parametrize(
    "model",
    [
        classifier(**GROWTH_MODES["depthwise"], n_estimators=10),
        FTRLClassifier(max_iter=2),
        RpropClassifier(max_iter=30, random_state=0),
    ],
    ids=["trees", "ftrl", "rprop"],
)
@pytest.mark.slow
def test_adult_goes_from_parquet_files_to_a_loaded_model(client, model, tmp_path):
    task = real_task("adult")
    if not isinstance(model, sklearn_ftrl.GBDTClassifier):
        # FTRL needs columns of like scales.
        numbers = task.X.select_dtypes("number")
        X, X_test = ((X[list(numbers)] - numbers.mean()) / numbers.std() for X in task[3:5])
        task = task._replace(X=X, X_test=X_test)
    table = task.X.assign(y=task.y).reset_index(drop=True)
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path / "adult")
    rows = dd.read_parquet(tmp_path / "adult")
    fitted = on_dask.fit(clone(model), rows.drop(columns="y"), rows["y"], client=client)
    sklearn_ftrl.save(fitted, tmp_path / "model")
    loaded = sklearn_ftrl.load(tmp_path / "model")
    labels = client.compute(on_dask.predict(loaded, rows.drop(columns="y"))).result()
    np.testing.assert_array_equal(labels, fitted.predict(task.X))
    assert task.loss(loaded) < 1.02 * task.loss(clone(model).fit(task.X, task.y))
