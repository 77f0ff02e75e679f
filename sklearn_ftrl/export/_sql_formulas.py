"""One `Value` as an SQL formula. A missing value is NULL."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree import Tree
from sklearn_ftrl.export._scalars import Value
from sklearn_ftrl.export._sql_dialects import Dialect, quote

TEMPLATES = {
    "Sub": "({0} - {1})",
    "Mul": "({0} * {1})",
    "Mod": "({0} % {1})",
    "Neg": "(-{0})",
    "Abs": "ABS({0})",
    "Floor": "FLOOR({0})",
    # LEAST and GREATEST would skip a NULL.
    "Min": "CASE WHEN {0} > {1} THEN {1} ELSE {0} END",
    "Max": "CASE WHEN {0} < {1} THEN {1} ELSE {0} END",
    # PostgreSQL raises where the result would overflow or vanish.
    "Exp": "EXP(CASE WHEN {0} < -700 THEN -700 WHEN {0} > 708 THEN 708 ELSE {0} END)",
    "Where": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "IsNaN": "({0} IS NULL)",
    "Less": "({0} < {1})",
    "LessOrEqual": "({0} <= {1})",
    "Greater": "({0} > {1})",
    "Equal": "({0} = {1})",
    "And": "({0} AND {1})",
    "Or": "({0} OR {1})",
    "Loosen": "LOWER(TRIM({0}))",
}
# These spell an input more than once, which should therefore be a column.
REPEATING = ("Min", "Max", "Exp", "Div", "Look", "Product", "Forest")
# Longer sums are nested, since engines limit a formula's depth and a function's arguments.
MAX_TERMS = 32


class Formulas:
    """``spell`` gives an input: a constant, an earlier step's column, or its own formula."""

    def __init__(self, dialect: Dialect, spell: Callable[[Any], str]) -> None:
        self._dialect, self._spell, self._literal = dialect, spell, dialect.literal

    def of(self, value: Value) -> str:
        if value.operator == "Item":
            vector = value.inputs[0]
            add_up = self._product if vector.operator == "Product" else self._forest
            return _add(
                add_up(vector.detail, list(map(self._spell, vector.inputs)), value.detail)
            )
        inputs = list(map(self._spell, value.inputs))
        match value.operator:
            case "Column":
                return self._column(value)
            case "Sum" | "Add":
                return _add(inputs)
            case "Largest":
                return _nest(inputs, f"{self._dialect.largest}({{}})", ", ")
            case "Position":
                return _choose(
                    inputs[0], [(one, str(k)) for k, one in enumerate(inputs[1:])], "0"
                )
            case "Look":
                pairs = [
                    tuple(map(self._literal, pair)) for pair in value.detail.results.items()
                ]
                return _choose(inputs[0], pairs, self._literal(value.detail.default))
            case "Cast" if value.inputs[0].type is bool:
                one, zero = (self._literal(value.type(number)) for number in (1, 0))
                return TEMPLATES["Where"].format(inputs[0], one, zero)
            case "Cast":
                kind = "BIGINT" if value.type is int else "DOUBLE PRECISION"
                return f"CAST({inputs[0]} AS {kind})"
            case "Div":
                return self._divide(value, *inputs)
        return TEMPLATES[value.operator].format(*inputs)

    def _column(self, value: Value) -> str:
        dialect, (_, name, kind) = self._dialect, value.detail
        by_kind = {Kind.DATETIMES: dialect.date, Kind.DURATIONS: dialect.duration}
        template = dialect.text if value.type is str else by_kind.get(kind, dialect.number)
        # Without its table, SQLite would take the name of an absent column for a string.
        return template.format(f"given.{quote(name)}")

    def _divide(self, value: Value, top: str, bottom: str) -> str:
        if value.type is int:
            return f"({top} {self._dialect.divide_integers} {bottom})"
        if not isinstance(value.inputs[1], Value):
            return f"({top} / {bottom})"
        high, low = self._literal(math.inf), self._literal(-math.inf)
        return (
            f"CASE WHEN {bottom} <> 0 THEN {top} / {bottom} WHEN {bottom} IS NULL THEN NULL "
            f"WHEN {top} > 0 THEN {high} WHEN {top} < 0 THEN {low} END"
        )

    def _product(self, weights: np.ndarray, inputs: list[str], output: int) -> list[str]:
        pairs = zip(weights[:, output].tolist(), inputs, strict=True)
        return [f"{self._literal(w)} * {name}" for w, name in pairs if w] or [
            self._literal(0.0)
        ]

    def _forest(self, forest: Forest, inputs: list[str], output: int) -> list[str]:
        is_shared = forest.value.shape[1] > 1
        trees = (
            forest.trees()
            if is_shared
            else forest.trees()[output :: forest.trees_per_round]
        )
        formulas = (self._tree(tree, inputs, output * is_shared) for tree in trees)
        return [self._literal(float(forest.bias[output])), *formulas]

    def _tree(self, tree: Tree, inputs: list[str], output: int) -> str:
        """Only the smaller child of a split is nested, so that a deep tree stays shallow."""
        sizes, lefts = tree.sum_leaves(np.ones(len(tree.left))), tree.left.tolist()

        def below(node: int) -> str:
            branches = []
            while left := lefts[node]:
                is_right = bool(sizes[left + 1] < sizes[left])
                name, limit = (
                    inputs[tree.feature[node]],
                    self._literal(float(tree.threshold[node])),
                )
                test = f"{name} {'>' if is_right else '<='} {limit}"
                if tree.missing_left[node] != is_right:
                    test += f" OR {name} IS NULL"
                branches.append(f"WHEN {test} THEN {below(left + is_right)}")
                node = left + (not is_right)
            leaf = self._literal(float(tree.value[node, output]))
            return f"CASE {' '.join(branches)} ELSE {leaf} END" if branches else leaf

        return f"\n    {below(0)}"


def _choose(key: str, pairs: Sequence[Sequence[str]], default: str) -> str:
    branches = " ".join(f"WHEN {match} THEN {result}" for match, result in pairs)
    return f"CASE {key} {branches} ELSE {default} END"


def _add(terms: list[str]) -> str:
    return _nest(terms, "({})", " + ")


def _nest(terms: list[str], around: str, between: str) -> str:
    while len(terms) > 1:
        groups = (
            terms[start : start + MAX_TERMS] for start in range(0, len(terms), MAX_TERMS)
        )
        terms = [around.format(between.join(g)) if len(g) > 1 else g[0] for g in groups]
    return f"({terms[0]})"
