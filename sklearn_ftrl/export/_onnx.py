"""One estimator as a whole ONNX model."""

from typing import Any

import numpy as np

from sklearn_ftrl._trees.regressor import GBDTRegressor
from sklearn_ftrl.export._float32 import (
    check_inputs,
    columns_on_thresholds,
    warn_of_rounding,
)
from sklearn_ftrl.export._graph import ML_DOMAIN, OPSETS, Graph, Tensor, import_extra
from sklearn_ftrl.export._onnx_inputs import choose_inputs, make_metadata
from sklearn_ftrl.export._onnx_models import (
    add_interval,
    add_model,
    check_exportable,
    describe_outputs,
    encoder_of,
)
from sklearn_ftrl.export._onnx_table import MISSING_TEXT

# The oldest file format that has these operator sets, so that older runtimes open the model.
IR_VERSION = 8


def to_onnx(
    model: Any,
    X_sample: Any,
    *,
    missing_text: str = MISSING_TEXT,
    coverage: float | None = None,
) -> Any:
    """Convert a fitted estimator or `LeafEncoder` to ONNX.

    Parameters
    ----------
    model : estimator
        Boosted trees, an FTRL model, an Rprop network or a `LeafEncoder`.
    X_sample : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        A row or more in the form that will be served; no value of it is stored. A matrix
        of numbers gives one input, ``X``, and a frame gives one input per column.
    missing_text : str, default="<NA>"
        What stands for a missing value in string inputs.
    coverage : float, default=None
        For a `GBDTRegressor`, adds the outputs ``lower`` and ``upper`` of ``predict_interval``.

    Returns
    -------
    onnx_model : onnx.ModelProto
        Its outputs are ``label`` and ``probabilities`` for a classifier, ``prediction`` for
        any other estimator and ``leaves`` for a `LeafEncoder`. A model that was trained with an
        offset has a last input for it.

    See Also
    --------
    onnx_inputs : Turns rows into the model's inputs.
    register_converters : Lets skl2onnx convert whole pipelines.
    """
    check_exportable(model)
    if not isinstance(missing_text, str):
        raise TypeError(f"missing_text must be a string, got {missing_text!r}.")
    inputs = choose_inputs(model, encoder_of(model), X_sample)
    at_risk, thresholds = check_inputs(model, inputs)
    at_risk |= columns_on_thresholds(X_sample, thresholds)
    warn_of_rounding(at_risk, getattr(model, "feature_names_in_", None))
    taken = {tensor.name for tensor in inputs}

    def make_name(hint: str) -> str:
        return make_name(f"{hint}_") if hint in taken else hint

    outputs = [out._replace(name=make_name(out.name)) for out in describe_outputs(model)]
    graph = Graph(make_name)
    metadata, offsets = make_metadata(model, missing_text, thresholds), []
    if getattr(model, "_has_offset", False):
        offsets = [Tensor(make_name("offset"), np.float64, model._offset_width())]
        metadata["offset_input"] = offsets[0].name
    add_model(
        graph, model, inputs, outputs, missing_text, offset=metadata.get("offset_input")
    )
    if coverage is not None:
        if not isinstance(model, GBDTRegressor):
            raise TypeError(f"coverage needs a GBDTRegressor, got {type(model).__name__}.")
        ends = add_interval(graph, model, inputs, missing_text, outputs[0].name, coverage)
        for name, end in zip(map(make_name, ("lower", "upper")), ends, strict=True):
            graph.add("Identity", end, output=name)
            outputs.append(Tensor(name, np.float64, len(model._central_columns())))
    onnx_model = _assemble(graph, type(model).__name__, inputs + offsets, outputs)
    for key, value in metadata.items():
        onnx_model.metadata_props.add(key=key, value=value)
    return onnx_model


def _assemble(graph: Graph, title: str, inputs: list[Tensor], outputs: list[Tensor]) -> Any:
    helper = import_extra("onnx").helper

    def declare(tensor: Tensor) -> Any:
        shape = ["n_rows"] if tensor.width is None else ["n_rows", tensor.width]
        code = graph.type_code(tensor.dtype)
        return helper.make_tensor_value_info(tensor.name, code, shape)

    nodes = [
        helper.make_node(n.operator, n.inputs, [n.output], domain=n.domain, **n.attributes)
        for n in graph.nodes
    ]
    domains = {"", ML_DOMAIN, *(node.domain for node in graph.nodes)}
    return helper.make_model(
        helper.make_graph(nodes, title, [*map(declare, inputs)], [*map(declare, outputs)]),
        opset_imports=[
            helper.make_opsetid(domain, OPSETS[domain]) for domain in sorted(domains)
        ],
        ir_version=IR_VERSION,
        producer_name="sklearn_ftrl",
    )
