"""
Trees on rows that never meet in memory
=======================================

``fit_batches`` reads a source several times and holds little of it at once. By default the
trees bin the rows into a cache on disk, and learn as ``fit`` would. With ``rows_per_layer``
there is no cache: each layer of each tree is grown from the next few batches.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_friedman1

from sklearn_ftrl import GBDTRegressor


def read_batches():
    """Stand in for a folder of files: the same twenty batches on every call."""
    for seed in range(20):
        yield make_friedman1(2000, noise=1.0, random_state=seed)


X_val, y_val = make_friedman1(5000, noise=1.0, random_state=100)
validation = {"X_val": X_val, "y_val": y_val}


def new_model():
    return GBDTRegressor(
        n_estimators=60,
        learning_rate=0.15,
        boost_by="layer",
        max_depth=4,
        early_stopping=False,
    )


# %%
# One fit in memory for comparison, one through the cache, and two on the stream.

X, y = map(np.concatenate, zip(*read_batches(), strict=True))
models = {
    "fit": new_model().fit(X, y, **validation),
    "fit_batches": new_model().fit_batches(read_batches, **validation),
}
for n_rows in (8000, 2000):
    models[f"rows_per_layer={n_rows}"] = new_model().fit_batches(
        read_batches, rows_per_layer=n_rows, **validation
    )

# %%
# The cached fit differs from the fit in memory only in that its cuts come from a sketch. The
# streams stay close, though each of their layers sees only a fifth or a twentieth of the rows.

_, axes = plt.subplots(layout="constrained")
for (name, model), style in zip(models.items(), ["-", "--", "-.", ":"], strict=True):
    # The score is minus half the mean squared error.
    errors = np.sqrt(-2 * model.validation_score_)
    axes.plot(errors, style, label=f"{name}: {errors[-1]:.3f}")
axes.set(xlabel="Round", ylabel="Validation RMSE", title="In memory, cached and streamed")
axes.legend()
plt.show()
