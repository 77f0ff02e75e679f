"""What each kind of target learns from y, and what it answers for raw scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_ftrl._targets.classes import Classes
from sklearn_ftrl._targets.reals import Reals


def learn(blank, y):
    read = blank.read(y, len(y))
    return blank.learn(read), read


@pytest.mark.parametrize(
    ("y", "link", "n_scores"),
    [
        (["no", "yes", "no"], "logit", 1),
        ([7, 3, 5], "softmax", 3),
        (np.array([[1, 0], [1, 1], [0, 0]], bool), "logit", 2),
    ],
)
def test_classes_come_back_as_they_were_given(y, link, n_scores):
    target, read = learn(Classes(), y)
    assert (target.link.name, target.n_scores) == (link, n_scores)
    assert_array_equal(target.decode(target.encode(read)), np.asarray(y), strict=True)

    scores = np.random.default_rng(0).normal(size=(9, n_scores))
    assert_allclose(np.exp(target.log_probabilities(scores)), target.probabilities(scores))


def test_crossing_quantiles_are_answered_in_their_own_order():
    target, _ = learn(Reals(quantiles=(0.9, 0.1, 0.5)), [1.0, 2.0])
    assert target.answer(np.array([[1.0, 2.0, 3.0]])).tolist() == [[3, 1, 2]]


@pytest.mark.parametrize(
    ("blank", "y", "message"),
    [
        (Reals("log"), [1, -1], "needs y >= 0"),
        (Reals("log", power=2.0), [1, 0], "needs y > 0"),
        (Reals("logit"), [0.5, 2], "from 0 to 1"),
    ],
)
def test_values_beyond_the_link_are_refused(blank, y, message):
    target, read = learn(blank, y)
    with pytest.raises(ValueError, match=message):
        target.encode(read)
