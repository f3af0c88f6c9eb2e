# Powers of two, which scale without rounding. These read and write the exponent bits directly.

from libc.stdint cimport int64_t
from libc.string cimport memcpy


cdef inline int exponent_of(double x) noexcept nogil:
    """The e with 2^(e-1) <= |x| < 2^e; -1022 for zero and the subnormals."""
    cdef int64_t bits
    memcpy(&bits, &x, sizeof(x))
    return (bits >> 52 & 2047) - 1022


cdef inline double power_of_two(int e) noexcept nogil:
    """2^e; 0 or infinity outside the normal range."""
    cdef int64_t bits = <int64_t>max(0, min(e + 1023, 2047)) << 52
    cdef double x
    memcpy(&x, &bits, sizeof(x))
    return x


cdef inline double unit_scale(double size) noexcept nogil:
    """The power of two, within 2^-1000 to 2^1000, that brings `size` nearest to [1/2, 1)."""
    return power_of_two(max(-1000, min(-exponent_of(size), 1000))) if size != 0 else 1


cdef inline bint is_safe(double size) noexcept nogil:
    """Whether products of a few such numbers, and their rounding errors, stay in range."""
    return 1e-60 < size < 1e60
