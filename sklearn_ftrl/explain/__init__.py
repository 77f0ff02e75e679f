"""Pictures and descriptions of fitted models, in the names of the user's columns.

The displays need matplotlib, from the extra ``plot``. Shapley values themselves come from
the estimators' ``shap_values``.
"""

from sklearn_ftrl._report.report import Report
from sklearn_ftrl.explain._curves import TrainingCurveDisplay
from sklearn_ftrl.explain._explanation import explanation
from sklearn_ftrl.explain._importances import ImportanceDisplay
from sklearn_ftrl.explain._prediction import PredictionDisplay
from sklearn_ftrl.explain._reasons import reasons
from sklearn_ftrl.explain._report import report
from sklearn_ftrl.explain._tree_display import TreeDisplay
from sklearn_ftrl.explain._tree_views import tree_table, tree_text

__all__ = [
    "ImportanceDisplay",
    "PredictionDisplay",
    "Report",
    "TrainingCurveDisplay",
    "TreeDisplay",
    "explanation",
    "reasons",
    "report",
    "tree_table",
    "tree_text",
]
