from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.rank.rule cimport Columns
from pinvkit._core.simd.table cimport Pair

# The scaled columns, split into independent ones B and dependent ones F, with X_F = X_B K.
cdef struct Basis:
    index rank, nullity
    index* order  # B, then F
    Mat r  # X_B = Q R
    Mat w  # inv(R)
    double inverse_norm  # of R
    double rate  # the share of the error that a step of refinement with W leaves, at most
    Pair k  # stored by rows
    bint exact  # whether K has been refined in double-double, or proved
    double* residual  # |X z| for each null vector z = [-K; I] e_j
    double* noise  # how far each column of K may be from the truth, as the length of R dK

cdef double refinement_rate(double condition) noexcept nogil
cdef int invert_basis(Arena* arena, Mat r, index* order, Basis* out) except -1 nogil
cdef int shrink_basis(Arena* arena, index rank, Basis* basis) except -1 nogil
cdef int express_rest(Arena* arena, Mat r12, double* residual, Basis* basis) except -1 nogil
cdef double null_length(Basis* basis, index j) noexcept nogil
cdef int embed(Arena* arena, Basis* basis, Mat top, Mat* out) except -1 nogil
cdef int core_of(Arena* arena, Basis* basis, Mat* out) except -1 nogil
cdef int refine_dependencies(Arena* arena, Source* source, Columns* columns, Basis* basis,
                             index count, double tolerance) except -1 nogil
