from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.svd cimport Svd
from pinvkit._core.factor.tsqr cimport Method

cdef int choose_pivots(Arena* arena, Mat a, Method method, index* order) except -1 nogil
cdef int explicit_qr(Arena* arena, Source* source, Method method, Mat q, Mat r,
                     index* order) except -1 nogil
cdef bint starts_with_qr(Method method, index rows, index cols) noexcept nogil
cdef int explicit_svd(Arena* arena, Source* source, Method method, Svd* out) except -1 nogil
