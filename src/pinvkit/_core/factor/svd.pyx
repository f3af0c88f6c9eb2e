"""The SVD of a matrix in memory, by the method asked for. All but Jacobi take these steps:

    1. For the fastest SVD of a tall matrix, A = Q R, and R takes its place (Chan).
    2. Bidiagonalise: A = Q B P'.
    3. Find B = U S V', by Golub and Reinsch's sweeps or, fastest, by divide and conquer.
    4. Multiply out Q U and P V.

For the fastest SVD of a symmetric matrix, step 2 is A = Q T Q', and U is V up to signs.
A caller that needs few of the vectors, or only their products, can stop before step 4.
"""

from libc.math cimport copysign, fabs
from libc.string cimport memcpy

from pinvkit._core.base.arena cimport doubles, empty, indices
from pinvkit._core.base.matrix cimport copy, scale_columns, sort_descending
from pinvkit._core.base.symmetry cimport is_symmetric
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport T, at, by_columns, cols_of, corner, get, nothing, rows_of
from pinvkit._core.factor.bidiagonal cimport Bidiagonal, bidiagonalise
from pinvkit._core.factor.divide_conquer cimport (
    ALL_VECTORS, NO_VECTORS, RIGHT_VECTORS, divide_and_conquer,
)
from pinvkit._core.factor.golub_reinsch cimport golub_reinsch
from pinvkit._core.factor.householder cimport from_reflectors, householder_qr, q_times
from pinvkit._core.factor.jacobi cimport jacobi_svd
from pinvkit._core.factor.magnitudes cimport bring_into_range
from pinvkit._core.factor.tridiagonal cimport (
    Tridiagonal, rayleigh_quotient, shifted_root, tridiagonalise,
)
from pinvkit._core.factor.tsqr cimport AUTO, GOLUB_REINSCH, JACOBI, QR_SVD

cdef double SMALL_SHIFT = 1 / 16.0  # taking it off again costs an eigenvalue under half an epsilon

# For U and for V: the columns, their new order, and room for one of them.
cdef struct Sorting:
    Mat vectors[2]
    index* order[2]
    double* spare[2]


cdef bint is_worth_qr(index rows, index cols) noexcept nogil:
    """QR takes half the arithmetic of bidiagonalisation for each row, but adds a third factor."""
    return rows >= 2 * cols and rows * cols >= tuning.qr_first_size


cdef bint is_exactly_symmetric(Mat a) noexcept nogil:
    return (a.rows == a.cols > 2 and get(a, 0, 1) == get(a, 1, 0)
            and is_symmetric(a if a.rs == 1 else T(a), 0))


cdef void sort_columns(void* context, index side, int seat) noexcept nogil:
    """Column j takes column order[j], in place, one cycle of the permutation at a time."""
    cdef Sorting* job = <Sorting*>context
    cdef Mat a = job.vectors[side]
    cdef index* order = job.order[side]
    cdef index size = a.rows * sizeof(double), start, j, source
    for start in range(a.cols):
        if order[start] != start:
            memcpy(job.spare[side], at(a, 0, start), size)
        j = start
        while order[j] != j:
            source, order[j] = order[j], j
            memcpy(at(a, 0, j), job.spare[side] if source == start else at(a, 0, source), size)
            j = source


cdef int sort_svd(Arena* arena, index n, bint vectors, Svd* svd) except -1 nogil:
    cdef index* order = indices(arena, 2 * n)
    cdef double* s = doubles(arena, 3 * n)
    cdef Sorting job
    cdef index j
    sort_descending(n, svd.s, order)
    for j in range(n):
        s[j], order[n + j] = svd.s[order[j]], order[j]
    svd.s = s
    if vectors:
        job.vectors[0], job.order[0], job.spare[0] = svd.u, order, s + n
        job.vectors[1], job.order[1], job.spare[1] = svd.v, order + n, s + 2 * n
        parallel_for(2, threads_for(tuning.move_work * n * n), sort_columns, &job)
    return stop_if_interrupted()


cdef double reduce_to_triangle(Arena* arena, Mat a, Qr* qr) except -1 nogil:
    """Step 1, on a copy of A. Return the scale that the copy was given."""
    cdef Mat work
    empty(arena, &work, a.rows, a.cols)
    copy(a, work)
    cdef double scale = bring_into_range(work)
    householder_qr(arena, work, qr)
    stop_if_interrupted()
    return scale


cdef int keep_side(Arena* arena, Reflectors reflectors, index skipped, Mat core,
                   Vectors* out) except -1 nogil:
    out.skipped, out.core = skipped, core
    return from_reflectors(arena, reflectors.v, reflectors.tau, &out.inner)


cdef int factor_symmetric(Arena* arena, Mat a, bint vectors, FactoredSvd* out) except -1 nogil:
    """Steps 2 and 3, with the eigenvalues of T as signed singular values."""
    cdef index n = a.rows, j
    cdef Tridiagonal t
    cdef Bidiagonal b
    cdef Svd core
    tridiagonalise(arena, a, &t)
    cdef double shift = shifted_root(arena, &t, &b), value
    cdef bint by_quotients = vectors or shift > SMALL_SHIFT
    divide_and_conquer(arena, &b, RIGHT_VECTORS if by_quotients else NO_VECTORS, &core)
    core.u = by_columns(doubles(arena, n), 1, n)  # the signs, which are sorted with the vectors
    for j in range(n):
        value = rayleigh_quotient(&t, at(core.v, 0, j)) if by_quotients else core.s[j] ** 2 - shift
        core.u.p[j], core.s[j] = copysign(1, value), fabs(value) / t.scale
    sort_svd(arena, n, vectors, &core)
    out.count, out.s, out.signs = n, core.s, core.u.p
    out.u.rows, out.v.rows, out.v.has_outer = n, n, False
    return keep_side(arena, t.q, 1, core.v, &out.v) if vectors else 0


