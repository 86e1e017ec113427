"""Numbers and ARFF rows from UTF-8 text, and the choice of columns from those rows.

Only the common spellings are read here; Python decides on every other token, and so these loops
keep the GIL. Python ends every bytes and str buffer with a NUL, at which each scan stops.
"""

cimport cython
from libc.math cimport NAN, isinf, ldexp
from libc.stdint cimport int32_t, uint8_t, uint64_t

import numpy as np


cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, void* overflow) except? -1
    int PyErr_CheckSignals() except -1
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


cpdef enum Kind:
    NUMBER  # any number
    BIT  # 0 or 1
    WORD  # ends at a blank
    PHRASE  # may hold spaces


cdef enum:
    MAX_POWER = 127
    MAX_DIGITS = 19  # as many as always fit in 64 bits

cdef double EXACT_POWERS[23]
cdef uint64_t POWER_BITS[2 * MAX_POWER + 1]  # 10^q is just above POWER_BITS * 2^POWER_SHIFT
cdef int POWER_SHIFT[2 * MAX_POWER + 1]


cdef int tabulate_powers() except -1:
    cdef object power = 1, bits
    cdef int q
    for q in range(MAX_POWER + 1):
        if q < 23:
            EXACT_POWERS[q] = power
        bits = power.bit_length()
        POWER_BITS[MAX_POWER + q] = (power << 64) >> bits
        POWER_SHIFT[MAX_POWER + q] = bits - 64
        if q:
            POWER_BITS[MAX_POWER - q] = (1 << (bits + 63)) // power
            POWER_SHIFT[MAX_POWER - q] = -bits - 63
        power *= 10
    return 0


tabulate_powers()


cdef inline uint64_t high_product(uint64_t a, uint64_t b) noexcept nogil:
    cdef uint64_t half = 0xFFFFFFFFU
    cdef uint64_t middle = (a >> 32) * (b & half) + ((a & half) * (b & half) >> 32)
    cdef uint64_t other = (a & half) * (b >> 32) + (middle & half)
    return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32)


cdef inline double scale(uint64_t digits, Py_ssize_t power) noexcept nogil:
    """Return digits * 10^power correctly rounded, or -1 where that takes more than 64 bits."""
    cdef int zeros = 0, step = 32
    cdef uint64_t product, half
    if digits >> 53 == 0 and -22 <= power <= 22:  # both factors are exact (Clinger)
        return digits * EXACT_POWERS[power] if power >= 0 else digits / EXACT_POWERS[-power]
    if digits == 0 or not -MAX_POWER <= power <= MAX_POWER:
        return -1
    while step:
        if digits >> (64 - step) == 0:
            digits <<= step
            zeros += step
        step >>= 1
    # The product falls short by less than 2, which matters only next to a tie (Eisel and Lemire).
    product = high_product(digits, POWER_BITS[MAX_POWER + power])
    half = 1024 if product >> 63 else 512
    if half - 1 <= product & (2 * half - 1) <= half:
        return -1
    return ldexp(<double>product, 64 + POWER_SHIFT[MAX_POWER + power] - zeros)


cdef inline bint is_digit(char c) noexcept nogil:
    return <unsigned char>(c - c"0") < 10


cdef inline const char* read_digits(const char* p, uint64_t* digits) noexcept nogil:
    while is_digit(p[0]):
        digits[0] = digits[0] * 10 + <uint64_t>(p[0] - c"0")
        p += 1
    return p


cdef inline const char* read_number(const char* start, char mark, double* out) except NULL:
    """Read the finite number at `start` and return its end, or `start` if there is none."""
    cdef const char* first = start + (start[0] == c"-" or start[0] == c"+")
    cdef const char* p
    cdef const char* q
    cdef uint64_t digits = 0, exponent = 0
    cdef Py_ssize_t count, power = 0
    cdef double value = -1
    p = read_digits(first, &digits)
    count = p - first
    if p[0] == mark:
        q = p + 1
        p = read_digits(q, &digits)
        count += p - q
        power = q - p
    if count == 0:
        return start
    q = first
    while count > MAX_DIGITS and (q[0] == c"0" or q[0] == mark):
        count -= q[0] == c"0"
        q += 1
    if p[0] == c"e" or p[0] == c"E":
        q = p + 1 + (p[1] == c"-" or p[1] == c"+")
        if not is_digit(q[0]):
            return start
        p = read_digits(q, &exponent)
        if p - q > 4:
            count = MAX_DIGITS + 1
        else:
            power += -<Py_ssize_t>exponent if (q - 1)[0] == c"-" else <Py_ssize_t>exponent
    if count <= MAX_DIGITS:
        value = scale(digits, power)
    if value < 0:
        value = read_slowly(first, p, mark)
        if isinf(value):
            return start
    out[0] = -value if start[0] == c"-" else value
    return p


cdef double read_slowly(const char* start, const char* end, char mark) except -1:
    cdef bytes text = start[:end - start]
    if mark != c".":
        text = text.replace(b",", b".")
    return PyOS_string_to_double(text, NULL, NULL)


