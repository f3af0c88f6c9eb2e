from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport index

cdef int tiny_choleskys(Arena* arena, Source* first, index count, index step, bint invert,
                        double* out, bint** done) except -1 nogil
