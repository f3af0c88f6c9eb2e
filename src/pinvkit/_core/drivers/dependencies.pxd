from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index

# The scaled columns, split into independent ones B and dependent ones F, with X_F = X_B K.
cdef struct Basis:
    index rank, nullity
    index* order  # B, then F
    Mat r  # X_B = Q R
    Mat w  # inv(R)
    Mat k  # stored by rows
    Mat k_low  # what double-double refinement adds to K
    bint exact  # whether it has been done
    double* noise  # how far each column of K may move, measured as the length of R dK

cdef int invert_basis(Arena* arena, Mat r, index* order, Basis* out) except -1 nogil
cdef int express_rest(Arena* arena, Mat r12, double residual, Basis* basis) except -1 nogil
cdef int split_triangle(Arena* arena, Mat r, index rank, index* order, double residual,
                        Basis* basis) except -1 nogil
cdef int favour_long_columns(Arena* arena, Basis* basis, const double* unit) except -1 nogil
cdef double null_length(Basis* basis, index j) noexcept nogil
cdef int denoise(Arena* arena, Basis* basis, const double* unit) except -1 nogil
cdef int embed(Arena* arena, Basis* basis, Mat top, Mat* out) except -1 nogil
cdef int core_of(Arena* arena, Basis* basis, Mat* out) except -1 nogil
