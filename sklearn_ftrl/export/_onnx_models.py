"""What each estimator computes, as ONNX nodes."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from sklearn_ftrl._base.offsets import warn_of_missing_offset
from sklearn_ftrl._linear.base import FTRLModel
from sklearn_ftrl._linear.prediction import intercepts, weights_of
from sklearn_ftrl._linear.state import MAX_LOG_MEAN
from sklearn_ftrl._network.learner import RpropLearner
from sklearn_ftrl._network.model import Network
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.hashing.field_hasher import FieldHasher
from sklearn_ftrl._trees.base import BaseGBDT
from sklearn_ftrl._trees.leaf_encoder import LeafEncoder
from sklearn_ftrl._trees.regressor import GBDTRegressor
from sklearn_ftrl.export._graph import Graph, Tensor
from sklearn_ftrl.export._onnx_table import (
    encode_table,
    is_int64,
    read_numbers,
    score_table,
)
from sklearn_ftrl.export._onnx_trees import indicate_leaves, score_forest

EXPORTABLE = (BaseGBDT, FTRLModel, RpropLearner, LeafEncoder)
ACTIVATIONS = {
    "identity": "Identity",
    "relu": "Relu",
    "tanh": "Tanh",
    "logistic": "Sigmoid",
}


def check_exportable(model: Any) -> None:
    """Raise unless the model is fitted and has an ONNX form."""
    if isinstance(model, FieldHasher) or getattr(model, "_fields", None) is not None:
        raise TypeError(
            "FieldHasher cannot be exported, since ONNX lacks its hash function. Serve it "
            "with save and load or with to_scorer, or export a model of the hashed matrix."
        )
    if not isinstance(model, EXPORTABLE):
        raise TypeError(
            "to_onnx takes trees, FTRL, Rprop or a LeafEncoder, got "
            f"{type(model).__name__}. For a search, pass its best_estimator_. For a "
            "pipeline, call export.register_converters() and then skl2onnx.to_onnx."
        )
    check_is_fitted(model)


def trees_of(model: Any) -> BaseGBDT | None:
    """Return the boosted trees that the model is or holds, if any."""
    trees = model.estimator_ if isinstance(model, LeafEncoder) else model
    return trees if isinstance(trees, BaseGBDT) else None


def encoder_of(model: Any) -> TableEncoder | None:
    """Return the encoder of the model's tables, if it has one."""
    return getattr(trees_of(model) or model, "_encoder", None)


def describe_outputs(model: Any) -> list[Tensor]:
    """Return the name, dtype and width of each output."""
    if isinstance(model, LeafEncoder):
        n_leaves = np.count_nonzero(model.estimator_._forest.left == 0)
        return [Tensor("leaves", np.float32, int(n_leaves))]
    if model._is_multilabel:
        width = len(model.classes_)
        return [
            Tensor("label", np.int64, width),
            Tensor("probabilities", np.float64, width),
        ]
    if is_classifier(model):
        labels = _labels(model.classes_)
        return [
            Tensor("label", object if labels.dtype == object else np.int64, None),
            Tensor("probabilities", np.float64, len(labels)),
        ]
    is_trees = isinstance(model, BaseGBDT)
    width = len(model._forest.bias) if is_trees else getattr(model, "n_outputs_", 1)
    return [Tensor("prediction", np.float64, width)]


def add_model(
    graph: Graph,
    model: Any,
    inputs: list[Tensor],
    outputs: list[Tensor],
    missing_text: str,
    *,
    raw_scores: bool = False,
    offset: str | None = None,
) -> None:
    """Add the nodes from the inputs, which hold the columns in order, to the outputs."""

    def score() -> str:
        scores = _score(graph, model, inputs, missing_text)
        if offset is None and model._has_offset:
            warn_of_missing_offset()
        return scores if offset is None else graph.add("Sum", scores, offset)

    if isinstance(model, LeafEncoder):
        features = _read_features(graph, model, inputs, missing_text)
        results = [indicate_leaves(graph, model.estimator_._forest, features)]
    elif model._is_multilabel:
        scores = score()
        # onnxruntime's Sigmoid is only approximate.
        chances = graph.add(
            "Reciprocal", graph.add("Sum", graph.add("Exp", graph.add("Neg", scores)), 1.0)
        )
        results = [graph.add("Greater", scores, 0.0), scores if raw_scores else chances]
    elif is_classifier(model):
        results = _classify(graph, model.classes_, score(), raw_scores)
        if outputs[1].width == 1:
            results[1] = graph.add("Gather", results[1], [1], axis=1)
    else:
        results = [_invert_link(graph, model, score())]
    for result, output in zip(results, outputs, strict=True):
        if output.dtype is object:
            graph.add("Identity", result, output=output.name)
        else:
            graph.cast(result, output.dtype, output.name)


