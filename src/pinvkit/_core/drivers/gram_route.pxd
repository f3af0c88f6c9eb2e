from pinvkit._core.base.arena cimport Arena
from pinvkit._core.drivers.rank cimport Inverse
from pinvkit._core.drivers.routes cimport Reduced

cdef int factor_gram(Arena* arena, Reduced* p) except -1 nogil
cdef int preview(Arena* arena, Reduced* p, Inverse* out) except -1 nogil
cdef int confirm_gram(Arena* arena, Reduced* p, bint exact) except -1 nogil
cdef int refuse_cholesky() except -1 with gil
