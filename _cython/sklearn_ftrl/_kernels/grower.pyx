"""Growing one tree, leaf by leaf, layer by layer or obliviously.

The grower never sees a row. It asks a *source* for the histograms of nodes, giving it the
splits made so far, and the source may be one shard in memory or many on other machines::

    source.fill(splits, nodes, histograms)
    source.smaller_child(splits, left)  ->  0, 1, or None if it cannot tell cheaply

Of two siblings only the smaller is asked for; the other is their parent less that one.
"""

from heapq import heappop, heappush

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free

from sklearn_ftrl._kernels.arrays cimport data_of
from sklearn_ftrl._kernels.cells cimport is_occupied, subtract_cell, trace_of
from sklearn_ftrl._kernels.gain cimport Bounds, solve_leaf, solve_side
from sklearn_ftrl._kernels.histogram cimport Histogram
from sklearn_ftrl._kernels.oblivious cimport LayerNode, find_layer_split
from sklearn_ftrl._kernels.partition cimport Split
from sklearn_ftrl._kernels.sampling cimport subkey
from sklearn_ftrl._kernels.split cimport Choice, Eligible, Search, SplitFinder, tie_floor

# Past this, histograms are not kept for subtraction, and a layer is read in several parts.
cdef Py_ssize_t HISTOGRAM_BUDGET = 1 << 29


@cython.final
cdef class Node:
    cdef Py_ssize_t index, depth
    cdef Histogram histogram
    cdef Choice choice
    cdef double gain
    # The range that monotonic constraints leave for the values of this node and those below.
    cdef double lower, upper
    cdef double* value  # (n_outputs,)
    cdef int64_t* sides  # (2, n_words): the sums left and right of `choice`.
    cdef bint may_split
    cdef object groups  # The interaction groups that hold every feature on the path.

    def __dealloc__(self):
        free(self.value)
        free(self.sides)


