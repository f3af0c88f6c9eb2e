from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.drivers.dependencies cimport Basis

cdef struct LeastNorm:
    Basis given
    bint exchanged  # whether B differs from the given one
    bint long_dependencies  # whether the singular values of K are large
    index* order  # B, then F
    const double* unit
    Mat k  # X_F = X_B K in the user's units, with no large entry
    Mat share  # inv(I + K'K) K'

cdef int prepare_least_norm(Arena* arena, Basis* basis, const double* unit, double condition,
                            LeastNorm* out) except -1 nogil
cdef int project(Arena* arena, LeastNorm* least, Mat x, bint refined) except -1 nogil
cdef int shorten(Arena* arena, LeastNorm* least, Mat x) except -1 nogil
