"""
Survival curves
===============

How long will a subscriber stay? Many have not left yet, so their times are only lower bounds.
`GBDTSurvival` learns from both kinds, and gives each subscriber a curve.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_ftrl import GBDTSurvival

SHAPE = 1.5


def typical_months(subscribers):
    return (
        np.where(subscribers["plan"] == "yearly", 40, 18) / 1.3 ** subscribers["complaints"]
    )


random, n_rows = np.random.default_rng(0), 6000
X = pd.DataFrame(
    {
        "plan": random.choice(["monthly", "yearly"], n_rows),
        "complaints": random.poisson(1, n_rows),
    }
)
leaves, watched = (
    typical_months(X) * random.weibull(SHAPE, n_rows),
    random.uniform(0, 48, n_rows),
)
y = pd.DataFrame({"has_left": leaves <= watched, "months": np.minimum(leaves, watched)})

model = GBDTSurvival().fit(X[:5000], y[:5000])
print(f"Concordance on other subscribers: {model.score(X[5000:], y[5000:]):.3f}")

# %%
# The dotted lines are the curves that made the data.
examples = pd.DataFrame({"plan": ["yearly", "monthly", "monthly"], "complaints": [0, 0, 3]})
months = np.linspace(0, 40, 200)
curves = model.predict_survival(examples, months)

figure, ax = plt.subplots(layout="constrained")
for row, typical in enumerate(typical_months(examples)):
    plan, complaints = examples.iloc[row]
    ax.plot(months, curves[row], f"C{row}", label=f"{plan}, {complaints} complaints")
    ax.plot(months, np.exp(-((months / typical) ** SHAPE)), f"C{row}:")
ax.set(xlabel="Months", ylabel="Chance of still subscribing")
ax.legend()
plt.show()
