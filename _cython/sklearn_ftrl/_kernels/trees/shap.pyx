"""Path-dependent TreeSHAP (Lundberg, Erion and Lee, 2018) by quadrature, on blocks of rows.

A *player* is a set of features that are known or unknown together. On the path to a leaf
of value v, let z be the product of the shares of training weight that pass a player's
splits, and let o be 1 if the row passes them all and 0 if not. With the factor
f(t) = z·(1 − t) + o·t, the leaf gives player i::

    v · ∫₀¹ (oᵢ − zᵢ) / fᵢ(t) · Πⱼ fⱼ(t) dt

The integrand is a polynomial, so a few Gauss-Legendre points give the integral. At each
point, the product is carried down the tree, and the leaves' v · product is summed on the
way up, where each edge takes its player's part. An edge whose player has split before
replaces that earlier edge's factor, and takes back that edge's part of its leaves.

So a row costs nodes × points, with no branch on its values: every loop runs over the
*lanes*, the rows of a block. The walk follows parent links, and needs no recursion.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from sklearn_ftrl._kernels.base.arrays cimport data_of
from sklearn_ftrl._kernels.base.runtime cimport avx2_void, baseline_void, use_avx2

cdef struct Edge:
    # The way from a node's parent to the node. A root's has z = 1, and every row passes it.
    int32_t parent
    int32_t depth
    int32_t earlier  # The nearest edge above with the same player, or else the root's.
    int32_t n_players  # Distinct ones, from the root to here.
    double share  # Of the parent's weight.
    double z

cdef struct Tree:
    const Edge* edge
    const int32_t* left
    const int32_t* feature
    const int32_t* player
    const double* threshold
    const uint8_t* missing_left
    const double* value
    Py_ssize_t width
    Py_ssize_t n_points
    const double* point
    const double* point_weight

cdef struct Block:
    Py_ssize_t n_lanes
    Py_ssize_t n_outputs
    const double* values  # (n_features, n_lanes)
    double* shap  # (n_players, n_outputs, n_lanes), from the tree's first output on.
    # These three hold the current path, by depth.
    double* passes  # o, (n_lanes,)
    double* products  # (n_points, n_lanes)
    double* sums  # (width, n_points, n_lanes)


cdef void trace_edges(
    Py_ssize_t n_nodes, const int32_t* left, const int32_t* player, const double* weight,
    Edge* edges_out, double* reach_out,
) noexcept nogil:
    """Describe one tree's edges, and the share of the root's weight that each node gets."""
    cdef int32_t node, child, earlier
    cdef double total, share
    edges_out[0], reach_out[0] = Edge(0, 0, 0, 0, 1.0, 1.0), 1
    for node in range(n_nodes):
        if not left[node]:
            continue
        earlier = node
        while earlier and player[edges_out[earlier].parent] != player[node]:
            earlier = edges_out[earlier].parent
        total = weight[left[node]] + weight[left[node] + 1]
        for child in range(left[node], left[node] + 2):
            # Oblivious trees also split nodes that no training row reached.
            share = weight[child] / total if total > 0 else 0.5
            reach_out[child] = reach_out[node] * share
            edges_out[child] = Edge(
                node, edges_out[node].depth + 1, earlier,
                edges_out[node].n_players + (earlier == 0), share, edges_out[earlier].z * share,
            )


cdef inline void test_rows(const Tree* tree, const Block* block, int32_t node) noexcept nogil:
    """Note which rows pass this edge and all earlier edges of its player."""
    cdef Edge edge = tree.edge[node]
    cdef Py_ssize_t lane, n_lanes = block.n_lanes
    cdef const double* values = block.values + tree.feature[edge.parent] * n_lanes
    cdef const double* passed = block.passes + tree.edge[edge.earlier].depth * n_lanes
    cdef double* passes = block.passes + edge.depth * n_lanes
    cdef double threshold = tree.threshold[edge.parent]
    cdef double if_low = node & 1, if_high = 1 - if_low
    cdef double if_missing = if_low if tree.missing_left[edge.parent] else if_high
    cdef double outcome
    for lane in range(n_lanes):
        outcome = if_high if values[lane] > threshold else if_low
        outcome = outcome if values[lane] == values[lane] else if_missing
        passes[lane] = passed[lane] * outcome


cdef inline void descend(const Tree* tree, const Block* block, int32_t node) noexcept nogil:
    """Multiply the parent's products by this edge's factor over the earlier edge's."""
    cdef Edge edge = tree.edge[node], earlier = tree.edge[edge.earlier]
    cdef Py_ssize_t point, lane, n_lanes = block.n_lanes, size = tree.n_points * n_lanes
    cdef const double* passed = block.passes + earlier.depth * n_lanes
    cdef const double* passes = block.passes + edge.depth * n_lanes
    cdef double* products = block.products + edge.depth * size
    cdef double t, inverse, if_passed, if_passes
    for point in range(tree.n_points):
        t = tree.point[point]
        inverse = 1 / (earlier.z * (1 - t) + t)
        if_passed, if_passes = edge.z * (1 - t) * inverse - edge.share, t * inverse
        for lane in range(n_lanes):
            products[lane] = products[lane - size] * (
                edge.share + passed[lane] * if_passed + passes[lane] * if_passes
            )
        products += n_lanes