cdef int factor_svd(Arena* arena, Mat a, Method method, bint vectors,
                    FactoredSvd* out) except -1 nogil:
    """Steps 1 to 3. A wide matrix runs transposed."""
    cdef Vectors* left = &out.u
    cdef Vectors* right = &out.v
    cdef bint by_sweeps = method == GOLUB_REINSCH or method == QR_SVD
    cdef double scale = 1
    cdef Bidiagonal b
    cdef Svd core
    cdef index j
    if not by_sweeps and is_exactly_symmetric(a):
        return factor_symmetric(arena, a, vectors, out)
    if a.rows < a.cols:
        a, left, right = T(a), right, left
    out.signs = NULL
    out.count, left.rows, right.rows = a.cols, a.rows, a.cols
    left.has_outer, right.has_outer = not by_sweeps and is_worth_qr(a.rows, a.cols), False
    if left.has_outer:
        scale = reduce_to_triangle(arena, a, &left.outer)
        a = left.outer.r
    bidiagonalise(arena, a, &b)
    if by_sweeps:
        golub_reinsch(arena, &b, vectors, &core)
    else:
        divide_and_conquer(arena, &b, ALL_VECTORS if vectors else NO_VECTORS, &core)
    sort_svd(arena, b.n, vectors, &core)
    out.s = core.s
    for j in range(b.n):
        out.s[j] = out.s[j] / b.scale / scale
    if vectors:
        keep_side(arena, b.q, 0, core.u, left)
        keep_side(arena, b.p, 1, core.v, right)
    return stop_if_interrupted()


cdef int bidiagonal_svd(Arena* arena, Mat a, FactoredSvd* out) except -1 nogil:
    """The fastest SVD, with U and V left as products. A is not empty, and is only read."""
    return factor_svd(arena, a, AUTO, True, out)


cdef int transform_back(Arena* arena, Vectors* vectors, Mat seed, Mat out) except -1 nogil:
    """Step 4: out = Q_outer diag(I, Q_inner) [seed; 0]"""
    cdef index skipped = vectors.skipped
    cdef Mat inner = out
    if seed.cols == 0:
        return 0
    if vectors.has_outer:
        empty(arena, &inner, seed.rows, seed.cols)
    copy(rows_of(seed, 0, skipped), rows_of(inner, 0, skipped))
    q_times(arena, &vectors.inner, corner(seed, skipped, 0), corner(inner, skipped, 0))
    if vectors.has_outer:
        q_times(arena, &vectors.outer, inner, out)
    return stop_if_interrupted()


cdef int form_vectors(Arena* arena, FactoredSvd* svd, Mat u, Mat v) except -1 nogil:
    """Fill in the first columns of U and of V."""
    transform_back(arena, &svd.v, cols_of(svd.v.core, 0, v.cols), v)
    if svd.signs:
        scale_columns(v, svd.signs, u)
        return 0
    return transform_back(arena, &svd.u, cols_of(svd.u.core, 0, u.cols), u)


cdef int leading_vectors(Arena* arena, FactoredSvd* svd, index count, Mat* u,
                         Mat* v) except -1 nogil:
    empty(arena, u, svd.u.rows, count)
    empty(arena, v, svd.v.rows, count)
    return form_vectors(arena, svd, u[0], v[0])


cdef int by_jacobi(Arena* arena, Mat a, bint vectors, Svd* out) except -1 nogil:
    cdef bint wide = a.rows < a.cols
    jacobi_svd(arena, T(a) if wide else a, vectors, out)
    if wide and vectors:
        out.u, out.v = out.v, out.u
    return 0


cdef int svd_into(Arena* arena, Mat a, Method method, Svd* out) except -1 nogil:
    """As small_svd, but write the vectors to out.u and out.v, unless out.u is nothing()."""
    cdef bint vectors = out.u.p != NULL
    cdef FactoredSvd parts
    cdef Svd formed
    if method == JACOBI:
        by_jacobi(arena, a, vectors, &formed)
        out.s = formed.s
        if vectors:
            copy(formed.u, out.u)
            copy(formed.v, out.v)
        return 0
    factor_svd(arena, a, method, vectors, &parts)
    out.s = parts.s
    if vectors:
        form_vectors(arena, &parts, out.u, out.v)
    return 0


cdef int small_svd(Arena* arena, Mat a, Method method, bint vectors, Svd* out) except -1 nogil:
    """The thin SVD of A, which may be wide and is only read."""
    cdef index count = min(a.rows, a.cols)
    if method == JACOBI and count:
        return by_jacobi(arena, a, vectors, out)
    out.u = out.v = nothing()
    if vectors:
        empty(arena, &out.u, a.rows, count)
        empty(arena, &out.v, a.cols, count)
    return svd_into(arena, a, method, out) if count else 0
