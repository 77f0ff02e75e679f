"""The estimators as steps of the pipelines that skl2onnx converts."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.pipeline import Pipeline

from sklearn_ftrl._base.names import check_width
from sklearn_ftrl._estimator import Classifier
from sklearn_ftrl._features.hashing.field_hasher import FieldHasher
from sklearn_ftrl._storage.registry import MODELS
from sklearn_ftrl.export._exported import EXPORTABLE, Exported
from sklearn_ftrl.export._float32 import check_inputs
from sklearn_ftrl.export._graph import ML_DOMAIN, OPSETS, Graph, Tensor, import_extra
from sklearn_ftrl.export._models import add_model, describe_outputs
from sklearn_ftrl.export._onnx_table import MISSING_TEXT, GraphInputs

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
NO_INTERPOLATION = (
    "skl2onnx does not interpolate an isotonic calibration, so its probabilities would "
    "differ. Calibrate with method='sigmoid'."
)
EXTRA_COLUMN = (
    "In a stack of two classes on decision_function, skl2onnx gives classifiers of other "
    "packages a column too many. Fit with stack_method='predict_proba'."
)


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


def _inputs_of(operator: Any, exported: Exported) -> list[Tensor]:
    helper, inputs = import_extra("onnx").helper, []
    n_columns = exported.features.columns.count
    for variable in operator.inputs:
        name, shape = variable.onnx_name, variable.type.shape
        if len(shape) != 2:
            raise ValueError(
                f"The input {name!r} must have the shape [None, n_columns], got {shape}."
            )
        code = variable.type.to_onnx_type().tensor_type.elem_type
        dtype = helper.tensor_dtype_to_np_dtype(code)
        # An earlier step may leave its width open.
        width = shape[1] or max(1, n_columns // len(operator.inputs))
        inputs.append(Tensor(name, object if dtype.kind == "O" else dtype, width))
    check_width(n_columns, sum(tensor.width for tensor in inputs), exported.name)
    return inputs


def _outputs_of(operator: Any, exported: Exported) -> list[Tensor]:
    """As in skl2onnx's own converters, results are float32 unless the input is float64."""
    model, role = operator.raw_operator, role_of(operator)
    outputs = describe_outputs(exported)
    if role.one_column:
        outputs[1] = outputs[1]._replace(width=1)
    is_double = _inputs_of(operator, exported)[0].dtype == np.float64
    if is_double and isinstance(model, Classifier) and not role.in_ensemble:
        # ZipMap takes float32 only.
        options = operator.scope_inst.get_options(model, {"zipmap": True})
        is_double = options["zipmap"] is not True
    real = np.float64 if is_double else np.float32
    return [
        Tensor(variable.onnx_name, real if np.dtype(dtype).kind == "f" else dtype, width)
        for variable, (_, dtype, width) in zip(operator.outputs, outputs, strict=True)
    ]


def _declare_outputs(operator: Any) -> None:
    types = import_extra("skl2onnx.common.data_types")
    outputs = _outputs_of(operator, Exported.of(operator.raw_operator))
    n_rows = operator.inputs[0].get_first_dimension()
    for variable, output in zip(operator.outputs, outputs, strict=True):
        shape = [n_rows, output.width] if output.width else [n_rows]
        variable.type = getattr(types, _TENSOR_TYPES[output.dtype])(shape)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    exported = Exported.of(operator.raw_operator)
    exported.refuse_nested_columns()
    graph = Graph(scope.get_unique_variable_name)
    options = container.get_options(operator.raw_operator, {"missing_text": MISSING_TEXT})
    raw_scores = bool(options.get("raw_scores")) or role_of(operator).raw_scores
    inputs = GraphInputs(graph, _inputs_of(operator, exported), options["missing_text"])
    check_inputs(exported, inputs.tensors)
    add_model(inputs, exported, _outputs_of(operator, exported), raw_scores=raw_scores)
    container.node_domain_version_pair_sets |= {
        (domain, OPSETS[domain]) for domain in graph.inner_domains if domain
    }
    for node in graph.nodes:
        if container.target_opset_any_domain(node.domain) < OPSETS[node.domain]:
            raise ValueError(
                f"{exported.name} needs target_opset={{'': {OPSETS['']}, "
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


class EnsembleRole(NamedTuple):
    """How an ensemble uses a classifier's second output, which skl2onnx does not pass on."""

    in_ensemble: bool = True
    # skl2onnx's option of this name does not reach a model inside a pipeline or a search.
    raw_scores: bool = False
    # Only the second of two classes is wanted.
    one_column: bool = False
    # Why skl2onnx would convert the ensemble wrongly, if it would.
    fault: str = ""


def role_of(operator: Any) -> EnsembleRole:
    """Look for an operator's model in the ensembles being converted, outermost first."""
    scope = operator.scope_inst
    for other in scope.operators.values():
        for member, role in _members(other.raw_operator):
            if _final_model(member) is operator.raw_operator:
                if role.fault:
                    raise ValueError(role.fault)
                is_asked = scope.get_options(member).get("raw_scores")
                return role._replace(raw_scores=True) if is_asked else role
    return EnsembleRole(in_ensemble=False)


def _members(ensemble: Any) -> list[tuple[Any, EnsembleRole]]:
    if isinstance(ensemble, CalibratedClassifierCV):
        fault = NO_INTERPOLATION if ensemble.method == "isotonic" else ""
        role = EnsembleRole(raw_scores=True, fault=fault)
        return [(fold.estimator, role) for fold in ensemble.calibrated_classifiers_]
    members = getattr(ensemble, "estimators_", [])
    if not isinstance(ensemble, StackingClassifier):
        return [(member, EnsembleRole()) for member in members]
    are_raw = [method == "decision_function" for method in ensemble.stack_method_]
    # skl2onnx drops the first of two classes only if all the members give probabilities.
    one_column = len(ensemble.classes_) == 2 and any(are_raw)
    has_others = not all(isinstance(_final_model(m), EXPORTABLE) for m in members)
    fault = EXTRA_COLUMN if one_column and has_others else ""
    roles = [EnsembleRole(True, is_raw, one_column, fault) for is_raw in are_raw]
    return [*zip(members, roles, strict=True), (ensemble.final_estimator_, EnsembleRole())]


def _final_model(model: Any) -> Any:
    """Return the model whose output a pipeline, a search or a stack hands on."""
    if isinstance(model, Pipeline):
        return _final_model(model[-1])
    inner = getattr(model, "best_estimator_", getattr(model, "final_estimator_", None))
    return model if inner is None else _final_model(inner)
