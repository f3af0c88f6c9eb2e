from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.rank.dependencies cimport Basis
from pinvkit._core.simd.table cimport Pair

# X_F = X_B K for scaled columns, in a form whose choice of B can change.
cdef struct Tableau:
    index* order  # B, then F
    Pair k  # stored by rows, which are padded to whole vectors
    # Entry (i, j) is in doubt by sensitivity[i] * noise[j].
    double* sensitivity
    double* noise

cdef int prune(Arena* arena, Mat r, const double* sensitivity, double allowed,
               Pair k) except -1 nogil
cdef int new_tableau(Arena* arena, Pair k, Tableau* out) except -1 nogil
cdef int start_tableau(Arena* arena, Basis* basis, bint pruned, Tableau* out) except -1 nogil
cdef void exchange(Tableau* t, index p, index q) noexcept nogil
