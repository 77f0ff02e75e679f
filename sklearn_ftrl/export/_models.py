"""What each estimator computes, as the operations of a graph. ONNX, SQL and C all come from it."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.offsets import missing_offset
from sklearn_ftrl._blend.model import BlendModel
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.matrix import MatrixFeatures
from sklearn_ftrl._linear.by_column import in_column_units
from sklearn_ftrl._network.architecture import N_MIXES, N_WAVES
from sklearn_ftrl._network.model import Network, NetworkModel
from sklearn_ftrl._network.scaling import CLIPPING_LIMIT, MAX_UNCLIPPED
from sklearn_ftrl._targets.classes import Classes, Labels
from sklearn_ftrl._targets.links import SOFTMAX
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._trees.intervals import require_intervals
from sklearn_ftrl._trees.model import TreeModel
from sklearn_ftrl._trees.widening import MAX_HORIZON, Widening
from sklearn_ftrl.export._exported import Exported
from sklearn_ftrl.export._graph import Graph, Tensor
from sklearn_ftrl.export._onnx_table import GraphInputs, is_int64
from sklearn_ftrl.export._trees import indicate_leaves, score_forest

ACTIVATIONS = {
    "identity": "Identity",
    "relu": "Relu",
    "tanh": "Tanh",
    "logistic": "Sigmoid",
}


def describe_outputs(exported: Exported) -> list[Tensor]:
    """Return the name, dtype and width of each output."""
    _, _, target, model = exported
    if target is None:
        return [Tensor("leaves", np.float32, int(np.sum(model.forest.left == 0)))]
    if not isinstance(target, Classes):
        return [Tensor("prediction", np.float64, target.n_scores)]
    dtype = object if _labels(target.classes).dtype == object else np.int64
    return [
        Tensor("label", dtype, target.n_scores if isinstance(target, Labels) else 0),
        Tensor("probabilities", np.float64, len(target.classes)),
    ]


def add_model(
    inputs: GraphInputs,
    exported: Exported,
    outputs: list[Tensor],
    *,
    raw_scores: bool = False,
    offset: str | None = None,
) -> None:
    """Add the nodes from the inputs to the outputs."""
    graph, (_, features, target, model) = inputs.graph, exported
    if target is None:
        results = [indicate_leaves(graph, model.forest, _transform(inputs, features))]
    else:
        results = answer(graph, target, add_scores(inputs, exported, offset), raw_scores)
        if len(results) > 1 and outputs[1].width == 1:  # Only the second class is wanted.
            results[1] = graph.take(results[1], [1])
    for result, output in zip(results, outputs, strict=True):
        if output.dtype is object:
            graph.add("Identity", result, output=output.name)
        else:
            graph.cast(result, output.dtype, output.name)


def add_scores(inputs: GraphInputs, exported: Exported, offset: str | None = None) -> str:
    """Return the raw scores, with any offset."""
    columns = exported.features.columns
    if columns.offset_columns:
        offset = inputs.numbers(columns.offset_columns)
    elif offset is None and columns.has_offset:
        raise missing_offset()
    scores = _score(inputs, exported.features, exported.model)
    return scores if offset is None else inputs.graph.add("Sum", scores, offset)


def add_interval(
    inputs: GraphInputs, exported: Exported, prediction: str, coverage: float
) -> list[Tensor]:
    """Add and return the lower and the upper ends that `predict_interval` gives."""
    graph, target = inputs.graph, exported.target
    assert isinstance(target, Reals)
    intervals = require_intervals(exported.model)
    factors = intervals.factors_for(coverage)
    centres = graph.take(prediction, target.central_outputs)
    features = graph.join([inputs.features(intervals.encoder), centres])
    scales = graph.add("Exp", score_forest(graph, intervals.forest, features))
    if (widening := intervals.widening) is not None:
        scales = graph.add("Mul", scales, _widen(graph, widening, features, centres))
    least, most = intervals.limits(target.link)
    ends = []
    for name, factor in zip(("lower", "upper"), factors.T.copy(), strict=True):
        end = graph.add(
            "Max", graph.add("Sum", centres, graph.add("Mul", scales, factor)), least
        )
        ends.append(graph.add("Min", end, most, output=graph.make_name(name)))
    return [Tensor(end, np.float64, len(target.central_outputs)) for end in ends]


def _widen(graph: Graph, widening: Widening, features: str, centres: str) -> str:
    horizons = graph.add("Sum", graph.take(features, [widening.feature]), -widening.end)
    horizons = graph.add("Where", graph.add("IsNaN", horizons), np.zeros(1), horizons)
    horizons = graph.add("Min", graph.add("Max", horizons, 0.0), MAX_HORIZON)
    by_horizon = graph.add("Sum", graph.add("Div", horizons, widening.near), 1.0)
    by_level = graph.add("Sum", graph.add("Abs", centres), widening.floor)
    return graph.add(
        "Mul",
        graph.add("Pow", by_horizon, widening.horizon_power),
        graph.add("Pow", by_level, widening.level_power),
    )


def gap_means(features: Features) -> np.ndarray | None:
    """Return what stands for a gap in each column of a matrix, if anything does."""
    return features.means if isinstance(features, MatrixFeatures) else None


def _transform(inputs: GraphInputs, features: Features) -> str:
    graph, matrix = inputs.graph, inputs.features(features.encoder)
    if (means := gap_means(features)) is None:
        return matrix
    return graph.add("Where", graph.add("IsNaN", matrix), means, matrix)


def _score(inputs: GraphInputs, features: Features, model: Any) -> str:
    graph = inputs.graph
    if isinstance(model, BlendModel):
        terms = (
            graph.add("Mul", _score(inputs, own, one), w) for w, own, one in model.kept
        )
        return graph.add("Sum", *terms)
    if isinstance(model, TreeModel):
        return score_forest(graph, model.forest, _transform(inputs, features))
    if isinstance(model, NetworkModel):
        return _run_network(graph, model.network, _transform(inputs, features))
    if features.encoder is not None:
        scores = inputs.product(features.encoder, model.weights())
        return graph.add("Sum", scores, model.intercepts())
    weights, intercepts = in_column_units(features, model)
    matrix = _transform(inputs, features)
    if len(used := np.flatnonzero(weights.any(axis=1))):  # After l1, there are few.
        matrix = graph.take(matrix, used)
    return _affine(graph, matrix, weights[used], intercepts)


def _run_network(graph: Graph, network: Network, values: str) -> str:
    # Centre first: merging the centres into the biases loses digits on columns such as dates.
    scaling, targets = network.input_scaling, network.target_scaling
    if len(scaling.columns):
        centred = graph.add("Sum", graph.take(values, scaling.columns), -scaling.centres)
        values = graph.add("Div", centred, scaling.scales)
    if scaling.n_clipped:
        values = _embed(graph, network, values)
    for index, layer in enumerate(network.architecture.layers(network.parameters)):
        if index:
            values = graph.add(ACTIVATIONS[network.architecture.activation], values)
        values = _affine(graph, values, *layer)
    return graph.rescale(values, targets.scales, targets.centres)


def _embed(graph: Graph, network: Network, values: str) -> str:
    """Clip the numeric inputs, and append their mixes of waves, as `Architecture` describes."""
    embeddings = network.architecture.embeddings(network.parameters)
    numeric, others = np.split(np.arange(network.architecture.widths[0]), [len(embeddings)])
    far = graph.add("Max", graph.take(values, numeric), -MAX_UNCLIPPED)
    far = graph.add("Min", far, MAX_UNCLIPPED)
    spread = graph.rescale(graph.add("Mul", far, far), CLIPPING_LIMIT**-2, np.ones(1))
    clipped = graph.add("Div", far, graph.add("Sqrt", spread))
    frequencies, phases = embeddings[:, 0].ravel(), embeddings[:, 1].ravel()
    turns = graph.rescale(graph.take(clipped, numeric.repeat(N_WAVES)), frequencies, phases)
    places = graph.add("Sum", graph.add("Sub", turns, graph.add("Floor", turns)), -0.5)
    arches = graph.rescale(graph.add("Mul", places, places), -4.0, np.ones(1))
    waves = graph.rescale(graph.add("Mul", arches, arches), 2.0, -np.ones(1))
    first_waves = N_WAVES * numeric.repeat(N_MIXES)
    terms = [
        graph.add("Mul", graph.take(waves, first_waves + k), embeddings[:, 2:, k].ravel())
        for k in range(N_WAVES)
    ]
    kept = [graph.take(values, others)] if len(others) else []
    return graph.join([clipped, *kept, graph.add("Sum", *terms)])


def _affine(graph: Graph, values: str, weights: np.ndarray, biases: np.ndarray) -> str:
    if not len(weights):  # The values then give only the number of rows.
        return graph.repeat(biases, values)
    return graph.add("Sum", graph.add("MatMul", values, weights), biases)


def answer(
    graph: Graph, target: Target, scores: str, raw_scores: bool = False
) -> list[str]:
    """Return the predictions, and then any probabilities."""
    if isinstance(target, Labels):
        chances = scores if raw_scores else target.link.invert_in_graph(graph, scores)
        return [graph.add("Greater", scores, 0.0), chances]
    if isinstance(target, Classes):
        return _classify(graph, target.classes, scores, raw_scores)
    if not isinstance(target, Reals):
        return [scores]
    if not target.quantiles:
        return [target.link.invert_in_graph(graph, scores)]
    places = np.argsort(np.argsort(target.quantiles))
    return [graph.take(graph.sort(scores, len(places)), places)]


def _classify(graph: Graph, classes: np.ndarray, scores: str, is_raw: bool) -> list[str]:
    if len(classes) == 2:
        # skl2onnx expects the raw scores of two classes as (-score, score).
        first = graph.add("Neg", scores) if is_raw else graph.repeat(np.zeros(1), scores)
        scores = graph.join([first, scores])
    best = graph.add("ArgMax", scores, axis=1, keepdims=0)
    labels = graph.add("Gather", _labels(classes), best)
    return [labels, scores if is_raw else SOFTMAX.invert_in_graph(graph, scores)]


def _labels(classes: np.ndarray) -> np.ndarray:
    """Return labels as int64 if they are whole numbers or booleans, and otherwise as text."""
    labels = classes.tolist()
    if all(isinstance(x, int | float) and x == int(x) and is_int64(int(x)) for x in labels):
        return np.array(labels, np.int64)
    return np.array([x if isinstance(x, bytes) else str(x) for x in labels], object)
