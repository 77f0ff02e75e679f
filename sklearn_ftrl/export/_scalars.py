"""A graph's operations on one row as single values, from which SQL and C are written."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl.export._graph import Graph

CONDITIONS = ("IsNaN", "Less", "LessOrEqual", "Greater", "Equal", "And", "Or")
ARITHMETIC = (
    "Add", "Sum", "Sub", "Mul", "Div", "Mod", "Neg", "Abs", "Min", "Max", "Floor", "Sqrt", "Exp",
    "Tanh", "Where",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Value:
    """An operation on other values, or on Python's numbers. Its ``type`` is a Python type.

    Beside `CONDITIONS` and `ARITHMETIC`, there are these, some with a ``detail``:

    Column    the user's column at a position
    Cast      to its type; Round32 rounds to float32
    Loosen    a text in lower case, without outer spaces
    Look      in a `LookupTable`
    Largest   of any number; Position is that of the first one's equal among the others
    Product   with a matrix, and Forest, give several results, of which Item takes one
    """

    operator: str
    inputs: tuple[Any, ...]
    type: type
    detail: Any = None


class LookupTable(NamedTuple):
    """The result for each key, and for any other."""

    results: dict[Any, Any]
    default: Any


def type_of(value: Any) -> type:
    return value.type if isinstance(value, Value) else type(value)


def apply(operator: str, *inputs: Any) -> Any:
    """Return an operation's result, leaving out the terms and factors that change nothing."""
    if operator in ("Sum", "Add", "Mul"):
        neutral = int(operator == "Mul")
        inputs = tuple(value for value in inputs if value != neutral) or inputs[:1]
        if len(inputs) == 1:
            return inputs[0]
    if operator in CONDITIONS:
        return Value(operator, inputs, bool)
    return Value(operator, inputs, float if float in map(type_of, inputs) else int)


def look_up(key: Any, results: dict[Any, Any], default: Any) -> Any:
    if not isinstance(key, Value):
        return results.get(key, default)
    if key.operator == "Look":  # Two tables in a row are one.
        first = key.detail
        joined = {
            each: results.get(found, default) for each, found in first.results.items()
        }
        return look_up(key.inputs[0], joined, results.get(first.default, default))
    kept = {
        each: found
        for each, found in results.items()
        if found != default and (found == found or default == default)
    }
    return (
        Value("Look", (key,), type(default), LookupTable(kept, default))
        if kept
        else default
    )


def in_order(results: Iterable[Any]) -> list[Value]:
    """Return the values that some results need, each after its inputs."""
    ordered: dict[Value, None] = {}

    def visit(value: Any) -> None:
        if isinstance(value, Value) and value not in ordered:
            for each in value.inputs:
                visit(each)
            ordered[value] = None

    for result in results:
        visit(result)
    return list(ordered)


