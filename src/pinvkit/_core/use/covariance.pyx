"""What the orthonormal basis X W gives: pinv(X'X) = W W', and the leverage of each row.

And the singular values of the matrix as given, which are those of its core.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport ldexp
from libc.string cimport memcpy

from pinvkit._core.base.algebra cimport copy_by_rows, product, rows_scaled
from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.matrix cimport norm, scale_columns
from pinvkit._core.base.powers cimport power_of_two
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport cols_of, nothing
from pinvkit._core.factor.magnitudes cimport view_or_load
from pinvkit._core.factor.svd cimport Svd, small_svd
from pinvkit._core.plan cimport BALANCED
from pinvkit._core.rank.rule cimport AS_GIVEN
from pinvkit._core.reduce.cholesky_qr cimport second_pass
from pinvkit._core.reduce.reduction cimport DEFINITE, FOLDED, GRAM
from pinvkit._core.rows.products cimport leverage_pass
from pinvkit._core.use.inverse cimport in_user_units, shortest_inverse

# A column of X W errs by epsilon times the length of that column of W; from the Gram matrix, by
# its square. Those that could pass about 1e-11 are made orthonormal again.
cdef double LONG_FROM_GRAM = 100
cdef double LONG_FROM_QR = 1e5


cdef int accurate_inverse(Arena* arena, Decomposition* d, Mat* out) except -1 nogil:
    cdef double bar = LONG_FROM_GRAM if d.reduction.form == GRAM else LONG_FROM_QR
    cdef index first = 0
    cdef Mat r2, w2
    out[0] = d.rank.w
    while first < out.cols and norm(cols_of(out[0], first, 1)) <= bar:
        first += 1
    if first < out.cols and d.reduction.form != DEFINITE and second_pass(
        arena, d.rows, d.columns.factor, d.rank.w, first, nothing(), &r2, &w2
    ):
        product(arena, d.rank.w, w2, out)
    return 0


cdef int covariance_root(Arena* arena, Decomposition* d, bint accurate, Mat* out) except -1 nogil:
    """The shortest W, in the user's units. Unless `accurate`, it may have only four digits."""
    out[0] = d.rank.w
    if accurate:
        accurate_inverse(arena, d, out)
    shortest_inverse(arena, d, out[0], out)
    return in_user_units(arena, d, out[0], out)


cdef int leverage(Arena* arena, Decomposition* d, double* out) except -1 nogil:
    cdef index m = d.rows.rows, r = d.rank.rank, i
    cdef Mat w
    if r == 0 or r == m:
        for i in range(m):
            out[i] = r == m
        return 0
    if d.reduction.form == FOLDED:
        d = d.small
    cdef Source rows = d.rows[0]
    accurate_inverse(arena, d, &w)
    rows_scaled(arena, d.columns.factor, w, &w)
    copy_by_rows(arena, w, &w)
    return leverage_pass(arena, &rows, w, out)


cdef int singular_values(Arena* arena, Decomposition* d, index count, double* out) except -1 nogil:
    """By the method's SVD, which need not run again if it saw the matrix as given."""
    cdef Method method = d.method
    cdef index j
    cdef Mat core
    cdef Svd svd
    if d.route & 1 << BALANCED:
        view_or_load(arena, d.rows, &core)
        small_svd(arena, core, method, False, &svd)
        memcpy(out, svd.s, count * sizeof(double))
        return 0
    if d.reduction.form == FOLDED:
        d = d.inner if d.fold.count == 0 and d.rows.weights == NULL else d.small
    svd.s, core = d.rank.s, d.reduction.core
    cdef double* given = doubles(arena, core.cols)
    if not (svd.s and d.rule.scaling == AS_GIVEN
            and (d.rule.has_cutoff or d.rule.epsilon <= DBL_EPSILON)):
        for j in range(core.cols):
            given[j] = power_of_two(min(d.columns.longest - d.columns.exponent[j], 0))
        empty(arena, &core, core.rows, core.cols)
        scale_columns(d.reduction.core, given, core)
        small_svd(arena, core, method, False, &svd)
    for j in range(count):
        out[j] = ldexp(svd.s[j], -d.columns.longest) if j < min(core.rows, core.cols) else 0
    return 0
