from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.simd.table cimport Reflections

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

cdef struct Step:
    Reflections reflections
    Mat sums  # for each piece, its share of A times the row, and a column to sum a run in
    index pieces
    bint backward  # every other pass, so as to start with the columns that are still in cache

cdef double NEGLIGIBLE, STEP_WORK

cdef int reflect_all(Step* s, index k) except -1 nogil
cdef void normalise(Bidiagonal* b) noexcept nogil
cdef int bidiagonalise(Arena* arena, Mat a, Bidiagonal* out) except -1 nogil
