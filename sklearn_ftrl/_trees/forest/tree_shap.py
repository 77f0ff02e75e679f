"""TreeSHAP around its kernel: the players, the points of integration and batches of rows."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import scipy.sparse as sp
from scipy.special import roots_sh_legendre

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._kernels.trees.shap import Paths
from sklearn_ftrl._trees.forest.forest import Forest

MAX_LANES = 64
# Limits on one thread's share of one call of the kernel. The first, in nodes × points ×
# outputs × rows, lets Ctrl-C act soon; the second bounds its float64 arrays.
MAX_STEPS = 100_000_000
MAX_CELLS = 4_000_000
MIN_STEPS_PER_THREAD = 100_000


class TreeExplainer:
    """Shapley values of a forest's scores, for the columns that its splits draw on.

    ``sources``, (n_features, 2), has the columns behind each feature, if features are not
    columns. Features with the same two count as one player of the Shapley game, whose value
    is divided equally between the two. ``columns`` lists the columns in use, in rising
    order; all others have the value 0.
    """

    def __init__(self, forest: Forest, sources: np.ndarray | None) -> None:
        self._forest = forest
        is_split = forest.left > 0
        features, players = np.zeros((2, len(is_split)), np.int32)
        used, features[is_split] = np.unique(forest.feature[is_split], return_inverse=True)
        pairs = np.column_stack([used, used]) if sources is None else sources[used]
        pairs, player_of_feature = np.unique(pairs, axis=0, return_inverse=True)
        players[is_split] = player_of_feature.ravel()[features[is_split]]
        self.columns, places = np.unique(pairs.ravel(), return_inverse=True)
        self._to_columns = sp.csr_matrix(
            (np.full(pairs.size, 0.5), (places, np.arange(pairs.size) // 2)),
            shape=(len(self.columns), len(pairs)),
        )
        self._features, self._n_players = used, len(pairs)
        self._paths = Paths(forest, features, players)

    def expected_value(self) -> np.ndarray:
        """Return each output's mean score over the leaves, by their training weight."""
        forest = self._forest
        leaf_reach = np.where(forest.left == 0, self._paths.reach, 0)
        by_node = forest.value * leaf_reach[:, None]
        by_tree = np.add.reduceat(by_node, forest.first_node[:-1])
        return forest.bias + by_tree.reshape(-1, len(forest.bias)).sum(axis=0)

    def batches(self, X: Matrix, n_threads: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield ranges of rows, each with its (n_rows, n_used_columns, n_outputs) values."""
        if not self._n_players:
            return
        n_rows, n_outputs = X.shape[0], len(self._forest.bias)
        n_points = count_points(self._paths.n_players)
        quadratures = _tabulate_quadratures(n_points)
        n_threads, n_lanes, batch_rows = self._divide_rows(n_rows, n_points, n_threads)
        for start in range(0, n_rows, batch_rows):
            rows = slice(start, min(start + batch_rows, n_rows))
            values = self._read_blocks(X, rows, n_lanes)
            shap = np.zeros((len(values), self._n_players, n_outputs, n_lanes))
            self._paths.add_shap(values, n_points, quadratures, shap, n_threads)
            by_player = shap.transpose(1, 0, 3, 2).reshape(self._n_players, -1)
            by_column = self._to_columns @ by_player
            by_column = by_column.reshape(len(self.columns), -1, n_outputs)
            yield rows, by_column[:, : rows.stop - start].swapaxes(0, 1)

    def _divide_rows(
        self, n_rows: int, n_points: np.ndarray, n_threads: int
    ) -> tuple[int, int, int]:
        """Return the number of threads, and the rows of a block and of a batch."""
        forest, width = self._forest, self._forest.value.shape[1]
        row_steps = int(np.diff(forest.first_node) @ n_points) * width
        row_cells = len(self._features) + self._n_players * len(forest.bias)
        lane_cells = int(self._paths.depths.max()) * int(n_points.max()) * (1 + width)
        n_threads = max(1, min(n_threads, n_rows * row_steps // MIN_STEPS_PER_THREAD))
        thread_rows = min(MAX_STEPS // row_steps, MAX_CELLS // row_cells)
        thread_rows = max(1, min(thread_rows, -(-n_rows // n_threads)))
        n_lanes = max(1, min(MAX_LANES, thread_rows, MAX_CELLS // lane_cells))
        return n_threads, n_lanes, -(-thread_rows // n_lanes) * n_lanes * n_threads

    def _read_blocks(self, X: Matrix, rows: slice, n_lanes: int) -> np.ndarray:
        """Return the features in use as (n_blocks, n_features, n_lanes), padded with 0."""
        used, n_rows = self._features, rows.stop - rows.start
        values = np.zeros((n_rows + -n_rows % n_lanes, len(used)))
        if sp.issparse(X):
            values[:] = np.nan if self._forest.absent_is_missing else 0
            # SciPy's column indexing would cost the width of X.
            entries = X[rows].tocoo()
            places = np.minimum(np.searchsorted(used, entries.col), len(used) - 1)
            is_used = used[places] == entries.col
            values[entries.row[is_used], places[is_used]] = entries.data[is_used]
        else:
            values[:n_rows] = X[rows, used]
        if self._forest.zero_as_missing:
            values[abs(values) <= self._forest.zero_radius] = np.nan
        return np.ascontiguousarray(values.reshape(-1, n_lanes, len(used)).swapaxes(1, 2))


class LinearLeafExplainer:
    """Like `TreeExplainer`, for linear leaves. It explains their coefficients first.

    An input's distance from its mean, times the mean slope, belongs to its column. Times what
    another column adds to the slope, it is shared equally between the two.
    """

    def __init__(self, forest: Forest, sources: np.ndarray | None) -> None:
        assert forest.lines is not None
        self._lines, self._inner = forest.lines, TreeExplainer(forest, sources)
        own = self._lines.features if sources is None else sources[self._lines.features, 0]
        self.columns = np.union1d(self._inner.columns, own)
        self._own, self._split = (
            self.columns.searchsorted(c) for c in (own, self._inner.columns)
        )
        self._expected = self._inner.expected_value().reshape(forest.n_terms, -1)

    def expected_value(self) -> np.ndarray:
        return np.append(1, self._lines.means) @ self._expected

    def batches(self, X: Matrix, n_threads: int) -> Iterator[tuple[slice, np.ndarray]]:
        moves, means = self._lines.inputs(X) - self._lines.means, self._lines.means
        unsplit = [(slice(None), np.zeros((X.shape[0], 0, self._expected.size)))]
        for rows, found in (
            self._inner.batches(X, n_threads) if len(self._split) else unsplit
        ):
            found = found.reshape(*found.shape[:2], *self._expected.shape)
            values = np.zeros((len(found), len(self.columns), found.shape[3]))
            by_slope = np.einsum("rcks,rk->rcs", found[:, :, 1:], means + moves[rows] / 2)
            values[:, self._split] = found[:, :, 0] + by_slope
            slopes = self._expected[1:] + found[:, :, 1:].sum(axis=1) / 2
            values[:, self._own] += moves[rows, :, None] * slopes
            yield rows, values


def rescale_values(values: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Bring each row's sums to new totals, changing each column in proportion to its size."""
    sizes = abs(values).sum(axis=1, keepdims=True)
    shares = np.divide(abs(values), sizes, out=np.zeros_like(values), where=sizes > 0)
    return values + shares * (totals - values.sum(axis=1))[:, None]


def count_points(n_players: np.ndarray) -> np.ndarray:
    """Return how many points integrate over paths with this many players.

    q points are exact for 2q players. For d players their error is also of the order of
    exp(−2q²/d), so on very long paths √(22d) points leave less than rounding does.
    """
    return np.ceil(np.minimum(n_players / 2, np.sqrt(22.0 * n_players))).astype(np.int64)


_gauss_legendre = cache(roots_sh_legendre)


def _tabulate_quadratures(n_points: np.ndarray) -> np.ndarray:
    table = np.zeros((n_points.max() + 1, 2, n_points.max()))
    for count in np.unique(n_points[n_points > 0]).tolist():
        table[count, :, :count] = _gauss_legendre(count)
    return table
