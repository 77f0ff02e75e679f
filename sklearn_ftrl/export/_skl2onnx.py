"""The estimators as steps of the pipelines that skl2onnx converts."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.pipeline import Pipeline

from sklearn_ftrl._base.classifier import Classifier
from sklearn_ftrl._storage.registry import MODELS
from sklearn_ftrl._tables.hashing.field_hasher import FieldHasher
from sklearn_ftrl._tables.schema import check_width
from sklearn_ftrl.export._float32 import check_inputs, warn_of_rounding
from sklearn_ftrl.export._graph import ML_DOMAIN, OPSETS, Graph, Tensor, import_extra
from sklearn_ftrl.export._onnx_models import (
    EXPORTABLE,
    add_model,
    check_exportable,
    describe_outputs,
)
from sklearn_ftrl.export._onnx_table import MISSING_TEXT

# Each option's allowed values. skl2onnx reads "nocl" of every classifier, so it is listed.
_CLASSIFIER_OPTIONS = {
    "nocl": [False],
    "output_class_labels": [False, True],
    "raw_scores": [False, True],
    "zipmap": [True, False, "columns"],
}
_TENSOR_TYPES = {
    np.float32: "FloatTensorType",
    np.float64: "DoubleTensorType",
    np.int64: "Int64TensorType",
    object: "StringTensorType",
}


def register_converters() -> None:
    """Teach skl2onnx this package's estimators, so that it converts pipelines of them.

    They take skl2onnx's option ``missing_text``, as in `to_onnx`, and the classifiers take
    ``zipmap``, ``raw_scores`` and ``output_class_labels`` too.
    """
    skl2onnx = import_extra("skl2onnx")
    for cls in MODELS.values():
        # FieldHasher is registered only to be refused with a reason.
        if not issubclass(cls, (*EXPORTABLE, FieldHasher)):
            continue
        extra = _CLASSIFIER_OPTIONS if issubclass(cls, Classifier) else {}
        options = {"missing_text": None, **extra}
        skl2onnx.update_registered_converter(
            cls, f"SklearnFtrl{cls.__name__}", _declare_outputs, _convert, options=options
        )


def _inputs_of(operator: Any) -> list[Tensor]:
    helper, inputs = import_extra("onnx").helper, []
    for variable in operator.inputs:
        code = variable.type.to_onnx_type().tensor_type.elem_type
        shape = variable.type.shape
        if len(shape) != 2:
            raise ValueError(
                f"The input {variable.onnx_name!r} must have the shape [None, n_columns], "
                f"got {shape}."
            )
        dtype = helper.tensor_dtype_to_np_dtype(code)
        # An earlier step may leave its width open.
        width = shape[1] or (operator.raw_operator.n_features_in_ // len(operator.inputs))
        inputs.append(
            Tensor(variable.onnx_name, object if dtype.kind == "O" else dtype, width)
        )
    return inputs


def _outputs_of(operator: Any) -> list[Tensor]:
    """As in skl2onnx's own converters, results are float32 unless the input is float64."""
    model = operator.raw_operator
    outputs, role = describe_outputs(model), role_of(operator)
    if role.one_column:
        outputs[1] = outputs[1]._replace(width=1)
    is_double = _inputs_of(operator)[0].dtype == np.float64
    if is_double and isinstance(model, Classifier) and not role.in_ensemble:
        # ZipMap takes float32 only.
        options = operator.scope_inst.get_options(model, {"zipmap": True})
        is_double = options["zipmap"] is not True
    real = np.float64 if is_double else np.float32
    return [
        Tensor(
            variable.onnx_name,
            real if out.dtype in (np.float32, np.float64) else out.dtype,
            out.width,
        )
        for variable, out in zip(operator.outputs, outputs, strict=True)
    ]


def _declare_outputs(operator: Any) -> None:
    model, types = operator.raw_operator, import_extra("skl2onnx.common.data_types")
    check_exportable(model)
    n_columns = sum(tensor.width or 1 for tensor in _inputs_of(operator))
    check_width(model.n_features_in_, n_columns, type(model).__name__)
    n_rows = operator.inputs[0].get_first_dimension()
    for variable, output in zip(operator.outputs, _outputs_of(operator), strict=True):
        shape = [n_rows] if output.width is None else [n_rows, output.width]
        variable.type = getattr(types, _TENSOR_TYPES[output.dtype])(shape)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, graph = operator.raw_operator, Graph(scope.get_unique_variable_name)
    options = container.get_options(model, {"missing_text": MISSING_TEXT})
    raw_scores = bool(options.get("raw_scores")) or role_of(operator).raw_scores
    inputs, outputs = _inputs_of(operator), _outputs_of(operator)
    at_risk, _ = check_inputs(model, inputs)
    warn_of_rounding(at_risk, getattr(model, "feature_names_in_", None))
    add_model(graph, model, inputs, outputs, options["missing_text"], raw_scores=raw_scores)
    for node in graph.nodes:
        if container.target_opset_any_domain(node.domain) < OPSETS[node.domain]:
            raise ValueError(
                f"{type(model).__name__} needs target_opset={{'': {OPSETS['']}, "
                f"{ML_DOMAIN!r}: {OPSETS[ML_DOMAIN]}}} or later."
            )
        container.add_node(
            node.operator,
            node.inputs,
            [node.output],
            op_domain=node.domain,
            # Left to itself, skl2onnx would pick a later version than it can write.
            op_version=OPSETS[node.domain] if node.domain else None,
            name=scope.get_unique_operator_name(node.operator),
            **node.attributes,
        )


class Role(NamedTuple):
    """How an ensemble uses a classifier's second output, which skl2onnx does not pass on."""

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
