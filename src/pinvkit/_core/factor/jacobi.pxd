from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.svd cimport Svd

cdef index padded_height(index rows) noexcept nogil
cdef int orthogonalise_columns(Mat columns, index rows, double* squares) except -1 nogil
cdef int jacobi_svd(Arena* arena, Mat a, bint vectors, Svd* out) except -1 nogil
