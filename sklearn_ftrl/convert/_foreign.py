"""Another library's trees, in one form, and the estimator that predicts as they do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.matrices import MAX_COLUMNS
from sklearn_ftrl._base.names import column_names, open_frame
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._tables.columns import Level, to_level
from sklearn_ftrl._tables.schema import check_width
from sklearn_ftrl._trees.base import BaseGBDT
from sklearn_ftrl._trees.classifier import GBDTClassifier
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree import Tree, replace_leaves
from sklearn_ftrl._trees.regressor import LOG_LINK_LOSSES, GBDTRegressor
from sklearn_ftrl.convert._groupings import Groupings


class Refusal(ValueError):
    """The model is sound, but has no equal here."""


class Node(NamedTuple):
    """A split, or a leaf if it has no children.

    A row goes left if its value is at most ``threshold`` or, in a split on a set, if its level's
    code is among the ``codes``; with ``lists_right``, if it is not.
    """

    children: tuple[int, ...] = ()
    value: tuple[float, ...] = ()
    weight: float = 0.0
    column: int = -1
    threshold: float = 0.0
    missing_left: bool = False
    gain: float = 0.0
    codes: frozenset[int] | None = None
    lists_right: bool = False


@dataclass
class ForeignModel:
    """Trees come round by round, each a list of nodes with its root first.

    ``levels`` gives, for the category columns, the level that each code stands for.
    """

    estimator: BaseGBDT
    trees: list[list[Node]]
    bias: np.ndarray
    n_columns: int
    names: list[str] | None
    levels: dict[int, dict[int, Level]] = field(default_factory=dict)
    classes: np.ndarray | None = None
    is_multilabel: bool = False
    zero_as_missing: bool = False
    absent_is_missing: bool = False
    learning_rate: float = np.nan

    def to_estimator(self) -> Any:
        require(0 < self.n_columns <= MAX_COLUMNS, "it has no columns")
        require(self.trees, "it has no trees")
        model = self.estimator
        groupings = Groupings(self.levels, self.n_columns)
        trees = [_lay_out(nodes, groupings) for nodes in self.trees]
        encoder = groupings.to_encoder(self.names)
        forest = Forest.from_trees(
            [groupings.finish(tree) for tree in trees],
            self.bias.astype(np.float64),
            self.n_columns if encoder is None else len(encoder.sources),
            self.zero_as_missing,
        )
        require(
            np.isfinite(forest.value).all() and np.isfinite(self.bias).all(),
            "a leaf is not finite",
        )
        n_rounds = forest.n_trees // forest.trees_per_round
        model.set_params(n_estimators=n_rounds, zero_as_missing=self.zero_as_missing)
        model.__dict__.update(
            _forest=replace(forest, absent_is_missing=self.absent_is_missing), _encoder=encoder,
            _seed=0, n_features_in_=self.n_columns, n_iter_=n_rounds, params_={},
            n_trees_per_iteration_=forest.trees_per_round, learning_rate_=self.learning_rate,
            train_score_=np.empty(0), validation_score_=np.empty(0),
        )  # fmt: skip
        if self.names is not None:
            model.feature_names_in_ = np.array(self.names, object)
        self._describe_outputs(forest)
        model._check_state()
        return model

    def _describe_outputs(self, forest: Forest) -> None:
        model, n_outputs = self.estimator, len(self.bias)
        if isinstance(model, GBDTRegressor):
            model.n_outputs_, model._has_log_link = n_outputs, model.loss in LOG_LINK_LOSSES
        if not isinstance(model, GBDTClassifier):
            return
        is_shared = forest.value.shape[1] > 1
        model.set_params(
            multiclass_strategy="diagonal_hessian" if is_shared else "tree_per_class"
        )
        model.classes_ = np.arange(max(2, n_outputs))
        if self.is_multilabel:
            model._is_multilabel, model._label_dtype = True, "int64"
        elif self.classes is not None:
            model.classes_ = np.array(self.classes)


def as_log_odds(
    trees: list[list[Node]], bias: np.ndarray
) -> tuple[list[list[Node]], np.ndarray]:
    """Turn the two scores of a softmax over two classes into the one that we keep."""

    def subtract(node: Node, index: int) -> Node:
        if len(node.value) == 2:
            return node._replace(value=(node.value[1] - node.value[0],))
        return node._replace(value=tuple(v if index % 2 else -v for v in node.value))

    return [[subtract(n, i) for n in nodes] for i, nodes in enumerate(trees)], np.diff(bias)


def _lay_out(nodes: list[Node], groupings: Groupings) -> Tree:
    """Number the nodes so that siblings are adjacent and follow their parent."""
    # Each entry: a node, and the levels that can reach it in the columns split on so far.
    pending: list[tuple[int, dict[int, np.ndarray]]] = [(0, {})]
    rows, width, seen = [], max(len(node.value) for node in nodes), set()
    for index, reachable in pending:
        require(0 <= index < len(nodes) and index not in seen, "a tree's links are broken")
        seen.add(index)
        node = nodes[index]
        if not node.children:
            rows.append((0, -1, 0.0, False, 0.0, node.value, node.weight))
            continue
        feature, threshold, sides = groupings.place(node, reachable)
        rows.append(
            (
                len(pending),
                feature,
                threshold,
                node.missing_left,
                node.gain,
                (0.0,) * width,
                0.0,
            )
        )
        pending += sides
    types = (np.int32, np.int32, float, bool, float, float, float)
    tree = Tree(*map(np.array, zip(*rows, strict=True), types))
    require(
        ((tree.weight >= 0) & (tree.weight < np.inf)).all(), "a leaf has no valid weight"
    )
    return replace_leaves(
        tree._replace(weight=tree.sum_leaves(tree.weight)), tree.value, None
    )


def read_source(source: Any) -> bytes:
    """Return the contents of a file, given its path."""
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            f"model must be an estimator, a booster or a path, got {type(source).__name__}."
        )
    return Path(source).read_bytes()


@contextmanager
def reporting_damage(library: str) -> Iterator[None]:
    """Turn whatever goes wrong with a model's description into one kind of message."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Refusal:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise ValueError(
            f"This is no {library} model, or it is damaged: {fault.rstrip('.')}. Save it again "
            "with the booster's save_model."
        ) from error


