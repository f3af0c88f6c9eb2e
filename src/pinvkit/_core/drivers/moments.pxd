from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.blocks cimport Pass
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.simd.table cimport Pair

cdef struct Moments:
    Mat gram  # X' W X, in the lower triangle
    Mat cross  # X' W Y
    Mat swing  # the sum of the magnitudes of the dense blocks' shares in `cross`
    double* not_ones  # zero for a column that is known to hold only zeros and ones
    double* squares  # the diagonal of Y' W Y
    Pair exact  # [X'X, X'Y] in double-double where that is worth keeping, or nothing

cdef index moments_size(Source* source) noexcept nogil
cdef int sum_moments(Arena* arena, Source* source, Pass* task) except -1 nogil
cdef int read_moments(Arena* arena, Source* source, Pass* task, Moments* out) except -1 nogil
cdef void exact_gradient(Moments* moments, Pair v, Pair gradient, double* squares) noexcept nogil
cdef void add_squares(Mat e, const double* weights, double* totals) noexcept nogil
