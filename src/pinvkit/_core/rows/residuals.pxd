from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat
from pinvkit._core.simd.table cimport Pair, Precision

cdef int gradient_pass(Arena* arena, Source* source, Pair v, Precision precision, Pair* gradient,
                       double* squares) except -1 nogil
cdef int residual_pass(Arena* arena, Source* source, Pair v, Pair e) except -1 nogil
cdef int exact_gram_pass(Arena* arena, Source* source, Pair* out) except -1 nogil
cdef int exact_product(Arena* arena, Mat a, Pair b, Pair* out) except -1 nogil
cdef void add_squares(Mat e, const double* weights, double* totals) noexcept nogil
