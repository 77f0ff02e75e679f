"""Several labels for each row, in every classifier."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from sklearn_ftrl import FTRLClassifier, GBDTClassifier, load, save
from tests.base.families import QUICK, ignore_convergence, make

pytestmark = ignore_convergence
for_every_classifier = pytest.mark.parametrize(
    "name", [n for n in QUICK if "Classifier" in n]
)


def tagged(n_labels=3, n_rows=600):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 4, (n_rows, 4)).astype(float)
    return X, (X[:, :n_labels] + rng.normal(size=(n_rows, n_labels)) > 0.5).astype(np.int16)


@for_every_classifier
@pytest.mark.parametrize("n_labels", [2, 3])
def test_each_label_gets_its_own_probability_in_any_container(name, n_labels):
    X, Y = tagged(n_labels)
    model = make(name).fit(X, Y)
    chances = model.predict_proba(X)
    assert roc_auc_score(Y, chances, average=None).min() > 0.9
    assert_allclose(chances, expit(model.decision_function(X)))
    assert_allclose(np.log(chances), model.predict_log_proba(X), atol=1e-12)
    assert_array_equal(model.predict(X), (chances > 0.5).astype(np.int16), strict=True)
    for other in (
        sp.csr_array(Y),
        pd.DataFrame(Y).astype("boolean"),
        Y.tolist(),
        Y.T.copy().T,
    ):
        assert_array_equal(make(name).fit(X, other).predict_proba(X), chances)
    save(model, file := io.BytesIO())
    assert_array_equal(load(io.BytesIO(file.getvalue())).predict(X), model.predict(X))
    assert model.fit(X, Y[:, 0]).predict(X).shape == (len(X),)


@for_every_classifier
def test_labels_work_with_frames_groups_weights_and_early_stopping(name):
    X, Y = tagged()
    frame = (
        pd.DataFrame(X)
        .assign(shop=[f"s{i % 30}" for i in range(len(X))])
        .rename(columns=str)
    )
    Y = np.c_[Y, np.zeros(len(Y)), np.arange(len(Y)) % 30 < 10]
    model = make(name, early_stopping=True, scoring=["loss", "f1_micro"])
    model.set_params(**{"n_estimators": 40} if "GBDT" in name else {})
    model.fit(frame, Y, np.arange(len(Y)) % 7, groups=np.arange(len(Y)) // 4)
    assert model.validation_score_[1:].max() > model.validation_score_[0]
    assert roc_auc_score(Y[:, 4], model.predict_proba(frame)[:, 4]) > 0.9
    assert not model.predict(frame)[:, 3].any()


@for_every_classifier
def test_the_recorded_loss_adds_up_the_labels_and_batches_learn_them(name):
    X, Y = tagged()
    batches = [(X[:200], sp.csr_array(Y[:200])), (X[200:400], Y[200:400])]
    model = make(name).fit_batches(batches, X_val=X[400:], y_val=Y[400:])
    expected = 3 * log_loss(Y[400:].ravel(), model.predict_proba(X[400:]).ravel())
    assert -model.validation_score_.max() == pytest.approx(expected, rel=1e-5)


def test_ftrl_learns_each_label_as_it_would_alone(simd_level):
    X, Y = tagged()
    together = (
        FTRLClassifier(learning_rate=0.1)
        .partial_fit(X[:50], Y[:50])
        .partial_fit(X[50:], Y[50:])
    )
    alone = [
        FTRLClassifier(learning_rate=0.1).partial_fit(X, y, [0, 1]).coef_[0] for y in Y.T
    ]
    assert_array_equal(together.coef_, alone)


def test_trees_share_their_leaves_or_equal_a_model_for_each_label(simd_level):
    X, Y = tagged()
    shared = GBDTClassifier().fit(X, Y)
    assert shared.n_trees_per_iteration_ == 1
    assert_allclose(
        shared.shap_values(X).sum(1) + shared.expected_value_, shared.decision_function(X)
    )
    fixed = {
        "n_estimators": 5,
        "max_features": 1.0,
        "max_leaf_nodes": 4,
        "l2_regularization": 1,
    }
    apart = GBDTClassifier(**fixed, multiclass_strategy="tree_per_class").fit(X, Y)
    alone = [GBDTClassifier(**fixed).fit(X, y).decision_function(X) for y in Y.T]
    assert_allclose(apart.decision_function(X).T, alone, atol=1e-6)


@for_every_classifier
def test_bad_labels_name_their_cause(name):
    X, Y = tagged()
    for wrong in (2 * Y, np.where(Y, np.nan, 0), Y.astype(str)):
        with pytest.raises(ValueError, match="only 0 and 1"):
            make(name).fit(X, wrong)
    with pytest.raises(ValueError, match="learns 3 labels"):
        make(name).fit(X, Y, X_val=X, y_val=Y[:, :2])
    with pytest.raises(ValueError, match="class_weight needs one class"):
        make(name, class_weight="balanced").fit(X, Y)
