from pinvkit._core.base.arena cimport Arena
from pinvkit._core.drivers.steps cimport Preconditioner
from pinvkit._core.drivers.routes cimport Reduced

cdef int precondition(Arena* arena, Reduced* p, Preconditioner* out) except -1 nogil
