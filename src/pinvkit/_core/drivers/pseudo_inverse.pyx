"""The pseudo-inverse of a tall matrix, written as its transpose: P' = Q U W'."""

from libc.math cimport ldexp

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.packing cimport choose_packing
from pinvkit._core.base.matrix cimport clear, scale_columns
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, cols_of, index
from pinvkit._core.drivers.dependencies cimport core_of
from pinvkit._core.drivers.gram_route cimport confirm_gram, factor_gram, preview, refuse_cholesky
from pinvkit._core.drivers.passes cimport multiply_pass, narrow_pass
from pinvkit._core.drivers.polish cimport align_rows, finish_inverse
from pinvkit._core.drivers.rank cimport Inverse, clears, cut_for, estimate_norm, reveal
from pinvkit._core.drivers.routes cimport (
    AS_IT_STANDS, BY_SAMPLE, by_orthogonal, in_user_units, is_near_square, take_least_norm,
)
from pinvkit._core.drivers.sampled_qr cimport second_pass, times_q
from pinvkit._core.drivers.scaling cimport Rule
from pinvkit._core.factor.tsqr cimport AUTO, CHOLESKY, expand

# One Gram pass errs by about gain / largest, in units of condition x epsilon.
cdef double ONE_PASS = 12
# With rounded dependencies it errs by gain^2 epsilon / 2, and the condition may be far below gain.
cdef double BLUR = 50
cdef double TWO_PASSES = 1e5  # past this gain, "auto" takes the orthogonal route


cdef int product_by_rows(Arena* arena, Mat a, Mat b, Mat* out) except -1 nogil:
    empty(arena, out, b.cols, a.rows)
    out[0] = T(out[0])
    gemm(1, a, b, 0, out[0])
    return 0


cdef int left_factor(Arena* arena, Reduced* p, Mat* out) except -1 nogil:
    """U W', with W in the user's units."""
    cdef Mat w
    in_user_units(arena, p, p.inverse.w, &w)
    if p.inverse.u.p == NULL:
        out[0] = T(w)
        return 0
    return product_by_rows(arena, p.inverse.u, T(w), out)


cdef int on_rows_as_read(Arena* arena, Reduced* p, Mat* out) except -1 nogil:
    """W for the rows as they are read, stored by rows."""
    empty(arena, out, p.inverse.w.cols, p.inverse.w.rows)
    scale_columns(T(p.inverse.w), p.scaling.factor, out[0])
    out[0] = T(out[0])
    return 0


cdef int in_one_pass(Arena* arena, Reduced* p, Mat w, Mat out) except -1 nogil:
    """P' = X (W W'): the Cholesky inverse of the Gram matrix, times the rows."""
    cdef Mat right, inverse
    left_factor(arena, p, &right)
    product_by_rows(arena, w, right, &inverse)
    if p.narrow:
        p.narrowed = True
        return narrow_pass(arena, p.source, inverse, p.narrow)
    cdef index wanted = out.cols // 2 if p.half_wanted else out.cols
    return multiply_pass(arena, p.source, NULL, cols_of(inverse, 0, wanted),
                         cols_of(out, 0, wanted))


cdef int apply_callers_rule(Arena* arena, Reduced* p, Rule rule, Mat r2) except -1 nogil:
    """Apply the rank rule to the core R2 R [I, K], which the second pass has made accurate."""
    cdef index n = p.source.cols, j
    cdef double* factor = doubles(arena, n)
    cdef Mat first
    core_of(arena, &p.inverse.basis, &first)
    if rule.as_given:
        for j in range(n):
            factor[j] = 0
            if p.scaling.exponent[j] >= p.scaling.common:
                factor[j] = ldexp(1, p.scaling.common - p.scaling.exponent[j])
                p.scaling.exponent[j] = p.scaling.common
            p.scaling.unit[j] = 1
        scale_columns(first, factor, first)
    empty(arena, &p.core, first.rows, n)
    gemm(1, r2, first, 0, p.core)
    p.rule = rule
    reveal(arena, p.source, &p.rule, &p.scaling, p.core, CHOLESKY, &p.inverse)
    return finish_inverse(arena, p)


