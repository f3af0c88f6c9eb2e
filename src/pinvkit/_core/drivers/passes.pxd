from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.blocks cimport Pass
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.drivers.moments cimport Moments
from pinvkit._core.simd.table cimport Pair, Precision

cpdef enum Question:
    MOMENTS
    MAXIMA
    RESIDUALS
    TRIANGLE

cdef struct Residuals:
    Pair v  # from padded_pair
    index count  # the columns of V in use
    Precision precision  # dense rows take anything but PLAIN as EXACT_BOTH
    bint with_targets
    Mat keep  # where to put E = Y - X V, or nothing
    Pair gradient  # X' W E
    double* squares  # the diagonal of E' W E
    Mat v_by_columns

cdef int moments_pass(Arena* arena, Source* source, Moments* out) except -1 nogil
cdef double* maxima_pass(Arena* arena, Source* source) except NULL nogil
cdef int padded_pair(Arena* arena, Source* source, index count, Pair* v) except -1 nogil
cdef int residuals_pass(Arena* arena, Source* source, Residuals* r) except -1 nogil
cdef int narrow_pass(Arena* arena, Source* source, Mat m, float* out) except -1 nogil
cdef int multiply_pass(Arena* arena, Source* source, const index* order, Mat m,
                       Mat out) except -1 nogil
cdef int answer(Arena* arena, Source* source, Question question, Residuals* r,
                Pass* task) except -1 nogil
cdef double* ask_remote(Arena* arena, Source* source, Question question, Residuals* r,
                        index size) except NULL with gil
