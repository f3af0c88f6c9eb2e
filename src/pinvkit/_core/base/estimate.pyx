"""The 2-norm of a matrix, from below, in three reads of it."""

from libc.math cimport INFINITY, sqrt

from pinvkit._core.base.arena cimport doubles
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport clear
from pinvkit._core.base.view cimport LOWER, UPPER, T, at, by_columns, index


cdef inline double column_times(Mat a, index j, const double* y) noexcept nogil:
    cdef index top = min(j, a.rows) if a.shape == LOWER else 0
    cdef index end = min(j + 1, a.rows) if a.shape == UPPER else a.rows
    return simd.dot(end - top, at(a, top, j), y + top)


cdef double estimate_norm(Arena* arena, Mat a) except -1 nogil:
    """The power method on A A', from the longest column or row. Overflow gives infinity."""
    if a.rs != 1:
        a = T(a)
    cdef index j, longest = 0, m = a.rows
    cdef double size, most = 0
    for j in range(a.cols):
        size = column_times(a, j, at(a, 0, j))
        if not size < INFINITY:
            return INFINITY
        if size > most:
            longest, most = j, size
    if most == 0:
        return 0
    cdef double* y = doubles(arena, 2 * m)
    cdef double* image = y + m
    simd.scale(m, 1 / sqrt(most), at(a, 0, longest), y)
    clear(by_columns(image, m, 1))
    for j in range(a.cols):  # A A' y, reading each column once
        simd.axpy(m, column_times(a, j, y) / most, at(a, 0, j), image)
    size = 0
    for j in range(a.cols):
        size += column_times(a, j, image) ** 2
    return sqrt(size / simd.dot(m, image, image))
