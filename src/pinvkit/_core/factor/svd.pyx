"""The SVD of a matrix in memory, by the method asked for."""

from pinvkit._core.base.view cimport T
from pinvkit._core.factor.golub_reinsch cimport golub_reinsch_svd
from pinvkit._core.factor.jacobi cimport jacobi_svd
from pinvkit._core.factor.tsqr cimport JACOBI


cdef int small_svd(Arena* arena, Mat a, Method method, bint vectors, Svd* out) except -1 nogil:
    """The thin SVD of A, which may be wide and is only read."""
    cdef bint wide = a.rows < a.cols
    if method == JACOBI:
        jacobi_svd(arena, T(a) if wide else a, vectors, out)
    else:
        golub_reinsch_svd(arena, T(a) if wide else a, vectors, out)
    if wide and vectors:
        out.u, out.v = out.v, out.u
    return 0
