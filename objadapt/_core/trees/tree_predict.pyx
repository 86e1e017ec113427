"""The sum of many trees' predictions."""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport calloc, free

cdef enum:
    BLOCK = 64  # rows that walk down a tree side by side


cdef struct Node:
    double threshold
    int32_t feature
    int32_t left  # a leaf points to itself, so every row can take the same number of steps


@cython.final
cdef class Predictor:
    """Checked trees, packed for speed.

    The nodes of tree t start at ``roots[t]``. A node sends x to `child` if
    ``x[feature] <= threshold``, else to the node after that. A leaf has a negative feature, and
    its `child` is its row of `values`.
    """

    cdef:
        Node* nodes
        int32_t* depths  # of the subtree under each node
        const int32_t[::1] roots, child
        const uint8_t[::1] nan_left
        const double[:, ::1] values
        Py_ssize_t n_features

    def __cinit__(self, const int32_t[::1] roots not None, const int32_t[::1] feature not None,
                  const double[::1] threshold not None, const uint8_t[::1] nan_left not None,
                  const int32_t[::1] child not None, const double[:, ::1] values not None,
                  Py_ssize_t n_features):
        cdef Py_ssize_t i, n = feature.shape[0]
        if not (threshold.shape[0] == nan_left.shape[0] == child.shape[0] == n < 2**31):
            raise ValueError("the trees are damaged: their arrays differ in length")
        if n_features < 1 or values.shape[1] < 1:
            raise ValueError("the trees are damaged: they have no features or no outputs")
        for i in range(roots.shape[0]):
            if not 0 <= roots[i] < n:
                raise ValueError("the trees are damaged: a root is out of range")
        self.roots, self.child, self.nan_left, self.values = roots, child, nan_left, values
        self.n_features = n_features
        self.nodes = <Node*>calloc(n + 1, sizeof(Node))
        self.depths = <int32_t*>calloc(n + 1, sizeof(int32_t))
        if not self.nodes or not self.depths:
            raise MemoryError
        for i in range(n - 1, -1, -1):
            if feature[i] < 0 and 0 <= child[i] < values.shape[0] and nan_left[i]:
                self.nodes[i] = Node(INFINITY, 0, <int32_t>i)
            elif 0 <= feature[i] < n_features and i < child[i] < n - 1:
                self.nodes[i] = Node(threshold[i], feature[i], child[i])
                self.depths[i] = 1 + max(self.depths[child[i]], self.depths[child[i] + 1])
            else:
                raise ValueError("the trees are damaged: a node points out of range")

    def __dealloc__(self):
        free(self.nodes)
        free(self.depths)

    def add(self, const double[:, ::1] X not None, double[:, ::1] out not None):
        """Add the trees' predictions for `X` to `out`."""
        cdef Py_ssize_t top = 0, n = X.shape[0]
        if X.shape[1] != self.n_features:
            raise ValueError("X has the wrong number of features")
        if out.shape[0] != n or out.shape[1] != self.values.shape[1]:
            raise ValueError("out has the wrong shape")
        with nogil:
            while top < n:
                self.add_block(&X[top, 0], &out[top, 0], min(BLOCK, n - top))
                top += BLOCK

    cdef void add_block(self, const double* X, double* out, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t tree, i, k, n_outputs = self.values.shape[1]
        cdef int32_t at[BLOCK]
        cdef const double* value
        cdef bint any_nan = False
        for i in range(n * self.n_features):
            any_nan |= isnan(X[i]) != 0
        for tree in range(self.roots.shape[0]):
            for i in range(n):
                at[i] = self.roots[tree]
            for _ in range(self.depths[self.roots[tree]]):
                if any_nan:
                    step(self.nodes, &self.nan_left[0], X, self.n_features, at, n)
                else:
                    step(self.nodes, NULL, X, self.n_features, at, n)
            if n_outputs == 1:
                for i in range(n):
                    out[i] += self.values[self.child[at[i]], 0]
            else:
                for i in range(n):
                    value = &self.values[self.child[at[i]], 0]
                    for k in range(n_outputs):
                        out[i * n_outputs + k] += value[k]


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
