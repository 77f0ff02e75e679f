"""Test loss of trees followed by FTRL, against the share of rows that the trees see.

Run it as `python -m benchmarks.leaf_encoder`. It prints a Markdown table.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline

from benchmarks import suite
from sklearn_ftrl import FTRLClassifier, GBDTClassifier, LeafEncoder

FRACTIONS = (0.25, 0.5, 0.75, 1.0)
TREES = GBDTClassifier(
    n_estimators=50,
    learning_rate=0.1,
    grow_policy="leafwise",
    max_leaf_nodes=15,
    l2_regularization=1.0,
    min_node_weight=1.0,
    max_features=1.0,
    max_features_per_tree=1.0,
    n_jobs=1,
)
LINEAR_MODELS = {
    "defaults": FTRLClassifier(),
    "l2 = 100": FTRLClassifier(l2_regularization=100.0),
}


def losses(task: suite.Task) -> np.ndarray:
    """Return the test loss for each linear model and fraction, over the trees' own."""
    table = np.empty((len(LINEAR_MODELS), len(FRACTIONS)))
    for column, fraction in enumerate(FRACTIONS):
        encoder = LeafEncoder(TREES, train_fraction=fraction)
        leaves = encoder.fit_transform(task.X, task.y)
        for row, linear in enumerate(LINEAR_MODELS.values()):
            table[row, column] = task.loss(
                make_pipeline(encoder, linear.fit(leaves, task.y))
            )
    return table / task.loss(encoder.estimator_)


def print_row(title: str, table: np.ndarray) -> None:
    cells = [" / ".join(f"{ratio:.3f}" for ratio in column) for column in table.T]
    print("|", " | ".join([title, *cells]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", type=Path, default=suite.OPEN_SUITE)
    folder = parser.parse_args().suite
    print("Loss over that of the trees alone. FTRL:", " / ".join(LINEAR_MODELS), end="\n\n")
    print("| Set |", " | ".join(map(str, FRACTIONS)), "|")
    print("|---" * (1 + len(FRACTIONS)) + "|")
    tables = []
    for task in suite.tasks(("clicks", "table"), folder):
        if not task.is_regression and task.y.max() == 1:
            tables.append(losses(task))
            print_row(f"`{task.name}`", tables[-1])
    print_row("Geometric mean", np.exp(np.log(tables).mean(axis=0)))


if __name__ == "__main__":
    main()
