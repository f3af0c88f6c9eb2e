from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.plan cimport Decomposition

cdef int null_space(Arena* arena, Decomposition* d, Mat out) except -1 nogil
cdef int complex_null_space(Arena* arena, Decomposition* d, Mat out) except -1 nogil
