from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat

# The rows of a profile. Each has a total for every column, in the user's units and before weights.
cdef enum:
    SQUARES  # complete only for rows that have weights
    FRACTIONS  # zero if the column holds only whole numbers that float32 can count
    ABOVE_DOUBLE  # zero if no entry is as large as the square root of float64's epsilon
    ABOVE_SINGLE  # and of float32's
    PROFILE_ROWS

cdef int maxima_pass(Arena* arena, Source* source, Mat* out) except -1 nogil
cdef int rescale(Arena* arena, Source* source, const double* lengths,
                 const double* target_lengths) except -1 nogil
cdef int profile_pass(Arena* arena, Source* source, Mat* out) except -1 nogil
cdef double* row_lengths(Arena* arena, Source* source) except NULL nogil
