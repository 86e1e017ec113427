# A ladder is a sorted list of finite values, its rungs, with an index of equal-width buckets.
# Building one and finding a value's place on it take constant time a value if the rungs are spread
# out, and the logarithmic time of a merge sort and a binary search if they are not.
from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset


cdef struct Ladder:
    double* values      # the caller's unsorted values; spoilt by `build`
    double* rungs       # rungs[1..n] ascend, between -inf and +inf
    Py_ssize_t* first   # bucket b holds the rungs first[b] + 1 .. first[b + 1]
    double low, scale, last_bucket


cdef inline Py_ssize_t count_buckets(Py_ssize_t n) noexcept nogil:
    # Empty buckets make a search predictable, but only while the index stays in the cache.
    return 3 + max(n, min(2 * n, 1 << 17))


cdef inline bint allocate(Ladder* ladder, Py_ssize_t capacity) noexcept nogil:
    """Make room for `capacity` rungs. Call `release` afterwards, even if this returns False."""
    ladder.values = <double*>malloc((capacity + 1) * sizeof(double))
    ladder.rungs = <double*>malloc((capacity + 4) * sizeof(double))
    ladder.first = <Py_ssize_t*>malloc((count_buckets(capacity) + 2) * sizeof(Py_ssize_t))
    return ladder.values != NULL and ladder.rungs != NULL and ladder.first != NULL


cdef inline void release(Ladder* ladder) noexcept nogil:
    free(ladder.values)
    free(ladder.rungs)
    free(ladder.first)


cdef inline Py_ssize_t bucket_of(const Ladder* ladder, double value) noexcept nogil:
    cdef double position = (value - ladder.low) * ladder.scale + 1
    position = position if position > 0 else 0
    return <Py_ssize_t>(position if position < ladder.last_bucket else ladder.last_bucket)


cdef inline void insertion_sort(double* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double value
    for i in range(1, n):
        value = x[i]
        j = i
        while j > 0 and x[j - 1] > value:
            x[j] = x[j - 1]
            j -= 1
        x[j] = value


cdef inline void merge_sort(double* x, Py_ssize_t n, double* spare) noexcept nogil:
    cdef Py_ssize_t half = n // 2, left = 0, right = half
    cdef bint take_right
    if n <= 8:
        insertion_sort(x, n)
        return
    merge_sort(x, half, spare)
    merge_sort(x + half, n - half, spare)
    if x[half - 1] <= x[half]:
        return
    memcpy(spare, x, half * sizeof(double))
    while left < half and right < n:
        take_right = x[right] < spare[left]
        x[left + right - half] = x[right] if x[right] < spare[left] else spare[left]
        right += take_right
        left += 1 - take_right
    memcpy(x + left + right - half, spare + left, (half - left) * sizeof(double))


cdef inline void build(Ladder* ladder, Py_ssize_t n) noexcept nogil:
    """Sort and index the first `n` of `ladder.values`; n is at least 1."""
    cdef Py_ssize_t i, b, n_buckets = count_buckets(n), fullest = 0
    cdef Py_ssize_t* first = ladder.first
    cdef double* values = ladder.values
    cdef double* rungs = ladder.rungs
    cdef double low = values[0], high = values[0]
    for i in range(n):
        low = min(low, values[i])
        high = max(high, values[i])
    ladder.low = low
    # A finite, positive scale keeps the buckets in order even if a difference overflows.
    ladder.scale = (n_buckets - 3) / min(max(high - low, 1e-280), 1e300)
    ladder.last_bucket = n_buckets - 1

    memset(first, 0, (n_buckets + 2) * sizeof(Py_ssize_t))
    for i in range(n):
        first[bucket_of(ladder, values[i]) + 2] += 1
    for b in range(2, n_buckets + 2):
        fullest = max(fullest, first[b])
        first[b] += first[b - 1]
    for i in range(n):
        b = bucket_of(ladder, values[i]) + 1
        first[b] += 1
        rungs[first[b]] = values[i]
    if fullest > 16:
        for b in range(n_buckets):
            if first[b + 1] - first[b] > 16:
                merge_sort(rungs + first[b] + 1, first[b + 1] - first[b], values)
    insertion_sort(rungs + 1, n)  # no value moves out of its bucket
    rungs[0] = -INFINITY
    rungs[n + 1] = rungs[n + 2] = rungs[n + 3] = INFINITY


cdef inline Py_ssize_t place_of(const Ladder* ladder, double value) noexcept nogil:
    """The number of rungs that are at most `value`, which must be finite."""
    cdef Py_ssize_t b = bucket_of(ladder, value), half
    cdef Py_ssize_t place = ladder.first[b], size = ladder.first[b + 1] - place
    while size > 3:
        half = size >> 1
        place += half if ladder.rungs[place + half] <= value else 0
        size -= half
    # Looking past the bucket's end saves a branch and does no harm: the rungs there are larger.
    cdef const double* above = ladder.rungs + place + 1
    return place + (above[0] <= value) + (above[1] <= value) + (above[2] <= value)
