from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat

cdef int take_sample(Arena* arena, Source* source, Source* out) except -1 nogil
cdef int second_pass(Arena* arena, Mat q1, Mat* r2, Mat* w2) except -1 nogil
cdef int times_q(Arena* arena, Mat q1, Mat w2, Mat seed, Mat out) except -1 nogil
cdef int sampled_qr(Arena* arena, Source* source, Mat q1, Mat* w2, Mat* core) except -1 nogil
