"""Category features are right, leak nothing and do not depend on the container."""

import dataclasses
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.batches import Batches
from sklearn_ftrl._batches.stream import Stream
from sklearn_ftrl._features.fitting import fit_encoder
from sklearn_ftrl._features.kinds.statistics import RARE_COUNT, SMOOTHING
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.reading import read_later_rows
from sklearn_ftrl._features.summary import (
    MAX_STATISTICS,
    MAX_TOTAL_STATISTICS,
    assign_folds,
)
from tests.features.support import fit_table, read_table
from tests.support import MATRIX_FORMS

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")


def sample(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "city": pd.Series(rng.zipf(1.5, n_rows) % 90).map("c{}".format),
            "size": rng.normal(size=n_rows),
            "shop": pd.Categorical(rng.integers(-1, 15, n_rows)),
            "tier": rng.choice(["a", "b", "c"], n_rows),
        }
    )
    X.loc[::17, ["city", "tier"]] = None
    return X, rng.integers(2, size=(n_rows, 1)).astype(float)


def fit(X, y, weights=None, marks="from_dtype", **options):
    return fit_table(read_table(X, marks), y, weights, **options)


def encode(encoder, X):
    return encoder.transform(encoder.read(X))


def features_of(encoder, first, second=None):
    return (encoder.sources == (first, first if second is None else second)).all(axis=1)


@pytest.mark.parametrize("columns", [(0,), (2,), (0, 2)])
def test_statistics_match_a_row_by_row_reference(columns):
    X, y = sample(200)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    encoder, matrix = fit(X, y, weights)
    keys = np.array([str(row) for row in X.iloc[:, list(columns)].to_numpy().tolist()])
    folds = assign_folds(0, Rows(X, y), 0)

    def statistic(row, is_source):
        mean = np.average(y[is_source, 0], weights=weights[is_source])
        chosen = is_source & (keys == keys[row])
        excess = weights[chosen] @ (y[chosen, 0] - mean)
        return excess / (weights[chosen].sum() + SMOOTHING * weights.mean())

    counts = (keys[:, None] == keys).sum(axis=1)
    training, new = (
        m[:, features_of(encoder, *columns)] for m in (matrix, encode(encoder, X))
    )
    rows = range(len(y))
    expected = np.array([statistic(r, folds != folds[r]) for r in rows])
    if len(columns) == 1:
        assert_array_equal(np.floor(training[:, 0]), counts)
        assert_array_equal(new[:, 0], training[:, 0] + (counts < RARE_COUNT))
        is_common = counts >= RARE_COUNT
        assert len(set(new[is_common, 0])) == len(set(keys[is_common]))
    else:
        step = 2 ** np.ceil(np.log2(np.ptp(new) / 32))
        expected = np.rint(expected / step) * step
    assert_allclose(training[:, -1], expected, atol=1e-7)
    assert_allclose(new[:, -1], [statistic(r, folds >= 0) for r in rows], atol=1e-7)


def test_no_row_sees_its_own_label():
    X, y = sample()
    _, matrix = fit(X, y)
    for row in range(8):
        flipped = y.copy()
        flipped[row] = 1 - y[row]
        _, changed = fit(X, flipped)
        assert_array_equal(changed[row], matrix[row])
        assert not np.array_equal(changed, matrix, equal_nan=True)


def test_a_column_of_unique_ids_changes_nothing():
    X, y = sample()
    assert_array_equal(fit(X.assign(id=X.index.map(str)), y)[1], fit(X, y)[1])
    encoder, matrix = fit(X.index.to_frame(), y, marks=[0])
    assert_array_equal(np.unique(matrix, axis=0), encode(encoder, [[-5]]))


def test_random_ids_carry_no_signal_and_look_alike_in_training_and_later():
    rng = np.random.default_rng(0)
    ids, y = rng.integers(20_000, size=(40_000, 1)), rng.integers(2, size=(20_000, 1))
    encoder, training = fit(ids[:20_000], y.astype(float), marks=[0])
    new = encode(encoder, ids[20_000:])
    assert abs(np.corrcoef(training.T, y.T)[-1, :-1]).max() < 0.03
    assert_allclose(training.mean(axis=0), new.mean(axis=0), atol=0.03)
    assert_allclose(training.std(axis=0), new.std(axis=0), rtol=0.15)


def test_few_levels_get_indicators_and_unseen_ones_are_missing():
    X = pd.DataFrame({"three": ["b", "a", "c", None], "two": ["y", "x", "y", "x"]})
    encoder, matrix = fit(X, np.ones((4, 1)))
    nan = np.nan
    assert_array_equal(
        matrix, [[0, 1, 0, 1], [1, 0, 0, 0], [0, 0, 1, 1], [nan, nan, nan, 0]]
    )
    assert_array_equal(encode(encoder, X), matrix)
    assert np.isnan(encode(encoder, [["new", "new"]])).all()


