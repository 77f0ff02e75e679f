"""
Ways to grow trees
==================

Validation loss against the number of trees, on the handwritten digits that come with
scikit-learn. A tree with vector leaves serves all ten classes, and boosting layer by layer
takes several steps in each tree, so both need fewer trees.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from sklearn_ftrl import GBDTClassifier

X, y = load_digits(return_X_y=True)
X, X_val, y, y_val = train_test_split(X, y, stratify=y, random_state=0)

OPTIONS = {
    "a tree per class": {"multiclass_strategy": "tree_per_class"},
    "vector leaves": {"multiclass_strategy": "diagonal_hessian"},
    "vector leaves, oblivious": {
        "multiclass_strategy": "diagonal_hessian",
        "grow_policy": "oblivious",
    },
    "vector leaves, by layer": {
        "multiclass_strategy": "diagonal_hessian",
        "boost_by": "layer",
    },
    "full Hessian, by layer": {"multiclass_strategy": "full_hessian", "boost_by": "layer"},
}

figure, axes = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
for label, options in OPTIONS.items():
    model = GBDTClassifier(n_estimators=80, max_depth=4, early_stopping=False, **options)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    n_trees = [model.n_trees_per_iteration_ * done for done in range(1, model.n_iter_ + 1)]
    axes.plot(n_trees, -model.validation_score_[1:], label=label)
axes.set(xscale="log", xlabel="trees", ylabel="validation log loss", ylim=(0, None))
axes.legend()
plt.show()
