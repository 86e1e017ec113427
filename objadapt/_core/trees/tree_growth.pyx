"""Grow one least-squares tree, for any number of outputs, on binned features.

The caller alternates `advance`, which splits nodes until two siblings need histograms, with `scan`
of each part of the features, on any threads. Only the smaller sibling's rows are counted: the
other's histogram is their parent's less that one. The smaller sibling is also split first, so at
most log2(n) histograms are alive.
"""

import numpy as np

cimport cython
from libc.math cimport fabs, frexp, ldexp
from libc.stdint cimport int32_t, uint8_t, uintptr_t
from libc.string cimport memcpy, memset


cdef extern from "trees/histograms.h" nogil:
    enum:
        OA_PANEL
        OA_SCRATCH
    void oa_fill_dense(double* histogram, const Py_ssize_t* offsets, Py_ssize_t n_features,
                       const uint8_t* codes, Py_ssize_t stride, const double* table,
                       Py_ssize_t width, const int32_t* rows, Py_ssize_t n_rows, double* scratch)
    void oa_fill_sparse(double* histogram, Py_ssize_t low, Py_ssize_t high,
                        const Py_ssize_t* indptr, const int32_t* entries, const double* table,
                        Py_ssize_t width, const int32_t* rows, Py_ssize_t n_rows)
    Py_ssize_t oa_first_entry(const int32_t* entries, Py_ssize_t at, Py_ssize_t end, Py_ssize_t bin)
    void oa_finish_bins(double* bins, Py_ssize_t n_bins, Py_ssize_t width, Py_ssize_t zero,
                        const double* total, double* parent)
    Py_ssize_t oa_best_bin(const double* sums, Py_ssize_t n, const double* extra,
                           const double* total, Py_ssize_t width, double alpha, double min_weight,
                           double* best)


PANEL = OA_PANEL
cdef object SPLIT = np.dtype("f8,intp,intp,intc", align=True)


cdef struct Split:
    double score
    Py_ssize_t feature  # -1 if there is none
    Py_ssize_t bin  # the last one that goes left, counted within the feature
    bint nan_left


cdef struct Pending:
    Py_ssize_t node, start, stop, depth
    bint splittable
    Split split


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


