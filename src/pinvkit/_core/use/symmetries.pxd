from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.plan cimport Decomposition

cdef void symmetrise(Mat p) noexcept nogil
cdef void make_complex(Mat p) noexcept nogil
cdef int structured_inverse(Arena* arena, Decomposition* d, bint is_complex, Mat out,
                            float* narrow) except -1 nogil
