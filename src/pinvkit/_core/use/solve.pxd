from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, by_rows, index
from pinvkit._core.plan cimport Decomposition

cdef struct Answer:
    Mat x  # in the user's units, stored by rows
    double* squares  # the weighted sum of squared residuals for each target, or NULL
    bint single  # whether x will be returned in float32
    unsigned int route  # the steps that these targets added to the decomposition's


cdef inline Answer answer_in(double* x, index rows, index count, double* squares,
                             bint single) noexcept nogil:
    return Answer(by_rows(x, rows, count), squares, single, 0)


cdef int solve(Arena* arena, Decomposition* d, Mat targets, double ridge,
               Answer* out) except -1 nogil
