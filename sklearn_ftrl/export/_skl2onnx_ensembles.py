"""What an enclosing ensemble needs from a classifier, where skl2onnx does not pass it on."""

import warnings
from typing import Any, NamedTuple

from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.pipeline import Pipeline

from sklearn_ftrl.export._onnx_models import EXPORTABLE


class Role(NamedTuple):
    """How a classifier's second output is used."""

    in_ensemble: bool = True
    # skl2onnx's option of this name does not reach a model inside a pipeline or a search.
    raw_scores: bool = False
    # Only the second of two classes is wanted.
    one_column: bool = False


def role_of(operator: Any) -> Role:
    """Look for an operator's model in the ensembles being converted, outermost first."""
    scope = operator.scope_inst
    for other in scope.operators.values():
        for member, role in _members(other.raw_operator):
            if _final_model(member) is operator.raw_operator:
                is_asked = scope.get_options(member).get("raw_scores")
                return role._replace(raw_scores=True) if is_asked else role
    return Role(in_ensemble=False)


def _members(ensemble: Any) -> list[tuple[Any, Role]]:
    if isinstance(ensemble, CalibratedClassifierCV):
        folds = ensemble.calibrated_classifiers_
        return [(fold.estimator, Role(raw_scores=True)) for fold in folds]
    members = getattr(ensemble, "estimators_", [])
    if not isinstance(ensemble, StackingClassifier):
        return [(member, Role()) for member in members]
    are_raw = [method == "decision_function" for method in ensemble.stack_method_]
    # skl2onnx drops the first of two classes only if all the members give probabilities.
    one_column = len(ensemble.classes_) == 2 and any(are_raw)
    if one_column and not all(isinstance(_final_model(m), EXPORTABLE) for m in members):
        warnings.warn(
            "In a stack of two classes on decision_function, skl2onnx gives most classifiers "
            "of other packages a column too many. Fit with stack_method='predict_proba'.",
            stacklevel=2,
        )
    roles = [Role(raw_scores=is_raw, one_column=one_column) for is_raw in are_raw]
    return [*zip(members, roles, strict=True), (ensemble.final_estimator_, Role())]


def _final_model(model: Any) -> Any:
    """Return the model whose output a pipeline, a search or a stack hands on."""
    if isinstance(model, Pipeline):
        return _final_model(model[-1])
    inner = getattr(model, "best_estimator_", getattr(model, "final_estimator_", None))
    return model if inner is None else _final_model(inner)
