"""Conformal intervals, and several quantiles from one model."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_ftrl import GBDTRegressor


def noisy(n_rows, seed=0):
    """The noise is ten times as large where the second column is positive."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, 3 * X[:, 0] + np.where(X[:, 1] > 0, 2, 0.2) * rng.normal(size=n_rows)


def covered(bands, y):
    return (bands[..., 0] <= y) & (y <= bands[..., -1])


@pytest.fixture(scope="module")
def model():
    return GBDTRegressor().fit(*noisy(8000))


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.95])
def test_a_default_fit_covers_new_rows_with_bands_that_follow_the_noise(model, coverage):
    X, y = noisy(10_000, seed=1)
    bands = model.predict_interval(X, coverage)
    assert covered(bands, y).mean() == pytest.approx(coverage, abs=0.035)
    widths = np.diff(bands)[:, 0]
    assert widths[X[:, 1] > 0].mean() > 3 * widths[X[:, 1] < 0].mean()
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_interval(X, coverage), bands
    )
    assert_array_equal(model.predict_interval(sp.csr_array(X), coverage), bands)


def test_without_a_refit_the_held_out_rows_are_covered():
    (X, y), (X_val, y_val) = noisy(500), noisy(99, seed=1)
    model = GBDTRegressor(n_estimators=30).fit(X, y, X_val=X_val, y_val=y_val)
    bands = model.predict_interval(X_val, 0.9) + np.array([-1e-9, 1e-9])
    assert covered(bands, y_val).sum() == pytest.approx(90, abs=3)
    with pytest.raises(ValueError, match="at least 399 held-out rows, but the fit had 99"):
        model.predict_interval(X, 0.995)


def test_noise_may_follow_a_category_and_whole_groups_calibrate():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(1600), 5)
    X = pd.DataFrame(rng.normal(size=(1600, 3))[patient], columns=list("abc"))
    X["ward"] = pd.Categorical(patient % 12)
    y = (rng.normal(size=1600) * np.where(np.arange(1600) % 12 < 3, 5, 1))[patient]
    model = GBDTRegressor().fit(X[:4000], y[:4000], groups=patient[:4000])
    assert covered(model.predict_interval(X[4000:], 0.8), y[4000:]).mean() > 0.72


def test_the_last_rows_calibrate_if_they_are_the_split():
    X, y = noisy(2000)
    y[1700:] += 10 * np.random.default_rng(1).normal(size=300)
    widths = [
        np.diff(
            GBDTRegressor(validation_split=split).fit(X, y).predict_interval(X, 0.7)
        ).mean()
        for split in ("random", "last")
    ]
    assert widths[1] > 3 * widths[0]


def test_counts_with_an_offset_and_several_targets_have_intervals():
    X, y = noisy(3000)
    offset = np.log(np.arange(3000) % 10 + 1)
    counts = np.random.default_rng(0).poisson(np.exp(offset + X[:, 0] / 2))
    bands = (
        GBDTRegressor(loss="poisson")
        .fit(X, counts, offset=offset)
        .predict_interval(X, offset=offset)
    )
    assert bands.min() == 0 and covered(bands, counts).mean() > 0.87
    both = np.c_[y, 1000 * y[::-1]]
    bands = GBDTRegressor().fit(X, both).predict_interval(X)
    assert bands.shape == (3000, 2, 2) and (covered(bands, both).mean(axis=0) > 0.87).all()


def test_a_model_without_held_out_rows_says_so(model):
    X, y = noisy(300)
    refitted = pickle.loads(pickle.dumps(model)).set_params(n_estimators=3).fit(X, y)
    for cause, other in {
        "n_estimators was set": refitted,
        "by params_": GBDTRegressor(**refitted.params_, n_estimators=3).fit(X, y),
        "under 40 rows": GBDTRegressor().fit(X[:30], y[:30]),
        "in batches": GBDTRegressor(early_stopping=True).fit_batches([(X, y)]),
    }.items():
        with pytest.raises(ValueError, match=cause):
            other.predict_interval(X)
    with pytest.raises(ValueError, match=r"coverage == .*, must be < 1"):
        model.predict_interval(X, 90)