@cython.final
cdef class Grower:
    """The growth of one tree on `bins`, for a `residual` of shape (n_outputs, n_rows).

    `parts` holds the first feature of each part, then the number of features. A leaf weighs at
    least `min_weight`, and `alpha` is added to the weight that divides its sums.
    """

    cdef:
        const Py_ssize_t[::1] offsets, parts, indptr
        const uint8_t[:, ::1] by_row, by_column
        const int32_t[::1] entries, zero_bins
        bint sparse, at_root
        Py_ssize_t n_rows, n_outputs, width, max_depth, n_nodes, top
        double alpha, min_weight, scale
        double* table
        double[:, ::1] table_memory, histograms, scratch, sums
        int32_t[:, ::1] order  # the rows, sorted by node; and room to partition them
        Py_ssize_t[:, ::1] nodes  # feature, bin, nan_left, left child and first row of each
        Split[:, ::1] proposals  # each part's best split of the smaller and the larger sibling
        Pending stack[34]  # entry i uses histogram i

    def __cinit__(self, bins, const double[:, ::1] residual not None,
                  const double[::1] weight not None, const Py_ssize_t[::1] parts not None,
                  Py_ssize_t max_depth, double min_weight, double alpha):
        self.n_outputs, self.n_rows = residual.shape[0], residual.shape[1]
        if not (self.n_outputs and 0 < self.n_rows < 2**31 and weight.shape[0] == self.n_rows):
            raise ValueError("residual and weight must have from 1 to 2**31 - 1 rows")
        if not (max_depth >= 1 and min_weight > 0 and alpha >= 0):
            raise ValueError("max_depth and min_weight must be positive, and alpha not negative")
        self.max_depth, self.min_weight, self.alpha = max_depth, min_weight, alpha
        self.width = (self.n_outputs + 8) // 8 * 8
        if self.n_outputs < 4:
            self.width = 2 if self.n_outputs == 1 else 4
        self.take_bins(bins, parts)
        self.allocate()
        if not self.fill_table(residual, &weight[0]):
            raise ValueError("the residuals are too large to be added up; rescale the targets")
        self.n_nodes, self.top, self.at_root = 1, -1, True

    cdef int take_bins(self, bins, const Py_ssize_t[::1] parts) except -1:
        self.offsets, self.parts, self.sparse = bins.offsets, parts, bins.sparse
        cdef Py_ssize_t j, n = self.n_rows, d = self.offsets.shape[0] - 1
        cdef Py_ssize_t n_parts = parts.shape[0] - 1
        cdef bint ok = (
            d >= 0 and self.offsets[0] == 0 and n_parts >= 1 and parts[0] == 0
            and parts[n_parts] == d
        )
        for j in range(d):
            ok = ok and self.offsets[j] + 2 <= self.offsets[j + 1] <= self.offsets[j] + 256
        for j in range(n_parts):
            ok = ok and parts[j] <= parts[j + 1] and parts[j] % OA_PANEL == 0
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
        cdef Py_ssize_t n = self.n_rows, n_parts = self.parts.shape[0] - 1
        cdef Py_ssize_t most_nodes = 2 * min(n, <Py_ssize_t>1 << min(self.max_depth, 30))
        # With 256 spare bins, no byte in the codes can point outside a histogram.
        cdef Py_ssize_t n_bins = self.offsets[self.offsets.shape[0] - 1] + 256
        self.histograms = aligned(min(self.max_depth, int(n).bit_length()), n_bins * self.width)
        self.scratch = aligned(n_parts, OA_SCRATCH)
        self.table_memory = aligned(1, n * self.width)
        self.table = &self.table_memory[0, 0]
        self.sums = np.zeros((most_nodes + 1, self.width))  # the last row stays zero
        self.nodes = np.empty((most_nodes, 5), np.intp)
        self.order = np.empty((2, n), np.int32)
        self.proposals = np.empty((n_parts, 2), SPLIT)
        return 0

    cdef bint fill_table(self, const double[:, ::1] residual, const double* weight) except -1:
        """Fill the table and the root's sums, and tell whether they are finite."""
        cdef Py_ssize_t i, k, top, n = self.n_rows, width = self.width
        cdef double[::1] bounds = np.zeros(self.n_outputs + 1)
        cdef double mass = 0, largest = 0, magic, value, total, scale
        cdef const double* column
        cdef double* table = self.table
        cdef int exponent
        with nogil:
            for k in range(self.n_outputs + 1):
                column, mass = &residual[max(k - 1, 0), 0], 0
                for i in range(n):
                    mass += fabs(weight[i] * column[i] if k else weight[i])
                if not mass < 1e300:
                    return False
                bounds[k] = mass
                largest = max(largest, mass if k else 0)
            frexp(largest, &exponent)  # a power of two keeps the squares of sums in range
            self.scale = ldexp(1, -max(exponent, -1000))
            top = 0
            while top < n:
                if width > self.n_outputs + 1:
                    memset(table + top * width, 0, min(256, n - top) * width * sizeof(double))
                for k in range(self.n_outputs + 1):
                    scale = self.scale if k else 1
                    column, total = &residual[max(k - 1, 0), 0], 0
                    magic = rounder(bounds[k] * scale)
                    for i in range(top, min(top + 256, n)):
                        value = weight[i] * column[i] * scale if k else weight[i]
                        value = (value + magic) - magic
                        table[i * width + k] = value
                        total += value
                    self.sums[0, k] += total
                top += 256
            for i in range(n):
                self.order[0, i] = <int32_t>i
        return True

    def advance(self):
        """Split nodes until a scan is due, and return its number of rows; 0 if the tree is done."""
        cdef Py_ssize_t n_rows
        with nogil:
            n_rows = self.next_scan()
        return n_rows

    cdef Py_ssize_t next_scan(self) noexcept nogil:
        if self.at_root and self.top < 0:
            self.push(0, 0, self.n_rows, 0)
            if self.stack[0].splittable:
                return self.open_scan()
        elif self.top >= 0:
            self.accept_proposals()
        self.at_root = False
        while self.top >= 0:
            if self.stack[self.top].split.feature < 0:
                self.top -= 1
            elif self.split_top():
                return self.open_scan()
        return 0

    cdef Py_ssize_t open_scan(self) noexcept nogil:
        cdef Py_ssize_t part
        for part in range(self.proposals.shape[0]):
            self.proposals[part, 0].feature = self.proposals[part, 1].feature = -1
        return self.stack[self.top].stop - self.stack[self.top].start

    cdef void accept_proposals(self) noexcept nogil:
        """Give each sibling its best split. Ties go to the first feature, whatever the parts."""
        cdef Py_ssize_t part, sibling
        cdef Split* best
        for sibling in range(1 if self.at_root else 2):
            best = &self.stack[self.top - sibling].split
            for part in range(self.proposals.shape[0]):
                if (self.proposals[part, sibling].feature >= 0
                        and self.proposals[part, sibling].score > best.score):
                    best[0] = self.proposals[part, sibling]

    cdef void push(self, Py_ssize_t node, Py_ssize_t start, Py_ssize_t stop,
                   Py_ssize_t depth) noexcept nogil:
        """Put a new node on the stack. It is a leaf until a split is found."""
        cdef const double* total = &self.sums[node, 0]
        cdef double square = 0
        cdef Py_ssize_t k
        for k in range(1, self.width):
            square += total[k] * total[k]
        self.top += 1
        cdef Pending* new = &self.stack[self.top]
        new.node, new.start, new.stop, new.depth = node, start, stop, depth
        new.splittable = (
            depth < self.max_depth and stop - start > 1 and total[0] >= 2 * self.min_weight
        )
        # A split must pay for a second penalty, and gain more than rounding could.
        new.split.score = square * (self.alpha / (total[0] + self.alpha) + 1e-28)
        new.split.feature = -1
        self.nodes[node, 0] = self.nodes[node, 1] = self.nodes[node, 3] = -1
        self.nodes[node, 2], self.nodes[node, 4] = True, start

    cdef bint split_top(self) noexcept nogil:
        """Replace the top node by its children, and tell whether either can be split in turn."""
        cdef Pending parent = self.stack[self.top]
        cdef Split split = parent.split
        cdef Py_ssize_t middle = self.partition(&split, parent.start, parent.stop)
        cdef Py_ssize_t k, left = self.n_nodes, width = self.width
        cdef const double* bins = &self.histograms[self.top, self.offsets[split.feature] * width]
        cdef const double* nans = bins + (self.n_bins(split.feature) - 1) * width
        self.top -= 1
        if not parent.start < middle < parent.stop or left + 2 > self.nodes.shape[0]:
            return False  # only damaged bins lead here
        for k in range(width):
            self.sums[left, k] = bins[split.bin * width + k] + split.nan_left * nans[k]
            self.sums[left + 1, k] = self.sums[parent.node, k] - self.sums[left, k]
        if nans[0] == 0:  # none was seen here, so NaN will follow the majority
            split.nan_left = self.sums[left, 0] >= self.sums[left + 1, 0]
        self.nodes[parent.node, 0], self.nodes[parent.node, 1] = split.feature, split.bin
        self.nodes[parent.node, 2], self.nodes[parent.node, 3] = split.nan_left, left
        self.n_nodes += 2
        if middle - parent.start >= parent.stop - middle:
            self.push(left, parent.start, middle, parent.depth + 1)
            self.push(left + 1, middle, parent.stop, parent.depth + 1)
        else:
            self.push(left + 1, middle, parent.stop, parent.depth + 1)
            self.push(left, parent.start, middle, parent.depth + 1)
        return self.stack[self.top].splittable or self.stack[self.top - 1].splittable

    cdef inline Py_ssize_t n_bins(self, Py_ssize_t feature) noexcept nogil:
        return self.offsets[feature + 1] - self.offsets[feature]

    cdef Py_ssize_t partition(self, const Split* split, Py_ssize_t start,
                              Py_ssize_t stop) noexcept nogil:
        """Move the rows that go left to the front, keeping their order; return where they end."""
        cdef int32_t* rows = &self.order[0, 0]
        cdef int32_t* right = &self.order[1, 0]
        cdef const uint8_t* column = NULL
        cdef Py_ssize_t also = self.n_bins(split.feature) - 1 if split.nan_left else -1
        cdef Py_ssize_t i, row, code, goes_left, end = start, last = split.bin
        if not self.sparse:
            column = &self.by_column[split.feature, 0]
        for i in range(start, stop):
            row = rows[i]
            code = column[row] if column else self.sparse_code(row, split.feature)
            goes_left = (code <= last) | (code == also)
            rows[end] = right[i - end] = <int32_t>row  # both, to spare a branch
            end += goes_left
        memcpy(rows + end, right, (stop - end) * sizeof(int32_t))
        return end

    cdef inline Py_ssize_t sparse_code(self, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
        cdef Py_ssize_t low = self.offsets[feature], end = self.indptr[row + 1]
        cdef Py_ssize_t at = oa_first_entry(&self.entries[0], self.indptr[row], end, low)
        if at < end and self.entries[at] < self.offsets[feature + 1]:
            return self.entries[at] - low
        return self.zero_bins[feature] - low

    def scan(self, Py_ssize_t part):
        """Build one part of the siblings' histograms, and propose a split of each."""
        if self.top < 0 or not 0 <= part < self.proposals.shape[0]:
            raise ValueError("no scan of this part is due")
        with nogil:
            self.count_rows(part)
            self.search(part)

    cdef void count_rows(self, Py_ssize_t part) noexcept nogil:
        cdef Py_ssize_t first = self.parts[part], last = self.parts[part + 1]
        cdef Py_ssize_t low = self.offsets[first], high = self.offsets[last]
        cdef double* histogram = &self.histograms[self.top, 0]
        cdef const int32_t* rows = &self.order[0, self.stack[self.top].start]
        cdef Py_ssize_t n = self.stack[self.top].stop - self.stack[self.top].start
        memset(histogram + low * self.width, 0, (high - low) * self.width * sizeof(double))
        if self.sparse:
            oa_fill_sparse(histogram, low, high, &self.indptr[0], &self.entries[0], self.table,
                           self.width, rows, n)
        elif first < last:
            oa_fill_dense(histogram, &self.offsets[first], last - first, &self.by_row[0, first],
                          self.by_row.shape[1], self.table, self.width, rows, n,
                          &self.scratch[part, 0])

    cdef void search(self, Py_ssize_t part) noexcept nogil:
        cdef Py_ssize_t j, at, sibling, n_siblings = 1 if self.at_root else 2
        cdef Split best[2]
        for sibling in range(n_siblings):
            best[sibling] = self.stack[self.top - sibling].split
        for j in range(self.parts[part], self.parts[part + 1]):
            at = self.offsets[j] * self.width
            oa_finish_bins(
                &self.histograms[self.top, at], self.n_bins(j), self.width,
                self.zero_bins[j] - self.offsets[j] if self.sparse else -1,
                &self.sums[self.stack[self.top].node, 0],
                NULL if self.at_root else &self.histograms[self.top - 1, at],
            )
            for sibling in range(n_siblings):
                if self.stack[self.top - sibling].splittable:
                    self.search_feature(self.top - sibling, j, &best[sibling])
        for sibling in range(n_siblings):
            self.proposals[part, sibling] = best[sibling]

    cdef void search_feature(self, Py_ssize_t slot, Py_ssize_t j, Split* best) noexcept nogil:
        """Try each bin with NaN on the right and, if the node has any, with NaN on the left."""
        cdef Py_ssize_t found, nan_left, n = self.n_bins(j) - 1
        cdef const double* bins = &self.histograms[slot, self.offsets[j] * self.width]
        cdef const double* nans = bins + n * self.width
        for nan_left in range(2 if nans[0] > 0 else 1):
            found = oa_best_bin(
                bins, n, nans if nan_left else &self.sums[self.sums.shape[0] - 1, 0],
                &self.sums[self.stack[slot].node, 0], self.width, self.alpha, self.min_weight,
                &best.score,
            )
            if found >= 0:
                best.feature, best.bin, best.nan_left = j, found, nan_left

    def result(self):
        """Return the nodes, the best constant of each, and the rows in the order of their leaves.

        A node is five numbers: its feature (-1 for a leaf), the last bin that goes left, whether
        NaN goes left, its left child (the right one is next), and where its rows start.
        """
        if self.at_root or self.top >= 0:
            raise ValueError("the tree is not done")
        sums = np.asarray(self.sums[:self.n_nodes])
        values = sums[:, 1:self.n_outputs + 1] / (sums[:, :1] + self.alpha) / self.scale
        return np.asarray(self.nodes[:self.n_nodes]), values, np.asarray(self.order[0])
