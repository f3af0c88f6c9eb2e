from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index

# The product of the reflectors I - tau v v', one for each column of v.
cdef struct Reflectors:
    Mat v
    double* tau

# scale A = Q [B; 0] diag(1, P)'. B has the diagonal d and the superdiagonal e, of size about 1.
cdef struct Bidiagonal:
    index n
    double* d
    double* e
    double scale
    Reflectors q, p

cdef int bidiagonalise(Arena* arena, Mat a, Bidiagonal* out) except -1 nogil
