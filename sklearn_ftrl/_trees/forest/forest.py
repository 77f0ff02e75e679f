"""A fitted ensemble as flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import MAX_COLUMNS, Matrix
from sklearn_ftrl._features.kinds.lookup import KeyedTables
from sklearn_ftrl._kernels.trees.predict import Predictor
from sklearn_ftrl._trees.forest.lines import Lines, combine
from sklearn_ftrl._trees.forest.sweeps import SweepTables, plan_sweeps
from sklearn_ftrl._trees.forest.tree import Tree

_NODE_TYPES = Tree(np.int32, np.int32, float, bool, float, float, float)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Forest:
    """The arrays of `Tree`, joined; tree t has nodes ``first_node[t]:first_node[t + 1]``.

    A row's scores are ``bias`` plus the values of its leaves. Leaves hold either all the
    outputs or one; in that case tree t adds to output ``t % n_outputs``.

    Attributes
    ----------
    absent_is_missing
        As in an imported XGBoost model, a sparse matrix's absent entries are missing, and not 0.
    zero_radius
        As in LightGBM, ``zero_as_missing`` takes values up to this size for 0.
    lines
        If the leaves are linear, what turns the sums of their outputs into scores.
    """

    n_features: int
    zero_as_missing: bool
    bias: np.ndarray
    first_node: np.ndarray
    left: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    gain: np.ndarray
    value: np.ndarray
    weight: np.ndarray
    absent_is_missing: bool = False
    zero_radius: float = 0.0
    lines: Lines | None = None

    def __post_init__(self) -> None:
        if not (self._has_valid_shapes() and self._has_valid_links()):
            raise ValueError(
                "The trees' arrays are damaged: they do not describe a forest."
            )

    def _has_valid_shapes(self) -> bool:
        first = self.first_node
        return bool(
            0 < self.n_features <= MAX_COLUMNS
            and (self.bias.dtype, self.bias.ndim) == (np.float64, 1)
            and (first.dtype, first.ndim, first[:1].tolist()) == (np.int64, 1, [0])
            and (first[1:] > first[:-1]).all()
            and self.value.ndim == 2
            and len(self.bias) > 0
            and self.value.shape[1] in (1, len(self.bias))
            and len(self.bias) % self.n_terms == 0
            and (
                self.lines is None
                or np.isin(self.lines.features // self.n_features, 0).all()
            )
            and self.n_trees % self.trees_per_round == 0
            and all(
                array.dtype == dtype
                and array.shape[: 1 if array is self.value else None] == (first[-1],)
                for array, dtype in zip(self._nodes(), _NODE_TYPES, strict=True)
            )
        )

    def _has_valid_links(self) -> bool:
        """Check that every node but a root has one parent, before it and in its tree."""
        sizes = np.diff(self.first_node)
        splits = np.flatnonzero(self.left)
        tree = self.tree_of_node()[splits]
        left, feature = self.left[splits].astype(np.int64), self.feature[splits]
        children = left + self.first_node[tree]
        if not ((children > splits) & (left + 1 < sizes[tree]) & (left % 2 == 1)).all():
            return False
        return bool(
            len(np.unique(children)) == len(splits) == (sizes.sum() - self.n_trees) / 2
            and ((feature >= 0) & (feature < self.n_features)).all()
            and not np.isnan(self.threshold).any()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, which checks the arrays and drops the compiled predictor.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def from_trees(
        cls,
        trees: list[Tree],
        bias: np.ndarray,
        n_features: int,
        zero_as_missing: bool,
        lines: Lines | None = None,
    ) -> "Forest":
        """Join whole rounds of trees."""
        first_node = np.cumsum([0, *(len(tree.left) for tree in trees)], dtype=np.int64)
        nodes: list[Any]
        if trees:
            nodes = [np.concatenate(arrays) for arrays in zip(*trees, strict=True)]
        else:
            empty = Tree(*(np.empty(0, dtype) for dtype in _NODE_TYPES))
            nodes = list(empty._replace(value=np.empty((0, 1))))
        return cls(
            n_features,
            zero_as_missing,
            bias,
            first_node,
            **dict(zip(Tree._fields, nodes, strict=True)),
            lines=lines,
        )

    def _nodes(self) -> Tree:
        return Tree(*(getattr(self, name) for name in Tree._fields))

    @property
    def n_trees(self) -> int:
        return len(self.first_node) - 1

    @property
    def n_terms(self) -> int:
        """The number of outputs behind each score."""
        return self.lines.n_terms if self.lines else 1

    @property
    def n_scores(self) -> int:
        return len(self.bias) // self.n_terms

    @property
    def trees_per_round(self) -> int:
        return len(self.bias) // int(self.value.shape[1])

    def tree_of_node(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_trees), np.diff(self.first_node))

    def tree(self, index: int) -> Tree:
        """Return views of one tree's arrays."""
        nodes = slice(self.first_node[index], self.first_node[index + 1])
        return Tree(*(array[nodes] for array in self._nodes()))

    def trees(self) -> list[Tree]:
        """Return views of all the trees."""
        return [self.tree(index) for index in range(self.n_trees)]

    @cached_property
    def _sweeps(self) -> SweepTables:
        return plan_sweeps(
            self._nodes(), self.first_node, self.n_features, self.zero_as_missing
        )

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self, self._sweeps)

    @cached_property
    def _keyed_predictors(self) -> WeakKeyDictionary[KeyedTables, Predictor]:
        return WeakKeyDictionary()

    def keyed_scores(self, X: np.ndarray, keyed: KeyedTables, n_threads: int) -> np.ndarray:
        """Do as `scores` does, for numbers and keys that stand for rows of tables."""
        if keyed not in self._keyed_predictors:
            self._keyed_predictors[keyed] = Predictor(
                self, self._sweeps.with_keys(keyed.tables)
            )
        sums = self._keyed_predictors[keyed].scores(self._predictor_for(X)[1], n_threads)
        return self._to_scores(sums, X)

    def _to_scores(self, sums: np.ndarray, X: Matrix) -> np.ndarray:
        return (
            sums if self.lines is None else combine(sums.T, self.lines.inputs(X)).T.copy()
        )

    @cached_property
    def _zeros_missing(self) -> "Forest":
        return replace(self, zero_as_missing=True, absent_is_missing=False)

    def _predictor_for(self, X: Matrix) -> tuple[Predictor, Matrix]:
        """Return a predictor and a matrix that treat zeros as an imported model's library does."""
        if self.zero_radius:
            X = X.copy()
            values = X.data if sp.issparse(X) else X
            values[abs(values) <= self.zero_radius] = 0
        if not (self.absent_is_missing and sp.issparse(X)) or self.zero_as_missing:
            return self._predictor, X
        if not X.data.all():
            # A stored zero is a value, so the least positive number stands in for it.
            X = X.astype(np.float64)
            X.data[X.data == 0] = np.nextafter(0, 1)
        return self._zeros_missing._predictor, X

    def scores(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return (n_rows, n_scores) raw scores."""
        return self._to_scores(self.sums(X, n_threads), X)

    def sums(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return the (n_rows, n_outputs) sums of the bias and the rows' leaves."""
        is_special = self.absent_is_missing or self.zero_radius
        predictor, X = self._predictor_for(X) if is_special else (self._predictor, X)
        return predictor.scores(X, n_threads)

    def staged_scores(self, X: Matrix, n_threads: int) -> Iterator[np.ndarray]:
        """Yield the scores after each round."""
        predictor, X = self._predictor_for(X)
        scores = np.tile(self.bias, (X.shape[0], 1))
        inputs = self.lines.inputs(X) if self.lines else np.empty((len(scores), 0))
        for first in range(0, self.n_trees, self.trees_per_round):
            stop = first + self.trees_per_round
            predictor.add_scores(X, first, stop, scores, n_threads)
            yield combine(scores.T, inputs).T.copy()

    def leaves(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return the (n_rows, n_trees) nodes in which the rows end."""
        predictor, X = self._predictor_for(X)
        return predictor.leaves(X, n_threads)

    def times(self, factors: np.ndarray | None) -> "Forest":
        """Return the forest with each score multiplied by its factor."""
        if factors is None:
            return self
        factors = np.resize(factors, len(self.bias)) if self.lines else factors
        value = self.value * factors if self.n_trees else self.value
        return replace(self, bias=self.bias * factors, value=value)

    def is_read(self, n_features: int) -> np.ndarray:
        """Return, for each of the first features, whether any split or slope reads it."""
        read = np.append(self.feature, self.lines.features if self.lines else ())
        return np.isin(np.arange(n_features), read)

    @property
    def has_statistics(self) -> bool:
        """Whether the nodes have their weights and gains, which imported trees may lack."""
        return bool(self.weight.any() or not self.left.any())

    def require_statistics(self) -> None:
        """Refuse to explain trees that came without their nodes' weights and gains."""
        if not self.has_statistics:
            raise ValueError(
                "The imported trees lack their nodes' weights and gains, which older versions of "
                "XGBoost do not store for vector leaves. Use permutation_importance, or train "
                "the model with a newer XGBoost."
            )

    def feature_gains(self) -> np.ndarray:
        """Return the total gain of each feature's splits; a losing split counts as 0."""
        is_split = self.left > 0
        gains = np.maximum(self.gain[is_split], 0)
        totals = np.bincount(self.feature[is_split], gains, self.n_features).astype(float)
        if self.lines is not None:
            totals[self.lines.features] += self._slope_gains()
        return totals

    def _slope_gains(self) -> np.ndarray:
        """A slope needs no split. It counts for its share of the leaves' squared values."""
        is_leaf = self.left == 0
        sizes = np.einsum("i,ij->j", self.weight[is_leaf], self.value[is_leaf] ** 2)
        sizes = sizes.reshape(self.n_terms, -1).sum(axis=1)
        return (np.maximum(self.gain, 0).sum() or 1) * sizes[1:] / (sizes.sum() or 1)


def average_forests(forests: list[Forest]) -> Forest:
    """Return a forest of the mean score, interleaved so that each stage has a share of all."""
    if len(forests) == 1:
        return forests[0]
    placed = [
        ((index // forest.trees_per_round + 0.5) / forest.n_trees, model, index, tree)
        for model, forest in enumerate(forests)
        for index, tree in enumerate(forest.trees())
    ]
    placed.sort(key=lambda entry: entry[:3])
    trees = [tree._replace(value=tree.value / len(forests)) for *_, tree in placed]
    bias = np.mean([forest.bias for forest in forests], axis=0)
    return Forest.from_trees(
        trees,
        bias,
        max(f.n_features for f in forests),
        forests[0].zero_as_missing,
        forests[0].lines,
    )
