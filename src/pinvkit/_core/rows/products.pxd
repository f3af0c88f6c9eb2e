from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index

cdef int multiply_pass(Arena* arena, Source* source, const index* order, Mat m,
                       Mat out) except -1 nogil
cdef int narrow_pass(Arena* arena, Source* source, Mat m, float* out) except -1 nogil
cdef int leverage_pass(Arena* arena, Source* source, Mat m, double* out) except -1 nogil