cdef inline void ascend(const Tree* tree, const Block* block, int32_t node) noexcept nogil:
    """Credit the edge's player, and add the node's sums to its parent's."""
    cdef Edge edge = tree.edge[node], earlier = tree.edge[edge.earlier]
    cdef Py_ssize_t k, point, lane, n_lanes = block.n_lanes, size = tree.n_points * n_lanes
    cdef const double* passed = block.passes + earlier.depth * n_lanes
    cdef const double* passes = block.passes + edge.depth * n_lanes
    cdef const double* source
    cdef double* sums
    cdef double* shap
    cdef double t, weight, scale, term, if_passed, if_passes
    for point in range(tree.n_points):
        # (o − z) / f is (o / f − 1) / (1 − t), and the −1 cancels between the two edges.
        t, weight = tree.point[point], tree.point_weight[point]
        if_passed = -weight / ((1 - t) * (earlier.z * (1 - t) + t))
        if_passes = weight / ((1 - t) * (edge.z * (1 - t) + t))
        for k in range(tree.width):
            shap = block.shap + (tree.player[edge.parent] * block.n_outputs + k) * n_lanes
            sums = block.sums + ((edge.depth - 1) * tree.width + k) * size + point * n_lanes
            if tree.left[node]:
                source, scale = sums + tree.width * size, 1
            else:
                source = block.products + edge.depth * size + point * n_lanes
                scale = tree.value[node * tree.width + k]
            for lane in range(n_lanes):
                term = scale * source[lane]
                shap[lane] += term * (passed[lane] * if_passed + passes[lane] * if_passes)
                sums[lane] += term


cdef inline void explain_tree(const Tree* tree, const Block* block) noexcept nogil:
    """Walk the tree depth first. Left children are odd, and right ones follow them."""
    cdef Py_ssize_t i, n_sums = tree.width * tree.n_points * block.n_lanes
    cdef int32_t node = 0
    for i in range(block.n_lanes):
        block.passes[i] = 1
    for i in range(tree.n_points * block.n_lanes):
        block.products[i] = 1
    while True:
        if tree.left[node]:
            memset(block.sums + tree.edge[node].depth * n_sums, 0, n_sums * sizeof(double))
            node = tree.left[node]
        else:
            while node and not node & 1:
                ascend(tree, block, node)
                node = tree.edge[node].parent
            if not node:
                return
            ascend(tree, block, node)
            node += 1
        test_rows(tree, block, node)
        descend(tree, block, node)


cdef avx2_void explain_avx2(const Tree* tree, const Block* block) noexcept nogil:
    explain_tree(tree, block)


cdef baseline_void explain_baseline(const Tree* tree, const Block* block) noexcept nogil:
    explain_tree(tree, block)


