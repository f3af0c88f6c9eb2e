from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.simd.table cimport Pair

# A = [T, S], and the small matrix [T, L] with L = S S' V.
cdef struct Fold:
    Source bulk  # A', with a weight of zero on the rows of T'
    index* long  # where the columns of T are
    index count  # of those
    double spread  # the ratio of the longest column of S to the shortest, as the rule scales them
    bint has_tiny  # whether S has columns that only a target could show to be real
    Mat v
    bint plain  # whether products with V keep their digits in plain double
    bint is_consistent  # whether L is square and stands alone, so that every target is fitted exactly
    bint stands  # whether L is so accurate that refinement need not go back to S
    Pair gram  # S S' in double-double, or nothing
    Mat small

cdef int find_long_columns(Arena* arena, Source* transposed, bint as_given, bint cautious,
                           Fold* out) except -1 nogil
cdef int fold_columns(Arena* arena, Fold* fold, Mat core) except -1 nogil
cdef int unfold(Arena* arena, Fold* fold, Mat z, Mat out) except -1 nogil
cdef int folded_gradient(Arena* arena, Fold* fold, Source* small, double ridge, Pair z, Pair* out,
                         double* squares) except -1 nogil
