from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat
from pinvkit._core.drivers.routes cimport Reduced
from pinvkit._core.drivers.solve cimport Solution
from pinvkit._core.factor.tsqr cimport Method

cdef int allow_dense(Source* source) except -1 with gil
cdef int wide_pseudo_inverse(Arena* arena, Reduced* p, Source* transposed, Method method,
                             Mat out) except -1 nogil
cdef int analyse_transpose(Arena* arena, Reduced* p, Source* transposed,
                           Reduced* dual) except -1 nogil
cdef int solve_dual(Arena* arena, Reduced* p, Source* transposed, Solution out) except -1 nogil
