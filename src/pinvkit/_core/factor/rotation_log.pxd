from libc.math cimport copysign, fabs

from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.threads cimport Task
from pinvkit._core.base.view cimport Mat, at, index

cdef enum:
    LOGGED = 32  # sweeps between updates of the vectors

cdef struct Batch:
    Mat steps  # a, b, a, b, ... in a column for each sweep
    index sweeps
    index first[LOGGED]
    index last[LOGGED]

cdef struct Log:
    Mat vectors  # padded to whole strips; column j stands for itself times scale[j]
    double* scale
    Batch noted, applied
    bint behind  # whether there has been a sweep since the vectors were settled
    bint shrunk  # whether a scale is too small for another sweep


cdef inline void record(Log* log, index k, double c, double s) noexcept nogil:
    """Note the rotation of columns k and k + 1. A cosine of zero moves by less than rounding."""
    if log.vectors.rows == 0:
        return
    cdef double x = log.scale[k], y = log.scale[k + 1]
    cdef double* step = at(log.noted.steps, 2 * k, log.noted.sweeps)
    c = c if fabs(c) > 1e-18 else copysign(1e-18, c)
    cdef double ratio = s / (c * x * y)
    step[0], step[1] = ratio * y * y, ratio * x * x
    log.scale[k], log.scale[k + 1] = c * x, c * y


cdef inline bint is_full(Log* log) noexcept nogil:
    return log.noted.sweeps == LOGGED or log.shrunk


cdef int start_log(Arena* arena, index rows, index cols, Log* out) except -1 nogil
cdef void end_sweep(Log* log, index first, index last) noexcept nogil
cdef void catch_up(Log* u, Log* v, Task meanwhile, void* context) noexcept nogil
cdef void settle(Log* log) noexcept nogil
