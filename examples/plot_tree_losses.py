"""
Intervals, outliers and constraints with boosted trees
======================================================

Three fits to one skewed sample. Quantile losses give a prediction interval, Huber's loss
resists the outliers that drag the mean, and a monotonic constraint removes the wiggles
that we know to be noise.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_ftrl import GBDTRegressor

rng = np.random.default_rng(0)
x = rng.uniform(0, 10, 1500)
grid = np.linspace(0, 10, 400)


def trend(x):
    return x + np.sin(x)


y = trend(x) + rng.normal(0, 0.3 + 0.15 * x)
spoiled = y + 40 * (rng.random(len(y)) < 0.04)


def curve(target, **parameters):
    return GBDTRegressor(**parameters).fit(x[:, None], target).predict(grid[:, None])


figure, (interval, robust, rising) = plt.subplots(
    1, 3, figsize=(11, 3.6), sharey=True, layout="constrained"
)

low, high = (curve(y, loss="quantile", quantile=share) for share in (0.05, 0.95))
interval.fill_between(grid, low, high, alpha=0.3, label="5% to 95%")
interval.plot(grid, curve(y, loss="absolute_error"), label="median")
interval.set(title="Quantiles", ylabel="y", ylim=(-2, 15))

robust.plot(grid, curve(spoiled), label="squared error")
robust.plot(grid, curve(spoiled, loss="huber", huber_delta=1.0), label="Huber")
robust.set(title="4% of the targets raised by 40")

overfitted = {"n_estimators": 200, "min_node_weight": 1, "l2_regularization": 0}
rising.plot(grid, curve(y, **overfitted), label="free")
rising.plot(grid, curve(y, monotonic_cst=[1], **overfitted), label="rising")
rising.set(title="A monotonic constraint")

for axes in (interval, robust, rising):
    axes.scatter(x, y, s=3, color="0.75", zorder=0)
    axes.set(xlabel="x")
    axes.legend(loc="upper left")
plt.show()
