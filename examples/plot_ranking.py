"""
Rank search results
===================

Each query has twenty results, graded from 0 to 3. A good match matters always, and freshness only
in searches for news. `GBDTRanker` learns that, and beats sorting by the match alone.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_ftrl import GBDTRanker

N_RESULTS = 20
random = np.random.default_rng(0)


def draw_searches(n_queries):
    queries = np.repeat(np.arange(n_queries), N_RESULTS)
    X = pd.DataFrame(
        {
            "topic": random.choice(["news", "recipes", "travel"], n_queries)[queries],
            "match": random.normal(size=len(queries)),
            "days_old": random.exponential(30, len(queries)),
        }
    )
    freshness = np.where(X["topic"] == "news", 2.5 - np.log1p(X["days_old"]), 0)
    worth = X["match"] + 1.5 * freshness + random.normal(0, 0.5, len(queries))
    return X, np.digitize(worth, [0.5, 1.3, 2]), queries


X, grades, queries = draw_searches(600)
ranker = GBDTRanker().fit(X, grades, groups=queries)
X, grades, queries = draw_searches(600)
print(f"NDCG@10 on new queries: {ranker.score(X, grades, groups=queries):.3f}")

# %%
# The mean grade at each position of the page.
orders = {"Best possible": grades, "GBDTRanker": ranker.predict(X), "By match": X["match"]}
figure, ax = plt.subplots(layout="constrained")
for name, scores in orders.items():
    pages = grades[np.lexsort([-scores, queries])].reshape(-1, N_RESULTS)
    ax.plot(range(1, 11), pages.mean(axis=0)[:10], marker="o", label=name)
ax.set(xlabel="Position", ylabel="Mean grade", xticks=range(1, 11))
ax.legend()
plt.show()
