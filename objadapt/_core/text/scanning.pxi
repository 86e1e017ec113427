# Numbers and separators in UTF-8 text, included in the parser so that the calls are inlined.
# Python ends every bytes and str buffer with a NUL, at which each scan stops.

from libc.math cimport isinf, ldexp
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy


cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, void* overflow) except? -1


cdef enum:
    MAX_POWER = 127
    MAX_DIGITS = 19  # as many as always fit in 64 bits

cdef double EXACT_POWERS[23]
cdef double HALVINGS[64]
cdef uint64_t POWER_BITS[2 * MAX_POWER + 1]  # 10^q is just above POWER_BITS / 2^65 * POWER_SIZE
cdef double POWER_SIZE[2 * MAX_POWER + 1]


cdef int tabulate_powers() except -1:
    cdef object power = 1, bits
    cdef int q
    for q in range(64):
        HALVINGS[q] = ldexp(1, -q)
    for q in range(MAX_POWER + 1):
        if q < 23:
            EXACT_POWERS[q] = power
        bits = power.bit_length()
        POWER_BITS[MAX_POWER + q] = (power << 64) >> bits
        POWER_SIZE[MAX_POWER + q] = ldexp(1, bits + 1)
        if q:
            POWER_BITS[MAX_POWER - q] = (1 << (bits + 63)) // power
            POWER_SIZE[MAX_POWER - q] = ldexp(1, 2 - bits)
        power *= 10
    return 0


tabulate_powers()


cdef inline int leading_zeros(uint64_t x) noexcept nogil:
    """Count them in x > 0, from the exponent of a double. A loop's branches would be random."""
    cdef double leading = <int64_t>(x >> 1 & ~(x >> 2))  # too sparse to round up to a power of 2
    cdef uint64_t bits
    memcpy(&bits, &leading, 8)
    return 63 if x == 1 else 1085 - <int>(bits >> 52)


cdef inline uint64_t high_product(uint64_t a, uint64_t b) noexcept nogil:
    cdef uint64_t half = 0xFFFFFFFFU
    cdef uint64_t middle = (a >> 32) * (b & half) + ((a & half) * (b & half) >> 32)
    cdef uint64_t other = (a & half) * (b >> 32) + (middle & half)
    return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32)


cdef inline double scale(uint64_t digits, Py_ssize_t power) noexcept nogil:
    """Return digits * 10^power correctly rounded, or -1 where that takes more than 64 bits."""
    cdef int zeros
    cdef uint64_t product, half
    if digits >> 53 == 0 and -22 <= power <= 22:  # both factors are exact (Clinger)
        return digits * EXACT_POWERS[power] if power >= 0 else digits / EXACT_POWERS[-power]
    if digits == 0 or not -MAX_POWER <= power <= MAX_POWER:
        return -1
    zeros = leading_zeros(digits)
    # The product falls short by less than 2, which matters only next to a tie (Eisel and Lemire).
    product = high_product(digits << zeros, POWER_BITS[MAX_POWER + power])
    half = 512 << (product >> 63)
    if (product & (2 * half - 1)) - (half - 1) <= 1:
        return -1
    # Halved, with the last bit kept for the rounding, since a signed integer converts quicker.
    return <int64_t>(product >> 1 | product & 1) * HALVINGS[zeros] * POWER_SIZE[MAX_POWER + power]


cdef inline bint is_digit(char c) noexcept nogil:
    return <unsigned char>(c - c"0") < 10


cdef inline const char* read_digits(const char* p, uint64_t* digits) noexcept nogil:
    cdef uint64_t value = digits[0]  # a store through the pointer might change the text
    while is_digit(p[0]):
        value = value * 10 + <uint64_t>(p[0] - c"0")
        p += 1
    digits[0] = value
    return p


cdef inline const char* read_number(const char* start, char mark, double* out) except NULL:
    """Read the finite number at `start` and return its end, or `start` if there is none."""
    cdef const char* first = start + ((start[0] == c"-") | (start[0] == c"+"))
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
    out[0] = value * (1 - 2 * (start[0] == c"-"))  # signs are too random for a branch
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
