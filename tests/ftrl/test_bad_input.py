import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_ftrl import FTRLClassifier, FTRLRegressor
from tests.ftrl.support import build, data, problem, stream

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
        ({"negative_sampling_rate": 0}, "above 0"),
    ],
)
def test_options_that_cannot_work_on_a_multiclass_stream_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        stream(FTRLClassifier(**parameters), *problem("multiclass"))


def test_the_loss_must_suit_the_targets_and_stay_the_same():
    X, y = problem("squared_error")
    with pytest.raises(ValueError, match="negative"):
        FTRLRegressor(loss="poisson").fit(X, y)
    with pytest.raises(ValueError, match="loss must be one of"):
        FTRLRegressor(loss="huber").fit(X, y)
    with pytest.raises(ValueError, match="trained with loss='squared_error'"):
        FTRLRegressor().fit(X, y).set_params(loss="poisson").partial_fit(X, abs(y))
