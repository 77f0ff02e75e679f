"""
Learn from a stream of clicks
=============================

A log of raw string fields arrives in batches. `FieldHasher` turns each batch into a sparse
matrix, and `FTRLClassifierCV` trains one model for each l1 penalty in the same pass. Every
row is scored before it is learned, so the stream is its own test set.
"""

# %%
# A generated log
# ---------------
# Each value of a field shifts the odds of a click. A few values are common and most are
# rare, as in real logs.
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.calibration import CalibrationDisplay

from sklearn_ftrl import FieldHasher, FTRLClassifierCV, load, save

N_VALUES = {"device": 5, "country": 60, "site": 3_000, "ad": 20_000, "user": 200_000}
random = np.random.default_rng(0)
effects = {field: random.normal(0, 0.5, count) for field, count in N_VALUES.items()}


def draw_batch(n_rows=10_000):
    log_odds, fields = np.full(n_rows, -2.0), {}
    for field, count in N_VALUES.items():
        values = (count ** random.random(n_rows)).astype(int)
        log_odds += effects[field][values]
        fields[field] = [f"{field}-{value}" for value in values]
    return pd.DataFrame(fields), random.random(n_rows) < expit(log_odds)


batches = [draw_batch() for _ in range(30)]

# %%
# Train on the stream
# -------------------
PENALTIES = [0.25, 0.5, 1, 2, 4, 8, 16, 32]
hasher = FieldHasher(n_features=2**18).fit(batches[0][0])


def new_model():
    return FTRLClassifierCV(
        learning_rate=0.1, l1_regularization=PENALTIES, l2_regularization=1.0
    )


def learn(model, batch):
    fields, clicked = batch
    model.partial_fit(hasher.transform(fields), clicked, classes=[False, True])


model, losses = new_model(), []
for batch in batches:
    learn(model, batch)
    losses.append(-model.candidate_scores_)
losses = np.array(losses)
print(f"Best: {model.best_params_}, progressive loss {model.progressive_loss_:.4f}")

# %%
# Loss, calibration and sparsity
# ------------------------------
# A moderate penalty drops most of the weights and costs almost no accuracy.
figure, (progress, calibration, sparsity) = plt.subplots(
    1, 3, figsize=(13, 4), layout="constrained"
)

rows_seen = np.cumsum([len(clicked) for _, clicked in batches])
for index in (0, 4, 7):
    progress.plot(rows_seen / 1000, losses[:, index], label=f"l1 = {PENALTIES[index]}")
progress.set(title="Progressive loss", xlabel="Rows seen (thousands)", ylabel="Log loss")
progress.legend()

fields, clicked = draw_batch(50_000)
CalibrationDisplay.from_estimator(
    model, hasher.transform(fields), clicked, n_bins=12, strategy="quantile", ax=calibration
)
calibration.set(
    title="Calibration on new rows",
    xlabel="Predicted click rate",
    ylabel="Observed click rate",
    xlim=(0, 0.6),
    ylim=(0, 0.6),
)

sizes = [np.count_nonzero(model.get_candidate(i).coef_) for i in range(len(PENALTIES))]
sparsity.semilogx(sizes, losses[-1], marker="o")
for l1, size, loss in zip(PENALTIES, sizes, losses[-1], strict=True):
    sparsity.annotate(l1, (size, loss), xytext=(4, 6), textcoords="offset points")
sparsity.margins(0.12)
sparsity.set(
    title="Size and loss for each l1", xlabel="Non-zero weights", ylabel="Progressive loss"
)
plt.show()

# %%
# Stop, reload and go on
# ----------------------
# The result equals the unbroken run to the last bit.
first_half = new_model()
for batch in batches[:15]:
    learn(first_half, batch)

with TemporaryDirectory() as folder:
    path = Path(folder, "clicks.model")
    save(first_half.sparsify(), path)
    resumed = load(path)
    save(model.to_predictor(), path)
    predictor_size = path.stat().st_size

for batch in batches[15:]:
    learn(resumed, batch)
print("Same model as the unbroken run:", np.array_equal(resumed.coef_, model.coef_))
print(f"Predict-only model: {predictor_size / 1e3:.0f} kB")
