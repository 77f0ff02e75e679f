"""
A forecast with its band
========================

Hourly demand varies most at its peaks. `predict_interval` gives a band whose width follows the
hour, and a list of quantiles gives one that may also be lopsided.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_ftrl import GBDTRegressor

random = np.random.default_rng(0)
hours = pd.date_range("2025-01-06", periods=24 * 7 * 30, freq="h")
rush = sum(np.exp(-(((hours.hour - peak) / 2) ** 2)) for peak in (8, 17))
usual = 20 + np.where(hours.dayofweek < 5, 200, 60) * rush
X, demand = pd.DataFrame({"when": hours}), random.gamma(16, usual / 16)
past, future = slice(None, -24 * 28), slice(-24 * 28, None)

# %%
# The band is calibrated on the latest rows, as suits a forecast.
model = GBDTRegressor(validation_split="last").fit(X[past], demand[past])
low, high = model.predict_interval(X[future], coverage=0.8).T
quantiles = GBDTRegressor(loss="quantile", quantile=[0.1, 0.5, 0.9])
bands = {
    "predict_interval": (low, model.predict(X[future]), high),
    "Three quantiles": quantiles.fit(X[past], demand[past]).predict(X[future]).T,
}

figure, axes = plt.subplots(2, sharex=True, figsize=(10, 6), layout="constrained")
week, observed = slice(24 * 7), demand[future]
for ax, (name, (low, middle, high)) in zip(axes, bands.items(), strict=True):
    covered = np.mean((low <= observed) & (observed <= high))
    when = hours[future][week]
    ax.fill_between(when, low[week], high[week], alpha=0.3, label="80% band")
    ax.plot(when, middle[week], label="Forecast")
    ax.plot(when, observed[week], "k.", markersize=4, label="Observed")
    ax.set(title=f"{name}: covers {covered:.0%} of the next four weeks", ylabel="Demand")
axes[0].legend()
plt.show()
