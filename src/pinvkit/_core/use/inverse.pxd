from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.plan cimport Decomposition

cdef int shortest_inverse(Arena* arena, Decomposition* d, Mat w, Mat* out) except -1 nogil
cdef int in_user_units(Arena* arena, Decomposition* d, Mat w, Mat* out) except -1 nogil
cdef int gram_inverses(Arena* arena, Decomposition* d, Mat* left, Mat* w) except -1 nogil
cdef int polished_inverse(Arena* arena, Decomposition* d, Mat* w, Mat* u) except -1 nogil
cdef int pseudo_inverse(Arena* arena, Decomposition* d, Mat out, index width,
                        float* narrow) except -1 nogil
