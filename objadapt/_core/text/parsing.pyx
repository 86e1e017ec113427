"""The rows of an ARFF file, and the cells that the csv module has split.

Only the common spellings are read here; Python decides on every other token, and so these loops
keep the GIL.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint64_t

import numpy as np

include "scanning.pxi"


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


cpdef enum ArffType:
    NUMBER  # any number
    BIT  # 0 or 1
    WORD  # ends at a blank
    PHRASE  # may hold spaces


cdef inline bint ends_row(char c) noexcept nogil:
    return c == c"\n" or c == 0 or c == c"%"


cdef inline bint ends_word(char c) noexcept nogil:
    return c == c"," or c == c"}" or c == c"\n" or c == 0 or is_blank(c)


cdef inline const char* skip_separators(const char* p) noexcept nogil:
    while p[0] == c"," or is_blank(p[0]):
        p += 1
    return p


@cython.final
cdef class ArffRows:
    """The rows of an ARFF file, from `text[start]` on, which is on line `line`.

    Column j has the kind `kinds[j]`, and `lookups[j][token]` is the value of any token, quotes
    included, that is not plainly a number of that kind.
    """

    cdef bytes text
    cdef const char* p
    cdef const char* end
    cdef const uint8_t[::1] kinds
    cdef list lookups
    cdef bint sparse
    cdef Py_ssize_t width, n_rows, n_values
    cdef double[::1] values, weights
    cdef int32_t[::1] columns
    cdef Py_ssize_t[::1] row_starts, last_row
    cdef readonly Py_ssize_t line

    def __cinit__(self, bytes text not None, Py_ssize_t start, Py_ssize_t line,
                  const uint8_t[::1] kinds not None, list lookups not None, bint sparse):
        cdef Py_ssize_t max_values = 1, max_rows = 1
        if not 0 <= start <= len(text) or not 0 < len(lookups) == kinds.shape[0] < 2**31:
            raise ValueError("start must lie in text, and each column needs a kind and a lookup")
        self.text, self.line, self.sparse = text, line, sparse
        self.kinds, self.lookups, self.width = kinds, list(lookups), kinds.shape[0]
        self.p = <const char*>text + start
        self.end = <const char*>text + len(text)
        count_separators(self.p, self.end, &max_values, &max_rows)
        self.values = np.empty(max_values + self.width)
        self.columns = np.empty(max_values + self.width if sparse else 0, np.int32)
        self.weights = np.empty(max_rows)
        self.row_starts = np.zeros(max_rows + 1, np.intp)
        self.last_row = np.full(self.width, -1, np.intp)

    def read(self, Py_ssize_t n_bytes):
        """Read about `n_bytes` and tell whether more are left. After an error, see `line`."""
        cdef const char* start = self.p
        while self.p < self.end and self.p - start < n_bytes:
            self.read_line()
        return self.p < self.end

    def result(self):
        """Return the values, their columns (if sparse), where each row starts, and its weight."""
        return (
            np.asarray(self.values[:self.n_values]),  # SciPy would copy a slice of an ndarray
            np.asarray(self.columns[:self.n_values]),
            np.asarray(self.row_starts)[:self.n_rows + 1],
            np.asarray(self.weights)[:self.n_rows],
        )

    cdef int read_line(self) except -1:
        cdef const char* p = skip_blanks(self.p)
        if not ends_row(skip_separators(p)[0]):
            # A row stores at most `width` values.
            if (self.n_values + self.width > self.values.shape[0]
                    or self.n_rows == self.weights.shape[0]):
                raise ValueError("the row is malformed")
            p = self.read_sparse(p + 1) if p[0] == c"{" and self.sparse else self.read_dense(p)
            p = self.read_weight(skip_separators(p))
            self.n_rows += 1
            self.row_starts[self.n_rows] = self.n_values
        while p < self.end and p[0] != c"\n":
            p += 1
        self.p = p + (p < self.end)
        self.line += 1
        return 0

    cdef const char* read_dense(self, const char* p) except NULL:
        cdef Py_ssize_t j, n = self.n_values
        for j in range(self.width):
            if ends_row(p[0]) or p[0] == c"{":
                raise ValueError(
                    f"the row has {j} of the {self.width} values that the header declares"
                    + self.cut_off(p)
                )
            p = skip_blanks(self.read_value(p, j, &self.values[n]))
            if p[0] == c",":
                p = skip_blanks(p + 1)
            if not self.sparse:
                n += 1
            elif self.values[n] != 0:
                self.columns[n] = <int32_t>j
                n += 1
        self.n_values = n
        return p

    cdef const char* read_sparse(self, const char* p) except NULL:
        cdef Py_ssize_t j, n = self.n_values, row = self.n_rows
        cdef double* values = &self.values[0]
        cdef int32_t* columns = &self.columns[0]
        cdef Py_ssize_t* last_row = &self.last_row[0]
        cdef uint64_t index, width = self.width
        cdef const char* start
        while True:
            start, index = skip_separators(p), 0
            p = read_digits(start, &index)
            if not (0 < p - start <= MAX_DIGITS and index < width and is_blank(p[0])):
                if start[0] != c"}":
                    raise ValueError(self.explain_entry(start, p))
                self.n_values = n
                return start + 1
            j = <Py_ssize_t>index
            if last_row[j] == row:
                raise ValueError(f"the index {j} appears twice; keep one")
            last_row[j], columns[n] = row, <int32_t>j
            if p[1] == c"1" and p[2] == c"," and self.kinds[j] <= BIT:  # most entries of most files
                values[n] = 1
                p += 3
                n += 1
                continue
            p = skip_blanks(p)
            if ends_word(p[0]) or ends_row(p[0]):
                raise ValueError(self.explain_entry(start, p))
            p = self.read_value(p, j, &values[n])
            n += values[n] != 0

    cdef str explain_entry(self, const char* start, const char* p):
        """Say what is wrong with the sparse entry at `start`, which was read up to `p`."""
        if ends_row(skip_blanks(p)[0]):
            return "the row lacks its closing }" + self.cut_off(skip_blanks(p))
        if p == start or not is_blank(p[0]):
            return "a sparse row must look like {INDEX VALUE, INDEX VALUE}"
        return (
            f"the index {start[:min(p - start, 30)].decode()} is too large; the header declares "
            f"{self.width} attributes, which count from 0"
        )

    cdef const char* read_weight(self, const char* p) except NULL:
        cdef double weight = 1
        cdef const char* start
        if p[0] == c"{":
            start = skip_blanks(p + 1)
            p = skip_blanks(read_number(start, c".", &weight))
            if p == start or p[0] != c"}" or weight < 0:
                raise ValueError("a row's weight must look like {2.5}, and be 0 or more")
            p = skip_separators(p + 1)
        if not ends_row(p[0]):
            raise ValueError(
                f"the row has more than the {self.width} values that the header declares; "
                "quote any value that holds a comma, and write numbers with a decimal point"
            )
        self.weights[self.n_rows] = weight
        return p

    cdef inline const char* read_value(self, const char* p, Py_ssize_t j, double* out) except NULL:
        cdef const char* end
        if self.kinds[j] <= BIT:
            if (p[0] == c"0" or p[0] == c"1") and ends_word(p[1]):
                out[0] = p[0] - c"0"
                return p + 1
            if self.kinds[j] == NUMBER:
                end = read_number(p, c".", out)
                if end != p and ends_word(end[0]):
                    return end
        return self.look_up(p, j, out)

    cdef const char* look_up(self, const char* start, Py_ssize_t j, double* out) except NULL:
        cdef const char* p = start
        if start[0] == c"'" or start[0] == c'"':
            p += 1
            while p[0] != start[0]:
                p += p[0] == c"\\"
                if p[0] == c"\n" or p[0] == 0:
                    raise ValueError("a quote is never closed" + self.cut_off(p))
                p += 1
            p += 1
            if not (ends_word(p[0]) or ends_row(p[0])):
                raise ValueError("text follows a closing quote; write a quote inside one as \\'")
        else:
            while not (ends_word(p[0]) or ends_row(p[0])) or (
                    p[0] == c" " and self.kinds[j] == PHRASE):
                p += 1
            if p[0] == c"%" and p != start and self.kinds[j] != BIT and (p - 1)[0] != c" ":
                raise ValueError("% starts a comment; quote the value, or put a space before it")
        out[0] = self.lookups[j][start[:p - start]]
        return p

    cdef str cut_off(self, const char* p):
        return "; is the file cut off?" if self.end - p <= 1 else "; complete or remove it"


def read_cells(list rows not None, Py_ssize_t width, char mark, dict texts not None):
    """Return rows of str as an array: plain numbers as they are, and blanks as NaN.

    A column j that is in `texts`, or holds anything else and so is added, gives instead each cell's
    position in the dict `texts[j]`, which grows as needed.
    """
    cdef double[:, ::1] out = np.full((len(rows), width), NAN)
    cdef Py_ssize_t i, j, size
    cdef const char* p
    cdef const char* first
    cdef dict positions
    for row in rows:
        if len(<list?>row) != width:
            raise ValueError("each row must have `width` cells")
    for j in range(width):
        if j not in texts:
            for i in range(out.shape[0]):
                p = PyUnicode_AsUTF8AndSize((<list>rows[i])[j], &size)
                first = skip_blanks(p)
                if first[0] == c'0' and c'0' <= first[1] <= c'9':
                    if (<list>rows[i])[j].strip().isdigit():  # a code, such as 007
                        break
                if skip_blanks(read_number(first, mark, &out[i, j])) != p + size:
                    break
            else:
                continue
        positions = texts.setdefault(j, {})
        for i in range(out.shape[0]):
            out[i, j] = positions.setdefault((<list>rows[i])[j], len(positions))
    return np.asarray(out)