def test_an_unseen_level_is_a_level_of_one_row_at_the_overall_mean():
    X, y = sample()
    encoder, _ = fit(X, y)
    row = encode(encoder, X[:1].assign(city="new"))[0]
    assert row[features_of(encoder, 0)].tolist() == [1, 0]
    assert row[features_of(encoder, 0, 2)].tolist() == [0]


def test_levels_are_matched_by_value_in_any_container():
    X, y = sample()
    encoder, matrix = fit(X, y)
    expected = encode(encoder, X)
    reordered = X.assign(
        shop=X.shop.cat.set_categories(range(30, -2, -1)), city=X.city.astype("category")
    )
    as_floats = X.assign(shop=X.shop.astype(float))
    for other in (reordered, as_floats, pl.from_pandas(as_floats), pa.table(X)):
        assert_array_equal(encode(encoder, other), expected)
        assert_array_equal(fit(other, y, marks=["shop"])[1], matrix)
    assert_array_equal(encode(encoder, X.to_numpy()), expected)
    assert_array_equal(encode(encoder, X[5:6]), expected[5:6])
    assert_array_equal(encode(pickle.loads(pickle.dumps(encoder)), X), expected)


@pytest.mark.parametrize("form", MATRIX_FORMS.values(), ids=MATRIX_FORMS)
@pytest.mark.parametrize("marks", [[1, 3], [0, 1, 2, 3]])
def test_every_form_of_a_matrix_gives_the_same_features(form, marks):
    rng = np.random.default_rng(0)
    X = rng.integers(-1, 14, (300, 4)) * (rng.random((300, 4)) < 0.5) * 1.0
    X[::11, :2] = np.nan
    y = rng.normal(size=(300, 2))
    dense_encoder, dense = fit(X, y, marks=marks)
    encoder, matrix = fit(form(X), y, marks=marks)
    new = encode(dense_encoder, form(X))
    if sp.issparse(form(X)):
        assert matrix.format == new.format == "csr"
        matrix, new = matrix.toarray(), new.toarray()
    assert matrix.dtype == dense.dtype == np.float32
    assert_array_equal(matrix, dense)
    assert_array_equal(new, encode(encoder, X))


def test_a_wide_sparse_matrix_stays_sparse():
    n_rows = 2000
    X = sp.csr_array(
        (np.arange(n_rows) % 7 + 1.0, np.arange(n_rows) % 2 * 999, np.arange(n_rows + 1)),
        shape=(n_rows, 1_000_000),
    )
    table = read_table(X, [0]).take(np.arange(n_rows) >= 100)
    encoder, matrix = fit_table(table, np.ones((1900, 1)), None)
    assert matrix.shape == (1900, len(encoder.sources))
    assert matrix.nnz < 3 * n_rows