@cython.final
cdef class Grower:
    """One tree as it grows.

    Parameters
    ----------
    rules : TreeRules
    n_outputs
        The length of a leaf's value.
    key
        Seeds the choice of features at each split.
    spare_histograms
        A list, kept between trees, that saves allocating them again.
    """

    cdef object rules, interactions, split_array, source, rank_array
    cdef SplitFinder finder
    cdef Eligible eligible
    cdef list nodes, spare_histograms
    # Families (parent, children) whose children await a search, and nodes that await a split.
    cdef list families, candidates
    cdef Py_ssize_t n_outputs, n_splits, max_depth, max_leaves, kept_bytes
    cdef bint is_leafwise, is_oblivious, by_layer, keeps_histograms, needs_gain
    cdef double complexity, max_step
    cdef uint64_t key

    def __init__(self, rules, Py_ssize_t n_outputs, uint64_t key, list spare_histograms):
        self.rules, self.n_outputs, self.key = rules, n_outputs, key
        self.spare_histograms, self.interactions = spare_histograms, rules.interactions
        self.max_depth, self.max_leaves = rules.max_depth, rules.max_leaves
        self.is_leafwise = rules.grow_policy == "leafwise"
        self.is_oblivious = rules.grow_policy == "oblivious"
        self.by_layer, self.needs_gain = rules.boost_by == "layer", rules.pruning == "pre"
        self.complexity, self.max_step = rules.tree_complexity, rules.max_delta_step
        self.eligible.directions = <int8_t*>data_of(rules.directions)
        self.split_array = np.empty((64, 4), dtype=np.int32)
        self.nodes, self.candidates = [], []
        self.families = [(None, [self.add_node(None)])]

    @property
    def splits(self):
        """(n_splits, 4): node, feature, bucket, missing left. Split i makes 2i+1 and 2i+2."""
        return self.split_array[: self.n_splits]

    @property
    def is_done(self):
        return not self.families

    def open_nodes(self):
        """Return the nodes that the next step will search."""
        return [(<Node>node).index for _, children in self.families for node in children]

    def to_arrays(self):
        """Return each split's threshold and gain, and each node's value as a leaf."""
        cdef Py_ssize_t i, k
        cdef const Split* splits = <Split*>data_of(self.split_array)
        cdef Node node
        arrays = (
            np.empty(self.n_splits), np.empty(self.n_splits),
            np.empty((len(self.nodes), self.n_outputs)),
        )
        cdef double[::1] thresholds = arrays[0], gains = arrays[1]
        cdef double[:, ::1] values = arrays[2]
        for i in range(self.n_splits):
            node = self.nodes[splits[i].node]
            thresholds[i], gains[i] = node.choice.threshold, node.gain
        for node in self.nodes:
            for k in range(self.n_outputs):
                values[node.index, k] = node.value[k]
        return arrays

    def grow(self, source, SplitFinder finder, ranks, Py_ssize_t n_drawn, bint one_layer):
        """Grow to the end, or by one layer if gradients or bins are about to change.

        `ranks` numbers the slots that this tree may use, with -1 for the others, and each
        search draws `n_drawn` of them. None stands for all slots at every search.
        """
        self.source, self.finder, self.keeps_histograms = source, finder, not one_layer
        self.rank_array, self.eligible.rank = ranks, <int32_t*>data_of(ranks)
        if ranks is not None:
            self.eligible.n_ranked, self.eligible.n_drawn = ranks.max(initial=-1) + 1, n_drawn
        while self.families:
            PyErr_CheckSignals()
            if self.is_oblivious:
                self.split_layer_alike()
            else:
                self.search_families()
                self.split_candidates()
            if one_layer:
                break
        if not self.families:
            for node in self.nodes:
                self.release(node)
        self.source = None

    cdef Node add_node(self, Node parent):
        cdef Node node = Node.__new__(Node)
        node.index, node.may_split = len(self.nodes), True
        node.lower, node.upper = -INFINITY, INFINITY
        node.value = <double*>calloc(self.n_outputs, sizeof(double))
        if node.value == NULL:
            raise MemoryError()
        if parent is not None:
            node.depth, node.lower, node.upper = parent.depth + 1, parent.lower, parent.upper
            if self.interactions is not None:
                node.groups = self.interactions.narrow(parent.groups, parent.choice.feature)
        self.nodes.append(node)
        return node

    # Histograms

    cdef Histogram new_histogram(self):
        cdef Py_ssize_t n_cells = self.finder.bins.table.first_cell[self.finder.bins.table.n_dense]
        cdef Py_ssize_t n_words = self.finder.objective.format.n_words
        cdef Histogram histogram
        while self.spare_histograms:
            histogram = self.spare_histograms.pop()
            if histogram.n_dense_cells == n_cells and histogram.n_words == n_words:
                return histogram
        return Histogram(n_cells, n_words)

    cdef release(self, Node node):
        if node.histogram is not None:
            self.spare_histograms.append(node.histogram)
            node.histogram = None

    cdef Py_ssize_t smaller_child(self, splits, Node parent, Node left) except -1:
        side = self.source.smaller_child(splits, left.index)
        if side is not None:
            return side
        cdef const int64_t* right = parent.sides + self.finder.objective.format.n_words
        return trace_of(&self.finder.objective.format, parent.sides) >= trace_of(
            &self.finder.objective.format, right
        )

    cdef fill_histograms(self, list families):
        """Give each child a histogram, in one request to the source.

        A larger sibling gets its parent's and comes second; the first is still to be subtracted.
        """
        cdef Node parent, child
        cdef list children, asked = []
        splits = self.splits
        for parent, children in families:
            if parent is None or parent.histogram is None:
                for child in children:
                    child.histogram = self.new_histogram()
                asked += children
                continue
            # A child is alone here if its sibling has no rows.
            if len(children) == 2:
                if self.smaller_child(splits, parent, children[0]):
                    children.reverse()
                child = children[0]
                child.histogram = self.new_histogram()
                child.histogram.parent = parent.histogram
                asked.append(child)
            self.kept_bytes -= parent.histogram.n_bytes()
            child = children[len(children) - 1]
            child.histogram, parent.histogram = parent.histogram, None
        if asked:
            self.source.fill(
                splits, [child.index for child in asked], [child.histogram for child in asked]
            )

    cdef keep_or_release(self, Node node):
        cdef Py_ssize_t n_bytes = node.histogram.n_bytes()
        if (
            self.keeps_histograms and node.choice.feature >= 0
            and node.depth + 1 < self.max_depth
            and (self.is_oblivious or self.kept_bytes + n_bytes < HISTOGRAM_BUDGET)
        ):
            self.kept_bytes += n_bytes
        else:
            self.release(node)

    # Values

    cdef Bounds step_bounds(self, Node node) noexcept:
        cdef double base = node.value[0] if self.by_layer else 0
        cdef double rate = self.finder.objective.learning_rate
        return Bounds((node.lower - base) / rate, (node.upper - base) / rate)

    cdef double solve(self, Node node, const int64_t* cell) noexcept:
        """Leave the steps of a cell within `node` in the first workspace; return its score."""
        cdef double* steps = self.finder.workers[0].scan.steps
        cdef double* factor = self.finder.workers[0].scan.factor
        if self.is_oblivious:
            return solve_side(&self.finder.objective, cell, self.step_bounds(node), steps, factor)
        return solve_leaf(&self.finder.objective, cell, self.step_bounds(node), steps, factor)

    cdef void set_value(self, Node node, Node parent, const int64_t* cell) noexcept:
        cdef const double* steps = self.finder.workers[0].scan.steps
        cdef Py_ssize_t k
        cdef double value
        self.solve(parent, cell)
        for k in range(self.n_outputs):
            value = max(-self.max_step, min(steps[k], self.max_step))
            value *= self.finder.objective.learning_rate
            value += parent.value[k] if self.by_layer else 0.0
            node.value[k] = max(parent.lower, min(value, parent.upper))

    cdef void order_children(self, Node parent, Node left, Node right) noexcept:
        """Divide the range of values at a monotonic split, so that no leaf below can cross."""
        cdef int direction = self.eligible.directions[parent.choice.feature]
        if direction * (right.value[0] - left.value[0]) < 0:
            left.value[0] = right.value[0] = parent.value[0]
        cdef double middle = (left.value[0] + right.value[0]) / 2
        if direction > 0:
            left.upper = right.lower = middle
        elif direction < 0:
            left.lower = right.upper = middle

    # Searches

    cdef object prepare_search(self, Node node):
        """Set what a search may use; return an array that must outlive it."""
        is_allowed = None if self.interactions is None else self.interactions.allowed(node.groups)
        self.eligible.is_allowed = <uint8_t*>data_of(is_allowed)
        self.eligible.key = subkey(self.key, node.index)
        if node.index == 0 and not self.by_layer:
            self.set_value(node, node, node.histogram.sums.total)
        return is_allowed

    cdef bint is_worth(self, double score, double old_score, Py_ssize_t n_nodes, double* gain):
        """Compute a gain, taking a tie with the old score as none; return whether to split."""
        gain[0] = 0 if old_score >= tie_floor(score) and score >= tie_floor(old_score) else (
            score - old_score
        )
        gain[0] -= n_nodes * self.complexity
        return gain[0] > 0 or not self.needs_gain

    cdef take_choice(self, Node node, Choice choice):
        cdef Py_ssize_t n_words = self.finder.objective.format.n_words
        node.choice = choice
        node.sides = <int64_t*>calloc(2 * n_words, sizeof(int64_t))
        if node.sides == NULL:
            raise MemoryError()
        if node.histogram is not None:
            self.finder.sum_left(&node.histogram.sums, choice, node.sides)
            subtract_cell(node.histogram.sums.total, node.sides, n_words, node.sides + n_words)

    cdef search(self, list siblings):
        cdef Search searches[2]
        cdef Node node = siblings[0]
        cdef Py_ssize_t i, n_nodes = len(siblings)
        cdef bint subtracts = node.histogram.parent is not None
        node.histogram.parent, masks = None, []
        for i in range(n_nodes):
            node = siblings[i]
            masks.append(self.prepare_search(node))
            searches[i].sums, searches[i].bounds = &node.histogram.sums, self.step_bounds(node)
            searches[i].eligible, searches[i].is_wanted = self.eligible, node.may_split
        with nogil:
            self.finder.find(searches, n_nodes, subtracts)
        for i in range(n_nodes):
            node = siblings[i]
            node.choice.feature = -1
            if searches[i].choice.feature >= 0 and self.is_worth(
                searches[i].choice.score, self.solve(node, node.histogram.sums.total), 1, &node.gain
            ):
                self.take_choice(node, searches[i].choice)
                heappush(self.candidates, (-node.gain, node.index))
            self.keep_or_release(node)

    cdef search_families(self):
        cdef Py_ssize_t n_cells = self.finder.bins.table.first_cell[self.finder.bins.table.n_dense]
        cdef Py_ssize_t n_bytes = 8 * (n_cells + 1) * self.finder.objective.format.n_words
        cdef Py_ssize_t n_at_once = max(1, HISTOGRAM_BUDGET // (4 * n_bytes))
        while self.families:
            PyErr_CheckSignals()
            families, self.families = self.families[:n_at_once], self.families[n_at_once:]
            self.fill_histograms(families)
            for _, children in families:
                self.search(children)

    # Splits

    cdef tuple split(self, Node parent):
        cdef Node left = self.add_node(parent), right = self.add_node(parent)
        cdef Py_ssize_t n_words = self.finder.objective.format.n_words
        if self.n_splits == len(self.split_array):
            self.split_array = np.concatenate([self.split_array, self.split_array])
        (<Split*>data_of(self.split_array))[self.n_splits] = Split(
            <int32_t>parent.index, parent.choice.feature, parent.choice.bucket,
            parent.choice.missing_left,
        )
        self.n_splits += 1
        self.set_value(left, parent, parent.sides)
        self.set_value(right, parent, parent.sides + n_words)
        if self.eligible.directions != NULL:
            self.order_children(parent, left, right)
        return left, right

    cdef bint could_split(self, const int64_t* cell) noexcept:
        """Return whether a node is large enough for two children within the limits."""
        return self.by_layer or (
            trace_of(&self.finder.objective.format, cell)
            >= 2 * self.finder.objective.min_node_weight * (1 - 1e-9)
            and (not self.finder.objective.format.has_count or (
                cell[self.finder.objective.format.n_words - 1]
                * self.finder.objective.format.count_unit >= 2 * self.finder.objective.min_count
            ))
        )

    cdef split_candidates(self):
        """Split the best nodes first: a whole layer, or until one has children to search."""
        cdef Node parent, left, right
        while self.candidates and self.n_splits + 1 < self.max_leaves:
            parent = self.nodes[heappop(self.candidates)[1]]
            left, right = self.split(parent)
            left.may_split = self.could_split(parent.sides)
            right.may_split = self.could_split(parent.sides + self.finder.objective.format.n_words)
            if left.depth < self.max_depth and (left.may_split or right.may_split):
                self.families.append((parent, [left, right]))
                if self.is_leafwise:
                    break
        if self.n_splits + 1 >= self.max_leaves:
            self.families = []

    cdef split_layer_alike(self):
        """Split every node of the last layer, with rows or not, by one rule."""
        cdef list layer = self.nodes[len(self.nodes) // 2 :]
        cdef Node node, first = layer[0]
        cdef Py_ssize_t side, n_words = self.finder.objective.format.n_words
        cdef double gain = 0
        self.fill_histograms(self.families)
        for node in layer:
            if node.histogram is not None and node.histogram.parent is not None:
                node.histogram.parent.subtract(node.histogram, &self.finder.objective.format)
                node.histogram.parent = None
        self.families = []
        cdef Choice choice = self.search_layer(layer, &gain)
        if choice.feature < 0:
            return
        for node in layer:
            self.take_choice(node, choice)
            node.gain = gain / len(layer)
            children = self.split(node)
            if first.depth + 1 < self.max_depth:
                # In a stream, the next layer reads other rows, which may reach any node.
                children = [
                    children[side] for side in range(2) if self.by_layer
                    or is_occupied(&self.finder.objective.format, node.sides + side * n_words)
                ]
                if children:
                    self.families.append((node, children))
            if node.histogram is not None:
                self.keep_or_release(node)

    cdef Choice search_layer(self, list layer, double* gain) except *:
        cdef Node node, first = layer[0]
        cdef Py_ssize_t n_nodes = 0
        cdef double old_score = 0
        storage = np.empty(len(layer) * sizeof(LayerNode), dtype=np.uint8)
        cdef LayerNode* nodes = <LayerNode*>data_of(storage)
        _is_allowed = self.prepare_search(first)
        for node in layer:
            if node.histogram is not None and is_occupied(
                &self.finder.objective.format, node.histogram.sums.total
            ):
                nodes[n_nodes] = LayerNode(
                    &node.histogram.sums, self.step_bounds(node),
                    self.solve(node, node.histogram.sums.total),
                )
                old_score += nodes[n_nodes].score
                n_nodes += 1
        cdef Choice choice = find_layer_split(self.finder, nodes, n_nodes, &self.eligible)
        if choice.feature >= 0 and not self.is_worth(choice.score, old_score, n_nodes, gain):
            choice.feature = -1
        return choice