class ScalarGraph(Graph):
    """Carries each operation out at once, on arrays of `Value`s that have one row."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def store(self, values: Any) -> str:
        name = f"array_{len(self.arrays)}"
        self.arrays[name] = np.asarray(values, object)
        return name

    def constant(self, value: Any) -> str:
        return self.store(np.asarray(value).astype(object))

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        arrays = [
            self.arrays[n if isinstance(n, str) else self.constant(n)] for n in inputs
        ]
        if operator in CONDITIONS + ARITHMETIC:
            return self.store(_each(partial(apply, operator), *arrays))
        return self.store(OPERATIONS[operator](*arrays, **attributes))

    def cast(self, name: str, dtype: Any, output: str = "") -> str:
        return self.store(_each(partial(_cast, np.dtype(dtype)), self.arrays[name]))

    def repeat(self, row: np.ndarray, like: str) -> str:
        return self.constant(row[None])

    def translate(self, name: str, keys: list[Any], values: Any, default: int) -> str:
        results = dict(zip(keys, values, strict=True))
        return self.store([look_up(key, results, default) for key in self.arrays[name]])


def _each(function: Any, *arrays: np.ndarray) -> Any:
    with np.errstate(all="ignore"):  # Constants may be NaN.
        return np.frompyfunc(lambda *values: function(*values), len(arrays), 1)(*arrays)


def _cast(dtype: np.dtype, value: Any) -> Any:
    kind = float if dtype.kind == "f" else int
    if not isinstance(value, Value):
        return kind(value)
    if dtype == np.float32:
        return Value("Round32", (value,), float)
    return value if value.type is kind else Value("Cast", (value,), kind)


def _gather(table: np.ndarray, places: np.ndarray, axis: int = 0) -> np.ndarray:
    if not isinstance(place := next(places.flat, None), Value):
        return table.take(places.astype(np.intp), axis)
    results = [
        look_up(place, dict(enumerate(column)), Counter(column).most_common(1)[0][0])
        for column in table.reshape(len(table), -1).T
    ]
    return np.array(results, object).reshape(1, *table.shape[1:])


def _items(vector: Value, count: int) -> list[Value]:
    return [Value("Item", (vector,), float, place) for place in range(count)]


def _product(values: np.ndarray, weights: np.ndarray) -> list[Any]:
    weights = weights.astype(float)
    if not (is_used := weights.any(axis=1)).any():
        return [[0.0] * weights.shape[1]]
    product = Value("Product", tuple(values[0, is_used]), float, weights[is_used])
    return [_items(product, weights.shape[1])]


def _forest(features: np.ndarray, forest: Forest) -> list[Any]:
    """Number only the features in use. A threshold allows for a rounding, which SQL lacks."""
    is_split, feature = forest.left > 0, forest.feature.copy()
    used, feature[is_split] = np.unique(feature[is_split], return_inverse=True)
    inputs, thresholds = list(features[0, used]), forest.threshold.copy()
    for place, value in enumerate(inputs):
        if isinstance(value, Value) and value.operator == "Round32":
            inputs[place], nodes = value.inputs[0], is_split & (feature == place)
            thresholds[nodes] = _highest_rounded_within(thresholds[nodes])
    trees = replace(forest, feature=feature, threshold=thresholds, lines=None)
    return [_items(Value("Forest", tuple(inputs), float, trees), len(forest.bias))]


def _highest_rounded_within(limits: np.ndarray) -> np.ndarray:
    """Return the highest float64s that, rounded to float32, are at most the limits."""
    with np.errstate(over="ignore", invalid="ignore"):
        low = limits.astype(np.float32)
        low = np.where(low > limits, np.nextafter(low, np.float32(-np.inf)), low)
        middle = (
            low.astype(float) / 2 + np.nextafter(low, np.float32(np.inf)).astype(float) / 2
        )
        return np.where(
            middle.astype(np.float32) == low, middle, np.nextafter(middle, -np.inf)
        )


def _largest(scores: Sequence[Any]) -> Value:
    return Value("Largest", tuple(scores), float)


def _softmax(scores: np.ndarray, axis: int) -> list[Any]:
    peak = _largest(scores[0])
    powers = [apply("Exp", apply("Sub", score, peak)) for score in scores[0]]
    total = apply("Sum", *powers)
    return [[apply("Div", power, total) for power in powers]]


def _sigmoid(value: Any) -> Any:
    return apply("Div", 1.0, apply("Sum", apply("Exp", apply("Neg", value)), 1.0))


OPERATIONS: dict[str, Any] = {
    "ArgMax": lambda scores, **_: [
        Value("Position", (_largest(scores[0]), *scores[0]), int)
    ],
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Forest": _forest,
    "Gather": _gather,
    "Identity": lambda values: values,
    "MatMul": _product,
    "Reciprocal": partial(_each, partial(apply, "Div", 1.0)),
    "Relu": partial(_each, lambda value: apply("Max", value, 0.0)),
    "Reshape": lambda values, shape: values.reshape(shape.tolist()),
    "Sigmoid": partial(_each, _sigmoid),
    "Softmax": _softmax,
}
