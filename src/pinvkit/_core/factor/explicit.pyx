"""QR and the SVD of the user's matrix, with their factors written out.

No matrix is empty. Q and U are contiguous and stored by rows, or nothing() if they are not wanted.
They are thin, or else square.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.string cimport memcpy

from pinvkit._core.base.algebra cimport duplicate
from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport (
    clear, column_norms, copy, gather_columns, largest_entry, scale_all, set_identity,
)
from pinvkit._core.base.powers cimport is_safe, unit_scale
from pinvkit._core.base.source cimport load_rows, source_of
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, by_rows, cols_of, corner, nothing, rows_of, upper
from pinvkit._core.factor.householder cimport form_q, orthogonal_complement
from pinvkit._core.factor.magnitudes cimport (
    bring_into_range, is_finite, reduce_as_given, refuse_non_finite, view_or_load,
)
from pinvkit._core.factor.pivoted_qr cimport PivotedQr, pivoted_qr
from pinvkit._core.factor.svd cimport is_worth_qr, small_svd, svd_into
from pinvkit._core.factor.triangular cimport invert_upper
from pinvkit._core.factor.tsqr cimport (
    GOLUB_REINSCH, HOUSEHOLDER, JACOBI, MGS, QR_SVD, Tree, expand,
)

cdef double GRADED = 1e4  # a ratio of row sizes, or of singular values, that costs digits
cdef double ORTHOGONAL = 1e-8  # a Gram-Schmidt Q that is further from orthogonal is mended


cdef int make_thin(Arena* arena, Mat q, index cols, Mat* thin) except -1 nogil:
    """Contiguous room for the first columns of Q, which is Q itself if it has no others."""
    thin[0] = by_rows(doubles(arena, q.rows * cols), q.rows, cols) if q.cols > cols else q
    return 0


cdef int complete(Arena* arena, Mat thin, Mat q) except -1 nogil:
    if q.cols > thin.cols:
        copy(thin, cols_of(q, 0, thin.cols))
        orthogonal_complement(arena, thin, corner(q, 0, thin.cols))
    return 0


cdef int tall_qr(Arena* arena, Source* source, Method method, Mat q, Mat r) except -1 nogil:
    cdef Tree tree
    cdef Mat core
    reduce_as_given(arena, &tree, source, method, q, &core)
    if q.p:  # Q times the identity, which borrows the memory of R
        set_identity(r)
        expand(arena, &tree, upper(r))
    copy(core, r)
    return 0


cdef int has_drifted(Arena* arena, Mat r) except -1 nogil:
    """Whether Gram-Schmidt lost orthogonality, as it does in step with the scaled condition."""
    cdef Mat scaled, inverse
    cdef index j
    empty(arena, &scaled, r.rows, r.cols)
    empty(arena, &inverse, r.rows, r.cols)
    copy(r, scaled)
    for j in range(r.cols):
        scale_all(cols_of(scaled, j, 1), unit_scale(largest_entry(cols_of(scaled, j, 1))))
    invert_upper(scaled, inverse)
    return largest_entry(inverse) * DBL_EPSILON > ORTHOGONAL


cdef int mend(Arena* arena, Mat q, Mat r) except -1 nogil:
    """Factor Q = Q2 R2 by Householder's method, so that A = Q2 (R2 R)."""
    cdef Mat drifted, r1, r2
    empty(arena, &drifted, q.rows, q.cols)
    empty(arena, &r1, r.rows, r.cols)
    empty(arena, &r2, r.rows, r.cols)
    copy(q, drifted)
    copy(r, r1)
    cdef Source source = source_of(drifted)
    tall_qr(arena, &source, HOUSEHOLDER, q, r2)
    gemm(1, upper(r2), upper(r1), 0, r)
    return 0


cdef int wide_qr(Arena* arena, Source* source, Method method, Mat q, Mat r) except -1 nogil:
    """[A1 A2] = Q [R1, Q'A2], where A1 is square. That needs a Q which is truly orthogonal."""
    cdef index m = source.rows
    cdef Mat a
    view_or_load(arena, source, &a)
    if not is_finite(a):
        refuse_non_finite()
    if q.p == NULL:
        q = by_rows(doubles(arena, m * m), m, m)
    cdef Source square = source_of(cols_of(a, 0, m))
    tall_qr(arena, &square, method, q, cols_of(r, 0, m))
    if method == MGS:
        mend(arena, q, cols_of(r, 0, m))
    gemm(1, T(q), corner(a, 0, m), 0, corner(r, 0, m))
    return 0


