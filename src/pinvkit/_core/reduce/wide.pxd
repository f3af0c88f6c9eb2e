from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.simd.table cimport Pair

# How Q = S'V is applied. The products with V cancel by as much as the condition of S.
cdef enum Folding:
    BY_V  # in plain double
    BY_V_EXACTLY  # in double-double
    BY_Q  # Q is formed once, so that L = S Q and the answer Q z share its rounding

# A = [T, S], and the small matrix [T, L] with L = S S' V.
cdef struct Fold:
    Source bulk  # A', with a weight of zero on the rows of T'
    index* long  # where the columns of T are
    index count  # of those
    double spread  # the ratio of the longest column of S to the shortest, as the rule scales them
    bint has_tiny  # whether S has columns that only a target could show to be real
    Mat v
    Folding form
    Mat q  # BY_Q alone
    bint is_consistent  # whether there is no T and L is square, so every target is fitted exactly
    Pair gram  # S S' in double-double, or nothing
    Mat small

cdef int find_long_columns(Arena* arena, Source* transposed, bint as_given, bint cautious,
                           Fold* out) except -1 nogil
cdef int fold_columns(Arena* arena, Fold* fold, Mat core) except -1 nogil
cdef bint l_stands(Fold* fold) noexcept nogil
cdef int unfold(Arena* arena, Fold* fold, Mat z, Mat out) except -1 nogil
cdef int folded_gradient(Arena* arena, Fold* fold, Source* small, double ridge, Pair z, Pair* out,
                         double* squares) except -1 nogil
