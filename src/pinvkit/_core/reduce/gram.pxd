from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat
from pinvkit._core.rank.dependencies cimport Basis
from pinvkit._core.rank.reveal cimport Rank
from pinvkit._core.rank.rule cimport Columns, Rule
from pinvkit._core.reduce.reduction cimport Reduction

cdef int gram_matrix(Arena* arena, Source* source, Rule* rule, bint keep_exact, Columns* columns,
                     Reduction* out) except -1 nogil
cdef void scale_both_sides(Mat a, const double* factor, Mat out) noexcept nogil
cdef int factor_gram(Arena* arena, Mat gram, Rank* out) except -1 nogil
cdef int measure_dependencies(Arena* arena, Source* source, Columns* columns, Reduction* reduction,
                              Basis* basis) except -1 nogil
