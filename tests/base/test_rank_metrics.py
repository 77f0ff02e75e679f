"""The metrics of order agree with scikit-learn's, ties and weights included."""

import numpy as np
import pytest
from sklearn import metrics

from sklearn_ftrl._base.rank_metrics import RANK_METRICS


@pytest.mark.parametrize("name", RANK_METRICS)
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("decimals", [-3, 1, 9])
def test_a_metric_equals_scikit_learns(name, is_weighted, decimals):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=500)
    scores = (labels + rng.normal(size=500)).round(decimals)
    weights = rng.exponential(size=500) if is_weighted else None
    expected = getattr(metrics, f"{name}_score")(labels, scores, sample_weight=weights)
    assert RANK_METRICS[name](scores, labels, weights) == pytest.approx(expected)
