"""Every estimator against every kind of array, and against bad ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context

from tests.base.families import (
    for_every_estimator,
    ignore_convergence,
    make,
    outputs,
    problem,
)
from tests.support import callback_on_round_end

pytestmark = ignore_convergence


def unaligned(array):
    raw = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    raw[:] = array
    return raw


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "reversed_strides": lambda a: np.flip(np.flip(a).copy()),
    "every_other_row": lambda a: np.repeat(a, 2, axis=0)[::2],
    "big_endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "read_only": read_only,
    "list": lambda a: a.tolist(),
    "unmasked": np.ma.array,
}


@for_every_estimator
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_of_arrays_does_not_matter(name, layout):
    (X, y), weights, form = problem(name), np.arange(300.0) % 3, LAYOUTS[layout]
    model = make(name).fit(form(X), form(y), form(weights))
    assert_array_equal(outputs(model, form(X)), outputs(make(name).fit(X, y, weights), X))


@for_every_estimator
def test_read_only_memory_maps_serve_as_input_and_as_model(name, tmp_path):
    joblib = pytest.importorskip("joblib")
    X, y = problem(name)
    joblib.dump((X, y, sp.csr_matrix(X), make(name).fit(X, y)), tmp_path / "all")
    mapped_X, mapped_y, mapped_csr, model = joblib.load(tmp_path / "all", mmap_mode="r")
    for matrix in (mapped_X, mapped_csr):
        assert_array_equal(
            outputs(make(name).fit(matrix, mapped_y), X), outputs(model, matrix)
        )
    model.set_params(warm_start=True).fit(mapped_X, mapped_y)


@for_every_estimator
@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefg", "O"])
def test_every_dtype_gives_the_model_of_its_values(name, dtype):
    X, y = problem(name)
    X = X.astype(dtype)
    expected = outputs(make(name).fit(X.astype(float), y), X.astype(float))
    forms = [X] if dtype in "eO" else [X, sp.csr_array(X)]
    for matrix in forms:
        assert_allclose(outputs(make(name).fit(matrix, y), matrix), expected, atol=1e-6)


@for_every_estimator
@pytest.mark.parametrize("format_", ["lil", "dok", "dia", "bsr"])
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_the_rarer_sparse_formats_work(name, format_):
    X, y = problem(name)
    matrix = sp.csr_array(X).asformat(format_)
    assert_array_equal(
        outputs(make(name).fit(matrix, y), matrix), outputs(make(name).fit(X, y), X)
    )


def test_duplicate_small_integers_are_summed_without_wrapping():
    twice = sp.coo_array((np.full(2, 100, np.int8), ([0, 0], [0, 0])), shape=(1, 1))
    model = make("GBDTRegressor").fit(
        np.repeat([[-56], [200]], 50, axis=0), np.repeat([0, 1], 50)
    )
    assert model.predict(twice) == model.predict([[200]])


def with_value(array, value):
    array = array.astype(float)
    array.flat[3] = value
    return array


def with_index(X, index):
    matrix = sp.csr_matrix(X)
    matrix.indices[5] = index
    return matrix


BAD_FITS = {
    "no_rows": (lambda X, y: (X[:0], y[:0]), "0 sample"),
    "no_columns": (lambda X, y: (X[:, :0], y), "0 feature"),
    "no_sparse_rows": (lambda X, y: (sp.csr_array(X[:0]), y[:0]), "0 sample"),
    "one_dimension": (lambda X, y: (X[:, 0], y), "2D array"),
    "three_dimensions": (lambda X, y: (X[:, :, None], y), "dim 3"),
    "complex": (lambda X, y: (X + 1j, y), "Complex"),
    "sparse_complex": (lambda X, y: (sp.csr_array(X + 1j), y), "Complex"),
    "text": (lambda X, y: (np.full(X.shape, "a"), y), "string"),
    "short_y": (lambda X, y: (X, y[1:]), "inconsistent numbers"),
    "nan_y": (lambda X, y: (X, with_value(y, np.nan)), "NaN"),
    "infinite_y": (lambda X, y: (X, with_value(y, np.inf)), "infinity"),
    "masked_y": (lambda X, y: (X, np.ma.array(y, mask=y == y[0])), "masked|NaN"),
    "negative_weight": (lambda X, y: (X, y, with_value(y * 0 + 1, -1)), "negative"),
    "nan_weight": (lambda X, y: (X, y, with_value(y * 0 + 1, np.nan)), "NaN"),
    "zero_weights": (lambda X, y: (X, y, y * 0), "all zero"),
    "index_too_high": (lambda X, y: (with_index(X, 6), y), "outside its shape"),
    "negative_index": (lambda X, y: (with_index(X, -1), y), "outside its shape"),
}


@for_every_estimator
@pytest.mark.parametrize("fault", BAD_FITS)
def test_bad_input_names_its_cause_and_leaves_the_model(name, fault):
    X, y = problem(name)
    model = make(name).fit(X[:, :4], y)
    before, (spoil, message) = pickle.dumps(model), BAD_FITS[fault]
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*spoil(X, y))
    assert pickle.dumps(model) == before


@for_every_estimator
def test_masked_entries_are_missing_not_their_hidden_values(name):
    X, y = problem(name)
    masked = np.ma.array(X, mask=X == 3)
    if not name.startswith("GBDT"):
        with pytest.raises(ValueError, match="NaN"):
            make(name).fit(masked, y)
        return
    expected = make(name).fit(masked.filled(np.nan), y)
    assert_array_equal(
        outputs(make(name).fit(masked, y), masked), outputs(expected, masked)
    )


@for_every_estimator
def test_width_comes_from_the_shape(name):
    X, y = problem(name)
    model = make(name).fit(sp.csr_array(X), y)
    assert not X[:, -1].any()
    assert model.n_features_in_ == 6
    with pytest.raises(ValueError, match="5 features"):
        model.predict(sp.csr_array(X[:, :5]))


@for_every_estimator
def test_column_names_are_kept_and_swapped_ones_named(name):
    X, y = problem(name)
    names = ["a,b", "[c]", 'd"e', "f g", "{h}", "é"]
    frame = pd.DataFrame(X, columns=names)
    model = make(name).fit(frame, y)
    assert model.feature_names_in_.tolist() == names
    swapped = frame[[names[1], names[0], *names[2:]]]
    with pytest.raises(ValueError, match=r"(?s)\[c\].*a,b|a,b.*\[c\]"):
        model.predict(swapped)
    with pytest.raises(ValueError, match=r"\[c\]"):
        model.fit(frame, y, X_val=swapped, y_val=y)


@for_every_estimator
def test_one_row_one_column_and_one_class(name):
    X, y = problem(name)
    assert np.isfinite(outputs(make(name).fit(X[:, :1], y), X[:1, :1])).all()
    assert np.isfinite(outputs(make(name).fit(0 * X, y), X)).all()
    if "Classifier" in name:
        with pytest.raises(ValueError, match="one class"):
            make(name).fit(X, 0 * y)
    else:
        assert_allclose(make(name).fit(X[:1], [5.0]).predict(X[:1]), 5, atol=0.1)


@for_every_estimator
def test_zero_weight_rows_may_hold_anything(name):
    (X, y), weights = problem(name), np.arange(300) % 4 > 0
    spoiled_X = np.where(weights[:, None], X, 1e300)
    spoiled_y = np.where(weights, y, 2 if "Classifier" in name else -1e300)
    weighted = make(name).fit(spoiled_X, spoiled_y, weights)
    assert_array_equal(
        outputs(weighted, X), outputs(make(name).fit(X[weights], y[weights]), X)
    )


# NumPy 1.26.0 reports an overflow in dividing by the smallest float, though the result is finite.
@pytest.mark.filterwarnings("ignore:overflow encountered in divide")
@for_every_estimator
@pytest.mark.parametrize("scale", [5e-324, 1e-300, 1e-40, 1e40, 1e150, 1e300])
def test_extreme_values_give_finite_predictions_or_a_refusal(name, scale):
    X, y = problem(name)
    fits = [(X * scale, y, None), (X, y, np.full(len(y), scale))]
    fits += [(X, y * scale, None)] * ("Regressor" in name)
    for data in fits:
        try:
            model = make(name).fit(*data)
        except ValueError as error:
            assert "scale" in str(error).lower()
        else:
            assert np.isfinite(outputs(model, data[0])).all()


@for_every_estimator
def test_weights_across_twelve_orders_let_the_heavy_rows_decide(name):
    X, y = problem(name, 1000)
    is_light = np.arange(1000) % 2 == 1
    noise = np.random.default_rng(0).permutation(y)
    model = make(name).fit(X, np.where(is_light, noise, y), np.where(is_light, 1e-12, 1.0))
    alone = make(name).fit(X[~is_light], y[~is_light])
    assert model.score(X, y) == pytest.approx(alone.score(X, y), abs=0.05)


@pytest.mark.parametrize("name", ["GBDTClassifier", "FTRLClassifier", "RpropClassifier"])
def test_one_positive_in_ten_thousand_is_found(name):
    X = np.random.default_rng(0).normal(size=(50_000, 3))
    y = np.arange(50_000) % 10_000 == 0
    X[y, 0] = 8
    quick = {"GBDTClassifier": {"n_estimators": 50}, "RpropClassifier": {"max_iter": 100}}
    probabilities = make(name, **quick.get(name, {})).fit(X, y).predict_proba(X)[:, 1]
    assert np.quantile(probabilities[~y], 0.99) < probabilities[y].min()
    assert probabilities[~y].mean() < 1e-3


@pytest.mark.parametrize("name", ["GBDTClassifier", "FTRLClassifier", "RpropClassifier"])
def test_hundreds_of_classes_and_a_class_of_one_row(name):
    y = np.append(np.arange(4000) % 200, 200)
    X = sp.csr_array((np.ones(len(y)), (np.arange(len(y)), y)))
    settings = {
        "RpropClassifier": {"hidden_layer_sizes": ()},
        "GBDTClassifier": {"n_estimators": 40},
    }
    model = make(name, early_stopping=True, **settings.get(name, {})).fit(X, y)
    assert len(model.classes_) == 201
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("name", ["GBDTRegressor", "FTRLRegressor", "RpropRegressor"])
@pytest.mark.parametrize("dtype", ["m8[s]", "M8[ns]"])
def test_times_are_never_read_in_their_raw_unit(name, dtype):
    pandas = pytest.importorskip("pandas")
    times, numbers = np.array([1, 2, "NaT"], object).astype(dtype), np.eye(3)
    fitted = make(name).fit(numbers[:, :1], [1, 2, 3])
    for column in (times, list(times), pandas.Series(times)):
        with pytest.raises(ValueError, match="y holds dates or durations"):
            make(name).fit(numbers, column)
    for X in (times[:, None], [[time] for time in times]):
        with pytest.raises(ValueError, match="X holds dates or durations"):
            fitted.predict(X)
    frame = pandas.DataFrame({"size": [1, 2, 3], "when": times})
    model, in_other_unit = (
        make(name).fit(frame, [1, 2, 3]),
        frame.assign(when=frame["when"].dt.as_unit("ns")),
    )
    np.testing.assert_array_equal(model.predict(frame), model.predict(in_other_unit))


@pytest.mark.parametrize("name", ["GBDTRegressor", "FTRLRegressor", "RpropRegressor"])
def test_text_where_numbers_belong_is_named(name):
    with pytest.raises(ValueError, match=r"X holds text.*'F'.*FieldHasher"):
        make(name).fit([["F"], ["M"]], [1, 2])
    with pytest.raises(ValueError, match=r"y holds text.*use a classifier"):
        make(name).fit([[1], [2]], ["no", "yes"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("name", ["GBDTRegressor", "FTRLRegressor", "RpropRegressor"])
def test_a_target_in_one_column_is_one_output(name):
    X, y = problem(name, 200)
    expected = make(name).fit(X, y).predict(X)
    np.testing.assert_array_equal(
        make(name).fit(X, y[:, None]).predict(X), expected, strict=True
    )


@pytest.mark.parametrize("name", ["GBDTClassifier", "FTRLClassifier", "RpropClassifier"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_probabilities_are_the_logs_of_the_probabilities(name, n_classes):
    X, y = problem(name, 200, n_classes=n_classes)
    model = make(name).fit(X, y)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))


@for_every_estimator
@pytest.mark.parametrize("has_callback", [False, True])
def test_weights_that_no_callback_asks_for_pass_under_metadata_routing(name, has_callback):
    X, y = problem(name, 200)
    weights, model = 1 + np.arange(len(y)) % 3, make(name)
    if has_callback:
        callback = callback_on_round_end(lambda fitted: False)
        model.set_callbacks(callback)
    with config_context(enable_metadata_routing=True):
        model.fit(X, y, weights)
    np.testing.assert_array_equal(
        outputs(model, X), outputs(make(name).fit(X, y, weights), X)
    )
