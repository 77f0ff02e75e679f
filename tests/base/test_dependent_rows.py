"""Rows that belong together: groups, copies, ids that fix the label, and order in time."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold

from sklearn_ftrl import GBDTClassifier, GBDTRegressor, RpropClassifier
from sklearn_ftrl._base.hold_out import HoldOut
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.dependence import Dependence
from tests.base.families import (
    for_every_estimator,
    ignore_convergence,
    make,
    outputs,
    problem,
)
from tests.features.support import fit_table, read_table

pytestmark = ignore_convergence


def independent(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    return X, rng.random(n_rows) < expit(X[:, 0])


def patients(n_patients, seed):
    """Six visits and one label each; only "marker" says anything of a new patient."""
    X, y = independent(n_patients, seed)
    ids = np.repeat(np.arange(n_patients), 6)
    noise = np.random.default_rng(seed + 1).normal(size=(2, len(ids)))
    frame = pd.DataFrame(
        {
            "patient": [f"p{seed}-{number}" for number in ids],
            "marker": X[ids, 0] + 0.2 * noise[0],
            "pulse": noise[1],
        }
    )
    return frame, y[ids]


def daily(seed):
    """Columns and a hidden cause that drift slowly, and one useful column that does not."""
    rng = np.random.default_rng(seed)
    walks = rng.normal(size=(2500, 6)).cumsum(axis=0)
    frame = pd.DataFrame(walks[:, :5], columns=list("abcde")).assign(
        day=pd.date_range("2015-01-01", periods=2500), useful=rng.normal(size=2500)
    )
    hidden = np.convolve(rng.normal(size=2529), np.ones(30), "valid") / 2
    return frame, rng.random(2500) < expit(hidden + frame["useful"].to_numpy())


def loss_on(model, X, y):
    return log_loss(y, model.predict_proba(X))


@pytest.mark.filterwarnings("ignore:Column .patient. has levels that fit never saw")
@pytest.mark.parametrize("model", [GBDTClassifier(), RpropClassifier()])
def test_an_id_that_fixes_the_label_does_not_spoil_new_ids(model):
    assert loss_on(clone(model).fit(*patients(300, 0)), *patients(1000, 5)) < 0.66


def test_known_ids_are_still_used():
    X, y = patients(300, 0)
    is_later = np.arange(len(y)) % 6 == 5
    model = GBDTClassifier().fit(X[~is_later], y[~is_later])
    assert loss_on(model, X[is_later], y[is_later]) < 0.5


@pytest.mark.parametrize("model", [GBDTClassifier(), RpropClassifier()])
@pytest.mark.parametrize("seed", range(2))
def test_copies_cost_little(model, seed):
    (X, y), test = independent(300, seed), independent(3000, 9)
    copies = np.random.default_rng(0).permutation(900) % 300
    plain = loss_on(clone(model).fit(X, y), *test)
    assert loss_on(clone(model).fit(X[copies], y[copies]), *test) < 1.1 * plain


def test_given_groups_reveal_near_copies():
    X, y = independent(300, 0)
    groups = np.arange(1500) % 300
    blurred = X[groups] + 0.01 * np.random.default_rng(0).normal(size=(1500, 6))
    test = independent(3000, 9)
    assert loss_on(GBDTClassifier().fit(blurred, y[groups]), *test) > 0.8
    model = GBDTClassifier().fit(blurred, y[groups], groups=groups.astype(str))
    assert loss_on(model, *test) < 0.68


def test_a_series_holds_out_its_last_rows():
    X, y = daily(0)
    model = GBDTClassifier().fit(X[:2000], y[:2000])
    assert model.params_["validation_split"] == "last"
    at_random = GBDTClassifier(validation_split="random").fit(X[:2000], y[:2000])
    assert loss_on(model, X[2000:], y[2000:]) < loss_on(at_random, X[2000:], y[2000:])


def test_independent_rows_are_left_alone():
    X, y = independent(2000, 0)
    narrow = np.sign(X[:, :4]) + (X[:, :4] > 1)  # Equal rows are natural here.
    by_label = np.argsort(y)
    for rows in (
        Rows(X, y),
        Rows(narrow, narrow[:, 0] > 0),
        Rows(X[by_label], y[by_label]),
    ):
        dependence = Dependence(Rows(rows.X, rows.y.astype(int)), is_labels=True)
        assert dependence.find_groups(0) is None
        assert not dependence.follows_time(0.15)


@pytest.mark.parametrize("split", ["random", "last"])
@pytest.mark.parametrize("seed", range(5))
def test_no_group_is_on_both_sides_and_every_class_is_learned(split, seed):
    rng = np.random.default_rng(seed)
    groups, y = rng.integers(40, size=300), rng.choice(3, 300, p=[0.6, 0.39, 0.01])
    is_held_out = HoldOut(0.3, split, seed, True).mask(y, None, groups)
    assert 0 < is_held_out.mean() < 0.6
    assert not set(groups[is_held_out]) & set(groups[~is_held_out])
    assert split == "last" or set(y[~is_held_out]) == set(y)


def test_target_statistics_never_see_the_labels_of_their_group():
    X, y = patients(200, 0)
    table, groups = read_table(X[["patient"]]), np.arange(1200) // 6 * 6
    targets = y[:, None].astype(float)
    _, features = fit_table(table, targets, None, seed=0, groups=groups)
    assert not features[:, 1].any()
    assert fit_table(table, targets, None, seed=0)[1][:, 1].any()


@for_every_estimator
def test_groups_change_the_held_out_rows_whatever_their_type(name):
    X, y = problem(name)
    groups, model = np.arange(300) // 10, make(name, early_stopping=True)
    curve = clone(model).fit(X, y, groups=groups).validation_score_
    assert curve[1] != clone(model).fit(X, y).validation_score_[1]
    for same in (pd.Series([f"g{g}" for g in groups]), (-0.5 * groups).tolist()):
        assert_array_equal(clone(model).fit(X, y, groups=same).validation_score_, curve)


@for_every_estimator
def test_bad_groups_are_named(name):
    X, y = problem(name)
    groups, validation = np.arange(300), {"X_val": X[:50], "y_val": y[:50]}
    with pytest.raises(ValueError, match="groups"):
        make(name).fit(X, y, groups=groups[1:])
    with pytest.raises(ValueError, match="groups_val needs"):
        make(name).fit(X, y, groups_val=groups)
    with pytest.warns(UserWarning, match="groups"):
        make(name).fit(X, y, groups=groups, groups_val=groups[:50], **validation)


def test_one_group_leaves_nothing_to_hold_out():
    X, y = problem("GBDTRegressor")
    assert GBDTRegressor().fit(X, y, groups=np.zeros(300)).score(X, y) > 0.9
    with pytest.raises(ValueError, match="Too few groups"):
        GBDTRegressor(early_stopping=True).fit(X, y, groups=np.zeros(300))


@for_every_estimator
def test_groups_are_routed_to_the_splitter_and_unless_declined_to_the_model(name):
    X, y = problem(name)
    groups, model = np.arange(300) // 10, make(name, early_stopping=True)
    with sklearn.config_context(enable_metadata_routing=True):
        for is_asked in (False, True):
            asking = model if is_asked else clone(model).set_fit_request(groups=False)
            search = GridSearchCV(asking, {}, cv=GroupKFold(2), error_score="raise")
            search.fit(X, y, groups=groups)
            direct = clone(model).fit(X, y, groups=groups if is_asked else None)
            assert_array_equal(outputs(search, X), outputs(direct, X))
