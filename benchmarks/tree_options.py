"""Loss, fit time and model size under each way of growing trees, on three real sets.

Run ``python -m benchmarks.tree_options``; it writes ``doc/measured/tree_options.md``.
"""

import sys
import time

from benchmarks import suite
from benchmarks.report import DOC
from benchmarks.tables import markdown
from sklearn_ftrl import GBDTClassifier

SETS = ("letter", "covertype", "higgs")
SHARED = {
    "n_estimators": 300,
    "learning_rate": 0.2,
    "max_depth": 6,
    "grow_policy": "depthwise",
    "multiclass_strategy": "tree_per_class",
    "l2_regularization": 1.0,
    "min_node_weight": 1.0,
    "max_features": 1.0,
    "max_features_per_tree": 1.0,
    "subsample": 1.0,
    "early_stopping": True,
    "n_iter_no_change": 10,
}
DIAGONAL = {"multiclass_strategy": "diagonal_hessian"}
BY_LAYER = {"boost_by": "layer", "learning_rate": 0.1}
OPTIONS = {
    "Depth-wise": {},
    "Leaf-wise, 64 leaves": {
        "grow_policy": "leafwise",
        "max_leaf_nodes": 64,
        "max_depth": None,
    },
    "Oblivious": {"grow_policy": "oblivious"},
    "By layer": BY_LAYER,
    "Pre-pruned, complexity 1": {"tree_complexity": 1.0},
    "Post-pruned, complexity 1": {"tree_complexity": 1.0, "pruning": "post"},
    "Diagonal Hessian": DIAGONAL,
    "Diagonal, oblivious": {**DIAGONAL, "grow_policy": "oblivious"},
    "Diagonal, by layer": {**DIAGONAL, **BY_LAYER},
    "Full Hessian": {"multiclass_strategy": "full_hessian"},
}
METHOD = """
Each cell is the test log loss, the fit time and the number of nodes in the model. Unless a row says
otherwise, trees are depth-wise, of depth 6 and one per class, with rate 0.2 (0.1 by layer), no
sampling, and early stopping on 15% of the rows within 300 rounds. `higgs` has two classes, so the
multiclass strategies do not apply. From `python -m benchmarks.tree_options`, on the
[benchmark machine](performance.md#machine).
"""


def measure(task: suite.Task, options: dict[str, object]) -> str:
    if "multiclass_strategy" in options and task.y.max() == 1:
        return ""
    start = time.perf_counter()
    model = GBDTClassifier(**{**SHARED, **options}).fit(task.X, task.y)
    seconds = time.perf_counter() - start
    return f"{task.loss(model):.3f}, {seconds:.2f} s, {len(model._model.forest.left) / 1000:.1f}k"


def main() -> None:
    if not suite.OPEN_SUITE.is_dir():
        sys.exit(f"Skipped: the real data sets are not in {suite.OPEN_SUITE}.")
    tasks = [suite.task(name) for name in SETS]
    rows = [
        [name, *(measure(task, options) for task in tasks)]
        for name, options in OPTIONS.items()
    ]
    text = markdown(["Growth", *(f"`{name}`" for name in SETS)], rows) + METHOD
    (DOC / "measured" / "tree_options.md").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