def test_changed_columns_are_named():
    X, y = sample()
    encoder, _ = fit(X, y)
    for changed, message in [
        (X[["tier", "size", "shop", "city"]], "'tier' stands where 'city' stood"),
        (X.drop(columns="shop"), "missing:\n- shop"),
        (X.to_numpy()[:, :3], "X has 3 features"),
        (X.assign(city=pd.Timestamp(0)), "'city' held text in fit but now holds datetimes"),
        (X.assign(shop="one"), "'shop' held numbers in fit but now holds text"),
        (X.assign(size="big"), "'size' holds text"),
        (
            X.assign(size=pd.Timestamp(0)),
            "'size' held numbers in fit but now holds datetimes",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            encoder.read(changed)


def test_a_column_of_nulls_is_missing_whatever_its_dtype():
    X, y = sample()
    encoder, _ = fit(X, y)
    expected = encode(encoder, [[None] * 4])
    blanks = [pd.DataFrame({name: [null] for name in X}) for null in (None, np.nan, pd.NaT)]
    blanks += [build({name: [None] for name in X}) for build in (pl.DataFrame, pa.table)]
    blanks += [blanks[-2].cast(pl.String), blanks[0].astype("category")]
    for blank in blanks:
        assert_array_equal(encode(encoder, blank), expected)
        assert np.isnan(encode(fit(blank, y[:1], marks=list(X))[0], X)).all()


def test_rows_of_zero_weight_leave_no_trace():
    X, y = sample()
    extra = X[:50].assign(city="other", tier=[f"t{i}" for i in range(50)])
    weights = np.r_[np.ones(len(X)), np.zeros(50)]
    encoder, matrix = fit(pd.concat([X, extra]), np.r_[y, np.full((50, 1), 1e300)], weights)
    plain_encoder, plain = fit(X, y)
    assert_array_equal(matrix[: len(X)], plain)
    assert_array_equal(encode(encoder, extra), encode(plain_encoder, extra))


@pytest.mark.parametrize("scale", [2.0**-400, 2.0**400])
def test_the_scale_of_targets_and_weights_does_not_matter(scale):
    X, y = sample()
    assert_array_equal(fit(X, y * scale, np.full(len(y), scale))[1], fit(X, y)[1])


def test_pairs_respect_constraints_and_sources_name_the_users_columns():
    X, y = sample()
    encoder, matrix = fit(X, y)
    singles = [[1, 1]] + [[3, 3]] * 3 + [[0, 0]] * 2 + [[2, 2]] * 2
    assert encoder.sources.tolist() == [*singles, [0, 2]]
    assert encoder.sources.dtype == np.int32
    assert encoder.is_categorical.tolist() == [True, False, True, True]
    assert_array_equal(matrix[:, 0], X["size"])
    assert (
        fit(X, y, options=EncodingOptions(may_pair=lambda i, j: False))[0].sources.tolist()
        == singles
    )


@pytest.mark.parametrize("n_columns", [1, 8, 60])
def test_features_stay_few_with_many_classes_and_columns(n_columns):
    rng = np.random.default_rng(0)
    X = rng.integers(20, size=(300, n_columns))
    classes = sp.csr_array(np.eye(200)[rng.integers(200, size=300)])
    encoder, matrix = fit(X, classes, marks=range(n_columns))
    assert matrix.shape[1] <= MAX_TOTAL_STATISTICS + len(encoder.lookups)
    assert max(lookup.values.shape[1] for lookup in encoder.lookups) <= 1 + MAX_STATISTICS
    assert_array_equal(fit(X, classes.toarray(), marks=range(n_columns))[1], matrix)


def test_the_seed_matters_and_threads_do_not():
    X, y = sample(20_000)
    _, matrix = fit(X, y)
    assert_array_equal(fit(X, y, n_threads=3)[1], matrix)
    assert not np.array_equal(fit(X, y, seed=1)[1], matrix, equal_nan=True)


def test_hundreds_of_thousands_of_levels_are_kept_apart():
    ids = pl.DataFrame({"id": np.arange(300_000) % 200_000}).cast(pl.String)
    encoder, matrix = fit(ids, np.ones((300_000, 1)))
    assert len(encoder.vocabularies[0].levels) == 200_000
    assert_array_equal(matrix[:, 0], np.repeat([2, 1, 2], 100_000))


def test_batches_with_late_levels_give_the_same_features():
    X, y = sample()
    X = X.sort_values("city", na_position="first").astype({"city": object})
    weights = np.random.default_rng(0).integers(1, 3, size=len(y)).astype(float)
    spans = [slice(0, 1), slice(1, 250), slice(250, None)]
    schema = read_table(X[spans[0]]).schema
    source = Stream([(X[span], y[span], weights[span]) for span in spans])
    source = source.map(lambda batch: Rows(read_later_rows(schema, batch[0]), *batch[1:]))
    in_batches, encoded = fit_encoder(
        Batches(source, np.array([1, 249, 350])),
        lambda rows: (rows.y, rows.weights),
        seed=0,
        options=EncodingOptions(),
    )

    encoder, matrix = fit(X, y, weights)
    assert_array_equal(np.vstack(list(encoded.collect(lambda rows: rows.X))), matrix)
    assert_array_equal(encode(in_batches, X), encode(encoder, X))
    assert_array_equal(in_batches.schema.kinds, encoder.schema.kinds)


def test_a_warm_start_keeps_its_blocks_and_hides_each_rows_target_again():
    X, y = sample()
    encoder, matrix = fit(X, y)
    # Neither other options nor other numbers touch the statistics.
    options = EncodingOptions(may_pair=lambda first, second: False)
    again, encoded = fit(X.assign(size=0.0), y, options=options, earlier=encoder)
    assert_array_equal(encoded[:, 1:], matrix[:, 1:])
    assert_array_equal(encode(again, X), encode(encoder, X))


def test_a_damaged_encoder_is_refused():
    encoder, _ = fit(*sample())
    lookup = encoder.lookups[-1]
    for whole, change in [
        (encoder, {"vocabularies": ()}),
        (lookup, {"keys": lookup.keys[::-1]}),
        (lookup, {"values": lookup.values[1:]}),
        (encoder.schema, {"names": ("a",)}),
    ]:
        with pytest.raises(ValueError, match=r"needs|must"):
            dataclasses.replace(whole, **change)