cdef int in_two_passes(Arena* arena, Reduced* p, Mat w, Rule* unsettled, Mat out) except -1 nogil:
    """CholeskyQR2, with Q1 = X W."""
    cdef Mat q1 = cols_of(out, 0, p.inverse.basis.rank), r2, w2, left, seed
    multiply_pass(arena, p.source, NULL, w, q1)
    if not second_pass(arena, q1, &r2, &w2):
        stop_if_interrupted()
        refuse_cholesky()
    if unsettled:
        apply_callers_rule(arena, p, unsettled[0], r2)
        left_factor(arena, p, &seed)
    else:
        left_factor(arena, p, &left)
        product_by_rows(arena, T(w2), left, &seed)  # (W inv(R2))'
    return times_q(arena, q1, w2, seed, out)


cdef inline bint is_settled(Reduced* p) noexcept nogil:
    return clears(&p.inverse, cut_for(p.source, &p.rule, &p.scaling, p.inverse.largest))


cdef inline bint one_pass_will_do(Reduced* p) noexcept nogil:
    return p.inverse.gain <= ONE_PASS * p.inverse.largest


cdef int from_settled_gram(Arena* arena, Reduced* p, Mat out) except -1 nogil:
    cdef Inverse* inverse = &p.inverse
    cdef Mat w
    on_rows_as_read(arena, p, &w)  # before the least-norm step, whose weights may cancel in X W
    take_least_norm(arena, p)
    cdef bint rounded = inverse.basis.nullity and not inverse.basis.exact
    cdef double gain = estimate_norm(arena, inverse.w) if rounded else inverse.gain
    if one_pass_will_do(p) and not (rounded and inverse.gain**2 > BLUR * gain * inverse.largest):
        return in_one_pass(arena, p, w, out)
    if align_rows(arena, p, inverse.w) or gain < 0.5 * inverse.gain:
        on_rows_as_read(arena, p, &w)  # the shorter W, the nearer X W to the range of all of X
    return in_two_passes(arena, p, w, NULL, out)


cdef int by_cholesky(Arena* arena, Reduced* p, Mat out) except -1 nogil:
    cdef Rule rule = p.rule
    cdef Mat w
    cdef bint explicit = rule.rtol >= 0
    if explicit:  # factor with scaled columns all the same, and cut afterwards
        p.rule.rtol, p.rule.as_given = -1, False
    factor_gram(arena, p)
    if not confirm_gram(arena, p, False):
        refuse_cholesky()
    if p.inverse.basis.rank == 0 or (not explicit and is_settled(p)):
        return from_settled_gram(arena, p, out)
    on_rows_as_read(arena, p, &w)
    return in_two_passes(arena, p, w, &rule, out)


cdef int try_gram(Arena* arena, Reduced* p, Mat out) except -1 nogil:
    """The Gram route, where it is safe and the faster. Return whether it was taken."""
    choose_packing(arena, p.source)
    if not p.source.packs and p.source.cols > 12 and is_near_square(p.source):
        return False  # one pass would seldom do; but tiny.pyx leaves singular ones
    cdef Inverse sample
    if preview(arena, p, &sample) and sample.gain > (
        TWO_PASSES if sample.basis.nullity else 4 * ONE_PASS * sample.largest
    ):
        return False
    factor_gram(arena, p)
    if not (p.inverse.gain <= TWO_PASSES and is_settled(p)):
        return False
    if not (one_pass_will_do(p) or p.source.packs or p.inverse.basis.nullity):
        return False
    if not confirm_gram(arena, p, False):
        return False
    from_settled_gram(arena, p, out)
    return True


cdef int pseudo_inverse(Arena* arena, Reduced* p, Method method, Mat out) except -1 nogil:
    """Write P' to `out`, which is contiguous and stored by rows."""
    cdef Mat left
    if method == CHOLESKY:
        return by_cholesky(arena, p, out)
    if method == AUTO and try_gram(arena, p, out):
        return 0
    by_orthogonal(arena, p, method, out)
    if p.inverse.basis.rank == 0:
        clear(out)
        return 0
    finish_inverse(arena, p)
    if p.factored == AS_IT_STANDS:
        in_user_units(arena, p, p.inverse.w, &left)
        gemm(1, p.inverse.u, T(left), 0, out)
    elif p.factored == BY_SAMPLE:
        left_factor(arena, p, &left)
        times_q(arena, out, p.w2, left, out)
    else:
        left_factor(arena, p, &left)
        expand(arena, &p.tree, left)
    return stop_if_interrupted()
