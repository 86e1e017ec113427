"""The sum of many trees' predictions: by a walk down each tree, or by the sweeps of sweep.h."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport calloc, free


cdef extern from "trees/sweep.h" nogil:
    enum:
        ROWS "OA_SWEEP_ROWS"
        OA_NAN_RANK
    ctypedef struct oa_test:
        int32_t column
        uint8_t limit, shift, left, right
    bint oa_rank(const double* X, Py_ssize_t stride, Py_ssize_t n, const double* cuts, int n_cuts,
                 uint8_t* ranks)
    void oa_sweep(const oa_test* tests, Py_ssize_t n_tests, const uint8_t* ranks, bint any_nan,
                  uint8_t* leaf)


cdef enum:
    ABREAST = 64  # rows that walk down a tree side by side
    FEWEST_SWEPT = 48  # rows for which sweeps pay
    FEWEST_TREES = 4  # and trees for which ranking the values does

cdef object TEST = np.dtype(
    [("column", "i4"), ("limit", "u1"), ("shift", "u1"), ("left", "u1"), ("right", "u1")])


cdef struct Node:
    double threshold
    int32_t feature
    int32_t left  # a leaf points to itself, so every row can take the same number of steps


cdef struct Detail:
    int32_t depth, n_leaves  # of the subtree
    int32_t subset  # its row, or -1
    bint has_subsets


@cython.final
cdef class Predictor:
    """Checked trees, packed for speed.

    The nodes of tree t start at ``roots[t]``. A node sends x to `child` if
    ``x[feature] <= threshold``, else to the node after that. A leaf has a negative feature, and
    its `child` is its row of `values`. A node whose threshold is NaN takes the next row of
    `subsets`, and sends x to `child` if that has the bit ``x[feature]``.
    """

    cdef:
        Node* nodes
        Detail* details
        const int32_t[::1] roots, child
        const uint8_t[::1] nan_left
        const uint8_t[:, ::1] subsets
        const double[:, ::1] values
        Py_ssize_t n_features
        object feature, threshold
        Sweeps sweeps

    def __cinit__(self, const int32_t[::1] roots not None, const int32_t[::1] feature not None,
                  const double[::1] threshold not None, const uint8_t[::1] nan_left not None,
                  const int32_t[::1] child not None, const double[:, ::1] values not None,
                  const uint8_t[:, ::1] subsets not None, Py_ssize_t n_features):
        cdef Py_ssize_t i, n = feature.shape[0], n_subsets = subsets.shape[0]
        cdef Detail* below
        if not (threshold.shape[0] == nan_left.shape[0] == child.shape[0] == n < 2**31):
            raise ValueError("the trees are damaged: their arrays differ in length")
        if n_features < 1 or values.shape[1] < 1 or subsets.shape[1] != 32:
            raise ValueError("the trees are damaged: they have no features or no outputs")
        for i in range(roots.shape[0]):
            if not 0 <= roots[i] < n:
                raise ValueError("the trees are damaged: a root is out of range")
        self.roots, self.child, self.nan_left, self.values = roots, child, nan_left, values
        self.subsets, self.n_features = subsets, n_features
        self.feature, self.threshold = feature, threshold
        self.nodes = <Node*>calloc(n + 1, sizeof(Node))
        self.details = <Detail*>calloc(n + 1, sizeof(Detail))
        if not self.nodes or not self.details:
            raise MemoryError
        for i in range(n - 1, -1, -1):
            if feature[i] < 0 and 0 <= child[i] < values.shape[0] and nan_left[i]:
                self.nodes[i], self.details[i] = Node(INFINITY, 0, <int32_t>i), Detail(0, 1, -1, 0)
                continue
            n_subsets -= isnan(threshold[i]) != 0
            if not (0 <= feature[i] < n_features and i < child[i] < n - 1 and n_subsets >= 0):
                raise ValueError("the trees are damaged: a node points out of range")
            self.nodes[i], below = Node(threshold[i], feature[i], child[i]), self.details + child[i]
            self.details[i] = Detail(
                1 + max(below[0].depth, below[1].depth),
                min(below[0].n_leaves + below[1].n_leaves, 257),
                <int32_t>n_subsets if isnan(threshold[i]) else -1,
                isnan(threshold[i]) or below[0].has_subsets or below[1].has_subsets,
            )

    def __dealloc__(self):
        free(self.nodes)
        free(self.details)

    def add(self, const double[:, ::1] X not None, double[:, ::1] out not None):
        """Add the trees' predictions for `X` to `out`. Either way gives the same bits."""
        cdef Py_ssize_t top = 0, n = X.shape[0]
        cdef uint8_t[::1] memory
        cdef uint8_t* ranks = NULL
        if X.shape[1] != self.n_features:
            raise ValueError("X has the wrong number of features")
        if out.shape[0] != n or out.shape[1] != self.values.shape[1]:
            raise ValueError("out has the wrong shape")
        cdef Sweeps sweeps = self.sweeps
        if n >= FEWEST_SWEPT and self.roots.shape[0] >= FEWEST_TREES:
            if sweeps is None:
                sweeps = self.sweeps = Sweeps(self)
            memory = np.zeros((sweeps.columns.shape[0] + 2) * ROWS, np.uint8)
            ranks = &memory[-<size_t>&memory[0] & 63]
        with nogil:
            while top < n:
                self.add_block(&X[top, 0], &out[top, 0], min(ROWS, n - top), sweeps, ranks)
                top += ROWS

    cdef void add_block(self, const double* X, double* out, Py_ssize_t n, Sweeps sweeps,
                        uint8_t* ranks) noexcept nogil:
        cdef Py_ssize_t tree, i, k, first, n_outputs = self.values.shape[1]
        cdef const double* values
        cdef uint8_t* leaf = NULL
        cdef int any_nan = -1, nan_ranked = False
        if ranks:
            leaf = ranks + sweeps.columns.shape[0] * ROWS
            for k in range(sweeps.columns.shape[0]):
                nan_ranked |= oa_rank(
                    X + sweeps.columns[k], self.n_features, n, &sweeps.cuts[sweeps.starts[k]],
                    <int>(sweeps.starts[k + 1] - sweeps.starts[k]), ranks + k * ROWS)
        for tree in range(self.roots.shape[0]):
            if ranks and sweeps.first_leaf[tree] < sweeps.first_leaf[tree + 1]:
                first = sweeps.first_test[tree]
                oa_sweep(&sweeps.tests[first], sweeps.first_test[tree + 1] - first, ranks,
                         nan_ranked, leaf)
                values = &sweeps.values[sweeps.first_leaf[tree], 0]
                if n_outputs == 1:
                    for i in range(n):
                        out[i] += values[leaf[i]]
                else:
                    for i in range(n):
                        for k in range(n_outputs):
                            out[i * n_outputs + k] += values[leaf[i] * n_outputs + k]
                continue
            if any_nan < 0:
                any_nan = False
                for i in range(n * self.n_features):
                    any_nan |= isnan(X[i]) != 0
            for k in range((n + ABREAST - 1) // ABREAST):
                i = k * ABREAST
                self.walk(self.roots[tree], X + i * self.n_features, out + i * n_outputs,
                          min(ABREAST, n - i), any_nan)

    cdef void walk(self, int32_t root, const double* X, double* out, Py_ssize_t n,
                   bint any_nan) noexcept nogil:
        cdef Py_ssize_t i, k, n_outputs = self.values.shape[1]
        cdef int32_t at[ABREAST]
        cdef const double* value
        for i in range(n):
            at[i] = root
        for _ in range(self.details[root].depth):
            if self.details[root].has_subsets:
                self.step_by_subsets(X, at, n)
            elif any_nan:
                step(self.nodes, &self.nan_left[0], X, self.n_features, at, n)
            else:
                step(self.nodes, NULL, X, self.n_features, at, n)
        for i in range(n):
            value = &self.values[self.child[at[i]], 0]
            for k in range(n_outputs):
                out[i * n_outputs + k] += value[k]

    cdef void step_by_subsets(self, const double* X, int32_t* at, Py_ssize_t n) noexcept nogil:
        """Do as `step` where a node may hold a subset. What is no category goes as NaN does."""
        cdef Py_ssize_t i
        cdef const Node* node
        cdef double x
        cdef int32_t subset, code, right, by_subset, known
        for i in range(n):
            node, subset = &self.nodes[at[i]], self.details[at[i]].subset
            x, by_subset = X[i * self.n_features + node.feature], subset >= 0
            known = (x >= 0) & (x < OA_NAN_RANK)
            code = <int32_t>(x if known else 0)
            right = ~self.subsets[max(subset, 0), code >> 3] >> (code & 7) & by_subset & known
            right |= ((x != x) | (by_subset & ~known)) & (self.nan_left[at[i]] == 0)
            at[i] = node.left + (right | (x > node.threshold))


cdef inline void step(const Node* nodes, const uint8_t* nan_left, const double* X,
                      Py_ssize_t n_features, int32_t* at, Py_ssize_t n) noexcept nogil:
    """Move `n` rows one level down. `nan_left` is NULL if they hold no NaN."""
    cdef Py_ssize_t i
    cdef const Node* node
    cdef double x
    cdef int32_t right
    for i in range(n):
        node = &nodes[at[i]]
        x = X[i * n_features + node.feature]
        right = x > node.threshold
        if nan_left:
            right |= (x != x) & (nan_left[at[i]] == 0)
        at[i] = node.left + right


@cython.final
@cython.internal
cdef class Sweeps:
    """The tests and leaves of the trees that can be swept. The other trees have no leaves here."""

    cdef:
        Py_ssize_t[::1] columns, starts, first_test, first_leaf
        double[::1] cuts
        oa_test[::1] tests
        double[:, ::1] values
        Py_ssize_t[::1] column_of, rank_of  # for each node

    def __cinit__(self, Predictor trees not None):
        cdef Py_ssize_t t, n_trees = trees.roots.shape[0]
        cdef Detail root
        cdef bint ranked = self.rank_thresholds(np.asarray(trees.feature), trees.threshold)
        self.first_test, self.first_leaf = np.zeros((2, n_trees + 1), np.intp)
        for t in range(n_trees):
            root = trees.details[trees.roots[t]]
            root.n_leaves *= ranked and root.n_leaves <= 256 and not root.has_subsets
            self.first_leaf[t + 1] = self.first_leaf[t] + root.n_leaves
            self.first_test[t + 1] = self.first_test[t] + max(root.n_leaves - 1, 0)
        self.tests = np.empty(self.first_test[n_trees] + 1, TEST)
        self.values = np.empty((self.first_leaf[n_trees], trees.values.shape[1]))
        if 4 * self.first_leaf[n_trees] < self.columns.shape[0]:  # not worth ranking the values
            self.first_leaf[:] = 0
            self.columns = self.columns[:0]
        for t in range(n_trees):
            if self.first_leaf[t] < self.first_leaf[t + 1]:
                self.pack(trees, t, trees.roots[t], 0, self.first_test[t])

    cdef bint rank_thresholds(self, feature, threshold) except -1:
        """List each feature's thresholds, and tell whether all their ranks fit a byte."""
        threshold = np.asarray(threshold)
        (inner,) = ((feature >= 0) & ~np.isnan(threshold)).nonzero()
        inner = inner[np.lexsort((threshold[inner], feature[inner]))]
        feature, cuts = feature[inner], threshold[inner]
        new_column = np.diff(feature, prepend=-1) != 0
        column = new_column.cumsum() - 1
        distinct = (new_column | (cuts != np.roll(cuts, 1))).cumsum()
        rank = distinct - distinct[new_column][column]
        finite = cuts < INFINITY
        counts = np.zeros(new_column.sum(), np.intp)
        np.maximum.at(counts, column[finite], rank[finite] + 1)
        starts = np.append(0, (2 ** np.frexp(counts)[1].astype(np.intp) - 1).cumsum())
        padded = np.full(starts[len(counts)] + 1, np.inf)
        padded[(starts[column] + rank)[finite]] = cuts[finite]
        places = np.zeros((2, len(threshold)), np.intp)
        places[:, inner] = column, rank
        self.columns, self.starts = feature[new_column].astype(np.intp), starts.astype(np.intp)
        self.cuts, (self.column_of, self.rank_of) = padded, places
        return counts.max(initial=0) < OA_NAN_RANK

    cdef int pack(self, Predictor trees, Py_ssize_t tree, Py_ssize_t node, Py_ssize_t leaf,
                  Py_ssize_t test) except -1:
        """Write the subtree at `node`, from its leftmost `leaf` and its first `test` on."""
        cdef Py_ssize_t k, left = trees.child[node]
        if trees.details[node].depth == 0:
            for k in range(self.values.shape[1]):
                self.values[self.first_leaf[tree] + leaf, k] = trees.values[left, k]
            return 0
        cdef Py_ssize_t size = trees.details[left].n_leaves
        cdef uint8_t shift = trees.nan_left[node] != 0
        self.tests[test] = oa_test(
            <int32_t>self.column_of[node], <uint8_t>self.rank_of[node], shift,
            <uint8_t>leaf, <uint8_t>(leaf + size))
        self.pack(trees, tree, left, leaf, test + 1)
        return self.pack(trees, tree, left + 1, leaf + size, test + size)
