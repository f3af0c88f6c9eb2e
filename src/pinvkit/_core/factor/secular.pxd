from pinvkit._core.base.view cimport index
from pinvkit._core.simd.table cimport Secular

cdef void pad(Secular* eq) noexcept nogil
cdef bint solve_secular(Secular* eq, double* roots) noexcept nogil
cdef void fit_to_roots(Secular* eq, double* weights) noexcept nogil
