from pinvkit._core.base.arena cimport Arena
from pinvkit._core.factor.bidiagonal cimport Bidiagonal
from pinvkit._core.factor.svd cimport Svd

cdef int divide_and_conquer(Arena* arena, Bidiagonal* b, bint vectors, Svd* out) except -1 nogil
