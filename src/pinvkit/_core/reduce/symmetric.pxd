from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat
from pinvkit._core.rank.reveal cimport Rank
from pinvkit._core.rank.rule cimport Columns, Rule
from pinvkit._core.reduce.reduction cimport Reduction

cdef struct Balanced:
    Mat given  # A, stored by columns
    Columns roots  # of its diagonal, as if they were the lengths of the X in A = X'X
    Mat r12, complement  # what pivoted Cholesky leaves is E = A_FF - R12' R12
    double* lengths  # of the columns of E

cdef int view_if_symmetric(Arena* arena, Source* source, double tolerance, Mat* out) except -1 nogil
cdef bint is_graded(Mat a) noexcept nogil
cdef int balance(Arena* arena, Source* source, Rule* rule, Columns* columns,
                 Balanced* out) except -1 nogil
cdef int invert_definite(Arena* arena, Balanced* a, Rule* rule, Reduction* out,
                         double* condition) except -1 nogil
cdef int factor_semidefinite(Arena* arena, Balanced* a, Rule* rule, Rank* out) except -1 nogil
cdef double effect_of_complement(Arena* arena, Balanced* a, Rank* rank) except -1 nogil
cdef int restore_complement(Arena* arena, Balanced* a, Rank* rank) except -1 nogil
