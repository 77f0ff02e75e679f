"""A model as one file of C99: constant tables, and a function of one row."""

import math
import re
import textwrap
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl.export._c_helpers import HELPERS
from sklearn_ftrl.export._exported import Exported
from sklearn_ftrl.export._program import Program
from sklearn_ftrl.export._scalars import Value, in_order, type_of

TYPES = {float: "double", int: "long long", bool: "int", str: "const char *"}
TEMPLATES = {
    "Sub": "{0} - {1}",
    "Mul": "{0} * {1}",
    "Div": "{0} / {1}",
    "Mod": "{0} % {1}",
    "Neg": "-{0}",
    "Abs": "fabs({0})",
    "Floor": "floor({0})",
    "Sqrt": "sqrt({0})",
    "Exp": "exp({0})",
    "Tanh": "tanh({0})",
    # fmin and fmax would skip a NaN.
    "Min": "{0} > {1} ? {1} : {0}",
    "Max": "{0} < {1} ? {1} : {0}",
    "Where": "{0} ? {1} : {2}",
    "IsNaN": "isnan({0})",
    "Less": "{0} < {1}",
    "LessOrEqual": "{0} <= {1}",
    "Greater": "{0} > {1}",
    "Equal": "{0} == {1}",
    "And": "{0} && {1}",
    "Or": "{0} || {1}",
    "Cast": "{0}",
    "Loosen": "{0}",  # `find_text` does that.
}
# Words of C and C++, and macros of usual headers, that could be a column's name in lower case.
RESERVED = """
    alignas alignof and asm auto bool break case catch char class complex const constexpr continue
    default delete do double else enum errno explicit export extern false float for friend goto if
    inline int linux long math_errhandling mutable namespace new not nullptr operator or private
    protected public register restrict return short signed sizeof static static_assert stderr stdin
    stdout struct switch template this thread_local throw true try typedef typeof union unix
    unsigned using virtual void volatile while xor
"""
UNITS = {Kind.DATETIMES: ", in seconds since 1970", Kind.DURATIONS: ", in seconds"}


def to_c(model: Any, *, name: str = "model") -> str:
    """Return C99 source that predicts one row, and needs only libm.

    Parameters
    ----------
    model : fitted tree, FTRL, Rprop or blend estimator
    name : str, default="model"
        What the file's public names begin with, so that a program can hold several models.

    Returns
    -------
    source : str
        It has the struct ``model_row`` of the columns in use, and the thread-safe function
        ``model_predict(&row, outputs)``. That writes ``model_n_outputs`` predictions or
        probabilities. A classifier's returns the position of the class in ``model_classes``.
    """
    if not (isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)):
        raise ValueError(f"name must be letters, digits and underscores, got {name!r}.")
    exported = Exported.of(model)
    predictions, probabilities, classes = Program.of(exported, "C")
    outputs, has_class = probabilities or predictions, len(classes) > len(predictions)
    values = in_order(outputs + predictions * has_class)
    fields, members = _name_fields(exported.features.columns, values)
    source = Source(fields)
    for value in values:
        source.add(value)
    lines = [
        *source.lines,
        *(f"outputs[{k}] = {source.spell(v)};" for k, v in enumerate(outputs)),
    ]
    public = [f"const int {name}_n_outputs = {len(outputs)};"]
    if has_class:
        lines.append(f"return (int){source.spell(predictions[0])};")
        public.append(f"const char *const {name}_classes[] = {_braces(map(str, classes))};")
    parts = [
        f"/* A {exported.name} of sklearn_ftrl. Link with -lm, and do not use -ffast-math. */",
        "#include <math.h>",
        "/* A missing number is NAN, and a missing text is a null pointer. Texts are UTF-8. */\n"
        f"typedef struct {{\n{_indent(members or ['char unused;'])}\n}} {name}_row;",
        "\n".join(public),
        *(HELPERS[helper].rstrip() for helper in sorted(source.helpers)),
        *source.tables,
        f"{'int' if has_class else 'void'} {name}_predict(const {name}_row *row, double *outputs) "
        f"{{\n{_indent(['(void)row;', *lines])}\n}}",
    ]
    return "\n\n".join(parts) + "\n"


def _name_fields(
    columns: Columns, values: list[Value]
) -> tuple[dict[Value, str], list[str]]:
    """Return what reads each column from the struct, and the struct's lines."""
    read = sorted(
        (v for v in values if v.operator == "Column"), key=lambda v: v.detail.position
    )
    if columns.names is None and all(value.type is float for value in read):
        return {v: f"x[{v.detail.position}]" for v in read}, [f"double x[{columns.count}];"]
    fields, members, taken = {}, [], set(RESERVED.split())
    for value in read:
        field = re.sub("[^a-z0-9]+", "_", value.detail.name.lower()).strip("_")
        field = field if field[:1].isalpha() else f"x{field or value.detail.position}"
        while field in taken:
            field += "_"
        taken.add(field)
        fields[value], unit = (
            field,
            UNITS.get(value.detail.kind, "") * (value.type is float),
        )
        members.append(
            f"{_declare(value.type, field)}; /* {_literal(value.detail.name)}{unit} */"
        )
    return fields, members