def add_interval(
    graph: Graph,
    model: GBDTRegressor,
    inputs: list[Tensor],
    missing_text: str,
    prediction: str,
    coverage: float,
) -> list[str]:
    """Return the lower and the upper ends that `predict_interval` gives."""
    intervals = model._require_intervals()
    centres = graph.add("Gather", prediction, model._central_columns(), axis=1)
    if intervals.encoder is None:
        features = read_numbers(graph, inputs)
    else:
        features = encode_table(graph, intervals.encoder, inputs, missing_text)
    scales = graph.add(
        "Exp", score_forest(graph, intervals.forest, graph.join([features, centres]))
    )
    factors = intervals.factors_for(coverage)
    lower, upper = (
        graph.add("Sum", centres, graph.add("Mul", scales, sign * factors))
        for sign in (-1, 1)
    )
    return [graph.add("Max", lower, 0.0) if model._has_log_link else lower, upper]


def _read_features(
    graph: Graph, model: Any, inputs: list[Tensor], missing_text: str
) -> str:
    if (encoder := encoder_of(model)) is not None:
        return encode_table(graph, encoder, inputs, missing_text)
    numbers, means = read_numbers(graph, inputs), getattr(model, "_column_means", None)
    return (
        numbers
        if means is None
        else graph.add("Where", graph.add("IsNaN", numbers), means, numbers)
    )


def _score(graph: Graph, model: Any, inputs: list[Tensor], missing_text: str) -> str:
    if isinstance(model, FTRLModel) and model._encoder is not None:
        weights = weights_of(model._state, model._setting, None)
        scores = score_table(graph, model._encoder, inputs, missing_text, weights)
        return graph.add("Sum", scores, intercepts(model._state, model._setting))
    features = _read_features(graph, model, inputs, missing_text)
    if isinstance(model, BaseGBDT):
        return score_forest(graph, model._forest, features)
    if isinstance(model, RpropLearner):
        return _run_network(graph, model._network, features)
    # Only the columns that have a weight, which after l1 are few.
    weights = sp.csr_matrix(model.coef_)
    used = np.unique(weights.indices)
    features = _take_columns(graph, features, used)
    return _affine(graph, features, weights[:, used].toarray().T, model.intercept_)


def _run_network(graph: Graph, network: Network, features: str) -> str:
    # Centre first: merging the centres into the biases loses digits on columns such as dates.
    scaling, targets = network.input_scaling, network.target_scaling
    values = _take_columns(graph, features, scaling.columns)
    if len(scaling.columns):
        values = graph.add(
            "Div", graph.add("Sum", values, -scaling.centres), scaling.scales
        )
    for index, layer in enumerate(network.architecture.layers(network.parameters)):
        if index:
            values = graph.add(ACTIVATIONS[network.architecture.activation], values)
        values = _affine(graph, values, *layer)
    return graph.rescale(values, targets.scales, targets.centres)


def _take_columns(graph: Graph, matrix: str, columns: np.ndarray) -> str:
    """Select columns. With none, keep the matrix: `_affine` needs its number of rows."""
    return graph.add("Gather", matrix, columns, axis=1) if len(columns) else matrix


def _affine(graph: Graph, values: str, weights: np.ndarray, biases: np.ndarray) -> str:
    if not len(weights):
        return graph.repeat(biases, values)
    return graph.add("Sum", graph.add("MatMul", values, weights), biases)


def _invert_link(graph: Graph, model: Any, scores: str) -> str:
    if quantiles := getattr(model, "_quantiles", ()):
        return graph.add(
            "Gather",
            graph.sort(scores, len(quantiles)),
            np.argsort(np.argsort(quantiles)),
            axis=1,
        )
    if isinstance(model, FTRLModel) and model._state.loss == "poisson":
        return graph.add("Exp", graph.add("Min", scores, MAX_LOG_MEAN))
    return graph.add("Exp", scores) if getattr(model, "_has_log_link", False) else scores


def _classify(
    graph: Graph, classes: np.ndarray, scores: str, raw_scores: bool
) -> list[str]:
    if len(classes) == 2:
        # skl2onnx expects the raw scores of two classes as (-score, score).
        first = (
            graph.add("Neg", scores) if raw_scores else graph.repeat(np.zeros(1), scores)
        )
        scores = graph.join([first, scores])
    best = graph.add("ArgMax", scores, axis=1, keepdims=0)
    labels = graph.add("Gather", _labels(classes), best)
    return [labels, scores if raw_scores else graph.add("Softmax", scores, axis=1)]


def _labels(classes: np.ndarray) -> np.ndarray:
    """Return labels as int64 if they are whole numbers or booleans, and otherwise as text."""
    labels = classes.tolist()
    if all(isinstance(x, int | float) and x == int(x) and is_int64(int(x)) for x in labels):
        return np.array(labels, np.int64)
    return np.array([x if isinstance(x, bytes) else str(x) for x in labels], object)
