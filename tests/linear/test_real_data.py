import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer

from sklearn_ftrl import FTRLClassifier, FTRLClassifierCV
from tests.support import real_task


@pytest.mark.parametrize("name", ["sentence_polarity", "a9a"])
def test_loss_is_within_two_percent_of_logistic_regression(name):
    task = real_task(name)
    search = GridSearchCV(
        Pipeline([("scale", Normalizer()), ("model", FTRLClassifier())]),
        {"model__learning_rate": [0.2, 0.5], "model__l1_regularization": [0.0, 0.1]},
        scoring="neg_log_loss",
        cv=3,
        n_jobs=2,
    )
    limit = 1.02 * task.loss(LogisticRegression().fit(task.X, task.y))
    for model in (search, FTRLClassifier(), FTRLClassifierCV()):
        assert task.loss(model.fit(task.X, task.y)) <= limit
