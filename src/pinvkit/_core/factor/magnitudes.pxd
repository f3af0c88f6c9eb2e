from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat
from pinvkit._core.factor.tsqr cimport Method, Tree

cdef int refuse_non_finite() except -1 nogil
cdef bint is_finite(Mat a) noexcept nogil
cdef double bring_into_range(Mat a) except -1 nogil
cdef int view_or_load(Arena* arena, Source* source, Mat* out) except -1 nogil
cdef int reduce_as_given(Arena* arena, Tree* tree, Source* source, Method method, Mat store,
                         Mat* r) except -1 nogil
