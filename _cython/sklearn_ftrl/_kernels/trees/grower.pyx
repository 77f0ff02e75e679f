# distutils: language = c++
"""Growing trees, leaf by leaf, layer by layer or obliviously.

A grower never sees a row. It asks a `Source` for the histograms of nodes. Of two siblings only
the smaller is asked for; the other is their parent less that one.

Growth needs no GIL, so the trees of several classes can each take a thread.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cython.operator cimport dereference
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset
from libc.time cimport time, time_t
from libcpp.set cimport set
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from sklearn_ftrl._kernels.base.arrays cimport data_of
from sklearn_ftrl._kernels.trees.cells cimport Format, is_occupied, subtract_cell, trace_of
from sklearn_ftrl._kernels.trees.gain cimport Bounds, Objective, solve_leaf, solve_side
from sklearn_ftrl._kernels.trees.histogram cimport (
    HistogramPool, Sums, count_bytes, free_sums, subtract,
)
from sklearn_ftrl._kernels.trees.oblivious cimport LayerNode, find_layer_split
from sklearn_ftrl._kernels.trees.partition cimport Split, Splits
from sklearn_ftrl._kernels.trees.sampling cimport subkey
from sklearn_ftrl._kernels.trees.source cimport Request, Source
from sklearn_ftrl._kernels.trees.split cimport Choice, Eligible, Search, SplitFinder, tie_floor

# Past this, histograms are not kept for subtraction, and a layer is read in several parts.
cdef Py_ssize_t HISTOGRAM_BUDGET = 1 << 29

cdef struct Node:
    Py_ssize_t depth
    Sums* histogram  # Or NULL.
    Choice choice
    double gain
    # The range that monotonic constraints leave for the values of this node and those below.
    double lower
    double upper
    bint may_split

cdef struct Family:
    # Children that await a search. The root has the parent -1.
    Py_ssize_t parent
    Py_ssize_t n_children
    Py_ssize_t children[2]

# The negated gain and the index of a node that awaits a split, so that the best comes first.
ctypedef pair[double, Py_ssize_t] Candidate


@cython.final
cdef class Grower:
    """One tree as it grows.

    Parameters
    ----------
    options : TreeOptions
    n_outputs
        The length of a leaf's value.
    key
        Seeds the choice of features at each split.
    """

    cdef object options, rank_array
    cdef Source source
    cdef SplitFinder finder
    cdef const Objective* objective
    cdef PyObject* pool
    cdef Eligible eligible
    cdef vector[Node] nodes
    cdef vector[double] values  # (n_nodes, n_outputs)
    cdef vector[int64_t] sides  # (n_nodes, 2, n_words): the sums left and right of its choice.
    cdef vector[Split] made
    cdef vector[Family] families
    cdef vector[Request] requests
    cdef set[Candidate] candidates
    cdef const uint8_t[:, ::1] groups  # (n_groups, n_features), for interaction constraints.
    cdef vector[uint8_t] is_allowed[2]
    cdef Py_ssize_t n_outputs, n_words, n_cells, max_depth, max_leaves, kept_bytes, budget
    cdef bint is_leafwise, is_oblivious, by_layer, one_layer, needs_gain, has_groups
    cdef double complexity, max_step
    cdef uint64_t key

    def __init__(self, options, Py_ssize_t n_outputs, uint64_t key):
        self.options, self.n_outputs, self.key = options, n_outputs, key
        self.max_depth, self.max_leaves = options.max_depth, options.max_leaves
        self.is_leafwise = options.grow_policy == "leafwise"
        self.is_oblivious = options.grow_policy == "oblivious"
        self.by_layer, self.needs_gain = options.boost_by == "layer", options.pruning == "pre"
        self.complexity, self.max_step = options.tree_complexity, options.max_delta_step
        self.one_layer, self.has_groups = options.changes_by_layer, options.interactions is not None
        self.eligible.directions = <int8_t*>data_of(options.directions)
        self.eligible.draws_thresholds = options.random_thresholds
        if self.has_groups:
            self.groups = np.ascontiguousarray(options.interactions).view(np.uint8)
        self.add_node(0, -INFINITY, INFINITY)
        self.await_search(-1, 0, 1)

    def __dealloc__(self):
        for index in range(self.nodes.size()):
            free_sums(self.nodes[index].histogram)

    @property
    def splits(self):
        """(n_splits, 4): node, feature, bucket, missing left. Split i makes 2i+1 and 2i+2."""
        splits = np.empty((self.made.size(), 4), dtype=np.int32)
        if self.made.size():
            memcpy(data_of(splits), self.made.data(), self.made.size() * sizeof(Split))
        return splits

    @property
    def is_done(self):
        return self.families.empty()

    def open_nodes(self):
        """Return the nodes that the next step will search."""
        cdef Family family
        return [family.children[i] for family in self.families for i in range(family.n_children)]

    def to_arrays(self):
        """Return each split's threshold and gain, and each node's value as a leaf."""
        found = np.empty((2, self.made.size()))
        values = np.empty((self.nodes.size(), self.n_outputs))
        cdef double* out = <double*>data_of(found)
        cdef size_t i, n_splits = self.made.size()
        for i in range(n_splits):
            out[i] = self.nodes[self.made[i].node].choice.threshold
            out[n_splits + i] = self.nodes[self.made[i].node].gain
        memcpy(data_of(values), self.values.data(), self.values.size() * sizeof(double))
        return found[0], found[1], values

    def prepare(self, Source source not None, SplitFinder finder not None, ranks, n_drawn):
        """Take what the next `grow_trees` will work with.

        `ranks` numbers the slots that this tree may use, with -1 for the others, and each
        search draws `n_drawn` of them. None stands for all slots at every search, and does
        not allow random thresholds.
        """
        self.source, self.finder, self.objective = source, finder, &finder.objective
        self.n_words = finder.objective.format.n_words
        self.n_cells = finder.bins.table.first_cell[finder.bins.table.n_dense]
        self.rank_array, self.eligible.rank = ranks, <int32_t*>data_of(ranks)
        if ranks is not None:
            self.eligible.n_ranked, self.eligible.n_drawn = ranks.max(initial=-1) + 1, n_drawn

    cdef int advance(self, PyObject* pool, time_t second) except -1 nogil:
        """Grow until the end, the end of a layer or the end of a second of the clock."""
        cdef size_t index
        self.pool = pool
        while not self.families.empty():
            if self.is_oblivious:
                self.split_layer_alike()
            elif self.search_families():
                self.split_candidates()
            else:
                return 1
            if self.one_layer:
                break
            if time(NULL) != second:
                return 1
        for index in range(self.nodes.size()):
            self.release(&self.nodes[index])
        return 0

    cdef int add_node(self, Py_ssize_t depth, double lower, double upper) except -1 nogil:
        self.values.resize(self.values.size() + self.n_outputs)
        self.nodes.push_back(Node(depth, NULL, Choice(-1, 0, True, 0, 0), 0, lower, upper, True))
        return 0

    cdef int await_search(self, Py_ssize_t parent, Py_ssize_t first, int n) except -1 nogil:
        cdef Family family
        family.parent, family.n_children = parent, n
        family.children[0], family.children[1] = first, first + 1
        self.families.push_back(family)
        return 0

    cdef inline double* value_of(self, Py_ssize_t index) noexcept nogil:
        return &self.values[index * self.n_outputs]

    cdef inline int64_t* side_of(self, Py_ssize_t index, int side) noexcept nogil:
        return &self.sides[(2 * index + side) * self.n_words]

    cdef inline Splits splits_so_far(self) noexcept nogil:
        return Splits(self.made.data(), self.made.size())

    # Histograms

    cdef int request(self, Py_ssize_t index, Sums* parent) except -1 nogil:
        cdef Sums* sums = (<HistogramPool>self.pool).take(self.n_cells, self.n_words)
        self.nodes[index].histogram, sums.parent = sums, parent
        self.requests.push_back(Request(index, sums))
        return 0

    cdef void release(self, Node* node) noexcept nogil:
        if node.histogram != NULL:
            (<HistogramPool>self.pool).give(node.histogram)
            node.histogram = NULL

    cdef int put_smaller_first(self, Family* family) except -1 nogil:
        cdef const Format* format = &self.objective.format
        cdef int side = self.source.smaller_child(self.splits_so_far(), family.children[0])
        if side < 0:
            side = trace_of(format, self.side_of(family.parent, 0)) >= trace_of(
                format, self.side_of(family.parent, 1)
            )
        if side:
            family.children[0], family.children[1] = family.children[1], family.children[0]
        return 0

    cdef int fill_histograms(self, size_t first_family) except -1 nogil:
        """Give each child of the last families a histogram, in one request to the source.

        A larger sibling gets its parent's and comes second; the first is still to be subtracted.
        """
        cdef Family* family
        cdef Sums* whole
        cdef Py_ssize_t i, place
        self.requests.clear()
        for place in range(<Py_ssize_t>first_family, <Py_ssize_t>self.families.size()):
            family = &self.families[place]
            whole = <Sums*>NULL if family.parent < 0 else self.nodes[family.parent].histogram
            if whole == NULL:
                for i in range(family.n_children):
                    self.request(family.children[i], NULL)
                continue
            # A child is alone here if its sibling has no rows.
            if family.n_children == 2:
                self.put_smaller_first(family)
                self.request(family.children[0], whole)
            self.kept_bytes -= count_bytes(whole)
            self.nodes[family.children[family.n_children - 1]].histogram = whole
            self.nodes[family.parent].histogram = NULL
        if not self.requests.empty():
            self.source.fill(self.splits_so_far(), self.requests.data(), self.requests.size())
        return 0

    cdef void keep_or_release(self, Node* node, bint will_split) noexcept nogil:
        cdef Py_ssize_t n_bytes = count_bytes(node.histogram)
        if (
            will_split and not self.one_layer and node.depth + 1 < self.max_depth
            and (self.is_oblivious or self.kept_bytes + n_bytes < self.budget)
        ):
            self.kept_bytes += n_bytes
        else:
            self.release(node)

    # Values

    cdef Bounds step_bounds(self, Py_ssize_t index) noexcept nogil:
        cdef double base = self.value_of(index)[0] if self.by_layer else 0
        cdef double rate = self.objective.learning_rate
        return Bounds(
            (self.nodes[index].lower - base) / rate, (self.nodes[index].upper - base) / rate
        )

    cdef double solve(self, Py_ssize_t index, const int64_t* cell) noexcept nogil:
        """Leave the steps of a cell within a node in the first workspace; return its score."""
        cdef double* steps = self.finder.workers[0].scan.steps
        cdef double* factor = self.finder.workers[0].scan.factor
        if self.is_oblivious:
            return solve_side(self.objective, cell, self.step_bounds(index), steps, factor)
        return solve_leaf(self.objective, cell, self.step_bounds(index), steps, factor)

    cdef void set_value(
        self, Py_ssize_t index, Py_ssize_t parent, const int64_t* cell
    ) noexcept nogil:
        cdef const double* steps = self.finder.workers[0].scan.steps
        cdef Py_ssize_t k
        cdef double value
        self.solve(parent, cell)
        for k in range(self.n_outputs):
            value = max(-self.max_step, min(steps[k], self.max_step))
            value *= self.objective.learning_rate
            value += self.value_of(parent)[k] if self.by_layer else 0.0
            self.value_of(index)[k] = max(
                self.nodes[parent].lower, min(value, self.nodes[parent].upper)
            )

    cdef void order_children(self, Py_ssize_t parent, Py_ssize_t left) noexcept nogil:
        """Divide the range of values at a monotonic split, so that no leaf below can cross."""
        cdef int direction = self.eligible.directions[self.nodes[parent].choice.feature]
        cdef double* values = self.value_of(left)  # Constraints need a single output.
        if direction * (values[1] - values[0]) < 0:
            values[0] = values[1] = self.value_of(parent)[0]
        cdef double middle = (values[0] + values[1]) / 2
        if direction != 0:
            self.nodes[left + (direction < 0)].upper = middle
            self.nodes[left + (direction > 0)].lower = middle

    # Searches

    cdef int allow_features(self, Py_ssize_t index, vector[uint8_t]* mask) except -1 nogil:
        """Mark the features of each interaction group that holds all those on a node's path."""
        cdef Py_ssize_t group, feature, node
        mask.assign(self.groups.shape[1], 0)
        for group in range(self.groups.shape[0]):
            node = index
            while node > 0 and self.groups[group, self.made[(node - 1) // 2].feature]:
                node = self.made[(node - 1) // 2].node
            for feature in range(self.groups.shape[1] if node == 0 else 0):
                mask.data()[feature] |= self.groups[group, feature]
        return 0

    cdef int prepare_search(self, Py_ssize_t index, int sibling) except -1 nogil:
        """Set what the search of a node may use."""
        if self.has_groups:
            self.allow_features(index, &self.is_allowed[sibling])
            self.eligible.is_allowed = self.is_allowed[sibling].data()
        self.eligible.key = subkey(self.key, index)
        if index == 0 and not self.by_layer:
            self.set_value(0, 0, self.nodes[0].histogram.total)
        return 0

    cdef bint is_worth(
        self, double score, double old_score, Py_ssize_t n_nodes, double* gain
    ) noexcept nogil:
        """Compute a gain, taking a tie with the old score as none; return whether to split."""
        gain[0] = 0 if old_score >= tie_floor(score) and score >= tie_floor(old_score) else (
            score - old_score
        )
        gain[0] -= n_nodes * self.complexity
        return gain[0] > 0 or not self.needs_gain

    cdef int take_choice(self, Py_ssize_t index, Choice choice) except -1 nogil:
        cdef const Sums* sums = self.nodes[index].histogram
        self.nodes[index].choice = choice
        self.sides.resize(2 * self.nodes.size() * self.n_words)
        if sums == NULL:
            memset(self.side_of(index, 0), 0, 2 * self.n_words * sizeof(int64_t))
            return 0
        self.finder.sum_left(sums, choice, self.side_of(index, 0))
        subtract_cell(sums.total, self.side_of(index, 0), self.n_words, self.side_of(index, 1))
        return 0

    cdef int search(self, const Family* family) except -1 nogil:
        cdef Search searches[2]
        cdef Node* node = &self.nodes[family.children[0]]
        cdef Py_ssize_t index
        cdef int i
        cdef bint will_split, subtracts = node.histogram.parent != NULL
        node.histogram.parent = NULL
        for i in range(family.n_children):
            index = family.children[i]
            self.prepare_search(index, i)
            searches[i].sums = self.nodes[index].histogram
            searches[i].bounds = self.step_bounds(index)
            searches[i].eligible, searches[i].is_wanted = self.eligible, self.nodes[index].may_split
        self.finder.find(searches, family.n_children, subtracts)
        for i in range(family.n_children):
            index = family.children[i]
            node = &self.nodes[index]
            will_split = searches[i].choice.feature >= 0 and self.is_worth(
                searches[i].choice.score, self.solve(index, node.histogram.total), 1, &node.gain
            )
            if will_split:
                self.take_choice(index, searches[i].choice)
                self.candidates.insert(Candidate(-node.gain, index))
            self.keep_or_release(node, will_split)
        return 0

    cdef bint search_families(self) except -1 nogil:
        """Search as many families as memory allows; return whether that was all."""
        cdef size_t n_at_once = max(1, self.budget // (32 * (self.n_cells + 1) * self.n_words))
        cdef size_t place, first = self.families.size() - min(n_at_once, self.families.size())
        self.fill_histograms(first)
        for place in range(first, self.families.size()):
            self.search(&self.families[place])
        self.families.resize(first)
        return first == 0

    # Splits

    cdef Py_ssize_t split(self, Py_ssize_t index) except -1 nogil:
        """Return the new left child."""
        cdef Node parent = self.nodes[index]
        cdef Py_ssize_t left = self.nodes.size()
        cdef int side
        self.made.push_back(Split(
            <int32_t>index, parent.choice.feature, parent.choice.bucket, parent.choice.missing_left
        ))
        for side in range(2):
            self.add_node(parent.depth + 1, parent.lower, parent.upper)
            self.set_value(left + side, index, self.side_of(index, side))
            self.nodes[left + side].may_split = self.could_split(self.side_of(index, side))
        if self.eligible.directions != NULL:
            self.order_children(index, left)
        return left

    cdef bint could_split(self, const int64_t* cell) noexcept nogil:
        """Return whether a node is large enough for two children within the limits."""
        cdef const Format* format = &self.objective.format
        return self.by_layer or (
            trace_of(format, cell) >= 2 * self.objective.min_node_weight * (1 - 1e-9)
            and (
                not format.has_count
                or cell[format.n_words - 1] * format.count_unit >= 2 * self.objective.min_count
            )
        )

    cdef int split_candidates(self) except -1 nogil:
        """Split the best nodes first: a whole layer, or until one has children to search."""
        cdef Py_ssize_t parent, left, n_to_make = self.max_leaves - 1 - self.made.size()
        cdef Candidate worst
        # A node with too many better ones before it stays a leaf, and needs no histogram.
        while <Py_ssize_t>self.candidates.size() > n_to_make:
            worst = dereference(self.candidates.rbegin())
            self.candidates.erase(worst)
            self.forget_histogram(&self.nodes[worst.second])
        while not self.candidates.empty():
            parent = dereference(self.candidates.begin()).second
            self.candidates.erase(self.candidates.begin())
            left = self.split(parent)
            if self.nodes[left].depth < self.max_depth and (
                self.nodes[left].may_split or self.nodes[left + 1].may_split
            ):
                self.await_search(parent, left, 2)
                if self.is_leafwise:
                    break
            else:
                self.forget_histogram(&self.nodes[parent])
        if <Py_ssize_t>self.made.size() + 1 >= self.max_leaves:
            self.families.clear()
        return 0

    cdef void forget_histogram(self, Node* node) noexcept nogil:
        self.kept_bytes -= 0 if node.histogram == NULL else count_bytes(node.histogram)
        self.release(node)

    cdef int split_layer_alike(self) except -1 nogil:
        """Split every node of the last layer, with rows or not, by one rule."""
        cdef Py_ssize_t index, left, stop = self.nodes.size(), first = stop // 2
        cdef const Format* format = &self.objective.format
        cdef bint has_left, has_right
        cdef double gain = 0
        cdef Sums* sums
        self.fill_histograms(0)
        for index in range(first, stop):
            sums = self.nodes[index].histogram
            if sums != NULL and sums.parent != NULL:
                subtract(sums.parent, sums, format)
                sums.parent = NULL
        self.families.clear()
        cdef Choice choice = self.search_layer(first, stop, &gain)
        for index in range(first, stop if choice.feature >= 0 else first):
            self.take_choice(index, choice)
            self.nodes[index].gain = gain / (stop - first)
            left = self.split(index)
            # In a stream, the next layer reads other rows, which may reach any node.
            has_left = self.by_layer or is_occupied(format, self.side_of(index, 0))
            has_right = self.by_layer or is_occupied(format, self.side_of(index, 1))
            if self.nodes[left].depth < self.max_depth and (has_left or has_right):
                self.await_search(index, left + (not has_left), has_left + has_right)
            if self.nodes[index].histogram != NULL:
                self.keep_or_release(&self.nodes[index], True)
        return 0

    cdef Choice search_layer(self, Py_ssize_t first, Py_ssize_t stop, double* gain) except * nogil:
        cdef vector[LayerNode] layer
        cdef Py_ssize_t index
        cdef const Sums* sums
        cdef double old_score = 0
        self.prepare_search(first, 0)
        for index in range(first, stop):
            sums = self.nodes[index].histogram
            if sums != NULL and is_occupied(&self.objective.format, sums.total):
                layer.push_back(
                    LayerNode(sums, self.step_bounds(index), self.solve(index, sums.total))
                )
                old_score += layer.back().score
        cdef Choice choice = find_layer_split(
            self.finder, layer.data(), layer.size(), &self.eligible
        )
        if choice.feature >= 0 and not self.is_worth(choice.score, old_score, layer.size(), gain):
            choice.feature = -1
        return choice


def grow_trees(list growers, list pools):
    """Grow prepared trees to their end, or by a layer if gradients or bins then change.

    There is a `HistogramPool` for each thread. With several, each tree must have a source and
    a finder of its own, for one thread.
    """
    cdef vector[PyObject*] waiting, pool_of
    cdef vector[int] is_unfinished
    cdef Py_ssize_t i
    cdef time_t second
    cdef Grower grower
    cdef HistogramPool pool
    for pool in pools:
        pool_of.push_back(<PyObject*>pool)
    for grower in growers:
        grower.budget = HISTOGRAM_BUDGET // len(pools)
        waiting.push_back(<PyObject*>grower)
    while not waiting.empty():
        PyErr_CheckSignals()
        second = time(NULL)
        is_unfinished.resize(waiting.size())
        if waiting.size() == 1:
            # Outside a parallel region, the tree may start threads of its own.
            with nogil:
                is_unfinished[0] = (<Grower>waiting[0]).advance(pool_of[0], second)
        else:
            for i in prange(
                <Py_ssize_t>waiting.size(), nogil=True, schedule="dynamic",
                num_threads=pool_of.size(),
            ):
                is_unfinished[i] = time(NULL) != second or (<Grower>waiting[i]).advance(
                    pool_of[threadid()], second
                )
        for i in reversed(range(<Py_ssize_t>waiting.size())):
            if not is_unfinished[i]:
                waiting.erase(waiting.begin() + i)
