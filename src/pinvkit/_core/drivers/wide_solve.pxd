from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.drivers.routes cimport Reduced
from pinvkit._core.drivers.solve cimport Solution

cdef int wide_solve(Arena* arena, Reduced* p, Source* transposed, Solution out) except -1 nogil
cdef int wide_rank(Arena* arena, Reduced* p, Source* transposed) except -1 nogil
