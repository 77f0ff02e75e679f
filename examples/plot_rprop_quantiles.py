"""
A prediction interval from three small networks
===============================================

`RpropRegressor` standardises its data and has no learning rate, so raw years and prices
go straight in. With ``loss="quantile"`` it predicts any quantile, and two quantiles make
an interval that widens where the prices scatter.
"""

# %%
# Generated house prices, whose noise is skewed and grows with the year.
import matplotlib.pyplot as plt
import numpy as np

from sklearn_ftrl import RpropRegressor

rng = np.random.default_rng(0)
year = rng.uniform(1950, 2020, size=(4000, 1))
trend = 150_000 + 40 * (year[:, 0] - 1950) ** 2 + 30_000 * np.sin(year[:, 0] / 5)
price = trend + (300 * (year[:, 0] - 1930)) * rng.gumbel(size=len(year))
train, test = slice(0, 3000), slice(3000, None)

# %%
# One network for each quantile.
models = {
    quantile: RpropRegressor(loss="quantile", quantile=quantile, alpha=0.5)
    for quantile in (0.05, 0.5, 0.95)
}
for model in models.values():
    model.fit(year[train], price[train])

low, _, high = (model.predict(year[test]) for model in models.values())
coverage = np.mean((low <= price[test]) & (price[test] <= high))
print(f"The 90% interval holds {coverage:.1%} of the test prices.")

# %%
# The interval, and how each fit converged.
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
grid = np.linspace(1950, 2020, 300)
low, median, high = (model.predict(grid[:, None]) for model in models.values())
left.plot(year[test], price[test], ".", color="grey", markersize=2, label="test rows")
left.fill_between(grid, low, high, alpha=0.25, label="5% to 95%")
left.plot(grid, median, label="median")
left.set(xlabel="year", ylabel="price", title="Predicted quantiles")
left.legend()

for quantile, model in models.items():
    right.plot(model.loss_curve_, label=f"quantile {quantile}")
right.set(xlabel="iteration", ylabel="training objective", title="Convergence")
right.legend()
plt.show()
