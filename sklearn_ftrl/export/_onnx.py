"""One estimator as a whole ONNX model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_ftrl._base.names import column_names, open_frame
from sklearn_ftrl._blend.estimator import BlendRegressor
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._trees.regressor import GBDTRegressor
from sklearn_ftrl.export._exported import Exported
from sklearn_ftrl.export._float32 import check_inputs
from sklearn_ftrl.export._graph import ML_DOMAIN, OPSETS, Graph, Tensor, import_extra
from sklearn_ftrl.export._models import add_interval, add_model, describe_outputs
from sklearn_ftrl.export._onnx_inputs import choose_inputs, make_metadata
from sklearn_ftrl.export._onnx_table import MISSING_TEXT, GraphInputs

# The oldest file format that has these operator sets, so that older runtimes open the model.
IR_VERSION = 8


def to_onnx(
    model: Any,
    X_sample: Any = None,
    *,
    missing_text: str = MISSING_TEXT,
    coverage: float | None = None,
) -> Any:
    """Convert a fitted estimator or `LeafEncoder` to ONNX.

    Parameters
    ----------
    model : estimator
        Boosted trees, an FTRL model, an Rprop network, a blend or a `LeafEncoder`.
    X_sample : {array-like, sparse matrix, data frame} of shape (n_samples, n_features), optional
        A row or more in the form that will be served; no value of it is stored. A matrix
        of numbers gives one input, ``X``, and a frame gives one input per column. None stands for
        the form of the fit, in float64.
    missing_text : str, default="<NA>"
        What stands for a missing value in string inputs.
    coverage : float, default=None
        For trees or a blend, adds the outputs ``lower`` and ``upper`` of ``predict_interval``.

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
    exported = Exported.of(model)
    exported.refuse_nested_columns()
    if not isinstance(missing_text, str):
        raise TypeError(f"missing_text must be a string, got {missing_text!r}.")
    if coverage is not None and not isinstance(model, GBDTRegressor | BlendRegressor):
        raise TypeError(
            f"coverage needs a GBDTRegressor or a BlendRegressor, got {exported.name}."
        )
    exported = exported._replace(features=_named_as(exported.features, X_sample))
    tensors = choose_inputs(exported, X_sample)
    if X_sample is not None:
        check_inputs(exported, tensors, X_sample)
    graph = Graph(partial(_unused_name, {tensor.name for tensor in tensors}))
    inputs = GraphInputs(graph, tensors, missing_text)
    outputs = [o._replace(name=graph.make_name(o.name)) for o in describe_outputs(exported)]
    metadata, columns = make_metadata(exported, missing_text), exported.features.columns
    if exported.target and columns.has_offset and not columns.offset_columns:
        metadata["offset_input"] = name = graph.make_name("offset")
        tensors = [*tensors, Tensor(name, np.float64, exported.target.n_offsets)]
    add_model(inputs, exported, outputs, offset=metadata.get("offset_input"))
    if coverage is not None:
        outputs += add_interval(inputs, exported, outputs[0].name, coverage)
    onnx_model = _assemble(graph, exported.name, tensors, outputs)
    for key, value in metadata.items():
        onnx_model.metadata_props.add(key=key, value=value)
    return onnx_model


def _unused_name(taken: set[str], hint: str) -> str:
    return _unused_name(taken, f"{hint}_") if hint in taken else hint


def _named_as(features: Features, X: Any) -> Features:
    """Give a model from LightGBM the spaces that the sample has in its names."""
    names, encoder = column_names(open_frame(X)), features.encoder
    if not (names and features.peer_input and features.peer_input.underscores_spaces):
        return features
    if tuple(name.replace(" ", "_") for name in names) != features.columns.names:
        return features
    columns = replace(features.columns, names=names)
    encoder = encoder and replace(encoder, schema=replace(encoder.schema, names=names))
    return replace(features, columns=columns, encoder=encoder)


def _assemble(graph: Graph, title: str, inputs: list[Tensor], outputs: list[Tensor]) -> Any:
    helper = import_extra("onnx").helper

    def declare(tensor: Tensor) -> Any:
        shape = ["n_rows", tensor.width] if tensor.width else ["n_rows"]
        code = graph.type_code(tensor.dtype)
        return helper.make_tensor_value_info(tensor.name, code, shape)

    nodes, domains = graph.to_protos(), sorted({"", ML_DOMAIN, *graph.domains})
    return helper.make_model(
        helper.make_graph(nodes, title, [*map(declare, inputs)], [*map(declare, outputs)]),
        opset_imports=[helper.make_opsetid(domain, OPSETS[domain]) for domain in domains],
        ir_version=IR_VERSION,
        producer_name="sklearn_ftrl",
    )