class Sample(NamedTuple):
    """What a frame from training tells: its names, and its category columns' levels by code."""

    names: list[str] | None
    levels: dict[int, dict[int, Level]]

    @classmethod
    def of(cls, X: Any) -> "Sample | None":
        if X is None:
            return None
        frame = open_frame(X)
        if frame is None or not frame.implementation.is_pandas_like():
            raise TypeError(
                "X must be a pandas frame with the columns and dtypes of training."
            )
        levels = {
            position: by_code(dtype.categories)
            for position, dtype in enumerate(X.dtypes)
            if hasattr(dtype, "categories")
        }
        return cls(list(column_names(frame) or [""] * X.shape[1]), levels)

    def names_for(self, n_columns: int) -> list[str] | None:
        try:
            check_width(n_columns, len(self.names or ()), "the model")
        except ValueError as error:
            raise Refusal(str(error)) from None
        return self.names if any(self.names or ()) else None


def by_code(categories: Any) -> dict[int, Level]:
    levels = (to_level(category)[0] for category in categories)
    return {code: level for code, level in enumerate(levels) if level is not None}


def own_codes(trees: list[list[Node]], column: int) -> dict[int, Level]:
    """Return the levels of a column that holds the codes themselves, as far as splits name them."""
    sets = {
        node.codes
        for nodes in trees
        for node in nodes
        if node.column == column and node.codes
    }
    return {code: code for code in sorted(frozenset().union(*sets))}
