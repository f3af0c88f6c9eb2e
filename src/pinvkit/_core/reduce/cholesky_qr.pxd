from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.rank.dependencies cimport Basis
from pinvkit._core.rank.rule cimport Columns, Rule
from pinvkit._core.reduce.reduction cimport Reduction

cdef int second_pass(Arena* arena, Source* source, const double* factor, Mat w, index first,
                     Mat store, Mat* r2, Mat* w2) except -1 nogil
cdef int times_q(Arena* arena, Mat store, Mat w2, Mat seed, Mat out) except -1 nogil
cdef int from_gram(Arena* arena, Source* source, Columns* columns, Basis* basis,
                   Reduction* out) except -1 nogil
cdef int take_sample(Arena* arena, Source* source, Source* out) except -1 nogil
cdef int from_sample(Arena* arena, Source* source, Rule* rule, Columns* columns,
                     Reduction* out) except -1 nogil
