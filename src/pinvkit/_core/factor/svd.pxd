from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.factor.tsqr cimport Method

# A = U diag(s) V', with s descending. U and V are set only where vectors were asked for.
cdef struct Svd:
    Mat u, v
    double* s

cdef int small_svd(Arena* arena, Mat a, Method method, bint vectors, Svd* out) except -1 nogil
