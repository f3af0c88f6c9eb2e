from pinvkit._core.base.arena cimport Arena
from pinvkit._core.drivers.routes cimport Reduced
from pinvkit._core.factor.tsqr cimport Method

cdef enum:
    GRAM_GAIN = 500000  # up to this, refining from the Gram matrix costs less than QR

cdef int analyse(Arena* arena, Reduced* p, Method method, double most_gain) except -1 nogil
