import warnings

import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_ftrl import FTRLClassifier, FTRLRegressor
from sklearn_ftrl._base import memory
from tests.linear.support import build, data, problem, stream

each_class = pytest.mark.parametrize("name", ["binary", "grid", "squared_error"])


@each_class
@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("learning_rate", 0),
        ("learning_rate", np.inf),
        ("learning_rate_power", 0.5),
        ("initial_accumulator_value", -1),
        ("l1_regularization", -1),
        ("l2_regularization", np.nan),
        ("l2_shrinkage", "some"),
        ("beta", -0.1),
        ("fit_intercept", "yes"),
        ("max_iter", 0),
        ("shuffle", None),
        ("use_locking", 2),
        ("n_jobs", 0),
        ("random_state", -1),
        ("validation_fraction", 1),
    ],
)
def test_a_bad_parameter_is_named(name, parameter, value):
    X, y = data(name, n_rows=30)
    for train in (lambda model: model.fit(X, y), lambda model: stream(model, X, y)):
        with pytest.raises((ValueError, TypeError), match=parameter):
            train(build(name, **{parameter: value}))


@each_class
@pytest.mark.parametrize(
    ("weight", "message"), [(-1, "negative"), (np.nan, "NaN"), (0, "zero")]
)
def test_bad_weights_are_refused(name, weight, message):
    X, y = data(name, n_rows=30)
    with pytest.raises(ValueError, match=message):
        build(name).fit(X, y, np.full(30, weight))


@each_class
def test_a_bad_matrix_is_refused_by_every_method(name):
    X, y = data(name, n_rows=30)
    model = build(name).fit(X, y)
    outside, infinite = sp.csr_array(X), sp.csr_array(X)
    outside.indices[-1], infinite.data[-1] = X.shape[1], np.inf
    bad = {"malformed": outside, "infinity": infinite, "features": sp.csr_array(X[:, 1:])}
    for message, matrix in bad.items():
        for method in (model.predict, model.predict_uncertainty):
            with pytest.raises(ValueError, match=message):
                method(matrix)
        with pytest.raises(ValueError, match=message):
            model.partial_fit(matrix, y)
        with pytest.raises(ValueError, match=message):
            model.fit(X, y, X_val=matrix, y_val=y)


@each_class
def test_swapped_columns_are_noticed(name):
    pd = pytest.importorskip("pandas")
    X, y = data(name, n_rows=30, n_features=2)
    frame = pd.DataFrame(X, columns=["a,[1]", 'b"'])
    model = build(name).fit(frame, y)
    assert model.feature_names_in_.tolist() == list(frame)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame, y, X_val=frame.iloc[:, ::-1], y_val=y)


def test_a_prediction_that_overflows_is_refused():
    X, y = problem("squared_error")
    with pytest.raises(ValueError, match="overflows"):
        FTRLRegressor().fit(X, y * 1e10).predict(X * 1e305)


def test_a_stream_declares_its_classes_once():
    X, y = problem("multiclass")
    with pytest.raises(ValueError, match="first call"):
        FTRLClassifier().partial_fit(X, y)
    model = FTRLClassifier().partial_fit(X[y == 1], y[y == 1], classes=[2, 1, 0])
    assert model.partial_fit(X, y).score(X, y) > 0.7
    with pytest.raises(ValueError, match="not the same"):
        model.partial_fit(X, y, classes=[0, 1])
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(X, y + 1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"class_weight": "balanced"}, "dict"),
        ({"negative_sampling_rate": 0.5}, "two classes"),
        ({"negative_sampling_rate": 0}, "> 0"),
    ],
)
def test_options_that_cannot_work_on_a_multiclass_stream_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        stream(FTRLClassifier(**parameters), *problem("multiclass"))


def test_the_loss_must_suit_the_targets_and_stay_the_same():
    X, y = problem("squared_error")
    with pytest.raises(ValueError, match="needs y >= 0"):
        FTRLRegressor(loss="poisson").fit(X, y)
    with pytest.raises(ValueError, match="loss must be one of"):
        FTRLRegressor(loss="huber").fit(X, y)
    with pytest.raises(ValueError, match="the loss has changed"):
        FTRLRegressor().fit(X, y).set_params(loss="poisson").partial_fit(X, abs(y))


@pytest.mark.parametrize("classes", [2, "ab", {0, 1}, [], [0], [[0, 1]]])
def test_classes_that_are_no_list_of_labels_are_named(classes):
    X, y = problem("binary", n_rows=30)
    for model in (FTRLClassifier(), FTRLClassifier().fit(X, y)):
        with pytest.raises(ValueError, match="classes must be a list"):
            model.partial_fit(X, y, classes=classes)


@pytest.mark.parametrize("dtype", [str, object])
def test_a_stream_of_many_classes_is_not_taken_for_a_regression(dtype):
    labels = np.array([f"class {number:02}" for number in range(30)], dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = FTRLClassifier().partial_fit(np.eye(30), labels, classes=labels)
        FTRLClassifier().partial_fit([[1]], [0.0], classes=np.arange(30.0))
    assert model.classes_.tolist() == labels.tolist()


@pytest.mark.parametrize("labels", [["a", "b", np.nan], [None, "a", "b"], [1, "a", "b"]])
def test_a_missing_label_among_strings_is_no_class(labels):
    for y in (labels, np.array(labels, object)):
        with pytest.raises(ValueError, match="mixes strings"):
            FTRLClassifier().fit(np.eye(3), y)


def test_numpy_strings_and_plain_ones_are_labels_alike():
    y = np.array(["a", np.str_("b"), "b"], object)
    assert FTRLClassifier().fit(np.eye(3), y).classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize("name", ["binary", "grid"])
def test_validation_rows_need_some_class_weight(name):
    X, y = data(name, n_rows=30)
    model = build(name, class_weight={0: 0, 1: 1})
    validation = {"X_val": X[y == 0], "y_val": y[y == 0]}
    with pytest.raises(ValueError, match="every validation row zero weight"):
        model.fit(X, y, **validation)
    with pytest.raises(ValueError, match="every validation row zero weight"):
        model.fit_batches([(X, y)], **validation)


@each_class
def test_a_table_that_the_machine_cannot_hold_is_refused_with_a_remedy(name, monkeypatch):
    monkeypatch.setattr(memory, "machine_bytes", lambda: 2**20)
    with pytest.raises(MemoryError, match=r"100,000 columns.*Hash"):
        build(name).fit(sp.csr_array(np.ones((30, 100_000))), data(name, n_rows=30)[1])
