from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.bidiagonal cimport Reflectors
from pinvkit._core.factor.householder cimport Qr
from pinvkit._core.factor.tsqr cimport Method

# A = U diag(s) V', with s descending. U and V are set only where vectors were asked for.
cdef struct Svd:
    Mat u, v
    double* s

# U or V as a product that has not been formed: Q_outer diag(I, Q_inner) [core; 0].
cdef struct Vectors:
    index rows
    bint has_outer  # whether a QR came first
    Qr outer, inner
    index skipped  # the order of that I
    Mat core  # the vectors of the bidiagonal matrix

cdef struct FactoredSvd:
    Vectors u, v
    double* s
    double* signs  # or NULL. For a symmetric matrix, U is V diag(signs)
    index count  # of the singular values

cdef bint is_worth_qr(index rows, index cols) noexcept nogil
cdef int sort_svd(Arena* arena, index n, bint vectors, Svd* svd) except -1 nogil
cdef int keep_side(Arena* arena, Reflectors reflectors, index skipped, Mat core,
                   Vectors* out) except -1 nogil
cdef int bidiagonal_svd(Arena* arena, Mat a, FactoredSvd* out) except -1 nogil
cdef int leading_vectors(Arena* arena, FactoredSvd* svd, index count, Mat* u,
                         Mat* v) except -1 nogil
cdef int svd_into(Arena* arena, Mat a, Method method, Svd* out) except -1 nogil
cdef int small_svd(Arena* arena, Mat a, Method method, bint vectors, Svd* out) except -1 nogil
