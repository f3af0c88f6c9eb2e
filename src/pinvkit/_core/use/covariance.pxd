from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.tsqr cimport Method
from pinvkit._core.plan cimport Decomposition

cdef int covariance_root(Arena* arena, Decomposition* d, bint accurate, Mat* out) except -1 nogil
cdef int leverage(Arena* arena, Decomposition* d, double* out) except -1 nogil
cdef int singular_values(Arena* arena, Decomposition* d, index count, double* out) except -1 nogil
