from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.drivers.routes cimport Reduced
from pinvkit._core.factor.tsqr cimport Method

cdef struct Solution:
    Mat x
    double* squares  # of the residuals, for each target; NULL if they are not wanted

cdef int solve_exactly(Arena* arena, Reduced* p, Solution out) except -1 nogil
cdef int solve_by_method(Arena* arena, Reduced* p, Method method, Solution out) except -1 nogil
