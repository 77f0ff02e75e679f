"""Opening an estimator into its fitted values, and refusing one of another kind."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._blend.estimator import BaseBlend
from sklearn_ftrl._training import Fitted


def open_model(estimator: Any, kind: Any, wanted: str) -> Fitted:
    """Return the values of an instance of ``kind``; ``wanted`` says what that is."""
    check_is_fitted(estimator)
    if isinstance(estimator, kind):
        return estimator._settled()
    inner = [name for name in ("best_estimator_", "estimator_") if hasattr(estimator, name)]
    advice = f" Pass its {inner[0]}." if inner else ""
    if isinstance(estimator, Pipeline):
        advice = " Pass its last step, and rows that the others transformed."
    if isinstance(estimator, BaseBlend):
        advice = (
            " A blend has no exact Shapley values or single forest. Fit trees to explain."
        )
    raise TypeError(f"This needs {wanted}, got {type(estimator).__name__}.{advice}")


def check_position(name: str, value: Any, count: int) -> int:
    """Return ``value``, which must be an integer in ``range(count)``."""
    position = check_integer(name, value, at_least=0)
    if position >= count:
        raise ValueError(f"{name} must be from 0 to {count - 1}, got {position}.")
    return position
