from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.factor.svd cimport Svd

cdef int golub_reinsch_svd(Arena* arena, Mat a, bint vectors, Svd* out) except -1 nogil
