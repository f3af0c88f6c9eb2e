from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.simd.table cimport Pair

cpdef enum Question:
    MOMENTS
    CROSS
    MAXIMA
    PROFILE
    RESIDUALS
    TRIANGLE

cdef int ask(Arena* arena, Source* source, Question question, Pair* v, int precision, index rows,
             index cols, Pair* out) except -1 with gil