class Source:
    """The statements of the function, and the tables and helpers that they need."""

    def __init__(self, fields: dict[Value, str]) -> None:
        self._names = {value: f"row->{field}" for value, field in fields.items()}
        self.lines: list[str] = []
        self.tables: list[str] = []
        self.helpers: set[str] = set()

    def spell(self, value: Any) -> str:
        return self._names[value] if isinstance(value, Value) else _literal(value)

    def add(self, value: Value) -> None:
        name, inputs = f"v{len(self._names)}", list(map(self.spell, value.inputs))
        if value.operator == "Item":
            name = f"{inputs[0]}[{value.detail}]"
        elif value.operator in ("Product", "Forest"):
            self.lines.append(
                f"const double {name}_inputs[] = {{{', '.join(inputs) or 0}}};"
            )
            (self._product if value.operator == "Product" else self._forest)(
                name, value.detail
            )
        elif value.operator != "Column":
            self.lines.append(
                f"{_declare(value.type, name)} = {self._formula(value, inputs)};"
            )
        self._names.setdefault(value, name)

    def _formula(self, value: Value, inputs: list[str]) -> str:
        match value.operator:
            case "Sum" | "Add":
                return " + ".join(inputs)
            case "Largest":
                return reduce("fmax({}, {})".format, inputs)
            case "Position":
                return (
                    "".join(
                        f"{one} == {inputs[0]} ? {k} : " for k, one in enumerate(inputs[1:])
                    )
                    + "0"
                )
            case "IsNaN" if type_of(value.inputs[0]) is str:
                return f"!{inputs[0]}"
            case "Look":
                return self._look(value, inputs[0])
        return TEMPLATES[value.operator].format(*inputs)

    def _table(self, kind: str, items: str) -> str:
        name = f"table{len(self.tables)}"
        self.tables.append(f"static {kind} const {name}[] = {items};")
        return name

    def _call(self, helper: str, *arguments: Any) -> str:
        self.helpers.add(helper)
        return f"{helper}({', '.join(map(str, arguments))})"

    def _look(self, value: Value, key: str) -> str:
        (results, default), source = value.detail, value.inputs[0]
        keys = sorted(results)  # Code points and UTF-8 bytes sort alike.
        found = self._table(TYPES[value.type], _braces([*map(results.get, keys), default]))
        if source.type is str:
            listed, is_loose = (
                self._table(TYPES[str], _braces(keys)),
                source.operator == "Loosen",
            )
            return (
                f"{found}[{self._call('find_text', listed, len(keys), key, int(is_loose))}]"
            )
        listed = self._table("double", _braces(keys))
        return f"{found}[{self._call('find_number', listed, len(keys), f'(double){key}')}]"

    def _product(self, name: str, weights: np.ndarray) -> None:
        (n_inputs, width), table = (
            weights.shape,
            self._table("double", _braces(weights.flat)),
        )
        call = self._call("add_product", f"{name}_inputs", n_inputs, table, width, name)
        self.lines += [f"double {name}[{width}] = {{0}};", f"{call};"]

    def _forest(self, name: str, forest: Forest) -> None:
        is_leaf, width = forest.left == 0, forest.value.shape[1]
        children = forest.first_node[forest.tree_of_node()] + forest.left
        fields = (
            map(_literal, np.where(is_leaf, 0, forest.threshold).tolist()),
            np.where(is_leaf, -1, forest.feature).tolist(),
            np.where(is_leaf, width * (np.cumsum(is_leaf) - 1), children).tolist(),
            forest.missing_left.astype(int).tolist(),
        )
        nodes = _indent(map("{{{}, {}, {}, {}}},".format, *fields))
        call = self._call(
            "add_trees", f"{name}_inputs",
            self._table("int", _braces(forest.first_node[: forest.n_trees].tolist())),
            forest.n_trees, self._table("tree_node", f"{{\n{nodes}\n}}"),
            self._table("double", _braces(forest.value[is_leaf].flat)), width,
            forest.trees_per_round, name,
        )  # fmt: skip
        self.lines += [f"double {name}[] = {_braces(forest.bias)};", f"{call};"]


def _declare(kind: type, name: str) -> str:
    return f"{TYPES[kind]} {name}".replace("* ", "*")


def _literal(value: Any) -> str:
    if isinstance(value, str):
        # Escaped, nothing can end a string or a comment, or be a trigraph.
        data = value.encode(errors="backslashreplace")
        plain = re.sub(rb"[^\w .,:;=+$%&#@!()<>'-]", lambda m: b"\\%03o" % m[0][0], data)
        return f'"{plain.decode()}"'
    if isinstance(value, int):
        return f"({value:d})" if value < 0 else f"{value:d}"
    if math.isnan(value):
        return "NAN"
    digits = "INFINITY" if math.isinf(value) else repr(abs(float(value)))
    return f"(-{digits})" if value < 0 else digits


def _braces(values: Iterable[Any]) -> str:
    items = list(map(_literal, values))
    if len(items) <= 4:
        return f"{{{', '.join(items)}}}"
    lines = (", ".join(items[at : at + 4]) + "," for at in range(0, len(items), 4))
    return f"{{\n{_indent(lines)}\n}}"


def _indent(lines: Iterable[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")
