from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.drivers.routes cimport Reduced
from pinvkit._core.factor.tsqr cimport Method

cdef int pseudo_inverse(Arena* arena, Reduced* p, Method method, Mat out) except -1 nogil
