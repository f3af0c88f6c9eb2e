from pinvkit._core.base.arena cimport Arena
from pinvkit._core.factor.bidiagonal cimport Bidiagonal
from pinvkit._core.factor.svd cimport Svd

cdef enum Sides:
    NO_VECTORS
    RIGHT_VECTORS
    ALL_VECTORS

cdef int divide_and_conquer(Arena* arena, Bidiagonal* b, Sides sides, Svd* out) except -1 nogil