cdef int choose_pivots(Arena* arena, Mat a, Method method, index* order) except -1 nogil:
    """The order in which QR with column pivoting takes the columns. It depends only on R."""
    cdef Source source = source_of(a)
    cdef Tree tree
    cdef PivotedQr pivoted
    cdef Mat work
    if a.rows > a.cols:
        reduce_as_given(arena, &tree, &source, method, nothing(), &a)
    empty(arena, &work, a.rows, a.cols)
    copy(a, work)
    bring_into_range(work)
    pivoted_qr(arena, work, 0, 1, &pivoted)
    memcpy(order, pivoted.order, a.cols * sizeof(index))
    return 0


cdef int pivot_once(Arena* arena, Mat a, Mat q, Mat r, index* order) except -1 nogil:
    """Keep the reflectors that chose the pivots. Return False if the columns need scaling."""
    cdef double* lengths = doubles(arena, a.cols)
    cdef PivotedQr pivoted
    cdef index j
    duplicate(arena, a, &a)
    column_norms(a, lengths)
    for j in range(a.cols):
        if lengths[j] != 0 and not is_safe(lengths[j]):
            return False
    pivoted_qr(arena, a, 0, 1, &pivoted)
    memcpy(order, pivoted.order, a.cols * sizeof(index))
    copy(pivoted.qr.r, r)
    if q.p:
        form_q(arena, &pivoted.qr, q)
    return True


cdef int explicit_qr(Arena* arena, Source* source, Method method, Mat q, Mat r,
                     index* order) except -1 nogil:
    """A = Q R; or A[:, order] = Q R with column pivoting, unless `order` is NULL."""
    cdef index n = source.cols
    cdef Mat a, thin, permuted
    cdef Source pivoted
    if order:
        view_or_load(arena, source, &a)
        if (method == HOUSEHOLDER and not is_worth_qr(a.rows, n) and r.rows <= n
                and pivot_once(arena, a, q, r, order)):
            return stop_if_interrupted()
        choose_pivots(arena, a, method, order)
        empty(arena, &permuted, a.rows, n)
        gather_columns(a, order, permuted)
        pivoted = source_of(permuted)
        source = &pivoted
    if source.rows < n:
        return wide_qr(arena, source, method, q, r)
    make_thin(arena, q, n, &thin)
    tall_qr(arena, source, method, thin, rows_of(r, 0, n))
    if q.p != NULL and method == MGS and has_drifted(arena, rows_of(r, 0, n)):
        mend(arena, thin, rows_of(r, 0, n))
    clear(corner(r, n, 0))
    return complete(arena, thin, q)


cdef int rows_are_graded(Arena* arena, Source* source) except -1 nogil:
    """Whether the rows that are not zero differ much in size."""
    cdef Mat row = by_rows(doubles(arena, source.cols), 1, source.cols)
    cdef double least = INFINITY, most = 0, size
    cdef index i
    source.scale = NULL
    for i in range(source.rows):
        load_rows(source, i, row)
        size = largest_entry(row)
        least, most = min(least, size) if size else least, max(most, size)
    return most / GRADED > least


cdef bint starts_with_qr(Method method, index rows, index cols) noexcept nogil:
    if method == QR_SVD or method == GOLUB_REINSCH:
        return method == QR_SVD
    return rows >= 2 * cols if method == JACOBI else is_worth_qr(rows, cols)


cdef int thin_svd(Arena* arena, Source* source, Method method, Svd* out) except -1 nogil:
    cdef bint vectors = out.u.p != NULL
    cdef Tree tree
    cdef Svd core
    cdef Mat a
    if starts_with_qr(method, source.rows, source.cols):
        reduce_as_given(arena, &tree, source, method, out.u, &a)
        small_svd(arena, a, method, vectors, &core)
        # Graded rows keep their digits only in Jacobi's own QR, which sorts them.
        if not (method == JACOBI and core.s[a.cols - 1] * GRADED <= core.s[0]
                and rows_are_graded(arena, source)):
            out.s = core.s
            if vectors:
                expand(arena, &tree, core.u)
                copy(core.v, out.v)
            return 0
    view_or_load(arena, source, &a)
    if method == JACOBI and not is_finite(a):  # bidiagonalisation sees to this itself
        refuse_non_finite()
    return svd_into(arena, a, method, out)


cdef int explicit_svd(Arena* arena, Source* source, Method method, Svd* out) except -1 nogil:
    """Fill out.u, out.s and out.v, for a source with no more columns than rows."""
    cdef Svd thin = out[0]
    make_thin(arena, out.u, source.cols, &thin.u)
    thin_svd(arena, source, method, &thin)
    memcpy(out.s, thin.s, source.cols * sizeof(double))
    return complete(arena, thin.u, out.u)
