from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat
from pinvkit._core.simd.table cimport Pair

cdef struct Moments:
    Pair gram  # X'W X, in the lower triangle; no columns if it was not asked for
    Pair cross  # X'W Y
    Mat block_sums  # the sum of the magnitudes of the dense blocks' shares in `cross`
    double* not_ones  # zero for a column that is known to hold only zeros and ones
    double* squares  # the diagonal of Y'W Y

cdef int sum_moments(Arena* arena, Source* source, bint with_gram, Pair* totals) except -1 nogil
cdef int moments_pass(Arena* arena, Source* source, bint with_gram, Moments* out) except -1 nogil
cdef bint gram_is_exact(Source* source, Moments* moments) noexcept nogil
cdef int exact_gradient(Arena* arena, Pair gram, Moments* moments, Pair v, Pair* gradient,
                        double* squares) except -1 nogil
