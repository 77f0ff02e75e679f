"""
Prices with exposure
====================

A policy that ran for a month has fewer claims than one that ran for a year. With the logarithm of
that exposure as an offset, the model learns yearly rates. Young drivers here leave early, so a
model without it would price them too low.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_ftrl import GBDTRegressor, explain

AREA_FACTORS = {"city": 1.4, "town": 1.0, "country": 0.7}
COST_OF_A_CLAIM = 2000


def true_rates(drivers):
    by_age = 0.1 + 0.4 * np.exp(-(drivers["age"] - 18) / 8)
    return by_age * drivers["area"].map(AREA_FACTORS)


random, n_rows = np.random.default_rng(0), 60_000
X = pd.DataFrame(
    {"age": random.integers(18, 80, n_rows), "area": random.choice([*AREA_FACTORS], n_rows)}
)
years = np.minimum(1, random.exponential(X["age"] / 30) + 0.02)
claims = random.poisson(years * true_rates(X))

policies = X.assign(log_years=np.log(years))
model = GBDTRegressor(loss="poisson", offset_column="log_years").fit(policies, claims)
naive = GBDTRegressor(loss="poisson").fit(X, claims)
expected = model.predict(policies).sum()
print(f"{expected:,.0f} claims expected, and {claims.sum():,} observed")

# %%
# An offset of 0 is an exposure of one year.
drivers = pd.DataFrame({"age": range(18, 80), "area": "city"})
rates = {
    "True": true_rates(drivers),
    "With the offset": model.predict(drivers.assign(log_years=0.0)),
    "Without it": naive.predict(drivers),
}
figure, (prices, factors) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
for name, rate in rates.items():
    prices.plot(drivers["age"], COST_OF_A_CLAIM * rate, label=name)
prices.set(title="Price of a year in the city", xlabel="Age", ylabel="Expected cost")
prices.legend()
explain.PredictionDisplay.from_estimator(
    model, drivers.assign(log_years=0.0), row=4, scale="response", ax=factors
)
factors.set_title("One driver's yearly claims")
plt.show()
