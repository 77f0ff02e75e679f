"""
The life of a click model
=========================

Train on the history, learn each new day from a checkpoint, watch the daily loss, and answer
requests in another process. The model holds its hasher, so it is one object and one file.
"""

# %%
# A generated log
# ---------------
# On day 20 a campaign ends, and the advertisements' appeal changes.
import json
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_ftrl import FieldHasher, FTRLClassifier, load, save

N_VALUES = {"device": 4, "site": 2000, "ad": 300}
effects = {
    field: np.random.default_rng(count).normal(0, 0.7, count)
    for field, count in N_VALUES.items()
}


def read_day(day, n_rows=10_000):
    random = np.random.default_rng(day)
    ids = {f: (count ** random.random(n_rows)).astype(int) for f, count in N_VALUES.items()}
    appeal = effects | ({"ad": effects["ad"][::-1]} if day >= 20 else {})
    log_odds = sum(appeal[field][ids[field]] for field in ids) - 2
    return pd.DataFrame(ids), random.random(n_rows) < expit(log_odds)


# %%
# Train from batches, and checkpoint
# ----------------------------------
folder = TemporaryDirectory()
checkpoint = Path(folder.name, "clicks.model")

hasher = FieldHasher(crosses=[("device", "ad")], ids_as_text=True)
model = FTRLClassifier(hasher=hasher, shuffle=False, max_iter=1)
model.fit_batches(lambda: map(read_day, range(10)))
save(model, checkpoint)

# %%
# The daily job
# -------------
# The day's own loss shows the change at once. The lifetime mean hardly moves.
days, losses = range(10, 30), []
for day in days:
    model = load(checkpoint).partial_fit(*read_day(day))
    save(model, checkpoint)
    losses.append((model.last_batch_loss_, model.progressive_loss_))
print(f"{model.n_samples_seen_:,} rows in {checkpoint.stat().st_size / 1000:.0f} kB")

figure, (daily, fields) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
daily.plot(days, losses, marker="o", label=["last_batch_loss_", "progressive_loss_"])
daily.set(xlabel="Day", ylabel="Log loss", xticks=days[::2])
daily.legend()
importances = model.field_importances(read_day(30)[0])
fields.barh(list(importances)[::-1], list(importances.values())[::-1])
fields.set(xlabel="Mean change of the log odds")
plt.show()

# %%
# Answer a request in another process
# -----------------------------------
# The request has its ids as strings and the log had numbers. The hasher takes both for one id.
SERVER = """
import json, pathlib, pickle, sys
scorer = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
request = json.load(sys.stdin)
print(scorer(request["candidates"], shared=request["context"]).tolist())
"""
scorer_path = Path(folder.name, "scorer.pickle")
scorer_path.write_bytes(pickle.dumps(model.to_scorer()))

context, candidates = {"device": "1", "site": "7"}, [{"ad": "1"}, {"ad": "2"}, {"ad": "3"}]
answer = subprocess.check_output(
    [sys.executable, "-c", SERVER, scorer_path],
    input=json.dumps({"context": context, "candidates": candidates}),
    text=True,
)
print("The server:", np.round(json.loads(answer), 4))
same_rows = pd.DataFrame({"device": 1, "site": 7, "ad": [1, 2, 3]})
print("The model: ", model.predict_proba(same_rows)[:, 1].round(4))
folder.cleanup()
