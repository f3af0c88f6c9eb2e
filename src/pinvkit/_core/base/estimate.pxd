from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat

cdef enum:
    SHORTFALL = 4  # the factor that is allowed for an estimate to fall short by

cdef double estimate_norm(Arena* arena, Mat a) except -1 nogil
