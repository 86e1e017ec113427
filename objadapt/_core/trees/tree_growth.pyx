"""Grow least-squares trees, for any number of outputs, on binned features.

Only the lighter sibling's rows are counted: the other's histogram is their parent's less that one.
The sibling with fewer rows is split first, so at most log2(n) histograms are alive.

Each thread owns a shard of the rows, which it partitions and counts, and a part of the features,
whose histograms it merges and searches. With one shard, each part counts its own features instead.
Sums are exact and ties go to the first feature, so the threads change no bit.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, frexp, ldexp
from libc.stdint cimport int32_t, uint8_t, uintptr_t
from libc.string cimport memcpy, memset

from ..shared.crew cimport OA_MOST_THREADS, Crew, oa_crew, share, state_of
from .histograms cimport (
    OA_PANEL, OA_SCRATCH, Limits, oa_best_bin, oa_best_subset, oa_fill_dense, oa_fill_sparse,
    oa_finish_bins, oa_first_entry, oa_mass, oa_merge_bins, oa_partition, oa_prepare_partition,
    oa_round_column,
)
from .rows cimport STRETCH, n_stretches

PANEL = OA_PANEL
oa_prepare_partition()

cdef enum:
    POLL_EVERY = 100_000_000  # additions between two looks for Ctrl-C


cdef struct Split:
    double score
    int32_t feature  # -1 if there is none
    int32_t bin  # the last one that goes left, counted within the feature; -1 for a subset
    bint nan_left
    uint8_t subset[32]  # a bit for each category that goes left


cdef struct Node:
    Split split
    int32_t child  # the left one, and the right one is next; of a leaf, its number
    int32_t depth
    bint splittable
    bint has_rows  # two leaves do without: their rows go there straight from the parent


cdef struct Waiting:
    Py_ssize_t node
    double* histogram


cdef struct Span:
    int32_t start, stop


cdef double[:, ::1] aligned(Py_ssize_t n, Py_ssize_t length):
    """Return `n` uninitialised rows of at least `length` doubles, each starting a cache line."""
    length += -length & 7
    cdef double[::1] memory = np.empty(n * length + 8)
    cdef Py_ssize_t skip = (64 - <uintptr_t>&memory[0] % 64) % 64 // 8
    return memory.base[skip:skip + n * length].reshape(n, length)


cdef inline double rounder(double bound) noexcept nogil:
    """Adding this and taking it away rounds numbers so that sums up to `bound` are exact."""
    cdef int exponent
    frexp(bound, &exponent)
    return ldexp(3.0, exponent)


cdef inline int has(const uint8_t* subset, Py_ssize_t member) noexcept nogil:
    return subset[member >> 3] >> (member & 7) & 1


cdef enum Phase:
    WEIGH, TABULATE, DIVIDE, SEARCH, LABEL


cdef void do_task(void* grower, Py_ssize_t task, int caller) noexcept nogil:
    (<Grower>grower).work(task, caller)


@cython.final
cdef class Grower:
    """Room to grow one tree after another on `bins`. One thread at a time may call it.

    `alpha` is added to the weight that divides a leaf's sums, and `smoothing` to the weight that
    divides a category's when the categories are put in order.
    """

    cdef:
        const Py_ssize_t[::1] offsets, columns, indptr
        const double[::1] edges
        const uint8_t[::1] categorical
        const uint8_t[:, ::1] by_row, by_column
        const int32_t[::1] entries, zero_bins
        bint sparse, busy, stopped
        Py_ssize_t n_rows, n_outputs, width, max_depth, n_shards, n_parts
        Limits limits
        double* table
        double[:, ::1] table_memory, histograms, counted, scratch, sums, masses, node_memory
        double[::1] roundings
        # A shard has two lanes of rows: those with weight, and those that are only sent to a leaf.
        int32_t[:, ::1] order, spare
        uint8_t[:, ::1] codes  # of a sparse feature, while its node is partitioned
        Span[:, ::1] spans  # where each lane has each node's rows
        Node* nodes
        Split proposals[OA_MOST_THREADS][4]  # each part's best for two siblings, and a gap
        Waiting stack[34]
        # The tree in hand:
        const double* residual
        const double* weight
        const double* curvature
        const Py_ssize_t* features
        int32_t* leaf
        Py_ssize_t n_features, n_nodes, n_leaves, top, parent
        double scale
        Phase phase
        oa_crew* crew
        object error
        char own_cache_line[128]
        Py_ssize_t unpolled

    def __cinit__(self, bins, Py_ssize_t n_rows, Py_ssize_t n_outputs, Py_ssize_t max_depth,
                  double alpha, double smoothing, Py_ssize_t n_shards, Py_ssize_t n_parts):
        if not (0 < n_outputs < 2**20 and 0 < n_rows < 2**31):
            raise ValueError("a tree needs an output, and from 1 to 2**31 - 1 rows")
        if not (max_depth >= 1 and alpha >= 0 and smoothing >= 0):
            raise ValueError("max_depth must be positive, and the penalties not negative")
        self.n_rows, self.n_outputs, self.max_depth = n_rows, n_outputs, max_depth
        self.n_shards = max(min(n_shards, OA_MOST_THREADS, n_stretches(n_rows)), 1)
        self.n_parts = max(min(n_parts, OA_MOST_THREADS), self.n_shards)
        self.width = (n_outputs + 8) // 8 * 8
        if n_outputs < 4:
            self.width = 2 if n_outputs == 1 else 4
        self.limits.alpha, self.limits.smoothing = alpha, smoothing
        self.take_bins(bins)
        self.allocate()

    cdef int take_bins(self, bins) except -1:
        self.offsets, self.columns, self.edges = bins.offsets, bins.columns, bins.edges
        cdef Py_ssize_t j, n = self.n_rows, d = self.offsets.shape[0] - 1
        self.sparse = bins.sparse
        self.categorical = np.zeros(d, np.uint8) if bins.categorical is None else bins.categorical
        cdef bint ok = (
            0 < d == self.columns.shape[0] == self.categorical.shape[0] and self.offsets[0] == 0
            and self.offsets[d] == self.edges.shape[0]
        )
        for j in range(d):
            ok = ok and self.offsets[j] + 2 <= self.offsets[j + 1] <= self.offsets[j] + 256
        if self.sparse:
            self.indptr, self.entries, self.zero_bins = bins.indptr, bins.entries, bins.zero_bins
            ok = ok and self.indptr.shape[0] == n + 1 and self.zero_bins.shape[0] == d
            ok = ok and self.indptr[0] == 0 and self.indptr[n] == self.entries.shape[0]
            ok = ok and self.entries.shape[0] > 0 and bins.entries.min() >= 0
            for j in range(n):
                ok = ok and self.indptr[j] <= self.indptr[j + 1]
            for j in range(d):
                ok = ok and self.offsets[j] <= self.zero_bins[j] < self.offsets[j + 1]
        else:
            self.by_row, self.by_column = bins.by_row, bins.by_column
            ok = ok and self.by_row.shape[0] == n and self.by_row.shape[1] == d + (-d & 7)
            ok = ok and self.by_column.shape[0] == d and self.by_column.shape[1] == n
        if not ok:
            raise ValueError("the binned features are malformed, or do not match the residual")
        return 0

    cdef int allocate(self) except -1:
        cdef Py_ssize_t n = self.n_rows, shards = self.n_shards
        cdef Py_ssize_t most_nodes = 2 * min(n, <Py_ssize_t>1 << min(self.max_depth, 30))
        cdef Py_ssize_t longest = (n_stretches(n) + shards - 1) // shards * STRETCH
        # With 256 spare bins, no byte in the codes can point outside a histogram.
        cdef Py_ssize_t size = (self.edges.shape[0] + 256) * self.width
        self.histograms = aligned(min(self.max_depth, int(n).bit_length()) + 1, size)
        self.counted = aligned(shards, size if shards > 1 else 1)
        self.scratch = aligned(self.n_parts, max(OA_SCRATCH, 258 * self.width))
        self.table_memory = aligned(1, n * self.width)
        self.table = &self.table_memory[0, 0]
        self.masses = np.zeros((n_stretches(n), self.width))
        self.roundings = np.empty(self.width)
        self.sums = np.zeros((most_nodes + 1, self.width))  # the last row stays zero
        self.node_memory = np.empty((most_nodes, sizeof(Node) // sizeof(double) + 1))
        self.nodes = <Node*>&self.node_memory[0, 0]
        self.order, self.spare = np.empty((2, shards, min(longest, n) + 16), np.int32)
        self.codes = np.empty((shards, self.order.shape[1] if self.sparse else 1), np.uint8)
        self.spans = np.empty((2 * shards, most_nodes + 8), "i4,i4")
        return 0

    def grow(self, const double[:, ::1] residual not None, const double[::1] weight not None,
             const double[::1] curvature, const Py_ssize_t[::1] features not None,
             double min_weight, Crew crew):
        """Fit `residual`, of shape (n_outputs, n_rows), with the sorted `features` of the bins.

        A leaf holds Σ weight · residual / (Σ weight · curvature + alpha), and the second sum is at
        least `min_weight`. Returns the tree as `tree_predict` takes it, and each row's leaf.
        """
        cdef Py_ssize_t j, n = self.n_rows
        cdef bint ok = residual.shape[0] == self.n_outputs and min_weight > 0 and not self.busy
        ok = ok and residual.shape[1] == weight.shape[0] == n and features.shape[0] > 0
        for j in range(features.shape[0]):
            ok = ok and (features[j - 1] if j else -1) < features[j] < self.columns.shape[0]
        if not ok or (curvature is not None and curvature.shape[0] != n):
            raise ValueError("the residual, the weights or the features do not match the bins")
        leaf = np.empty(n, np.int32)
        cdef int32_t[::1] leaf_view = leaf
        self.residual, self.weight, self.leaf = &residual[0, 0], &weight[0], &leaf_view[0]
        self.curvature = NULL if curvature is None else <double*>&curvature[0]
        self.features, self.n_features = &features[0], features.shape[0]
        self.limits.min_weight, self.crew = min_weight, state_of(crew)
        self.busy, self.stopped = True, False
        with nogil:
            ok = self.fill_table()
            if ok:
                self.split_nodes()
        self.busy = False
        if self.stopped:
            error, self.error = self.error, None
            raise error
        if not ok:
            raise ValueError("the residuals are too large to be added up; rescale the targets")
        return self.result(), leaf

    cdef void run(self, Phase phase) noexcept nogil:
        self.phase = phase
        share(self.crew, do_task, <void*>self, self.n_parts if phase == SEARCH else self.n_shards)

    cdef void work(self, Py_ssize_t task, bint caller) noexcept nogil:
        if self.phase == WEIGH or self.phase == TABULATE:
            self.read_rows(task)
        elif self.phase == DIVIDE:
            if self.parent >= 0:
                self.partition(2 * task)
                self.partition(2 * task + 1)
            if self.n_shards > 1:
                self.count(task, &self.counted[task, 0], 0, self.n_features, task, caller)
        elif self.phase == SEARCH:
            self.search(task, caller)
        else:
            self.label(2 * task)
            self.label(2 * task + 1)

    cdef void poll(self, Py_ssize_t additions) noexcept nogil:
        """Stop the tree if Ctrl-C was pressed. Only the calling thread may ask."""
        self.unpolled += additions
        if self.unpolled > POLL_EVERY and not self.stopped:
            self.unpolled = 0
            with gil:
                try:
                    PyErr_CheckSignals()
                except BaseException as error:
                    self.error, self.stopped = error, True

    cdef bint fill_table(self) noexcept nogil:
        """Fill the table and the root's sums, and tell whether they are finite."""
        cdef Py_ssize_t k
        cdef double largest = 0
        cdef int exponent
        self.run(WEIGH)
        self.sum_masses()
        for k in range(self.n_outputs + 1):
            if not self.sums[0, k] < 1e300:
                return False
            largest = max(largest, self.sums[0, k] if k else 0)
        frexp(largest, &exponent)  # a power of two keeps the squares of sums in range
        self.scale = ldexp(1, -max(exponent, -1000))
        for k in range(self.n_outputs + 1):
            self.roundings[k] = rounder(self.sums[0, k] * (self.scale if k else 1))
        self.run(TABULATE)
        self.sum_masses()
        return True

    cdef void sum_masses(self) noexcept nogil:
        cdef Py_ssize_t k, stretch
        for k in range(self.n_outputs + 1):
            self.sums[0, k] = 0
            for stretch in range(self.masses.shape[0]):
                self.sums[0, k] += self.masses[stretch, k]

    cdef void read_rows(self, Py_ssize_t shard) noexcept nogil:
        """Set each stretch's `masses`: first of the sizes, then of what goes into the table."""
        cdef Py_ssize_t i, k, n, top, stretch = shard, width = self.width
        cdef Py_ssize_t with_weight = 0, without = 0
        cdef int32_t* rows = &self.order[shard, 0]
        cdef int32_t* others = &self.spare[shard, 0]
        cdef const double* weight = self.weight
        cdef const double* column
        while stretch < self.masses.shape[0]:
            top = stretch * STRETCH
            n = min(STRETCH, self.n_rows - top)
            if self.phase == TABULATE and width > self.n_outputs + 1:
                memset(self.table + top * width, 0, n * width * sizeof(double))
            for k in range(self.n_outputs + 1):
                column = self.residual + (k - 1) * self.n_rows if k else self.curvature
                column = column + top if column else NULL
                if self.phase == WEIGH:
                    self.masses[stretch, k] = oa_mass(weight + top, column, n)
                else:
                    self.masses[stretch, k] = oa_round_column(
                        weight + top, column, self.scale if k else 1, self.roundings[k],
                        self.table + top * width + k, width, n)
            if self.phase == TABULATE:
                for i in range(top, top + n):
                    rows[with_weight] = others[without] = <int32_t>i
                    with_weight += weight[i] != 0
                    without += weight[i] == 0
            stretch += self.n_shards
        memcpy(rows + with_weight, others, without * sizeof(int32_t))
        self.spans[2 * shard, 0] = Span(0, <int32_t>with_weight)
        self.spans[2 * shard + 1, 0] = Span(<int32_t>with_weight, <int32_t>(with_weight + without))

    cdef void split_nodes(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.histograms.shape[0]):
            self.stack[i] = Waiting(0, &self.histograms[i, 0])
        self.n_nodes, self.n_leaves, self.top, self.parent = 0, 0, 0, -1
        self.add_node(0)
        if self.nodes[0].splittable:
            self.scan()
        while self.top >= 0 and not self.stopped:
            self.parent = self.stack[self.top].node
            if self.nodes[self.parent].split.feature >= 0 and self.can_go_on():
                self.split_top()
            else:
                self.nodes[self.parent].split.feature = -1
                self.top -= 1
        for i in range(self.n_nodes):
            if self.nodes[i].split.feature < 0:
                self.nodes[i].child = <int32_t>self.n_leaves
                self.n_leaves += 1
        if not self.stopped:
            self.run(LABEL)

    cdef inline bint can_go_on(self) noexcept nogil:
        """Only damaged bins could use up the room."""
        return (self.n_nodes + 2 <= self.node_memory.shape[0]
                and self.top + 1 < self.histograms.shape[0])

    cdef void add_node(self, int32_t depth) noexcept nogil:
        """Add the node whose sums are next. It is a leaf until a split is found."""
        cdef const double* total = &self.sums[self.n_nodes, 0]
        cdef Node* new = &self.nodes[self.n_nodes]
        cdef double square = 0, alpha = self.limits.alpha
        cdef Py_ssize_t k
        for k in range(1, self.width):
            square += total[k] * total[k]
        new.depth, new.has_rows = depth, True
        new.splittable = depth < self.max_depth and total[0] >= 2 * self.limits.min_weight
        # A split must pay for a second penalty, and gain more than rounding could.
        new.split.score = square * (alpha / (total[0] + alpha) + 1e-28)
        new.split.feature = -1
        self.n_nodes += 1

    cdef void split_top(self) noexcept nogil:
        """Replace the top node by its children, and find their splits."""
        cdef Py_ssize_t lane, left = self.n_nodes, balance = 0
        cdef Node* parent = &self.nodes[self.parent]
        cdef Span one, other
        cdef bint left_heavier = self.divide_sums(&parent.split, left)
        parent.child = <int32_t>left
        self.add_node(parent.depth + 1)
        self.add_node(parent.depth + 1)
        if not (self.nodes[left].splittable or self.nodes[left + 1].splittable):
            self.nodes[left].has_rows = self.nodes[left + 1].has_rows = False
            self.top -= 1
            return
        self.stack[self.top].node = left + 1 - left_heavier
        self.top += 1
        self.stack[self.top].node = left + left_heavier
        self.scan()
        for lane in range(0, 2 * self.n_shards, 2):
            one = self.spans[lane, self.stack[self.top].node]
            other = self.spans[lane, self.stack[self.top - 1].node]
            balance += (one.stop - one.start) - (other.stop - other.start)
        if balance > 0:
            self.stack[self.top], self.stack[self.top - 1] = (
                self.stack[self.top - 1], self.stack[self.top])

    cdef bint divide_sums(self, Split* split, Py_ssize_t left) noexcept nogil:
        """Set the children's sums, and tell whether the left is heavier.

        What the node never saw will follow the majority.
        """
        cdef Py_ssize_t b, k, width = self.width, nan = self.n_bins(split.feature) - 1
        cdef const double* bins = (
            self.stack[self.top].histogram + self.offsets[split.feature] * width)
        cdef double* sums = &self.sums[left, 0]
        cdef bint majority
        if split.bin >= 0:
            for k in range(width):
                sums[k] = bins[split.bin * width + k] + split.nan_left * bins[nan * width + k]
        else:
            memset(sums, 0, width * sizeof(double))
            split.nan_left = has(split.subset, nan)
            for b in range(nan + 1):
                for k in range(width * has(split.subset, b)):
                    sums[k] += bins[b * width + k]
        for k in range(width):
            sums[width + k] = self.sums[self.parent, k] - sums[k]
        majority = sums[0] >= sums[width]
        if bins[nan * width] == 0:
            split.nan_left = majority
        for b in range(256 if split.bin < 0 else 0):
            if split.nan_left if b >= nan else majority and bins[b * width] == 0:
                split.subset[b >> 3] |= 1 << (b & 7)
        return majority

    cdef void find_sides(self, const Split* split, uint8_t* goes_left) noexcept nogil:
        cdef Py_ssize_t b
        if split.bin < 0:
            for b in range(256):
                goes_left[b] = has(split.subset, b)
        else:
            memset(goes_left, 0, 256)
            memset(goes_left, 1, split.bin + 1)
            goes_left[self.n_bins(split.feature) - 1] = split.nan_left

    cdef inline Py_ssize_t n_bins(self, Py_ssize_t feature) noexcept nogil:
        return self.offsets[feature + 1] - self.offsets[feature]

    cdef inline const uint8_t* column(self, Py_ssize_t feature) noexcept nogil:
        if self.sparse:
            return NULL
        return &self.by_column[feature, 0]

    cdef inline Py_ssize_t sparse_code(self, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
        cdef Py_ssize_t low = self.offsets[feature], end = self.indptr[row + 1]
        cdef Py_ssize_t at = oa_first_entry(&self.entries[0], self.indptr[row], end, low)
        if at < end and low <= self.entries[at] < self.offsets[feature + 1]:
            return self.entries[at] - low
        return self.zero_bins[feature] - low

    cdef void partition(self, Py_ssize_t lane) noexcept nogil:
        """Move the parent's rows that go left to the front, and keep their order."""
        cdef Span span = self.spans[lane, self.parent]
        cdef Py_ssize_t i, end, feature = self.nodes[self.parent].split.feature
        cdef Py_ssize_t n = span.stop - span.start
        cdef int32_t* rows = &self.order[lane // 2, span.start]
        cdef uint8_t* codes = &self.codes[lane // 2, 0]
        cdef uint8_t goes_left[256]
        self.find_sides(&self.nodes[self.parent].split, goes_left)
        for i in range(n if self.sparse else 0):
            codes[i] = <uint8_t>self.sparse_code(rows[i], feature)
        end = span.start + oa_partition(
            rows, n, <const uint8_t*>codes if self.sparse else self.column(feature), self.sparse,
            goes_left, &self.spare[lane // 2, 0])
        self.spans[lane, self.nodes[self.parent].child] = Span(span.start, <int32_t>end)
        self.spans[lane, self.nodes[self.parent].child + 1] = Span(<int32_t>end, span.stop)

    cdef void label(self, Py_ssize_t lane) noexcept nogil:
        """Write each row's leaf."""
        cdef Py_ssize_t i, row, at, feature
        cdef const int32_t* rows = &self.order[lane // 2, 0]
        cdef const uint8_t* column
        cdef int32_t* leaf = self.leaf
        cdef uint8_t goes_left[256]
        cdef int32_t number
        cdef Node* node
        cdef Span span
        for at in range(self.n_nodes):
            node, span = &self.nodes[at], self.spans[lane, at]
            feature, number = node.split.feature, node.child
            if feature < 0 and node.has_rows:
                for i in range(span.start, span.stop):
                    leaf[rows[i]] = number
            elif feature >= 0 and not self.nodes[number].has_rows and span.start < span.stop:
                self.find_sides(&node.split, goes_left)
                column, number = self.column(feature), self.nodes[number + 1].child
                for i in range(span.start, span.stop):
                    row = rows[i]
                    leaf[row] = number - goes_left[
                        column[row] if column else self.sparse_code(row, feature)]

    cdef void scan(self) noexcept nogil:
        """Divide the parent's rows, count the top node's, and find the two siblings' splits."""
        cdef Py_ssize_t part, sibling
        cdef Split* best
        self.run(DIVIDE)
        self.run(SEARCH)
        for sibling in range(1 if self.n_nodes == 1 else 2):
            best = &self.nodes[self.stack[self.top - sibling].node].split
            for part in range(self.n_parts):
                if self.proposals[part][sibling].score > best.score:
                    best[0] = self.proposals[part][sibling]

    cdef void count(self, Py_ssize_t shard, double* histogram, Py_ssize_t first, Py_ssize_t last,
                    Py_ssize_t task, bint caller) noexcept nogil:
        """Set the bins of ``features[first:last]`` from a shard's rows of the top node."""
        cdef Span span = self.spans[2 * shard, self.stack[self.top].node]
        cdef Py_ssize_t j, n, at = span.start, width = self.width
        cdef Py_ssize_t low = self.offsets[self.features[first]]
        cdef Py_ssize_t high = self.offsets[self.features[last - 1] + 1]
        cdef Py_ssize_t cost = width * (
            self.entries.shape[0] // self.n_rows + 1 if self.sparse else last - first)
        if self.sparse:
            memset(histogram + low * width, 0, (high - low) * width * sizeof(double))
        for j in range(first, first if self.sparse else last):
            memset(histogram + self.offsets[self.features[j]] * width, 0,
                   self.n_bins(self.features[j]) * width * sizeof(double))
        while at < span.stop and not self.stopped:
            n = min(span.stop - at, (POLL_EVERY // cost // STRETCH + 1) * STRETCH)
            if self.sparse:
                oa_fill_sparse(histogram, low, high, &self.indptr[0], &self.entries[0], self.table,
                               width, &self.order[shard, at], n)
            else:
                oa_fill_dense(histogram, &self.offsets[0], self.features + first, last - first,
                              &self.by_row[0, 0], self.by_row.shape[1], self.table, width,
                              &self.order[shard, at], n, &self.scratch[task, 0])
            at += n
            if caller:
                self.poll(n * cost)

    cdef void search(self, Py_ssize_t part, bint caller) noexcept nogil:
        cdef Py_ssize_t i, j, at, sibling, n_siblings = 1 if self.n_nodes == 1 else 2
        cdef Py_ssize_t first = self.n_features * part // self.n_parts, width = self.width
        cdef Py_ssize_t last = self.n_features * (part + 1) // self.n_parts
        cdef double* histogram = self.stack[self.top].histogram
        cdef Split best[2]
        for sibling in range(n_siblings):
            best[sibling] = self.nodes[self.stack[self.top - sibling].node].split
        if self.n_shards == 1 and first < last:
            self.count(0, histogram, first, last, part, caller)
        for i in range(first, last):
            j = self.features[i]
            at = self.offsets[j] * width
            if self.n_shards > 1:
                oa_merge_bins(histogram + at, &self.counted[0, at],
                              self.counted.shape[1], self.n_shards, self.n_bins(j) * width)
            oa_finish_bins(
                histogram + at, self.n_bins(j), width, not self.categorical[j],
                self.zero_bins[j] - self.offsets[j] if self.sparse else -1,
                &self.sums[self.stack[self.top].node, 0],
                self.stack[self.top - 1].histogram + at if n_siblings == 2 else NULL,
            )
            for sibling in range(n_siblings):
                if self.nodes[self.stack[self.top - sibling].node].splittable:
                    self.search_feature(self.top - sibling, j, &best[sibling], part)
        for sibling in range(n_siblings):
            self.proposals[part][sibling] = best[sibling]
        if caller:
            self.poll((last - first) * 256 * width)

    cdef void search_feature(self, Py_ssize_t slot, Py_ssize_t j, Split* best,
                             Py_ssize_t part) noexcept nogil:
        """Try each bin with NaN on the right and, if the node has any, with NaN on the left."""
        cdef Py_ssize_t found, nan_left, n = self.n_bins(j) - 1
        cdef const double* bins = self.stack[slot].histogram + self.offsets[j] * self.width
        cdef const double* nans = bins + n * self.width
        cdef const double* total = &self.sums[self.stack[slot].node, 0]
        cdef const double* zeros = &self.sums[self.sums.shape[0] - 1, 0]
        if self.categorical[j]:
            if oa_best_subset(bins, n + 1, zeros, total, self.width, &self.limits, &best.score,
                              best.subset, &self.scratch[part, 0]):
                best.feature, best.bin = <int32_t>j, -1
            return
        for nan_left in range(2 if nans[0] > 0 else 1):
            found = oa_best_bin(bins, n, nans if nan_left else zeros, total, self.width,
                                &self.limits, &best.score)
            if found >= 0:
                best.feature, best.bin, best.nan_left = <int32_t>j, <int32_t>found, nan_left

    cdef tuple result(self):
        cdef Py_ssize_t i, k, n = self.n_nodes, n_subsets = 0
        cdef Node* node
        cdef double weight
        for i in range(n):
            n_subsets += self.nodes[i].split.feature >= 0 and self.nodes[i].split.bin < 0
        arrays = (
            np.empty(n, np.int32), np.empty(n), np.empty(n, np.uint8), np.empty(n, np.int32),
            np.empty((self.n_leaves, self.n_outputs)), np.empty((n_subsets, 32), np.uint8),
        )
        cdef int32_t[::1] feature = arrays[0], child = arrays[3]
        cdef double[::1] threshold = arrays[1]
        cdef uint8_t[::1] nan_left = arrays[2]
        cdef double[:, ::1] values = arrays[4]
        cdef uint8_t[:, ::1] subsets = arrays[5]
        n_subsets = 0
        for i in range(n):
            node = &self.nodes[i]
            feature[i], threshold[i], nan_left[i], child[i] = -1, 0, True, node.child
            if node.split.feature < 0:
                weight = self.sums[i, 0] + self.limits.alpha
                for k in range(self.n_outputs):
                    values[node.child, k] = (
                        self.sums[i, k + 1] / weight / self.scale if weight > 0 else 0)
                continue
            feature[i] = <int32_t>self.columns[node.split.feature]
            nan_left[i] = node.split.nan_left
            if node.split.bin >= 0:
                threshold[i] = self.edges[self.offsets[node.split.feature] + node.split.bin]
            else:
                threshold[i] = NAN
                memcpy(&subsets[n_subsets, 0], node.split.subset, 32)
                n_subsets += 1
        return arrays