cdef class Paths:
    """A forest's paths, given a compact feature number and a player for each split.

    Attributes
    ----------
    reach : (n_nodes,)
        The share of its tree's training weight that reaches each node.
    depths, n_players : (n_trees,)
        The most edges, and the most distinct players, on one path.
    """

    cdef readonly object reach, depths, n_players
    cdef tuple arrays
    cdef const int64_t[::1] first_node
    cdef Tree nodes  # Of all the trees.
    cdef Py_ssize_t n_outputs

    def __init__(self, forest, features, players):
        cdef Py_ssize_t tree, first, n_nodes = len(forest.left)
        edges = np.empty((n_nodes, sizeof(Edge) // sizeof(int32_t)), np.int32)
        self.reach = np.empty(n_nodes)
        self.first_node = np.ascontiguousarray(forest.first_node)
        self.n_outputs = len(forest.bias)
        self.arrays = tuple([
            np.ascontiguousarray(array) for array in (
                edges, forest.left, features, players, forest.threshold, forest.missing_left,
                forest.value, forest.weight,
            )
        ])
        self.nodes.edge = <Edge*>data_of(edges)
        self.nodes.left = <int32_t*>data_of(self.arrays[1])
        self.nodes.feature = <int32_t*>data_of(self.arrays[2])
        self.nodes.player = <int32_t*>data_of(self.arrays[3])
        self.nodes.threshold = <double*>data_of(self.arrays[4])
        self.nodes.missing_left = <uint8_t*>data_of(self.arrays[5])
        self.nodes.value = <double*>data_of(self.arrays[6])
        self.nodes.width = forest.value.shape[1]
        cdef const double* weight = <double*>data_of(self.arrays[7])
        cdef double* reach = <double*>data_of(self.reach)
        for tree in range(forest.n_trees):
            first = self.first_node[tree]
            trace_edges(
                self.first_node[tree + 1] - first, self.nodes.left + first,
                self.nodes.player + first, weight + first, <Edge*>self.nodes.edge + first,
                reach + first,
            )
        _, self.depths, _, self.n_players = np.maximum.reduceat(
            edges[:, :4], forest.first_node[:forest.n_trees]
        ).T

    def add_shap(
        self,
        const double[:, :, ::1] values,
        const int64_t[::1] n_points,
        const double[:, :, ::1] rules,
        double[:, :, :, ::1] shap_out,
        int n_threads,
    ):
        """Add the players' values for some blocks of rows.

        Parameters
        ----------
        values : (n_blocks, n_features, n_lanes)
            NaN wherever the trees see a missing value.
        n_points : (n_trees,)
        rules : (1 + most_points, 2, most_points)
            For each number of points, the points in (0, 1) and then their weights.
        shap_out : (n_blocks, n_players, n_outputs, n_lanes)
        """
        cdef Py_ssize_t index, n_levels = self.depths.max() + 1, n_lanes = values.shape[2]
        cdef Py_ssize_t n_products = n_levels * rules.shape[2]
        cdef double[:, :, ::1] scratch = np.empty(
            (n_threads, n_levels + n_products * (1 + self.nodes.width), n_lanes)
        )
        for index in prange(values.shape[0], nogil=True, num_threads=n_threads):
            self.explain_block(
                Block(
                    n_lanes, self.n_outputs, &values[index, 0, 0], &shap_out[index, 0, 0, 0],
                    &scratch[threadid(), 0, 0], &scratch[threadid(), n_levels, 0],
                    &scratch[threadid(), n_levels + n_products, 0],
                ),
                &n_points[0], &rules[0, 0, 0], rules.shape[2],
            )

    cdef void explain_block(
        self, Block block, const int64_t* n_points, const double* rules, Py_ssize_t most_points
    ) noexcept nogil:
        cdef Py_ssize_t index, first
        cdef Tree tree, nodes = self.nodes
        cdef double* shap = block.shap
        cdef const double* rule
        for index in range(self.first_node.shape[0] - 1):
            first, rule = self.first_node[index], rules + n_points[index] * 2 * most_points
            tree = Tree(
                nodes.edge + first, nodes.left + first, nodes.feature + first,
                nodes.player + first, nodes.threshold + first, nodes.missing_left + first,
                nodes.value + first * nodes.width, nodes.width, n_points[index], rule,
                rule + most_points,
            )
            block.shap = shap + index * nodes.width % self.n_outputs * block.n_lanes
            if use_avx2():
                explain_avx2(&tree, &block)
            else:
                explain_baseline(&tree, &block)
