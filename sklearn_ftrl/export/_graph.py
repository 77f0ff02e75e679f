"""A list of ONNX nodes, for a standalone model or for a step that skl2onnx converts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, partialmethod
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.extras import import_from_extra

ML_DOMAIN = "ai.onnx.ml"
# The standard has no operator that splits a string into characters, but onnxruntime has.
RUNTIME_DOMAIN = "com.microsoft"
# Version 3 of the ML operators is the first with float64 thresholds.
OPSETS = {"": 17, ML_DOMAIN: 3, RUNTIME_DOMAIN: 1}
_DOMAINS = {
    "LabelEncoder": ML_DOMAIN,
    "TreeEnsembleRegressor": ML_DOMAIN,
    "Tokenizer": RUNTIME_DOMAIN,
}


import_extra = partial(import_from_extra, extra="onnx", needed_by="Export to ONNX")


class Tensor(NamedTuple):
    """An input or output with one row per sample. Text has the dtype ``object``."""

    name: str
    dtype: Any
    # 0 for a vector.
    width: int = 1


class Node(NamedTuple):
    """An operator with one output."""

    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]

    @property
    def domain(self) -> str:
        return _DOMAINS.get(self.operator, "")


class Graph:
    """Collects nodes; ``make_name`` turns a hint into a name that is not in use."""

    def __init__(self, make_name: Callable[[str], str]) -> None:
        self._onnx, self.make_name = import_extra("onnx"), make_name
        self.nodes: list[Node] = []
        self.inner_domains: set[str] = set()

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node and return its output's name. Inputs are names or constants."""
        names = [name if isinstance(name, str) else self.constant(name) for name in inputs]
        output = output or self.make_name(f"{operator.lower()}_{len(self.nodes)}")
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = self._onnx.numpy_helper.from_array(value)
        self.nodes.append(Node(operator, names, output, attributes))
        return output

    def constant(self, value: Any) -> str:
        """Add an array or a scalar; Python's numbers become int64 and float64."""
        array = np.asarray(value)
        is_index = array.dtype.kind == "i"
        return self.add("Constant", value=array.astype(np.int64) if is_index else array)

    def cast(self, name: str, dtype: Any, output: str = "") -> str:
        """Convert to a NumPy dtype."""
        return self.add("Cast", name, to=self.type_code(dtype), output=output)

    def rescale(self, name: str, scales: Any, offsets: np.ndarray) -> str:
        """Multiply and then add."""
        # onnxruntime drops an Add whose constant rounds to 0 in float32, but not a Sum.
        return self.add("Sum", self.add("Mul", name, scales), offsets)

    def join(self, names: list[str]) -> str:
        """Put matrices side by side."""
        return names[0] if len(names) == 1 else self.add("Concat", *names, axis=1)

    def sort(self, name: str, width: int) -> str:
        """Sort each row of a narrow matrix, by exchanges between neighbouring columns."""
        columns = [self.take(name, [k]) for k in range(width)]
        for step in range(width):
            for k in range(step % 2, width - 1, 2):
                pair = columns[k : k + 2]
                columns[k : k + 2] = self.add("Min", *pair), self.add("Max", *pair)
        return self.join(columns)

    def take(self, name: str, columns: Any) -> str:
        """Select columns of a matrix."""
        return self.add("Gather", name, columns, axis=1)

    def repeat(self, row: np.ndarray, like: str) -> str:
        """Return one constant row for each row of a matrix."""
        n_rows = self.add("Gather", self.add("Shape", like), [0])
        return self.add("Expand", row, self.add("Concat", n_rows, [len(row)], axis=0))

    def translate(self, name: str, keys: list[Any], values: Any, default: int) -> str:
        """Map bytes or integers to integers."""
        attribute = "keys_strings" if isinstance(keys[0], bytes) else "keys_int64s"
        table: dict[str, Any] = {attribute: keys, "values_int64s": list(values)}
        return self.add("LabelEncoder", name, default_int64=default, **table)

    def map_texts(
        self, function: Callable[["Graph", str], str], texts: str, width: int
    ) -> str:
        """Apply a function from one text to a (1, width) float64 matrix to each in turn.

        Taken together, all the texts would be padded to the length of the longest.
        """
        helper, prefix = self._onnx.helper, self.make_name(f"text_{len(self.nodes)}")
        body = Graph(lambda hint: self.make_name(f"{prefix}_{hint}"))
        row = body.add("Reshape", function(body, body.add("Reshape", prefix, [1])), [width])
        declare = helper.make_tensor_value_info
        loop = helper.make_graph(
            body.to_protos(),
            prefix,
            [declare(prefix, self.type_code(object), [])],
            [declare(row, self.type_code(np.float64), [width])],
        )
        self.inner_domains |= body.domains
        # onnxruntime cannot scan no rows, so one is added and then dropped.
        padded = self.add("Concat", texts, np.array([" "], object), axis=0)
        rows = self.add("Scan", padded, body=loop, num_scan_inputs=1)
        return self.add("Slice", rows, [0], [-1], [0])

    @property
    def domains(self) -> set[str]:
        """The domains of all the operators, with those inside loops."""
        return self.inner_domains | {node.domain for node in self.nodes}

    def to_protos(self) -> list[Any]:
        """Return the nodes in onnx's own form."""
        make = self._onnx.helper.make_node
        return [
            make(n.operator, n.inputs, [n.output], domain=n.domain, **n.attributes)
            for n in self.nodes
        ]

    def tensor(self, name: str) -> "Integers":
        """Wrap an int64 matrix, so that formulas can be written with Python's operators."""
        return Integers(self, name)

    def type_code(self, dtype: Any) -> int:
        """Return ONNX's number for a NumPy dtype."""
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@dataclass(frozen=True)
class Integers:
    """An int64 matrix in a graph. Division and remainders are for values of 0 or more."""

    graph: Graph
    name: str

    def _apply(self, operator: str, *others: Any, **attributes: Any) -> "Integers":
        inputs = (other.name if isinstance(other, Integers) else other for other in others)
        return self.graph.tensor(self.graph.add(operator, self.name, *inputs, **attributes))

    __add__ = partialmethod(_apply, "Add")
    __sub__ = partialmethod(_apply, "Sub")
    __mul__ = partialmethod(_apply, "Mul")
    __floordiv__ = partialmethod(_apply, "Div")
    __mod__ = partialmethod(_apply, "Mod")

    def is_below(self, limit: int) -> "Integers":
        return self._apply("Less", limit)._apply("Cast", to=self.graph.type_code(np.int64))

    def previous(self) -> "Integers":
        """Return each entry's left neighbour, and 0 for the first of a row."""
        return self._apply("Slice", [0], [-1], [1])._apply("Pad", [0, 1, 0, 0])

    def running_sum(self) -> "Integers":
        return self._apply("CumSum", 1)

    def sum_by(self, groups: "Integers") -> "Integers":
        """Return, at place g of each row, the sum of the entries whose group is g."""
        zeros = self - self
        return zeros._apply("ScatterElements", groups, self, axis=1, reduction="add")

    def take(self, places: "Integers") -> "Integers":
        return self._apply("GatherElements", places, axis=1)
