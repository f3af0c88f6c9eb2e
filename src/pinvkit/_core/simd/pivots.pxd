# The end of a step of pivoted Cholesky, in a single pass.

from libc.math cimport INFINITY

from pinvkit._core.base.view cimport index
from pinvkit._core.simd.vec cimport LANES, above, lane, load, splat, store, vec


cdef inline index finish_column(index n, double factor, double* column,
                                double* left) noexcept nogil:
    """column *= factor, and left -= column^2. Return the place of the first largest in `left`."""
    cdef double places[LANES]
    cdef index i, whole = n - n % LANES, best = 0
    for i in range(LANES):
        places[i] = i
    cdef vec place = load(places), best_place = place, most = splat(-INFINITY), entry, rest
    for i from 0 <= i < whole by LANES:
        entry = splat(factor) * load(column + i)
        rest = load(left + i) - entry * entry
        store(column + i, entry)
        store(left + i, rest)
        best_place, most = above(rest, most, place, best_place), above(rest, most, rest, most)
        place = place + splat(LANES)
    cdef double largest = -INFINITY
    for i in range(LANES):
        if lane(most, i) > largest or (lane(most, i) == largest and lane(best_place, i) < best):
            largest, best = lane(most, i), <index>lane(best_place, i)
    for i in range(whole, n):
        column[i] *= factor
        left[i] -= column[i] * column[i]
        if left[i] > largest:
            largest, best = left[i], i
    return best
