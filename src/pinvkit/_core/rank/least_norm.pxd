from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.rank.dependencies cimport Basis

cdef struct LeastNorm:
    Basis given  # its K is true to the rows
    const double* to_given  # or NULL: what turns our scaled weights into those of `given`
    index* order  # B, then F
    const double* unit  # the norm that is minimised is that of diag(unit) x, for scaled x
    Mat k  # X_F = X_B K in those units, with no large entry
    Mat share  # inv(I + K'K) K'
    bint is_long  # whether K is so long that the step needs a correction
    bint altered  # whether K was pruned, or B changed
    bint moves_fit  # whether that can change the fit: pruning leaves an exact K as it is
    bint fit_first  # whether to put back the fit that is then lost, at some cost to x's digits

cdef double FREE, SMALL_K

cdef bint is_spoilt(double moved, double moved_anyway) noexcept nogil
cdef bint are_alike(index n, const double* unit) noexcept nogil
cdef double magnification(Basis* basis, const double* unit) noexcept nogil
cdef int favour_long_columns(Arena* arena, Basis* basis, const double* unit) except -1 nogil
cdef int prepare_least_norm(Arena* arena, Basis* basis, const double* unit, bint gap,
                            bint free_first, LeastNorm* out) except -1 nogil
cdef int project(Arena* arena, LeastNorm* least, Mat x) except -1 nogil
cdef int shorten(Arena* arena, LeastNorm* least, Mat x) except -1 nogil
