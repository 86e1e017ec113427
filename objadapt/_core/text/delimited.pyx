"""The cells of delimited text: plain numbers, and the distinct texts of all other columns."""

from libc.math cimport NAN
from libc.stdint cimport uint8_t

import numpy as np

include "scanning.pxi"


cdef extern from "Python.h":
    int PyErr_CheckSignals() except -1
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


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


cdef struct Cell:
    const char* start
    const char* stop


cdef inline const char* find_cell(const char* p, char delimiter, Cell* cell) noexcept nogil:
    """Return the byte after the cell at `p`. That is no separator if the quoting is not simple."""
    while p[0] == c" ":
        p += 1
    cdef bint quoted = p[0] == c'"'
    cdef char closing = c'"' if quoted else delimiter
    p = cell.start = p + quoted
    while p[0] != closing and p[0] != c"\n" and p[0] != 0:
        p += 1
    cell.stop = p
    if not quoted:
        return p
    return p + 1 if p[0] == closing else cell.start - 1


cdef inline bint is_plain(Cell cell, char mark, double* out) except -1:
    """Read a cell that is blank or holds one number."""
    while cell.start < cell.stop and is_blank(cell.start[0]):
        cell.start += 1
    while cell.start < cell.stop and is_blank((cell.stop - 1)[0]):
        cell.stop -= 1
    return read_number(cell.start, mark, out) == cell.stop


def read_simple_lines(bytes text not None, Py_ssize_t first_line, char delimiter,
                      bint decimal_comma, uint8_t[::1] odd not None, Py_ssize_t longest):
    """Read the rows from `first_line` on as the csv module and `read_cells` would, or return None.

    Each row must be one line of ``len(odd)`` cells, and each cell at most `longest` bytes with no
    quote between its quotes. Returns the numbers, each row's line, and its offset in `text`.
    """
    cdef const char* begin = text
    cdef const char* end = begin + len(text)
    cdef const char* p = begin
    cdef const char* start
    cdef char after, mark = c"," if decimal_comma else c"."
    cdef Py_ssize_t j, n = 0, line = 1, separators = 0, max_rows = 1, width = odd.shape[0]
    cdef bint filled
    cdef Cell cell
    if width < 1 or delimiter == mark or delimiter not in b",;|\t":
        return None
    count_separators(p, end, &separators, &max_rows)
    max_rows = min(max_rows, len(text) // width + 1)
    cdef double[:, ::1] values = np.empty((max_rows + 1, width))
    cdef Py_ssize_t[:, ::1] places = np.empty((2, max_rows + 1), np.intp)
    while p < end and n <= max_rows:
        if line < first_line or p[0] == c"\n":
            line += p[0] == c"\n"
            p += 1
            continue
        filled, places[0, n], places[1, n] = False, line, p - begin
        for j in range(width):
            values[n, j], start, after = NAN, p, delimiter if j < width - 1 else c"\n"
            cell.start = start
            p = cell.stop = read_number(start, mark, &values[n, j])
            if p[0] != after:
                p = find_cell(start, delimiter, &cell)
                if p[0] != after and (p < end or j < width - 1):
                    return None
                odd[j] = odd[j] or not is_plain(cell, mark, &values[n, j])
            if cell.stop - cell.start > longest:
                return None
            filled |= cell.stop != cell.start
            p += p < end
        n += filled
        line += 1
        if line % 256 == 0:
            PyErr_CheckSignals()
    return (np.asarray(values)[:n], *np.asarray(places)[:, :n]) if p == end else None


def read_texts(bytes text not None, const Py_ssize_t[::1] offsets not None, char delimiter,
               const uint8_t[::1] odd not None):
    """For each odd column of the simple rows at `offsets`, number the texts as they first appear.

    Returns a dict from text to number for each such column, and a row of numbers for each.
    """
    cdef Py_ssize_t[::1] columns = np.flatnonzero(odd)
    cdef list found = [{} for _ in range(columns.shape[0])]
    result = np.empty((columns.shape[0], offsets.shape[0]), np.intp)
    cdef Py_ssize_t[:, ::1] codes = result
    cdef Py_ssize_t i, j, k, size = len(text)
    cdef const char* p
    cdef dict numbers
    cdef Cell cell = Cell(NULL, NULL)
    for i in range(offsets.shape[0]):
        if not 0 <= offsets[i] <= size:
            raise ValueError("an offset is out of range")
        p, j = <const char*>text + offsets[i], 0
        for k in range(columns.shape[0]):
            while j <= columns[k]:
                p = find_cell(p, delimiter, &cell)
                p += p[0] != 0
                j += 1
            numbers, word = found[k], cell.start[:cell.stop - cell.start].decode("utf-8")
            code = numbers.get(word)
            if code is None:
                code = numbers[word] = len(numbers)
            codes[k, i] = code
        if i % 256 == 0:
            PyErr_CheckSignals()
    return found, result
