"""Shapley values of the FTRL estimators."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from sklearn_ftrl import FTRLClassifier, FTRLClassifierCV, FTRLRegressor
from tests.explain.support import numbers
from tests.support import MATRIX_FORMS

X, SCORE = numbers()
X = np.nan_to_num(X)
CLASSES = np.digitize(SCORE, [-0.7, 0.7])

MODELS = {
    "binary": (FTRLClassifier, SCORE > 0),
    "three classes": (FTRLClassifier, CLASSES),
    "grid": (FTRLClassifierCV, CLASSES),
    "regression": (FTRLRegressor, SCORE + 5),
}


def fit(name):
    kind, y = MODELS[name]
    return kind().fit(X, y)


@pytest.mark.parametrize("name", MODELS)
def test_a_value_is_what_the_column_adds_to_a_row_of_zeros(name):
    model = fit(name)
    raw, values = getattr(model, "decision_function", model.predict), model.shap_values(X)
    assert_allclose(model.expected_value_, raw(np.zeros((1, 4)))[0])
    assert_allclose(values.sum(axis=1) + model.expected_value_, raw(X), atol=1e-12)
    for column, only in enumerate(np.eye(4)):
        assert_allclose(
            values[:, column] + model.expected_value_, raw(X * only), atol=1e-12
        )


@pytest.mark.parametrize("form", MATRIX_FORMS)
def test_every_form_of_a_matrix_and_of_the_model_gives_the_same_values(form):
    model, rows = fit("three classes"), MATRIX_FORMS[form](X)
    values = model.to_predictor().shap_values(rows)
    if sp.issparse(rows):
        values = np.dstack([matrix.toarray() for matrix in values])
    assert_array_equal(values, model.shap_values(X))


def test_zero_weights_store_nothing_and_the_input_is_unchanged():
    rows = sp.csr_matrix(X)
    model = FTRLRegressor(l1_regularization=1e9).fit(rows, SCORE)
    assert model.shap_values(rows).nnz == 0
    assert_array_equal(rows.toarray(), X)


def test_unfitted_models_and_missing_values_are_refused():
    with pytest.raises(NotFittedError):
        FTRLClassifier().shap_values(X)
    with pytest.raises(ValueError, match="NaN"):
        fit("binary").shap_values(X * np.nan)
