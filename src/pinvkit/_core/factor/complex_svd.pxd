from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.svd cimport FactoredSvd

cdef int complex_svd(Arena* arena, Mat a, bint vectors, FactoredSvd* out) except -1 nogil
cdef int paired_vectors(Arena* arena, FactoredSvd* svd, index count, Mat* u, Mat* v) except -1 nogil
