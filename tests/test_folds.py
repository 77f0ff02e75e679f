"""The cross-validation by which all three families choose their settings."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from sklearn_ftrl import FTRLRegressor, GBDTRegressor, RpropRegressor
from sklearn_ftrl._base.hold_out import HoldOut
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.dependence import Dependence
from sklearn_ftrl._folds import find_wild_rows, make_folds
from sklearn_ftrl._targets.classes import Classes
from sklearn_ftrl._targets.reals import Reals
from tests.base.families import ignore_convergence
from tests.features.support import read_table

pytestmark = ignore_convergence
FAMILIES = [GBDTRegressor, FTRLRegressor, RpropRegressor]


def folds_of(y, split="random", groups=None):
    """Return the numbers of each fold's training and held-out rows."""
    target = Reals() if y.dtype == float else Classes(np.unique(y))
    rule = HoldOut(0.2, split, 0, target.is_stratified)
    folds = make_folds(Rows(np.arange(len(y)), y, groups=groups), target, rule, Rows.split)
    return [(train.X, held_out.X) for train, held_out in folds]


@pytest.mark.parametrize("n_rows", [40, 63, 999])
def test_each_of_a_few_rows_is_held_out_once(n_rows):
    for y in (np.arange(n_rows) % 2, np.arange(n_rows, dtype=float)):
        folds = folds_of(y)
        assert sorted(np.concatenate([held for _, held in folds])) == list(range(n_rows))
        assert all(sorted([*train, *held]) == list(range(n_rows)) for train, held in folds)


def test_plenty_of_rows_get_one_split_unless_a_class_is_rare_or_groups_are_few():
    rows = np.arange(10_000)
    assert len(folds_of(rows % 2)) == len(folds_of(1.0 * rows)) == 1
    assert len(folds_of((rows % 200 == 0) * 1)) == 5
    assert len(folds_of(1.0 * rows, groups=rows // 100)) == 5


def test_windows_of_time_learn_only_from_before():
    folds = folds_of(np.arange(100.0), "last")
    assert [(train.max(), held.min(), held.max()) for train, held in folds] == [
        (79, 80, 99), (63, 64, 79), (50, 51, 63),
    ]  # fmt: skip


def test_only_a_row_or_two_that_outweigh_all_the_others_are_wild():
    y = np.random.default_rng(0).normal(size=(500, 1))
    assert not len(find_wild_rows(y)) and not len(find_wild_rows(0 * y))
    y[[3, 7], 0] = 1e200, -1e200
    assert find_wild_rows(y).tolist() == [3, 7]
    y[9] = 1e200
    assert not len(find_wild_rows(y))


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_one_huge_count_does_not_decide_the_rounds(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 5))
    means = np.exp(1 + X[:, 0] / 2)
    y = rng.poisson(means).astype(float)
    y[0] = 2000
    errors = abs(GBDTRegressor(loss=loss).fit(X, y).predict(X) - means)
    assert np.median(errors) < 0.5 * np.median(abs(means - means.mean()))


def test_a_shift_in_level_does_not_decide_the_rounds():
    rng = np.random.default_rng(0)
    day, is_offer = np.arange(560), rng.random(560) < 0.3
    y = 40 * ((day > 320) & (day < 420)) + 15 * is_offer + 2 * rng.normal(size=560)
    X = np.c_[day, is_offer]
    model = GBDTRegressor(validation_split="last").fit(X[:500], y[:500])
    assert r2_score(y[500:], model.predict(X[500:])) > 0.7


@pytest.mark.parametrize("family", FAMILIES)
def test_a_small_table_of_noise_is_not_learned(family):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 30)), rng.normal(size=2000)
    assert family().fit(X[:80], y[:80]).score(X[80:], y[80:]) > -0.1


@pytest.mark.parametrize("family", FAMILIES)
def test_equal_rows_that_are_natural_are_not_held_out_together(family):
    rng = np.random.default_rng(0)
    level = np.arange(1200) % 60
    y = rng.normal(size=60)[level] + 0.1 * rng.normal(size=1200)
    X = np.eye(60)[level]
    assert family().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.9


def test_series_that_are_stored_one_after_another_are_not_taken_for_time():
    rng = np.random.default_rng(0)
    key, walks = np.arange(1000) // 100, rng.normal(size=(1000, 5)).cumsum(axis=0)

    def follows_time(X):
        return Dependence(Rows(X, walks[:, 0]), is_labels=False).follows_time(0.2)

    assert follows_time(walks[:, 1:])
    assert not follows_time(np.eye(10)[key])
    assert not follows_time(
        read_table(pd.DataFrame(walks[:, 1:]).assign(key=key.astype(str)))
    )


def test_copies_are_found_whichever_label_is_first():
    rng = np.random.default_rng(0)
    copies = rng.permutation(900) % 300
    X, Y = rng.normal(size=(300, 8)), np.c_[np.zeros(300, int), rng.integers(2, size=300)]
    groups = Dependence(Rows(X[copies], Y[copies]), is_labels=True).find_groups(0)
    assert len(np.unique(groups)) == 300


@pytest.mark.parametrize("split", ["random", "last"])
@pytest.mark.parametrize("n_counts", [1, 40])
def test_a_fold_that_would_learn_from_no_count_is_left_out(split, n_counts):
    X, y = np.arange(100.0)[:, None], 3.0 * (np.arange(100) >= 100 - n_counts)
    found = GBDTRegressor(loss="poisson", validation_split=split).fit(X, y).predict(X)
    assert found[-1] >= found[0] > 0
