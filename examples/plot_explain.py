"""
Explaining boosted trees
========================

Four views of a model that was fitted on a frame with text columns and gaps. Each names
the frame's own columns, although the trees split on numbers derived from them.
"""

# %%
# Generated flats, whose rent depends mostly on area and district. ``door`` is noise.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_ftrl import GBDTRegressor, explain

rng, n_rows = np.random.default_rng(0), 3000
rates = {"Docks": 9, "Hill": 15, "Market": 13, "Mill": 8, "Old Town": 17, "Park": 12}
flats = pd.DataFrame(
    {
        "area": rng.gamma(9, 8, n_rows).round(),
        "district": rng.choice(list(rates), n_rows),
        "built": rng.integers(1900, 2025, n_rows).astype(float),
        "floor": rng.integers(0, 8, n_rows),
        "lift": rng.choice(["yes", "no"], n_rows),
        "door": rng.choice(["blue", "green", "red"], n_rows),
    }
)
rent = (
    flats["area"] * flats["district"].map(rates)
    + 0.04 * (flats["built"] - 1955) ** 2
    + flats["floor"] * np.where(flats["lift"] == "yes", 20, -25)
    + rng.normal(0, 80, n_rows)
)
flats.loc[rng.random(n_rows) < 0.1, "built"] = np.nan

model = GBDTRegressor(
    n_estimators=300, max_leaf_nodes=10, max_features_per_tree=1.0, early_stopping=True
)
model.fit(flats, rent)

# %%
# How the fit went, and which columns move the predictions most.
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
explain.TrainingCurveDisplay.from_estimator(model, ax=left)
left.set(yscale="log", title="Learning curves")
explain.ImportanceDisplay.from_estimator(model, flats, ax=right)
right.set(title="Importances")

# %%
# The Shapley values of one flat lead from the mean prediction to its own.
shap = model.shap_values(flats)
print("Largest gap:", abs(model.expected_value_ + shap.sum(1) - model.predict(flats)).max())
display = explain.PredictionDisplay.from_estimator(model, flats, row=3)
display.ax_.set(title="The rent of one flat")

# %%
# The first tree, as a picture and as text.
explain.TreeDisplay.from_estimator(model, tree=0)
print(explain.tree_text(model, tree=0, max_depth=2))
plt.show()
