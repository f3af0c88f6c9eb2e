"""The rank rule: count the singular values of the scaled matrix that lie above the cut.

Three ways to apply it are tried in order of cost. A triangle whose inverse is small has full rank.
Pivoted QR settles it when all that it drops is noise and all that it keeps is well above the cut.
Otherwise, as for the Kahan matrix or a spectrum with no gap, the SVD decides.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport cos, fabs, ldexp, sqrt

from pinvkit._core.base.arena cimport doubles, empty, indices
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport (
    clear, copy, gather_columns, norm, scale_columns, scatter_columns,
)
from pinvkit._core.base.view cimport (
    LOWER, UPPER, T, at, by_columns, cols_of, get, index, nothing, put, rows_of,
)
from pinvkit._core.drivers.dependencies cimport embed, split_triangle
from pinvkit._core.drivers.scaling cimport rounding_cut
from pinvkit._core.factor.compact_wy cimport work_size
from pinvkit._core.factor.householder cimport factor, form_q, panel_width, q_times
from pinvkit._core.factor.pivoted_qr cimport PivotedQr, pivoted_qr
from pinvkit._core.factor.svd cimport Svd, small_svd
from pinvkit._core.factor.tsqr cimport GOLUB_REINSCH, JACOBI, QR_SVD

cdef index PROBES = 8
cdef double MARGIN = 4  # covers what estimate_norm can fall short by
cdef double SLACK = 0.5


cdef inline double column_times(Mat a, index j, const double* y) noexcept nogil:
    cdef index top = min(j, a.rows) if a.shape == LOWER else 0
    cdef index end = min(j + 1, a.rows) if a.shape == UPPER else a.rows
    return simd.dot(end - top, at(a, top, j), y + top)


cdef double estimate_norm(Arena* arena, Mat a) except -1 nogil:
    """The 2-norm from below, by the power method from the longest column or row."""
    if a.rs != 1:
        a = T(a)
    cdef index j, longest = 0, m = a.rows
    cdef double size, most = 0
    for j in range(a.cols):
        size = column_times(a, j, at(a, 0, j))
        if not size <= most:
            longest, most = j, size
    if most == 0:
        return 0
    cdef double* y = doubles(arena, 2 * m)
    cdef double* image = y + m
    simd.scale(m, 1 / sqrt(most), at(a, 0, longest), y)
    clear(by_columns(image, m, 1))
    for j in range(a.cols):  # A A' y, reading each column once
        simd.axpy(m, column_times(a, j, y) / most, at(a, 0, j), image)
    size = 0
    for j in range(a.cols):
        size += column_times(a, j, image) ** 2
    return sqrt(size / simd.dot(m, image, image))


cdef Cut cut_for(Source* source, Rule* rule, Scaling* scaling, double largest) noexcept nogil:
    cdef double noise = rounding_cut(source, rule) * largest
    if rule.rtol < 0:
        return Cut(noise, noise)
    cdef double value = rule.rtol * largest + ldexp(rule.atol, scaling.common)
    return Cut(value, min(value, noise))


cdef bint clears(Inverse* inverse, Cut cut) noexcept nogil:
    """Whether every singular value that is kept lies safely above the cut."""
    return MARGIN * inverse.gain * cut.value < 1


cdef bint is_svd(Method method) noexcept nogil:
    return method == JACOBI or method == GOLUB_REINSCH or method == QR_SVD


cdef int inverts_both_ways(Arena* arena, Mat r, Inverse* inverse) except -1 nogil:
    """W R = I holds to rounding. Without pivoting R W = I may not, and the fit needs it too."""
    cdef index n = r.rows, i, j
    cdef Mat v, image
    if inverse.gain < 1e3:
        return True
    empty(arena, &v, n, PROBES)
    empty(arena, &image, n, PROBES)
    for j in range(PROBES):
        for i in range(n):
            put(v, i, j, cos((i + 1) * (i + j + 1)))
    gemm(1, inverse.w, v, 0, image)
    gemm(1, r, image, -1, v)
    return norm(v) <= 100 * DBL_EPSILON * inverse.gain * inverse.largest


cdef int by_inverse(Arena* arena, Mat r, Cut cut, Inverse* out) except -1 nogil:
    cdef index j
    for j in range(r.cols):
        if not fabs(get(r, j, j)) > cut.value:
            return False
    split_triangle(arena, r, r.cols, indices(arena, r.cols), 0, &out.basis)
    out.w, out.u, out.gain = out.basis.w, nothing(), estimate_norm(arena, out.basis.w)
    return clears(out, cut) and inverts_both_ways(arena, r, out)


cdef int pivot(Arena* arena, Mat core, double floor, PivotedQr* out) except -1 nogil:
    cdef Mat a
    empty(arena, &a, core.rows, core.cols)
    copy(core, a)
    return pivoted_qr(arena, a, floor, SLACK, out)


cdef int by_pivoting(Arena* arena, PivotedQr* p, Cut cut, Inverse* out) except -1 nogil:
    if p.rest > cut.noise:
        return False
    split_triangle(arena, p.qr.r, p.steps, p.order, p.rest, &out.basis)
    out.gain = estimate_norm(arena, out.basis.w)
    if not clears(out, cut):
        return False
    embed(arena, &out.basis, out.basis.w, &out.w)
    empty(arena, &out.u, p.qr.v.rows, p.steps)
    form_q(arena, &p.qr, out.u)
    out.dropped = p.rest
    return True


cdef int basis_from_svd(Arena* arena, Svd* svd, index rank, double residual,
                        Basis* basis) except -1 nogil:
    """Choose the columns by pivoting on V', whose rows are orthonormal, and factor S V'."""
    cdef Mat v = cols_of(svd.v, 0, rank), a, r, t
    cdef PivotedQr p
    empty(arena, &a, rank, v.rows)
    copy(T(v), a)
    pivoted_qr(arena, a, 0, SLACK, &p)
    gather_columns(T(v), p.order, a)
    scale_columns(T(a), svd.s, T(a))
    empty(arena, &r, rank, v.rows)
    empty(arena, &t, panel_width(rank, rank, False), rank)
    factor(a, r, t, doubles(arena, work_size(t, v.rows)))
    return split_triangle(arena, r, rank, p.order, residual, basis)


cdef int by_svd(Arena* arena, Source* source, Rule* rule, Scaling* scaling, Mat core,
                Method method, Inverse* out) except -1 nogil:
    cdef Svd svd
    cdef index count = min(core.rows, core.cols), rank = 0
    small_svd(arena, core, method, True, &svd)
    out.largest, out.rotated = svd.s[0], True
    cdef Cut cut = cut_for(source, rule, scaling, out.largest)
    cdef double* reciprocal = doubles(arena, count)
    while rank < count and svd.s[rank] > cut.value:
        reciprocal[rank] = 1 / svd.s[rank]
        rank += 1
    out.u, out.gain = cols_of(svd.u, 0, rank), reciprocal[rank - 1] if rank else 0
    empty(arena, &out.w, core.cols, rank)
    scale_columns(cols_of(svd.v, 0, rank), reciprocal, out.w)  # W = V inv(S)
    cdef double residual = 32 * DBL_EPSILON * out.largest
    if 0 < rank < count:
        residual += min(svd.s[rank], 1e-3 * svd.s[rank - 1])
    return basis_from_svd(arena, &svd, rank, residual, &out.basis)


cdef int by_svd_of_top(Arena* arena, Source* source, Rule* rule, Scaling* scaling, Mat core,
                       Cut cut, Inverse* out) except -1 nogil:
    """Where the spectrum falls fast, few rows of the pivoted R stand above rounding."""
    cdef PivotedQr p
    cdef Mat top, u
    pivot(arena, core, min(cut.noise, 2 * DBL_EPSILON * out.largest), &p)
    empty(arena, &top, p.steps, core.cols)
    scatter_columns(rows_of(p.qr.r, 0, p.steps), p.order, top)
    by_svd(arena, source, rule, scaling, top, QR_SVD, out)
    empty(arena, &u, core.rows, out.u.cols)
    q_times(arena, &p.qr, out.u, u)
    out.u = u
    return 0


cdef int reveal(Arena* arena, Source* source, Rule* rule, Scaling* scaling, Mat core,
                Method method, Inverse* out) except -1 nogil:
    """Find the rank and a generalised inverse of the scaled core. Mark a triangle with upper()."""
    cdef Cut cut
    cdef PivotedQr p
    out.rotated, out.dropped = False, 0
    if is_svd(method):
        return by_svd(arena, source, rule, scaling, core, method, out)
    out.largest = estimate_norm(arena, core)
    cut = cut_for(source, rule, scaling, out.largest)
    if core.shape == UPPER and by_inverse(arena, core, cut, out):
        return 0
    pivot(arena, core, cut.noise, &p)
    if by_pivoting(arena, &p, cut, out):
        return 0
    if p.steps == 0 or 2 * p.steps > min(core.rows, core.cols):
        return by_svd(arena, source, rule, scaling, core, method, out)
    return by_svd_of_top(arena, source, rule, scaling, core, cut, out)
