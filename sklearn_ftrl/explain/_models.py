"""Reading fitted estimators by their attributes, and refusing those that lack one."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree import Tree


def fitted_attribute(estimator: Any, name: str, wanted: str) -> Any:
    """Return an attribute; ``wanted`` says which estimators have it."""
    check_is_fitted(estimator)
    value = getattr(estimator, name, None)
    if value is None:
        kind = type(estimator).__name__
        raise TypeError(f"This needs {wanted}, got {kind}.{_advise_unwrapping(estimator)}")
    return value


def _advise_unwrapping(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        return " Pass its last step, and rows that the others transformed."
    for name in ("best_estimator_", "estimator_"):
        if hasattr(estimator, name):
            return f" Pass its {name}."
    return ""


def forest_of(estimator: Any) -> Forest:
    """Return the trees of a fitted estimator."""
    return fitted_attribute(estimator, "_forest", "a GBDTClassifier or a GBDTRegressor")


def tree_of(estimator: Any, index: int) -> Tree:
    """Return one tree of a fitted estimator."""
    forest = forest_of(estimator)
    return forest.tree(check_position("tree", index, forest.n_trees))


def shap_by_output(estimator: Any, X: Any) -> list[Any]:
    """Return a dense or sparse (n_rows, n_columns) matrix for each output."""
    values = fitted_attribute(estimator, "shap_values", "a tree or FTRL estimator")(X)
    if isinstance(values, list):
        return values
    return list(values.transpose(2, 0, 1)) if values.ndim == 3 else [values]


def check_position(name: str, value: Any, count: int) -> int:
    """Return ``value``, which must be an integer in ``range(count)``."""
    position = check_integer(name, value, at_least=0)
    if position >= count:
        raise ValueError(f"{name} must be from 0 to {count - 1}, got {position}.")
    return position
