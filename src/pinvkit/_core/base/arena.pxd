from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.simd.table cimport Pair

cdef struct Arena:
    void* chunks  # a list, linked through the first word of each
    char* free
    index room
    index taken, most  # bytes in all the pieces: now, and before a rewind
    index* block  # the memory kept from an earlier call, or NULL

cdef void* take(Arena* arena, index size) except NULL nogil
cdef double* doubles(Arena* arena, index count) except NULL nogil
cdef index* indices(Arena* arena, index count) except NULL nogil
cdef int empty(Arena* arena, Mat* a, index rows, index cols) except -1 nogil
cdef int zeros(Arena* arena, Mat* a, index rows, index cols) except -1 nogil
cdef int apart(Arena* arena, Mat* a, index rows, index cols, int threads) except -1 nogil
cdef int zero_pair(Arena* arena, Pair* a, index rows, index cols) except -1 nogil
cdef void rewind(Arena* arena, Arena* earlier) noexcept nogil
cdef void release(Arena* arena) noexcept nogil
