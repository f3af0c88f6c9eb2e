"""Cholesky QR of rows that a first triangle R1 has made nearly orthonormal.

Q1 = X inv(R1) is then well conditioned, so its own Gram matrix safely gives Q1 = Q R2. R1 may come
from the Gram matrix of X (CholeskyQR2). It may also come from pivoted QR of a sample of the rows,
which works at any condition, and leaves only matrix products to touch the rest.
"""

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport column_norms, copy, scale_columns, scatter_columns
from pinvkit._core.base.packing cimport choose_packing
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.source cimport REMOTE, SPARSE, load_rows, source_of
from pinvkit._core.base.view cimport T, by_rows, index, nothing, upper
from pinvkit._core.drivers.moments cimport Moments
from pinvkit._core.drivers.passes cimport moments_pass, multiply_pass
from pinvkit._core.drivers.rank cimport estimate_norm
from pinvkit._core.drivers.scaling cimport is_safe
from pinvkit._core.factor.cholesky cimport cholesky
from pinvkit._core.factor.pivoted_qr cimport PivotedQr, pivoted_qr
from pinvkit._core.factor.triangular cimport invert_upper

cdef double LEAST_PIVOT = 1e-13
cdef double MOST_CONDITION = 7  # of Q1, which a fair sample puts near 3; its square is lost


cdef int take_sample(Arena* arena, Source* source, Source* out) except -1 nogil:
    """A few evenly spaced rows, if factoring them is cheap beside a pass over dense rows."""
    cdef index rows = 3 * source.cols + 256, step = source.rows // rows
    if step < 16 or source.kind == SPARSE or source.kind == REMOTE:
        return False
    choose_packing(arena, source)
    if source.packs or source.imaginary or source.weights:
        return False
    out[0] = source[0]
    out.rows, out.mass, out.rs, out.targets = rows, rows, source.rs * step, nothing()
    return True


cdef inline Source about_to_change(Mat q1) noexcept nogil:
    cdef Source source = source_of(q1)
    source.sampled = True  # so that it is not packed
    return source


cdef int second_pass(Arena* arena, Mat q1, Mat* r2, Mat* w2) except -1 nogil:
    """Find R2 and its inverse, and return whether there is one."""
    cdef Source source = about_to_change(q1)
    cdef Moments moments
    moments_pass(arena, &source, &moments)
    if cholesky(moments.gram) < q1.cols:
        return False
    empty(arena, w2, q1.cols, q1.cols)
    r2[0] = upper(T(moments.gram))
    invert_upper(r2[0], w2[0])
    w2[0] = upper(w2[0])
    return True


cdef int times_q(Arena* arena, Mat q1, Mat w2, Mat seed, Mat out) except -1 nogil:
    """out = Q seed, in the memory of Q1."""
    cdef Source source = about_to_change(q1)
    cdef Mat product = by_rows(doubles(arena, seed.rows * seed.cols), seed.rows, seed.cols)
    gemm(1, w2, seed, 0, product)
    return multiply_pass(arena, &source, NULL, product, out)


cdef int sampled_qr(Arena* arena, Source* source, Mat q1, Mat* w2, Mat* core) except -1 nogil:
    """X = Q core, with Q = Q1 W2. Return False unless the sample proves to be a fair one."""
    cdef index n = source.cols, j
    cdef Source sample
    cdef PivotedQr p
    cdef Mat a, r2, w, product
    if not take_sample(arena, source, &sample):
        return False
    cdef double* scale = doubles(arena, 2 * n)
    empty(arena, &a, sample.rows, n)
    load_rows(&sample, 0, a)
    column_norms(a, scale)
    for j in range(n):
        if not is_safe(scale[j]):
            return False
        scale[j] = unit_scale(scale[j])
    scale_columns(a, scale, a)
    pivoted_qr(arena, a, LEAST_PIVOT, 1, &p)
    if p.steps < n:
        return False
    for j in range(n):
        scale[n + j] = 1 / scale[p.order[j]]
    scale_columns(p.qr.r, scale + n, p.qr.r)
    empty(arena, &w, n, n)
    invert_upper(p.qr.r, w)
    product = by_rows(doubles(arena, n * n), n, n)
    copy(w, product)
    multiply_pass(arena, source, p.order, upper(product), q1)
    if not second_pass(arena, q1, &r2, w2):
        return False
    if not estimate_norm(arena, r2) * estimate_norm(arena, w2[0]) <= MOST_CONDITION:
        return False
    gemm(1, r2, upper(p.qr.r), 0, product)
    empty(arena, core, n, n)
    scatter_columns(product, p.order, core[0])
    return True
