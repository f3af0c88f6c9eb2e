from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat

cdef int checked_cholesky(Arena* arena, Source* source, Mat out) except -1 nogil
cdef int checked_inverse(Arena* arena, Source* source, bint refuse_singular,
                         Mat out) except -1 nogil
