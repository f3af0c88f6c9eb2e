from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.drivers.routes cimport Reduced

cdef int align_rows(Arena* arena, Reduced* p, Mat w) except -1 nogil
cdef int newton_step(Arena* arena, Mat core, Mat u, Mat w, bint turn) except -1 nogil
cdef int finish_inverse(Arena* arena, Reduced* p) except -1 nogil
