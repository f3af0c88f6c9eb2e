# Single numbers held as hi + lo, for the small matrices. simd/residuals.pxd has the vector forms.

from libc.math cimport fma

from pinvkit._core.base.view cimport cols_of, get, index, put, rows_of
from pinvkit._core.simd.table cimport Pair

cdef struct Long:
    double hi, lo


cdef inline Long two_sum(double a, double b) noexcept nogil:
    """a + b without error (Knuth)."""
    cdef double hi = a + b
    cdef double b_taken = hi - a
    return Long(hi, (a - (hi - b_taken)) + (b - b_taken))


cdef inline Long plus(Long a, Long b) noexcept nogil:
    cdef Long s = two_sum(a.hi, b.hi)
    return two_sum(s.hi, s.lo + (a.lo + b.lo))


cdef inline Long times(Long a, Long b) noexcept nogil:
    cdef double hi = a.hi * b.hi
    return Long(hi, fma(a.hi, b.hi, -hi) + (a.hi * b.lo + a.lo * b.hi))


cdef inline Long negative(Long a) noexcept nogil:
    return Long(-a.hi, -a.lo)


cdef inline Long reciprocal(Long a) noexcept nogil:
    cdef double hi = 1 / a.hi
    return two_sum(hi, hi * (fma(-a.hi, hi, 1) - a.lo * hi))


cdef inline Pair columns_of(Pair a, index first, index count) noexcept nogil:
    return Pair(cols_of(a.hi, first, count), cols_of(a.lo, first, count))


cdef inline Pair part_of(Pair a, index first, index count) noexcept nogil:
    """Some of the rows."""
    return Pair(rows_of(a.hi, first, count), rows_of(a.lo, first, count))


cdef inline Long entry(Pair a, index i, index j) noexcept nogil:
    return Long(get(a.hi, i, j), get(a.lo, i, j))


cdef inline void set_entry(Pair a, index i, index j, Long value) noexcept nogil:
    put(a.hi, i, j, value.hi)
    put(a.lo, i, j, value.lo)


cdef inline void add_to_entry(Pair a, index i, index j, Long term) noexcept nogil:
    set_entry(a, i, j, plus(entry(a, i, j), term))