cdef inline bint is_blank(char c) noexcept nogil:
    return c == c" " or c == c"\t"


cdef inline const char* skip_blanks(const char* p) noexcept nogil:
    while is_blank(p[0]):
        p += 1
    return p


def read_cells(list rows not None, bint decimal_comma, double[:, ::1] out not None,
               uint8_t[::1] odd not None):
    """Read rows of str into `out`, blanks as NaN; set `odd[j]` if column j holds other text."""
    cdef Py_ssize_t i, j, size
    cdef const char* start
    cdef char mark = c"," if decimal_comma else c"."
    cdef list row
    if len(rows) != out.shape[0] or odd.shape[0] != out.shape[1]:
        raise ValueError("out must have a row for each row, and odd a flag for each column")
    for i in range(out.shape[0]):
        row = rows[i]
        if len(row) != out.shape[1]:
            raise ValueError("each row must be as long as a row of out")
        for j in range(out.shape[1]):
            start = PyUnicode_AsUTF8AndSize(row[j], &size)
            out[i, j] = NAN
            if skip_blanks(read_number(skip_blanks(start), mark, &out[i, j])) != start + size:
                odd[j] = True


def read_plain_lines(bytes text not None, Py_ssize_t first_line, char delimiter, bint decimal_comma,
                     Py_ssize_t width):
    """Return the rows from `first_line` on and their lines, if they hold only plain numbers.

    At the first quote, word or row of another width, return None.
    """
    cdef const char* p = text
    cdef const char* end = p + len(text)
    cdef const char* cell
    cdef char mark = c"," if decimal_comma else c"."
    cdef Py_ssize_t j, n = 0, line = 1, separators = 0, max_rows = 1
    cdef bint filled
    if width < 1 or delimiter == mark or delimiter == 0 or delimiter == c"\n":
        return None
    count_separators(p, end, &separators, &max_rows)
    max_rows = min(max_rows, len(text) // width + 1)
    cdef double[:, ::1] values = np.empty((max_rows + 1, width))
    cdef Py_ssize_t[::1] lines = np.empty(max_rows + 1, np.intp)
    while p < end and n <= max_rows:
        if line < first_line or p[0] == c"\n":
            line += p[0] == c"\n"
            p += 1
            continue
        filled = False
        for j in range(width):
            values[n, j] = NAN
            cell, p = p, read_number(p, mark, &values[n, j])
            filled |= p != cell
            if p[0] != (delimiter if j < width - 1 else c"\n" if p < end else 0):
                return None
            p += p < end
        lines[n] = line
        n += filled
        line += 1
        if line % 256 == 0:
            PyErr_CheckSignals()
    return (np.asarray(values)[:n], np.asarray(lines)[:n]) if p == end else None


cdef inline bint ends_row(char c) noexcept nogil:
    return c == c"\n" or c == 0 or c == c"%"


cdef inline bint ends_word(char c) noexcept nogil:
    return c == c"," or c == c"}" or c == c"\n" or c == 0 or is_blank(c)


cdef inline const char* skip_separators(const char* p) noexcept nogil:
    while p[0] == c"," or is_blank(p[0]):
        p += 1
    return p


cdef void count_separators(const char* p, const char* end, Py_ssize_t* separators,
                           Py_ssize_t* lines) noexcept nogil:
    """Add the bytes that may follow a value, and the line ends among them."""
    cdef uint8_t c, some_separators, some_lines  # bytes, so that the loop is vectorised
    cdef Py_ssize_t i, size
    while p < end:
        some_separators, some_lines, size = 0, 0, min(end - p, 240)
        for i in range(size):
            c = p[i]
            some_separators += (c <= c" ") | (c == c",")
            some_lines += c == c"\n"
        separators[0] += some_separators
        lines[0] += some_lines
        p += size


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


def take_columns(const double[::1] values not None, const int32_t[::1] columns not None,
                 const int32_t[::1] row_starts not None, const int32_t[::1] places not None):
    """Return a CSR matrix's three arrays with column j at `places[j]`, or gone if that is -1."""
    cdef Py_ssize_t i, k, n = 0, size = values.shape[0]
    cdef int32_t place
    if columns.shape[0] != size or row_starts.shape[0] == 0 or row_starts[0] != 0:
        raise ValueError("the matrix is malformed")
    for k in range(size):
        if not 0 <= columns[k] < places.shape[0]:
            raise ValueError("a column is out of range")
        n += places[columns[k]] >= 0
    parts = np.empty(n), np.empty(n, np.int32), np.zeros(row_starts.shape[0], np.int32)
    cdef double[::1] new_values = parts[0]
    cdef int32_t[::1] new_columns = parts[1], new_starts = parts[2]
    n = 0
    for i in range(1, row_starts.shape[0]):
        if not row_starts[i - 1] <= row_starts[i] <= size:
            raise ValueError("a row is out of range")
        for k in range(row_starts[i - 1], row_starts[i]):
            place = places[columns[k]]
            if place >= 0:
                new_values[n], new_columns[n] = values[k], place
                n += 1
        new_starts[i] = <int32_t>n
    return parts
