from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.bidiagonal cimport Bidiagonal, Reflectors

# scale A = diag(1, Q) T diag(1, Q)'. T has the diagonal d, and e on either side of it.
cdef struct Tridiagonal:
    index n
    double* d
    double* e
    double scale
    Reflectors q

cdef int tridiagonalise(Arena* arena, Mat a, Tridiagonal* out) except -1 nogil
cdef double shifted_root(Arena* arena, Tridiagonal* t, Bidiagonal* out) except -1 nogil
cdef double rayleigh_quotient(Tridiagonal* t, const double* x) noexcept nogil
