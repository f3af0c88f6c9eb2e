# One-line steps that put their result in new memory from an arena.

from pinvkit._core.base.arena cimport Arena, doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport copy, scale_columns, set_identity
from pinvkit._core.base.view cimport Mat, T, by_rows, index


cdef inline int duplicate(Arena* arena, Mat a, Mat* out) except -1 nogil:
    empty(arena, out, a.rows, a.cols)
    copy(a, out[0])
    return 0


cdef inline int copy_by_rows(Arena* arena, Mat a, Mat* out) except -1 nogil:
    out[0] = by_rows(doubles(arena, a.rows * a.cols), a.rows, a.cols)
    copy(a, out[0])
    return 0


cdef inline int identity(Arena* arena, index n, Mat* out) except -1 nogil:
    empty(arena, out, n, n)
    set_identity(out[0])
    return 0


cdef inline int product(Arena* arena, Mat a, Mat b, Mat* out) except -1 nogil:
    empty(arena, out, a.rows, b.cols)
    gemm(1, a, b, 0, out[0])
    return 0


cdef inline int product_by_rows(Arena* arena, Mat a, Mat b, Mat* out) except -1 nogil:
    product(arena, T(b), T(a), out)
    out[0] = T(out[0])
    return 0


cdef inline int rows_scaled(Arena* arena, const double* factor, Mat a, Mat* out) except -1 nogil:
    """diag(factor) A, which is as triangular as A."""
    empty(arena, out, a.rows, a.cols)
    scale_columns(T(a), factor, T(out[0]))
    out.shape = a.shape
    return 0


cdef inline double* reciprocals(Arena* arena, index n, const double* x) except NULL nogil:
    """1 / x, or 0 for 0."""
    cdef double* out = doubles(arena, n)
    cdef index i
    for i in range(n):
        out[i] = 1 / x[i] if x[i] != 0 else 0
    return out


cdef inline double* in_order(Arena* arena, index n, const double* x,
                             const index* order) except NULL nogil:
    cdef double* out = doubles(arena, n)
    cdef index i
    for i in range(n):
        out[i] = x[order[i]]
    return out
