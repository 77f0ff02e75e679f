"""The promises as properties, over generated options and data."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_no_attributes_set_in_init

from sklearn_ftrl._kernels.base import runtime
from tests.base.families import QUICK, ignore_convergence, make, outputs, problem
from tests.support import MATRIX_FORMS

pytestmark = ignore_convergence
seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)

TREES = {
    "grow_policy": ["leafwise", "depthwise", "oblivious"],
    "max_depth": [1, 3, 5],
    "boost_by": ["tree", "layer"],
    "pruning": ["pre", "post"],
    "l1_regularization": [0, 0.5],
    "l2_regularization": [1e-3, 5],
    "tree_complexity": [0, 1],
    "min_node_weight": [0, 2],
    "min_samples_leaf": [None, 7],
    "max_delta_step": ["auto", 0.3],
    "center_bias": [True, False],
    "max_bins": [2, 255, 300],
    "refresh_bins": [None, "tree", "layer"],
    "zero_as_missing": [False, True],
    "max_features": [0.5, 1.0],
    "max_features_per_tree": [0.7, 1.0],
    "interaction_cst": [None, "pairwise", [[0, 1]]],
}
FTRL = {
    "learning_rate_power": [-0.5, -0.8, 0],
    "initial_accumulator_value": [0, 0.1],
    "l1_regularization": [0, 0.5],
    "l2_regularization": [0, 1],
    "l2_shrinkage": [0, 0.01],
    "beta": [0.1, 1],
    "fit_intercept": [True, False],
}
RPROP = {
    "hidden_layer_sizes": [(), (5,), (4, 3)],
    "activation": ["relu", "tanh", "logistic", "identity"],
    "variant": ["rprop+", "rprop-", "irprop+", "irprop-"],
    "alpha": [0, 1.0],
}
CLASSES = {"class_weight": [None, "balanced", {0: 2}]}
ROBUST = ["squared_error", "absolute_error", "huber", "quantile"]
OPTIONS = {
    "GBDTClassifier": {
        **TREES,
        **CLASSES,
        "multiclass_strategy": ["tree_per_class", "diagonal_hessian", "full_hessian"],
    },
    "GBDTRegressor": {
        **TREES,
        "loss": [*ROBUST, "poisson", "gamma", "tweedie"],
        "monotonic_cst": [None, {0: 1, 4: -1}],
    },
    "FTRLClassifier": {**FTRL, **CLASSES},
    "FTRLClassifierCV": {**FTRL, **CLASSES, "l1_regularization": [0, (0, 1)]},
    "FTRLRegressor": {**FTRL, "loss": ["squared_error", "poisson"]},
    "RpropClassifier": {**RPROP, **CLASSES},
    "RpropRegressor": {**RPROP, "loss": ROBUST},
}


@st.composite
def fits(draw, names=tuple(QUICK)):
    """Draw an estimator with options that go together, and data for it."""
    name = draw(st.sampled_from(names))
    options = {key: draw(st.sampled_from(values)) for key, values in OPTIONS[name].items()}
    if options.get("grow_policy") == "leafwise":
        options.update(boost_by="tree", refresh_bins=options["refresh_bins"] and "tree")
    if name == "GBDTRegressor" and options["loss"] in ("absolute_error", "quantile"):
        options["boost_by"] = "tree"
    if options.get("multiclass_strategy") == "full_hessian":
        options["l1_regularization"] = 0
    X, y = problem(name, 200, draw(st.integers(0, 99)), draw(st.integers(2, 4)))
    return make(name, **options), X, abs(y) + 0.1 if "Regressor" in name else y


@seeded
@given(fits(), st.sampled_from(sorted(MATRIX_FORMS)))
def test_one_matrix_one_model(fit, form):
    model, X, y = fit
    matrix = MATRIX_FORMS[form](X)
    assert_array_equal(
        outputs(clone(model).fit(matrix, y), matrix), outputs(model.fit(X, y), X)
    )


@seeded
@given(fits([name for name in QUICK if "FTRL" not in name]), st.integers(2, 7))
def test_one_seed_one_model_on_any_threads(fit, n_jobs):
    model, X, y = fit
    X, y = np.tile(X, (12, 1)) + np.repeat(np.arange(12), 200)[:, None] / 16, np.tile(y, 12)
    expected, level = outputs(model.set_params(n_jobs=1).fit(X, y), X), runtime.simd_level()
    runtime.set_simd_level("baseline" if "GBDT" in type(model).__name__ else level)
    try:
        assert_array_equal(outputs(model.set_params(n_jobs=n_jobs).fit(X, y), X), expected)
    finally:
        runtime.set_simd_level(level)


@seeded
@given(fits([name for name in QUICK if "FTRL" in name]), st.sets(st.integers(1, 199)))
def test_one_stream_one_model_in_any_batches(fit, cuts):
    model, X, y = fit
    classes = {"classes": np.unique(y)} if hasattr(model, "class_weight") else {}
    if classes:
        model.set_params(class_weight={0: 2})
    whole = clone(model).partial_fit(X, y, **classes)
    for rows in np.split(np.arange(200), sorted(cuts)):
        model.partial_fit(X[rows], y[rows], **classes)
    assert_array_equal(outputs(model, X), outputs(whole, X))


@seeded
@given(fits(), st.randoms(use_true_random=False))
def test_weights_are_repeats(fit, random):
    model, X, y = fit
    rng = np.random.default_rng(random.getrandbits(32))
    weights = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weights))
    if "GBDT" in type(model).__name__:
        model.set_params(max_leaf_nodes=None)
    repeated = outputs(clone(model).fit(X[rows], y[rows]), X)
    assert_array_equal(outputs(model.fit(X, y, weights), X), repeated)


@seeded
@given(fits())
def test_any_options_make_a_good_citizen(fit):
    model, X, y = fit
    check_no_attributes_set_in_init(type(model).__name__, model)
    parameters = model.get_params()
    fitted = dict(vars(model.fit(X, y)))
    predictions = outputs(model, X)
    assert model.get_params() == parameters
    assert vars(model).keys() == fitted.keys()
    assert np.isfinite(predictions).all()
    assert_array_equal(
        outputs(pickle.loads(pickle.dumps(model)), X[::-1]), predictions[::-1]
    )


@seeded
@given(fits(), st.integers(0, 2), st.booleans())
def test_a_fit_that_fails_midway_changes_nothing(fit, n_calls_allowed, warm_start):
    model, X, y = fit
    calls = []

    def scoring(estimator, X, y):
        calls.append(None)
        if len(calls) > n_calls_allowed:
            raise KeyboardInterrupt
        return 0.0

    model.set_params(warm_start=warm_start).fit(X, y)
    before, more = (
        pickle.dumps(model),
        {"n_estimators": 12} if hasattr(model, "apply") else {},
    )
    parameters = model.get_params()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(scoring=scoring, **more).fit(X[50:], y[50:], X_val=X, y_val=y)
    assert pickle.dumps(model.set_params(**parameters)) == before