def test_quantiles_cover_never_cross_and_keep_their_order():
    (X, y), (X_new, y_new) = noisy(6000), noisy(10_000, seed=1)
    model = GBDTRegressor(loss="quantile", quantile=[0.9, 0.1, 0.5, 0.52]).fit(X, y)
    found = model.predict(X_new)
    assert (np.diff(found[:, [1, 2, 3, 0]]) >= 0).all()
    assert_allclose((y_new[:, None] <= found).mean(axis=0), model.quantile, atol=0.035)
    assert_allclose(
        model.shap_values(X_new[:500]).sum(1) + model.expected_value_,
        found[:500],
        atol=1e-9,
    )
    assert 0.5 < model.score(X_new, y_new) < 1
    again = GBDTRegressor(loss="quantile", quantile=model.quantile, **model.params_).fit(
        X, y
    )
    assert_array_equal(again.predict(X_new), found)


def test_a_list_of_one_quantile_is_that_quantile_as_a_column(simd_level):
    X, y = noisy(400)
    fixed = {"loss": "quantile", "n_estimators": 5}
    alone = (
        GBDTRegressor(quantile=0.3, **fixed).fit(X, y, offset=X[:, 2]).predict(X, offset=0)
    )
    listed = GBDTRegressor(quantile=[0.3], **fixed).fit(X, y, offset=X[:, 2])
    assert_array_equal(listed.predict(X, offset=0), alone[:, None])


def test_quantiles_on_batches_equal_those_in_memory():
    X, y = noisy(400)
    X, model = (
        X.round(1),
        GBDTRegressor(loss="quantile", quantile=(0.2, 0.8), n_estimators=5),
    )
    expected = model.fit(X, y).predict(X)
    assert_array_equal(
        model.fit_batches([(X[:99], y[:99]), (X[99:], y[99:])]).predict(X), expected
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"quantile": [0.1, 0.9], "loss": "huber"}, "needs loss='quantile'"),
        ({"quantile": [0.1, 0.1]}, "distinct"),
        ({"quantile": []}, "distinct"),
        ({"quantile": [10, 90]}, "< 1"),
        ({"quantile": [0.1, 0.9], "quantile_shift": [1, 2, 3]}, "one value or 2"),
    ],
)
def test_bad_quantiles_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        GBDTRegressor(**{"loss": "quantile", "n_estimators": 1} | parameters).fit(
            *noisy(50)
        )


def test_each_side_of_a_skewed_band_holds_its_share_within_the_support():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 3))
    y = np.minimum(np.exp(X[:, 0] / 2 + 0.7 * rng.normal(size=12_000)), 8)
    low, high = GBDTRegressor().fit(X[:6000], y[:6000]).predict_interval(X[6000:]).T
    assert low.min() >= 0 and high.max() == 8
    assert_allclose([np.mean(y[6000:] < low), np.mean(y[6000:] > high)], 0.05, atol=0.015)


def test_sixty_rows_give_bands():
    X, y = noisy(3000)
    assert covered(GBDTRegressor().fit(X[:60], y[:60]).predict_interval(X), y).mean() > 0.8


def test_quantiles_follow_the_scale_of_the_target():
    rng = np.random.default_rng(0)
    X = 10 ** rng.uniform(0, 4, (9000, 1))
    y = X[:, 0] * np.exp(0.3 * rng.normal(size=9000))
    model = GBDTRegressor(loss="quantile", quantile=[0.1, 0.9]).fit(X[:5000], y[:5000])
    is_small = X[:, 0] < 10
    low, high = model.predict(X[is_small]).T
    assert low.min() > 0 and np.mean(y[is_small] < high) > 0.75
