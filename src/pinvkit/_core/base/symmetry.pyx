"""The check that a matrix is symmetric, tile by tile."""

from libc.math cimport fabs

from pinvkit._core.base.matrix cimport copy
from pinvkit._core.base.threads cimport parallel_for, threads_for
from pinvkit._core.base.view cimport T, at, block, by_columns, get, index

cdef enum:
    SIDE = 32

cdef struct Check:
    Mat a
    double tolerance
    bint failed


cdef void check_strip(void* context, index strip, int seat) noexcept nogil:
    cdef Check* check = <Check*>context
    cdef double room[SIDE * SIDE]
    cdef double allowed[SIDE]
    cdef Mat a = check.a, mirror
    cdef index top = strip * SIDE, rows = min(a.rows - top, SIDE), left, i, j
    cdef double also
    cdef const double* column
    for i in range(rows):
        allowed[i] = check.tolerance * fabs(get(a, top + i, top + i))
    for left from 0 <= left <= top by SIDE:
        mirror = by_columns(&room[0], rows, min(a.rows - left, SIDE))
        copy(T(block(a, left, top, mirror.cols, rows)), mirror)
        for j in range(mirror.cols):
            column, also = at(a, top, left + j), check.tolerance * fabs(get(a, left + j, left + j))
            for i in range(rows):
                if not fabs(column[i] - room[j * rows + i]) <= allowed[i] + also:
                    check.failed = True


cdef bint is_symmetric(Mat a, double tolerance) noexcept nogil:
    """Whether A, stored by columns, is finite and symmetric relative to its diagonal."""
    cdef Check check = Check(a, tolerance, False)
    parallel_for((a.rows + SIDE - 1) // SIDE, threads_for(8.0 * a.rows * a.rows), check_strip,
                 &check)
    return not check.failed
