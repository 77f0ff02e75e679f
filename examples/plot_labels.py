"""
Several labels at once
======================

A document may have any number of tags. Given a column of 0 and 1 for each, one forest predicts
them all.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import PrecisionRecallDisplay
from sklearn.model_selection import train_test_split

from sklearn_ftrl import GBDTClassifier

word_counts, tags = make_multilabel_classification(3000, 40, n_classes=5, random_state=0)
X, X_test, Y, Y_test = train_test_split(word_counts, tags, random_state=0)
chances = GBDTClassifier().fit(X, Y).predict_proba(X_test)

figure, ax = plt.subplots(layout="constrained")
for tag, share in enumerate(Y.mean(axis=0)):
    PrecisionRecallDisplay.from_predictions(
        Y_test[:, tag], chances[:, tag], name=f"Tag {tag}, on {share:.0%} of rows", ax=ax
    )
ax.set(xlabel="Recall", ylabel="Precision")
plt.show()
