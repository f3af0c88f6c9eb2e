from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat
from pinvkit._core.drivers.routes cimport Reduced
from pinvkit._core.drivers.scaling cimport Rule
from pinvkit._core.factor.tsqr cimport Method

cdef enum:
    LIKE_UNITS = 256
    TRUSTED = 1_000_000_000  # the unscaled condition up to which a full rank is beyond doubt

cdef int allow_dense(Source* source) except -1 with gil
cdef double spread(Arena* arena, Source* source) except -1 nogil
cdef double condition(Reduced* p) noexcept nogil
cdef Reduced as_given(Source* source, Rule rule) noexcept nogil
cdef int wide_pseudo_inverse(Arena* arena, Reduced* p, Source* transposed, Method method,
                             Mat out) except -1 nogil
