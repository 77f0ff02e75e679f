"""Each link against its formula, and against its own inverse and slope."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from sklearn_ftrl._targets.links import LINKS

FORMULAS = {
    "identity": lambda scores: scores,
    "log": np.exp,
    "logit": expit,
    "softmax": lambda scores: softmax(scores, axis=-1),
}
RNG = np.random.default_rng(0)
SCORES, WEIGHTS = RNG.normal(size=(50, 3)), RNG.exponential(size=50)

every_link = pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)


@every_link
def test_a_link_follows_its_formula_in_any_layout(link):
    for scores in (SCORES, np.asfortranarray(SCORES), SCORES.reshape(5, 10, 3)):
        assert_allclose(link.invert(scores), FORMULAS[link.name](scores), rtol=1e-12)


@every_link
def test_extreme_scores_give_finite_means_within_the_range(link):
    means = link.invert(SCORES * 1e6)
    assert np.isfinite(means).all()
    assert link.lowest <= means.min() <= means.max() <= link.highest


@every_link
def test_the_slope_is_that_of_a_small_step(link):
    step, means = 1e-7 * SCORES[::-1], link.invert(SCORES)
    assert_allclose(
        link.follow(step, means), link.invert(SCORES + step) - means, atol=1e-11
    )


@every_link
def test_a_constant_beside_offsets_keeps_the_mean_prediction(link):
    plain = np.array([0.3, -1.0, 0.5])
    constant = link.constant_beside(SCORES / 2, WEIGHTS, plain)
    means = np.average(link.invert(SCORES / 2 + constant), axis=0, weights=WEIGHTS)
    assert_allclose(means, link.invert(plain), rtol=1e-5)
